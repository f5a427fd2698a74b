//! Chooses the loops that serve a pair of types.

use super::decode::{self, Decode};
use super::edges::Edges;
use super::encode::{Lossless, Narrowing, Unchanged};
use super::round::{Anchored, Grid, Mode, PowersOfTwo, Prefix, TiesToEven};
use super::store::{Bits8, Bits16, Bits32, Store, Widened};
use super::{Pass, Run, Tile};
use crate::format::{IntFormat, Kind};
use crate::{Cast, Element, Format, Losses, Overflow, Rounding};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    F64,
    F32,
    TF32,
    BF16,
    F16,
    E8M0,
    Float(Format),
    Int(IntFormat),
}

#[derive(Clone, Copy)]
enum Target {
    F64,
    F32,
    TF32,
    BF16,
    E8M0,
    Anchored(Anchored),
}

const BF16_GRID: Prefix<16, 0> = Prefix;
const TF32_GRID: Prefix<13, 13> = Prefix;

/// The vector code for one pair of types under one mode and policy.
pub(in crate::bulk) struct Kernel {
    from: Element,
    to: Element,
    source: Source,
    target: Target,
    edges: Edges,
    counting: bool,
}

impl Kernel {
    /// `None` for a pair that only the scalar routine serves.
    pub(in crate::bulk) fn select(
        from: Element,
        to: Element,
        cast: Cast,
        counting: bool,
    ) -> Option<Self> {
        let source = match from.0 {
            Kind::Float(Format::F64) => Source::F64,
            Kind::Float(Format::F32) => Source::F32,
            Kind::Float(Format::TF32) => Source::TF32,
            Kind::Float(Format::BF16) => Source::BF16,
            Kind::Float(Format::F16) => Source::F16,
            Kind::Float(Format::F8E8M0FNU) => Source::E8M0,
            Kind::Float(format) if Anchored::serves(format) => Source::Float(format),
            Kind::Int(integer) if integer.bits <= 16 => Source::Int(integer),
            _ => return None,
        };
        let target = match to.0 {
            // Saturating would stop at the largest `f32`.
            Kind::Float(Format::F64) if cast.overflow == Overflow::NonFinite => Target::F64,
            Kind::Float(Format::F32) => Target::F32,
            Kind::Float(Format::TF32) => Target::TF32,
            Kind::Float(Format::BF16) => Target::BF16,
            Kind::Float(Format::F8E8M0FNU) => Target::E8M0,
            Kind::Float(format) if Anchored::serves(format) => {
                Target::Anchored(Anchored::of(format))
            }
            Kind::Int(integer) if integer.bits <= 16 => Target::Anchored(Anchored::INTEGERS),
            _ => return None,
        };
        if source == Source::F64 && !Self::serves_f64(target, cast, counting) {
            return None;
        }
        let edges = Edges::new(if to == Element::F64 { Element::F32 } else { to }, cast);
        Some(Self { from, to, source, target, edges, counting })
    }

    /// Whether an `f32` keeps all that this conversion needs to know about an `f64`.
    fn serves_f64(target: Target, cast: Cast, counting: bool) -> bool {
        match (target, cast.rounding) {
            (Target::F64, _) | (_, Rounding::Stochastic { .. }) => false,
            (Target::F32, mode) => {
                mode == Rounding::TiesToEven && cast.overflow == Overflow::NonFinite && !counting
            }
            (Target::Anchored(_), _) | (_, Rounding::TiesToEven | Rounding::TiesToAway) => true,
            // These reach the top of `f32`, so a clamped value would look merely truncated.
            (Target::TF32 | Target::BF16 | Target::E8M0, _) => !counting,
        }
    }

    /// Converts as many whole blocks as there are, and returns how many elements they hold.
    pub(in crate::bulk) fn run(
        &self,
        pass: Pass,
        source: &[u8],
        target: &mut [u8],
        losses: &mut Losses,
    ) -> usize {
        let run = Run { pass, source, target, losses };
        let even = pass.cast.rounding == Rounding::TiesToEven;
        let common = even && matches!(self.target, Target::BF16 | Target::Anchored(_));
        match (self.source, self.target) {
            (_, Target::F32) => self.decode(run, true),
            (Source::F32, _) if common => self.encode_even(run, decode::Single),
            (Source::BF16, _) if common => self.encode_even(run, decode::Brain),
            (Source::F16, _) if common => self.encode_even(run, decode::Half),
            (Source::F32, _) => self.encode(run),
            _ => self.run_through_tile(run),
        }
    }

    fn run_through_tile(&self, Run { pass, source, target, losses }: Run<'_>) -> usize {
        let encoder = Self { from: Element::F32, source: Source::F32, ..*self };
        let mut tile = Tile::new();
        let mut done = 0;
        let sources = source.chunks(Tile::ELEMENTS * self.from.bytes());
        for (source, target) in sources.zip(target.chunks_mut(Tile::ELEMENTS * self.to.bytes())) {
            let values = tile.first(4 * Tile::ELEMENTS);
            let into_cache = Pass { streaming: false, ..pass };
            let count =
                self.decode(Run { pass: into_cache, source, target: values, losses }, false);
            let pass = Pass { cast: pass.cast.at(done as u64), ..pass };
            done += encoder.run(pass, &values[..4 * count], target, losses);
        }
        done
    }

    /// To `f32` values, which are the result if `last`, and otherwise an encoder's input.
    fn decode(&self, run: Run<'_>, last: bool) -> usize {
        let one_byte = self.from.bytes() == 1;
        match self.source {
            Source::F64 => self.decode_with(run, decode::Double { to_odd: !last }, last),
            Source::F32 => self.decode_with(run, decode::Single, last),
            Source::TF32 => self.decode_with(run, decode::Tensor32, last),
            Source::BF16 => self.decode_with(run, decode::Brain, last),
            Source::F16 => self.decode_with(run, decode::Half, last),
            Source::E8M0 => self.decode_with(run, decode::Exponent, last),
            Source::Float(format) if one_byte => {
                self.decode_with(run, decode::SmallFloat::<1>::new(format), last)
            }
            Source::Float(format) => {
                self.decode_with(run, decode::SmallFloat::<2>::new(format), last)
            }
            Source::Int(int) if one_byte => self.decode_with(run, decode::Integer::<1>(int), last),
            Source::Int(int) => self.decode_with(run, decode::Integer::<2>(int), last),
        }
    }

    fn decode_with<D: Decode>(&self, run: Run<'_>, decoder: D, last: bool) -> usize {
        let saturates = run.pass.cast.overflow == Overflow::Saturate
            && self.from.format().is_some_and(Format::has_infinity);
        if last && (!D::USUAL_NAN || saturates || self.counting) {
            run.with(decoder, self.lossless(), Bits32)
        } else {
            run.with(decoder, Unchanged, Bits32)
        }
    }

    fn lossless(&self) -> Lossless {
        Lossless { edges: self.edges, counting: self.counting }
    }

    /// From `f32`, in any mode.
    fn encode(&self, run: Run<'_>) -> usize {
        let (single, mode) = (decode::Single, run.pass.cast.rounding);
        match self.target {
            Target::F64 => run.with(single, self.lossless(), Widened),
            Target::F32 => run.with(single, self.lossless(), Bits32),
            Target::TF32 => self.narrow(run, single, TF32_GRID, mode, Bits32),
            Target::E8M0 => self.narrow(run, single, PowersOfTwo, mode, Bits8),
            Target::BF16 | Target::Anchored(_) => self.encode_common(run, single, mode),
        }
    }

    fn encode_even<D: Decode>(&self, run: Run<'_>, decoder: D) -> usize {
        self.encode_common(run, decoder, TiesToEven)
    }

    /// To bf16 or an anchored grid.
    fn encode_common<D: Decode, M: Mode>(&self, run: Run<'_>, decoder: D, mode: M) -> usize {
        match self.target {
            Target::Anchored(grid) if self.to.bytes() == 1 => {
                self.narrow(run, decoder, grid, mode, Bits8)
            }
            Target::Anchored(grid) => self.narrow(run, decoder, grid, mode, Bits16),
            _ => self.narrow(run, decoder, BF16_GRID, mode, Bits16),
        }
    }

    fn narrow<D: Decode, G: Grid, M: Mode, W: Store>(
        &self,
        run: Run<'_>,
        decoder: D,
        grid: G,
        mode: M,
        store: W,
    ) -> usize {
        run.with(decoder, Narrowing::new(self.to, grid, mode, self.edges, self.counting), store)
    }
}
