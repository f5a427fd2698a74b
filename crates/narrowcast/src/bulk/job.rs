//! One conversion from start to end: packing, kernel and scalar tail.

use fearless_simd::Level;

use super::kernel::{Kernel, Pass, Tile, isa};
use super::{Losses, packing};
use crate::{Cast, Element};

/// A target this large would not stay in the cache, so writing around the cache is faster.
const STREAMING_BYTES: usize = 16 << 20;

pub(crate) fn best_level() -> Level {
    Level::try_detect().unwrap_or(Level::baseline())
}

/// How one buffer holds its elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub element: Element,
    /// Set only where packing differs from one element per `element.bytes()`.
    pub packed: bool,
}

impl Side {
    pub(super) const fn new(element: Element, packed: bool) -> Self {
        Self { element, packed: packed && element.bits() as usize != element.bytes() * 8 }
    }

    pub(super) const fn unpacked(element: Element) -> Self {
        Self::new(element, false)
    }

    pub(super) const fn checked_bytes(self, count: usize) -> Option<usize> {
        if !self.packed {
            return count.checked_mul(self.element.bytes());
        }
        match self.element.packed_bytes(count as u64) {
            Some(bytes) if bytes <= usize::MAX as u64 => Some(bytes as usize),
            _ => None,
        }
    }

    /// Whether a target of `count` elements should be written around the cache.
    pub(super) const fn streams(self, count: usize) -> bool {
        !self.packed && self.bytes(count) >= STREAMING_BYTES
    }

    /// For a `count` that is small, or that an existing buffer holds.
    pub(super) const fn bytes(self, count: usize) -> usize {
        self.checked_bytes(count).expect("the elements fit in memory")
    }
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub source: Side,
    pub target: Side,
    pub count: usize,
    pub kernel: Option<Kernel>,
    pub pass: Pass,
}

impl Job {
    /// `kernel` was selected for these types and this `cast`.
    pub(super) fn new(
        source: Side,
        target: Side,
        cast: Cast,
        count: usize,
        kernel: Option<Kernel>,
    ) -> Self {
        let level = best_level();
        let streaming = target.streams(count);
        Self {
            source,
            target,
            count,
            kernel,
            pass: Pass { level, cast, counting: false, streaming },
        }
    }

    pub(super) fn counted(self) -> Self {
        Self {
            kernel: self.kernel.filter(|kernel| kernel.counts),
            pass: Pass { counting: true, ..self.pass },
            ..self
        }
    }

    /// The job for `count` elements from `start` on.
    pub(super) fn part(&self, start: usize, count: usize) -> Self {
        Self { count, pass: Pass { cast: self.pass.cast.at(start as u64), ..self.pass }, ..*self }
    }

    /// The buffers hold exactly `count` elements. The result is complete only if counting.
    pub(super) fn run(&self, source: &[u8], target: &mut [u8]) -> Losses {
        let losses = self.run_unfenced(source, target);
        if self.pass.streaming {
            isa::fence();
        }
        losses
    }

    pub(super) fn run_unfenced(&self, source: &[u8], target: &mut [u8]) -> Losses {
        if !self.source.packed && !self.target.packed {
            return self.run_unpacked(source, target, self.pass.cast);
        }
        // Packed codes pass through tiles that stay in the L1 cache.
        let (from, to, level) = (self.source.element, self.target.element, self.pass.level);
        let [a, b] = [self.source, self.target]
            .map(|side| if side.packed { side.element.bytes() } else { 1 });
        let per_tile = Tile::BYTES / a.max(b);
        let (mut source_tile, mut target_tile) = (Tile::new(), Tile::new());
        let sources = source.chunks(self.source.bytes(per_tile));
        let targets = target.chunks_mut(self.target.bytes(per_tile));
        let mut losses = Losses::default();
        for ((mut source, target), start) in sources.zip(targets).zip((0..).step_by(per_tile)) {
            let count = per_tile.min(self.count - start);
            let cast = self.pass.cast.at(start as u64);
            if self.source.packed {
                let codes = source_tile.first(count * from.bytes());
                packing::unpack(level, from, source, codes);
                source = codes;
            }
            if self.target.packed {
                let codes = target_tile.first(count * to.bytes());
                losses += self.run_unpacked(source, codes, cast);
                packing::pack(level, to, codes, target);
            } else {
                losses += self.run_unpacked(source, target, cast);
            }
        }
        losses
    }

    fn run_unpacked(&self, mut source: &[u8], mut target: &mut [u8], mut cast: Cast) -> Losses {
        let (from, to) = (self.source.element, self.target.element);
        let mut losses = Losses::default();
        while !source.is_empty() {
            // A kernel holds one key of the stochastic hash, which lasts until the index's lower
            // half wraps.
            let left = source.len() >> from.bytes().ilog2();
            let count = (left as u64).min((1 << 32) - u64::from(cast.index as u32)) as usize;
            let (source_part, source_rest) = source.split_at(count * from.bytes());
            let (target_part, target_rest) = target.split_at_mut(count * to.bytes());

            let pass = Pass { cast, ..self.pass };
            let done = self
                .kernel
                .as_ref()
                .map_or(0, |k| k.run(pass, source_part, target_part, &mut losses));
            if done < count {
                let source_tail = &source_part[done * from.bytes()..];
                let target_tail = &mut target_part[done * to.bytes()..];
                losses += run_scalar(from, to, source_tail, target_tail, cast.at(done as u64));
            }
            (source, target, cast) = (source_rest, target_rest, cast.at(count as u64));
        }
        losses
    }
}

fn run_scalar(from: Element, to: Element, source: &[u8], target: &mut [u8], cast: Cast) -> Losses {
    let mut losses = Losses::default();
    let pairs = source.chunks_exact(from.bytes()).zip(target.chunks_exact_mut(to.bytes()));
    for (index, (source, target)) in pairs.enumerate() {
        let rounded = to.round(from.exact(packing::read_code(source)), cast.at(index as u64));
        packing::write_code(rounded.code, target);
        losses.record(rounded.loss, 1);
    }
    losses
}
