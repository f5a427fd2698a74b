//! Reads and writes the header of a safetensors file.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use arrayvec::ArrayVec;
use indexmap::IndexMap;
use narrowcast::{Element, System, TypeNames};
use safetensors::Dtype;
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    DOWNLOAD_AGAIN, MAX_HEADER_BYTES, MAX_RANK, Shapes, Tensor, TensorInfo, explain_impostor,
};
use crate::error::{Error, Result};
use crate::io::SourceFile;

pub(crate) const METADATA_KEY: &str = "__metadata__";
const LENGTH_BYTES: u64 = 8;

pub(crate) type Metadata = IndexMap<String, String>;

pub(crate) struct Header {
    pub metadata: Option<Metadata>,
    /// In the order of their data.
    pub tensors: Vec<Tensor>,
}

#[derive(Deserialize, Serialize)]
struct Entry<D, S> {
    dtype: D,
    shape: S,
    data_offsets: (u64, u64),
}

/// Checks every size against the file's length before it allocates for it.
pub(crate) fn read_header(file: &Arc<SourceFile>) -> Result<Header> {
    let path = &file.path;
    let damaged = |cause: String| Error::in_file(path, cause).fix(DOWNLOAD_AGAIN);
    let opened = file.open()?;
    let start = opened.read_vec(0, file.len.min(256) as usize)?;
    let length = start.first_chunk().map(|&bytes| u64::from_le_bytes(bytes));
    let opens_an_object = start
        .get(LENGTH_BYTES as usize..)
        .is_some_and(|json| json.trim_ascii_start().starts_with(b"{"));
    let length = match length {
        Some(length @ ..=MAX_HEADER_BYTES) if opens_an_object => length,
        _ => {
            return Err(explain_impostor(path, &start).unwrap_or_else(|| match length {
                Some(length) if opens_an_object => damaged(format!(
                    "its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}"
                )),
                _ => damaged("it does not start with a safetensors header".into()),
            }));
        }
    };
    let data_start = LENGTH_BYTES + length;
    if data_start > file.len {
        return Err(damaged(format!(
            "it is cut short: its {} bytes end inside the header",
            file.len
        )));
    }

    let json = opened.read_vec(LENGTH_BYTES, length as usize)?;
    let mut parser = serde_json::Deserializer::from_slice(&json);
    let parsed = parser
        .deserialize_map(HeaderVisitor { file })
        .and_then(|header| parser.end().map(|()| header));
    let mut header = parsed.map_err(|error| match error.to_string() {
        // The shape is the only array of bounded length.
        cause if cause.contains(&format!("no more than {MAX_RANK} items")) => Error::in_file(
            path,
            format_args!("a tensor may have at most {MAX_RANK} dimensions: {cause}"),
        )
        .fix("Save it with fewer."),
        cause => damaged(format!("its header is malformed: {cause}")),
    })?;
    drop(json);

    header.tensors.sort_by_key(|tensor| (tensor.offset, tensor.bytes()));
    let mut names = HashSet::with_capacity(header.tensors.len());
    let mut end = 0;
    for tensor in &header.tensors {
        if !names.insert(tensor.name()) {
            return Err(tensor.error("the header lists it twice").fix(DOWNLOAD_AGAIN));
        }
        if tensor.offset != end {
            let cause = format!(
                "its data starts at {}, but the data before it ends at {end}",
                tensor.offset
            );
            return Err(tensor.error(cause).fix(DOWNLOAD_AGAIN));
        }
        end += tensor.bytes();
    }
    let (expected, actual) = (end.saturating_add(data_start), file.len);
    if expected != actual {
        let fault =
            if actual < expected { "it is cut short" } else { "it has bytes past its last tensor" };
        return Err(damaged(format!(
            "{fault}: its header describes {expected} bytes, and it has {actual}"
        )));
    }
    header.tensors.iter_mut().for_each(|tensor| tensor.offset += data_start);
    Ok(header)
}

/// Builds each tensor as it is read. The `safetensors` crate's own reader holds the header
/// several times over, and loses the order of the metadata.
struct HeaderVisitor<'a> {
    file: &'a Arc<SourceFile>,
}

impl<'de> Visitor<'de> for HeaderVisitor<'_> {
    type Value = Header;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Header, A::Error> {
        let mut header = Header { metadata: None, tensors: Vec::new() };
        let mut shapes = Shapes::default();
        while let Some(name) = map.next_key::<Arc<str>>()? {
            if &*name == METADATA_KEY {
                if header.metadata.is_some() {
                    return Err(de::Error::duplicate_field(METADATA_KEY));
                }
                header.metadata = map.next_value()?;
                continue;
            }
            let fault = |cause: &dyn fmt::Display| {
                de::Error::custom(format_args!("tensor '{name}': {cause}"))
            };
            let entry: Entry<Dtype, ArrayVec<u64, MAX_RANK>> =
                map.next_value().map_err(|error| fault(&error))?;
            let dtype = TypeNames::find(System::Safetensors, &entry.dtype.to_string())
                .ok_or_else(|| fault(&format_args!("{} is not supported", entry.dtype)))?;
            let info = TensorInfo {
                name: name.clone(),
                dtype,
                shape: shapes.share(&entry.shape),
                packed: true,
                blocks: None,
            };
            let (start, end) = entry.data_offsets;
            if info.count() == u64::MAX || info.bytes() == u64::MAX {
                return Err(fault(&"its shape overflows"));
            }
            if !info.fills_whole_bytes() || end.checked_sub(start) != Some(info.bytes()) {
                let (shape, dtype) = (info.shape(), entry.dtype);
                return Err(fault(&format_args!(
                    "{dtype} of shape {shape:?} does not fill bytes {start} to {end}"
                )));
            }
            header.tensors.push(Tensor {
                info,
                file: self.file.clone(),
                offset: start,
                big_endian: false,
            });
        }
        Ok(header)
    }
}

/// The dtype under which a file holds `dtype`.
pub(crate) fn stored_name(dtype: &TypeNames) -> Option<&'static str> {
    match dtype.element() {
        Some(Element::TF32) => Some("F32"),
        _ => dtype.name_in(System::Safetensors),
    }
}

/// Everything before the data of a file that is to be written.
pub(crate) struct NewHeader<'a> {
    metadata: Option<&'a Metadata>,
    /// In the order of their data, each with its place in the order given.
    tensors: Vec<(usize, &'a TensorInfo)>,
    padding: usize,
    pub len: u64,
}

impl<'a> NewHeader<'a> {
    /// The widest types come first, so that every tensor is aligned.
    pub(crate) fn new(
        metadata: Option<&'a Metadata>,
        tensors: impl Iterator<Item = &'a TensorInfo>,
    ) -> Self {
        let mut tensors: Vec<_> = tensors.enumerate().collect();
        tensors.sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.bytes_of(1)));
        let (header, mut json) = (Self { metadata, tensors, padding: 0, len: 0 }, ByteCount(0));
        header.write_json(&mut json).expect("counting cannot fail");
        let padded = json.0.next_multiple_of(8);
        Self { padding: (padded - json.0) as usize, len: LENGTH_BYTES + padded, ..header }
    }

    /// Returns where in the file each tensor's data starts, in the order given.
    pub(crate) fn write(&self, file: impl Write) -> io::Result<Vec<u64>> {
        let mut file = BufWriter::new(file);
        file.write_all(&(self.len - LENGTH_BYTES).to_le_bytes())?;
        self.write_json(&mut file)?;
        file.write_all(&[b' '; 8][..self.padding])?;
        file.flush()?;

        let (mut offsets, mut end) = (vec![0; self.tensors.len()], self.len);
        for &(place, tensor) in &self.tensors {
            (offsets[place], end) = (end, end + tensor.bytes());
        }
        Ok(offsets)
    }

    fn write_json(&self, out: impl Write) -> serde_json::Result<()> {
        let mut serializer = serde_json::Serializer::new(out);
        let mut map = serializer.serialize_map(None)?;
        if let Some(metadata) = self.metadata {
            map.serialize_entry(METADATA_KEY, metadata)?;
        }
        let mut start = 0;
        for (_, tensor) in &self.tensors {
            let data_offsets = (start, start + tensor.bytes());
            let entry =
                Entry { dtype: stored_name(tensor.dtype), shape: tensor.shape(), data_offsets };
            map.serialize_entry(tensor.name(), &entry)?;
            start = data_offsets.1;
        }
        map.end()
    }
}

struct ByteCount(u64);

impl Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
