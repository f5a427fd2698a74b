//! Makes codes out of rounded magnitudes: the range, the sign and the special values.
//!
//! ```text
//! magnitude = min(rounded magnitude, limit), or what an infinity becomes
//! code      = magnitude with the value's sign, or what a NaN becomes
//! ```
//!
//! This works on lanes as narrow as the codes, where each step costs a fraction of what it would
//! on `f32` lanes. Every constant comes from asking the scalar routine.

use fearless_simd::prelude::*;

use crate::format::{Exact, Kind, Loss, Magnitude, Rounded};
use crate::simd::lanes::*;
use crate::simd::width::Width;
use crate::{Cast, Element, Losses};

/// How a code holds its sign.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::bulk) enum Sign {
    Bit,
    BitUnlessZero,
    TwosComplement,
    Absent,
}

/// One value for positive inputs, and one for negative ones.
type BySign<T> = [T; 2];

/// What one target does at the edges of its range, under one mode and policy.
#[derive(Clone, Copy)]
pub(in crate::bulk) struct Finish {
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

/// What finishing needs to know about a quad's `f32` values.
#[derive(Clone, Copy)]
pub(super) struct OnGrid<S: Simd> {
    pub values: Quad<S>,
    pub magnitudes: Quad<S>,
    /// The magnitudes on the target's grid. Above the largest for all out of range, but NaN.
    pub on_grid: Quad<S>,
}

impl Finish {
    pub(in crate::bulk) const fn new(target: Element, cast: Cast) -> Self {
        const HUGE: Magnitude = Magnitude::Finite { significand: 1 << 63, exponent: 1 << 16 };
        let beyond = round_with_each_sign(HUGE, target, cast);
        let nan = round_with_each_sign(Magnitude::Nan, target, cast);
        let infinity = target.round(Exact::new(false, Magnitude::Infinite), cast);
        let (sign, sign_mask, largest) = match target.0 {
            Kind::Float(format) => (
                if format.has_negative_zero() { Sign::Bit } else { Sign::BitUnlessZero },
                format.sign_mask(),
                [format.code(false, format.largest_magnitude()) as u32; 2],
            ),
            Kind::Int(integer) => (
                Sign::TwosComplement,
                target.code_mask(),
                [integer.largest_magnitude(false) as u32, integer.largest_magnitude(true) as u32],
            ),
        };
        let past_the_largest =
            if beyond[0].code > infinity.code { beyond[0] } else { infinity }.code as u32;
        let positive_limit =
            if is_finite(target, beyond[0].code) { largest[0] } else { past_the_largest };
        let negative_limit =
            if is_finite(target, beyond[1].code) { largest[1] } else { past_the_largest };
        Self {
            sign: if target.is_signed() { sign } else { Sign::Absent },
            sign_mask: sign_mask as u32,
            largest,
            limit: [
                positive_limit,
                if target.is_signed() { negative_limit } else { positive_limit },
            ],
            infinity: infinity.code as u32,
            nan: [nan[0].code as u32, nan[1].code as u32],
            below: beyond[1].code as u32,
            floor: (target.decode(0) as f32).to_bits() as i32,
            beyond_loss: [beyond[0].loss, beyond[1].loss],
            infinity_loss: infinity.loss,
        }
    }

    /// The `part`th vector of codes, in the order of [`Width::pack`].
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn codes<S: Simd, W: Width>(
        &self,
        simd: S,
        quad: OnGrid<S>,
        part: usize,
    ) -> W::Codes<S> {
        let zeros = W::splat(simd, 0);
        let negative = W::pack(simd, quad.values, part).simd_lt(zeros);
        let against_infinity = W::pack(simd, each!(i => quad.magnitudes[i] - F32_EXPONENT), part);

        let on_grid = W::pack_unsigned(simd, quad.on_grid, part);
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
                let zero = W::pack(simd, quad.magnitudes, part).simd_eq(zeros);
                self.is_below(negative, zero).select(W::splat(simd, self.below), magnitude)
            }
        };
        against_infinity.simd_gt(zeros).select(by_sign::<S, W>(simd, negative, self.nan), code)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn is_below<S: Simd, M: SimdMask<S>>(&self, negative: M, zero: M) -> M {
        if self.floor == 0 { negative & !zero } else { negative | zero }
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    pub(super) fn count<S: Simd, W: Width>(
        &self,
        simd: S,
        quad: OnGrid<S>,
        part: usize,
        losses: &mut Losses,
    ) {
        let zeros = W::splat(simd, 0);
        let negative = W::pack(simd, quad.values, part).simd_lt(zeros);
        let zero = W::pack(simd, quad.magnitudes, part).simd_eq(zeros);
        let vanished = if self.floor == 0 {
            W::pack(simd, quad.on_grid, part).simd_eq(zeros)
        } else {
            W::pack(simd, each!(i => quad.magnitudes[i] - self.floor), part).simd_lt(zeros)
        };
        let excess = W::pack(simd, each!(i => quad.on_grid[i] - self.largest[0] as i32), part);
        let against_infinity = W::pack(simd, each!(i => quad.magnitudes[i] - F32_EXPONENT), part);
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

#[cfg_attr(not(unoptimised), inline(always))]
fn by_sign<S: Simd, W: Width>(
    simd: S,
    negative: <W::Codes<S> as SimdBase<S>>::Mask,
    codes: BySign<u32>,
) -> W::Codes<S> {
    negative.select(W::splat(simd, codes[1]), W::splat(simd, codes[0]))
}

const fn round_with_each_sign(
    magnitude: Magnitude,
    target: Element,
    cast: Cast,
) -> BySign<Rounded> {
    [
        target.round(Exact::new(false, magnitude), cast),
        target.round(Exact::new(true, magnitude), cast),
    ]
}

const fn is_finite(element: Element, code: u64) -> bool {
    matches!(element.exact(code).magnitude, Magnitude::Zero | Magnitude::Finite { .. })
}
