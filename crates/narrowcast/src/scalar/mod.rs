//! The number types: thin newtypes over their codes.

mod distance;
mod float;
mod int;
mod numeric;
mod storage;

pub use distance::ulp_distance;
pub use float::*;
pub use int::{I2, I4, Int, U1, U2, U4, UInt};
pub use numeric::Numeric;
pub use storage::{Packable, Scalar};

#[cfg(feature = "half")]
pub(crate) use storage::PlainData;
pub(crate) use storage::{as_bytes, as_bytes_mut, from_code, to_code};
