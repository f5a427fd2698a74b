use super::TypeCode;
use super::code::WidthSpelling;
use crate::Error;

/// DLPack's description of a type, unchecked, for passing to and from C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct DLDataType {
    /// A [`TypeCode`].
    pub code: u8,
    /// The width of one lane.
    pub bits: u8,
    /// The number of lanes or, for a scalable vector, minus its factor in two's complement.
    pub lanes: u16,
}

/// The description of a scalar or vector type, as in TVM: a valid [`DLDataType`], with its layout.
///
/// `Display` and `FromStr` use TVM's grammar, `base[bits][xN | xvscalexN]`, and every type prints
/// to a string that parses back to it. To compute with a type, turn it into an
/// [`Element`](crate::Element); for its name in another system, see [`TypeNames`](crate::TypeNames).
///
/// ```
/// use narrowcast::{DataType, TypeCode};
///
/// let vector: DataType = "float8_e4m3fnx4".parse()?;
/// assert_eq!(vector, DataType::FLOAT8_E4M3FN.with_lanes(4)?);
/// assert_eq!((vector.code(), vector.bits(), vector.lanes()), (TypeCode::FLOAT8_E4M3FN, 8, Some(4)));
/// assert_eq!(DataType::scalable(TypeCode::INT, 32, 4)?.to_string(), "int32xvscalex4");
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct DataType {
    code: TypeCode,
    bits: u8,
    lanes: u16,
}

macro_rules! scalars {
    ($($(#[$attribute:meta])* $name:ident = $code:ident, $bits:literal;)*) => {
        /// Scalar types. [`with_lanes`](Self::with_lanes) makes vectors of them.
        impl DataType {
            $(
                #[doc = concat!("One ", $bits, "-bit lane of [`TypeCode::", stringify!($code), "`].")]
                $(#[$attribute])*
                pub const $name: Self = Self::scalar(TypeCode::$code, $bits);
            )*
        }
    };
}

scalars! {
    INT8 = INT, 8; INT16 = INT, 16; INT32 = INT, 32; INT64 = INT, 64;
    UINT8 = UINT, 8; UINT16 = UINT, 16; UINT32 = UINT, 32; UINT64 = UINT, 64;
    FLOAT16 = FLOAT, 16; FLOAT32 = FLOAT, 32; FLOAT64 = FLOAT, 64;
    BFLOAT16 = BFLOAT, 16;
    HANDLE = HANDLE, 64;
    #[doc(alias = "Bool")] BOOL = BOOL, 8;
    #[doc(alias = "ShapeIndex")] SHAPE_INDEX = INT, 64;
    #[doc(alias = "Float8E3M4")] FLOAT8_E3M4 = FLOAT8_E3M4, 8;
    #[doc(alias = "Float8E4M3")] FLOAT8_E4M3 = FLOAT8_E4M3, 8;
    #[doc(alias = "Float8E4M3B11FNUZ")] FLOAT8_E4M3B11FNUZ = FLOAT8_E4M3B11FNUZ, 8;
    #[doc(alias = "Float8E4M3FN")] FLOAT8_E4M3FN = FLOAT8_E4M3FN, 8;
    #[doc(alias = "Float8E4M3FNUZ")] FLOAT8_E4M3FNUZ = FLOAT8_E4M3FNUZ, 8;
    #[doc(alias = "Float8E5M2")] FLOAT8_E5M2 = FLOAT8_E5M2, 8;
    #[doc(alias = "Float8E5M2FNUZ")] FLOAT8_E5M2FNUZ = FLOAT8_E5M2FNUZ, 8;
    #[doc(alias = "Float8E8M0FNU")] FLOAT8_E8M0FNU = FLOAT8_E8M0FNU, 8;
    #[doc(alias = "Float6E2M3FN")] FLOAT6_E2M3FN = FLOAT6_E2M3FN, 6;
    #[doc(alias = "Float6E3M2FN")] FLOAT6_E3M2FN = FLOAT6_E3M2FN, 6;
    #[doc(alias = "Float4E2M1FN")] FLOAT4_E2M1FN = FLOAT4_E2M1FN, 4;
}

macro_rules! constructors {
    ($($name:ident, $alias:literal, $code:ident;)*) => {$(
        #[doc = concat!("[`new`](Self::new) with [`TypeCode::", stringify!($code), "`].")]
        ///
        /// # Errors
        ///
        /// As for [`new`](Self::new).
        #[doc(alias = $alias)]
        pub const fn $name(bits: u8, lanes: u16) -> Result<Self, Error> {
            Self::new(TypeCode::$code, bits, lanes)
        }
    )*};
}

const MAX_LANES: u16 = i16::MAX as u16;

impl DataType {
    /// No value: the handle code with 0 bits and 0 lanes.
    #[doc(alias = "Void")]
    pub const VOID: Self = Self { code: TypeCode::HANDLE, bits: 0, lanes: 0 };

    /// A scalar, or a vector of a fixed length.
    ///
    /// # Errors
    ///
    /// For an unknown code, 0 bits or 0 lanes (but for void), more than 32767 lanes, or a width
    /// that the code does not have.
    pub const fn new(code: TypeCode, bits: u8, lanes: u16) -> Result<Self, Error> {
        match (code, bits, lanes) {
            (TypeCode::HANDLE, 0, 0) => Ok(Self::VOID),
            (_, _, 0) => Err(Error::invalid("a type needs at least one lane")),
            (_, _, ..=MAX_LANES) => Self { code, bits, lanes }.with_checked_width(),
            _ => Err(Error::invalid("a type has at most 32767 lanes")),
        }
    }

    /// A vector of `factor` × vscale lanes, where the processor decides vscale.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and if `factor` is not 2 to 32767.
    pub const fn scalable(code: TypeCode, bits: u8, factor: u16) -> Result<Self, Error> {
        match factor {
            2..=MAX_LANES => Self { code, bits, lanes: factor.wrapping_neg() }.with_checked_width(),
            _ => Err(Error::invalid("the factor of a scalable vector must be 2 to 32767")),
        }
    }

    constructors! {
        int, "Int", INT;
        uint, "UInt", UINT;
        float, "Float", FLOAT;
        bfloat, "BFloat", BFLOAT;
        handle, "Handle", HANDLE;
    }

    pub(super) const fn scalar(code: TypeCode, bits: u8) -> Self {
        Self { code, bits, lanes: 1 }
    }

    /// `==`, for `const fn`.
    pub(super) const fn equals(self, other: Self) -> bool {
        self.code.0 == other.code.0 && self.bits == other.bits && self.lanes == other.lanes
    }

    const fn with_checked_width(self) -> Result<Self, Error> {
        Err(Error::invalid(match (self.code, self.code.width()) {
            (_, None) => "unknown type code; the known ones are 0 to 18, and 129 up are custom",
            _ if self.bits == 0 => "a type needs at least one bit",
            (TypeCode::BFLOAT, _) if self.bits != 16 => "bfloat has 16 bits",
            (_, Some(WidthSpelling::Fixed(bits))) if self.bits != bits => {
                "a float8, float6 or float4 type has the bits that its name says"
            }
            _ => return Ok(self),
        }))
    }

    /// The kind of a lane.
    pub const fn code(self) -> TypeCode {
        self.code
    }

    /// The width of one lane.
    pub const fn bits(self) -> u8 {
        self.bits
    }

    /// The size of one lane, rounded up to whole bytes.
    pub const fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    /// The size of `count` values, every lane packed. `None` for a scalable vector, and if the
    /// size exceeds `u64`.
    pub const fn packed_bytes(self, count: u64) -> Option<u64> {
        let Some(lanes) = self.lanes() else { return None };
        let bytes = (count as u128 * lanes as u128 * self.bits as u128).div_ceil(8);
        if bytes <= u64::MAX as u128 { Some(bytes as u64) } else { None }
    }

    /// The number of lanes, or `None` for a scalable vector.
    pub const fn lanes(self) -> Option<u16> {
        if self.lanes <= MAX_LANES { Some(self.lanes) } else { None }
    }

    /// The factor of a scalable vector, or `None` for any other type.
    pub const fn vscale_factor(self) -> Option<u16> {
        if self.lanes > MAX_LANES { Some(self.lanes.wrapping_neg()) } else { None }
    }

    /// Whichever of [`lanes`](Self::lanes) and [`vscale_factor`](Self::vscale_factor) it has.
    #[doc(alias = "get_lanes_or_vscale_factor")]
    pub const fn lanes_or_vscale_factor(self) -> u16 {
        (self.lanes as i16).unsigned_abs()
    }

    /// This many lanes of the same kind; never scalable.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub const fn with_lanes(self, lanes: u16) -> Result<Self, Error> {
        Self::new(self.code, self.bits, lanes)
    }

    /// A scalable vector of the same kind.
    ///
    /// # Errors
    ///
    /// As for [`scalable`](Self::scalable).
    pub const fn with_scalable_vscale_factor(self, factor: u16) -> Result<Self, Error> {
        Self::scalable(self.code, self.bits, factor)
    }

    /// The same code and lanes at another width. A scalable vector stays scalable.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub const fn with_bits(self, bits: u8) -> Result<Self, Error> {
        match self.vscale_factor() {
            Some(factor) => Self::scalable(self.code, bits, factor),
            None => Self::new(self.code, bits, self.lanes),
        }
    }

    /// The type of one lane. Void stays void.
    #[must_use]
    pub const fn element_of(self) -> Self {
        if self.is_void() { self } else { Self { lanes: 1, ..self } }
    }
}

/// [`DataType::VOID`].
impl Default for DataType {
    fn default() -> Self {
        Self::VOID
    }
}

impl TryFrom<DLDataType> for DataType {
    type Error = Error;

    fn try_from(DLDataType { code, bits, lanes }: DLDataType) -> Result<Self, Error> {
        Self { code: code.into(), bits, lanes }.with_bits(bits)
    }
}

impl From<DataType> for DLDataType {
    fn from(DataType { code, bits, lanes }: DataType) -> Self {
        Self { code: code.into(), bits, lanes }
    }
}
