//! Gives each weight its part of an imatrix, and keeps count of what does not pair up.

use std::collections::HashSet;
use std::path::Path;

use bytemuck::cast_slice;

use crate::container::gguf::Metadata;
use crate::container::{Checkpoint, Imatrix, MAKE_IMATRIX, Tensor};
use crate::engine::llama_cpp::is_token_table;
use crate::error::{Error, Result};
use crate::io::{CHUNK, Reader};

pub(super) struct Calibration {
    pub imatrix: Imatrix,
    reader: Reader,
    /// Entries for tensors that the model lacks.
    strays: usize,
    missing: Vec<String>,
    unreached_experts: usize,
}

impl Calibration {
    pub(super) fn open(path: &Path, model: &Checkpoint) -> Result<Self> {
        let imatrix = Imatrix::open(path)?;
        let names: HashSet<_> = model.tensors().map(|tensor| tensor.name()).collect();
        let strays = imatrix.entries.keys().filter(|name| !names.contains(name.as_str())).count();
        if strays == imatrix.entries.len() {
            let cause = format!("it shares no tensor name with {}", model.path.display());
            return Err(Error::in_file(path, cause).fix(MAKE_IMATRIX));
        }
        let reader = Reader::default();
        Ok(Self { imatrix, reader, strays, missing: Vec::new(), unreached_experts: 0 })
    }

    /// A row of importances for each matrix of `weight`.
    pub(super) fn importance(&mut self, weight: &Tensor) -> Result<Option<Tensor>> {
        let is_optional = is_token_table(weight.name());
        let Some(sums) = self.imatrix.entries.get(weight.name()) else {
            self.missing.extend((!is_optional).then(|| weight.name().into()));
            return Ok(None);
        };
        let &[ref stack @ .., _, row_length] = weight.shape() else { return Ok(None) };
        let channels = stack.iter().product::<u64>() * row_length;
        if sums.squares.count() != channels {
            let cause = format!(
                "it has {} importances, but the model's tensor of shape {:?} needs {channels}",
                sums.squares.count(),
                weight.shape()
            );
            let path = &self.imatrix.file.path;
            return Err(Error::in_tensor(path, weight.name(), cause).fix(MAKE_IMATRIX));
        }
        // The sums of such an expert are zeros, which the quantizer takes for no importance.
        if let Some(counts) = &sums.counts {
            let counts = self.reader.elements(counts, 0..counts.count().min(CHUNK))?;
            let counts: &[f32] = cast_slice(counts);
            self.unreached_experts += counts.iter().filter(|&&count| count == 0.0).count();
        }
        Ok(Some(sums.squares.clone()))
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let [first, ..] = &self.missing[..] {
            notes.push(format!(
                "the imatrix lacks {} of the weights, such as '{first}'; they are quantized without it",
                self.missing.len()
            ));
        }
        if self.unreached_experts > 0 {
            notes.push(format!(
                "no token of the calibration reached {} of the experts' matrices; they are quantized without it",
                self.unreached_experts
            ));
        }
        if self.strays > 0 {
            notes.push(format!(
                "the model lacks {} of the imatrix's weights; check that it was made for this model",
                self.strays
            ));
        }
        notes
    }

    /// Under llama-quantize's keys. It records the whole path, which is nobody's business.
    pub(super) fn record(&self, metadata: &mut Metadata) {
        let Imatrix { file, entries, dataset, chunks } = &self.imatrix;
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        metadata.set_text("quantize.imatrix.file", &name);
        match dataset {
            Some(dataset) => metadata.set_text("quantize.imatrix.dataset", dataset),
            None => metadata.remove("quantize.imatrix.dataset"),
        }
        metadata.set_u32("quantize.imatrix.entries_count", entries.len() as u32);
        match chunks.and_then(|chunks| chunks.try_into().ok()) {
            Some(chunks) => metadata.set_u32("quantize.imatrix.chunks_count", chunks),
            None => metadata.remove("quantize.imatrix.chunks_count"),
        }
    }
}
