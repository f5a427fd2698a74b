//! Shorter ways between `f32` and the narrow floats, for single values. They have no branches, so
//! the compiler vectorises a plain loop over them. The kernels' `Anchored` and `Prefix` grids explain
//! the arithmetic.

use super::{Cast, Format, Overflow, Rounding, noise};

const F32: Format = Format::F32;
const SIGN: u32 = F32.sign_mask() as u32;
const INFINITY: u32 = f32::INFINITY.to_bits();
const QUIET_NAN: u32 = F32.nan_code(false).unwrap() as u32;

const fn power_of_two(exponent: i32) -> u32 {
    ((exponent + F32.bias()) as u32) << F32.mantissa_bits()
}

impl Format {
    /// Whether `f32` additions can round to this format: every anchor and every stochastic threshold
    /// is a normal `f32`. The mantissa bit makes an even code the same as an even significand.
    #[inline]
    pub(crate) const fn has_anchors(self) -> bool {
        self.bits() <= 16
            && self.mantissa_bits() >= 1
            && self.smallest_step() - noise::BITS as i32 >= F32.min_exponent()
            && self.max_exponent() + (F32.mantissa_bits() as i32) < F32.max_exponent()
    }

    /// Whether a code is the leading bits of an `f32`.
    #[inline]
    const fn is_prefix(self) -> bool {
        matches!(self, Self::BF16 | Self::TF32)
    }

    /// The code that [`round`](Self::round) gives the `f32` with these bits, if there is a shorter way.
    #[inline(always)]
    pub(crate) const fn code_of_single(self, bits: u32, cast: Cast) -> Option<u32> {
        if !matches!(cast.rounding, Rounding::TiesToEven)
            || !(self.is_prefix() || self.has_anchors())
        {
            return None;
        }
        let (magnitude, dropped) = (bits & !SIGN, F32.mantissa_bits() - self.mantissa_bits());
        let (is_nan, negative) = (f32::from_bits(bits).is_nan(), bits & SIGN != 0);
        if self.is_prefix() {
            if matches!(cast.overflow, Overflow::Saturate) {
                return None;
            }
            let sum = bits.wrapping_add((1 << (dropped - 1)) - 1 + (bits >> dropped & 1));
            let rounded = if is_nan { bits & SIGN | QUIET_NAN } else { sum };
            return Some(rounded >> dropped << self.padding_bits());
        }

        // These compare as floats, because SSE2 has no minimum or maximum of 32-bit integers.
        let smallest_normal = f32::from_bits(power_of_two(self.min_exponent()));
        let ceiling = f32::from_bits(power_of_two(self.max_exponent() + 1));
        let value = f32::from_bits(magnitude);
        let value = if value < ceiling { value } else { ceiling };
        let binade = f32::from_bits(value.to_bits() & INFINITY);
        let binade = if binade > smallest_normal { binade } else { smallest_normal }.to_bits();
        let anchor = binade
            + (dropped << F32.mantissa_bits())
            + ((binade - smallest_normal.to_bits()) >> dropped);
        let rounded = (f32::from_bits(anchor) + value).to_bits() & !(SIGN | INFINITY);

        Some(if is_nan {
            self.nan_or_largest(negative)
        } else if negative && magnitude != 0 && !self.is_signed() {
            self.below_range(cast.overflow).code
        } else if rounded > self.largest_magnitude() as u32 {
            self.overflow_code(negative, cast.overflow)
        } else {
            self.code(negative, rounded as u64)
        } as u32)
    }

    /// The bits of the `f32` that a code becomes under the default policy, if there is a shorter way.
    #[inline(always)]
    pub(crate) const fn single_of_code(self, code: u64) -> Option<u32> {
        if matches!(self, Self::F8E8M0FNU) {
            // One bit makes both 2^-127 out of zero and NaN out of infinity.
            let field = (code as u32) << F32.mantissa_bits();
            return Some(if field == 0 || field == INFINITY {
                field | QUIET_NAN & !INFINITY
            } else {
                field
            });
        }
        if !(self.is_prefix() || self.has_anchors()) {
            return None;
        }
        let top = (code as u32) << (32 - self.bits());
        let sign = if self.is_signed() { top & SIGN } else { 0 };
        if self.is_prefix() {
            return Some(if f32::from_bits(top).is_nan() { sign | QUIET_NAN } else { top });
        }
        let widening = F32.mantissa_bits() - self.mantissa_bits();
        let fields = (top ^ sign) >> (32 - self.bits() - widening);
        // Read as normal, a subnormal x comes out as (x + smallest_normal) / 2.
        let as_normal = f32::from_bits(fields + power_of_two(self.min_exponent() - 1));
        let undone = as_normal + (as_normal - f32::from_bits(power_of_two(self.min_exponent())));
        let finite = if undone < as_normal { undone } else { as_normal }.to_bits();

        let largest = (self.largest_magnitude() as u32) << widening;
        Some(if self.is_signed() && !self.has_negative_zero() && top == SIGN {
            QUIET_NAN
        } else if self.has_infinity() && fields == largest + (1 << widening) {
            sign | INFINITY
        } else {
            sign | if fields > largest { QUIET_NAN } else { finite }
        })
    }
}
