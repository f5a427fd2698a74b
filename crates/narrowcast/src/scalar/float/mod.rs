//! The float types. Each submodule gives all of them one group of members.

mod bits;
mod convert;

use super::Scalar;
use super::storage::Plain;
use crate::{Element, Format};

macro_rules! floats {
    ($($(#[$doc:meta])* $name:ident($storage:ident);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($storage);

        impl $name {
            /// The format, from which all else about this type is derived.
            pub const FORMAT: Format = Format::$name;
        }

        // SAFETY: a transparent wrapper of an unsigned integer.
        unsafe impl Plain for $name {}

        impl Scalar for $name {
            const ELEMENT: Element = Element::$name;
        }

        bits::members!($name, $storage);
        convert::members!($name, $storage);
    )*};
}

floats! {
    /// `float16`: IEEE 754 half precision, with the layout of CUDA's `__half`.
    #[doc(alias("half_t", "half", "f16", "float16"))]
    F16(u16);
    /// `bfloat16`: the range of an `f32` with 8 bits of precision.
    #[doc(alias("bfloat16_t", "bf16", "bfloat16"))]
    BF16(u16);
    /// `tf32`: the range of an `f32` with 11 bits of precision, stored as an `f32`.
    #[doc(alias("tfloat32_t", "tf32"))]
    TF32(u32);
    /// `float8_e3m4`: up to 15.5, with infinities and NaNs as in IEEE 754.
    F8E3M4(u8);
    /// `float8_e4m3`: up to 240, with infinities and NaNs as in IEEE 754.
    ///
    /// The "E4M3" of PTX, safetensors and the OCP specification is [`F8E4M3FN`], not this.
    F8E4M3(u8);
    /// `float8_e4m3b11fnuz`: up to 30, with one NaN, one zero and no infinity.
    F8E4M3B11FNUZ(u8);
    /// `float8_e4m3fn`: the usual FP8 for weights. Up to 448, with NaN and no infinity.
    #[doc(alias("float_e4m3_t", "e4m3", "fp8"))]
    F8E4M3FN(u8);
    /// `float8_e4m3fnuz`: up to 240, with one NaN, one zero and no infinity.
    F8E4M3FNUZ(u8);
    /// `float8_e5m2`: the upper half of an [`F16`]. Up to 57344, with infinities and NaNs.
    #[doc(alias("float_e5m2_t", "e5m2", "bf8"))]
    F8E5M2(u8);
    /// `float8_e5m2fnuz`: up to 57344, with one NaN, one zero and no infinity.
    F8E5M2FNUZ(u8);
    /// `float8_e5m3fnu`: an unsigned scale of up to 114688, with one NaN and no infinity.
    #[doc(alias = "ue5m3")]
    F8E5M3FNU(u8);
    /// `float8_e8m0fnu`: the scale of an MX block. A power of two from 2<sup>-127</sup> to
    /// 2<sup>127</sup>, or NaN; it has no sign and no zero.
    #[doc(alias("float_ue8m0_t", "ue8m0", "e8m0"))]
    F8E8M0FNU(u8);
    /// `float6_e2m3fn`: up to 7.5, all finite, in the low six bits of a byte.
    #[doc(alias("float_e2m3_t", "e2m3"))]
    F6E2M3FN(u8);
    /// `float6_e3m2fn`: up to 28, all finite, in the low six bits of a byte.
    #[doc(alias("float_e3m2_t", "e3m2"))]
    F6E3M2FN(u8);
    /// `float4_e2m1fn`: ±0, 0.5, 1, 1.5, 2, 3, 4 and 6, in the low four bits of a byte.
    #[doc(alias("float_e2m1_t", "e2m1", "fp4"))]
    F4E2M1FN(u8);
}
