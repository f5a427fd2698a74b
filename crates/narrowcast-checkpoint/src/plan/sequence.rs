//! Several steps as one, for a tensor that is written in parts.

use std::ops::Range;

use super::{Outcome, Step};
use crate::error::Result;
use crate::io::Sink;
use crate::values::Worker;

#[derive(Default)]
pub(super) struct Sequence(Vec<Member>);

/// A step, and its share of the sequence's chunks and outputs.
struct Member {
    step: Box<dyn Step>,
    survey_chunks: Range<u64>,
    chunks: Range<u64>,
    first_output: usize,
}

impl Sequence {
    pub(super) fn push(&mut self, step: Box<dyn Step>, first_output: usize) {
        let survey_chunks = self.survey_chunks()..self.survey_chunks() + step.survey_chunks();
        let chunks = self.chunks()..self.chunks() + step.chunks();
        self.0.push(Member { step, survey_chunks, chunks, first_output });
    }
}

impl Step for Sequence {
    fn survey_chunks(&self) -> u64 {
        self.0.last().map_or(0, |last| last.survey_chunks.end)
    }

    fn survey(&self, chunk: u64, worker: &mut Worker) -> Result<()> {
        let member = &self.0[self.0.partition_point(|member| member.survey_chunks.end <= chunk)];
        member.step.survey(chunk - member.survey_chunks.start, worker)
    }

    fn chunks(&self) -> u64 {
        self.0.last().map_or(0, |last| last.chunks.end)
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        let member = &self.0[self.0.partition_point(|member| member.chunks.end <= chunk)];
        let sink = Sink { offsets: &sink.offsets[member.first_output..], ..*sink };
        member.step.run(chunk - member.chunks.start, worker, &sink)
    }
}
