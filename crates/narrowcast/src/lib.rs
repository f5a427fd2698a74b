//! The number formats of machine learning, correctly rounded and converted at memory speed.
//!
//! ```
//! use narrowcast::{Cast, F8E4M3FN, Overflow, convert};
//!
//! assert_eq!(F8E4M3FN::from_f32(0.3).to_f32(), 0.3125);
//!
//! let weights = [0.1_f32, -7.0, 1000.0];
//! let mut fp8 = [F8E4M3FN::default(); 3];
//! convert(&weights, &mut fp8, Cast::new().overflow(Overflow::Saturate));
//! assert_eq!(fp8.map(F8E4M3FN::to_f32), [0.1015625, -7.0, 448.0]);
//! ```
//!
//! # What is here
//!
//! | For | See |
//! |---|---|
//! | One value | [`F16`], [`BF16`], [`TF32`], [`F8E4M3FN`] and the other floats; [`Int`], [`UInt`] |
//! | Rounding modes and overflow | [`Cast`] |
//! | Slices, and byte buffers | [`convert`], [`Converter`] |
//! | Several values in a byte | [`PackedSlice`], `PackedVec` |
//! | MX, NVFP4, NF4, scaled FP8 and integers | [`Quantizer`], [`Scheme`], [`QuantizedView`], [`swizzle()`] |
//! | Columns that matter more than others | [`Quantizer::importance`] |
//! | Comparing results | [`ulp_distance`] |
//! | Limits | [`Numeric`] |
//! | Types at run time, and custom formats | [`Element`], [`Format`] |
//! | Other systems' types | [`DataType`], [`PtxType`], [`TypeNames`] |
//!
//! # What a conversion does
//!
//! It takes the source's exact value and rounds it once, as a [`Cast`] says, keeping subnormals.
//! Overflow is judged after rounding. A NaN becomes the target's usual quiet NaN: its sign is
//! kept where both formats give NaN one, and its payload is dropped.
//!
//! Bulk conversion gives the same bits as scalar conversion on every processor. Like all Rust
//! code, it assumes the default floating-point environment.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | Choice of the instruction set at run time; implies `alloc` |
//! | `alloc` | The types that own a buffer |
//! | `rayon` | `par_convert` and the other `par_` functions; implies `std` |
//! | `half` | `From` both ways with `half::f16` and `half::bf16`, which also become [`Scalar`]s |
//! | `num-traits` | Its traits; `Float` for the formats with infinity and NaN |
//! | `rand_distr` | The uniform, normal and exponential distributions of rand 0.9, for the signed floats; implies `num-traits` |
//! | `arbitrary` | `Arbitrary`, which gives any code; implies `std` |
//! | `zerocopy` | `IntoBytes` for the floats, and `FromBytes` where every bit pattern is a code |
//! | `serde` | Floats as their codes, integers as their values, a [`DataType`] as its string |
//!
//! The types always implement [bytemuck]'s traits: `Pod` where every bit pattern is a code, and
//! otherwise `NoUninit` and `CheckedBitPattern`.

#![no_std]

#[cfg(target_endian = "big")]
compile_error!("narrowcast supports little-endian targets only");

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod block;
mod buffer;
mod bulk;
mod dtype;
mod error;
mod format;
mod interop;
mod named;
mod packed;
mod scalar;
mod simd;

pub use block::*;
pub use bulk::*;
pub use dtype::*;
pub use error::Error;
pub use format::{Cast, Element, Format, Limits, Overflow, Rounding, Specials};
pub use packed::*;
pub use scalar::*;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ReadmeExamples;
