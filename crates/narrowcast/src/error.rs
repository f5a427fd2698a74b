use core::convert::Infallible;
use core::fmt;

/// Why a description, a name or a buffer was refused. Its `Display` names the fault.
///
/// It owns no heap memory, so a `const` item can match on a `Result` that holds one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Fault);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fault {
    Invalid(&'static str),
    Length { buffer: &'static str, expected: usize, actual: usize },
}

impl Error {
    pub(crate) const fn invalid(reason: &'static str) -> Self {
        Self(Fault::Invalid(reason))
    }

    /// Fails unless the buffer that `buffer` describes has the expected length.
    pub(crate) const fn check_length(
        buffer: &'static str,
        expected: usize,
        actual: usize,
    ) -> Result<(), Self> {
        if expected == actual {
            Ok(())
        } else {
            Err(Self(Fault::Length { buffer, expected, actual }))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Fault::Invalid(reason) => f.write_str(reason),
            Fault::Length { buffer, expected, actual } => {
                write!(f, "the {buffer} has length {actual}, but must have length {expected}")
            }
        }
    }
}

impl core::error::Error for Error {}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
