//! One block of AMD's units, in lanes.

use std::ops::Range;

use fearless_simd::prelude::*;
use narrowcast::Element;

use super::ROWS;
use super::lanes::{Wide, each_half, exponent_of};
use super::products::{Products, Sums};
use crate::Algorithm;
use crate::definition::exact;
use crate::definition::number::power_of_two;
use crate::unit::Arithmetic;

/// CDNA 1. It adds in `f64` and keeps the errors. Where they could change the rounding, which is
/// rare, the definition decides.
#[inline(always)]
pub(super) fn exact<S: Simd>(
    _: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    mut c: Sums<S>,
) -> Sums<S> {
    let simd = products.simd;
    for row in 0..ROWS {
        // Adding zero makes −0 into +0.
        let mut sum = Wide::new(c[row] + 0.0);
        let mut errors = Wide::splat(simd, 0.0);
        for (a, b) in products.factors(k.clone()) {
            let product = Wide::new(products.columns(b)) * Wide::splat(simd, a[row].into());
            // Knuth's two-sum.
            let next = sum + product;
            let taken = next - sum;
            let error = (sum - (next - taken)) + (product - taken);
            errors = errors + each_half!(error, |error| error.abs());
            sum = next;
        }
        let mut margin = errors;
        for (margin, sum) in margin.0.iter_mut().zip(sum.0) {
            let outward = *margin * 2.0 + sum.abs() * f64::EPSILON;
            *margin = margin.simd_gt(0.0).select(outward, S::f64s::splat(simd, 0.0));
        }
        let (low, high) = ((sum - margin).to_f32(), (sum + margin).to_f32());
        let before = std::mem::replace(&mut c[row], high);
        if low.to_bits().simd_ne(high.to_bits()).any_true() {
            for lane in 0..S::f32s::LEN {
                let column = products.column(lane);
                let pairs =
                    products.factors(k.clone()).map(|(a, b)| [a[row], b[column]].map(f64::from));
                c[row][lane] = exact::dot(pairs, before[lane].into(), Element::F32) as f32;
            }
        }
    }
    c
}

/// CDNA 2. The panels have flushed the factors.
#[inline(always)]
pub(super) fn tree<S: Simd>(
    _: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    mut c: Sums<S>,
) -> Sums<S> {
    #[inline(always)]
    fn flush<S: Simd>(value: S::f32s, keep: u32) -> S::f32s {
        let is_tiny = value.abs().simd_lt(f32::MIN_POSITIVE);
        is_tiny.select(S::f32s::from_bits(value.to_bits() & keep), value)
    }
    const SIGN: u32 = 1 << 31;

    // Adding −0 changes nothing, not even the sign of a zero.
    let mut sums = [S::f32s::splat(products.simd, -0.0); ROWS];
    let (a, b) = (&products.a.values[k.clone()], &products.b.values[k]);
    for ([a0, a1], [b0, b1]) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let (b0, b1): (S::f32s, S::f32s) = (products.columns(b0), products.columns(b1));
        for row in 0..ROWS {
            let pair = flush::<S>(b0 * a0[row], SIGN) + flush::<S>(b1 * a1[row], SIGN);
            sums[row] += flush::<S>(pair, SIGN);
        }
    }
    for row in 0..ROWS {
        c[row] = flush::<S>(flush::<S>(c[row], 0) + flush::<S>(sums[row], SIGN), SIGN);
    }
    c
}

/// CDNA 3. For FP8, the panels have gathered the even and the odd k.
#[inline(always)]
pub(super) fn staged<S: Simd>(
    arithmetic: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    mut c: Sums<S>,
) -> Sums<S> {
    /// Below the exponent of any product, and well within `f64`.
    const LOWEST: i32 = -400;
    let simd = products.simd;
    let bits = arithmetic.kept_bits();
    let is_fp8 = arithmetic.algorithm == Algorithm::StagedPairs;
    let chain = if is_fp8 { k.len() / 2 } else { k.len() };

    let mut sums = [Wide::splat(simd, 0.0); ROWS];
    let mut largest = [S::i32s::splat(simd, LOWEST); ROWS];
    for start in k.clone().step_by(chain) {
        let mut exponents = products.largest_exponent(start..start + chain);
        let mut shifts = exponents;
        for row in 0..ROWS {
            exponents[row] = exponents[row].max(LOWEST);
            shifts[row] = -exponents[row] + bits;
        }
        let chain_sums = products.aligned_sum(start..start + chain, shifts, bits, true);
        for row in 0..ROWS {
            let mut sum = chain_sums[row] * Wide::power_of_two(exponents[row] - bits);
            largest[row] = largest[row].max(exponents[row]);
            if start > k.start {
                let step = Wide::power_of_two(largest[row] - bits);
                sum = sum.floor_to(simd, step) + sums[row].floor_to(simd, step);
            }
            sums[row] = sum;
        }
    }
    for row in 0..ROWS {
        let c_exponent = exponent_of(simd, c[row], -126).max(-126);
        let exponent = largest[row].max(c_exponent);
        if is_fp8 {
            let is_dropped = c_exponent.simd_lt(exponent - (bits + 1));
            c[row] = is_dropped.select(S::f32s::splat(simd, 0.0), c[row]);
        }
        let total = sums[row].floor_to(simd, Wide::power_of_two(exponent - 32))
            + Wide::new(c[row]).floor_to(simd, Wide::power_of_two(exponent - bits));
        let step = total.leading_power(-126, 200) * Wide::splat(simd, power_of_two(-31));
        c[row] = total.floor_to(simd, step).to_f32();
    }
    c
}
