use super::{Cast, Exact, Magnitude, low_mask};
use crate::Error;

/// Which codes of a float format are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Specials {
    /// As in IEEE 754: the top exponent holds the infinities and the NaNs.
    Ieee,
    /// No infinity. NaN has every exponent and mantissa bit set, as in e4m3fn.
    NanAllOnes,
    /// No infinity and no negative zero, whose code is the only NaN, as in e4m3fnuz.
    NanNegativeZero,
    /// Every code is a finite number, as in FP6 and FP4.
    None,
}

/// A binary floating-point format, described as data.
///
/// The built-in formats are constants. [`new`](Self::new), [`unsigned`](Self::unsigned) and
/// [`powers_of_two`](Self::powers_of_two) describe others, at compile time or at run time.
/// To convert whole buffers of one, give it to a [`Converter`](crate::Converter).
///
/// ```
/// use narrowcast::{Cast, Format, Specials};
///
/// // Five bits: a sign, two of exponent with bias 1, two of mantissa.
/// let e2m2 = Format::new(2, 2, 1, Specials::None)?;
/// let code = e2m2.encode(2.6, Cast::new());
/// assert_eq!(code, 0b0_10_01);
/// assert_eq!(e2m2.decode(code), 2.5);
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub(super) signed: bool,
    pub(super) exponent_bits: u8,
    pub(super) mantissa_bits: u8,
    pub(super) padding_bits: u8,
    pub(super) bias: i32,
    pub(super) specials: Specials,
    /// Whether exponent field 0 holds zero and the subnormals, rather than one more binade.
    pub(super) has_zero: bool,
}

/// Describing a format.
impl Format {
    /// A format with a sign bit and subnormals.
    ///
    /// # Errors
    ///
    /// The format must fit 32 bits, have at least one normal number and the codes that
    /// `specials` needs, and hold no value that an `f64` cannot.
    pub const fn new(
        exponent_bits: u32,
        mantissa_bits: u32,
        bias: i32,
        specials: Specials,
    ) -> Result<Self, Error> {
        Self::checked(true, exponent_bits, mantissa_bits, bias, specials, true)
    }

    /// A format with subnormals and no sign bit, like e5m3fnu.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub const fn unsigned(
        exponent_bits: u32,
        mantissa_bits: u32,
        bias: i32,
        specials: Specials,
    ) -> Result<Self, Error> {
        Self::checked(false, exponent_bits, mantissa_bits, bias, specials, true)
    }

    /// A scale format like e8m0fnu: code `c` is 2<sup>`c` - `bias`</sup>, and the last code is
    /// NaN. It has no sign and no zero.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub const fn powers_of_two(exponent_bits: u32, bias: i32) -> Result<Self, Error> {
        Self::checked(false, exponent_bits, 0, bias, Specials::NanAllOnes, false)
    }

    const fn checked(
        signed: bool,
        exponent_bits: u32,
        mantissa_bits: u32,
        bias: i32,
        specials: Specials,
        has_zero: bool,
    ) -> Result<Self, Error> {
        const OUTSIDE_F64: &str = "every value of a format must fit an f64 exactly; \
                                   use fewer exponent bits or another bias";
        if signed as u64 + exponent_bits as u64 + mantissa_bits as u64 > 32 {
            return Err(Error::invalid("a custom format has at most 32 bits"));
        }
        if exponent_bits == 0 {
            return Err(Error::invalid("a format needs at least one exponent bit"));
        }
        // These loose bounds keep the exact check below from overflowing.
        if exponent_bits > 16 || bias.unsigned_abs() > 1 << 16 {
            return Err(Error::invalid(OUTSIDE_F64));
        }
        let format = Self {
            signed,
            exponent_bits: exponent_bits as u8,
            mantissa_bits: mantissa_bits as u8,
            padding_bits: 0,
            bias,
            specials,
            has_zero,
        };
        Err(Error::invalid(if matches!(specials, Specials::Ieee) && mantissa_bits == 0 {
            "an IEEE-style format needs a mantissa bit, to tell NaN from infinity"
        } else if matches!(specials, Specials::NanNegativeZero) && !signed {
            "a format without a sign has no negative zero to use as NaN"
        } else if format.largest_magnitude() < format.smallest_normal_magnitude() {
            "the special codes leave this format no normal number; add an exponent bit"
        } else if !format.fits_in(Self::F64) {
            OUTSIDE_F64
        } else {
            return Ok(format);
        }))
    }

    /// Whether a code has a sign bit.
    #[inline]
    pub const fn is_signed(self) -> bool {
        self.signed
    }

    /// The width of the exponent field.
    #[inline]
    pub const fn exponent_bits(self) -> u32 {
        self.exponent_bits as u32
    }

    /// The width of the mantissa field, without the implicit leading bit.
    #[inline]
    pub const fn mantissa_bits(self) -> u32 {
        self.mantissa_bits as u32
    }

    /// How many zero bits are stored below the mantissa: 13 for tf32, and 0 for all others.
    #[inline]
    pub const fn padding_bits(self) -> u32 {
        self.padding_bits as u32
    }

    /// The width of a code, padding included.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.signed as u32 + self.magnitude_bits() + self.padding_bits()
    }

    /// What is subtracted from the exponent field to give the exponent.
    #[inline]
    pub const fn bias(self) -> i32 {
        self.bias
    }

    /// Which codes are not finite numbers.
    #[inline]
    pub const fn specials(self) -> Specials {
        self.specials
    }

    /// Whether the format holds infinity.
    #[inline]
    pub const fn has_infinity(self) -> bool {
        matches!(self.specials, Specials::Ieee)
    }

    /// Whether the format holds NaN.
    #[inline]
    pub const fn has_nan(self) -> bool {
        !matches!(self.specials, Specials::None)
    }

    /// Whether the format holds zero.
    #[inline]
    pub const fn has_zero(self) -> bool {
        self.has_zero
    }

    /// Whether the format holds a zero of each sign.
    #[inline]
    pub const fn has_negative_zero(self) -> bool {
        self.signed && !matches!(self.specials, Specials::NanNegativeZero)
    }

    /// The exponent of the smallest normal number.
    #[inline]
    pub const fn min_exponent(self) -> i32 {
        self.has_zero as i32 - self.bias
    }

    /// The exponent of the largest finite number.
    #[inline]
    pub const fn max_exponent(self) -> i32 {
        (self.largest_magnitude() >> self.mantissa_bits) as i32 - self.bias
    }

    /// Whether `wider` has at least this format's precision and range.
    pub(crate) const fn fits_in(self, wider: Self) -> bool {
        self.mantissa_bits <= wider.mantissa_bits
            && self.max_exponent() <= wider.max_exponent()
            && self.smallest_step() >= wider.smallest_step()
    }

    /// The exponent of the smallest value above zero.
    #[inline]
    pub(crate) const fn smallest_step(self) -> i32 {
        self.min_exponent() - self.mantissa_bits as i32
    }
}

/// Codes. A code's *magnitude* is its exponent and mantissa fields, which count up with the
/// absolute value.
impl Format {
    /// The code of `value`, rounded once.
    #[inline]
    pub const fn encode(self, value: f64, cast: Cast) -> u64 {
        self.round(Self::F64.exact(value.to_bits()), cast).code
    }

    /// The exact value of `code`. Bits that are not part of the format are ignored.
    #[inline]
    pub const fn decode(self, code: u64) -> f64 {
        f64::from_bits(Self::F64.encode_exact(self.exact(code)))
    }

    #[inline(always)]
    pub(crate) const fn encode_exact(self, value: Exact) -> u64 {
        self.round(value, Cast::new()).code
    }

    #[inline(always)]
    pub(crate) const fn exact(self, code: u64) -> Exact {
        let negative = code & self.sign_mask() != 0;
        let magnitude = self.magnitude(code);
        if magnitude > self.largest_magnitude() {
            let infinite = self.has_infinity() && magnitude == self.largest_magnitude() + 1;
            return Exact::new(
                negative,
                if infinite { Magnitude::Infinite } else { Magnitude::Nan },
            );
        }
        let mantissa = magnitude & low_mask(self.mantissa_bits());
        if magnitude >= self.smallest_normal_magnitude() {
            let significand = 1 << 63 | mantissa << (63 - self.mantissa_bits);
            let exponent = (magnitude >> self.mantissa_bits) as i32 - self.bias;
            Exact::new(negative, Magnitude::Finite { significand, exponent })
        } else if negative && mantissa == 0 && !self.has_negative_zero() {
            // The sign bit is what makes this code NaN, so it is no sign.
            Exact::new(false, Magnitude::Nan)
        } else {
            Exact::scaled(negative, mantissa, self.smallest_step())
        }
    }

    /// The code with this sign and magnitude, dropping a sign that the format cannot give it.
    #[inline(always)]
    pub(crate) const fn code(self, negative: bool, magnitude: u64) -> u64 {
        let negative = negative && (magnitude != 0 || self.has_negative_zero());
        magnitude << self.padding_bits | if negative { self.sign_mask() } else { 0 }
    }

    #[inline(always)]
    pub(crate) const fn magnitude(self, code: u64) -> u64 {
        (code >> self.padding_bits) & low_mask(self.magnitude_bits())
    }

    #[inline(always)]
    pub(crate) const fn magnitude_bits(self) -> u32 {
        self.exponent_bits() + self.mantissa_bits()
    }

    /// The sign bit, or 0 where there is none.
    #[inline(always)]
    pub(crate) const fn sign_mask(self) -> u64 {
        (self.signed as u64) << (self.bits() - 1)
    }

    /// The bits that a code may have set.
    #[inline(always)]
    pub(crate) const fn code_mask(self) -> u64 {
        low_mask(self.bits()) & !low_mask(self.padding_bits())
    }

    #[inline(always)]
    pub(crate) const fn smallest_normal_magnitude(self) -> u64 {
        (self.has_zero as u64) << self.mantissa_bits
    }

    #[inline(always)]
    pub(crate) const fn largest_magnitude(self) -> u64 {
        low_mask(self.magnitude_bits())
            - match self.specials {
                Specials::Ieee => 1 << self.mantissa_bits,
                Specials::NanAllOnes => 1,
                Specials::NanNegativeZero | Specials::None => 0,
            }
    }

    #[inline(always)]
    pub(crate) const fn infinity_code(self, negative: bool) -> Option<u64> {
        if self.has_infinity() {
            Some(self.code(negative, self.largest_magnitude() + 1))
        } else {
            None
        }
    }

    /// The usual quiet NaN.
    #[inline(always)]
    pub(crate) const fn nan_code(self, negative: bool) -> Option<u64> {
        let first_special = self.largest_magnitude() + 1;
        match self.specials {
            Specials::Ieee => {
                Some(self.code(negative, first_special | 1 << (self.mantissa_bits - 1)))
            }
            Specials::NanAllOnes => Some(self.code(negative, first_special)),
            Specials::NanNegativeZero => Some(self.sign_mask()),
            Specials::None => None,
        }
    }
}
