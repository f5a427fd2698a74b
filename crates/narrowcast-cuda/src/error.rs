use std::fmt;

use cudarc::driver::DriverError;

/// Why a job was refused or failed. Its `Display` names the fault, and what to install if that is it.
#[derive(Clone, Debug)]
pub struct Error(String);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }

    /// `action` completes "CUDA could not".
    pub(crate) fn driver(action: &str) -> impl Fn(DriverError) -> Self {
        move |error| {
            let text =
                error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
            Self(format!("CUDA could not {action}: {text} ({:?})", error.0))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<narrowcast::Error> for Error {
    fn from(error: narrowcast::Error) -> Self {
        Self::new(error)
    }
}
