use core::fmt;
use core::hash::{Hash, Hasher};
use core::str::FromStr;

use super::{DataType, System, TypeNames, first, same_text};
use crate::Error;
use crate::buffer::Buffer;

/// A type of NVIDIA's PTX assembly language. Two are equal when their names are.
///
/// ```
/// use narrowcast::{DataType, PtxType};
///
/// let e4m3 = PtxType::from_name(".e4m3")?;
/// assert_eq!((e4m3.name(), e4m3.ptx(), e4m3.bits()), ("e4m3", ".e4m3", 8));
/// assert_eq!(e4m3.to_data_type(), Some(DataType::FLOAT8_E4M3FN));
/// assert_eq!(PtxType::BF16.register_type(), PtxType::B16);
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct PtxType {
    /// With its leading dot.
    spelling: Buffer<32>,
    bits: u32,
}

macro_rules! types {
    (
        registers { $($register:ident = $register_name:literal, $register_bits:literal;)* }
        others { $($other:ident = $other_name:literal, $other_bits:literal;)* }
    ) => {
        types!($($register = $register_name, $register_bits;)* $($other = $other_name, $other_bits;)*);

        /// The types that a `.reg` declaration accepts.
        const REGISTERS: &[PtxType] = &[$(PtxType::$register),*];
    };
    ($($type:ident = $name:literal, $bits:literal;)*) => {
        impl PtxType {
            $(
                #[doc = concat!("`.", $name, "`, of width ", $bits, ".")]
                pub const $type: Self = match Self::new($name, $bits) {
                    Ok(valid) => valid,
                    Err(_) => panic!(),
                };
            )*

            /// Every type that has a constant.
            pub const ALL: &[Self] = &[$(Self::$type),*];
        }
    };
}

types! {
    registers {
        B8 = "b8", 8; B16 = "b16", 16; B32 = "b32", 32; B64 = "b64", 64; B128 = "b128", 128;
        U8 = "u8", 8; U16 = "u16", 16; U32 = "u32", 32; U64 = "u64", 64;
        S8 = "s8", 8; S16 = "s16", 16; S32 = "s32", 32; S64 = "s64", 64;
        F16 = "f16", 16; F16X2 = "f16x2", 32; F32 = "f32", 32; F64 = "f64", 64;
        PRED = "pred", 1;
    }
    others {
        BF16 = "bf16", 16; BF16X2 = "bf16x2", 32; TF32 = "tf32", 32; F32X2 = "f32x2", 64;
        E4M3 = "e4m3", 8; E4M3X2 = "e4m3x2", 16; E4M3X4 = "e4m3x4", 32;
        E5M2 = "e5m2", 8; E5M2X2 = "e5m2x2", 16; E5M2X4 = "e5m2x4", 32;
        E2M3 = "e2m3", 6; E2M3X2 = "e2m3x2", 16; E2M3X4 = "e2m3x4", 32;
        E3M2 = "e3m2", 6; E3M2X2 = "e3m2x2", 16; E3M2X4 = "e3m2x4", 32;
        E2M1 = "e2m1", 4; E2M1X2 = "e2m1x2", 8; E2M1X4 = "e2m1x4", 16;
        UE8M0 = "ue8m0", 8; UE8M0X2 = "ue8m0x2", 16;
        UE5M3 = "ue5m3", 8; UE5M3X2 = "ue5m3x2", 16;
        UE4M3 = "ue4m3", 8;
        B1 = "b1", 1; S4 = "s4", 4; U4 = "u4", 4;
        S8X4 = "s8x4", 32; U8X4 = "u8x4", 32; S16X2 = "s16x2", 32; U16X2 = "u16x2", 32;
    }
}

const fn without_dot(name: &str) -> &str {
    if let [b'.', ..] = name.as_bytes() { name.split_at(1).1 } else { name }
}

impl PtxType {
    /// A type that has no constant. The name may start with its dot.
    ///
    /// # Errors
    ///
    /// If the name is empty or longer than 31 bytes, or `bits` is not 1 to 128.
    pub const fn new(name: &str, bits: u32) -> Result<Self, Error> {
        let name = without_dot(name);
        let mut spelling = Buffer::new();
        if name.is_empty() || spelling.push(".").is_err() || spelling.push(name).is_err() {
            return Err(Error::invalid("the name of a PTX type has 1 to 31 bytes"));
        }
        match bits {
            1..=128 => Ok(Self { spelling, bits }),
            _ => Err(Error::invalid("a PTX type has 1 to 128 bits")),
        }
    }

    /// The member of [`ALL`](Self::ALL) with this name, with or without its dot.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub const fn from_name(name: &str) -> Result<Self, Error> {
        match find(Self::ALL, without_dot(name)) {
            Some(found) => Ok(found),
            None => Err(Error::unknown_name("unknown PTX type")),
        }
    }

    /// The name without its dot, such as `f32`.
    pub const fn name(&self) -> &str {
        without_dot(self.ptx())
    }

    /// The name as PTX spells it, such as `.f32`.
    pub const fn ptx(&self) -> &str {
        self.spelling.as_str()
    }

    /// The width of a value. Each lane of a packed FP6 type takes a whole byte.
    pub const fn bits(&self) -> u32 {
        self.bits
    }

    /// The type of the smallest register that holds a value: the type itself where `.reg`
    /// accepts it, and otherwise a bit type.
    #[must_use]
    pub const fn register_type(&self) -> Self {
        match (find(REGISTERS, self.name()), self.bits) {
            (Some(register), _) => register,
            (None, ..=8) => Self::B8,
            (None, ..=16) => Self::B16,
            (None, ..=32) => Self::B32,
            (None, ..=64) => Self::B64,
            (None, _) => Self::B128,
        }
    }

    /// The same type in DLPack, which has none for the bit types, `tf32`, `ue4m3` and `ue5m3`.
    pub const fn to_data_type(&self) -> Option<DataType> {
        let (lane, lanes) = match self.name().as_bytes() {
            [lane @ .., b'x', lanes @ b'2'..=b'9'] => {
                (self.name().split_at(lane.len()).0, *lanes - b'0')
            }
            _ => (self.name(), 1),
        };
        let Some(row) = TypeNames::find(System::Ptx, lane) else { return None };
        let Some(lane) = row.data_type() else { return None };
        match lane.with_lanes(lanes as u16 * lane.lanes_or_vscale_factor()) {
            Ok(data_type) => Some(data_type),
            Err(_) => None,
        }
    }

    /// The PTX type for `data_type`, if there is one. Every scalar bool is `pred`.
    pub const fn from_data_type(data_type: DataType) -> Option<Self> {
        if data_type.is_bool() && data_type.is_scalar() {
            return Some(Self::PRED);
        }
        first!(Self::ALL, |ptx| matches!(ptx.to_data_type(), Some(own) if own.equals(data_type)))
            .copied()
    }
}

const fn find(types: &[PtxType], name: &str) -> Option<PtxType> {
    first!(types, |ptx| same_text(ptx.name(), name)).copied()
}

impl PartialEq for PtxType {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for PtxType {}

impl Hash for PtxType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

/// The [`name`](PtxType::name).
impl fmt::Display for PtxType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for PtxType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PtxType({})", self.ptx())
    }
}

impl FromStr for PtxType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::from_name(name)
    }
}
