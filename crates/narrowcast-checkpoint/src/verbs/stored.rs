//! Whole tensors of safetensors files to and from memory, as they are stored.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use crate::container::{Checkpoint, MAX_HEADER_BYTES, MAX_RANK, Tensor, TensorInfo, safetensors};
use crate::error::{Error, Result};
use crate::output::replace_file;

/// The bytes that are read or written between two chances to stop.
const PIECE: usize = 4 << 20;

/// A tensor of a safetensors file, whose data has not been read yet.
#[derive(Clone, Debug)]
pub struct StoredTensor(Tensor);

impl StoredTensor {
    /// Its name, type and shape.
    pub fn info(&self) -> &TensorInfo {
        &self.0
    }

    /// Reads its data as stored: little-endian, with narrow elements packed. Asks `stop` every few
    /// megabytes.
    ///
    /// # Errors
    ///
    /// If `bytes` is not of the tensor's size, the file cannot be read or has changed, or `stop`
    /// returns true.
    pub fn read_into(&self, bytes: &mut [u8], mut stop: impl FnMut() -> bool) -> Result<()> {
        let tensor = &self.0;
        if bytes.len() as u64 != tensor.bytes() {
            return Err(Error::usage(format_args!(
                "'{}' has {} bytes, not {}",
                tensor.name(),
                tensor.bytes(),
                bytes.len()
            )));
        }
        let file = tensor.file.open()?;
        for (index, piece) in bytes.chunks_mut(PIECE).enumerate() {
            if stop() {
                return Err(Error::interrupted());
            }
            file.read_into(tensor.offset + (index * PIECE) as u64, piece)?;
        }
        tensor.file.check_unchanged()
    }
}

/// Lists the tensors of a safetensors file, a model's folder or an index, as they are stored: codes
/// and scales are tensors like any other. [`Weights`](crate::Weights) pairs and decodes them.
///
/// # Errors
///
/// If it cannot be read, is damaged, or is a GGUF or `.npy` file.
pub fn open(input: impl AsRef<Path>) -> Result<Vec<StoredTensor>> {
    let checkpoint = Checkpoint::open_as_stored(input.as_ref(), None)?;
    checkpoint.refuse_npy()?;
    checkpoint.refuse_gguf("Dequantize it to a .safetensors file first.")?;
    Ok(checkpoint.shards.into_iter().flat_map(|shard| shard.tensors).map(StoredTensor).collect())
}

/// Writes a safetensors file, which appears whole or not at all, and replaces any that is there.
/// Each tensor's data is as [`StoredTensor::read_into`] gives it. Asks `stop` every few
/// megabytes, and before it replaces anything.
///
/// # Errors
///
/// If safetensors cannot hold a tensor, its data has the wrong size, the file cannot be written, or
/// `stop` returns true.
pub fn save(
    path: impl AsRef<Path>,
    tensors: &[(TensorInfo, &[u8])],
    metadata: Option<&[(String, String)]>,
    mut stop: impl FnMut() -> bool,
) -> Result<()> {
    let path = path.as_ref();
    let mut names = HashSet::from([safetensors::METADATA_KEY]);
    for (info, data) in tensors {
        let (dtype, count) = (info.dtype.name(), info.count());
        let cause = match () {
            () if !names.insert(info.name()) => "its name is taken".into(),
            () if safetensors::stored_name(info.dtype).is_none() => {
                format!("safetensors has no dtype for {dtype}")
            }
            () if info.shape.len() > MAX_RANK => format!("it has more than {MAX_RANK} dimensions"),
            () if !info.fills_whole_bytes() => format!(
                "safetensors needs whole bytes, and {count} elements of {dtype} do not fill them"
            ),
            () if data.len() as u64 != info.bytes() => {
                format!("it needs {} bytes, but has {}", info.bytes(), data.len())
            }
            () => continue,
        };
        return Err(Error::in_tensor(path, info.name(), cause));
    }

    let metadata = metadata.map(|pairs| pairs.iter().cloned().collect());
    let header =
        safetensors::NewHeader::new(metadata.as_ref(), tensors.iter().map(|(info, _)| info));
    if header.len > MAX_HEADER_BYTES {
        return Err(Error::in_file(
            path,
            format_args!("its header would exceed the limit of {MAX_HEADER_BYTES} bytes"),
        ));
    }
    let mut stopped = false;
    let mut go_on = || {
        stopped = stop();
        if stopped { Err(io::Error::from(io::ErrorKind::Interrupted)) } else { Ok(()) }
    };
    let written = replace_file(path, |file| {
        let mut in_order: Vec<_> = header.write(&mut *file)?.into_iter().zip(tensors).collect();
        in_order.sort_by_key(|&(offset, _)| offset);
        for piece in in_order.iter().flat_map(|(_, (_, data))| data.chunks(PIECE)) {
            go_on()?;
            file.write_all(piece)?;
        }
        // Flushing can take longer than writing, so it too comes before the last chance to stop.
        file.sync_data()?;
        go_on()
    });
    if stopped { Err(Error::interrupted()) } else { written }
}
