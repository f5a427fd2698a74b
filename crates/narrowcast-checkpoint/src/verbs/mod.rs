//! What users ask for: one module for each job.

mod cast;
mod compare;
mod dequantize;
mod gguf;
mod inspect;
mod patterns;
mod quantize;
mod reading;
mod repack;
mod rewrite;
mod statistics;
pub mod stored;
mod weights;

pub use cast::CastOptions;
pub use compare::{Comparison, TensorComparison, compare};
pub use dequantize::DequantizeOptions;
pub use gguf::GgufQuantizeOptions;
pub use inspect::{InspectedTensor, Inspection, inspect, inspect_values};
pub use quantize::QuantizeOptions;
pub use reading::ReadOptions;
pub use repack::RepackOptions;
pub use statistics::{Binade, Distribution, RangeFit, Statistics};

pub use weights::{GgmlBlocks, Weight, Weights};
