//! The compressed-tensors layout, of llm-compressor, which transformers and vLLM load.

mod config;
mod lookups;
mod modules;
mod own;
mod read;
mod store;

pub(crate) use config::declares_mx_activations;
pub(crate) use modules::OUTSIDE_THE_LAYERS;
pub(super) use own::is_own;
pub(crate) use store::CompressedTensorsStore;

pub(crate) struct CompressedTensors;
