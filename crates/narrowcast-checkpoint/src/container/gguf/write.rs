//! Writes the header of a GGUF file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::metadata::string;
use super::{MAGIC, Metadata, VERSION};
use crate::container::TensorInfo;
use crate::error::{Error, Result};

/// Everything before the data of a file that is to be written.
pub(crate) struct NewHeader<'a> {
    metadata: &'a Metadata,
    /// The bytes before the metadata, and after it.
    counts: Vec<u8>,
    listing: Vec<u8>,
    /// Where each tensor's data starts, from the start of the first.
    offsets: Vec<u64>,
    /// With the padding after each tensor.
    data_bytes: u64,
}

impl<'a> NewHeader<'a> {
    /// ggml insists that the data lies in the order of the listing, without gaps.
    pub(crate) fn new(
        metadata: &'a Metadata,
        tensors: impl Iterator<Item = &'a TensorInfo>,
    ) -> Self {
        let mut listing = Vec::new();
        let mut offsets = Vec::new();
        let mut data_bytes = 0_u64;
        for tensor in tensors {
            let stored = tensor.ggml_type().expect("only ggml's types are written to GGUF");
            listing.extend(string(tensor.name().as_bytes()));
            listing.extend((tensor.shape().len() as u32).to_le_bytes());
            listing.extend(tensor.shape().iter().rev().flat_map(|length| length.to_le_bytes()));
            listing.extend(stored.id().to_le_bytes());
            listing.extend(data_bytes.to_le_bytes());
            offsets.push(data_bytes);
            data_bytes += tensor.bytes().next_multiple_of(metadata.alignment);
        }
        let [tensors, pairs] = [offsets.len() as u64, metadata.count()].map(u64::to_le_bytes);
        let counts = [MAGIC, &VERSION.to_le_bytes(), &tensors, &pairs].concat();
        Self { metadata, counts, listing, offsets, data_bytes }
    }

    pub(crate) fn len(&self) -> u64 {
        let bytes = (self.counts.len() + self.listing.len()) as u64 + self.metadata.bytes();
        bytes.next_multiple_of(self.metadata.alignment)
    }

    pub(crate) fn data_bytes(&self) -> u64 {
        self.data_bytes
    }

    /// Returns where in the file each tensor's data starts. `path` is its name, for messages.
    pub(crate) fn write(&self, file: &File, path: &Path) -> Result<Vec<u64>> {
        let failed = Error::io("write", path);
        let data_start = self.len();
        // This also makes all the padding.
        file.set_len(data_start + self.data_bytes).map_err(failed)?;
        let mut out = BufWriter::new(file);
        out.write_all(&self.counts).map_err(failed)?;
        self.metadata.write(&mut out, path)?;
        out.write_all(&self.listing).and_then(|()| out.flush()).map_err(failed)?;
        Ok(self.offsets.iter().map(|offset| data_start + offset).collect())
    }
}
