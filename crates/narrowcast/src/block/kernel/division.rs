//! Division by a step, without the processor's division.

use fearless_simd::prelude::*;

use crate::simd::isa;

/// `value / step` by Markstein's correction of a product, which is several times as fast as the
/// processor's division. The step must be [usual](super::steps::is_usual).
///
/// The result is the true quotient wherever that decides a code: a test tries every
/// significand of a step at every tie. The order of the operands keeps the sign of a zero.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn divide<S: Simd>(
    simd: S,
    value: S::f32s,
    step: S::f32s,
    reciprocal: S::f32s,
) -> S::f32s {
    if !isa::has_fma(simd) {
        return value / step;
    }
    let estimate = value * reciprocal;
    let excess = estimate.mul_sub(step, value);
    (-excess).mul_add(reciprocal, estimate)
}
