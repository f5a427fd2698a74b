//! bf16 to MXFP8 without leaving 16-bit lanes.
//!
//! A quad in which some code would be subnormal is left to the 32-bit encoder. That is rare: such a
//! value is over 2^13 times smaller than the largest of its block.
//!
//! ```text
//! fields = |x| - origin, on the bits, saturating    divides by the step, and changes the bias
//! code   = fields, rounded at the code's last bit
//! ```

use fearless_simd::prelude::*;

use super::PerLane;
use crate::simd::isa;
use crate::simd::lanes::*;
use crate::{BF16, Format};

const WIDTH: usize = super::width_of(crate::Scheme::MXFP8);
const MANTISSA_BITS: u32 = BF16::FORMAT.mantissa_bits();

/// The codes of the bundle's `index`th quad, in order, unless some would be subnormal.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn encode_bf16<S: Simd>(
    simd: S,
    format: Format,
    source: &[u8],
    origins: &PerLane,
    index: usize,
) -> Option<S::u8s> {
    let [low, high]: [S::i16s; 2] = [load(simd, source, 0), load(simd, source, 1)];
    let [low_origin, high_origin] = origins.of_halves(simd, index, WIDTH);
    let magnitudes = [low & i16::MAX, high & i16::MAX];
    let codes = isa::pack_16_unsigned(
        simd,
        round::<S>(format, magnitudes[0], low_origin),
        round::<S>(format, magnitudes[1], high_origin),
    )
    .cast_unsigned();
    let is_zero = isa::pack_16_signed(simd, magnitudes[0], magnitudes[1]).simd_eq(0);
    if (codes.simd_lt(1 << format.mantissa_bits()) & !is_zero).any_true() {
        return None;
    }
    let signs = isa::pack_16_signed(simd, low, high).cast_unsigned() & format.sign_mask() as u8;
    let codes = codes.min(format.largest_magnitude() as u8) | signs;
    Some(isa::order_halves(simd, codes.bitcast()))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn round<S: Simd>(format: Format, magnitudes: S::i16s, origin: S::i16s) -> S::i16s {
    let dropped = MANTISSA_BITS - format.mantissa_bits();
    let magnitudes = magnitudes.cast_unsigned();
    let is_odd = magnitudes >> dropped & 1;
    ((magnitudes.saturating_sub(origin.cast_unsigned()) + is_odd) >> dropped).cast_signed()
}

/// For each usual step, what to subtract from a bf16's bits. It is the bits of `step / 2^bias`, which
/// leaves the exponent field of the code, less just under half a unit of the code, which rounds.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn origins<S: Simd>(format: Format, steps: S::f32s) -> S::f32s {
    let below_half = (1 << (MANTISSA_BITS - format.mantissa_bits() - 1)) - 1;
    let offset = (format.bias() << MANTISSA_BITS) + below_half;
    super::in_both_halves::<S>((steps.bitcast::<Lanes<S>>() >> 16) - offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bulk::tests::levels;
    use crate::scalar::as_bytes;
    use crate::simd::dispatch_any;

    #[inline(always)]
    fn first_code<S: Simd>(simd: S, value: f32) -> Option<u8> {
        let origins = PerLane::new::<S>(origins::<S>(Format::F8E4M3FN, S::f32s::splat(simd, 1.0)));
        let values = [BF16::from_f32(value); MAX_QUAD];
        encode_bf16(simd, Format::F8E4M3FN, as_bytes(&values), &origins, 0).map(|codes| codes[0])
    }

    /// The results of quantizing would be the same if it declined everything.
    #[test]
    fn declines_only_subnormal_codes() {
        let cases = [(0.0, Some(0)), (1.0 / 64.0, Some(8)), (-500.0, Some(0xFE)), (0.01, None)];
        for level in levels() {
            for (value, code) in cases {
                assert_eq!(dispatch_any!(level, simd => first_code(simd, value)), code, "{value}");
            }
        }
    }
}
