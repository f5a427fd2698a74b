//! One block of NVIDIA's units.

use narrowcast::{Cast, Element, Format, Rounding, Specials};

use super::number::{Number, largest_exponent, power_of_two, round, special_sum};
use crate::unit::{Arithmetic, GROUP};

/// Aligns the products and c to the largest, truncates each, adds them, and rounds once.
pub(super) fn aligned(arithmetic: Arithmetic, products: &[Number], c: Number) -> f64 {
    add_terms(arithmetic, largest_exponent(products.iter()), products, c)
}

/// `mma.sync` has no FP8 hardware on Hopper and B200. It runs as two f16 instructions and an addition.
pub(super) fn split(arithmetic: Arithmetic, products: &[Number], c: Number) -> f64 {
    let mut sum = 0.0;
    for half in 0..2 {
        let pairs: Vec<_> = products.chunks(2).skip(half).step_by(2).flatten().copied().collect();
        sum = aligned(arithmetic, &pairs, Number::of(arithmetic.accumulator, sum));
    }
    // An `f64` has over twice the accumulator's bits, so rounding twice does no harm.
    round(sum + c.value, arithmetic.accumulator)
}

/// A group's exponent, which is that of its scales, counts even if its products cancel.
pub(super) fn grouped(arithmetic: Arithmetic, products: &[Number], c: Number) -> f64 {
    // The products of a group share their scales, so an `f64` holds their sum exactly.
    let add = |group: &[Number]| Number::exact(group.iter().map(|product| product.value).sum());
    let sums: Vec<_> = products.chunks(GROUP).map(add).collect();
    add_terms(arithmetic, largest_exponent(products.iter()), &sums, c)
}

fn add_terms(arithmetic: Arithmetic, exponent: Option<i32>, terms: &[Number], c: Number) -> f64 {
    let terms = || terms.iter().chain([&c]);
    if let Some(special) = special_sum(terms().map(|term| term.value)) {
        return special;
    }
    let exponent = exponent.max(largest_exponent([&c].into_iter())).max(arithmetic.min_exponent);
    let place = exponent.expect("these units have a least exponent") - arithmetic.kept_bits();
    let sum: i64 = terms().map(|term| term.truncate(place)).sum();
    let result = round_result(sum as f64 * power_of_two(place), arithmetic);
    if result == 0.0 { 0.0 } else { result }
}

fn round_result(sum: f64, arithmetic: Arithmetic) -> f64 {
    if arithmetic.is_f16() {
        return round(sum, Element::F16);
    }
    // IEEE 754 would give the largest finite number when it rounds toward zero.
    if sum.abs() >= power_of_two(128) {
        return f64::INFINITY.copysign(sum);
    }
    let format = Format::new(8, arithmetic.result_bits, 127, Specials::Ieee)
        .expect("a result is no wider than an f32");
    format.decode(format.encode(sum, Cast::new().rounding(Rounding::TowardZero)))
}
