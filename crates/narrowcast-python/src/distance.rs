//! Distances in ULPs.

use bytemuck::try_cast_slice_mut;
use pyo3::prelude::*;

use crate::arguments::value_error;
use crate::buffers::{Array, read, write};
use crate::element::Element;
use crate::runner::Runner;

/// Fills `distances`, which are int64.
#[pyfunction]
pub(crate) fn ulp_distance(
    element: Element,
    a: Array<'_>,
    b: Array<'_>,
    distances: Array<'_>,
) -> PyResult<()> {
    let py = a.py();
    let (a, b, mut distances) = (read(&a)?, read(&b)?, write(&distances)?);
    let (a, b) = (&*a, &*b);
    let distances: &mut [i64] = try_cast_slice_mut(&mut distances).map_err(value_error)?;
    let size = element.0.bytes();
    if a.len() != b.len() || a.len() != distances.len() * size {
        return Err(value_error("the arrays differ in length"));
    }
    let code = |codes: &[u8], index: usize| {
        codes[index * size..][..size].iter().rfold(0, |code, &byte| code << 8 | u64::from(byte))
    };
    Runner::serial(py, distances.len()).run(1, |piece| {
        for index in piece {
            let distance = element.0.ulp_distance(code(a, index), code(b, index));
            distances[index] = distance.try_into().unwrap_or(i64::MAX);
        }
        Ok(())
    })
}
