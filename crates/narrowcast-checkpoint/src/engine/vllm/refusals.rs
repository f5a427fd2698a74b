//! The models that vLLM would load wrongly, or not at all, once quantized.

use narrowcast::Scheme;

use super::families::PERMUTED;
use crate::container::Checkpoint;
use crate::error::{Error, Result};
use crate::model::{Selection, fused_group, has_conv1d_layers, is_for_diffusers};

pub(in crate::engine) fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let refuse = |cause: &str, fix: &str| Err(Error::in_file(&checkpoint.path, cause).fix(fix));
    if is_for_diffusers(checkpoint) {
        return refuse(
            "it is a component of a diffusers pipeline, which vLLM does not load",
            "Use `narrowcast cast`, or `engine` comfyui.",
        );
    }
    if checkpoint
        .folder()
        .is_some_and(|folder| folder.config.is_none() && folder.has("params.json"))
    {
        return refuse(
            "it is in Mistral's or Meta's own format, whose config has no place for compressed-tensors",
            "Start from the model's copy for transformers, which has a config.json.",
        );
    }
    if has_conv1d_layers(selection) {
        return refuse(
            "it has GPT-2's Conv1D layers, which vLLM would transpose without their scales",
            "Use `narrowcast cast` for this family.",
        );
    }
    for (info, scheme) in selection.quantized() {
        let name = info.name();
        if name.ends_with(".self_attention.key_value.weight") {
            return refuse(
                &format!("vLLM would cut '{name}' into keys and values without its scales"),
                "Add `keep` '*.key_value.weight'.",
            );
        }
        if scheme == Scheme::FP8_BLOCK
            && name.ends_with(".self_attn.q_proj.weight")
            && selection.families.first_among(PERMUTED).is_some()
        {
            return refuse(
                &format!("vLLM reorders the rows of '{name}', which the tiles of {scheme} forbid"),
                "Use `narrowcast quantize` with `layer` '*.self_attn.*=fp8'.",
            );
        }
    }
    check_tensor_scales(checkpoint, selection)
}

fn check_tensor_scales(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    for group in selection.groups(fused_group) {
        let members = group.iter().map(|&place| &selection.choices[place]);
        let mut members = members.filter(|choice| choice.scheme() == Some(Scheme::NVFP4));
        let Some(first) = members.next() else { continue };
        if let Some(other) = members.find(|other| other.carried_scale != first.carried_scale) {
            let cause = format!(
                "'{}' and '{}' have different tensor scales, and vLLM would use one for both",
                first.info().name(),
                other.info().name()
            );
            return Err(Error::in_file(&checkpoint.path, cause)
                .fix("Use `narrowcast quantize` without `keep`, which gives them one."));
        }
    }
    Ok(())
}
