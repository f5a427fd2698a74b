//! Reads a decimal string as an exact value. Going through an `f64` would round twice.

use core::cmp::Ordering;

use super::{Cast, Element, Exact, Magnitude, Unrounded};
use crate::Error;

/// No boundary between two roundings, in any format, has more significant digits.
const MAX_DIGITS: i64 = 800;

/// Every format's range lies within this power of ten, in both directions.
const MAX_POWER: i64 = 400;

impl Element {
    /// The code of a decimal number, rounded once. The grammar is that of `f64`'s `FromStr`.
    ///
    /// ```
    /// use narrowcast::{Cast, Element};
    ///
    /// // Just above the tie between 1 and 1.125. As an f64 it would be the tie, and go down.
    /// let code = Element::F8E4M3FN.parse("1.06250000000000000001", Cast::new())?;
    /// assert_eq!(Element::F8E4M3FN.decode(code), 1.125);
    /// # Ok::<(), narrowcast::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `text` is not a number.
    pub fn parse(self, text: &str, cast: Cast) -> Result<u64, Error> {
        Ok(self.round_result(Unrounded::parse(text)?, cast).code)
    }
}

impl Unrounded {
    fn parse(text: &str) -> Result<Self, Error> {
        let approximate: f64 = text
            .parse()
            .map_err(|_| Error::invalid("not a decimal number, such as 1.5, -2e-3, inf or nan"))?;
        let negative = text.starts_with('-');
        if text.ends_with(char::is_alphabetic) {
            let magnitude = if approximate.is_nan() { Magnitude::Nan } else { Magnitude::Infinite };
            return Ok(Self::new(Exact::new(negative, magnitude)));
        }

        let unsigned = text.trim_start_matches(['+', '-']);
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        // Only a number too large for `i64` fails here.
        let power =
            power.parse().unwrap_or(if power.starts_with('-') { i64::MIN } else { i64::MAX });
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut digits = whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0');
        let significant = digits.clone().count() as i64;
        if significant == 0 {
            return Ok(Self::new(Exact::new(negative, Magnitude::Zero)));
        }

        // The value is 0.digits × 10^power.
        let power =
            power.saturating_add(significant - fraction.len() as i64).clamp(-MAX_POWER, MAX_POWER);
        let mut numerator = Natural::new(0);
        for digit in digits.by_ref().take(MAX_DIGITS as usize) {
            numerator.multiply_add(10, (digit - b'0').into());
        }
        let truncated = digits.any(|digit| digit != b'0');
        let power = (power - significant.min(MAX_DIGITS)) as i32;
        Ok(Self::from_decimal(negative, numerator, power, truncated))
    }

    /// `digits` × 10^`power`, where neither is far outside the range of `f64`.
    pub(super) fn from_short_decimal(digits: u64, power: i32) -> Self {
        Self::from_decimal(false, Natural::new(digits), power, false)
    }

    /// ±`numerator` × 10^`power`, and a little more if `truncated`, by long division.
    fn from_decimal(negative: bool, mut numerator: Natural, power: i32, truncated: bool) -> Self {
        let mut denominator = Natural::new(1);
        let scaled = if power < 0 { &mut denominator } else { &mut numerator };
        scaled.multiply_by_power(5, power.unsigned_abs());

        let excess = numerator.bits() - denominator.bits();
        let shorter = if excess < 0 { &mut numerator } else { &mut denominator };
        shorter.multiply_by_power(2, excess.unsigned_abs());

        // Now the ratio is between 1/2 and 2, and 96 bits of it leave a fraction
        // below even a 64-bit integer.
        let mut quotient = 0;
        for _ in 0..=96 {
            let fits = numerator.compare(&denominator).is_ge();
            if fits {
                numerator.subtract(&denominator);
            }
            quotient = quotient << 1 | u128::from(fits);
            numerator.multiply_add(2, 0);
        }
        let inexact = truncated || numerator.len > 0;
        Self::scaled(negative, quotient << 1 | u128::from(inexact), power + excess - 97)
    }
}

/// Just enough of a big integer for the division, without an allocator.
struct Natural {
    /// Least significant first. The largest number here, 2 × 5^1200, needs 44.
    limbs: [u64; 45],
    /// The limbs from here on are zero, and the one before is not.
    len: usize,
}

impl Natural {
    fn new(value: u64) -> Self {
        let mut natural = Self { limbs: [0; _], len: 0 };
        natural.multiply_add(1, value);
        natural
    }

    fn bits(&self) -> i32 {
        self.limbs[..self.len]
            .last()
            .map_or(0, |top| 64 * self.len as i32 - top.leading_zeros() as i32)
    }

    fn multiply_add(&mut self, factor: u64, mut carry: u64) {
        for limb in &mut self.limbs[..self.len] {
            (*limb, carry) = limb.carrying_mul(factor, carry);
        }
        if carry != 0 {
            self.limbs[self.len] = carry;
            self.len += 1;
        }
    }

    fn multiply_by_power(&mut self, base: u64, power: u32) {
        let stride = u64::MAX.ilog(base);
        (0..power / stride).for_each(|_| self.multiply_add(base.pow(stride), 0));
        self.multiply_add(base.pow(power % stride), 0);
    }

    fn compare(&self, other: &Self) -> Ordering {
        let len = self.len.max(other.len);
        self.limbs[..len].iter().rev().cmp(other.limbs[..len].iter().rev())
    }

    /// `other` is not greater.
    fn subtract(&mut self, other: &Self) {
        let mut borrow = false;
        for (limb, &taken) in self.limbs[..self.len].iter_mut().zip(&other.limbs) {
            (*limb, borrow) = limb.borrowing_sub(taken, borrow);
        }
        self.len =
            self.limbs[..self.len].iter().rposition(|&limb| limb != 0).map_or(0, |top| top + 1);
    }
}
