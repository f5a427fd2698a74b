//! llama.cpp: the type that `llama-quantize` gives each tensor of a GGUF model.
//!
//! The rules are those of its release b9222.

mod architecture;
mod mix;
mod role;
mod rules;

pub use mix::GgufMix;

pub(crate) use architecture::Architecture;
pub(crate) use role::is_token_table;
pub(crate) use rules::{Choice, choose_types, fitting};
