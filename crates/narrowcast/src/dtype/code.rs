/// The kind of a [`DataType`](crate::DataType): DLPack's `DLDataTypeCode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
#[doc(alias = "DLDataTypeCode")]
pub struct TypeCode(pub(super) u8);

/// How a code's width shows in a type string.
#[derive(Clone, Copy)]
pub(super) enum WidthSpelling {
    /// Always printed. A string without it means this many bits.
    Printed(u8),
    /// Always printed, and a string must have it.
    Required,
    /// Printed only when it is not this.
    Implied(u8),
    /// Part of the name, and always this.
    Fixed(u8),
}

macro_rules! codes {
    ($($code:ident = $value:literal, $alias:literal, $name:literal, $width:expr;)*) => {
        impl TypeCode {
            $(
                #[doc = concat!("`", $name, "`: code ", $value, ".")]
                #[doc(alias = $alias)]
                pub const $code: Self = Self($value);
            )*

            /// Each named code, its name in a type string, and its width. A code is its index.
            pub(super) const NAMED: &[(Self, &str, WidthSpelling)] = &[$((Self::$code, $name, $width)),*];
        }
    };
}

codes! {
    INT = 0, "kInt", "int", WidthSpelling::Printed(32);
    UINT = 1, "kUInt", "uint", WidthSpelling::Printed(32);
    FLOAT = 2, "kFloat", "float", WidthSpelling::Printed(32);
    HANDLE = 3, "kHandle", "handle", WidthSpelling::Implied(64);
    BFLOAT = 4, "kBFloat", "bfloat", WidthSpelling::Printed(16);
    COMPLEX = 5, "kDLComplex", "complex", WidthSpelling::Required;
    BOOL = 6, "kBool", "bool", WidthSpelling::Implied(8);
    FLOAT8_E3M4 = 7, "kFloat8_e3m4", "float8_e3m4", WidthSpelling::Fixed(8);
    FLOAT8_E4M3 = 8, "kFloat8_e4m3", "float8_e4m3", WidthSpelling::Fixed(8);
    FLOAT8_E4M3B11FNUZ = 9, "kFloat8_e4m3b11fnuz", "float8_e4m3b11fnuz", WidthSpelling::Fixed(8);
    FLOAT8_E4M3FN = 10, "kFloat8_e4m3fn", "float8_e4m3fn", WidthSpelling::Fixed(8);
    FLOAT8_E4M3FNUZ = 11, "kFloat8_e4m3fnuz", "float8_e4m3fnuz", WidthSpelling::Fixed(8);
    FLOAT8_E5M2 = 12, "kFloat8_e5m2", "float8_e5m2", WidthSpelling::Fixed(8);
    FLOAT8_E5M2FNUZ = 13, "kFloat8_e5m2fnuz", "float8_e5m2fnuz", WidthSpelling::Fixed(8);
    FLOAT8_E8M0FNU = 14, "kFloat8_e8m0fnu", "float8_e8m0fnu", WidthSpelling::Fixed(8);
    FLOAT6_E2M3FN = 15, "kFloat6_e2m3fn", "float6_e2m3fn", WidthSpelling::Fixed(6);
    FLOAT6_E3M2FN = 16, "kFloat6_e3m2fn", "float6_e3m2fn", WidthSpelling::Fixed(6);
    FLOAT4_E2M1FN = 17, "kFloat4_e2m1fn", "float4_e2m1fn", WidthSpelling::Fixed(4);
    BCOMPLEX = 18, "kDLBcomplex", "bcomplex", WidthSpelling::Printed(32);
}

impl TypeCode {
    /// The first code that is left to users: 129.
    #[doc(alias = "kCustomBegin")]
    pub const CUSTOM_BEGIN: Self = Self(129);

    pub(super) const fn is_custom(self) -> bool {
        self.0 >= Self::CUSTOM_BEGIN.0
    }

    /// `None` for a code that is neither named nor custom.
    pub(super) const fn width(self) -> Option<WidthSpelling> {
        if self.is_custom() {
            Some(WidthSpelling::Printed(32))
        } else if (self.0 as usize) < Self::NAMED.len() {
            Some(Self::NAMED[self.0 as usize].2)
        } else {
            None
        }
    }
}

impl From<u8> for TypeCode {
    fn from(code: u8) -> Self {
        Self(code)
    }
}

impl From<TypeCode> for u8 {
    fn from(code: TypeCode) -> Self {
        code.0
    }
}
