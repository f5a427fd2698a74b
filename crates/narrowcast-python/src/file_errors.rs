//! The exceptions for narrowcast-checkpoint's errors.

use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::path::Path;

use narrowcast_checkpoint::Error;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

use crate::arguments::value_error;

/// For a call on one `path`, which becomes the `filename`. The message can name a file within it.
pub(crate) fn file_error(py: Python<'_>, error: Error, path: &Path) -> PyErr {
    exception(py, &error, error.to_string(), Some(path))
}

/// An `OSError` with `errno` if the system refused, and otherwise a `ValueError`.
pub(crate) fn exception(
    py: Python<'_>,
    error: &Error,
    message: String,
    path: Option<&Path>,
) -> PyErr {
    let Some(kind) = error.io_kind() else { return value_error(message) };
    // The system's own number is an errno only on Unix, and not every error has one.
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let own_number = source.and_then(io::Error::raw_os_error).filter(|_| cfg!(unix));
    match own_number.or_else(|| errno_of(py, kind)) {
        // Python chooses the subclass by the number.
        Some(errno) => {
            PyOSError::new_err((errno, message, path.map(|path| path.as_os_str().to_owned())))
        }
        // As in `open`, for a path with a null byte.
        None if kind == ErrorKind::InvalidInput => value_error(message),
        None => io::Error::new(kind, message).into(),
    }
}

fn errno_of(py: Python<'_>, kind: ErrorKind) -> Option<i32> {
    let name = match kind {
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::AlreadyExists => "EEXIST",
        ErrorKind::NotADirectory => "ENOTDIR",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::InvalidFilename => "ENAMETOOLONG",
        ErrorKind::ReadOnlyFilesystem => "EROFS",
        ErrorKind::StorageFull => "ENOSPC",
        ErrorKind::QuotaExceeded => "EDQUOT",
        ErrorKind::FileTooLarge => "EFBIG",
        _ => return None,
    };
    py.import("errno").and_then(|errno| errno.getattr(name)?.extract()).ok()
}
