//! The built-in formats. These rows are the only facts about them that are typed in.

use super::{Element, Format, Specials};

const fn signed(exponent_bits: u8, mantissa_bits: u8, bias: i32, specials: Specials) -> Format {
    Format {
        signed: true,
        exponent_bits,
        mantissa_bits,
        padding_bits: 0,
        bias,
        specials,
        has_zero: true,
    }
}

const fn unsigned(exponent_bits: u8, mantissa_bits: u8, bias: i32, specials: Specials) -> Format {
    Format { signed: false, ..signed(exponent_bits, mantissa_bits, bias, specials) }
}

macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident = $format:expr;)*) => {
        /// The built-in formats.
        impl Format {
            $($(#[$doc])* pub const $name: Self = $format;)*
        }

        /// The built-in float formats.
        impl Element {
            $($(#[$doc])* pub const $name: Self = Self::float(Format::$name);)*
        }
    };
}

formats! {
    /// `float64`: IEEE 754 double precision.
    F64 = signed(11, 52, 1023, Specials::Ieee);
    /// `float32`: IEEE 754 single precision.
    F32 = signed(8, 23, 127, Specials::Ieee);
    /// `tf32`: TensorFloat-32, stored as an `f32` whose 13 lowest bits are zero.
    TF32 = Format { padding_bits: 13, ..signed(8, 10, 127, Specials::Ieee) };
    /// `float16`: IEEE 754 half precision.
    F16 = signed(5, 10, 15, Specials::Ieee);
    /// `bfloat16`: the upper half of an `f32`.
    BF16 = signed(8, 7, 127, Specials::Ieee);
    /// `float8_e3m4`.
    F8E3M4 = signed(3, 4, 3, Specials::Ieee);
    /// `float8_e4m3`, which has infinities. Most software means [`F8E4M3FN`](Self::F8E4M3FN).
    F8E4M3 = signed(4, 3, 7, Specials::Ieee);
    /// `float8_e4m3b11fnuz`.
    F8E4M3B11FNUZ = signed(4, 3, 11, Specials::NanNegativeZero);
    /// `float8_e4m3fn`: the OCP E4M3 format.
    F8E4M3FN = signed(4, 3, 7, Specials::NanAllOnes);
    /// `float8_e4m3fnuz`.
    F8E4M3FNUZ = signed(4, 3, 8, Specials::NanNegativeZero);
    /// `float8_e5m2`: the OCP E5M2 format.
    F8E5M2 = signed(5, 2, 15, Specials::Ieee);
    /// `float8_e5m2fnuz`.
    F8E5M2FNUZ = signed(5, 2, 16, Specials::NanNegativeZero);
    /// `float8_e5m3fnu`: an unsigned scale format.
    F8E5M3FNU = unsigned(5, 3, 15, Specials::NanAllOnes);
    /// `float8_e8m0fnu`: the powers of two that scale MX blocks.
    F8E8M0FNU = Format { has_zero: false, ..unsigned(8, 0, 127, Specials::NanAllOnes) };
    /// `float6_e2m3fn`.
    F6E2M3FN = signed(2, 3, 1, Specials::None);
    /// `float6_e3m2fn`.
    F6E3M2FN = signed(3, 2, 3, Specials::None);
    /// `float4_e2m1fn`.
    F4E2M1FN = signed(2, 1, 1, Specials::None);
}
