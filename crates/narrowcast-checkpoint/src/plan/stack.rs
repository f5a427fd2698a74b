//! Several entries as one, whose outputs are stacks of theirs.

use std::sync::Arc;

use super::sequence::Sequence;
use super::{Entry, Outcome, Step};
use crate::container::TensorInfo;
use crate::error::Result;
use crate::io::Sink;
use crate::values::Worker;

impl Entry {
    /// Gives each output one more dimension, with a place in it for each of `parts`. `None` unless
    /// there are some, and their outputs agree in type and shape.
    pub(crate) fn stack(parts: Vec<Self>) -> Option<Self> {
        let mut report = parts.first()?.report.clone();
        let are_alike = |a: &TensorInfo, b: &TensorInfo| {
            a.dtype == b.dtype && a.shape == b.shape && a.fills_whole_bytes()
        };
        let is_like_the_first = |part: &Self| {
            part.report.outputs.len() == report.outputs.len()
                && part.report.outputs.iter().zip(&report.outputs).all(|(a, b)| are_alike(a, b))
        };
        if !parts.iter().all(is_like_the_first) {
            return None;
        }
        let strides: Arc<[u64]> = report.outputs.iter().map(TensorInfo::bytes).collect();
        for output in &mut report.outputs {
            output.shape = [&[parts.len() as u64], output.shape()].concat().into();
        }
        let mut sequence = Sequence::default();
        for (place, Self { step, .. }) in (0..).zip(parts) {
            sequence.push(Box::new(Placed { step, place, strides: strides.clone() }), 0);
        }
        Some(Self { report, step: Box::new(sequence) })
    }

    /// Moves the outputs to another module.
    pub(crate) fn in_module(mut self, module: &str) -> Self {
        for output in &mut self.report.outputs {
            output.name = format!("{module}.{}", output.module_and_last().1).into();
        }
        self
    }

    /// Reports it as the entry of this tensor.
    pub(crate) fn of(mut self, source: &TensorInfo) -> Self {
        self.report.source = source.clone();
        self
    }
}

/// A step that fills one place in each of its outputs.
struct Placed {
    step: Box<dyn Step>,
    place: u64,
    /// The bytes of a place, for each output.
    strides: Arc<[u64]>,
}

impl Step for Placed {
    fn survey_chunks(&self) -> u64 {
        self.step.survey_chunks()
    }

    fn survey(&self, chunk: u64, worker: &mut Worker) -> Result<()> {
        self.step.survey(chunk, worker)
    }

    fn chunks(&self) -> u64 {
        self.step.chunks()
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        let starts = sink.offsets.iter().zip(&*self.strides);
        let offsets: Vec<_> = starts.map(|(start, stride)| start + self.place * stride).collect();
        self.step.run(chunk, worker, &Sink { offsets: &offsets, ..*sink })
    }
}
