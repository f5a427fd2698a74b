//! Reads the header of one GGUF file.

use std::sync::Arc;

use narrowcast_ggml::Type;

use super::{MAGIC, Metadata, VERSION};
use crate::container::cursor::Cursor;
use crate::container::{
    DOWNLOAD_AGAIN, MAX_HEADER_BYTES, Shapes, Tensor, TensorInfo, explain_impostor,
};
use crate::error::{Error, Result};
use crate::io::SourceFile;

/// In a whole model. The largest have a few thousand.
pub(in crate::container) const MAX_TENSORS: u64 = 100_000;

/// ggml's own limit is 4, but files of video models have 5.
const MAX_RANK: u64 = 8;

/// The metadata, and the tensors in the order of the header.
pub(in crate::container) fn read_header(file: &Arc<SourceFile>) -> Result<(Metadata, Vec<Tensor>)> {
    let mut cursor = Cursor::new(file, 0, MAX_HEADER_BYTES)?;
    check_magic(file)?;
    cursor.skip(MAGIC.len() as u64, 1)?;
    check_version(file, cursor.u32()?)?;
    let tensor_count = cursor.u64()?;
    let tensor_count = cursor.at_most(tensor_count, MAX_TENSORS, "tensors")?;
    let pair_count = cursor.u64()?;
    let metadata = Metadata::read(file, &mut cursor, pair_count)?;

    let mut shapes = Shapes::default();
    let tensors = (0..tensor_count).map(|_| read_tensor(file, &mut cursor, &mut shapes));
    let mut tensors = tensors.collect::<Result<Vec<_>>>()?;
    let data_start = cursor.position().next_multiple_of(metadata.alignment);
    for tensor in &mut tensors {
        if !tensor.offset.is_multiple_of(metadata.alignment) {
            let cause = format!("its offset is not a multiple of {}", metadata.alignment);
            return Err(tensor.error(cause).fix(DOWNLOAD_AGAIN));
        }
        tensor.offset = tensor.offset.saturating_add(data_start);
    }
    check_places(file, &tensors)?;
    Ok((metadata, tensors))
}

fn check_magic(file: &SourceFile) -> Result<()> {
    let start = file.open()?.read_vec(0, file.len.min(256) as usize)?;
    if start.starts_with(MAGIC) {
        return Ok(());
    }
    Err(explain_impostor(&file.path, &start).unwrap_or_else(|| {
        Error::in_file(&file.path, "it does not start with a GGUF header").fix(DOWNLOAD_AGAIN)
    }))
}

fn check_version(file: &SourceFile, version: u32) -> Result<()> {
    let is_read = |version| (2..=VERSION).contains(&version);
    if is_read(version) {
        return Ok(());
    }
    if is_read(version.swap_bytes()) {
        return Err(Error::in_file(&file.path, "it is a big-endian GGUF file")
            .fix("Use the model's little-endian release."));
    }
    let cause = format!("it is of GGUF version {version}, and only versions 2 and 3 are read");
    Err(Error::in_file(&file.path, cause)
        .fix("Download it again, or convert the model again with llama.cpp."))
}

/// Its offset still counts from the start of the data.
fn read_tensor(
    file: &Arc<SourceFile>,
    cursor: &mut Cursor<'_>,
    shapes: &mut Shapes,
) -> Result<Tensor> {
    let name_length = cursor.u64()?;
    let name = cursor.name(name_length)?;
    let rank = cursor.u32()?;
    let rank = cursor.at_most(rank.into(), MAX_RANK, "dimensions in a tensor")?;
    let mut shape = (0..rank).map(|_| cursor.u64()).collect::<Result<Vec<_>>>()?;
    shape.reverse();
    let id = cursor.u32()?;
    let offset = cursor.u64()?;

    let fault = |cause: String| Error::in_tensor(&file.path, &name, cause);
    let Some(stored) = Type::from_id(id) else {
        return Err(fault(format!("its type has the number {id}, which ggml 0.12 does not use"))
            .fix("It is damaged, or for another release or a fork of llama.cpp. Use the model in another type."));
    };
    // A length of zero must not hide an absurd one beside it.
    let extent = shape.iter().try_fold(1_u64, |extent, &length| extent.checked_mul(length.max(1)));
    if extent.is_none_or(|extent| extent > u64::MAX / 16) {
        return Err(fault(format!("its shape {shape:?} overflows")).fix(DOWNLOAD_AGAIN));
    }
    let row_length = shape.last().copied().unwrap_or(1);
    if stored.bytes(row_length).is_none() {
        let cause = format!("its rows of {row_length} values are not whole blocks of {stored}");
        return Err(fault(cause).fix(DOWNLOAD_AGAIN));
    }
    let info = TensorInfo::of_ggml(name.into(), stored, shapes.share(&shape));
    Ok(Tensor { info, file: file.clone(), offset, big_endian: false })
}

/// Each tensor has bytes of its own, within the file. Gaps are harmless.
fn check_places(file: &SourceFile, tensors: &[Tensor]) -> Result<()> {
    let mut in_order: Vec<_> = tensors.iter().collect();
    in_order.sort_by_key(|tensor| (tensor.offset, tensor.bytes()));
    let mut end = 0;
    for tensor in in_order {
        if tensor.offset < end {
            return Err(tensor.error("its data overlaps another tensor's").fix(DOWNLOAD_AGAIN));
        }
        end = tensor.offset.saturating_add(tensor.bytes());
    }
    if end > file.len {
        let cause =
            format!("it is cut short: its header describes {end} bytes, and it has {}", file.len);
        return Err(Error::in_file(&file.path, cause).fix(DOWNLOAD_AGAIN));
    }
    Ok(())
}
