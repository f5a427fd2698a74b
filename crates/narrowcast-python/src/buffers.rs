//! The bytes of NumPy arrays of any dtype.
//!
//! As with NumPy's own functions, other Python threads must leave an array alone while it is in use.

use std::ops::Range;
use std::slice;

use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arguments::value_error;

pub(crate) type Array<'py> = Bound<'py, PyUntypedArray>;

fn extent(array: &Array<'_>) -> PyResult<Range<*mut u8>> {
    if !array.is_c_contiguous() || array.dtype().has_object() {
        return Err(value_error("the array must hold numbers, contiguously"));
    }
    // SAFETY: the pointer is that of a live array object.
    let start = unsafe { (*array.as_array_ptr()).fields.data }.cast::<u8>();
    let length = array.len() * array.dtype().itemsize();
    // An empty array can have any address, null included.
    let start = if length == 0 { std::ptr::dangling_mut::<u64>().cast() } else { start };
    Ok(start..start.wrapping_add(length))
}

fn length(extent: &Range<*mut u8>) -> usize {
    extent.end.addr() - extent.start.addr()
}

pub(crate) fn read<'a>(array: &'a Array<'_>) -> PyResult<&'a [u8]> {
    let extent = extent(array)?;
    // SAFETY: a contiguous array owns or borrows these bytes for as long as it is referenced.
    Ok(unsafe { slice::from_raw_parts(extent.start, length(&extent)) })
}

/// The bytes of the arrays that a call reads, and of those that it writes.
type Buffers<'a, const R: usize, const W: usize> = ([&'a [u8]; R], [&'a mut [u8]; W]);

/// Takes all the arrays of one call. Fails if one to write is read-only, or overlaps any other.
pub(crate) fn borrow<'a, const R: usize, const W: usize>(
    sources: [&'a Array<'_>; R],
    targets: [&'a Array<'_>; W],
) -> PyResult<Buffers<'a, R, W>> {
    let mut buffers: Buffers<'a, R, W> = ([&[]; R], std::array::from_fn(|_| Default::default()));
    for (index, target) in targets.iter().enumerate() {
        // SAFETY: the pointer is that of a live array object.
        if unsafe { (*target.as_array_ptr()).fields.flags } & NPY_ARRAY_WRITEABLE == 0 {
            return Err(value_error("out is read-only"));
        }
        let own = extent(target)?;
        for other in sources
            .iter()
            .map(|array| extent(array))
            .chain(targets[..index].iter().map(|array| extent(array)))
        {
            let other = other?;
            if own.start.max(other.start) < own.end.min(other.end) {
                return Err(value_error("out overlaps the input"));
            }
        }
        // SAFETY: as in `read`; the array is writable, and no other slice of this call overlaps it.
        buffers.1[index] = unsafe { slice::from_raw_parts_mut(own.start, length(&own)) };
    }
    for (bytes, source) in buffers.0.iter_mut().zip(sources) {
        *bytes = read(source)?;
    }
    Ok(buffers)
}
