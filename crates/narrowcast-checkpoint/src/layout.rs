//! Tells a quantized checkpoint from a plain one.

use crate::error::Result;
use crate::source::Checkpoint;

/// Ends of tensor names that only quantized checkpoints have.
const SUFFIXES: [&str; 9] = [
    "weight_scale",
    "weight_scale_inv",
    "weight_packed",
    "scale_weight",
    "scaled_fp8",
    "comfy_quant",
    "qweight",
    "weight.absmax",
    "_proj_scales",
];

/// What shows that the checkpoint is quantized, if anything does.
pub(crate) fn quantization_sign(checkpoint: &Checkpoint) -> Result<Option<String>> {
    if let Some(folder) = checkpoint.folder() {
        let config = folder
            .config
            .as_ref()
            .map(|c| c.get::<serde::de::IgnoredAny>(&["quantization_config"]));
        if config.transpose()?.flatten().is_some() {
            return Ok(Some("its config has a quantization_config".into()));
        }
        if folder.read_json("hf_quant_config.json")?.is_some() {
            return Ok(Some("it has an hf_quant_config.json".into()));
        }
    }
    let telling = checkpoint
        .tensors()
        .find(|tensor| SUFFIXES.iter().any(|suffix| tensor.name().ends_with(suffix)));
    Ok(telling.map(|tensor| format!("it has the tensor '{}'", tensor.name())))
}
