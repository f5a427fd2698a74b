//! Block formats: narrow elements that share a scale.
//!
//! A [`Scheme`] describes one, by its [`codes`], its kind of scale, any offset, and its block. The [`codec`] of
//! that kind chooses and decodes scales. A tensor is cut into [`panel`]s, and the [`kernel`]s work
//! through those.

mod codebook;
mod codec;
mod codes;
mod importance;
mod kernel;
mod layout;
mod magnitude;
mod panel;
#[cfg(feature = "rayon")]
mod parallel;
#[cfg(feature = "alloc")]
mod quantized;
mod quantizer;
mod rule;
mod scheme;
mod search;
mod swizzle;
#[cfg(test)]
mod tests;
mod view;

pub use importance::WeightedQuantizer;
pub use layout::BlockLayout;
pub use magnitude::largest_magnitude;
#[cfg(feature = "alloc")]
pub use quantized::Quantized;
pub use quantizer::{BlockSource, Quantizer, QuantizerSettings};
pub use rule::{ScaleRule, TensorScale};
pub use scheme::{Block, Offset, Scheme};
pub use swizzle::{swizzle, swizzled_bytes, unswizzle};
pub use view::QuantizedView;
