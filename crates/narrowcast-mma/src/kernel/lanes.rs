//! Arithmetic in lanes that the units share.

use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;

use super::panel::NO_EXPONENT;
use crate::definition::number::power_of_two;

/// An `f64` for each lane of an `f32` vector. It holds every product, term and aligned sum exactly,
/// and NaN and the infinities pass through it as the units define.
#[derive(Clone, Copy)]
pub(super) struct Wide<S: Simd>(pub [S::f64s; 2]);

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Wide<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self([self.0[0].$method(other.0[0]), self.0[1].$method(other.0[1])])
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

/// Applies an expression to both halves of a [`Wide`].
macro_rules! each_half {
    ($wide:expr, |$half:ident| $body:expr) => {{
        let [low, high] = $wide.0;
        Wide::<S>([
            {
                let $half = low;
                $body
            },
            {
                let $half = high;
                $body
            },
        ])
    }};
}
pub(super) use each_half;

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub(super) fn splat(simd: S, value: f64) -> Self {
        Self([S::f64s::splat(simd, value); 2])
    }

    #[inline(always)]
    pub(super) fn new(values: S::f32s) -> Self {
        let (low, high) = values.widen();
        Self([low, high])
    }

    #[inline(always)]
    pub(super) fn from_integers(simd: S, integers: S::i32s) -> Self {
        let mut wide = Self::splat(simd, 0.0);
        for (lane, &integer) in integers.as_slice().iter().enumerate() {
            wide.0[lane / S::f64s::LEN][lane % S::f64s::LEN] = integer.into();
        }
        wide
    }

    /// The exponents must be those of normal `f64`s.
    #[inline(always)]
    pub(super) fn power_of_two(exponents: S::i32s) -> Self {
        let (low, high) = (exponents + 1023).cast_unsigned().widen();
        Self([S::f64s::from_bits(low << 52), S::f64s::from_bits(high << 52)])
    }

    /// The reciprocal of a power of two.
    #[inline(always)]
    pub(super) fn reciprocal(self, simd: S) -> Self {
        let twice_one = S::u64s::splat(simd, 2 * 1_f64.to_bits());
        each_half!(self, |power| S::f64s::from_bits(twice_one - power.to_bits()))
    }

    /// The power of two of the leading bit, kept within these exponents.
    #[inline(always)]
    pub(super) fn leading_power(self, least: i32, greatest: i32) -> Self {
        each_half!(self, |value| {
            let power = S::f64s::from_bits(value.to_bits() & f64::INFINITY.to_bits());
            power.max(power_of_two(least)).min(power_of_two(greatest))
        })
    }

    #[inline(always)]
    pub(super) fn trunc(self) -> Self {
        each_half!(self, |value| value.trunc())
    }

    /// Rounded toward −∞, to a multiple of a power of two.
    #[inline(always)]
    pub(super) fn floor_to(self, simd: S, step: Self) -> Self {
        each_half!(self * step.reciprocal(simd), |steps| steps.floor()) * step
    }

    /// To nearest even.
    #[inline(always)]
    pub(super) fn to_f32(self) -> S::f32s {
        self.0[0].narrow(self.0[1])
    }

    /// The nearest even f16, or an infinity. A zero is +0.
    #[inline(always)]
    pub(super) fn to_f16(self, simd: S) -> S::f32s {
        // The last bit of a sum with this is worth the last bit of the result.
        let anchor = self.leading_power(-14, 16) * Self::splat(simd, 1.5 * power_of_two(52 - 10));
        // What is beyond f16 overflows on the way to the top of `f32` and back.
        let to_top = power_of_two(127 - 15) as f32;
        (self + anchor - anchor).to_f32() * to_top * to_top.recip()
    }
}

/// The exponent that a unit sees in its accumulator, whose smallest normal exponent is `least`.
#[inline(always)]
pub(super) fn exponent_of<S: Simd>(simd: S, values: S::f32s, least: i32) -> S::i32s {
    let leading = (values.abs().to_bits() >> 23).cast_signed() - 127;
    values.simd_eq(0.0).select(S::i32s::splat(simd, NO_EXPONENT), leading.max(least))
}
