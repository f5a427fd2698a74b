//! Arguments and errors that several functions share.

use std::fmt::Display;

use narrowcast::Rounding;
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;

pub(crate) fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Says which text was refused.
pub(crate) fn parse<T: std::str::FromStr<Err: Display>>(text: &str) -> PyResult<T> {
    text.parse().map_err(|error| value_error(format_args!("{text:?}: {error}")))
}

/// An integer, with a `ValueError` that names the argument if it is out of range.
pub(crate) fn integer<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract().map_err(Into::into).map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(value.py())
            || error.is_instance_of::<PyValueError>(value.py())
        {
            value_error(format_args!("{name} is out of range: {value}"))
        } else {
            error
        }
    })
}

pub(crate) fn rounding(mode: &str, seed: &Bound<'_, PyAny>) -> PyResult<Rounding> {
    Ok(parse::<Rounding>(mode)?.with_seed(integer("seed", seed)?))
}
