//! The compressed-tensors layout, of llm-compressor, which transformers and vLLM load.

mod config;
mod modules;
mod own;
mod read;
mod store;

pub(super) use own::is_own;

pub(crate) struct CompressedTensors;
