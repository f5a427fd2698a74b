//! The compressed-tensors layout, of llm-compressor and of `narrowcast quantize`.

mod read;

pub(super) use read::{CompressedTensors, WEIGHT_KEYS, is_own};
