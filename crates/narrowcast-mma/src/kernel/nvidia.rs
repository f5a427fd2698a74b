//! One block of NVIDIA's units, in lanes.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::ROWS;
use super::lanes::{Wide, each_half, exponent_of};
use super::panel::NO_EXPONENT;
use super::products::{Products, Sums};
use crate::definition::number::power_of_two;
use crate::unit::{Arithmetic, GROUP};

/// ```text
/// place = max(the products' exponents, c's, the least) − alignment_bits
/// sum   = Σ trunc(a × b / 2^place) + trunc(c / 2^place)
/// d     = round(sum × 2^place)
/// ```
#[inline(always)]
pub(super) fn aligned<S: Simd>(
    arithmetic: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    mut c: Sums<S>,
) -> Sums<S> {
    let simd = products.simd;
    let mut places = products.largest_exponent(k.clone());
    let mut shifts = places;
    for row in 0..ROWS {
        let scale = match products.scale(row, k.start) {
            Some((_, exponent)) => exponent,
            None => S::i32s::splat(simd, 0),
        };
        places[row] = last_place(simd, arithmetic, places[row] + scale, c[row]);
        shifts[row] = scale - places[row];
    }
    let mut sums = products.aligned_sum(k.clone(), shifts, arithmetic.kept_bits(), false);
    for row in 0..ROWS {
        // That of an MX scale is 1 or NaN.
        if let Some((significand, _)) = products.scale(row, k.start) {
            sums[row] = sums[row] * Wide::new(significand);
        }
        c[row] = add_and_round(simd, arithmetic, sums[row], places[row], c[row]);
    }
    c
}

/// The panels have gathered each half of the block.
#[inline(always)]
pub(super) fn split<S: Simd>(
    arithmetic: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    mut c: Sums<S>,
) -> Sums<S> {
    let half = k.len() / 2;
    let mut sums = [S::f32s::splat(products.simd, 0.0); ROWS];
    for start in k.step_by(half) {
        sums = aligned(arithmetic, products, start..start + half, sums);
    }
    for row in 0..ROWS {
        c[row] += sums[row];
        if arithmetic.is_f16() {
            // An `f32` has over twice the bits, so rounding twice does no harm.
            c[row] = Wide::new(c[row]).to_f16(products.simd);
        }
    }
    c
}

#[inline(always)]
pub(super) fn grouped<S: Simd>(
    arithmetic: Arithmetic,
    products: &Products<S>,
    k: Range<usize>,
    mut c: Sums<S>,
) -> Sums<S> {
    const GROUPS: usize = 4;
    let simd = products.simd;
    let none = S::i32s::splat(simd, NO_EXPONENT);
    // Each term is a significand, which is exact in `f32`, and an exponent.
    let mut terms = [[(S::f32s::splat(simd, 0.0), none); ROWS]; GROUPS];
    let mut largest = [none; ROWS];
    for (terms, start) in terms.iter_mut().zip(k.step_by(GROUP)) {
        let mut sums = [S::f32s::splat(simd, 0.0); ROWS];
        for (a, b) in products.factors(start..start + GROUP) {
            let b: S::f32s = products.columns(b);
            for row in 0..ROWS {
                sums[row] = b.mul_add(a[row], sums[row]);
            }
        }
        let exponents = products.largest_exponent(start..start + GROUP);
        for row in 0..ROWS {
            let (significand, exponent) = products.scale(row, start).expect("the unit has scales");
            let exponent = exponents[row].simd_ge(0).select(exponent, none);
            terms[row] = (sums[row] * significand, exponent);
            largest[row] = largest[row].max(exponent);
        }
    }
    for row in 0..ROWS {
        let place = last_place(simd, arithmetic, largest[row], c[row]);
        let mut sum = Wide::splat(simd, 0.0);
        for terms in &terms {
            let (significand, exponent) = terms[row];
            let factor = Wide::power_of_two((exponent - place).max(-1000));
            sum = sum + (Wide::new(significand) * factor).trunc();
        }
        c[row] = add_and_round(simd, arithmetic, sum, place, c[row]);
    }
    c
}

/// The exponent of the last bit that a term keeps.
#[inline(always)]
fn last_place<S: Simd>(simd: S, arithmetic: Arithmetic, largest: S::i32s, c: S::f32s) -> S::i32s {
    let c_exponent = exponent_of(simd, c, if arithmetic.is_f16() { -14 } else { -126 });
    let least = arithmetic.min_exponent.unwrap_or(NO_EXPONENT);
    largest.max(least).max(c_exponent) - arithmetic.kept_bits()
}

/// `sum` counts steps of 2^`place`.
#[inline(always)]
fn add_and_round<S: Simd>(
    simd: S,
    arithmetic: Arithmetic,
    sum: Wide<S>,
    place: S::i32s,
    c: S::f32s,
) -> S::f32s {
    let step = Wide::power_of_two(place);
    let mut total = (sum + (Wide::new(c) * step.reciprocal(simd)).trunc()) * step;
    if arithmetic.is_f16() {
        return total.to_f16(simd);
    }
    let bits = arithmetic.result_bits;
    let smallest = -126 - bits as i32;
    if place.simd_lt(smallest).any_true() {
        // A subnormal result has fewer bits. Adding zero makes −0 into +0.
        let steps = (total * Wide::splat(simd, power_of_two(-smallest))).trunc();
        total = steps * Wide::splat(simd, power_of_two(smallest)) + Wide::splat(simd, 0.0);
    }
    // What is left is an `f32`, or else at least 2^128, which narrows to infinity.
    each_half!(total, |total| S::f64s::from_bits(total.to_bits() & u64::MAX << (52 - bits)))
        .to_f32()
}
