//! A conversion as one stage of a longer computation, applied a tile at a time.

use fearless_simd::Level;

use super::kernel::{Pass, Steps, Tile, isa};
use super::{Job, Kernel, Losses, Side, packing};
use crate::{Cast, Element};

/// Narrow codes are packed on either side, unless said otherwise.
pub(crate) struct Stage(Job);

impl Stage {
    /// The most elements that [`run_scaled`](Self::run_scaled) takes.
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
        self.0
            .part(start, count)
            .run_unfenced(&source[..from.bytes(count)], &mut target[..to.bytes(count)])
    }

    /// Like [`run`](Self::run), in one loop with a division by `steps` from `f32`, or else a
    /// multiplication by them into `f32`. `None`, with nothing done, if no loop serves this run.
    pub(crate) fn run_scaled(
        &self,
        start: usize,
        count: usize,
        source: &[u8],
        steps: Steps<'_>,
        target: &mut [u8],
        codes: &mut Tile,
    ) -> Option<Losses> {
        let Job { source: from, target: to, ref kernel, pass, .. } = self.0;
        let (kernel, pass) = (kernel.as_ref()?, Pass { cast: pass.cast.at(start as u64), ..pass });
        let changes_key = (pass.cast.index as u32).checked_add(count as u32).is_none();
        if changes_key || !count.is_multiple_of(Kernel::LONGEST_BLOCK) {
            return None;
        }
        let (source, target) = (&source[..from.bytes(count)], &mut target[..to.bytes(count)]);
        let (codes, mut losses) = (codes.first(count), Losses::default());
        if from.packed {
            packing::unpack(pass.level, from.element, source, codes);
            kernel.run_scaled(pass, codes, steps, target, &mut losses)?;
        } else if to.packed {
            kernel.run_scaled(pass, source, steps, codes, &mut losses)?;
            packing::pack(pass.level, to.element, codes, target);
        } else {
            kernel.run_scaled(pass, source, steps, target, &mut losses)?;
        }
        Some(losses)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if self.0.pass.streaming {
            isa::fence();
        }
    }
}
