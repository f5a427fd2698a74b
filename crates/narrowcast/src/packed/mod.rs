//! Containers that give each value only as many bits as it has.

mod iter;
mod slice;
mod slice_mut;
mod span;
#[cfg(feature = "alloc")]
mod vec;

pub use iter::PackedIter;
pub use slice::PackedSlice;
pub use slice_mut::PackedSliceMut;
#[cfg(feature = "alloc")]
pub use vec::{PackedIntoIter, PackedVec};
