//! Other crates' traits and types, each behind its feature.

#[cfg(feature = "half")]
mod half;
#[cfg(feature = "num-traits")]
mod num_float;
#[cfg(feature = "num-traits")]
mod num_traits;
#[cfg(feature = "serde")]
mod serde;
