//! The models that transformers would load wrongly, or not at all, once quantized.

use narrowcast::Scheme;

use super::families::{Obstacle, is_packed, obstacle_to, untraceable};
use super::is_encoder_decoder;
use crate::container::Checkpoint;
use crate::engine::vllm;
use crate::error::{Error, Result};
use crate::model::{
    Choice, Decision, Role, Selection, has_conv1d_layers, is_for_diffusers, is_in_layer,
    layer_of_expert,
};

pub(super) fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    if is_for_diffusers(checkpoint) {
        let cause = "it is a component of a diffusers pipeline, and diffusers does not load compressed-tensors";
        return Err(Error::in_file(&checkpoint.path, cause)
            .fix("Use `narrowcast cast`, or `engine` comfyui."));
    }
    check_loading(checkpoint, selection).map_err(|error| match vllm::check(checkpoint, selection) {
        Ok(()) => error.further_fix("To serve it with vLLM, use `engine` vllm."),
        Err(_) => error,
    })
}

fn check_loading(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    for scheme in selection.schemes() {
        check_family(checkpoint, selection, scheme)?;
    }
    if selection.families.is_empty() {
        return Ok(());
    }
    check_experts(checkpoint, selection)?;
    check_mix(checkpoint, selection)?;
    check_exceptions(checkpoint, selection)
}

fn check_family(checkpoint: &Checkpoint, selection: &Selection, scheme: Scheme) -> Result<()> {
    let refuse = |cause| Error::in_file(&checkpoint.path, cause);
    let families = &selection.families;
    let mut tensors = selection.choices.values().map(Choice::info);
    let obstacle = has_conv1d_layers(selection).then_some((Obstacle::Conv1D, ""));
    if let Some((obstacle, family)) = obstacle.or_else(|| obstacle_to(families, scheme)) {
        let cause = match obstacle {
            Obstacle::Conv1D => {
                "it has GPT-2's Conv1D layers, which transformers would load without their scales"
                    .into()
            }
            Obstacle::Rearranged | Obstacle::SplitByRows => format!(
                "it is a {family} model, whose layers transformers would rearrange without their scales"
            ),
            Obstacle::NeedsWeight => format!(
                "it is a {family} model, and transformers cannot load that family with the packed weights of {scheme}"
            ),
            Obstacle::WidensScales => format!(
                "it is a {family} model, whose layers transformers would decode from {scheme} to the wrong type"
            ),
            Obstacle::Integers => {
                format!(
                    "it is a {family} model, and transformers cannot run that family in {scheme}"
                )
            }
            Obstacle::Incompatible => format!(
                "it is a {family} model, and transformers cannot run that family with quantized layers"
            ),
        };
        let works =
            |other: &&Scheme| !obstacle.stops(**other) && obstacle_to(families, **other).is_none();
        let mut others = vllm::RULES.schemes.iter().filter(works).peekable();
        return Err(match others.peek() {
            Some(_) => refuse(cause).choose_from(others),
            None => refuse(cause).fix("Use `narrowcast cast` for this family."),
        });
    }
    if !families.is_empty()
        && counts_as_packed(scheme)
        && tensors.any(|info| info.name().ends_with("q_conv1d.weight"))
    {
        let cause = format!(
            "transformers joins its convolutions as it loads them, which fails beside weights in {scheme}"
        );
        return Err(refuse(cause).fix("Choose fp8."));
    }
    Ok(())
}

/// Where it joins tensors as it loads them, it takes any scheme but FP8's for a packed one.
fn counts_as_packed(scheme: Scheme) -> bool {
    is_packed(scheme) || scheme == Scheme::INT8
}

/// It stacks a layer's experts as it loads them, and decodes only some schemes on the way. Under a
/// packed scheme, it looks for packed experts only.
fn check_experts(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let refuse = |cause: String| Error::in_file(&checkpoint.path, cause);
    let packed = selection.schemes().into_iter().find(|&scheme| counts_as_packed(scheme));
    let experts = selection.choices.iter().filter(|(name, _)| layer_of_expert(name).is_some());
    let first = experts.clone().find_map(|(_, choice)| choice.scheme());
    for (name, choice) in experts {
        if let Some(scheme @ (Scheme::FP8_BLOCK | Scheme::MXFP8 | Scheme::NVFP4 | Scheme::INT8)) =
            choice.scheme()
        {
            let or_keep = if packed.is_some() { "" } else { ", or add `keep` '*.experts.*'" };
            let cause = format!(
                "it is a mixture of experts, and transformers cannot decode experts in {scheme}"
            );
            return Err(
                refuse(cause).fix(format_args!("Choose fp8, fp8-tensor, mxfp4 or int4{or_keep}."))
            );
        }
        if let Some((first, own)) = first.zip(choice.scheme()).filter(|(first, own)| first != own) {
            let cause = format!(
                "some experts would be {first} and '{name}' {own}, but transformers decodes them all alike"
            );
            return Err(refuse(cause).fix("Give all the experts one scheme."));
        }
        if let (Decision::Leave(reason), Some(scheme)) = (choice.decision, packed) {
            let cause = format!(
                "'{name}' stays unquantized ({}), and transformers cannot load such experts in a {scheme} model",
                reason.description()
            );
            return Err(
                refuse(cause).fix("Quantize all the experts to mxfp4 or int4, or choose fp8.")
            );
        }
    }
    Ok(())
}

/// Where it decodes layers as it loads them, it takes one scheme for all.
fn check_mix(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let splits_layers = obstacle_to(&selection.families, Scheme::FP8_TENSOR)
        .is_some_and(|(obstacle, _)| matches!(obstacle, Obstacle::SplitByRows));
    if selection.schemes().len() > 1 && (splits_layers || is_encoder_decoder(checkpoint, selection))
    {
        let cause = "it would have several schemes, and transformers decodes such a model by one";
        return Err(Error::in_file(&checkpoint.path, cause)
            .fix("Use `narrowcast quantize` without `layer`."));
    }
    Ok(())
}

/// `ignore` and `targets` would miss a layer that it has renamed.
fn check_exceptions(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let lasts = untraceable(&selection.families);
    let Some(&default) = selection.schemes().first() else { return Ok(()) };
    let exception = selection.choices.iter().find(|(name, choice)| {
        choice.role == Role::Linear
            && choice.scheme() != Some(default)
            && name.rsplit('.').nth(1).is_some_and(|last| lasts.contains(&last))
            && is_in_layer(name)
            && layer_of_expert(name).is_none()
    });
    let Some((name, _)) = exception else { return Ok(()) };
    let cause = format!(
        "'{name}' would not be {default}, but transformers renames it, and would take it for that"
    );
    Err(Error::in_file(&checkpoint.path, cause)
        .fix("Use `narrowcast quantize` to fp8, without `keep` or `layer` for it."))
}
