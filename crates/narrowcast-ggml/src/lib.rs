//! GGUF's block types, decoded bit for bit as ggml does, and encoded by searches on SIMD.
//!
//! ```
//! use narrowcast_ggml::{Quantizer, Type, dequantize_into};
//!
//! let weights: Vec<f32> = (0..4 * 256).map(|i| (i as f32).sin()).collect();
//! let blocks = Quantizer::new(Type::Q4_K).quantize(&weights, 256)?;
//! assert_eq!(blocks.len(), 4 * 144);
//!
//! let mut restored = vec![0.0_f32; weights.len()];
//! dequantize_into(Type::Q4_K, &blocks, &mut restored)?;
//! assert!(weights.iter().zip(&restored).all(|(a, b)| (a - b).abs() < 0.1));
//! # Ok::<(), narrowcast_ggml::Error>(())
//! ```
//!
//! The bytes are the same on every processor and for any number of threads. They are not those that
//! ggml would write, because the searches differ. A later release may search better, and so write other
//! bytes. What given bytes decode to never changes.
//!
//! The feature `rayon` adds the `par_` functions.

// In every type, a value is `level × scale + offset`.
//
// | Word | Meaning |
// |---|---|
// | Code | The bits that are stored for one value |
// | Level | The small integer that a code stands for |
// | Place | Where a value lies among the levels before it is rounded: (value - offset) / scale |
// | Block | What ggml stores as one struct. It calls those of 256 values super-blocks |
// | Group | The 16 or 32 values that share a scale and an offset. A block has 1 to 16 groups |
// | Unit, multiple | A group's scale or offset is a float that its block stores, times a small integer |
// | Tile | Sixteen groups, which is whole blocks. A search has one group in each lane |
// | Weight | How many times a value's squared error counts |
//
// In narrowcast's own kernels a level is an instruction set, which here is an `Isa`.
//
// Imports point one way: `layout` and `codec` describe a type, and `family` and `types` list them.
// `search` is built on `simd`, `kernel` on both, and the public functions on `kernel`.

mod codec;
mod dequantize;
mod error;
mod family;
mod kernel;
mod layout;
#[cfg(feature = "rayon")]
mod parallel;
mod quantizer;
mod search;
mod simd;
mod slices;
#[cfg(test)]
mod tests;
mod types;

pub use dequantize::dequantize_into;
pub use error::Error;
#[cfg(feature = "rayon")]
pub use parallel::par_dequantize_into;
pub use quantizer::Quantizer;
pub use types::Type;
