//! Block formats: narrow elements that share a scale.
//!
//! Along a *stretch* of blocks of a power-of-two length, one express loop scales and converts. What
//! it leaves, and other shapes, go a tile at a time: scaled segment by segment, then converted.

mod dequantize;
mod elementwise;
mod encode;
mod fold;
mod layout;
mod magnitude;
#[cfg(feature = "rayon")]
mod parallel;
#[cfg(feature = "alloc")]
mod quantized;
mod quantizer;
mod rule;
mod scales;
mod scheme;
mod steps;
#[cfg(test)]
mod tests;

pub use dequantize::QuantizedView;
pub use layout::BlockLayout;
pub use magnitude::largest_magnitude;
#[cfg(feature = "alloc")]
pub use quantized::Quantized;
pub use quantizer::{BlockSource, Quantizer, QuantizerSettings};
pub use rule::{ScaleRule, TensorScale};
pub use scheme::{Block, Scheme};

use crate::bulk::Stage;

/// Elements in a tile, and the longest block that a scale is searched for.
const TILE: usize = Stage::TILE;

/// One number for each block of a tile.
type PerBlock = [f32; TILE / 16];
