//! Quick decoders of finite codes of up to eight bits, packed or not.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::byte_lanes::ByteTable;
use super::decode::{Decode, Integer};
use super::isa;
use super::lanes::*;
use super::wide::Half;
use crate::format::IntFormat;
use crate::{Element, Format};

/// Lays a float's fields over those of an `f16`, which the processor then widens, subnormals
/// included. The result must still be multiplied by [`unit`](Self::unit).
#[derive(Clone, Copy)]
pub(crate) struct AsHalves {
    /// From the top of a 16-bit lane to where an `f16` has the same fields.
    shift: u32,
    /// Those fields, and the sign if there is one.
    fields: u16,
    /// The power of two that corrects the bias.
    pub unit: f32,
    bits: u32,
    magnitude_mask: u8,
    /// The largest magnitude that is finite, both in the format and as an `f16`.
    largest: u8,
    /// The code of NaN, which in an `fnuz` format has a magnitude of zero.
    nan: u8,
}

impl AsHalves {
    /// `format` has up to eight bits, and [anchors](crate::format::Anchors).
    pub(crate) const fn new(format: Format) -> Option<Self> {
        const HALF: Format = Format::F16;
        let Some(missing_bits) = HALF.exponent_bits().checked_sub(format.exponent_bits()) else {
            return None;
        };
        let widening = HALF.mantissa_bits() - format.mantissa_bits();
        let largest = match (format.largest_magnitude(), HALF.largest_magnitude() >> widening) {
            (own, as_half) if own < as_half => own,
            (_, as_half) => as_half,
        };
        let magnitude_mask = format.code_mask() & !format.sign_mask();
        // `FullBytes` stops at each code that is not finite, and `SubBytes` does not look for any.
        // So a format of eight bits must have such codes, and a narrower one must have none.
        let all_are_finite = largest == magnitude_mask && !format.has_nan();
        if all_are_finite != (format.bits() < 8) {
            return None;
        }
        Some(Self {
            shift: missing_bits + !format.is_signed() as u32,
            fields: (magnitude_mask << widening) as u16 | (format.is_signed() as u16) << 15,
            unit: f32::from_bits(power_of_two(HALF.bias() - format.bias()) as u32),
            bits: format.bits(),
            magnitude_mask: magnitude_mask as u8,
            largest: largest as u8,
            nan: match format.nan_code(false) {
                Some(nan) => nan as u8,
                None => magnitude_mask as u8,
            },
        })
    }

    /// `halves` have the fields in place, among garbage.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn widen<S: Simd>(&self, simd: S, halves: [S::i16s; 2]) -> Quad<S> {
        let mut bytes = [0; 2 * MAX_QUAD];
        for (index, half) in halves.into_iter().enumerate() {
            (half & self.fields as i16)
                .to_bytes()
                .store_slice(&mut bytes[index * S::u8s::LEN..][..S::u8s::LEN]);
        }
        Half.decode(simd, &bytes)
    }
}

/// Floats of eight bits, in [units](AsHalves::unit).
#[derive(Clone, Copy)]
pub(crate) struct FullBytes(pub AsHalves);

impl Decode for FullBytes {
    const BITS: usize = 8;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, simd: S, source: &[u8]) -> bool {
        let codes: S::u8s = load(simd, source, 0);
        let beyond = (codes & self.0.magnitude_mask).simd_gt(self.0.largest);
        !(beyond | codes.simd_eq(self.0.nan)).any_true()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        let (low, high) = load::<S, S::i8s>(simd, source, 0).widen();
        let lift = S::i16s::splat(simd, 1 << (8 - self.0.shift));
        self.0.widen(simd, [low * lift, high * lift])
    }
}

/// Floats of fewer than eight bits, packed (`BITS` is 6) or one to a byte (8), in [units](AsHalves::unit).
#[derive(Clone, Copy)]
pub(crate) struct SubBytes<const BITS: usize>(pub AsHalves);

impl<const BITS: usize> SubBytes<BITS> {
    /// The `part`th half of a quad's codes, each at the top of a lane, above garbage.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn spread<S: Simd>(&self, simd: S, source: &[u8], part: usize) -> S::i16s {
        // The first or the last bytes of the quad.
        let window = S::u8s::LEN / 2;
        let start = part * (S::u8s::LEN / 8 * BITS - window);
        let top_bit = |lane: usize| (part * S::i16s::LEN + lane + 1) * BITS - 1;
        let sources = S::u8s::from_fn(
            simd,
            #[inline(always)]
            |i| (top_bit(i / 2) / 8 + i % 2).saturating_sub(start + 1) as u8,
        );
        let mut bytes = S::u8s::splat(simd, 0);
        bytes.as_mut_slice()[..window].copy_from_slice(&source[start..][..window]);
        let pairs = if window <= 16 {
            let block = u8x16::from_slice(simd, &bytes.as_slice()[..16]);
            S::u8s::block_splat(block).swizzle_dyn_within_blocks(sources)
        } else {
            bytes.swizzle_dyn(sources)
        };
        // A multiplication shifts each lane by its own amount.
        let lifts = S::i16s::from_fn(
            simd,
            #[inline(always)]
            |lane| 1 << (7 - top_bit(lane) % 8),
        );
        pairs.bitcast::<S::i16s>() * (lifts << if BITS == 8 { 8 - self.0.bits } else { 0 })
    }
}

impl<const BITS: usize> Decode for SubBytes<BITS> {
    const BITS: usize = BITS;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        let low = self.spread(simd, source, 0) >> self.0.shift;
        let high = self.spread(simd, source, 1) >> self.0.shift;
        self.0.widen(simd, [low, high])
    }
}

/// Packed 4-bit codes, by a table of their values. Each is a bf16, and none is NaN.
#[derive(Clone, Copy)]
pub(crate) struct Nibbles {
    values: [f32; 16],
    bytes: ByteTable,
}

impl Nibbles {
    pub(crate) const fn new(element: Element) -> Self {
        let mut values = [0.0; 16];
        let mut code = 0;
        while code < values.len() {
            values[code] = element.decode(code as u64) as f32;
            code += 1;
        }
        Self { values, bytes: ByteTable::new(element, Format::BF16) }
    }

    /// The quad that `source` holds, as bf16.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn halves<S: Simd>(&self, simd: S, source: &[u8]) -> [S::u8s; 2] {
        let codes = isa::scatter_for_halves(simd, isa::unpack_bits::<S, 4>(simd, source));
        let (low, high) = self.bytes.look_up(simd, codes);
        isa::zip_bytes(simd, low, high)
    }
}

impl Decode for Nibbles {
    const BITS: usize = 4;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        if const { isa::has_look_ups::<S>() } {
            return each!(i => isa::look_up_nibbles(simd, &self.values, &source[i * S::f32s::LEN / 2..]));
        }
        let codes = isa::scatter_bytes(simd, isa::unpack_bits::<S, 4>(simd, source));
        let (low, high) = self.bytes.look_up(simd, codes);
        isa::join_bytes(simd, low, high)
    }
}

/// `i8`: the decoder [`Integer`], with its width a constant.
#[derive(Clone, Copy)]
pub(crate) struct SignedBytes;

impl Decode for SignedBytes {
    const BITS: usize = 8;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        Integer::<1>(IntFormat { bits: 8, signed: true }).decode(simd, source)
    }
}
