//! A conversion as one stage of a longer computation, applied a tile at a time.

use fearless_simd::Level;

use super::kernel::{Pass, Steps, Tile, isa};
use super::{Job, Kernel, Losses, Side};
use crate::{Cast, Element};

/// Narrow codes are packed on either side, unless said otherwise.
pub(crate) struct Stage(Job);

impl Stage {
    /// This many `f32` values stay in the L1 cache.
    pub(crate) const TILE: usize = Tile::BYTES;

    pub(crate) fn new(level: Level, from: Element, to: Element, cast: Cast) -> Self {
        let job = Job::new(
            Side::new(from, true),
            Side::new(to, true),
            cast,
            0,
            Kernel::select(from, to, cast),
        );
        Self(Job { pass: Pass { level, ..job.pass }, ..job })
    }

    /// Writes around the cache if the whole target, of `count` elements, is large. Then nothing
    /// may read the target until this stage is dropped.
    pub(crate) fn last(mut self, count: usize) -> Self {
        self.0.pass.streaming = self.0.target.streams(count);
        self
    }

    pub(crate) fn unpacked_target(mut self) -> Self {
        self.0.target.packed = false;
        self
    }

    pub(crate) fn counting(mut self, counting: bool) -> Self {
        self.0 = if counting { self.0.counted() } else { self.0 };
        self
    }

    /// Converts the `count` elements at the start of the buffers. `start` is their index.
    pub(crate) fn run(
        &self,
        start: usize,
        count: usize,
        source: &[u8],
        target: &mut [u8],
    ) -> Losses {
        let Job { source: from, target: to, .. } = self.0;
        self.0.run_unfenced(
            start,
            count,
            &source[..from.bytes(count)],
            &mut target[..to.bytes(count)],
        )
    }

    /// Like [`run`](Self::run), in one express loop with a division by `steps` from `f32`, or else
    /// a multiplication by them. Returns the elements done: a multiple of 16, perhaps 0.
    ///
    /// A division must saturate, and give no NaN.
    pub(crate) fn run_scaled(
        &self,
        start: usize,
        count: usize,
        source: &[u8],
        steps: Steps<'_>,
        target: &mut [u8],
        losses: &mut Losses,
    ) -> usize {
        let cast = self.0.pass.cast.at(start as u64);
        self.0.run_express(cast, count, source, Some(steps), target, losses)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if self.0.pass.streaming {
            isa::fence();
        }
    }
}
