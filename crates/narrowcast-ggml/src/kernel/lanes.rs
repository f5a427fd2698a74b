//! Arithmetic on one value from each group of a tile.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use super::vectorize;
use crate::codec::{FloatGrid, LANES, LONGEST_GROUP};

pub(crate) type Lanes<S> = f32x16<S>;

/// A tile with a group in each lane: row `i` holds the `i`th value of each.
#[repr(C, align(64))]
pub(crate) struct Rows(pub [[f32; LANES]; LONGEST_GROUP]);

impl Rows {
    pub(crate) const ZERO: Self = Self([[0.0; LANES]; LONGEST_GROUP]);
}

/// Turns a tile's values, as they lie in memory, into rows.
#[inline(never)]
pub(crate) fn transpose<S: Simd>(simd: S, values: &[f32], rows: &mut Rows) {
    #[inline(always)]
    fn by_squares<S: Simd, const LENGTH: usize>(simd: S, values: &[f32], rows: &mut Rows) {
        let (groups, _) = values.as_chunks::<LENGTH>();
        for (lane, groups) in (0..LANES).step_by(4).zip(groups.as_chunks::<4>().0) {
            for row in (0..LENGTH).step_by(4) {
                let a = f32x4::from_slice(simd, &groups[0][row..row + 4]);
                let b = f32x4::from_slice(simd, &groups[1][row..row + 4]);
                let c = f32x4::from_slice(simd, &groups[2][row..row + 4]);
                let d = f32x4::from_slice(simd, &groups[3][row..row + 4]);
                let (ac_low, ac_high) = a.interleave(c);
                let (bd_low, bd_high) = b.interleave(d);
                let (first, second) = ac_low.interleave(bd_low);
                let (third, fourth) = ac_high.interleave(bd_high);
                for (row, square) in (row..).zip([first, second, third, fourth]) {
                    square.store_slice(&mut rows.0[row][lane..lane + 4]);
                }
            }
        }
    }
    vectorize!(simd, {
        if values.len() == 16 * LANES {
            by_squares::<S, 16>(simd, values, rows);
        } else {
            by_squares::<S, 32>(simd, values, rows);
        }
    });
}

/// Adding this to a magnitude below 2^22 rounds it, and leaves the integer in the sum's lowest bits.
pub(crate) const INTEGER_ANCHOR: f32 = (3 << 22) as f32;

#[inline(always)]
pub(crate) fn nearest_integer<S: Simd>(x: Lanes<S>, lowest: f32, highest: f32) -> Lanes<S> {
    x.max(lowest).min(highest) + INTEGER_ANCHOR - INTEGER_ANCHOR
}

/// Zero for zero.
#[inline(always)]
pub(crate) fn reciprocal<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    x.simd_eq(0.0).select(Lanes::splat(x.simd, 0.0), x.recip())
}

impl FloatGrid {
    /// The distance from a magnitude on the grid to the next.
    #[inline(always)]
    pub(crate) fn spacing<S: Simd>(self, magnitude: Lanes<S>) -> Lanes<S> {
        let power = Lanes::from_bits(magnitude.to_bits() & f32::INFINITY.to_bits());
        power.max(self.smallest_normal) * (self.smallest() / self.smallest_normal)
    }

    /// Saturates. The grid's spacing must stay below 2^100.
    #[inline(always)]
    pub(crate) fn nearest<S: Simd>(self, x: Lanes<S>) -> Lanes<S> {
        let magnitude = x.abs().min(self.largest);
        let anchor = self.spacing(magnitude) * INTEGER_ANCHOR;
        // Instruction sets differ on the sign of `max(0, -0)`, so no zero keeps one.
        (magnitude + anchor - anchor).copysign(x) + 0.0
    }
}

/// The nearest f16, unless that is a subnormal which falls so far short of `x` that the largest
/// level would be lost. Then the next one.
#[inline(always)]
pub(crate) fn covering_half<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let nearest = FloatGrid::F16.nearest(x.abs());
    let falls_short = x.abs().simd_gt(nearest * (1.0 + 1.0 / 512.0));
    falls_short.select(nearest + FloatGrid::F16.smallest(), nearest).copysign(x) + 0.0
}
