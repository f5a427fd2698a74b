use std::fmt;

use crate::Type;

/// Why a name, a buffer or a value was refused. Its `Display` names the fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) Fault);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    UnknownName(Box<str>),
    NoCodec(Type),
    PartialBlock { block_type: Type, count: usize },
    PartialRow { count: usize, row_length: usize },
    BlockBytes { block_type: Type, count: usize, expected: usize, actual: usize },
    ImportanceLength { row_length: usize, actual: usize },
    Importance { column: usize },
    NonFinite { index: usize },
}

impl Error {
    /// The index of the first NaN or infinity among the values, if that is the fault.
    pub const fn non_finite_index(&self) -> Option<usize> {
        if let Fault::NonFinite { index } = self.0 { Some(index) } else { None }
    }
}

fn names(types: impl Iterator<Item = Type>) -> String {
    types.map(Type::name).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Fault::UnknownName(ref name) => {
                write!(f, "ggml has no type {name:?}: its types are {}", names(Type::all()))
            }
            Fault::NoCodec(other) => write!(
                f,
                "{other} is not among the block types that can be quantized and dequantized: {}",
                names(Type::all().filter(|known| known.has_codec()))
            ),
            Fault::PartialBlock { block_type, count } => write!(
                f,
                "{block_type} needs a multiple of {} values in a row, not {count}",
                block_type.block_length()
            ),
            Fault::PartialRow { count, row_length } => {
                write!(f, "{count} values are not whole rows of {row_length}")
            }
            Fault::BlockBytes { block_type, count, expected, actual } => {
                write!(f, "{count} values take {expected} bytes in {block_type}, not {actual}")
            }
            Fault::ImportanceLength { row_length, actual } => write!(
                f,
                "the importance has length {actual}, but must have one weight for each of {row_length} columns"
            ),
            Fault::Importance { column } => {
                write!(f, "the importance of column {column} must be finite and not negative")
            }
            Fault::NonFinite { index } => {
                write!(f, "the value at index {index} is NaN or infinite, which no block can hold")
            }
        }
    }
}

impl std::error::Error for Error {}
