//! Refuses the models that transformers would load wrongly, or not at all, once quantized.

use narrowcast::Scheme;

use super::select::{Selection, split_at_expert};
use crate::error::{Error, Result};
use crate::source::Checkpoint;
use crate::tensor::TensorInfo;

/// These store a linear layer transposed, in a module whose scales are dropped.
const CONV1D_FAMILIES: [&str; 5] =
    ["gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp"];

pub(super) fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let refuse = |cause: &str, fix: &str| Err(Error::in_file(&checkpoint.path, cause).fix(fix));
    let family = checkpoint.config_value::<String>(&["model_type"]);
    let is_conv1d = |info: &TensorInfo| {
        info.name().ends_with("c_attn.weight") && matches!(*info.shape(), [k, n] if n / 3 == k)
    };
    if family.as_deref().is_some_and(|family| CONV1D_FAMILIES.contains(&family))
        || selection.tensors.values().any(|(info, _)| is_conv1d(info))
    {
        return refuse(
            "it has GPT-2's Conv1D layers, which transformers would load without their scales",
            "Use `narrowcast cast` for this family.",
        );
    }
    if family.is_none() {
        return Ok(());
    }

    // It stacks a layer's experts as it loads them, and decodes only some schemes on the way.
    let scheme = selection.scheme;
    let has_experts = selection.quantized().any(|info| split_at_expert(info.name()).is_some());
    if has_experts && [Scheme::FP8_BLOCK, Scheme::MXFP8, Scheme::NVFP4].contains(&scheme) {
        return refuse(
            &format!(
                "it is a mixture of experts, and transformers cannot decode experts in {scheme}"
            ),
            "Choose fp8, fp8-tensor, mxfp4 or int4, or add --keep '*.experts.*'.",
        );
    }
    if scheme.element().bits() < 8
        && selection.quantized().any(|info| info.name().contains(".DenseReluDense."))
    {
        return refuse(
            &format!(
                "it is a T5 model, and transformers cannot load that family with the packed weights of {scheme}"
            ),
            "Choose fp8, fp8-tensor, fp8-block or mxfp8.",
        );
    }
    Ok(())
}
