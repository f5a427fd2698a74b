//! Matrix products on a CPU, with the bits that a GPU's matrix units give.
//!
//! A matrix instruction does not add as IEEE 754 does. It aligns a block of products to the largest
//! and drops their low bits, differently on each chip.
//!
//! ```
//! use narrowcast::F8E4M3FN;
//! use narrowcast_mma::{Chip, Matmul, Matrix};
//!
//! // 256 × 256 + 1 × 1
//! let row = [256.0, 1.0].map(F8E4M3FN::from_f32);
//! let row = Matrix::new(&row, 1, 2)?;
//! for (chip, expected) in [(Chip::H100, 65536.0), (Chip::B200, 65537.0)] {
//!     let mut d = [0.0_f32];
//!     Matmul::new(chip).multiply(row, row, &mut d)?;
//!     assert_eq!(d, [expected]);
//! }
//! # Ok::<(), narrowcast_mma::Error>(())
//! ```
//!
//! [`Matmul`] multiplies. [`Unit`] describes each model, and says what [`Evidence`] it rests on.

mod accumulator;
mod chip;
mod definition;
mod error;
mod kernel;
mod matmul;
mod matrix;
mod plan;
mod table;
mod unit;

pub use accumulator::Accumulator;
pub use chip::{Chip, Instruction};
pub use error::Error;
pub use matmul::Matmul;
pub use matrix::Matrix;
pub use unit::{Algorithm, Evidence, Unit};
