//! Decodes floats of up to eight bits without leaving byte lanes.
//!
//! Each of their values is a bf16. A normal code gives its two bytes by shifts, and the sixteen
//! lowest codes, which include every subnormal, by a table look-up.

use core::array;

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::lanes::*;
use super::{Decode, isa};
use crate::{Element, Format};

/// The lower and the upper bytes of the first sixteen codes, each as a bf16.
#[derive(Clone, Copy)]
pub(super) struct Table([[u8; 16]; 2]);

impl Table {
    pub(super) fn new(element: Element) -> Self {
        let values: [u32; 16] = array::from_fn(|code| {
            let quick = element.format().and_then(|format| format.single_of_code(code as u64));
            quick.unwrap_or_else(|| Format::F32.encode_exact(element.exact(code as u64)) as u32)
        });
        Self([16, 24].map(|shift| values.map(|bits| (bits >> shift) as u8)))
    }

    #[inline(always)]
    pub(super) fn look_up<S: Simd>(&self, simd: S, codes: S::u8s) -> (S::u8s, S::u8s) {
        let low = S::u8s::block_splat(u8x16::load_array(simd, self.0[0]));
        let high = S::u8s::block_splat(u8x16::load_array(simd, self.0[1]));
        (low.swizzle_dyn_within_blocks(codes), high.swizzle_dyn_within_blocks(codes))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Minifloat {
    pub table: Table,
    magnitude_mask: u8,
    sign_mask: u8,
    mantissa_bits: u32,
    /// What makes the exponent field that of a bf16 is split, so that no byte carries: the odd
    /// part goes to the code, and the rest to the upper byte.
    rebias_code: u8,
    rebias_upper: u8,
    largest: u8,
    /// Whether the magnitude after the largest is infinity.
    has_infinity: bool,
    nan_is_negative_zero: bool,
}

impl Minifloat {
    /// `format` lies inside the normal range of `f32`.
    pub(super) fn new(format: Format) -> Option<Self> {
        let rebias = Format::BF16.bias() - format.bias();
        let rebias_code = (rebias & 1) << format.mantissa_bits();
        let fits_a_byte = format.largest_magnitude() as i32 + rebias_code <= 0xFF;
        if format.bits() > 8 || format.mantissa_bits() > 4 || !fits_a_byte {
            return None;
        }
        Some(Self {
            table: Table::new(format.into()),
            magnitude_mask: (format.code_mask() & !format.sign_mask()) as u8,
            sign_mask: format.sign_mask() as u8,
            mantissa_bits: format.mantissa_bits(),
            rebias_code: rebias_code as u8,
            rebias_upper: (rebias >> 1) as u8,
            largest: format.largest_magnitude() as u8,
            has_infinity: format.has_infinity(),
            nan_is_negative_zero: format.is_signed() && !format.has_negative_zero(),
        })
    }

    /// The lower and the upper byte of each code's bf16.
    #[inline(always)]
    fn bf16_bytes<S: Simd>(&self, simd: S, codes: S::u8s) -> (S::u8s, S::u8s) {
        let magnitude = codes & self.magnitude_mask;
        // There are no byte shifts on x86, so these shift pairs and drop what crosses over.
        let pairs: S::u16s = (magnitude + self.rebias_code).bitcast();
        let (up, down) = (7 - self.mantissa_bits, 1 + self.mantissa_bits);
        let low = (pairs << up).to_bytes() & 0xFF << up;
        let high = ((pairs >> down).to_bytes() & 0xFF >> down) + self.rebias_upper;

        let in_table = (magnitude & 0xF0).simd_eq(0);
        let listed = self.table.look_up(simd, magnitude);
        let (mut low, mut high) = (in_table.select(listed.0, low), in_table.select(listed.1, high));
        let mut sign =
            (codes & self.sign_mask).simd_eq(0).select(bytes(simd, 0), bytes(simd, 0x80));

        let [.., nan_low, nan_high] = F32_QUIET_NAN.to_le_bytes();
        let mut finite = magnitude.saturating_sub(self.largest).simd_eq(0);
        let mut special_low = bytes(simd, nan_low);
        if self.nan_is_negative_zero {
            finite = !(codes & (self.sign_mask | self.magnitude_mask)).simd_eq(self.sign_mask);
            sign = finite.select(sign, bytes(simd, 0));
        } else if self.has_infinity {
            let [.., infinity_low, _] = F32_EXPONENT.to_le_bytes();
            special_low =
                magnitude.simd_eq(self.largest + 1).select(bytes(simd, infinity_low), special_low);
        }
        low = finite.select(low, special_low);
        high = finite.select(high, bytes(simd, nan_high));
        (low, high | sign)
    }
}

#[inline(always)]
fn bytes<S: Simd>(simd: S, byte: u8) -> S::u8s {
    S::u8s::splat(simd, byte)
}

impl Decode for Minifloat {
    const BITS: usize = 8;
    const USUAL_NAN: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        let (low, high) = self.bf16_bytes(simd, isa::scatter_bytes(simd, load(simd, source, 0)));
        isa::join_bytes(simd, low, high)
    }
}
