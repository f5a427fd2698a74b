//! The number types: thin newtypes over their codes.

mod float;
mod int;
mod storage;

pub use float::*;
pub use int::{I2, I4, Int, U1, U2, U4, UInt};
pub use storage::Scalar;

pub(crate) use storage::{as_bytes, as_bytes_mut};
