use core::fmt::{self, Write};

use super::{DataType, PtxType, first, same_text};
use crate::buffer::Buffer;
use crate::{Element, Error, Format, Specials};

/// A system that has its own names for number types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum System {
    /// This crate, and the primitive types: `F8E4M3FN`.
    Rust,
    /// PTX, without the dot: `e4m3`.
    Ptx,
    /// The `dtype` of a safetensors header: `F8_E4M3`.
    Safetensors,
    /// ONNX's `TensorProto.DataType`: `FLOAT8E4M3FN`.
    Onnx,
    /// PyTorch: `torch.float8_e4m3fn`.
    PyTorch,
    /// NumPy, with ml_dtypes imported: `float8_e4m3fn`.
    NumPy,
    /// CUDA C++: `__nv_fp8_e4m3`.
    Cuda,
    /// CUTLASS: `cutlass::float_e4m3_t`.
    Cutlass,
}

impl System {
    /// Every system.
    pub const ALL: &[Self] = &[
        Self::Rust,
        Self::Ptx,
        Self::Safetensors,
        Self::Onnx,
        Self::PyTorch,
        Self::NumPy,
        Self::Cuda,
        Self::Cutlass,
    ];
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rust => "Rust",
            Self::Ptx => "PTX",
            Self::Safetensors => "safetensors",
            Self::Onnx => "ONNX",
            Self::PyTorch => "PyTorch",
            Self::NumPy => "NumPy",
            Self::Cuda => "CUDA",
            Self::Cutlass => "CUTLASS",
        })
    }
}

/// One row of the table that ties a type to its names in other systems.
///
/// ```
/// use narrowcast::{Element, System, TypeNames};
///
/// let names = TypeNames::find(System::Safetensors, "F8_E4M3").unwrap();
/// assert_eq!(names.element(), Some(Element::F8E4M3FN));
/// assert_eq!(names.name_in(System::Cuda), Some("__nv_fp8_e4m3"));
/// assert_eq!(names.onnx_number(), Some(17));
///
/// assert_eq!(TypeNames::lookup("torch.half")?.name(), "float16");
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct TypeNames {
    pub(super) name: &'static str,
    pub(super) element: Option<Element>,
    pub(super) data_type: Option<DataType>,
    /// Indexed by [`System`]; empty where that has no such type.
    pub(super) names: [&'static str; System::ALL.len()],
    /// 0, which ONNX calls undefined, where it has no such type.
    pub(super) onnx_number: u32,
    /// Further spellings that [`lookup`](Self::lookup) accepts.
    pub(super) aliases: &'static [&'static str],
}

impl TypeNames {
    /// The whole table: every [`Scalar`](crate::Scalar) type, then bool, the complex types and
    /// the vectors that another system names.
    pub const ALL: &[Self] = super::table::ROWS;

    /// The row of a built-in element.
    pub const fn of_element(element: Element) -> Option<&'static Self> {
        first!(Self::ALL, |row| matches!(row.element, Some(own) if own.equals(element)))
    }

    /// The row of a DLPack type.
    pub const fn of_data_type(data_type: DataType) -> Option<&'static Self> {
        first!(Self::ALL, |row| matches!(row.data_type, Some(own) if own.equals(data_type)))
    }

    /// The row with this number in ONNX's `TensorProto.DataType`.
    pub const fn of_onnx_number(number: u32) -> Option<&'static Self> {
        first!(Self::ALL, |row| matches!(row.onnx_number(), Some(own) if own == number))
    }

    /// The row that `system` calls exactly `name`.
    pub const fn find(system: System, name: &str) -> Option<&'static Self> {
        first!(Self::ALL, |row| matches!(row.name_in(system), Some(own) if same_text(own, name)))
    }

    /// The name in narrowcast, which is TVM's where TVM has the type.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The name in another system, if that has the type.
    pub const fn name_in(&self, system: System) -> Option<&'static str> {
        let name = self.names[system as usize];
        if name.is_empty() { None } else { Some(name) }
    }

    /// The element, unless this is a bool, a complex type or a vector.
    pub const fn element(&self) -> Option<Element> {
        self.element
    }

    /// The DLPack type. There is none for tf32 and float8_e5m3fnu.
    pub const fn data_type(&self) -> Option<DataType> {
        self.data_type
    }

    /// The PTX type.
    pub const fn ptx_type(&self) -> Option<PtxType> {
        match PtxType::from_name(self.names[System::Ptx as usize]) {
            Ok(ptx) => Some(ptx),
            Err(_) => None,
        }
    }

    /// The number in ONNX's `TensorProto.DataType`.
    pub const fn onnx_number(&self) -> Option<u32> {
        if self.onnx_number == 0 { None } else { Some(self.onnx_number) }
    }
}

impl TryFrom<DataType> for Element {
    type Error = Error;

    fn try_from(data_type: DataType) -> Result<Self, Error> {
        let element = TypeNames::of_data_type(data_type).and_then(TypeNames::element);
        element.ok_or(NO_ELEMENT)
    }
}

pub(super) const NO_ELEMENT: Error =
    Error::invalid("only scalar float and integer types convert, and this type is not one");

impl TryFrom<Element> for DataType {
    type Error = Error;

    fn try_from(element: Element) -> Result<Self, Error> {
        let data_type = TypeNames::of_element(element).and_then(TypeNames::data_type);
        data_type.ok_or(Error::invalid("DLPack has no code for this format"))
    }
}

/// The name, such as `float8_e4m3fn`. A custom format gets one in the same style, with its bias.
impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Buffer::<32>::new();
        match (TypeNames::of_element(*self), self.format()) {
            (None, Some(format)) => write_custom(&mut text, format)?,
            (row, _) => text.push(row.map_or("", TypeNames::name))?,
        }
        f.pad(text.as_str())
    }
}

fn write_custom(text: &mut impl Write, format: Format) -> fmt::Result {
    let (exponent, mantissa) = (format.exponent_bits(), format.mantissa_bits());
    write!(text, "float{}_e{exponent}m{mantissa}b{}", format.bits(), format.bias())?;
    text.write_str(match format.specials() {
        Specials::Ieee => "",
        Specials::NanAllOnes => "fn",
        Specials::None => "f",
        Specials::NanNegativeZero => "fnuz",
    })?;
    text.write_str(if format.is_signed() { "" } else { "u" })
}

/// As for [`Element`].
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Element::float(*self).fmt(f)
    }
}
