//! One conversion from start to end: packing, kernel and scalar tail.

use fearless_simd::Level;

use super::kernel::{Kernel, Pass, Tile};
use super::{Losses, packing};
use crate::{Cast, Element};

/// A target this large would not stay in the cache, so writing around the cache is faster.
const STREAMING_BYTES: usize = 16 << 20;

/// Below this many elements, setting up a kernel costs more than it saves.
const SHORTEST_KERNEL_RUN: usize = 16;

/// How one buffer holds its elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Side {
    pub element: Element,
    /// Set only where packing differs from one element per `element.bytes()`.
    packed: bool,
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

    /// For a `count` that is small, or that an existing buffer holds.
    pub(super) const fn bytes(self, count: usize) -> usize {
        self.checked_bytes(count).expect("the elements fit in memory")
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub source: Side,
    pub target: Side,
    pub cast: Cast,
    pub count: usize,
    pub level: Level,
    pub counting: bool,
    pub streaming: bool,
}

impl Job {
    pub(super) fn new(source: Side, target: Side, cast: Cast, count: usize) -> Self {
        let level = Level::try_detect().unwrap_or(Level::baseline());
        let streaming = !target.packed && target.bytes(count) >= STREAMING_BYTES;
        Self { source, target, cast, count, level, counting: false, streaming }
    }

    pub(super) fn counted(self) -> Self {
        Self { counting: true, ..self }
    }

    /// The buffers hold exactly `count` elements. The result is complete only if `counting`.
    pub(super) fn run(self, source: &[u8], target: &mut [u8]) -> Losses {
        let (from, to) = (self.source.element, self.target.element);
        let kernel = (self.count >= SHORTEST_KERNEL_RUN)
            .then(|| Kernel::select(from, to, self.cast, self.counting))
            .flatten();
        let kernel = kernel.as_ref();
        if !self.source.packed && !self.target.packed {
            return self.run_unpacked(kernel, source, target, self.cast);
        }

        // Packed codes pass through tiles that stay in the L1 cache. Only formats of up to
        // 32 bits are ever packed, so a tile holds them.
        let (mut source_tile, mut target_tile) = (Tile::new(), Tile::new());
        let sources = source.chunks(self.source.bytes(Tile::ELEMENTS));
        let targets = target.chunks_mut(self.target.bytes(Tile::ELEMENTS));
        let starts = (0..self.count).step_by(Tile::ELEMENTS);
        let mut losses = Losses::default();
        for ((mut source, target), start) in sources.zip(targets).zip(starts) {
            let count = Tile::ELEMENTS.min(self.count - start);
            let cast = self.cast.at(start as u64);
            if self.source.packed {
                let codes = source_tile.first(count * from.bytes());
                packing::unpack(self.level, from, source, codes);
                source = codes;
            }
            if self.target.packed {
                let codes = target_tile.first(count * to.bytes());
                losses += self.run_unpacked(kernel, source, codes, cast);
                packing::pack(self.level, to, codes, target);
            } else {
                losses += self.run_unpacked(kernel, source, target, cast);
            }
        }
        losses
    }

    fn run_unpacked(
        &self,
        kernel: Option<&Kernel>,
        mut source: &[u8],
        mut target: &mut [u8],
        mut cast: Cast,
    ) -> Losses {
        let (from, to) = (self.source.element, self.target.element);
        let mut losses = Losses::default();
        while !source.is_empty() {
            // A kernel holds one key of the stochastic hash, which lasts until the index's lower
            // half wraps.
            let left = source.len() >> from.bytes().ilog2();
            let count = (left as u64).min((1 << 32) - u64::from(cast.index as u32)) as usize;
            let (source_part, source_rest) = source.split_at(count * from.bytes());
            let (target_part, target_rest) = target.split_at_mut(count * to.bytes());

            let pass = Pass { level: self.level, cast, streaming: self.streaming };
            let done = kernel.map_or(0, |k| k.run(pass, source_part, target_part, &mut losses));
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
