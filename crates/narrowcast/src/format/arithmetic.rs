//! Arithmetic on values of up to 24 significant bits, with results that are ready to round once.
//!
//! An inexact result has its lowest bit set, which keeps it on the right side of
//! every boundary that rounding asks about.

use super::Magnitude::{Finite, Infinite, Nan, Zero};
use super::{Cast, Exact, Rounding, Unrounded};

const NAN: Exact = Exact::new(false, Nan);

impl Exact {
    #[inline]
    pub(crate) const fn neg(self) -> Self {
        Self::new(!self.negative, self.magnitude)
    }

    /// Also takes a product. `cast` decides only the sign of a sum that cancels.
    #[inline]
    pub(crate) const fn add(self, other: Self, cast: Cast) -> Unrounded {
        let same_sign = self.negative == other.negative;
        let cancelled = Self::new(matches!(cast.rounding, Rounding::TowardNegative), Zero);
        Unrounded::new(match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) => NAN,
            (Infinite, Infinite) if !same_sign => NAN,
            (Zero, Zero) if !same_sign => cancelled,
            (Infinite, _) | (_, Zero) => self,
            (_, Infinite) | (Zero, _) => other,
            (Finite { significand: a, exponent: e }, Finite { significand: b, exponent: f }) => {
                let (negative, exponent, larger, smaller) = if e > f || e == f && a >= b {
                    (self.negative, e, a, b)
                } else {
                    (other.negative, f, b, a)
                };
                // One bit is left free for a carry.
                let larger = (larger as u128) << 63;
                let smaller = (smaller as u128) << 63;
                let gap = e.abs_diff(f);
                let aligned = smaller.unbounded_shr(gap) | (smaller.trailing_zeros() < gap) as u128;
                match if same_sign { larger + aligned } else { larger - aligned } {
                    0 => cancelled,
                    sum => return Unrounded::scaled(negative, sum, exponent - 126),
                }
            }
        })
    }

    /// The product has at most 48 bits, so it is exact too.
    #[inline]
    pub(crate) const fn mul(self, other: Self) -> Self {
        let negative = self.negative != other.negative;
        match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) | (Infinite, Zero) | (Zero, Infinite) => NAN,
            (Infinite, _) | (_, Infinite) => Self::new(negative, Infinite),
            (Zero, _) | (_, Zero) => Self::new(negative, Zero),
            (Finite { significand: a, exponent: e }, Finite { significand: b, exponent: f }) => {
                Self::scaled(negative, (a >> 32) * (b >> 32), e + f - 62)
            }
        }
    }

    #[inline]
    pub(crate) const fn div(self, other: Self) -> Unrounded {
        let negative = self.negative != other.negative;
        Unrounded::new(match (self.magnitude, other.magnitude) {
            (Nan, _) | (_, Nan) | (Infinite, Infinite) | (Zero, Zero) => NAN,
            (Infinite, _) | (_, Zero) => Self::new(negative, Infinite),
            (Zero, _) | (_, Infinite) => Self::new(negative, Zero),
            (Finite { significand: a, exponent: e }, Finite { significand: b, exponent: f }) => {
                // The quotient has at least 40 bits: enough for stochastic rounding too.
                let divisor = b >> 40;
                Self::scaled(negative, (a / divisor) | (a % divisor != 0) as u64, e - f - 40)
            }
        })
    }

    #[inline]
    pub(crate) const fn sqrt(self) -> Unrounded {
        Unrounded::new(match self.magnitude {
            Zero => self,
            Infinite if !self.negative => self,
            Finite { significand, exponent } if !self.negative => {
                let square = (significand as u128) << (63 + (exponent & 1));
                let root = square.isqrt();
                Self::scaled(
                    false,
                    root as u64 | (root * root != square) as u64,
                    (exponent >> 1) - 63,
                )
            }
            _ => NAN,
        })
    }
}
