use super::code::WidthSpelling;
use super::{DataType, TypeCode};

macro_rules! has_code {
    ($($name:ident, $code:ident;)*) => {$(
        #[doc = concat!("Whether the code is [`TypeCode::", stringify!($code), "`].")]
        pub const fn $name(self) -> bool {
            matches!(self.code(), TypeCode::$code)
        }
    )*};
}

/// What a lane holds. These ignore the number of lanes.
impl DataType {
    has_code! {
        is_int, INT;
        is_uint, UINT;
        is_float, FLOAT;
        is_bfloat, BFLOAT;
        is_float8_e3m4, FLOAT8_E3M4;
        is_float8_e4m3, FLOAT8_E4M3;
        is_float8_e4m3b11fnuz, FLOAT8_E4M3B11FNUZ;
        is_float8_e4m3fn, FLOAT8_E4M3FN;
        is_float8_e4m3fnuz, FLOAT8_E4M3FNUZ;
        is_float8_e5m2, FLOAT8_E5M2;
        is_float8_e5m2fnuz, FLOAT8_E5M2FNUZ;
        is_float8_e8m0fnu, FLOAT8_E8M0FNU;
        is_float6_e2m3fn, FLOAT6_E2M3FN;
        is_float6_e3m2fn, FLOAT6_E3M2FN;
        is_float4_e2m1fn, FLOAT4_E2M1FN;
    }

    /// Whether this is [`VOID`](Self::VOID).
    pub const fn is_void(self) -> bool {
        self.bits() == 0
    }

    /// Whether the code is [`TypeCode::HANDLE`] and this is not void.
    pub const fn is_handle(self) -> bool {
        matches!(self.code(), TypeCode::HANDLE) && !self.is_void()
    }

    /// Whether a lane is IEEE half precision.
    pub const fn is_float16(self) -> bool {
        self.is_float() && self.bits() == 16
    }

    /// Whether a lane is bfloat16.
    pub const fn is_bfloat16(self) -> bool {
        self.is_bfloat()
    }

    /// Whether the code is one of the eight `FLOAT8_` codes.
    pub const fn is_float8(self) -> bool {
        matches!(self.code().width(), Some(WidthSpelling::Fixed(8)))
    }

    /// Whether the code is one of the two `FLOAT6_` codes.
    pub const fn is_float6(self) -> bool {
        matches!(self.code().width(), Some(WidthSpelling::Fixed(6)))
    }

    /// Whether the code is the `FLOAT4_` code.
    pub const fn is_float4(self) -> bool {
        matches!(self.code().width(), Some(WidthSpelling::Fixed(4)))
    }

    /// Whether a lane is DLPack's bool, or the `uint1` that older TVM used for it.
    pub const fn is_bool(self) -> bool {
        matches!((self.code(), self.bits()), (TypeCode::BOOL, _) | (TypeCode::UINT, 1))
    }
}

/// How many lanes there are. All of these are false for void.
impl DataType {
    /// Whether there is exactly one lane.
    pub const fn is_scalar(self) -> bool {
        matches!(self.lanes(), Some(1))
    }

    /// Whether there is a fixed number of lanes, two or more.
    pub const fn is_fixed_length_vector(self) -> bool {
        matches!(self.lanes(), Some(2..))
    }

    /// Whether the number of lanes is a multiple of vscale.
    pub const fn is_scalable_vector(self) -> bool {
        self.vscale_factor().is_some()
    }

    /// Whether this is a vector of either kind.
    pub const fn is_scalable_or_fixed_length_vector(self) -> bool {
        self.lanes_or_vscale_factor() > 1
    }

    /// Whether this is a vector of either kind.
    pub const fn is_vector(self) -> bool {
        self.is_scalable_or_fixed_length_vector()
    }

    /// Whether this is a vector, of either kind, of bools.
    pub const fn is_vector_bool(self) -> bool {
        self.is_vector() && self.is_bool()
    }
}
