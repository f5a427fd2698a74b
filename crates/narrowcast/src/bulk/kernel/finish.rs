//! Makes codes out of rounded magnitudes: the range, the sign and the special values.
//!
//! This works on lanes as narrow as the codes, where each step costs a fraction of what it would
//! on `f32` lanes. Every constant comes from asking the scalar routine.

use fearless_simd::prelude::*;

use super::lanes::*;
use super::width::Width;
use crate::format::{Exact, Kind, Loss, Magnitude};
use crate::{Cast, Element, Format, Losses};

/// How a code holds its sign.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Bit,
    BitUnlessZero,
    TwosComplement,
    Absent,
}

/// One value for positive inputs, and one for negative ones.
type BySign<T> = [T; 2];

#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub sign: Sign,
    /// The sign bit or, in two's complement, all the bits of a code.
    pub sign_mask: u32,
    /// The largest magnitude in range.
    pub largest: BySign<u32>,
    /// What any magnitude out of range becomes: the largest, or the special code just past it.
    pub limit: BySign<u32>,
    /// The magnitude that an infinity becomes.
    infinity: u32,
    nan: BySign<u32>,
    /// The code for a negative value where there is no sign, and for zero where there is no zero.
    below: u32,
    /// The bits of the smallest value of a target without zero, otherwise 0.
    floor: i32,
    beyond_loss: BySign<Loss>,
    infinity_loss: Loss,
}

/// What finishing needs to know about a block's `f32` values.
#[derive(Clone, Copy)]
pub(super) struct Rounded<S: Simd> {
    pub values: Block<S>,
    pub magnitudes: Block<S>,
    /// The magnitudes on the target's grid. Above the largest for all out of range, but NaN.
    pub on_grid: Block<S>,
}

impl Finish {
    pub(super) fn new(target: Element, cast: Cast) -> Self {
        let round = |magnitude| {
            [false, true].map(|negative| target.round(Exact::new(negative, magnitude), cast))
        };
        let beyond = round(Magnitude::Finite { significand: 1 << 63, exponent: 1 << 16 });
        let [infinity, _] = round(Magnitude::Infinite);
        let (sign, sign_mask, largest) = match target.0 {
            Kind::Float(format) => (
                if format.has_negative_zero() { Sign::Bit } else { Sign::BitUnlessZero },
                format.sign_mask(),
                [format.code(false, format.largest_magnitude()); 2],
            ),
            Kind::Int(integer) => (
                Sign::TwosComplement,
                target.code_mask(),
                [false, true].map(|n| integer.largest_magnitude(n)),
            ),
        };
        let past_the_largest = beyond[0].code.max(infinity.code);
        let limit = [0, 1].map(|side| match target.exact(beyond[side].code).magnitude {
            Magnitude::Infinite | Magnitude::Nan => past_the_largest,
            Magnitude::Zero | Magnitude::Finite { .. } => largest[side],
        });
        let unsigned = !target.is_signed();
        Self {
            sign: if unsigned { Sign::Absent } else { sign },
            sign_mask: sign_mask as u32,
            largest: largest.map(|magnitude| magnitude as u32),
            limit: [limit[0], limit[usize::from(!unsigned)]].map(|magnitude| magnitude as u32),
            infinity: infinity.code as u32,
            nan: round(Magnitude::Nan).map(|nan| nan.code as u32),
            below: beyond[1].code as u32,
            floor: Format::F32.encode_exact(target.exact(0)) as i32,
            beyond_loss: beyond.map(|beyond| beyond.loss),
            infinity_loss: infinity.loss,
        }
    }

    /// The `part`th vector of codes, in the order of [`Width::pack`].
    #[inline(always)]
    pub(super) fn codes<S: Simd, W: Width>(
        &self,
        simd: S,
        block: Rounded<S>,
        part: usize,
    ) -> W::Codes<S> {
        let zeros = W::splat(simd, 0);
        let negative = W::pack(simd, block.values, part).simd_lt(zeros);
        let against_infinity = W::pack(simd, each!(i => block.magnitudes[i] - F32_EXPONENT), part);

        let on_grid = W::pack_unsigned(simd, block.on_grid, part);
        let limit = by_sign::<S, W>(simd, negative, self.limit);
        let mut magnitude = W::Codes::<S>::from_bytes(
            on_grid.cast_unsigned().min(limit.cast_unsigned()).to_bytes(),
        );
        let sign_mask = W::splat(simd, self.sign_mask);
        let sign: W::Codes<S> = negative.select(!zeros, zeros);
        if self.sign != Sign::TwosComplement && self.limit != [self.infinity; 2] {
            magnitude =
                against_infinity.simd_eq(zeros).select(W::splat(simd, self.infinity), magnitude);
        }
        let code = match self.sign {
            Sign::Bit => magnitude | sign & sign_mask,
            Sign::BitUnlessZero => {
                magnitude.simd_eq(zeros).select(zeros, magnitude | sign & sign_mask)
            }
            Sign::TwosComplement => ((magnitude ^ sign) - sign) & sign_mask,
            Sign::Absent => {
                let zero = W::pack(simd, block.magnitudes, part).simd_eq(zeros);
                self.is_below(negative, zero).select(W::splat(simd, self.below), magnitude)
            }
        };
        against_infinity.simd_gt(zeros).select(by_sign::<S, W>(simd, negative, self.nan), code)
    }

    #[inline(always)]
    fn is_below<S: Simd, M: SimdMask<S>>(&self, negative: M, zero: M) -> M {
        if self.floor == 0 { negative & !zero } else { negative | zero }
    }

    #[inline(always)]
    pub(super) fn count<S: Simd, W: Width>(
        &self,
        simd: S,
        block: Rounded<S>,
        part: usize,
        losses: &mut Losses,
    ) {
        let zeros = W::splat(simd, 0);
        let negative = W::pack(simd, block.values, part).simd_lt(zeros);
        let zero = W::pack(simd, block.magnitudes, part).simd_eq(zeros);
        let vanished = if self.floor == 0 {
            W::pack(simd, block.on_grid, part).simd_eq(zeros)
        } else {
            W::pack(simd, each!(i => block.magnitudes[i] - self.floor), part).simd_lt(zeros)
        };
        let excess = W::pack(simd, each!(i => block.on_grid[i] - self.largest[0] as i32), part);
        let against_infinity = W::pack(simd, each!(i => block.magnitudes[i] - F32_EXPONENT), part);
        if self.sign != Sign::Absent
            && !(excess.simd_gt(zeros) | against_infinity.simd_gt(zeros)).any_true()
        {
            return losses.record(Loss::Underflow, count(vanished & !zero));
        }

        let nan = against_infinity.simd_gt(zeros);
        losses.record(Loss::Nan, count(nan));
        let mut rest = !nan;
        if self.sign == Sign::Absent {
            let below = self.is_below(negative, zero) & rest;
            losses.record(Loss::Overflow, count(below));
            rest &= !below;
        }
        losses.record(Loss::Underflow, count(rest & vanished & !zero));
        let infinite = against_infinity.simd_eq(zeros);
        losses.record(self.infinity_loss, count(rest & infinite));
        let allowance = [0, self.largest[1].saturating_sub(self.largest[0])];
        let beyond = rest & !infinite & excess.simd_gt(by_sign::<S, W>(simd, negative, allowance));
        losses.record(self.beyond_loss[0], count(beyond & !negative));
        losses.record(self.beyond_loss[1], count(beyond & negative));
    }
}

#[inline(always)]
fn by_sign<S: Simd, W: Width>(
    simd: S,
    negative: <W::Codes<S> as SimdBase<S>>::Mask,
    codes: BySign<u32>,
) -> W::Codes<S> {
    negative.select(W::splat(simd, codes[1]), W::splat(simd, codes[0]))
}
