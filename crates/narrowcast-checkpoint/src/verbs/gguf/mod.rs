//! The verbs that write from a GGUF file. It has no config and no layout: each tensor's type says all.

mod calibration;
mod dequantize;
mod quantize;
mod step;

pub use quantize::GgufQuantizeOptions;

pub(super) use dequantize::plan_dequantize;
