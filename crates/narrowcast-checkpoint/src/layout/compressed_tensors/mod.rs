//! The compressed-tensors layout, of llm-compressor, which transformers and vLLM load.

mod config;
mod modules;
mod read;
mod store;

pub(super) use read::{WEIGHT_KEYS, is_own};

pub(crate) struct CompressedTensors;
