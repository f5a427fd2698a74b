//! Operands and products as a unit sees them, and the steps that every unit shares.

use narrowcast::{Cast, Element};

/// `significand` × 2^`place`, or else NaN or an infinity, whose significand is 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub significand: i64,
    pub place: i32,
    /// What the unit aligns by. It is not the leading bit's: a subnormal has its format's least
    /// exponent, and a product has the sum of its factors'.
    pub exponent: i32,
    /// The same number, which tells NaN, the infinities and the zeros apart.
    pub value: f64,
}

impl Number {
    pub(super) const ZERO: Self = Self { significand: 0, place: 0, exponent: 0, value: 0.0 };

    /// Any `f64`, with the exponent of its leading bit.
    #[inline]
    pub(crate) fn exact(value: f64) -> Self {
        if value == 0.0 || !value.is_finite() {
            return Self { value, ..Self::ZERO };
        }
        let field = (value.abs().to_bits() >> 52) as i32;
        let magnitude = value.to_bits() as i64 & ((1 << 52) - 1) | i64::from(field != 0) << 52;
        let place = field.max(1) - 1023 - 52;
        let zeros = magnitude.trailing_zeros();
        Self {
            significand: (if value < 0.0 { -magnitude } else { magnitude }) >> zeros,
            place: place + zeros as i32,
            exponent: place + magnitude.ilog2() as i32,
            value,
        }
    }

    /// A value of a float type.
    pub(crate) fn of(element: Element, value: f64) -> Self {
        let least = element.format().expect("a unit takes only floats").min_exponent();
        let number = Self::exact(value);
        Self { exponent: number.exponent.max(least), ..number }
    }

    /// The exact product.
    pub(super) fn times(self, other: Self) -> Self {
        Self {
            significand: self.significand * other.significand,
            place: self.place + other.place,
            exponent: self.exponent + other.exponent,
            value: self.value * other.value,
        }
    }

    /// A subnormal or a zero becomes +0.
    pub(super) fn flushed(self) -> Self {
        let is_normal = self.value.abs() >= power_of_two(self.exponent) && self.value != 0.0;
        if is_normal || self.value.is_nan() { self } else { Self::ZERO }
    }

    /// How many times 2^`place` this is, rounded toward zero.
    pub(super) fn truncate(self, place: i32) -> i64 {
        self.significand.signum() * shift_down(self.significand.abs(), place - self.place)
    }
}

/// `integer` / 2^`bits`, rounded toward −∞. `bits` may be negative.
pub(super) fn shift_down(integer: i64, bits: i32) -> i64 {
    if bits >= 0 { integer >> bits.min(63) } else { integer.unbounded_shl(bits.unsigned_abs()) }
}

pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The sum of the values that are not finite, if there are any. It is the result of the block.
pub(super) fn special_sum(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.filter(|value| !value.is_finite()).reduce(|sum, value| sum + value)
}

/// The largest exponent of a term that is not zero.
pub(super) fn largest_exponent<'a>(terms: impl Iterator<Item = &'a Number>) -> Option<i32> {
    terms.filter(|term| term.significand != 0).map(|term| term.exponent).max()
}

/// To nearest even.
pub(crate) fn round(value: f64, to: Element) -> f64 {
    to.decode(to.encode(value, Cast::new()))
}
