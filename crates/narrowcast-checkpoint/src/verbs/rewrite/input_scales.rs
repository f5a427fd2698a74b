//! The tensor scale under which an engine quantizes the input of an NVFP4 layer.

use std::collections::HashMap;

use narrowcast::{Scheme, TensorScale};

use super::calibration::Calibration;
use crate::container::TensorInfo;
use crate::engine::Rules;
use crate::error::Result;
use crate::layout::{Model, Part};
use crate::model::{Choice, Selection};
use crate::values::Values;

fn is_nvfp4(choice: &Choice) -> bool {
    choice.scheme().is_some_and(Scheme::has_tensor_scale)
}

/// An expert that no token reached takes the largest input that the others of its layer had.
pub(super) fn calibrate(
    selection: &mut Selection,
    calibration: &Calibration,
    rules: &Rules,
) -> Result<()> {
    for mut group in selection.groups(rules.joint_group) {
        group.retain(|&place| is_nvfp4(&selection.choices[place]));
        let largest =
            |&place: &usize| calibration.largest_input(selection.choices[place].info().name());
        let inputs = group.iter().map(largest).collect::<Result<Vec<_>>>()?;
        let fallback = inputs.iter().flatten().copied().reduce(f32::max);
        for (place, input) in group.into_iter().zip(inputs) {
            let choice = &mut selection.choices[place];
            let input = input.or(fallback).ok_or_else(|| {
                let name = globset::escape(choice.info().name());
                (choice.source.values.stored())
                    .error("the calibration lacks its layer, so its activations have no scale")
                    .fix(format_args!(
                        "Calibrate on batches that reach it, or add `keep` '{name}'."
                    ))
            })?;
            choice.input_scale = rules.layout.tensor_scale(input);
        }
    }
    Ok(())
}

/// Takes them from the input, if it has one for every layer: a config declares them for all or none.
pub(super) fn carry(selection: &mut Selection, model: &Model<'_>, rules: &Rules) -> Result<()> {
    if !rules.activations.contains(&Scheme::NVFP4) {
        return Ok(());
    }
    let mut stored = HashMap::new();
    for part in model.parts() {
        let Part::Auxiliary(tensor, _) = part else { continue };
        let (module, last) = tensor.module_and_last();
        let kind: fn(f32) -> TensorScale = match last {
            _ if tensor.count() != 1 || tensor.float_element().is_none() => continue,
            "input_scale" => TensorScale::Multiplier,
            "input_global_scale" => TensorScale::Divisor,
            _ => continue,
        };
        stored.insert(module, (tensor, kind));
    }
    let scale_of = |choice: &Choice| {
        let Some((tensor, kind)) = stored.get(choice.info().module_and_last().0) else {
            return Ok(None);
        };
        let value = Values::plain(tensor).first()?;
        Ok((value > 0.0 && value.is_normal() && value.recip().is_normal()).then(|| kind(value)))
    };
    let layers = selection.choices.values().filter(|choice| is_nvfp4(choice));
    let scales: Option<Vec<_>> = layers.map(scale_of).collect::<Result<_>>()?;
    let layers = selection.choices.values_mut().filter(|choice| is_nvfp4(choice));
    layers
        .zip(scales.into_iter().flatten())
        .for_each(|(choice, scale)| choice.input_scale = Some(scale));
    Ok(())
}

/// Whether a tensor of the input is the scale of a layer's input, and the output has one too.
pub(super) fn is_carried(scale: &TensorInfo, selection: &Selection) -> bool {
    let (module, last) = scale.module_and_last();
    let layer = selection.choices.get(&*format!("{module}.weight"));
    last.starts_with("input_") && layer.is_some_and(|layer| layer.input_scale.is_some())
}
