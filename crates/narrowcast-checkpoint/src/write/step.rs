use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use positioned_io::{RandomAccessFile, WriteAt};

use super::Outcome;
use crate::error::{Error, Result};
use crate::source::SourceFile;
use crate::window::Window;
use crate::workers::Worker;

/// Makes the outputs of one source tensor, in chunks that can run in any order.
pub(crate) trait Step: Send + Sync {
    /// Chunks of a first pass, which ends for all steps before any of them runs.
    fn survey_chunks(&self) -> u64 {
        0
    }

    fn survey(&self, _chunk: u64, _: &mut Worker) -> Result<()> {
        Ok(())
    }

    fn chunks(&self) -> u64;

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome>;
}

/// Where a step's outputs go.
pub(crate) struct Sink<'a> {
    pub(super) file: &'a RandomAccessFile,
    /// The file's final name, for messages.
    pub(super) path: &'a Path,
    /// Where each output starts in the file.
    pub(super) offsets: &'a [u64],
}

impl Sink<'_> {
    /// Writes `bytes` at `offset` within the step's `output`th tensor.
    pub(crate) fn write(&self, output: usize, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut file = self.file;
        file.write_all_at(self.offsets[output] + offset, bytes)
            .map_err(Error::io("write", self.path))
    }

    /// Writes a window of the bytes of an output whose rows are `row_bytes` long.
    pub(crate) fn scatter(
        &self,
        output: usize,
        row_bytes: u64,
        window: &Window,
        bytes: &[u8],
    ) -> Result<()> {
        let run = if window.width() as u64 == row_bytes { bytes.len() } else { window.width() };
        let mut runs = window.rows.clone().zip(bytes.chunks(run));
        runs.try_for_each(|(row, bytes)| {
            self.write(output, row * row_bytes + window.columns.start, bytes)
        })
    }
}

/// Copies bytes as they are.
pub(super) struct CopyBytes {
    pub file: Arc<SourceFile>,
    pub range: Range<u64>,
}

impl CopyBytes {
    const CHUNK: u64 = 1 << 19;
}

impl Step for CopyBytes {
    fn chunks(&self) -> u64 {
        (self.range.end - self.range.start).div_ceil(Self::CHUNK)
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        let start = self.range.start + chunk * Self::CHUNK;
        let bytes = worker
            .input
            .reader
            .bytes(&self.file, start..self.range.end.min(start + Self::CHUNK))?;
        sink.write(0, chunk * Self::CHUNK, bytes)?;
        Ok(Outcome::default())
    }
}
