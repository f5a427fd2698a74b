//! The models that vLLM would load wrongly, or not at all, once quantized.

use narrowcast::Scheme;

use super::families::{RENUMBERED, REORDERED};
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
    check_reordered(checkpoint, selection)?;
    check_renumbered(checkpoint, selection)?;
    check_tensor_scales(checkpoint, selection)
}

fn check_reordered(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    for row in REORDERED.iter().filter(|row| selection.families.first_among(row.families).is_some())
    {
        let mut layers =
            selection.quantized().filter(|(info, _)| info.name().ends_with(row.ending));
        if let Some((info, scheme)) = layers.find(|&(_, scheme)| (row.stops)(scheme)) {
            let cause =
                format!("vLLM reorders the rows of '{}', which fails in {scheme}", info.name());
            return Err(Error::in_file(&checkpoint.path, cause).fix(row.fix));
        }
    }
    Ok(())
}

fn check_renumbered(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let (families, lasts) = RENUMBERED;
    if selection.families.first_among(families).is_none() {
        return Ok(());
    }
    for last in lasts {
        let ending = format!(".{last}.weight");
        let mut layers = selection.choices.iter().filter(|(name, _)| name.ends_with(&ending));
        let Some((first, choice)) = layers.next() else { continue };
        if let Some((other, _)) = layers.find(|(_, other)| other.scheme() != choice.scheme()) {
            let cause = format!(
                "vLLM has its own numbers for '{first}' and '{other}', so a config cannot treat them differently"
            );
            return Err(Error::in_file(&checkpoint.path, cause)
                .fix(format_args!("Have `keep` or `layer` match all of '*{ending}', or none.")));
        }
    }
    Ok(())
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
