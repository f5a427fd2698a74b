//! The order of a type's codes.

use super::{Element, Format, Kind, Magnitude};

impl Element {
    /// [`ulp_distance`](crate::ulp_distance) between two codes. Their spare bits are ignored.
    #[inline]
    pub const fn ulp_distance(self, a: u64, b: u64) -> u64 {
        match (self.steps_from_zero(a), self.steps_from_zero(b)) {
            (Some(a), Some(b)) => a.abs_diff(b) as u64,
            (None, None) => 0,
            _ => u64::MAX,
        }
    }

    /// `None` for a NaN.
    #[inline(always)]
    const fn steps_from_zero(self, code: u64) -> Option<i128> {
        let value = self.exact(code);
        let steps = match (value.magnitude, self.0) {
            (Magnitude::Nan, _) => return None,
            (_, Kind::Float(format)) => format.magnitude(code),
            (_, Kind::Int(integer)) => integer.code(value.negative, code),
        } as i128;
        Some(if value.negative { -steps } else { steps })
    }
}

impl Format {
    /// The code of the least value greater than that of `code`. A NaN stays as it is, and so does
    /// the greatest value, whether that is infinity or finite.
    #[inline]
    pub const fn next_up(self, code: u64) -> u64 {
        self.step(code, false)
    }

    /// The code of the greatest value less than that of `code`. A NaN stays as it is, and so does
    /// the least value.
    #[inline]
    pub const fn next_down(self, code: u64) -> u64 {
        self.step(code, true)
    }

    #[inline]
    const fn step(self, code: u64, down: bool) -> u64 {
        let value = self.exact(code);
        let magnitude = self.magnitude(code);
        let farthest = self.largest_magnitude() + self.has_infinity() as u64;
        match value.magnitude {
            Magnitude::Nan => code & self.code_mask(),
            _ if magnitude == 0 && down && !self.is_signed() => 0,
            Magnitude::Zero => self.code(down, 1),
            _ if value.negative != down => self.code(value.negative, magnitude - 1),
            _ => self.code(down, magnitude + (magnitude < farthest) as u64),
        }
    }

    /// The code of infinity, or else of the largest number.
    pub(crate) const fn greatest_code(self) -> u64 {
        self.code(false, self.largest_magnitude() + self.has_infinity() as u64)
    }

    /// A number that sorts codes as IEEE 754's `totalOrder` does.
    #[inline]
    pub(crate) const fn rank(self, code: u64) -> i64 {
        let value = self.exact(code);
        let magnitude = self.magnitude(code) as i64;
        match value.magnitude {
            Magnitude::Nan if magnitude == 0 => i64::MAX,
            _ if value.negative => -1 - magnitude,
            _ => magnitude,
        }
    }
}
