//! What stops a job once its decisions are made.

use super::Request;
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::layout::is_incomplete;
use crate::model::{Choice, Decision, Reason, Role, Selection, is_adapter};

pub(super) fn check(
    checkpoint: &Checkpoint,
    selection: &Selection,
    request: &Request<'_>,
) -> Result<()> {
    if is_adapter(checkpoint, selection) {
        let cause = "it is an adapter, which PEFT would load without its scales";
        return Err(Error::in_file(&checkpoint.path, cause)
            .fix("Merge it into its model and quantize that, or use `narrowcast cast`."));
    }
    (request.rules.check)(checkpoint, selection).map_err(|error| match request.targets {
        Some(_) => error,
        None => error
            .further_fix("`narrowcast quantize` takes this input too, and can change its scheme."),
    })?;
    check_left_alone(checkpoint, selection)?;
    if selection.quantized().next().is_none() {
        return Err(nothing_to_do(checkpoint, selection, request));
    }
    Ok(())
}

/// Refuses a tensor that a reader of the output would take for a part of a quantized weight.
fn check_left_alone(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let is_beside_quantized = |info: &TensorInfo| {
        let weight = selection.choices.get(&*format!("{}.weight", info.module_and_last().0));
        weight.is_some_and(|choice| choice.scheme().is_some())
    };
    let misleads = |info: &&TensorInfo| {
        info.name().ends_with("weight_scale") || is_incomplete(info) && is_beside_quantized(info)
    };
    let Some(info) = selection.left_alone().map(Choice::info).find(misleads) else { return Ok(()) };
    let cause = format!("'{}' would pass for a part of a quantized weight", info.name());
    Err(Error::in_file(&checkpoint.path, cause)
        .fix("Rename it, or leave the weight beside it alone with `keep`."))
}

fn nothing_to_do(checkpoint: &Checkpoint, selection: &Selection, request: &Request<'_>) -> Error {
    let matrices = selection.left_alone().filter(|choice| choice.info().shape.len() > 1);
    let reasons = matrices.filter_map(|choice| match choice.decision {
        Decision::Leave(reason) => Some((choice, reason)),
        _ => None,
    });
    // The example is of what the user would most expect to be quantized.
    let example = reasons.min_by_key(|(choice, reason)| match reason {
        Reason::Indivisible | Reason::Unfit => 0,
        Reason::Role(Role::Embedding) => 3,
        _ if choice.source.values.plain_element().is_none() => 1,
        _ => 2,
    });
    let is_quantized_stack = example.is_some_and(|(choice, _)| {
        choice.is_left_as(Role::Stack) && choice.source.values.plain_element().is_none()
    });
    let is_misfit = matches!(example, Some((_, Reason::Indivisible | Reason::Unfit)));
    let fix = match request.targets {
        None if is_quantized_stack => {
            "Its stacks cannot be carried over: give the engine this input as it is."
        }
        _ if is_misfit => {
            "Use `narrowcast quantize` with a scheme of smaller blocks, or of whole rows."
        }
        Some(_) => {
            "Only the 2-D `.weight` tensors of linear layers are quantized; `narrowcast cast` converts any float tensor."
        }
        None => "Use `narrowcast quantize`, which takes plain and quantized models alike.",
    };
    let verb = if request.targets.is_some() { "quantize" } else { "repack" };
    let example = example
        .map(|(choice, reason)| format!(" ('{}': {})", choice.info().name(), reason.description()));
    let cause = format!("there is nothing to {verb}{}", example.unwrap_or_default());
    Error::in_file(&checkpoint.path, cause).fix(fix)
}
