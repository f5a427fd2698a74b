//! The verbs that write from a GGUF file. It has no config and no layout: each tensor states its own type.

mod calibration;
mod dequantize;
mod quantize;
mod step;

pub use quantize::GgufQuantizeOptions;

pub(super) use dequantize::plan_dequantize;

use super::patterns::Patterns;
use crate::container::TensorInfo;

/// Whether most of the values are in kept weights. `general.file_type` names the type of most, so
/// it then stays as it is.
fn is_mostly_kept<'a>(weights: impl Iterator<Item = &'a TensorInfo>, keep: &Patterns<'_>) -> bool {
    let vote = |weight: &TensorInfo| {
        i128::from(weight.count()) * if keep.matches(weight.name()) { 1 } else { -1 }
    };
    weights.map(vote).sum::<i128>() > 0
}
