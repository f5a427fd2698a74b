//! Finds a tensor whose shape gives it away as the scales of a nearby matrix: one for each row or
//! column, such as [N, 1] beside [N, K].

use std::collections::HashMap;

use super::neighbours::{Codes, has_one_float_type, is_parameter, speaks_of_scales};
use crate::container::TensorInfo;

/// The magnitudes of PyTorch's weight normalisation have this shape too.
const MAGNITUDES: [&str; 2] = ["weight_g", "original0"];

/// The first of `codes` without known scales that one of `others` fits, after that tensor.
pub(super) fn find_stray_scale<'a>(
    codes: impl Iterator<Item = Codes<'a>>,
    others: impl Iterator<Item = &'a TensorInfo>,
) -> Option<(&'a TensorInfo, &'a TensorInfo)> {
    // By module and shape. One whose name speaks of scales stands for the rest.
    let mut suspects: HashMap<(&str, &[u64]), (&TensorInfo, bool)> = HashMap::new();
    for other in others.filter(|other| other.shape.len() > 1 && other.shape.contains(&1)) {
        let Some(is_named_so) = judge_name(other) else { continue };
        let (module, _) = other.module_and_last();
        for module in [module, parent(module)] {
            let known = suspects.entry((module, other.shape())).or_insert((other, is_named_so));
            if is_named_so {
                *known = (other, true);
            }
        }
    }
    if suspects.is_empty() {
        return None;
    }
    codes.filter(|codes| !codes.has_scales).find_map(|Codes { info, .. }| {
        let (module, _) = info.module_and_last();
        scale_shapes(info.shape()).iter().find_map(|shape| {
            [(module, true), (parent(module), false)].into_iter().find_map(|(module, is_close)| {
                let &(other, is_named_so) = suspects.get(&(module, &shape[..]))?;
                let fits = is_named_so || is_close && !has_one_float_type(info, other);
                fits.then_some((other, info))
            })
        })
    })
}

/// Whether its name speaks of scales, or `None` if it cannot hold any.
fn judge_name(other: &TensorInfo) -> Option<bool> {
    other.float_element()?;
    let (module, last) = other.module_and_last();
    let last = last.to_ascii_lowercase();
    if last == "weight" {
        // Any other is a layer with one input or output.
        return matches!(module.rsplit('.').next(), Some("scale" | "scales")).then_some(true);
    }
    (!is_parameter(&last) && !MAGNITUDES.contains(&&*last)).then(|| speaks_of_scales(&last))
}

fn parent(module: &str) -> &str {
    module.rsplit_once('.').map_or("", |(parent, _)| parent)
}

fn scale_shapes(shape: &[u64]) -> Vec<Vec<u64>> {
    let keeping = |kept: usize| {
        shape
            .iter()
            .enumerate()
            .map(|(axis, &length)| if axis < kept { length } else { 1 })
            .collect()
    };
    let mut shapes: Vec<Vec<u64>> = (1..shape.len()).map(keeping).collect();
    if let &[_, columns] = shape {
        shapes.push(vec![1, columns]);
    }
    shapes.retain(|scales| scales != shape);
    shapes
}
