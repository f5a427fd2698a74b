//! What each file of the output holds.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::TensorReport;
use super::step::CopyBytes;
use crate::container::safetensors::{Metadata, NewHeader};
use crate::container::{JsonFile, TensorInfo, gguf, npy};
use crate::error::{Error, Result};

pub(super) struct PlannedFile {
    /// Its path within the output folder; empty for a lone file.
    pub name: PathBuf,
    /// The file that it is made from.
    pub source: PathBuf,
    /// The space to reserve for it.
    pub len: u64,
    pub contents: Contents,
}

pub(super) enum Contents {
    /// The outputs of this range of the plan's tensors.
    Tensors(Head, Range<usize>),
    /// The input's index, whose list of tensors is replaced as it is written.
    Index(JsonFile),
    Config(JsonFile),
    Copy(CopyBytes),
}

/// What precedes a file's tensors.
pub(super) enum Head {
    /// These bytes.
    Npy(Vec<u8>),
    /// A header with this metadata. It is made as it is written, since a model's can fill 100 MB.
    Safetensors(Option<Metadata>),
    Gguf(Box<gguf::Metadata>),
}

pub(super) fn outputs(tensors: &[TensorReport]) -> impl Iterator<Item = &TensorInfo> {
    tensors.iter().flat_map(|tensor| &tensor.outputs)
}

pub(super) fn data_bytes(tensors: &[TensorReport]) -> u64 {
    outputs(tensors).map(TensorInfo::bytes).sum()
}

impl Head {
    pub(super) fn npy(array: &TensorInfo, fortran_order: bool) -> Self {
        let element = array.dtype.element().expect("an array holds numbers");
        Self::Npy(npy::write_header(element, array.shape(), fortran_order))
    }

    pub(super) fn len(&self, tensors: &[TensorReport]) -> u64 {
        match self {
            Self::Npy(bytes) => bytes.len() as u64,
            Self::Safetensors(metadata) => NewHeader::new(metadata.as_ref(), outputs(tensors)).len,
            Self::Gguf(metadata) => gguf::NewHeader::new(metadata, outputs(tensors)).len(),
        }
    }

    /// The size of all that follows it.
    pub(super) fn rest_len(&self, tensors: &[TensorReport]) -> u64 {
        match self {
            Self::Gguf(metadata) => gguf::NewHeader::new(metadata, outputs(tensors)).data_bytes(),
            Self::Npy(_) | Self::Safetensors(_) => data_bytes(tensors),
        }
    }

    /// Returns where in the file each of the tensors' outputs starts. `path` is its name, for
    /// messages.
    pub(super) fn write(
        &self,
        tensors: &[TensorReport],
        mut file: &File,
        path: &Path,
    ) -> Result<Vec<u64>> {
        let failed = Error::io("write", path);
        match self {
            Self::Npy(bytes) => {
                file.write_all(bytes).map(|()| vec![bytes.len() as u64]).map_err(failed)
            }
            Self::Safetensors(metadata) => {
                NewHeader::new(metadata.as_ref(), outputs(tensors)).write(file).map_err(failed)
            }
            Self::Gguf(metadata) => {
                gguf::NewHeader::new(metadata, outputs(tensors)).write(file, path)
            }
        }
    }
}
