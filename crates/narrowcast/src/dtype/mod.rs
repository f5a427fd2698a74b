//! Descriptions of types, and their names in other systems. Nothing here computes.

mod code;
mod data_type;
mod lookup;
mod names;
mod predicates;
mod ptx;
#[cfg(feature = "alloc")]
mod registry;
mod table;
mod text;

pub use code::TypeCode;
pub use data_type::{DLDataType, DataType};
pub use names::{System, TypeNames};
pub use ptx::PtxType;
#[cfg(feature = "alloc")]
pub use registry::TypeRegistry;

/// `Iterator::find` on a slice, for `const fn`.
macro_rules! first {
    ($items:expr, |$item:ident| $wanted:expr) => {{
        let mut rest = $items;
        loop {
            match rest {
                [$item, ..] if $wanted => break Some($item),
                [_, others @ ..] => rest = others,
                [] => break None,
            }
        }
    }};
}
use first;

/// `a == b`, for `const fn`.
const fn same_text(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([first, a_rest @ ..], [second, b_rest @ ..]) = (a, b) {
        if *first != *second {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}
