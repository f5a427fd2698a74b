//! e8m0 scales, whose code is the exponent field of an `f32`.

use fearless_simd::prelude::*;

use super::Chooser;
use crate::block::codes::CodeTraits;
use crate::simd::lanes::*;
use crate::{Format, ScaleRule};

pub(super) const LARGEST_CODE: i32 = Format::F8E8M0FNU.largest_magnitude() as i32;
pub(super) const ONE: i32 = Format::F8E8M0FNU.bias();
const NAN_CODE: i32 = LARGEST_CODE + 1;

/// A search tries the codes at these distances from that of `floor`.
pub(super) const NEIGHBOURS: [i32; 2] = [1, -1];

/// Each maximum's exponent, less that of the largest element, plus one where the rule says so.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn choose<S: Simd>(simd: S, chooser: &Chooser, maxima: S::f32s) -> Lanes<S> {
    let codes = chooser.codec.scheme.codes.traits();
    let largest = (codes.largest * codes.mx_unit).to_bits() as i32;
    // Adding this to a magnitude's bits carries into its exponent where the rule adds one.
    let carry = match chooser.rule {
        ScaleRule::Even => 1 << (F32_MANTISSA_BITS - 1 - codes.precision),
        ScaleRule::Rceil => F32_MANTISSA - (largest & F32_MANTISSA),
        ScaleRule::Ceil => F32_MANTISSA,
        _ => 0,
    };
    let top_exponent = (largest >> F32_MANTISSA_BITS) - Format::F32.bias();
    let bits: Lanes<S> = maxima.bitcast();
    // Rewrites the subnormals from 2^-127 up as if exponent field 0 were normal.
    let normalized = bits + (bits - (1 << F32_MANTISSA_BITS)).min(0);
    let code = ((normalized + carry) >> F32_MANTISSA_BITS) - top_exponent;
    let code = code.max(chooser.smallest_code).min(LARGEST_CODE);
    bits.simd_lt(F32_EXPONENT).select(code, splat(simd, NAN_CODE))
}

#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn steps<S: Simd>(simd: S, elements: &CodeTraits, codes: Lanes<S>) -> S::f32s {
    // The first code is 2^-127, a subnormal.
    let scales = (codes << F32_MANTISSA_BITS).max(1 << (F32_MANTISSA_BITS - 1));
    let scales = floats::<S>(codes.simd_eq(NAN_CODE).select(splat(simd, F32_QUIET_NAN), scales));
    // Some processors multiply subnormals slowly, and each block of zeros has one.
    if elements.mx_unit == 1.0 { scales } else { scales * elements.mx_unit }
}
