//! Reads a DLPack capsule. NumPy can do that too, but not for the narrow types.

use std::ffi::c_void;
use std::slice;

use narrowcast::DLDataType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arguments::value_error;
use crate::data_type::DataType;

#[repr(C)]
struct DLTensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    dtype: DLDataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct DLManagedTensorVersioned {
    version: [u32; 2],
    context_and_deleter: [*mut c_void; 2],
    flags: u64,
    tensor: DLTensor,
}

const IS_SUBBYTE_TYPE_PADDED: u64 = 1 << 2;

/// The address, the type, the shape, the strides in elements, and whether a narrow element has a
/// byte to itself.
type Description = (usize, DataType, Vec<i64>, Option<Vec<i64>>, bool);

/// The capsule stays unconsumed, so it keeps the memory alive, and frees it when it dies.
#[pyfunction]
pub(crate) fn describe_capsule(capsule: &Bound<'_, PyCapsule>) -> PyResult<Description> {
    let (tensor, flags) = if let Ok(pointer) = capsule.pointer_checked(Some(c"dltensor_versioned"))
    {
        // SAFETY: in every version of DLPack, a capsule of this name starts with the version.
        if unsafe { pointer.cast::<u32>().read() } != 1 {
            return Err(PyTypeError::new_err("only version 1 of DLPack is supported"));
        }
        // SAFETY: this is its layout in version 1, and the capsule keeps it alive.
        let managed = unsafe { pointer.cast::<DLManagedTensorVersioned>().as_ref() };
        (&managed.tensor, managed.flags)
    } else {
        // SAFETY: a capsule of this name starts with the tensor, and keeps it alive.
        (unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<DLTensor>().as_ref() }, 0)
    };
    let per_dimension = |values: *const i64| match usize::try_from(tensor.ndim) {
        Ok(ndim @ 1..) if !values.is_null() => {
            // SAFETY: DLPack promises `ndim` numbers there.
            Some(unsafe { slice::from_raw_parts(values, ndim) }.to_vec())
        }
        _ => None,
    };
    Ok((
        tensor.data.expose_provenance().wrapping_add(tensor.byte_offset as usize),
        DataType(tensor.dtype.try_into().map_err(value_error)?),
        per_dimension(tensor.shape).unwrap_or_default(),
        per_dimension(tensor.strides),
        flags & IS_SUBBYTE_TYPE_PADDED != 0,
    ))
}
