//! Writes safetensors files from text that a fuzzer can edit without breaking their offsets.
//!
//! A *listing* has a line `name dtype length...` for each tensor. Its data is the input's filler,
//! unless the line ends in `=text` or `#hex`. A line `@key value` is metadata.

use std::fs;
use std::path::Path;

use safetensors::Dtype;
use serde_json::{Map, json};

/// The most bytes of data that a target makes up for one file.
pub const MAX_DATA: usize = 1 << 15;

/// The first `N` parts of an input, which zero bytes divide. The last may have more of those.
pub fn split<const N: usize>(bytes: &[u8]) -> [&[u8]; N] {
    let mut parts = bytes.splitn(N, |&byte| byte == 0);
    [(); N].map(|()| parts.next().unwrap_or_default())
}

/// `filler`, repeated to this length.
pub fn repeated(filler: &[u8], length: usize) -> impl Iterator<Item = u8> {
    filler.iter().chain(&[0x38]).copied().cycle().take(length)
}

/// Writes a safetensors file, and returns its bytes.
pub fn write_safetensors(path: &Path, header: &[u8], data: &[u8]) -> Vec<u8> {
    let file = [&(header.len() as u64).to_le_bytes(), header, data].concat();
    fs::write(path, &file).unwrap();
    file
}

/// Writes the lines of a listing that are well formed and fit, and returns their tensors' names.
pub fn write_listing<'a>(
    path: &Path,
    lines: impl Iterator<Item = &'a str>,
    filler: &[u8],
) -> Vec<&'a str> {
    let (mut header, mut data, mut names) = (Map::new(), Vec::new(), Vec::new());
    let mut metadata = Map::new();
    for line in lines {
        if let Some((key, value)) = line.strip_prefix('@').and_then(|pair| pair.split_once(' ')) {
            metadata.insert(key.into(), value.into());
        } else if let Some(tensor) = Tensor::parse(line)
            && tensor.bytes <= MAX_DATA - data.len()
            && !header.contains_key(tensor.name)
        {
            let offsets = [data.len(), data.len() + tensor.bytes];
            let entry =
                json!({"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets});
            header.insert(tensor.name.into(), entry);
            data.extend(repeated(tensor.data.as_deref().unwrap_or(filler), tensor.bytes));
            names.push(tensor.name);
        }
    }
    header.insert("__metadata__".into(), metadata.into());
    write_safetensors(path, &serde_json::to_vec(&header).unwrap(), &data);
    names
}

struct Tensor<'a> {
    name: &'a str,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: usize,
    data: Option<Vec<u8>>,
}

impl<'a> Tensor<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (line, data) = match (line.split_once('='), line.split_once('#')) {
            (Some((line, text)), _) => (line, Some(text.into())),
            (None, Some((line, digits))) => (line, Some(hex::decode(digits).ok()?)),
            (None, None) => (line, None),
        };
        let mut words = line.split(' ');
        let name = words.next()?;
        let dtype: Dtype = serde_json::from_value(words.next()?.into()).ok()?;
        let mut shape: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
        // A description stays whole when the fuzzer changes its length.
        if let (Dtype::U8, [], Some(text)) = (dtype, &*shape, &data) {
            shape.push(Vec::len(text));
        }
        let bits = shape.iter().fold(dtype.bitsize(), |bits, &length| bits.saturating_mul(length));
        Some(Self { name, dtype, shape, bytes: bits / 8, data })
    }
}
