//! The express loops: the common conversions, for the values that ordinary data has.
//!
//! Each reads and writes packed codes directly, and leaves NaN, infinity and some overflows to the
//! general loops. That makes it about half as long as they are.

mod read;
mod scaled;
mod write;

use read::{AsHalves, Halves, Nibbles, SignedBytes};
pub(crate) use scaled::Steps;
use scaled::{Divided, Multiplied, Units, Unscaled};
use write::*;

use super::minifloat::Table;
use super::round::{Anchored, Prefix, Signed16};
use super::select::{GridKind, Source, Target};
use super::widen::Unchanged;
use super::width::{Bits16, Bits32};
use super::{Decode, Run, decode};
use crate::format::{IntFormat, Kind};
use crate::{Cast, Element, Format, Rounding};

#[derive(Clone, Copy)]
enum Reader {
    None,
    F32,
    BF16,
    F16,
    /// The table is for a format of four bits.
    Minifloat(AsHalves, Table),
    Int4(Table),
    Int8,
}

#[derive(Clone, Copy)]
enum Writer {
    None,
    F32,
    TF32(Range),
    BF16(Range),
    F16(NativeHalves),
    E8M0,
    Minifloat(Minifloat),
    Int(Range, IntFormat),
}

/// The express loops for one pair of types under one mode and policy. There may be none.
#[derive(Clone, Copy)]
pub(in crate::bulk) struct Express {
    reader: Reader,
    writer: Writer,
}

impl Express {
    pub(super) fn select(
        (from, source): (Element, Source),
        (to, target): (Element, Target),
        cast: Cast,
    ) -> Self {
        let reader = match (source, from.format().filter(|format| format.bits() <= 8)) {
            (Source::F32, _) => Reader::F32,
            (Source::BF16, _) => Reader::BF16,
            (Source::F16, _) => Reader::F16,
            (Source::Minifloat(general), Some(format)) => AsHalves::new(format)
                .map_or(Reader::None, |halves| Reader::Minifloat(halves, general.table)),
            (Source::Int(IntFormat { bits: 4, .. }), _) => Reader::Int4(Table::new(from)),
            (Source::Int(IntFormat { bits: 8, signed: true }), _) => Reader::Int8,
            _ => Reader::None,
        };
        let nearest = cast.rounding == Rounding::TiesToEven;
        let writer = match (target, to.0) {
            (Target::F32, _) => Writer::F32,
            (Target::Narrow(GridKind::TF32, _), _) => Writer::TF32(Range::new(to, false)),
            (Target::Narrow(GridKind::BF16, _), _) => Writer::BF16(Range::new(to, false)),
            (Target::Narrow(GridKind::E8M0, _), _) if nearest => Writer::E8M0,
            (_, Kind::Float(Format::F16)) => Writer::F16(NativeHalves { range: Range::new(to, false), always_in_range: from.bits() <= 8 && from.largest() <= to.largest() }),
            (Target::Narrow(GridKind::Anchored(grid), finish), Kind::Float(format))
                // A byte must hold a magnitude past the largest.
                if format.bits() <= 8 && format.largest_magnitude() < 0xFF && (nearest || grid.has_fixed_point()) =>
            {
                Writer::Minifloat(Minifloat::new(to, grid, &finish))
            }
            (_, Kind::Int(int @ IntFormat { bits: ..=8, signed: true })) if nearest => {
                Writer::Int(Range::new(to, true), int)
            }
            _ => Writer::None,
        };
        Self { reader, writer }
    }

    /// Returns the elements done. `strides` are the bits from one element to the next, in the source
    /// and the target. Values from `f32` are divided by any `steps`, and others multiplied.
    pub(in crate::bulk) fn run(
        &self,
        run: Run<'_>,
        [from_bits, to_bits]: [u32; 2],
        steps: Option<Steps<'_>>,
    ) -> usize {
        if run.pass.counting && run.pass.cast.rounding != Rounding::TiesToEven {
            return 0;
        }
        match (self.reader, steps) {
            (Reader::F32, Some(steps)) if steps.are_long() => {
                self.narrow::<_, true, true>(run, &Divided::<false>(steps), to_bits)
            }
            (Reader::F32, Some(steps)) if steps.are_short() => {
                self.narrow::<_, true, false>(run, &Divided::<true>(steps), to_bits)
            }
            (Reader::F32, None) => self.convert_wide::<_, true>(run, &decode::Single, to_bits),
            (Reader::BF16, None) => self.convert_wide::<_, false>(run, &decode::Brain, to_bits),
            (Reader::F16, None) => self.convert_wide::<_, false>(run, &decode::Half, to_bits),
            (Reader::Minifloat(_, table) | Reader::Int4(table), _) if from_bits == 4 => match steps
            {
                Some(steps) if steps.are_short() => {
                    self.widen(run, &Multiplied::<_, true>(Nibbles(table), steps))
                }
                _ => self.scale_and_widen(run, Nibbles(table), steps),
            },
            (Reader::Minifloat(halves, _), _) => match from_bits {
                8 if halves.fills_a_byte() => {
                    self.scale_and_widen(run, Halves::<8, true>(halves), steps)
                }
                8 if steps.is_none() => self.widen_exactly(run, Halves::<8, false>(halves)),
                6 => self.scale_and_widen(run, Halves::<6, false>(halves), steps),
                _ => 0,
            },
            (Reader::Int8, _) => self.scale_and_widen(run, SignedBytes, steps),
            _ => 0,
        }
    }

    // The constant arguments below keep rare combinations from being compiled.

    /// Without `ANY_MODE`, only ties to even.
    fn convert_wide<D: Decode, const ANY_MODE: bool>(
        &self,
        run: Run<'_>,
        decoder: &D,
        to_bits: u32,
    ) -> usize {
        match (self.writer, run.pass.cast.rounding) {
            (Writer::BF16(_) | Writer::F16(_), Rounding::TiesToEven) => {
                self.write_16_bits(run, decoder)
            }
            (Writer::BF16(range), mode) if ANY_MODE => {
                run.express(decoder, &WholeCodes::<_, Bits16, _>::new(range, Prefix::<16, 0>, mode))
            }
            (Writer::F16(NativeHalves { range, .. }), mode) if ANY_MODE => {
                const GRID: Signed16 = Signed16(Anchored::of(Format::F16));
                run.express(decoder, &WholeCodes::<_, Bits16, _>::new(range, GRID, mode))
            }
            (Writer::TF32(range), Rounding::TiesToEven) if ANY_MODE => run.express(
                decoder,
                &WholeCodes::<_, Bits32, _>::new(range, Prefix::<13, 13>, TiesToEven::<false>),
            ),
            (Writer::E8M0, _) => run.express(decoder, &Exponents),
            _ => self.narrow::<D, ANY_MODE, true>(run, decoder, to_bits),
        }
    }

    /// Without `ANY_WIDTH`, only to packed 4-bit codes.
    fn narrow<D: Decode, const ANY_MODE: bool, const ANY_WIDTH: bool>(
        &self,
        run: Run<'_>,
        decoder: &D,
        to_bits: u32,
    ) -> usize {
        match (self.writer, run.pass.cast.rounding, to_bits) {
            (Writer::Int(range, int), _, 8) if ANY_WIDTH => {
                run.express(decoder, &Integers::<8>(range, int))
            }
            (Writer::Int(range, int), _, 4) => run.express(decoder, &Integers::<4>(range, int)),
            (Writer::Minifloat(format), Rounding::TiesToEven, _)
                if format.has_both_zeros() && !run.pass.counting =>
            {
                write_minifloats::<D, _, ANY_WIDTH>(
                    run,
                    decoder,
                    format,
                    TiesToEven::<true>,
                    to_bits,
                )
            }
            (Writer::Minifloat(format), Rounding::TiesToEven, _) => {
                write_minifloats::<D, _, ANY_WIDTH>(
                    run,
                    decoder,
                    format,
                    TiesToEven::<false>,
                    to_bits,
                )
            }
            (Writer::Minifloat(format), mode, _) if ANY_MODE => {
                write_minifloats::<D, _, ANY_WIDTH>(run, decoder, format, mode, to_bits)
            }
            _ => 0,
        }
    }

    fn scale_and_widen<D: Units>(
        &self,
        run: Run<'_>,
        decoder: D,
        steps: Option<Steps<'_>>,
    ) -> usize {
        match steps {
            None => self.widen_exactly(run, decoder),
            Some(steps) if steps.are_long() => {
                self.widen(run, &Multiplied::<D, false>(decoder, steps))
            }
            Some(_) => 0,
        }
    }

    fn widen_exactly<D: Units>(&self, run: Run<'_>, decoder: D) -> usize {
        match (self.writer, run.pass.cast.rounding) {
            (Writer::F32, _) => run.express(&Unscaled(decoder), &Unchanged),
            (Writer::BF16(_), _) => run.express(&Unscaled(decoder), &UpperHalves),
            (Writer::F16(halves), Rounding::TiesToEven) => run.express(&Unscaled(decoder), &halves),
            _ => 0,
        }
    }

    fn widen<D: Decode>(&self, run: Run<'_>, decoder: &D) -> usize {
        match self.writer {
            Writer::F32 => run.express(decoder, &Unchanged),
            _ => self.write_16_bits(run, decoder),
        }
    }

    fn write_16_bits<D: Decode>(&self, run: Run<'_>, decoder: &D) -> usize {
        match (self.writer, run.pass.cast.rounding) {
            (Writer::BF16(range), Rounding::TiesToEven) => run.express(
                decoder,
                &WholeCodes::<_, Bits16, _>::new(range, Prefix::<16, 0>, TiesToEven::<false>),
            ),
            (Writer::F16(halves), Rounding::TiesToEven) => {
                // A step can take any value out of range.
                run.express(decoder, &NativeHalves { always_in_range: false, ..halves })
            }
            _ => 0,
        }
    }
}

fn write_minifloats<D: Decode, M: Mode, const ANY_WIDTH: bool>(
    run: Run<'_>,
    decoder: &D,
    format: Minifloat,
    mode: M,
    to_bits: u32,
) -> usize {
    match to_bits {
        8 if ANY_WIDTH => run.express(decoder, &Minifloats::<M, 8>(format, mode)),
        6 if ANY_WIDTH => run.express(decoder, &Minifloats::<M, 6>(format, mode)),
        4 => run.express(decoder, &Minifloats::<M, 4>(format, mode)),
        _ => 0,
    }
}
