//! One conversion from start to end: express loop, packing, general loop and tail.

use fearless_simd::Level;

use super::general::Tile;
use super::run::Run;
use super::{Constants, Loops, Losses, Plan, packing};
use crate::simd::isa::{Output, Stores};
use crate::simd::lanes::MAX_QUAD;
use crate::simd::{best_level, has_express_loops};
use crate::{Cast, Element};

/// How many elements the general loops take over when an express loop stops. Unusual values tend to
/// come in company, and each return to the express loop has a cost.
const DETOUR: usize = 4096;

/// Up to this many elements are quicker one by one than padded to a quad.
const FEW: usize = 4;

impl Plan {
    /// Converts the `count` elements that the buffers hold, which are part of a result of `total`.
    /// `cast` has the mode and the policy of the plan. The losses are complete only if it counts.
    pub(crate) fn run(
        &self,
        cast: Cast,
        count: usize,
        total: usize,
        source: &[u8],
        target: &mut [u8],
    ) -> Losses {
        let output = Output::new(self.loops.target.bytes(total));
        Job::new(self, best_level(), output.stores()).run(cast, count, source, target)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub constants: &'a Constants,
    pub loops: &'a Loops,
    pub level: Level,
    pub stores: Stores<'a>,
}

impl<'a> Job<'a> {
    #[inline]
    pub(crate) fn new(plan: &'a Plan, level: Level, stores: Stores<'a>) -> Self {
        Self { constants: &plan.constants, loops: &plan.loops, level, stores }
    }

    /// Converts the first `count` elements of the buffers.
    pub(crate) fn run(&self, cast: Cast, count: usize, source: &[u8], target: &mut [u8]) -> Losses {
        let Loops { source: from, target: to, .. } = *self.loops;
        let mut losses = Losses::default();
        let mut done = 0;
        while done < count {
            let unread = &source[from.bytes(done)..];
            let unwritten = &mut target[to.bytes(done)..];
            done += self.run_express(
                cast.at(done as u64),
                count - done,
                unread,
                unwritten,
                &mut losses,
            );
            let detour = DETOUR.min(count - done);
            if detour > 0 {
                let unread = &source[from.bytes(done)..from.bytes(done + detour)];
                let unwritten = &mut target[to.bytes(done)..to.bytes(done + detour)];
                losses += self.run_general(cast.at(done as u64), detour, unread, unwritten);
                done += detour;
            }
        }
        losses
    }

    #[inline]
    fn run_over<'b>(
        &'b self,
        cast: Cast,
        count: usize,
        source: &'b [u8],
        target: &'b mut [u8],
        losses: &'b mut Losses,
    ) -> Run<'b> {
        let losses = self.loops.counting.then_some(losses);
        Run { level: self.level, cast, stores: self.stores, count, source, target, losses }
    }

    /// Returns how many elements it converted: all, or else a multiple of 16.
    #[inline]
    pub(super) fn run_express(
        &self,
        cast: Cast,
        count: usize,
        source: &[u8],
        target: &mut [u8],
        losses: &mut Losses,
    ) -> usize {
        let Some(express) = self.loops.express.filter(|_| has_express_loops(self.level)) else {
            return 0;
        };
        let same_key = under_one_key(cast, count);
        let whole = same_key / MAX_QUAD * MAX_QUAD;
        let done = if whole > 0 {
            (express.run)(self.constants, self.run_over(cast, whole, source, target, losses))
        } else {
            0
        };
        if done < whole || same_key < count || done == count {
            return done;
        }
        // The tail is padded with zeros, which lose nothing in any express loop that accepts them.
        let Loops { source: from, target: to, .. } = *self.loops;
        let tail = &source[from.bytes(done)..from.bytes(count)];
        let [mut padded, mut results] = [[0; MAX_QUAD * size_of::<f32>()]; 2];
        padded[..tail.len()].copy_from_slice(tail);
        let mut tail_losses = Losses::default();
        let run =
            self.run_over(cast.at(done as u64), MAX_QUAD, &padded, &mut results, &mut tail_losses);
        // The spare bits of a packed source would be read as codes.
        let is_exact = (count - done) * from.stride_bits() as usize == 8 * tail.len();
        if !is_exact
            || (express.run)(self.constants, Run { stores: Stores::CACHED, ..run }) < MAX_QUAD
        {
            return done;
        }
        let unwritten = &mut target[to.bytes(done)..to.bytes(count)];
        unwritten.copy_from_slice(&results[..unwritten.len()]);
        *losses += tail_losses;
        count
    }

    /// The buffers hold exactly `count` elements.
    #[inline(never)]
    fn run_general(&self, cast: Cast, count: usize, source: &[u8], target: &mut [u8]) -> Losses {
        let Loops { source: from, target: to, unpack, pack, .. } = *self.loops;
        if !from.packed && !to.packed {
            return self.run_unpacked(source, target, cast);
        }
        // Packed codes pass through tiles that stay in the L1 cache.
        let [a, b] = [from, to].map(|side| if side.packed { side.element.bytes() } else { 1 });
        let per_tile = Tile::BYTES / a.max(b);
        let [mut source_tile, mut target_tile] = [Tile::new(), Tile::new()];
        let sources = source.chunks(from.bytes(per_tile));
        let targets = target.chunks_mut(to.bytes(per_tile));
        let mut losses = Losses::default();
        for ((mut source, target), start) in sources.zip(targets).zip((0..).step_by(per_tile)) {
            let count = per_tile.min(count - start);
            let cast = cast.at(start as u64);
            if from.packed {
                let codes = source_tile.first(count * from.element.bytes());
                packing::unpack(self.level, unpack, from.element, source, codes);
                source = codes;
            }
            if to.packed {
                let codes = target_tile.first(count * to.element.bytes());
                losses += Job { stores: Stores::CACHED, ..*self }.run_unpacked(source, codes, cast);
                packing::pack(self.level, pack, to.element, codes, target);
            } else {
                losses += self.run_unpacked(source, target, cast);
            }
        }
        losses
    }

    fn run_unpacked(&self, mut source: &[u8], mut target: &mut [u8], mut cast: Cast) -> Losses {
        let Constants { from, to, .. } = *self.constants;
        let Some(general) = self.loops.general else {
            return run_scalar(from, to, source, target, cast);
        };
        let mut losses = Losses::default();
        while !source.is_empty() {
            let count = under_one_key(cast, source.len() >> from.bytes().ilog2());
            let (source_part, source_rest) = source.split_at(count * from.bytes());
            let (target_part, target_rest) = target.split_at_mut(count * to.bytes());
            let done = general.run(
                self.constants,
                self.run_over(cast, count, source_part, target_part, &mut losses),
            );

            let source_tail = &source_part[done * from.bytes()..];
            let target_tail = &mut target_part[done * to.bytes()..];
            let tail_cast = cast.at(done as u64);
            // Padding would be counted.
            if self.loops.counting || count - done <= FEW {
                losses += run_scalar(from, to, source_tail, target_tail, tail_cast);
            } else {
                let [mut padded, mut results] = [[0; MAX_QUAD * size_of::<f64>()]; 2];
                padded[..source_tail.len()].copy_from_slice(source_tail);
                let run = self.run_over(tail_cast, MAX_QUAD, &padded, &mut results, &mut losses);
                general.run(self.constants, Run { stores: Stores::CACHED, ..run });
                target_tail.copy_from_slice(&results[..target_tail.len()]);
            }
            source = source_rest;
            target = target_rest;
            cast = cast.at(count as u64);
        }
        losses
    }
}

/// How many of `count` elements share the first one's key of the stochastic hash. A kernel holds
/// one key, which lasts until the index's lower half wraps.
#[inline]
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
