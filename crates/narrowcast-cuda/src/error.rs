use std::fmt;

use cudarc::driver::DriverError;

/// Why a job was refused or failed. Its `Display` names the fault, and what to install if that is it.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    non_finite_index: Option<usize>,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), non_finite_index: None }
    }

    /// As [`narrowcast::Error::non_finite_index`].
    pub const fn non_finite_index(&self) -> Option<usize> {
        self.non_finite_index
    }

    /// Fails unless the buffer called `name` has the expected length.
    pub(crate) fn check_length(name: &str, expected: usize, actual: usize) -> Result<()> {
        if expected == actual {
            return Ok(());
        }
        Err(Self::new(format_args!("the {name} has {actual} bytes, but must have {expected}")))
    }

    /// `action` completes "CUDA could not".
    pub(crate) fn driver(action: &str) -> impl Fn(DriverError) -> Self {
        move |error| {
            let text =
                error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
            Self::new(format_args!("CUDA could not {action}: {text} ({:?})", error.0))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<narrowcast::Error> for Error {
    fn from(error: narrowcast::Error) -> Self {
        Self { non_finite_index: error.non_finite_index(), ..Self::new(error) }
    }
}
