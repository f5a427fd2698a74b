//! A sum of products without error, in one very long integer.

use narrowcast::Element;

use super::number::{Number, power_of_two, round};

/// `c + Σ a × b`, rounded once to nearest even. A sum of exactly zero is +0.
pub(crate) fn dot(pairs: impl Iterator<Item = [f64; 2]>, c: f64, to: Element) -> f64 {
    let mut sum = LongSum([0; DIGITS]);
    let mut special = 0.0;
    for [a, b] in pairs.chain([[c, 1.0]]) {
        if a.is_finite() && b.is_finite() {
            sum.add_product(Number::exact(a), Number::exact(b));
        } else {
            special += a * b;
        }
    }
    if special == 0.0 { round(sum.round_to_odd(), to) } else { special }
}

/// The place of the square of the smallest `f64`.
const LOWEST_PLACE: i32 = -2 * 1074;
const DIGIT_BITS: u32 = 32;
/// Enough for 2^64 squares of the largest `f64`.
const DIGITS: usize = (2 * 1024 + 64 - LOWEST_PLACE) as usize / DIGIT_BITS as usize + 1;

/// Little-endian digits. Each has room for 2^40 additions, so carries can wait until the end.
struct LongSum([i128; DIGITS]);

impl LongSum {
    fn add_product(&mut self, a: Number, b: Number) {
        let product = i128::from(a.significand) * i128::from(b.significand);
        self.add(product & ((1 << 53) - 1), a.place + b.place);
        self.add(product >> 53, a.place + b.place + 53);
    }

    fn add(&mut self, integer: i128, place: i32) {
        let bit = (place - LOWEST_PLACE) as u32;
        self.0[(bit / DIGIT_BITS) as usize] += integer << (bit % DIGIT_BITS);
    }

    /// The digits of `sign` times the sum, unless that is negative.
    fn carried(&self, sign: i128) -> Option<[u32; DIGITS]> {
        let mut carry = 0;
        let digits = self.0.map(|digit| {
            let sum = carry + sign * digit;
            carry = sum >> DIGIT_BITS;
            sum as u32
        });
        (carry >= 0).then_some(digits)
    }

    /// At least 33 leading bits, whose last is set if any were dropped. An `f32` rounds as the sum would.
    fn round_to_odd(&self) -> f64 {
        let (sign, digits) = match self.carried(1) {
            Some(digits) => (1.0, digits),
            None => (-1.0, self.carried(-1).expect("the negation of a negative sum is positive")),
        };
        let top = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).max(1);
        let leading = u64::from(digits[top]) << DIGIT_BITS | u64::from(digits[top - 1]);
        let excess = 11_u32.saturating_sub(leading.leading_zeros());
        let is_inexact =
            leading & ((1 << excess) - 1) != 0 || digits[..top - 1].iter().any(|&digit| digit != 0);
        let place = LOWEST_PLACE + ((top as u32 - 1) * DIGIT_BITS + excess) as i32;
        // Far outside the range of an `f32`, any place gives the same result.
        sign * (leading >> excess | u64::from(is_inexact)) as f64
            * power_of_two(place.clamp(-900, 900))
    }
}
