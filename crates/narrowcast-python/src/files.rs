//! Reads and writes the tensors of safetensors files.

use std::path::PathBuf;

use narrowcast::TypeNames;
use narrowcast_checkpoint::TensorInfo;
use pyo3::prelude::*;

use crate::arguments::value_error;
use crate::buffers::{Array, read, write};
use crate::file_errors::file_error;
use crate::runner::until_signal;

/// A tensor whose data has not been read yet.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct StoredTensor {
    tensor: narrowcast_checkpoint::stored::StoredTensor,
    opened_path: PathBuf,
}

#[pymethods]
impl StoredTensor {
    /// The name, the type's name, the shape and the size.
    fn describe(&self) -> (&str, &str, Vec<u64>, u64) {
        let info = self.tensor.info();
        (info.name(), info.dtype().name(), info.shape().into(), info.bytes())
    }

    fn read_into(&self, py: Python<'_>, target: Array<'_>) -> PyResult<()> {
        let bytes: &mut [u8] = &mut write(&target)?;
        until_signal(py, |stop| self.tensor.read_into(bytes, stop))?
            .map_err(|error| file_error(py, error, &self.opened_path))
    }
}

#[pyfunction]
pub(crate) fn open_tensors(py: Python<'_>, path: PathBuf) -> PyResult<Vec<StoredTensor>> {
    let tensors = py
        .detach(|| narrowcast_checkpoint::stored::open(&path))
        .map_err(|error| file_error(py, error, &path))?;
    let with_path = |tensor| StoredTensor { tensor, opened_path: path.clone() };
    Ok(tensors.into_iter().map(with_path).collect())
}

/// Each tensor is its name, its type's name, its shape and its packed data.
#[pyfunction]
pub(crate) fn save_tensors(
    py: Python<'_>,
    path: PathBuf,
    tensors: Vec<(String, String, Vec<u64>, Array<'_>)>,
    metadata: Option<Vec<(String, String)>>,
) -> PyResult<()> {
    let loans = tensors.iter().map(|(.., data)| read(data)).collect::<PyResult<Vec<_>>>()?;
    let mut described = Vec::new();
    for ((name, dtype, shape, _), bytes) in tensors.iter().zip(&loans) {
        let dtype = TypeNames::lookup(dtype).map_err(value_error)?;
        described.push((TensorInfo::new(name, dtype, shape), &**bytes));
    }
    let metadata = metadata.as_deref();
    until_signal(py, |stop| narrowcast_checkpoint::stored::save(&path, &described, metadata, stop))?
        .map_err(|error| file_error(py, error, &path))
}
