//! Positioned writes, to the parts of a file that one task owns.

use std::path::Path;

use positioned_io::{RandomAccessFile, WriteAt};

use super::Window;
use crate::error::{Error, Result};

/// Where a step's outputs go.
pub(crate) struct Sink<'a> {
    pub file: &'a RandomAccessFile,
    /// The file's final name, for messages.
    pub path: &'a Path,
    /// Where each output starts in the file.
    pub offsets: &'a [u64],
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
