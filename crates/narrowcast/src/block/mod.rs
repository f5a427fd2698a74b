//! Block formats: narrow elements that share a scale.
//!
//! A [`Scheme`] describes one, by its [`codes`], its kind of scale, any offset, and its block. The
//! [`codec`] of that kind chooses and decodes scales. A tensor is cut into [`panel`]s, and the
//! [`kernel`]s work through those.
//!
//! | Word | Meaning |
//! |---|---|
//! | Step | What a block's elements are multiplied by: its scale, under any tensor scale or unit |
//! | Usual | A block whose step is between 2^-60 and 2^60, and whose values are below 2^60 |
//! | Bundle | As many blocks as a vector has 32-bit lanes, so that their scales fill one vector |
//! | Panel | Blocks side by side, few enough to stay in the cache between being measured and encoded |
//! | Sweep | The part of a panel that one call of an express loop takes |
//! | Dense loop | An express loop for one length of block, where the blocks lie end to end |
//!
//! [`simd`](crate::simd) defines level, quad and express loop.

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
mod settings;
mod source;
mod swizzle;
mod tensor_scale;
#[cfg(test)]
mod tests;
mod view;
mod weighted;

pub use layout::BlockLayout;
pub use magnitude::largest_magnitude;
#[cfg(feature = "alloc")]
pub use quantized::Quantized;
pub use quantizer::Quantizer;
pub use rule::ScaleRule;
pub use scheme::{Block, Offset, Scheme};
pub use settings::QuantizerSettings;
pub use source::BlockSource;
pub use swizzle::{swizzle, swizzled_bytes, unswizzle};
pub use tensor_scale::TensorScale;
pub use view::QuantizedView;
pub use weighted::WeightedQuantizer;
