//! Weights at the ends of their type's range, where the usual arithmetic goes wrong.

use narrowcast::{Cast, Element, Scheme};

use crate::plan::Outcome;
use crate::values::Accuracy;

/// The least scale to write, or 0 for no limit.
///
/// A subnormal f16 has few digits, so rounding a scale down to one can clip a third off the largest
/// weights. From 2^-20 on it clips less than an FP8 step, and under that scale even the least f16
/// is a normal FP8.
pub(super) fn smallest_scale(scheme: Scheme) -> f32 {
    let is_fp8_under_f16 = scheme.scale() == Element::F16 && scheme.element().bits() == 8;
    if is_fp8_under_f16 { 1.0 / (1 << 20) as f32 } else { 0.0 }
}

/// Whether `decoded_type` holds a magnitude, but perhaps not what it rounds to. Rounding to an
/// element never more than doubles it.
pub(super) fn may_overflow(largest: f32, decoded_type: Element) -> bool {
    overflows(2.0 * largest, decoded_type) && !overflows(largest, decoded_type)
}

/// Moves each of the packed `elements` whose result overflows `decoded_type` one code toward zero,
/// and returns how many there were. For a value that the type holds, one code is enough.
pub(super) fn pull_into_range(
    element: Element,
    elements: &mut [u8],
    results: &[f32],
    decoded_type: Element,
) -> u64 {
    let bits = element.bits() as usize;
    let mut count = 0;
    for (index, &result) in results.iter().enumerate() {
        if !overflows(result, decoded_type) {
            continue;
        }
        let byte = &mut elements[index * bits / 8];
        let shift = index * bits % 8;
        let mask = (element.code_mask() as u8) << shift;
        // A float has a sign and a magnitude; an integer is in two's complement.
        let is_negative_integer = element.format().is_none() && result < 0.0;
        let moved = match is_negative_integer {
            true => byte.wrapping_add(1 << shift),
            false => byte.wrapping_sub(1 << shift),
        };
        *byte = *byte & !mask | moved & mask;
        count += 1;
    }
    count
}

fn overflows(value: f32, to: Element) -> bool {
    to.decode(to.encode(value.into(), Cast::new())).is_infinite()
}

/// Measures against F64 `originals`, which were rounded to `f32` before they were quantized.
pub(super) fn measure_f64(outcome: &mut Outcome, originals: &[f64], results: &[f32]) {
    let pairs =
        originals.iter().zip(results).map(|(&original, &result)| (original, f64::from(result)));
    let terms = pairs.clone().map(|(original, result)| (original, (original - result).abs()));
    outcome.accuracy = Accuracy::of_terms(terms);
    outcome.underflowed =
        pairs.filter(|&(original, result)| original != 0.0 && result == 0.0).count() as u64;
}
