//! Swizzles each matrix of a stack of scales.

use narrowcast::Error;
use pyo3::prelude::*;

use crate::arguments::{integer, value_error};
use crate::buffers::{Array, read, write};

#[pyfunction]
pub(crate) fn swizzled_len(rows: &Bound<'_, PyAny>, columns: &Bound<'_, PyAny>) -> PyResult<usize> {
    length([integer("shape", rows)?, integer("shape", columns)?])
}

fn length(shape: [usize; 2]) -> PyResult<usize> {
    narrowcast::swizzled_bytes(shape).ok_or_else(|| value_error("the shape is too large"))
}

#[pyfunction]
pub(crate) fn swizzle(scales: Array<'_>, shape: [usize; 2], swizzled: Array<'_>) -> PyResult<()> {
    let padded = length(shape)?;
    each_matrix(narrowcast::swizzle, shape, (&scales, shape[0] * shape[1]), (&swizzled, padded))
}

#[pyfunction]
pub(crate) fn unswizzle(swizzled: Array<'_>, shape: [usize; 2], scales: Array<'_>) -> PyResult<()> {
    let padded = length(shape)?;
    each_matrix(narrowcast::unswizzle, shape, (&swizzled, padded), (&scales, shape[0] * shape[1]))
}

type Rearrange = fn(&[u8], [usize; 2], &mut [u8]) -> Result<(), Error>;

/// Each array comes with the length of one of its matrices.
fn each_matrix(
    rearrange: Rearrange,
    shape: [usize; 2],
    (source, source_length): (&Array<'_>, usize),
    (target, target_length): (&Array<'_>, usize),
) -> PyResult<()> {
    let py = source.py();
    let (source, mut target) = (read(source)?, write(target)?);
    let mut matrices =
        source.chunks(source_length.max(1)).zip(target.chunks_mut(target_length.max(1)));
    py.detach(|| matrices.try_for_each(|(source, target)| rearrange(source, shape, target)))
        .map_err(value_error)
}
