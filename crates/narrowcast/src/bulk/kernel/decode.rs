//! Reads a block of codes as `f32` values.

use fearless_simd::prelude::*;

use super::lanes::*;
use super::{Decode, isa};
use crate::Format;
use crate::format::IntFormat;

/// Loads items of 1 or 2 bytes into the top of each lane, where a sign bit is in place and
/// spare bits are one shift from gone.
#[inline(always)]
fn load_high<S: Simd, const BYTES: usize>(simd: S, source: &[u8]) -> Block<S> {
    let (low, high): (S::u16s, S::u16s) = match BYTES {
        1 => load::<S, S::u8s>(simd, source, 0).widen(),
        _ => (load(simd, source, 0), load(simd, source, 1)),
    };
    let ((a, b), (c, d)) = (low.widen(), high.widen());
    each!(i => [a, b, c, d][i].cast_signed() << (32 - 8 * BYTES as u32))
}

#[derive(Clone, Copy)]
pub(super) struct Single;

impl Decode for Single {
    const BITS: usize = 32;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        each!(i => load(simd, source, i))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tensor32;

impl Decode for Tensor32 {
    const BITS: usize = 32;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        each!(i => load::<S, Lanes<S>>(simd, source, i) & Format::TF32.code_mask() as i32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Brain;

impl Decode for Brain {
    const BITS: usize = 16;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        load_high::<S, 2>(simd, source)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Half;

impl Decode for Half {
    const BITS: usize = 16;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        match isa::decode_f16(simd, source) {
            Some(values) => values,
            None => const { SmallFloat::<2>::new(Format::F16) }.decode(simd, source, 0),
        }
    }
}

/// e8m0, whose code is an `f32`'s exponent field but for the first and the last.
#[derive(Clone, Copy)]
pub(super) struct Exponent;

impl Decode for Exponent {
    const BITS: usize = 8;
    const USUAL_NAN: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        let codes = isa::scatter_bytes(simd, load(simd, source, 0));
        // One bit makes both 2^-127 out of zero and NaN out of infinity.
        let at_an_end =
            (codes + 1).min(2).simd_eq(2).select(S::u8s::splat(simd, 0), S::u8s::splat(simd, 0x40));
        let pairs: S::u16s = codes.bitcast();
        let (low, high) = ((pairs << 7).to_bytes() & 0x80, (pairs >> 1).to_bytes() & 0x7F);
        isa::join_bytes(simd, low | at_an_end, high)
    }
}

/// `f64`, which is the one source that an `f32` cannot hold.
#[derive(Clone, Copy)]
pub(super) struct Double {
    /// Round to odd, so that rounding again to a format at least two bits narrower gives what
    /// rounding once would. Otherwise round ties to even.
    pub to_odd: bool,
}

impl Decode for Double {
    const BITS: usize = 64;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        each!(i => {
            let low: S::f64s = load(simd, source, 2 * i);
            let high: S::f64s = load(simd, source, 2 * i + 1);
            let nearest = low.narrow(high);
            let mut bits: Lanes<S> = nearest.bitcast();
            if self.to_odd {
                let (near_low, near_high) = nearest.widen();
                let grew = near_low.abs().simd_gt(low.abs()).narrow(near_high.abs().simd_gt(high.abs()));
                let exact = near_low.simd_eq(low).narrow(near_high.simd_eq(high));
                bits = (bits + grew.to_vector()) | (exact.to_vector() + 1);
            }
            // Not every instruction set keeps a NaN's sign when it narrows.
            let upper_halves = low.bitcast::<Lanes<S>>().unzip_high(high.bitcast::<Lanes<S>>());
            bits & F32_MAGNITUDE | upper_halves & F32_SIGN
        })
    }
}

/// An integer in items of `BYTES` bytes.
#[derive(Clone, Copy)]
pub(super) struct Integer<const BYTES: usize>(pub IntFormat);

impl<const BYTES: usize> Decode for Integer<BYTES> {
    const BITS: usize = 8 * BYTES;
    const USUAL_NAN: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        let IntFormat { bits, signed } = self.0;
        let extension = if signed { -1 } else { (1 << bits) - 1 };
        let codes = load_high::<S, BYTES>(simd, source);
        each!(i => {
            let value = codes[i] << (8 * BYTES as u32 - bits) >> (32 - bits) & extension;
            value.to_float::<S::f32s>().bitcast()
        })
    }
}

/// A float in items of `BYTES` bytes, all of whose values are normal in `f32`.
#[derive(Clone, Copy)]
pub(super) struct SmallFloat<const BYTES: usize> {
    spare_bits: u32,
    /// `F32_SIGN`, or 0 for an unsigned format.
    sign: i32,
    /// From the top of a lane to where an `f32` has the same fields.
    shift: u32,
    rebias: i32,
    smallest_normal: f32,
    /// The remaining fields are codes at the top of a lane, after `shift`, or -1 for none.
    largest: i32,
    infinity: i32,
    /// Whether a code of `F32_SIGN` is NaN.
    negative_zero_is_nan: bool,
    has_nan: bool,
}

impl<const BYTES: usize> SmallFloat<BYTES> {
    pub(super) const fn new(format: Format) -> Self {
        let widening = F32_MANTISSA_BITS - format.mantissa_bits();
        let largest = format.largest_magnitude() as i32;
        Self {
            spare_bits: 8 * BYTES as u32 - format.bits(),
            sign: if format.is_signed() { F32_SIGN } else { 0 },
            shift: 32 - format.bits() - widening,
            rebias: power_of_two(format.min_exponent() - 1),
            smallest_normal: f32::from_bits(power_of_two(format.min_exponent()) as u32),
            largest: largest << widening,
            infinity: if format.has_infinity() { (largest + 1) << widening } else { -1 },
            negative_zero_is_nan: format.is_signed() && !format.has_negative_zero(),
            has_nan: format.has_nan(),
        }
    }
}

impl<const BYTES: usize> Decode for SmallFloat<BYTES> {
    const BITS: usize = 8 * BYTES;
    const USUAL_NAN: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, source: &[u8], _: usize) -> Block<S> {
        let mut codes = load_high::<S, BYTES>(simd, source);
        if self.spare_bits != 0 {
            codes = each!(i => codes[i] << self.spare_bits);
        }
        let signs = each!(i => codes[i] & self.sign);
        let fields =
            each!(i => ((codes[i] ^ signs[i]).cast_unsigned() >> self.shift).cast_signed());
        let values = each!(i => {
            // Read as normal, a subnormal x comes out as (x + smallest_normal) / 2. Undoing
            // that lowers exactly those values and no others.
            let as_normal = floats::<S>(fields[i] + self.rebias);
            let undone: Lanes<S> = (as_normal + (as_normal - self.smallest_normal)).bitcast();
            undone.min(as_normal.bitcast::<Lanes<S>>()) | signs[i]
        });
        if !self.has_nan {
            return values;
        }
        if self.negative_zero_is_nan {
            return each!(i => codes[i].simd_eq(F32_SIGN).select(splat(simd, F32_QUIET_NAN), values[i]));
        }
        if !fields[0].max(fields[1]).max(fields[2].max(fields[3])).simd_gt(self.largest).any_true()
        {
            return values;
        }
        each!(i => {
            let infinite = fields[i].simd_eq(self.infinity);
            let special = infinite.select(splat(simd, F32_EXPONENT), splat(simd, F32_QUIET_NAN));
            fields[i].simd_gt(self.largest).select(special | signs[i], values[i])
        })
    }
}
