//! Decoders of codes of up to eight bits, packed or not.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::scaled::Units;
use crate::Format;
use crate::bulk::kernel::lanes::*;
use crate::bulk::kernel::minifloat::Table;
use crate::bulk::kernel::{Decode, decode, isa};
use crate::format::IntFormat;

/// Lays a float's fields over those of an `f16`, which the processor then widens, subnormals
/// included. The [unit](Units::unit) corrects the bias.
#[derive(Clone, Copy)]
pub(super) struct AsHalves {
    /// From the top of a 16-bit lane to where an `f16` has the same fields.
    shift: u32,
    /// Those fields, and the sign if there is one.
    fields: u16,
    unit: f32,
    bits: u32,
    magnitude_mask: u8,
    /// The largest magnitude that is finite, both in the format and as an `f16`.
    largest: u8,
    /// A code that is not served, where magnitudes alone do not tell. Otherwise one that they refuse.
    nan: u8,
}

impl AsHalves {
    pub(super) fn new(format: Format) -> Option<Self> {
        let (half, mantissa_bits) = (Format::F16, format.mantissa_bits());
        let missing_bits = half.exponent_bits().checked_sub(format.exponent_bits())?;
        let widening = half.mantissa_bits() - mantissa_bits;
        let largest = format.largest_magnitude().min(half.largest_magnitude() >> widening);
        let magnitude_mask = format.code_mask() & !format.sign_mask();
        let all_served = largest == magnitude_mask && !format.has_nan();
        // Only whole bytes are checked.
        (all_served == (format.bits() < 8)).then(|| Self {
            shift: missing_bits + u32::from(!format.is_signed()),
            fields: (magnitude_mask << widening) as u16 | u16::from(format.is_signed()) << 15,
            unit: f32::from_bits(power_of_two(half.bias() - format.bias()) as u32),
            bits: format.bits(),
            magnitude_mask: magnitude_mask as u8,
            largest: largest as u8,
            nan: format.nan_code(false).unwrap_or(magnitude_mask) as u8,
        })
    }

    pub(super) fn fills_a_byte(self) -> bool {
        self.bits == 8
    }
}

/// [`AsHalves`] for codes that lie `BITS` apart, 6 or 8. With `FULL`, they have all eight.
#[derive(Clone, Copy)]
pub(super) struct Halves<const BITS: usize, const FULL: bool>(pub AsHalves);

impl<const BITS: usize, const FULL: bool> Halves<BITS, FULL> {
    /// The `part`th half of a block's codes, each at the top of a lane, above garbage.
    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S, source: &[u8], part: usize) -> S::i16s {
        // The first or the last bytes of the block, in every 128 bits of a vector.
        let window = if source.len() >= 16 { 16 } else { 8 };
        let start = part * (source.len() - window);
        let mut bytes = [0; 16];
        bytes[..window].copy_from_slice(&source[start..][..window]);
        let bytes = S::u8s::block_splat(u8x16::load_array(simd, bytes));

        let top_bit = |lane: usize| (part * S::i16s::LEN + lane + 1) * BITS - 1;
        let pairs =
            S::u8s::from_fn(simd, |i| (top_bit(i / 2) / 8 + i % 2).saturating_sub(start + 1) as u8);
        let pairs: S::i16s = bytes.swizzle_dyn_within_blocks(pairs).bitcast();
        // A multiplication shifts each lane by its own amount.
        let lifts = S::i16s::from_fn(simd, |lane| 1 << (7 - top_bit(lane) % 8));
        pairs * (lifts << if BITS == 8 { 8 - self.0.bits } else { 0 })
    }
}

impl<const BITS: usize, const FULL: bool> Decode for Halves<BITS, FULL> {
    const BITS: usize = BITS;

    #[inline(always)]
    fn serves<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> bool {
        !FULL || {
            let (codes, format): (S::u8s, _) = (load(simd, source, 0), self.0);
            let excess = (codes & format.magnitude_mask).saturating_sub(format.largest);
            (excess | codes.simd_eq(format.nan).to_vector().to_bytes()).simd_eq(0).all_true()
        }
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        let AsHalves { shift, fields, .. } = self.0;
        let (low, high) = if FULL {
            let (low, high) = load::<S, S::i8s>(simd, source, 0).widen();
            (low << (8 - shift), high << (8 - shift))
        } else {
            (self.spread(simd, source, 0) >> shift, self.spread(simd, source, 1) >> shift)
        };
        let mut halves = [0; 64];
        (low & fields as i16).to_bytes().store_slice(&mut halves[..S::u8s::LEN]);
        (high & fields as i16).to_bytes().store_slice(&mut halves[S::u8s::LEN..][..S::u8s::LEN]);
        decode::Half.decode(simd, &halves, 0)
    }
}

impl<const BITS: usize, const FULL: bool> Units for Halves<BITS, FULL> {
    #[inline(always)]
    fn unit(&self) -> f32 {
        self.0.unit
    }
}

/// Packed 4-bit codes, by a table of their values, none of which is NaN.
#[derive(Clone, Copy)]
pub(super) struct Nibbles(pub Table);

impl Decode for Nibbles {
    const BITS: usize = 4;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        let codes = isa::scatter_bytes(simd, isa::unpack_bits::<S, 4>(simd, source));
        let (low, high) = self.0.look_up(simd, codes);
        isa::join_bytes(simd, low, high)
    }
}

impl Units for Nibbles {}

/// The general decoder, with the width known when it is compiled.
#[derive(Clone, Copy)]
pub(super) struct SignedBytes;

impl Decode for SignedBytes {
    const BITS: usize = 8;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        decode::Integer::<1>(IntFormat { bits: 8, signed: true }).decode(simd, source, 0)
    }
}

impl Units for SignedBytes {}
