//! Signs of the layouts, and the variants of layouts, that are known but not read.

use std::fmt::Display;

use narrowcast::Element;
use serde_json::Value;

use super::Evidence;
use crate::container::{Checkpoint, Tensor};
use crate::error::{Error, Result};

/// A model's first release can be quantized too, so this does not point to that.
pub(super) const ADVICE: &str = "Decode it to bfloat16 with a program that loads it. Or use a copy of the \
    model in a layout that is read, such as plain floats, compressed-tensors, block FP8, GPTQ or MLX.";

/// Ends of tensor names, and what they show.
const UNREAD: [(&str, &str); 6] = [
    (".SCB", "bitsandbytes' 8-bit layout"),
    (".W_q", "HQQ"),
    (".weight._data", "Quanto"),
    (".pre_quant_scale", "scaled inputs (pre_quant_scale)"),
    (".bitmask", "sparsity"),
    (".weight_lut", "a look-up table"),
];

/// The same for tensors that are read, but only as a part of a weight in their own layout.
const UNPAIRED: [(&str, &str); 7] = [
    (".comfy_quant", "a variant of ComfyUI's layout"),
    (".scale_weight", "a variant of ComfyUI's layout"),
    (".qweight", "a variant of GPTQ or AWQ"),
    (".qzeros", "a variant of GPTQ or AWQ"),
    (".weight.absmax", "a variant of bitsandbytes"),
    (".weight_zero_point", "a variant of zero points"),
    ("g_idx", "a variant of reordered groups (g_idx)"),
];

pub(super) fn refusal(checkpoint: &Checkpoint, what: impl Display) -> Error {
    let cause = format!("it is quantized with {what}, which narrowcast does not read");
    Error::in_file(&checkpoint.path, cause).fix(ADVICE)
}

/// Refuses a layout that the names of its tensors give away.
pub(super) fn check(evidence: &Evidence<'_>) -> Result<()> {
    for tensor in evidence.checkpoint.tensors() {
        if is_original_gpt_oss(tensor) {
            let what = "the layout of gpt-oss's `original` folder";
            return Err(evidence.unsupported_in(tensor, what).fix(
                "Name the model's top folder, which has the same weights in a layout that is read.",
            ));
        }
        if let Some(what) = shown_by(tensor, &UNREAD) {
            return Err(evidence.unsupported_in(tensor, what));
        }
    }
    Ok(())
}

/// Refuses a tensor that no weight has claimed, if it is surely a part of one.
pub(super) fn check_unpaired(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<()> {
    let is_like_mlx = matches!(tensor.dtype.element(), Some(Element::U32 | Element::U8))
        && evidence.sibling(tensor, ".weight", ".scales").is_some();
    let what = shown_by(tensor, &UNPAIRED).or(is_like_mlx.then_some("a variant of MLX's layout"));
    what.map_or(Ok(()), |what| Err(evidence.unsupported_in(tensor, what)))
}

fn shown_by(tensor: &Tensor, signs: &[(&str, &'static str)]) -> Option<&'static str> {
    signs.iter().find(|(end, _)| tensor.name().ends_with(end)).map(|&(_, what)| what)
}

fn is_original_gpt_oss(tensor: &Tensor) -> bool {
    tensor.name().ends_with(".blocks")
        && tensor.dtype.element() == Some(Element::U8)
        && matches!(tensor.shape(), [_, .., 16])
}

pub(super) fn method_name(config: &Value) -> String {
    match config["quant_method"].as_str() {
        Some("gguf") => "GGUF".into(),
        Some(method) => method.into(),
        None => format!("a method that its config {config} does not name"),
    }
}
