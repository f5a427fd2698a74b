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
//!     Matmul::new(chip).multiply_transposed(row, row, &mut d)?;
//!     assert_eq!(d, [expected]);
//! }
//! # Ok::<(), narrowcast_mma::Error>(())
//! ```
//!
//! [`Matmul`] multiplies. [`Unit`] describes each model, and says what [`Evidence`] it rests on. A
//! later release changes a model's bits only to bring them closer to the hardware's.
//!
//! The feature `rayon` adds `Matmul::par_multiply_transposed`.

// | Word | Meaning |
// |---|---|
// | Depth | The length of k |
// | Block | The products that a unit adds to its accumulator at once |
// | Place | The exponent of a number's last bit |
// | Promotion | Moving the unit's sum into an `f32` outside it, and restarting the unit from zero |
// | Range | One of the `split_k` pieces of k |
// | Part | The products of a range from one promotion to the next |
// | Float scale | One that no instruction applies, so that it needs a promotion |
//
// Imports point one way: `unit` and `table` describe the chips, `plan` checks a product against
// them, `definition` computes it, and `kernel` computes the same in SIMD lanes.

mod accumulator;
mod chip;
mod definition;
mod error;
mod kernel;
mod matmul;
mod matrix;
mod multiply;
mod names;
mod plan;
mod promotion;
mod selection;
mod table;
mod unit;

pub use accumulator::Accumulator;
pub use chip::{Chip, Instruction};
pub use error::Error;
pub use matmul::Matmul;
pub use matrix::Matrix;
pub use unit::{Algorithm, Evidence, Unit};
