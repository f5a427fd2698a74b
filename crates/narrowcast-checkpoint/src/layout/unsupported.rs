//! Signs of the layouts that are known, but not read.

use std::fmt::Display;

use narrowcast::Element;
use serde_json::Value;

use super::Evidence;
use crate::container::{Checkpoint, Tensor};
use crate::error::{Error, Result};

/// A model's first release can be quantized too, so this does not point to that.
pub(super) const ADVICE: &str = "Decode it to bfloat16 with a program that loads it. Or use a copy of the \
    model in a layout that is read: plain floats, compressed-tensors, block FP8, gpt-oss, Mistral's FP8, \
    or ModelOpt's FP8 and NVFP4.";

/// Ends of tensor names, and what they show.
const TENSORS: [(&str, &str); 13] = [
    ("scaled_fp8", "ComfyUI's layout"),
    (".comfy_quant", "ComfyUI's layout"),
    (".scale_weight", "ComfyUI's layout"),
    (".qweight", "GPTQ or AWQ"),
    (".weight.absmax", "bitsandbytes"),
    (".SCB", "bitsandbytes"),
    (".W_q", "HQQ"),
    (".weight._data", "Quanto"),
    (".weight_zero_point", "zero points"),
    ("g_idx", "reordered groups (g_idx)"),
    (".pre_quant_scale", "scaled inputs (pre_quant_scale)"),
    (".bitmask", "sparsity"),
    (".weight_lut", "a look-up table"),
];

pub(super) fn refusal(checkpoint: &Checkpoint, what: impl Display) -> Error {
    let cause = format!("it is quantized with {what}, which narrowcast does not read");
    Error::in_file(&checkpoint.path, cause).fix(ADVICE)
}

/// Refuses a layout that its metadata or the names of its tensors give away.
pub(super) fn check(evidence: &Evidence<'_>) -> Result<()> {
    let checkpoint = evidence.checkpoint;
    let mut metadata = checkpoint.shards.iter().filter_map(|shard| shard.metadata.as_ref());
    if metadata.any(|metadata| metadata.contains_key("_quantization_metadata")) {
        return Err(evidence.unsupported("ComfyUI's layout"));
    }
    for tensor in checkpoint.tensors() {
        let refuse = |what| evidence.unsupported(format_args!("{what} (see '{}')", tensor.name()));
        if is_original_gpt_oss(tensor) {
            return Err(refuse("the layout of gpt-oss's `original` folder").fix(
                "Name the model's top folder, which has the same weights in a layout that is read.",
            ));
        }
        if let Some(what) = layout_shown_by(tensor, evidence) {
            return Err(refuse(what));
        }
    }
    Ok(())
}

fn is_original_gpt_oss(tensor: &Tensor) -> bool {
    tensor.name().ends_with(".blocks")
        && tensor.dtype.element() == Some(Element::U8)
        && matches!(tensor.shape(), [_, .., 16])
}

fn layout_shown_by(tensor: &Tensor, evidence: &Evidence<'_>) -> Option<&'static str> {
    if let Some((_, what)) = TENSORS.iter().find(|(end, _)| tensor.name().ends_with(end)) {
        return Some(what);
    }
    let sibling = |end| evidence.sibling(tensor, ".weight", end);
    let is_deepseek_scale = |scale: &Tensor| match scale.dtype.element() {
        Some(Element::F8E8M0FNU) => true,
        _ => evidence.config["quant_method"] == "fp8" && scale.shape.len() == 2,
    };
    match tensor.dtype.element()? {
        Element::U32 | Element::U8 if sibling(".scales").is_some() => Some("MLX's layout"),
        Element::F8E4M3FN | Element::I8 if sibling(".scale").is_some_and(is_deepseek_scale) => {
            Some("DeepSeek V4's layout")
        }
        _ => None,
    }
}

pub(super) fn method_name(config: &Value) -> String {
    let has = |key| config.get(key).is_some();
    match config["quant_method"].as_str() {
        Some(method @ ("gptq" | "awq" | "gguf")) => method.to_uppercase(),
        Some(method) => method.into(),
        None if has("load_in_8bit") => "bitsandbytes".into(),
        None if has("desc_act") || has("w_bit") => "GPTQ or AWQ".into(),
        None if has("bits") && has("group_size") => "MLX's layout".into(),
        None => format!("a method that its config {config} does not name"),
    }
}
