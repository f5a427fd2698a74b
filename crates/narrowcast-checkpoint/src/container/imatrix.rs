//! The importance matrix that `llama-imatrix` writes, in either of its formats.
//!
//! For each weight it has a sum of the squares of each input channel, and a stack of experts has a
//! row of those for each expert. That of a large model fills a gigabyte, so the sums stay in the
//! file. Only their ratios within a row matter, so nothing divides them by their counts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use narrowcast::Element;

use super::cursor::Cursor;
use super::{Tensor, TensorInfo, explain_impostor, gguf, names};
use crate::error::{Error, Result};
use crate::io::SourceFile;

pub(crate) const MAKE_IMATRIX: &str = "Make one for this model with llama-imatrix.";

pub(crate) struct Imatrix {
    pub file: Arc<SourceFile>,
    /// The sums, in `f32`, by the name of their weight.
    pub entries: BTreeMap<String, Tensor>,
    /// The path of the text that it was computed on, and how many chunks of that.
    pub dataset: Option<String>,
    pub chunks: Option<u64>,
}

impl Imatrix {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = Arc::new(SourceFile::new(path)?);
        let start = file.open()?.read_vec(0, file.len.min(256) as usize)?;
        if start.starts_with(gguf::MAGIC) {
            return Self::read_gguf(file);
        }
        // The older format has no signature, so what fails to parse may be anything.
        Self::read_older(file).map_err(|error| {
            if error.io_kind().is_some() {
                return error;
            }
            explain_impostor(path, &start).unwrap_or_else(|| {
                Error::in_file(path, "it is not an imatrix of llama.cpp, or it is damaged")
                    .fix(MAKE_IMATRIX)
            })
        })
    }

    fn read_gguf(file: Arc<SourceFile>) -> Result<Self> {
        let (metadata, tensors) = gguf::read_header(&file)?;
        let mut entries = BTreeMap::new();
        for tensor in &tensors {
            let Some(weight) = tensor.name().strip_suffix(".in_sum2") else { continue };
            if tensor.ggml_type() != Some(narrowcast_ggml::Type::F32) {
                return Err(tensor.error("it is not of type float32").fix(MAKE_IMATRIX));
            }
            entries.insert(weight.to_owned(), tensor.clone());
        }
        if entries.is_empty() {
            return Err(Error::in_file(&file.path, "it is a GGUF file, but not an imatrix")
                .fix(MAKE_IMATRIX));
        }
        Ok(Self {
            entries,
            dataset: metadata.text("imatrix.datasets")?,
            chunks: metadata.integer("imatrix.chunk_count")?,
            file,
        })
    }

    /// ```text
    /// entries: i32
    /// each entry:  length: i32, name, calls: i32, count: i32, sums: [f32]
    /// optionally:  chunks: i32, length: i32, the dataset's name
    /// ```
    fn read_older(file: Arc<SourceFile>) -> Result<Self> {
        const MAX_DATASET_BYTES: u64 = 4096;
        let mut cursor = Cursor::new(&file, 0, u64::MAX)?;
        let count = cursor.u32()?;
        let mut entries = BTreeMap::new();
        for _ in 0..cursor.at_most(count.into(), gguf::MAX_TENSORS, "entries")? {
            let length = cursor.u32()?;
            let name = cursor.name(length.into())?;
            let _calls = cursor.u32()?;
            let count = cursor.u32()?.into();
            let info = TensorInfo::new(&name, names(Element::F32), &[count]);
            let offset = cursor.position();
            cursor.skip(count, 4)?;
            entries.insert(name, Tensor { info, file: file.clone(), offset, big_endian: false });
        }
        if entries.is_empty() {
            return Err(cursor.damaged("it has no entries"));
        }

        let mut chunks = None;
        let mut dataset = None;
        if cursor.position() < file.len {
            chunks = Some(cursor.u32()?.into());
            let length = cursor.u32()?;
            let length = cursor.at_most(length.into(), MAX_DATASET_BYTES, "bytes in a name")?;
            dataset = Some(String::from_utf8_lossy(cursor.bytes(length)?).into());
        }
        Ok(Self { file, entries, dataset, chunks })
    }
}
