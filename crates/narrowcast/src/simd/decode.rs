//! Reads a quad of codes as `f32` values.

use fearless_simd::prelude::*;

use super::isa;
use super::lanes::*;
use crate::Format;
use crate::format::IntFormat;

/// Reads codes as `f32` values, exactly.
pub(crate) trait Decode: Copy {
    /// The space that one element takes.
    const BITS: usize;
    /// Whether every NaN comes out as the usual quiet one. Otherwise it has any payload.
    const USUAL_NAN: bool = false;

    /// Whether [`decode`](Self::decode) is right for these codes.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, _: S, _source: &[u8]) -> bool {
        true
    }

    /// `source` holds one quad.
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S>;
}

/// Loads items of 1 or 2 bytes into the top of each lane, where a sign bit is in place and
/// spare bits are one shift from gone.
#[cfg_attr(not(unoptimised), inline(always))]
fn load_high<S: Simd, const BYTES: usize>(simd: S, source: &[u8]) -> Quad<S> {
    let (low, high): (S::u16s, S::u16s) = match BYTES {
        1 => load::<S, S::u8s>(simd, source, 0).widen(),
        _ => (load(simd, source, 0), load(simd, source, 1)),
    };
    let ((a, b), (c, d)) = (low.widen(), high.widen());
    each!(i => [a, b, c, d][i].cast_signed() << (32 - 8 * BYTES as u32))
}

/// tf32, which is an `f32` once its padding is cleared.
#[derive(Clone, Copy)]
pub(crate) struct Tensor32;

impl Decode for Tensor32 {
    const BITS: usize = 32;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        each!(i => load::<S, Lanes<S>>(simd, source, i) & Format::TF32.code_mask() as i32)
    }
}

/// e8m0, whose code is an `f32`'s exponent field but for the first and the last.
#[derive(Clone, Copy)]
pub(crate) struct Exponent;

impl Decode for Exponent {
    const BITS: usize = 8;
    const USUAL_NAN: bool = true;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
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
pub(crate) struct Double<const TO_ODD: bool>;

/// Rounds ties to even, for a target of `f32`.
pub(crate) type NearestDouble = Double<false>;
/// Rounds to odd, so that rounding again to a format at least two bits narrower gives what rounding
/// once would.
pub(crate) type OddDouble = Double<true>;

impl<const TO_ODD: bool> Decode for Double<TO_ODD> {
    const BITS: usize = 64;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        each!(i => {
            let low: S::f64s = load(simd, source, 2 * i);
            let high: S::f64s = load(simd, source, 2 * i + 1);
            let nearest = low.narrow(high);
            let mut bits: Lanes<S> = nearest.bitcast();
            if TO_ODD {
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
pub(crate) struct Integer<const BYTES: usize>(pub IntFormat);

impl<const BYTES: usize> Decode for Integer<BYTES> {
    const BITS: usize = 8 * BYTES;
    const USUAL_NAN: bool = true;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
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
pub(crate) struct SmallFloat<const BYTES: usize> {
    spare_bits: u32,
    /// `F32_SIGN`, or 0 for an unsigned format.
    sign: i32,
    /// From the top of a lane to where an `f32` has the same fields.
    shift: u32,
    rebias: i32,
    smallest_normal: f32,
    /// The largest finite magnitude, as [`fields`](Self::fields) would give it.
    largest: i32,
    /// The same for infinity, or -1 if the format has none.
    infinity: i32,
    /// Whether a code of `F32_SIGN` is NaN.
    negative_zero_is_nan: bool,
    has_nan: bool,
}

impl<const BYTES: usize> SmallFloat<BYTES> {
    pub(crate) const fn new(format: Format) -> Self {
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

    /// The values of codes that lie at the top of their lanes.
    #[cfg_attr(not(unoptimised), inline(always))]
    pub(crate) fn value<S: Simd>(&self, simd: S, codes: Lanes<S>) -> Lanes<S> {
        self.mend(simd, codes, self.finite_value::<S>(codes))
    }

    /// The exponent and the mantissa, where an `f32` has them.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn fields<S: Simd>(&self, codes: Lanes<S>) -> Lanes<S> {
        ((codes & !self.sign).cast_unsigned() >> self.shift).cast_signed()
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn finite_value<S: Simd>(&self, codes: Lanes<S>) -> Lanes<S> {
        // Read as normal, a subnormal x comes out as (x + smallest_normal) / 2. Undoing that lowers
        // exactly those values and no others.
        let as_normal = floats::<S>(self.fields::<S>(codes) + self.rebias);
        let undone: Lanes<S> = (as_normal + (as_normal - self.smallest_normal)).bitcast();
        undone.min(as_normal.bitcast::<Lanes<S>>()) | codes & self.sign
    }

    /// Puts NaN and infinity in their places among `values`.
    #[cfg_attr(not(unoptimised), inline(always))]
    fn mend<S: Simd>(&self, simd: S, codes: Lanes<S>, values: Lanes<S>) -> Lanes<S> {
        let nan = splat(simd, F32_QUIET_NAN);
        if self.negative_zero_is_nan {
            return codes.simd_eq(F32_SIGN).select(nan, values);
        }
        let fields = self.fields::<S>(codes);
        let special = fields.simd_eq(self.infinity).select(splat(simd, F32_EXPONENT), nan);
        fields.simd_gt(self.largest).select(special | codes & self.sign, values)
    }
}

impl<const BYTES: usize> Decode for SmallFloat<BYTES> {
    const BITS: usize = 8 * BYTES;
    const USUAL_NAN: bool = true;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        let mut codes = load_high::<S, BYTES>(simd, source);
        if self.spare_bits != 0 {
            codes = each!(i => codes[i] << self.spare_bits);
        }
        let values = each!(i => self.finite_value::<S>(codes[i]));
        let [a, b, c, d] = each!(i => self.fields::<S>(codes[i]));
        if self.negative_zero_is_nan
            || self.has_nan && a.max(b).max(c.max(d)).simd_gt(self.largest).any_true()
        {
            each!(i => self.mend(simd, codes[i], values[i]))
        } else {
            values
        }
    }
}
