//! What each value's squared error counts for, laid out as the [columns](super::columns) are.

use core::ops::Range;

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;

use super::columns::{BATCH, Batches, HELD};
use crate::block::importance::Importance;

pub(super) struct Weights<'a, S: Simd> {
    /// Without any, each value has a weight of 1. Padding always has 0.
    importance: Option<Importance<'a>>,
    /// The indices of the bundle's values.
    indices: Range<usize>,
    block_width: usize,
    batches: Batches<S>,
    /// Which part the batches have.
    held: Option<usize>,
}

impl<'a, S: Simd> Weights<'a, S> {
    #[inline(always)]
    pub(super) fn new(
        importance: Option<Importance<'a>>,
        indices: Range<usize>,
        block_width: usize,
    ) -> Self {
        Self { importance, indices, block_width, batches: ArrayVec::new(), held: None }
    }

    #[inline(always)]
    pub(super) fn part(&mut self, simd: S, part: usize) -> &[[S::f32s; BATCH]] {
        if self.held != Some(part) {
            self.held = Some(part);
            self.fill(simd, part * HELD);
        }
        &self.batches
    }

    #[inline(never)]
    fn fill(&mut self, simd: S, first: usize) {
        let count = HELD.min(self.block_width - first);
        self.batches.clear();
        self.batches.extend((0..count.div_ceil(BATCH)).map(|_| [S::f32s::splat(simd, 0.0); BATCH]));
        let columns = &mut self.batches.as_flattened_mut()[..count];
        let starts = (self.indices.start + first..self.indices.end).step_by(self.block_width);
        for (lane, start) in starts.enumerate() {
            let weights = self.importance.map_or(&[1.0; HELD][..], |all| all.rest_of_row(start));
            for (column, &weight) in columns.iter_mut().zip(weights).take(self.indices.end - start)
            {
                column.as_mut_slice()[lane] = weight;
            }
        }
    }
}
