//! The two passes over a block's products: for their largest exponent, and for their aligned sum.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lanes::{Wide, each_half};
use super::panel::Panel;
use super::{COLUMNS, ROWS};
use crate::definition::number::power_of_two;
use crate::unit::GROUP;

/// The accumulators of a vector of columns.
pub(super) type Sums<S> = [<S as Simd>::f32s; ROWS];

/// The products of each row of a panel of a with one vector of the columns of a panel of b.
#[derive(Clone, Copy)]
pub(super) struct Products<'a, S: Simd> {
    pub simd: S,
    pub a: &'a Panel<ROWS>,
    pub b: &'a Panel<COLUMNS>,
    first_column: usize,
}

impl<'a, S: Simd> Products<'a, S> {
    /// Those of the `index`th vector of columns.
    #[inline(always)]
    pub(super) fn new(simd: S, a: &'a Panel<ROWS>, b: &'a Panel<COLUMNS>, index: usize) -> Self {
        Self { simd, a, b, first_column: index * S::f32s::LEN }
    }

    /// This vector's lanes of an array of b's panel.
    #[inline(always)]
    pub(super) fn columns<V: SimdBase<S>>(&self, lanes: &[V::Element; COLUMNS]) -> V {
        // The bound changes nothing, but spares the loops a check.
        V::from_slice(self.simd, &lanes[self.first_column.min(COLUMNS - V::LEN)..][..V::LEN])
    }

    /// The column of the panel that a lane holds.
    #[inline(always)]
    pub(super) fn column(&self, lane: usize) -> usize {
        self.first_column + lane
    }

    /// The factors for each k.
    #[inline(always)]
    pub(super) fn factors(
        &self,
        k: Range<usize>,
    ) -> impl Iterator<Item = (&'a [f32; ROWS], &'a [f32; COLUMNS])> + use<'a, S> {
        self.a.values[k.clone()].iter().zip(&self.b.values[k])
    }

    /// The significand and the exponent of the product of the block scales at `k`, if there are any.
    #[inline(always)]
    pub(super) fn scale(&self, row: usize, k: usize) -> Option<(S::f32s, S::i32s)> {
        let (a, b) = (self.a.block_scales.get(k / GROUP)?, &self.b.block_scales[k / GROUP]);
        let significand = self.columns::<S::f32s>(&b.significands) * a.significands[row];
        Some((significand, self.columns::<S::i32s>(&b.exponents) + a.exponents[row]))
    }

    /// Without scales. It is far below any real exponent if all the products are zero.
    #[inline(always)]
    pub(super) fn largest_exponent(&self, k: Range<usize>) -> [S::i32s; ROWS] {
        let pairs = k.start / 2..k.end / 2;
        let mut largest = [S::i16s::splat(self.simd, i16::MIN); ROWS];
        for (a, b) in self.a.exponents[pairs.clone()].iter().zip(&self.b.exponents[pairs]) {
            let b: S::i16s = self.columns::<S::u32s>(b).bitcast();
            for row in 0..ROWS {
                let a: S::i16s = S::u32s::splat(self.simd, a[row]).bitcast();
                largest[row] = largest[row].max(a + b);
            }
        }
        let mut exponents = [S::i32s::splat(self.simd, 0); ROWS];
        for row in 0..ROWS {
            let halves: S::i32s = largest[row].bitcast();
            exponents[row] =
                largest[row].max((halves << 16).bitcast::<S::i16s>()).bitcast::<S::i32s>() >> 16;
        }
        exponents
    }

    /// Whether every product is finite and normal in `f32`, as is any shift that aligns one.
    #[inline(always)]
    pub(super) fn fit_f32(&self) -> bool {
        let ([a_least, a_greatest], [b_least, b_greatest]) =
            (self.a.exponent_range, self.b.exponent_range);
        a_least + b_least >= -100 && a_greatest + b_greatest <= 100
    }

    /// `Σ trunc(a × b × 2^shift)`, where the shift leaves every term below 2^(`bits` + 2).
    /// With `overflows`, products from 2^128 are infinite.
    #[inline(always)]
    pub(super) fn aligned_sum(
        &self,
        k: Range<usize>,
        shifts: [S::i32s; ROWS],
        bits: i32,
        overflows: bool,
    ) -> [Wide<S>; ROWS] {
        if !self.fit_f32() {
            return self.aligned_sum_in_f64(k, shifts, overflows);
        }
        let mut factors = [S::f32s::splat(self.simd, 0.0); ROWS];
        for row in 0..ROWS {
            // Beyond these bounds every term is zero, with or without them.
            factors[row] = ((shifts[row].max(-126).min(127) + 127) << 23).bitcast();
        }
        // So many terms fit an `i32`.
        let middle = k.end.min(k.start + (1 << (29 - bits)));
        let mut sums = self.aligned_sum_in_f32(k.start..middle, factors);
        if middle < k.end {
            let rest = self.aligned_sum_in_f32(middle..k.end, factors);
            for row in 0..ROWS {
                sums[row] = sums[row] + rest[row];
            }
        }
        sums
    }

    #[inline(always)]
    fn aligned_sum_in_f32(&self, k: Range<usize>, factors: [S::f32s; ROWS]) -> [Wide<S>; ROWS] {
        let mut sums = [S::i32s::splat(self.simd, 0); ROWS];
        for (a, b) in self.factors(k) {
            let b: S::f32s = self.columns(b);
            for row in 0..ROWS {
                sums[row] += (b * a[row] * factors[row]).to_int::<S::i32s>();
            }
        }
        let mut wide = [Wide::splat(self.simd, 0.0); ROWS];
        for row in 0..ROWS {
            wide[row] = Wide::from_integers(self.simd, sums[row]);
        }
        wide
    }

    #[inline(always)]
    fn aligned_sum_in_f64(
        &self,
        k: Range<usize>,
        shifts: [S::i32s; ROWS],
        overflows: bool,
    ) -> [Wide<S>; ROWS] {
        let mut sums = [Wide::splat(self.simd, 0.0); ROWS];
        let mut factors = sums;
        for row in 0..ROWS {
            factors[row] = Wide::power_of_two(shifts[row]);
        }
        for (a, b) in self.factors(k) {
            let b = Wide::new(self.columns(b));
            for row in 0..ROWS {
                let mut product = b * Wide::splat(self.simd, a[row].into());
                if overflows {
                    product = each_half!(product, |product| {
                        let is_large = product.abs().simd_ge(power_of_two(128));
                        is_large.select(product * f64::INFINITY, product)
                    });
                }
                sums[row] = sums[row] + (product * factors[row]).trunc();
            }
        }
        sums
    }
}
