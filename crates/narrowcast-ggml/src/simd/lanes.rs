//! Arithmetic on one value from each group of a tile.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::codec::FloatGrid;

pub(crate) type Lanes<S> = f32x16<S>;

/// Adding this to a magnitude below 2^22 rounds it, and leaves the integer in the sum's lowest bits.
pub(crate) const INTEGER_ANCHOR: f32 = (3 << 22) as f32;

/// Ties to even, for magnitudes below 2^22.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn round<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x + INTEGER_ANCHOR - INTEGER_ANCHOR
}

#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn nearest_integer<S: Simd>(x: Lanes<S>, lowest: f32, highest: f32) -> Lanes<S> {
    round(x.max(lowest).min(highest))
}

/// Zero for zero.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn reciprocal<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.simd_eq(0.0).select(Lanes::splat(x.simd, 0.0), x.recip())
}

impl FloatGrid {
    /// The distance from a magnitude on the grid to the next.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn spacing<S: Simd>(self, magnitude: Lanes<S>) -> Lanes<S> {
        let power = Lanes::from_bits(magnitude.to_bits() & f32::INFINITY.to_bits());
        power.max(self.smallest_normal) * (self.smallest() / self.smallest_normal)
    }

    /// Saturates. The grid's spacing must stay below 2^100.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn nearest<S: Simd>(self, x: Lanes<S>) -> Lanes<S> {
        let magnitude = x.abs().min(self.largest);
        let anchor = self.spacing(magnitude) * INTEGER_ANCHOR;
        // Instruction sets differ on the sign of `max(0, -0)`, so no zero keeps one.
        (magnitude + anchor - anchor).copysign(x) + 0.0
    }
}

/// A scale or a unit as it is stored: the nearest f16, which may be a little less than `x`. Only a
/// subnormal that falls more than 1/512 short, which would clip the largest level, gives way to the next.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn scale_to_f16<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let nearest = FloatGrid::F16.nearest(x.abs());
    let falls_short = x.abs().simd_gt(nearest * (1.0 + 1.0 / 512.0));
    falls_short.select(nearest + FloatGrid::F16.smallest(), nearest).copysign(x) + 0.0
}
