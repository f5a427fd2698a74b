use std::fmt;

/// Why a name, a buffer or a value was refused. Its `Display` names the fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    non_finite_index: Option<usize>,
}

impl Error {
    #[cold]
    pub(crate) fn new(message: fmt::Arguments<'_>) -> Self {
        Self { message: message.to_string(), non_finite_index: None }
    }

    #[cold]
    pub(crate) fn non_finite(index: usize) -> Self {
        let message =
            format!("the value at index {index} is NaN or infinite, which no block can hold");
        Self { message, non_finite_index: Some(index) }
    }

    /// The index of the first NaN or infinity among the values, if that is the fault.
    pub const fn non_finite_index(&self) -> Option<usize> {
        self.non_finite_index
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
