//! The values at and beyond the ends of a target's range. They are rare in real data, so a kernel
//! tests each block for them once, and mends only the blocks that have any.

use fearless_simd::prelude::*;

use super::lanes::*;
use crate::format::{Exact, Kind, Loss, Magnitude, Rounded};
use crate::{Cast, Element, Format, Losses, Rounding};

/// What the scalar routine makes of the positive and of the negative members of a class of values.
#[derive(Clone, Copy)]
struct Outcome([Rounded; 2]);

impl Outcome {
    fn of(magnitude: Magnitude, target: Element, cast: Cast) -> Self {
        Self([false, true].map(|negative| target.round(Exact::new(negative, magnitude), cast)))
    }

    /// `negative` is all ones or 0 in each lane.
    #[inline(always)]
    fn codes<S: Simd>(self, negative: Lanes<S>) -> Lanes<S> {
        let (plus, minus) = (self.0[0].code as i32, self.0[1].code as i32);
        negative & (plus ^ minus) ^ plus
    }

    #[inline(always)]
    fn record<S: Simd>(self, members: Mask<S>, negative: Mask<S>, losses: &mut Losses) {
        losses.record(self.0[0].loss, count::<S>(members & !negative));
        losses.record(self.0[1].loss, count::<S>(members & negative));
    }
}

#[derive(Clone, Copy)]
pub(super) struct Edges {
    /// The bits of the largest `f32` that the target holds.
    largest: u32,
    /// The bits of the smallest positive value of a target without zero, otherwise 0.
    floor: i32,
    /// For each sign, the bits of the largest `f32` magnitude whose rounding can be trusted.
    ceiling: [i32; 2],
    /// For each sign, the largest magnitude in range, as the grid gives it.
    largest_rounded: [i32; 2],
    zero: Outcome,
    beyond: Outcome,
    infinite: Outcome,
    nan: Outcome,
}

impl Edges {
    /// For a target all of whose values are `f32` values.
    pub(super) fn new(target: Element, cast: Cast) -> Self {
        let largest_rounded = [false, true].map(|negative| match target.0 {
            Kind::Float(format) => format.code(false, format.largest_magnitude()),
            Kind::Int(integer) => integer.largest_magnitude(negative),
        });
        let to_f32 = |code| Format::F32.encode_exact(target.exact(code)) as i32;
        let largest = to_f32(largest_rounded[0]);
        // Whatever lies two binades up overflows in any mode. The 1 is for a largest value of 0.
        let ceiling = largest.max(power_of_two(0)).saturating_add(2 << F32_MANTISSA_BITS);
        let ceiling = ceiling.min(F32_EXPONENT - 1);
        let huge = Magnitude::Finite { significand: 1 << 63, exponent: 1 << 16 };
        // No outcome is random, so the hash need not be computed.
        let cast = match cast.rounding {
            Rounding::Stochastic { .. } => cast.rounding(Rounding::TiesToEven),
            _ => cast,
        };
        Self {
            largest: largest as u32,
            floor: to_f32(0),
            ceiling: [ceiling, if target.is_signed() { ceiling } else { 0 }],
            largest_rounded: largest_rounded.map(|magnitude| magnitude as i32),
            zero: Outcome::of(Magnitude::Zero, target, cast),
            beyond: Outcome::of(huge, target, cast),
            infinite: Outcome::of(Magnitude::Infinite, target, cast),
            nan: Outcome::of(Magnitude::Nan, target, cast),
        }
    }

    /// Whether the block may need mending. `keys` are its magnitudes or, for an unsigned
    /// target, its values, whose sign bit then counts as out of range.
    #[inline(always)]
    pub(super) fn touch<S: Simd>(&self, keys: Block<S>) -> bool {
        let [a, b, c, d] = each!(i => keys[i].cast_unsigned());
        self.floor != 0 || a.max(b).max(c.max(d)).simd_gt(self.largest).any_true()
    }

    /// Corrects the `codes` of `values`, whose magnitudes the grid made `rounded`.
    #[inline(always)]
    pub(super) fn mend<S: Simd>(
        &self,
        values: Lanes<S>,
        rounded: Lanes<S>,
        codes: Lanes<S>,
        losses: Option<&mut Losses>,
    ) -> Lanes<S> {
        let (magnitudes, sign) = (values & F32_MAGNITUDE, values >> 31);
        let ceiling = sign & (self.ceiling[0] ^ self.ceiling[1]) ^ self.ceiling[0];
        let [plus, minus] = self.largest_rounded;
        let outside = magnitudes.simd_gt(ceiling) | rounded.simd_gt(sign & (plus ^ minus) ^ plus);
        let infinite = magnitudes.simd_eq(F32_EXPONENT);
        let nan = magnitudes.simd_gt(F32_EXPONENT);
        let zero = magnitudes.simd_eq(0);

        if let Some(losses) = losses {
            let negative = values.simd_lt(0);
            self.zero.record::<S>(zero, negative, losses);
            self.beyond.record::<S>(outside & !(infinite | nan | zero), negative, losses);
            self.infinite.record::<S>(infinite, negative, losses);
            losses.record(Loss::Nan, count::<S>(nan));
            let vanished =
                if self.floor == 0 { rounded.simd_eq(0) } else { magnitudes.simd_lt(self.floor) };
            losses.record(Loss::Underflow, count::<S>(vanished & !(outside | zero)));
        }

        let codes = outside.select(self.beyond.codes::<S>(sign), codes);
        let codes = infinite.select(self.infinite.codes::<S>(sign), codes);
        let codes = nan.select(self.nan.codes::<S>(sign), codes);
        zero.select(self.zero.codes::<S>(sign), codes)
    }
}
