//! GGUF, the container of llama.cpp.
//!
//! ```text
//! "GGUF", version: u32, tensors: u64, pairs: u64
//! each pair:    key: string, kind: u32, value
//! each tensor:  name: string, rank: u32, lengths: [u64], type: u32, offset: u64
//! zeros up to the alignment, and then each tensor's data, padded likewise
//! ```
//!
//! A string is a `u64` length and its bytes. Lengths start with that of a row, so a shape is their
//! reverse. Offsets count from the first tensor's data.

mod metadata;
mod read;
mod split;
mod write;

pub(crate) use metadata::Metadata;
pub(crate) use write::NewHeader;

pub(super) use read::{MAX_TENSORS, read_header};
pub(super) use split::read_model;

pub(super) const MAGIC: &[u8] = b"GGUF";

/// The version that is written. Version 2 differs only in that it is never big-endian.
const VERSION: u32 = 3;
