//! The work on one tensor, in chunks.

use std::ops::Range;
use std::sync::Arc;

use super::Outcome;
use crate::error::Result;
use crate::io::{Sink, SourceFile};
use crate::values::Worker;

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
