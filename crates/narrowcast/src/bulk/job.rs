//! One conversion from start to end: express loop, packing, general loop and tail.

use fearless_simd::Level;

use super::kernel::{Kernel, Pass, Run, Steps, Tile, isa};
use super::{Losses, packing};
use crate::{Cast, Element};

/// A target this large would not stay in the cache, so writing around the cache is faster.
const STREAMING_BYTES: usize = 16 << 20;

/// How many elements the general loops take over when an express loop stops. Unusual values tend to
/// come in company, and each return to the express loop has a cost.
const DETOUR: usize = 4096;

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
        self.bytes(count) >= STREAMING_BYTES
    }

    /// The space that one element takes.
    pub(super) const fn stride_bits(self) -> u32 {
        if self.packed { self.element.bits() } else { 8 * self.element.bytes() as u32 }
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

    /// The buffers hold exactly `count` elements. The result is complete only if counting.
    pub(super) fn run(&self, source: &[u8], target: &mut [u8]) -> Losses {
        self.run_part(0, self.count, source, target)
    }

    /// The buffers hold exactly the `count` elements from `start` on.
    pub(super) fn run_part(
        &self,
        start: usize,
        count: usize,
        source: &[u8],
        target: &mut [u8],
    ) -> Losses {
        let losses = self.run_unfenced(start, count, source, target);
        if self.pass.streaming {
            isa::fence();
        }
        losses
    }

    pub(super) fn run_unfenced(
        &self,
        start: usize,
        count: usize,
        mut source: &[u8],
        mut target: &mut [u8],
    ) -> Losses {
        let (mut losses, mut left, mut cast) =
            (Losses::default(), count, self.pass.cast.at(start as u64));
        while left > 0 {
            let done = self.run_express(cast, left, source, None, target, &mut losses);
            if done == left {
                break;
            }
            let end = left.min(done + DETOUR);
            let (source_part, source_rest) = source.split_at(self.source.bytes(end));
            let (target_part, target_rest) = target.split_at_mut(self.target.bytes(end));
            let (unread, unwritten) = (
                &source_part[self.source.bytes(done)..],
                &mut target_part[self.target.bytes(done)..],
            );
            losses += self.run_general(cast.at(done as u64), end - done, unread, unwritten);
            (source, target) = (source_rest, target_rest);
            (left, cast) = (left - end, cast.at(end as u64));
        }
        losses
    }

    /// Converts up to `count` elements, and returns how many: a multiple of 16, perhaps 0.
    pub(super) fn run_express(
        &self,
        cast: Cast,
        count: usize,
        source: &[u8],
        steps: Option<Steps<'_>>,
        target: &mut [u8],
        losses: &mut Losses,
    ) -> usize {
        let Some(kernel) = &self.kernel else { return 0 };
        let (pass, count) = (Pass { cast, ..self.pass }, under_one_key(cast, count));
        let strides = [self.source.stride_bits(), self.target.stride_bits()];
        kernel.express.run(Run { pass, count, source, target, losses }, strides, steps)
    }

    #[inline(never)]
    fn run_general(&self, cast: Cast, count: usize, source: &[u8], target: &mut [u8]) -> Losses {
        if !self.source.packed && !self.target.packed {
            return self.run_unpacked(source, target, cast);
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
            let (count, cast) = (per_tile.min(count - start), cast.at(start as u64));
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
            let count = under_one_key(cast, source.len() >> from.bytes().ilog2());
            let (source_part, source_rest) = source.split_at(count * from.bytes());
            let (target_part, target_rest) = target.split_at_mut(count * to.bytes());

            // A packed target's codes are on their way to the tile.
            let streaming = self.pass.streaming && !self.target.packed;
            let pass = Pass { cast, streaming, ..self.pass };
            let run =
                Run { pass, count, source: source_part, target: target_part, losses: &mut losses };
            let done = self.kernel.as_ref().map_or(0, |kernel| kernel.run(run));
            if done < count {
                let source_tail = &source_part[done * from.bytes()..];
                let target_tail = &mut target_part[done * to.bytes()..];
                losses += self.run_tail(source_tail, target_tail, cast.at(done as u64));
            }
            (source, target, cast) = (source_rest, target_rest, cast.at(count as u64));
        }
        losses
    }

    /// What the kernel left: less than a block, or everything if there is no kernel.
    fn run_tail(&self, source: &[u8], target: &mut [u8], cast: Cast) -> Losses {
        /// No block is longer, and no element wider.
        const BLOCK: usize = 64;
        const BYTES: usize = BLOCK * size_of::<f64>();
        let (from, to) = (self.source.element, self.target.element);
        // Padding would be counted, and a few elements are quicker one by one.
        let Some(kernel) =
            self.kernel.as_ref().filter(|_| !self.pass.counting && source.len() > 4 * from.bytes())
        else {
            return run_scalar(from, to, source, target, cast);
        };
        let (mut padded, mut results, mut losses) = ([0; BYTES], [0; BYTES], Losses::default());
        padded[..source.len()].copy_from_slice(source);
        let pass = Pass { cast, streaming: false, ..self.pass };
        kernel.run(Run {
            pass,
            count: BLOCK,
            source: &padded,
            target: &mut results,
            losses: &mut losses,
        });
        target.copy_from_slice(&results[..target.len()]);
        losses
    }
}

/// How many of `count` elements share the first one's key of the stochastic hash. A kernel holds
/// one key, which lasts until the index's lower half wraps.
fn under_one_key(cast: Cast, count: usize) -> usize {
    (count as u64).min((1 << 32) - u64::from(cast.index as u32)) as usize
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
