use std::io;
use std::path::PathBuf;

use narrowcast::TypeNames;
use narrowcast_checkpoint::{Error, TensorInfo};
use pyo3::prelude::*;

use crate::arguments::value_error;
use crate::buffers::{Array, borrow, read};

fn file_error(error: Error) -> PyErr {
    match error.io_kind() {
        Some(kind) => io::Error::new(kind, error.to_string()).into(),
        None => value_error(error),
    }
}

/// A tensor whose data has not been read yet.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct StoredTensor(narrowcast_checkpoint::StoredTensor);

#[pymethods]
impl StoredTensor {
    /// The name, the type's name, the shape and the size.
    fn describe(&self) -> (&str, &str, Vec<u64>, u64) {
        let info = self.0.info();
        (info.name(), info.dtype().name(), info.shape().into(), info.bytes())
    }

    fn read_into(&self, target: Array<'_>) -> PyResult<()> {
        let ([], [bytes]) = borrow([], [&target])?;
        target.py().detach(|| self.0.read_into(bytes)).map_err(file_error)
    }
}

#[pyfunction]
pub(crate) fn open_tensors(py: Python<'_>, path: PathBuf) -> PyResult<Vec<StoredTensor>> {
    let tensors = py.detach(|| narrowcast_checkpoint::open(path)).map_err(file_error)?;
    Ok(tensors.into_iter().map(StoredTensor).collect())
}

/// Each tensor is its name, its type's name, its shape and its packed data.
#[pyfunction]
pub(crate) fn save_tensors(
    py: Python<'_>,
    path: PathBuf,
    tensors: Vec<(String, String, Vec<u64>, Array<'_>)>,
    metadata: Option<Vec<(String, String)>>,
) -> PyResult<()> {
    let mut described = Vec::new();
    for (name, dtype, shape, data) in &tensors {
        described.push((
            TensorInfo::new(name, TypeNames::lookup(dtype).map_err(value_error)?, shape),
            read(data)?,
        ));
    }
    py.detach(|| narrowcast_checkpoint::save(path, &described, metadata.as_deref()))
        .map_err(file_error)
}
