//! Block formats: narrow elements that share a scale.
//!
//! Work proceeds a tile at a time. Where whole blocks of a power-of-two length fill the rows, one
//! loop scales and converts a tile. Other shapes scale it segment by segment, then convert it.

mod dequantize;
mod elementwise;
mod encode;
mod fold;
mod layout;
#[cfg(feature = "rayon")]
mod parallel;
#[cfg(feature = "alloc")]
mod quantized;
mod quantizer;
mod rule;
mod scales;
mod scheme;
#[cfg(test)]
mod tests;

pub use dequantize::QuantizedView;
pub use layout::BlockLayout;
#[cfg(feature = "alloc")]
pub use quantized::Quantized;
pub use quantizer::{BlockSource, Quantizer, largest_magnitude};
pub use rule::{ScaleRule, TensorScale};
pub use scheme::{Block, Scheme};

use crate::bulk::{Stage, Steps};

/// Elements in a tile, and the longest block that a scale is searched for.
const TILE: usize = Stage::TILE;

/// One number for each block of a tile.
type PerBlock = [f32; Steps::MOST];
