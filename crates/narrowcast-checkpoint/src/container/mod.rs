//! Files of tensors, and the folder that holds them with its index and configs: names, types and
//! bytes, without their meaning.

mod checkpoint;
mod cursor;
mod data;
mod folder;
pub(crate) mod gguf;
mod hub;
mod imatrix;
mod impostor;
mod index;
mod json;
pub(crate) mod npy;
mod pipeline;
pub(crate) mod safetensors;
mod side_files;
mod surroundings;
mod tensor;

pub use tensor::TensorInfo;

pub(crate) use checkpoint::{Checkpoint, Container, MISTRAL_FILE, MISTRAL_STEM, Shard};
pub(crate) use folder::{Folder, has_extension};
pub(crate) use imatrix::{Imatrix, MAKE_IMATRIX};
pub(crate) use json::{JsonFile, Member};
pub(crate) use side_files::WEIGHT_EXTENSIONS;
pub(crate) use surroundings::Standing;
pub(crate) use tensor::{Shapes, Tensor, names};

use impostor::{DOWNLOAD_AGAIN, explain_impostor};
use json::Text;

/// The largest header or JSON file that is read.
pub(crate) const MAX_HEADER_BYTES: u64 = 100_000_000;

/// The most dimensions that a tensor may have.
pub(crate) const MAX_RANK: usize = 64;
