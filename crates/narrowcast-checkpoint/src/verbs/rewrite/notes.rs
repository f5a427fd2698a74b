//! What a user should know about the decisions.

use narrowcast::{Offset, ScaleRule};

use super::calibration::Calibration;
use super::select::{layer_names_of, names_of};
use super::{Request, Targets, input_scales};
use crate::engine::Engine;
use crate::layout::{Model, Part, serves_activations};
use crate::model::{Choice, Decision, Reason, Role, Selection};

pub(super) fn notes(
    model: &Model<'_>,
    selection: &Selection,
    request: &Request<'_>,
    calibration: Option<&Calibration>,
) -> Vec<String> {
    let choices = || selection.choices.values();
    let auxiliaries = || {
        model.parts().filter_map(|part| match part {
            Part::Auxiliary(tensor, _) => Some(&tensor.info),
            _ => None,
        })
    };
    let is_quantized_input = |choice: &&Choice| {
        choice.source.values.plain_element().is_none()
            && choice.decision != Decision::Leave(Reason::NotAFloat)
    };
    let names = choices().flat_map(names_of).chain(auxiliaries().map(|info| info.name()));
    let mut notes = request.keep.notes_for(names, "tensor");

    for reason in [Reason::Role(Role::Stack), Reason::Indivisible, Reason::Unfit] {
        let left = list(choices().filter(|choice| choice.decision == Decision::Leave(reason)));
        notes.extend(
            left.map(|left| format!("left unquantized: {left} ({})", reason.description())),
        );
    }
    let decoded = selection.left_alone().filter(is_quantized_input);
    notes.extend(list(decoded).map(|decoded| {
        format!(
            "decoded, since they are not written quantized for {}: {decoded}",
            request.rules.name
        )
    }));
    if [model.layout, Some(request.rules.name)] == [Some(Engine::ComfyUi.name()); 2] {
        notes.push("each layer is described anew, so any full_precision_matrix_mult of the input's is lost".into());
    }
    let gains_offsets = |choice: &&Choice| {
        let offset = choice.source.values.block_scheme().and_then(|scheme| scheme.offset());
        matches!(choice.decision, Decision::Carry(_)) && offset == Some(Offset::ZeroPoint)
    };
    if choices().any(|choice| gains_offsets(&choice)) {
        notes.push(
            "each zero point becomes an offset, which is rounded to the type of the scales".into(),
        );
    }
    let dropped = auxiliaries()
        .filter(|info| serves_activations(info) && !input_scales::is_carried(info, selection));
    notes.extend(
        list_names(dropped.map(|info| info.name()))
            .map(|dropped| format!("scales of activations and caches are dropped: {dropped}")),
    );

    let Some(targets) = &request.targets else { return notes };
    let quantized = choices().filter(|choice| choice.scheme().is_some());
    notes.extend(
        targets.layers.notes_for(quantized.flat_map(layer_names_of), "layer that is quantized"),
    );
    let is_encoded = |choice: &&Choice| matches!(choice.decision, Decision::Encode(_));
    if let Some(layout) = model
        .layout
        .filter(|_| choices().filter(is_encoded).any(|choice| is_quantized_input(&choice)))
    {
        notes.push(format!(
            "the input is already quantized ({layout}); errors are against its decoded values"
        ));
    }
    notes.extend(
        calibration.and_then(|calibration| calibration_note(selection, targets, calibration)),
    );
    notes
}

fn calibration_note(
    selection: &Selection,
    targets: &Targets<'_>,
    calibration: &Calibration,
) -> Option<String> {
    let is_searched = |choice: &&Choice| matches!(choice.decision, Decision::Encode(scheme) if targets.rule_for(scheme) == ScaleRule::Search);
    let mut searched = selection.choices.values().filter(is_searched).peekable();
    if searched.peek().is_none()
        && selection.choices.values().all(|choice| choice.input_scale.is_none())
    {
        return Some(
            "`calibration` has no effect, since no layer's scales are searched for".into(),
        );
    }
    let lacking = searched.filter(|choice| calibration.importance(choice.info().name()).is_none());
    list(lacking)
        .map(|lacking| format!("quantized without calibration, which lacks them: {lacking}"))
}

fn list<'a>(choices: impl Iterator<Item = &'a Choice>) -> Option<String> {
    list_names(choices.map(|choice| choice.info().name()))
}

/// The first name and how many follow, if there is one.
fn list_names<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let first = names.next()?;
    Some(match names.count() {
        0 => format!("'{first}'"),
        more => format!("'{first}' and {more} more"),
    })
}
