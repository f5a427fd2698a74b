//! Gives each weight its part of an imatrix, and keeps count of what does not pair up.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use bytemuck::cast_slice;

use crate::container::gguf::Metadata;
use crate::container::{Checkpoint, Imatrix, MAKE_IMATRIX, Tensor};
use crate::engine::llama_cpp::is_token_table;
use crate::error::{Error, Result};
use crate::io::Reader;

/// One weight's part of an imatrix.
pub(super) struct Importance {
    /// In `f32`, with a row for each matrix of the weight.
    pub sums: Tensor,
    /// For each matrix, whether any token reached it.
    pub is_reached: Vec<bool>,
}

pub(super) struct Calibration {
    pub imatrix: Imatrix,
    reader: Reader,
    /// Entries for tensors that the model lacks.
    strays: usize,
    missing: Vec<String>,
    unreached_matrices: usize,
    is_used: bool,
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
        Ok(Self {
            imatrix,
            reader,
            strays,
            missing: Vec::new(),
            unreached_matrices: 0,
            is_used: false,
        })
    }

    pub(super) fn importance(&mut self, weight: &Tensor) -> Result<Option<Importance>> {
        let is_optional = is_token_table(weight.name());
        let Some(sums) = self.imatrix.entries.get(weight.name()) else {
            self.missing.extend((!is_optional).then(|| weight.name().into()));
            return Ok(None);
        };
        let &[ref stack @ .., _, row_length] = weight.shape() else { return Ok(None) };
        let matrices: u64 = stack.iter().product();
        let channels = matrices * row_length;
        if sums.count() != channels {
            let cause = format!(
                "it has {} importances, but the model's tensor of shape {:?} needs {channels}",
                sums.count(),
                weight.shape()
            );
            let path = &self.imatrix.file.path;
            return Err(Error::in_tensor(path, weight.name(), cause).fix(MAKE_IMATRIX));
        }
        let is_reached = |matrix: u64| {
            let row = matrix * row_length..(matrix + 1) * row_length;
            is_flat(sums, row, &mut self.reader).map(|is_flat| !is_flat)
        };
        // A weight without values has nothing to look up, however many matrices it claims.
        let matrices = if weight.count() == 0 { 0 } else { matrices };
        let is_reached = (0..matrices).map(is_reached).collect::<Result<Vec<_>>>()?;
        self.unreached_matrices += is_reached.iter().filter(|&&is_reached| !is_reached).count();
        self.is_used |= is_reached.contains(&true);
        Ok(Some(Importance { sums: sums.clone(), is_reached }))
    }

    pub(super) fn notes(&self) -> Vec<String> {
        if !self.is_used {
            return vec![
                "`calibration` has no effect: it covers no weight that is encoded by a search"
                    .into(),
            ];
        }
        let mut notes = Vec::new();
        if let [first, ..] = &self.missing[..] {
            notes.push(format!(
                "the imatrix lacks {} of the weights, such as '{first}'; they are quantized without it",
                self.missing.len()
            ));
        }
        if self.unreached_matrices > 0 {
            notes.push(format!(
                "no token of the calibration reached {} of the experts' matrices; they are quantized without it",
                self.unreached_matrices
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

    /// Under llama-quantize's keys. It records whole paths, but those could be private.
    pub(super) fn record(&self, metadata: &mut Metadata) {
        if !self.is_used {
            return;
        }
        let Imatrix { file, entries, dataset, chunks } = &self.imatrix;
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        metadata.set_text("quantize.imatrix.file", &name);
        match dataset.as_ref().and_then(|path| path.rsplit(['/', '\\']).next()) {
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

/// Whether a row has one sum throughout. That is how an expert that no token reached is recorded:
/// with zeros, or in the older format with some other number.
fn is_flat(sums: &Tensor, row: Range<u64>, reader: &mut Reader) -> Result<bool> {
    /// Nearly every row is settled by its first piece.
    const PIECE: u64 = 256;
    let mut first = None;
    for start in row.clone().step_by(PIECE as usize) {
        let piece: &[f32] = cast_slice(reader.elements(sums, start..row.end.min(start + PIECE))?);
        let first = *first.get_or_insert(piece[0]);
        // A damaged row is left for the quantizer's check.
        if !(0.0..f32::INFINITY).contains(&first) || piece.iter().any(|&sum| sum != first) {
            return Ok(false);
        }
    }
    Ok(true)
}
