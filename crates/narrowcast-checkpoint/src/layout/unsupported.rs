//! Signs of quantization that would otherwise decode wrongly, or pass for plain weights.

use narrowcast::Element;

use super::Evidence;
use crate::error::Result;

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

pub(super) fn check(evidence: &Evidence<'_>) -> Result<()> {
    let checkpoint = evidence.checkpoint;
    if matches!(evidence.method(), Some("gptq" | "awq" | "bitsandbytes")) {
        return Err(evidence.unsupported(method_name(evidence)));
    }
    if checkpoint
        .shards
        .iter()
        .filter_map(|shard| shard.metadata.as_ref())
        .any(|m| m.contains_key("_quantization_metadata"))
    {
        return Err(evidence.unsupported("ComfyUI's layout"));
    }
    // In this layout a `scale` can only be a parameter of the model.
    let names_its_scales = evidence.method() == Some("compressed-tensors");
    for tensor in checkpoint.tensors() {
        let has = |end| evidence.sibling(tensor, ".weight", end).is_some();
        let what = match (
            TENSORS.iter().find(|(end, _)| tensor.name().ends_with(end)),
            tensor.dtype.element(),
        ) {
            (Some((_, what)), _) => what,
            (_, Some(Element::U32 | Element::U8)) if has(".scales") => "MLX's layout",
            (_, Some(element)) if element.bits() <= 8 && has(".scale") && !names_its_scales => {
                "scales in an unknown layout"
            }
            _ => continue,
        };
        return Err(evidence.unsupported(format_args!("{what} (see '{}')", tensor.name())));
    }
    Ok(())
}

pub(super) fn method_name(evidence: &Evidence<'_>) -> String {
    match evidence.method() {
        Some(method @ ("gptq" | "awq" | "gguf")) => method.to_uppercase(),
        Some(method) => method.into(),
        None if evidence.config.get("load_in_8bit").is_some() => "bitsandbytes".into(),
        None => "a method that its config does not name".into(),
    }
}
