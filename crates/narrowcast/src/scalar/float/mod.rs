//! The float types. Each submodule gives them one group of members, from a macro that expands
//! here and so uses this module's imports.

mod arithmetic;
mod bits;
mod compare;
mod constants;
mod convert;
mod text;

use core::borrow::Borrow;
use core::cmp::Ordering;
use core::f64::consts;
use core::num::FpCategory;
use core::str::FromStr;
use core::{fmt, iter, ops};

use bits::{no_spare_bits, spare_bits};
use constants::{infinity, nan, negative_zero, sign, zero};
use convert::from_bytes;

use super::storage::PlainData;
use super::{Numeric, Packable, Scalar};
use crate::format::{Exact, Magnitude, Operator};
use crate::{Cast, Element, Error, Format};

/// After a type come the groups of members that only some formats have.
macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident($storage:ident): $($group:ident)*;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[cfg_attr(feature = "zerocopy", derive(zerocopy::Immutable, zerocopy::IntoBytes, zerocopy::KnownLayout))]
        #[repr(transparent)]
        pub struct $name($storage);

        impl $name {
            /// The format, from which all else about this type is derived.
            pub const FORMAT: Format = Format::$name;
        }

        // SAFETY: a transparent wrapper of an unsigned integer.
        unsafe impl PlainData for $name {}

        // SAFETY: all zero bits are a code of every format.
        unsafe impl bytemuck::Zeroable for $name {}

        impl Scalar for $name {
            const ELEMENT: Element = Element::$name;
        }

        convert::members!($name);
        bits::members!($name, $storage);
        compare::members!($name, $storage);
        arithmetic::members!($name);
        constants::members!($name);
        text::members!($name, $storage);
        packable!($name, $storage);
        $($group!($name, $storage);)*
    )*};
}

macro_rules! packable {
    ($name:ident, u8) => {
        impl Packable for $name {}
    };
    ($name:ident, $wider:ident) => {};
}

floats! {
    /// `float16`: IEEE 754 half precision, with the layout of CUDA's `__half`.
    ///
    /// ```
    /// use narrowcast::{Cast, F16, Rounding};
    ///
    /// let x = F16::from_f32(0.1);
    /// assert_eq!((x.to_bits(), x.exponent(), x.mantissa()), (0x2E66, -4, 0x266));
    /// assert_eq!((x + x).to_string(), "0.2");
    ///
    /// let truncate = Cast::new().rounding(Rounding::TowardZero);
    /// assert_eq!(F16::from_u32_with(2051, truncate).to_f32(), 2050.0);
    /// ```
    #[doc(alias("half_t", "half", "f16", "float16"))]
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F16(u16): sign zero negative_zero nan infinity no_spare_bits from_bytes;
    /// `bfloat16`: the range of an `f32` with 8 bits of precision.
    ///
    /// ```
    /// use narrowcast::BF16;
    ///
    /// // Adding one at a time would stall at 256.
    /// let sum: BF16 = [BF16::ONE; 1000].iter().sum();
    /// assert_eq!(sum.to_f32(), 1000.0);
    /// ```
    #[doc(alias("bfloat16_t", "bf16", "bfloat16"))]
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    BF16(u16): sign zero negative_zero nan infinity no_spare_bits from_bytes;
    /// `tf32`: the range of an `f32` with 11 bits of precision, stored as an `f32`.
    ///
    /// ```
    /// use narrowcast::TF32;
    ///
    /// assert_eq!(TF32::PI.to_bits(), 0x4049_0000);
    /// assert_eq!(f32::from_bits(TF32::PI.to_bits()), 3.140625);
    /// ```
    #[doc(alias("tfloat32_t", "tf32"))]
    TF32(u32): sign zero negative_zero nan infinity spare_bits from_bytes;
    /// `float8_e3m4`: up to 15.5, with infinities and NaNs as in IEEE 754.
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E3M4(u8): sign zero negative_zero nan infinity no_spare_bits;
    /// `float8_e4m3`: up to 240, with infinities and NaNs as in IEEE 754.
    ///
    /// The "E4M3" of PTX, safetensors and the OCP specification is [`F8E4M3FN`], not this.
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E4M3(u8): sign zero negative_zero nan infinity no_spare_bits;
    /// `float8_e4m3b11fnuz`: up to 30, with one NaN, one zero and no infinity.
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E4M3B11FNUZ(u8): sign zero nan no_spare_bits;
    /// `float8_e4m3fn`: the usual FP8 for weights. Up to 448, with NaN and no infinity.
    ///
    /// ```
    /// use narrowcast::F8E4M3FN;
    ///
    /// assert_eq!(F8E4M3FN::from_f32(464.0), F8E4M3FN::MAX);
    /// assert!(F8E4M3FN::from_f32(465.0).is_nan());
    /// assert_eq!("0.3".parse::<F8E4M3FN>()?.to_f32(), 0.3125);
    /// # Ok::<(), narrowcast::Error>(())
    /// ```
    #[doc(alias("float_e4m3_t", "e4m3", "fp8"))]
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E4M3FN(u8): sign zero negative_zero nan no_spare_bits;
    /// `float8_e4m3fnuz`: up to 240, with one NaN, one zero and no infinity.
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E4M3FNUZ(u8): sign zero nan no_spare_bits;
    /// `float8_e5m2`: the upper half of an [`F16`]. Up to 57344, with infinities and NaNs.
    #[doc(alias("float_e5m2_t", "e5m2"))]
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E5M2(u8): sign zero negative_zero nan infinity no_spare_bits;
    /// `float8_e5m2fnuz`: up to 57344, with one NaN, one zero and no infinity.
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E5M2FNUZ(u8): sign zero nan no_spare_bits;
    /// `float8_e5m3fnu`: an unsigned scale of up to 114688, with one NaN and no infinity.
    #[doc(alias = "ue5m3")]
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E5M3FNU(u8): zero nan no_spare_bits;
    /// `float8_e8m0fnu`: the scale of an MX block. A power of two from 2<sup>-127</sup> to
    /// 2<sup>127</sup>, or NaN; it has no sign and no zero.
    ///
    /// ```
    /// use narrowcast::{Cast, F8E8M0FNU, Rounding};
    ///
    /// let down = Cast::new().rounding(Rounding::TowardZero);
    /// assert_eq!(F8E8M0FNU::from_f32_with(1000.0, down).exponent(), 9);
    /// ```
    #[doc(alias("float_ue8m0_t", "ue8m0", "e8m0"))]
    #[cfg_attr(feature = "zerocopy", derive(zerocopy::FromBytes))]
    F8E8M0FNU(u8): nan no_spare_bits;
    /// `float6_e2m3fn`: up to 7.5, all finite, in the low six bits of a byte.
    #[doc(alias("float_e2m3_t", "e2m3"))]
    F6E2M3FN(u8): sign zero negative_zero spare_bits;
    /// `float6_e3m2fn`: up to 28, all finite, in the low six bits of a byte.
    #[doc(alias("float_e3m2_t", "e3m2"))]
    F6E3M2FN(u8): sign zero negative_zero spare_bits;
    /// `float4_e2m1fn`: ±0, 0.5, 1, 1.5, 2, 3, 4 and 6, in the low four bits of a byte.
    ///
    /// ```
    /// use narrowcast::F4E2M1FN;
    ///
    /// assert_eq!(F4E2M1FN::from_f32(2.5).to_f32(), 2.0);
    /// assert_eq!(F4E2M1FN::from_f32(f32::INFINITY), F4E2M1FN::MAX);
    /// ```
    #[doc(alias("float_e2m1_t", "e2m1", "fp4"))]
    F4E2M1FN(u8): sign zero negative_zero spare_bits;
}
