//! Chooses the general loops that serve a pair of types.

use super::finish::Finish;
use super::minifloat::Minifloat;
use super::narrow::Narrow;
use super::round::{Anchored, Grid, PowersOfTwo, Prefix};
use super::widen::{Unchanged, Widen};
use super::width::{Bits8, Bits16, Bits32, Width};
use super::{Decode, Express, Pass, Run, Tile, decode};
use crate::format::{IntFormat, Kind};
use crate::{Cast, Element, Format, Overflow, Rounding};

#[derive(Clone, Copy)]
pub(super) enum Source {
    F64,
    F32,
    TF32,
    BF16,
    F16,
    E8M0,
    Minifloat(Minifloat),
    Float(Format),
    Int(IntFormat),
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    F64,
    F32,
    Narrow(GridKind, Finish),
}

/// The grids that values round to.
#[derive(Clone, Copy)]
pub(super) enum GridKind {
    TF32,
    BF16,
    E8M0,
    Anchored(Anchored),
}

/// The vector code for one pair of types under one mode and policy.
#[derive(Clone, Copy)]
pub(in crate::bulk) struct Kernel {
    from: Element,
    to: Element,
    source: Source,
    target: Target,
    pub express: Express,
    /// Whether the kernel can tell what was lost.
    pub counts: bool,
}

impl Kernel {
    /// `None` for a pair that only the scalar routine serves.
    pub(in crate::bulk) fn select(from: Element, to: Element, cast: Cast) -> Option<Self> {
        let source = match from.0 {
            Kind::Float(Format::F64) => Source::F64,
            Kind::Float(Format::F32) => Source::F32,
            Kind::Float(Format::TF32) => Source::TF32,
            Kind::Float(Format::BF16) => Source::BF16,
            Kind::Float(Format::F16) => Source::F16,
            Kind::Float(Format::F8E8M0FNU) => Source::E8M0,
            Kind::Float(format) if format.has_anchors() => {
                Minifloat::new(format).map_or(Source::Float(format), Source::Minifloat)
            }
            Kind::Int(integer) if integer.bits <= 16 => Source::Int(integer),
            _ => return None,
        };
        let narrow = |kind| Target::Narrow(kind, Finish::new(to, cast));
        let target = match to.0 {
            // Saturating would stop at the largest `f32`.
            Kind::Float(Format::F64) if cast.overflow == Overflow::NonFinite => Target::F64,
            Kind::Float(Format::F32) => Target::F32,
            Kind::Float(Format::TF32) => narrow(GridKind::TF32),
            Kind::Float(Format::BF16) => narrow(GridKind::BF16),
            Kind::Float(Format::F8E8M0FNU) => narrow(GridKind::E8M0),
            Kind::Float(format) if format.has_anchors() => {
                narrow(GridKind::Anchored(Anchored::of(format)))
            }
            Kind::Int(integer) if integer.bits <= 16 => {
                narrow(GridKind::Anchored(Anchored::INTEGERS))
            }
            _ => return None,
        };
        // An f64 passes through an f32, which must keep all that the conversion needs to know.
        let counts = match (source, target, cast.rounding) {
            (Source::F64, Target::F32, Rounding::TiesToEven)
                if cast.overflow == Overflow::NonFinite =>
            {
                false
            }
            (Source::F64, Target::F64 | Target::F32, _)
            | (Source::F64, _, Rounding::Stochastic { .. }) => return None,
            (_, Target::Narrow(GridKind::Anchored(_), _), _)
            | (_, _, Rounding::TiesToEven | Rounding::TiesToAway) => true,
            // The other grids reach the top of f32, where a clamped f64 looks merely truncated.
            _ => from != Element::F64,
        };
        let express = Express::select((from, source), (to, target), cast);
        Some(Self { from, to, source, target, express, counts })
    }

    /// Converts as many whole blocks of unpacked elements as there are. Returns the elements done.
    pub(in crate::bulk) fn run(&self, run: Run<'_>) -> usize {
        match (self.source, self.target) {
            (_, Target::F32) => self.decode(run, true),
            (Source::F32, _) => self.encode(run),
            _ => self.run_through_tile(run),
        }
    }

    fn run_through_tile(&self, Run { pass, count, source, target, losses }: Run<'_>) -> usize {
        const ELEMENTS: usize = Tile::BYTES / size_of::<f32>();
        let mut tile = Tile::new();
        let mut done = 0;
        for start in (0..count).step_by(ELEMENTS) {
            let values = tile.first(Tile::BYTES);
            let into_tile = Run {
                pass: Pass { streaming: false, ..pass },
                count: ELEMENTS.min(count - start),
                source: &source[start * self.from.bytes()..],
                target: values,
                losses,
            };
            let count = self.decode(into_tile, false);
            done += self.encode(Run {
                pass: Pass { cast: pass.cast.at(start as u64), ..pass },
                count,
                source: values,
                target: &mut target[start * self.to.bytes()..],
                losses,
            });
        }
        done
    }

    /// To `f32` values, which are the result if `last`, and otherwise an encoder's input.
    fn decode(&self, run: Run<'_>, last: bool) -> usize {
        let one_byte = self.from.bytes() == 1;
        match self.source {
            Source::F64 => self.decode_with(run, &decode::Double { to_odd: !last }, last),
            Source::F32 => self.decode_with(run, &decode::Single, last),
            Source::TF32 => self.decode_with(run, &decode::Tensor32, last),
            Source::BF16 => self.decode_with(run, &decode::Brain, last),
            Source::F16 => self.decode_with(run, &decode::Half, last),
            Source::E8M0 => self.decode_with(run, &decode::Exponent, last),
            Source::Minifloat(ref decoder) => self.decode_with(run, decoder, last),
            Source::Float(format) if one_byte => {
                self.decode_with(run, &decode::SmallFloat::<1>::new(format), last)
            }
            Source::Float(format) => {
                self.decode_with(run, &decode::SmallFloat::<2>::new(format), last)
            }
            Source::Int(int) if one_byte => self.decode_with(run, &decode::Integer::<1>(int), last),
            Source::Int(int) => self.decode_with(run, &decode::Integer::<2>(int), last),
        }
    }

    fn decode_with<D: Decode>(&self, run: Run<'_>, decoder: &D, last: bool) -> usize {
        let saturate = run.pass.cast.overflow == Overflow::Saturate
            && self.from.format().is_some_and(Format::has_infinity);
        if last && (!D::USUAL_NAN || saturate || run.pass.counting) {
            run.with(decoder, &Widen::<4> { saturate })
        } else {
            run.with(decoder, &Unchanged)
        }
    }

    /// From `f32` values.
    fn encode(&self, run: Run<'_>) -> usize {
        match self.target {
            Target::F32 => self.decode_with(run, &decode::Single, true),
            Target::F64 => run.with(&decode::Single, &Widen::<8> { saturate: false }),
            Target::Narrow(GridKind::TF32, finish) => {
                general::<_, Bits32>(run, Prefix::<13, 13>, finish)
            }
            Target::Narrow(GridKind::BF16, finish) => {
                general::<_, Bits16>(run, Prefix::<16, 0>, finish)
            }
            Target::Narrow(GridKind::E8M0, finish) => general::<_, Bits8>(run, PowersOfTwo, finish),
            Target::Narrow(GridKind::Anchored(grid), finish) => match self.to.bytes() {
                1 => general::<_, Bits8>(run, grid, finish),
                _ => general::<_, Bits16>(run, grid, finish),
            },
        }
    }
}

fn general<G: Grid, W: Width>(run: Run<'_>, grid: G, finish: Finish) -> usize {
    let encoder = Narrow::<G, W>::new(grid, run.pass.cast.rounding, finish);
    run.with(&decode::Single, &encoder)
}
