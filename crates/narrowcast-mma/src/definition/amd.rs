//! One block of AMD's units.

use narrowcast::Element;

use super::exact;
use super::number::{Number, largest_exponent, power_of_two, round, shift_down, special_sum};
use crate::Algorithm;
use crate::unit::Arithmetic;

/// CDNA 1.
pub(super) fn exact(products: &[Number], c: Number) -> f64 {
    exact::dot(products.iter().map(|product| [product.value, 1.0]), c.value, Element::F32)
}

/// CDNA 2: `c + ((p0 + p1) + (p2 + p3))`. The factors have been flushed.
pub(super) fn tree(products: &[Number], c: Number) -> f64 {
    fn flush(value: f32) -> f32 {
        if value.is_subnormal() { 0_f32.copysign(value) } else { value }
    }
    fn add(products: &[Number]) -> f32 {
        if let [product] = products {
            return flush(product.value as f32);
        }
        let (left, right) = products.split_at(products.len() / 2);
        flush(add(left) + add(right))
    }
    flush(c.flushed().value as f32 + add(products)).into()
}

/// CDNA 3. Its shifts after the first sum round down, so errors lean toward −∞.
pub(super) fn staged(arithmetic: Arithmetic, products: &[Number], c: Number) -> f64 {
    let overflowed = |product: &Number| {
        let overflows = product.value.abs() >= power_of_two(128);
        if overflows { f64::INFINITY.copysign(product.value) } else { product.value }
    };
    if let Some(special) = special_sum(products.iter().map(overflowed).chain([c.value])) {
        return special;
    }
    let Some(products_exponent) = largest_exponent(products.iter()) else { return c.value + 0.0 };
    let bits = arithmetic.kept_bits();
    let is_fp8 = arithmetic.algorithm == Algorithm::StagedPairs;

    // The sum of the products, in units of 2^(products_exponent − bits).
    let chains = if is_fp8 { 2 } else { 1 };
    let mut sum = 0;
    for first in 0..chains {
        let chain = || products.iter().skip(first).step_by(chains);
        let Some(exponent) = largest_exponent(chain()) else { continue };
        let chain_sum = chain().map(|product| product.truncate(exponent - bits)).sum();
        sum += shift_down(chain_sum, products_exponent - exponent);
    }

    // With c, in units of 2^(exponent − 32).
    let c_exponent = if c.significand == 0 { -126 } else { c.exponent };
    let exponent = products_exponent.max(c_exponent);
    let place = exponent - 32;
    let mut total = shift_down(sum, place - (products_exponent - bits));
    if !(is_fp8 && c_exponent < exponent - bits - 1) {
        total += shift_down(c.significand, exponent - bits - c.place) << (32 - bits);
    }
    if total == 0 {
        return 0.0;
    }
    let last_place = (place + total.unsigned_abs().ilog2() as i32).max(-126) - 31;
    round(shift_down(total, last_place - place) as f64 * power_of_two(last_place), Element::F32)
}
