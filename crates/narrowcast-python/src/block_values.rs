//! What schemes and GGUF's types share: the values that their blocks are made from and decoded to.

use pyo3::prelude::*;

use crate::arguments::value_error;

/// The instance of a generic function for the type of some values. The package casts any other type.
macro_rules! instance_for {
    ($element:expr, $($function:ident)::+) => {
        match $element {
            narrowcast::Element::F32 => $($function)::+::<f32>,
            narrowcast::Element::BF16 => $($function)::+::<narrowcast::BF16>,
            narrowcast::Element::F16 => $($function)::+::<narrowcast::F16>,
            other => {
                let message = format!("blocks are not computed from or to {other}");
                return Err($crate::arguments::value_error(message));
            }
        }
    };
}

pub(crate) use instance_for;

/// The library's own error counts from the start of a piece.
pub(crate) fn non_finite(index: usize) -> PyErr {
    value_error(format_args!(
        "the value at index {index} is NaN or infinite, which this scheme cannot hold"
    ))
}
