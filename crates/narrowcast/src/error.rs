use core::convert::Infallible;
use core::fmt;

/// Why a description, a name, a buffer or a value was refused. Its `Display` names the fault.
///
/// It owns no heap memory, so a `const` item can match on a `Result` that holds one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Fault);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fault {
    Invalid(&'static str),
    UnknownName(&'static str),
    NonFinite { index: usize },
    Length { buffer: &'static str, expected: usize, actual: usize },
}

impl Error {
    pub(crate) const fn invalid(reason: &'static str) -> Self {
        Self(Fault::Invalid(reason))
    }

    pub(crate) const fn unknown_name(reason: &'static str) -> Self {
        Self(Fault::UnknownName(reason))
    }

    /// Whether a string was refused for being none of the built-in names: of a type, a scheme, a
    /// scale rule, a rounding mode or an overflow policy. A program can then suggest one. It is false
    /// for a name that is ambiguous or malformed, whose message already says what to write.
    ///
    /// ```
    /// use narrowcast::Element;
    ///
    /// assert!("flaot16".parse::<Element>().unwrap_err().is_unknown_name());
    /// assert!(!"fp8".parse::<Element>().unwrap_err().is_unknown_name());
    /// ```
    pub const fn is_unknown_name(&self) -> bool {
        matches!(self.0, Fault::UnknownName(_))
    }

    pub(crate) const fn non_finite(index: usize) -> Self {
        Self(Fault::NonFinite { index })
    }

    /// The index of the NaN or infinity that stopped a [`Quantizer`](crate::Quantizer), if that
    /// is the fault.
    pub const fn non_finite_index(&self) -> Option<usize> {
        if let Fault::NonFinite { index } = self.0 { Some(index) } else { None }
    }

    /// Fails unless the buffer that `buffer` describes has the expected length.
    #[inline]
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
            Fault::Invalid(reason) | Fault::UnknownName(reason) => f.write_str(reason),
            Fault::NonFinite { index } => {
                write!(
                    f,
                    "the value at index {index} is NaN or infinite, which this scheme cannot hold"
                )
            }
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
