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
    let is_fp8_under_f16 = scheme.scale() == Element::F16 && scheme.element() == Element::F8E4M3FN;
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
        // A float has a sign and a magnitude; an integer is in two's complement. To add or subtract
        // one, flip bits from the lowest up, until one does not carry or borrow.
        let adds = element.format().is_none() && element.is_signed() && result < 0.0;
        for position in index * bits..(index + 1) * bits {
            let (byte, bit) = (&mut elements[position / 8], 1 << (position % 8));
            *byte ^= bit;
            if (*byte & bit != 0) == adds {
                break;
            }
        }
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
