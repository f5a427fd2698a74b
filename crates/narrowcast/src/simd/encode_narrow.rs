//! Quick encoders into codes of up to eight bits, ties to even. No value may be NaN.

use fearless_simd::prelude::*;

use super::isa::{self, Stores};
use super::lanes::*;
use crate::Format;
use crate::format::{Anchors, IntFormat};

/// A quad as codes, in the order of lanes that were packed twice.
pub(crate) struct Narrowed<S: Simd> {
    pub codes: S::i8s,
    /// The lanes whose values were out of range.
    pub overflowed: S::mask8s,
    /// The lanes whose codes stand for zero.
    pub is_zero: S::mask8s,
}

/// A target of up to eight bits.
pub(crate) trait EncodeNarrow: Copy {
    /// Rounds `f32` values, ties to even, and limits them to the target's range.
    fn nearest<S: Simd>(&self, simd: S, values: Quad<S>) -> Narrowed<S>;
}

/// Stores [`Narrowed::codes`], `BITS` apart.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn store_codes<S: Simd, const BITS: usize>(
    simd: S,
    codes: S::i8s,
    stores: Stores<'_>,
    target: &mut [u8],
) {
    let length = S::u8s::LEN / 8 * BITS;
    if !length.is_multiple_of(16) {
        // These are no whole vectors, so they cannot go around the cache.
        isa::prefetch(&target[..length], 1024);
    }
    let packed = isa::pack_quad_bits::<S, BITS>(simd, codes);
    stores.write_bytes(simd, &packed.as_slice()[..length], target);
}

/// A float with a zero of each sign.
#[derive(Clone, Copy)]
pub(crate) struct NarrowFloat {
    pub anchors: Anchors,
    pub largest: u8,
    /// What any magnitude beyond the largest becomes.
    pub limit: u8,
    pub sign_mask: u8,
}

impl NarrowFloat {
    /// `format` has anchors.
    pub(crate) const fn saturating(format: Format) -> Self {
        let largest = format.largest_magnitude() as u8;
        Self {
            anchors: Anchors::of(format).unwrap(),
            largest,
            limit: largest,
            sign_mask: format.sign_mask() as u8,
        }
    }

    /// Limits rounded magnitudes, and gives them the signs of `signs`.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn finish<S: Simd>(&self, magnitudes: S::u8s, signs: S::i8s) -> Narrowed<S> {
        // There are no byte shifts on x86, and the mask drops what crosses over.
        let signs = (signs.bitcast::<S::u16s>() >> self.sign_mask.leading_zeros()).to_bytes()
            & self.sign_mask;
        Narrowed {
            codes: (magnitudes.min(self.limit) | signs).cast_signed(),
            overflowed: magnitudes.simd_gt(self.largest),
            is_zero: magnitudes.simd_eq(0),
        }
    }
}

impl EncodeNarrow for NarrowFloat {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn nearest<S: Simd>(&self, simd: S, values: Quad<S>) -> Narrowed<S> {
        let magnitudes = self.anchors.nearest_bytes(simd, each!(i => values[i] & F32_MAGNITUDE));
        self.finish(magnitudes.cast_unsigned(), isa::pack_signs(simd, values))
    }
}

/// A signed integer.
impl EncodeNarrow for IntFormat {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn nearest<S: Simd>(&self, simd: S, values: Quad<S>) -> Narrowed<S> {
        let [a, b, c, d] = each!(i => isa::nearest_integers(simd, floats::<S>(values[i])));
        let (low, high) = (isa::pack_32_signed(simd, a, b), isa::pack_32_signed(simd, c, d));
        let largest = self.largest_magnitude(false) as i8;
        let range = i16::from(!largest)..=i16::from(largest);
        let overflowed = isa::pack_16_signed(
            simd,
            (low.simd_gt(*range.end()) | low.simd_lt(*range.start())).to_vector(),
            (high.simd_gt(*range.end()) | high.simd_lt(*range.start())).to_vector(),
        );
        let integers = isa::pack_16_signed(simd, low, high);
        Narrowed {
            codes: integers.min(largest).max(!largest) & (largest << 1 | 1),
            overflowed: overflowed.simd_lt(0),
            is_zero: integers.simd_eq(0),
        }
    }
}

/// How many of `values` are not zero, and yet are zero in `narrowed`.
#[cfg_attr(not(unoptimised), inline(always))]
pub(crate) fn count_underflows<S: Simd>(simd: S, values: Quad<S>, narrowed: &Narrowed<S>) -> u64 {
    let [a, b, c, d] = each!(i => values[i] & F32_MAGNITUDE);
    let magnitudes =
        isa::pack_16_signed(simd, isa::pack_32_signed(simd, a, b), isa::pack_32_signed(simd, c, d));
    count(narrowed.is_zero & magnitudes.simd_gt(0))
}
