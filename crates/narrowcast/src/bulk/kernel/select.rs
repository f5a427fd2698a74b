//! Chooses the loops that serve a pair of types.

use super::finish::Finish;
use super::minifloat::Minifloat;
use super::narrow::Narrow;
use super::round::{Anchored, Grid, PowersOfTwo, Prefix};
use super::scaled::{Divided, Multiplied, Saturating, Steps};
use super::widen::{Unchanged, Widen};
use super::width::{Bits8, Bits16, Bits32, Width};
use super::{Decode, Pass, Run, Tile, decode};
use crate::format::{IntFormat, Kind};
use crate::{Cast, Element, Format, Losses, Overflow, Rounding};

#[derive(Clone, Copy)]
enum Source {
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
enum Target {
    F64,
    F32,
    Narrow(GridKind, Finish),
}

/// The grids that values round to.
#[derive(Clone, Copy)]
enum GridKind {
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
    /// Whether the kernel can tell what was lost.
    pub counts: bool,
}

impl Kernel {
    /// Every instruction set's block divides this many elements.
    pub(in crate::bulk) const LONGEST_BLOCK: usize = 64;

    /// `None` for a pair that only the scalar routine serves.
    pub(in crate::bulk) fn select(from: Element, to: Element, cast: Cast) -> Option<Self> {
        let source = match from.0 {
            Kind::Float(Format::F64) => Source::F64,
            Kind::Float(Format::F32) => Source::F32,
            Kind::Float(Format::TF32) => Source::TF32,
            Kind::Float(Format::BF16) => Source::BF16,
            Kind::Float(Format::F16) => Source::F16,
            Kind::Float(Format::F8E8M0FNU) => Source::E8M0,
            Kind::Float(format) if Anchored::serves(format) => {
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
            Kind::Float(format) if Anchored::serves(format) => {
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
        Some(Self { from, to, source, target, counts })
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
        match (self.source, self.target) {
            (_, Target::F32) => self.decode(run, true),
            (Source::F32, _) => self.encode(run),
            (Source::BF16, Target::Narrow(kind, finish))
                if Self::is_express(kind, &finish, pass) =>
            {
                self.express(run, &decode::Brain, kind, finish)
            }
            (Source::F16, Target::Narrow(kind, finish))
                if Self::is_express(kind, &finish, pass) =>
            {
                self.express(run, &decode::Half, kind, finish)
            }
            _ => self.run_through_tile(run),
        }
    }

    /// Like [`run`](Self::run), dividing by `steps` from `f32` or multiplying by them into `f32`.
    /// `None` unless the other side is a byte that a block format can hold. A division
    /// must saturate, and give no NaN.
    pub(in crate::bulk) fn run_scaled(
        &self,
        pass: Pass,
        source: &[u8],
        steps: Steps<'_>,
        target: &mut [u8],
        losses: &mut Losses,
    ) -> Option<usize> {
        let (run, mode) = (Run { pass, source, target, losses }, pass.cast.rounding);
        Some(match (self.source, self.target) {
            (Source::F32, Target::Narrow(kind @ GridKind::Anchored(grid), finish))
                if self.to.bytes() == 1 =>
            {
                match self.to.format().filter(|_| Self::is_express(kind, &finish, pass)) {
                    Some(format) => run.with(&Divided(steps), &Saturating::new(format)),
                    None => run
                        .with(&Divided(steps), &Narrow::<_, Bits8, false>::new(grid, mode, finish)),
                }
            }
            (Source::Minifloat(decoder), Target::F32) => {
                run.with(&Multiplied(decoder, steps), &Unchanged)
            }
            (Source::Int(int), Target::F32) if self.from.bytes() == 1 => {
                run.with(&Multiplied(decode::Integer::<1>(int), steps), &Unchanged)
            }
            _ => return None,
        })
    }

    fn run_through_tile(&self, Run { pass, source, target, losses }: Run<'_>) -> usize {
        const ELEMENTS: usize = Tile::BYTES / size_of::<f32>();
        let mut tile = Tile::new();
        let mut done = 0;
        let sources = source.chunks(ELEMENTS * self.from.bytes());
        for (source, target) in sources.zip(target.chunks_mut(ELEMENTS * self.to.bytes())) {
            let values = tile.first(Tile::BYTES);
            let into_cache = Pass { streaming: false, ..pass };
            let count =
                self.decode(Run { pass: into_cache, source, target: values, losses }, false);
            let pass = Pass { cast: pass.cast.at(done as u64), ..pass };
            done += self.encode(Run {
                pass,
                source: &values[..count * size_of::<f32>()],
                target,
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
            Target::Narrow(kind, finish) if Self::is_express(kind, &finish, run.pass) => {
                self.express(run, &decode::Single, kind, finish)
            }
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

    fn is_express(kind: GridKind, finish: &Finish, pass: Pass) -> bool {
        let common = matches!(kind, GridKind::BF16 | GridKind::Anchored(_));
        common && finish.is_plain() && !pass.counting && pass.cast.rounding == Rounding::TiesToEven
    }

    fn express<D: Decode>(
        &self,
        run: Run<'_>,
        decoder: &D,
        kind: GridKind,
        finish: Finish,
    ) -> usize {
        let mode = Rounding::TiesToEven;
        match (kind, self.to.bytes()) {
            (GridKind::Anchored(grid), 1) => {
                run.with(decoder, &Narrow::<_, Bits8, true>::new(grid, mode, finish))
            }
            (GridKind::Anchored(grid), _) => {
                run.with(decoder, &Narrow::<_, Bits16, true>::new(grid, mode, finish))
            }
            _ => run.with(decoder, &Narrow::<_, Bits16, true>::new(Prefix::<16, 0>, mode, finish)),
        }
    }
}

fn general<G: Grid, W: Width>(run: Run<'_>, grid: G, finish: Finish) -> usize {
    let encoder = Narrow::<G, W, false>::new(grid, run.pass.cast.rounding, finish);
    run.with(&decode::Single, &encoder)
}
