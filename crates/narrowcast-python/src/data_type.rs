//! `DataType`, the only class here that users see.

use std::collections::HashMap;

use narrowcast::{DLDataType, Error, PtxType, System, TypeNames, TypeRegistry};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arguments::{integer, value_error};

type Integer<'a, 'py> = &'a Bound<'py, PyAny>;
type Names<'py> = Option<HashMap<String, Bound<'py, PyAny>>>;

/// The description of a scalar or vector type, as in TVM and DLPack.
///
/// `text` is a type string such as "float32x4". `registry` maps names to custom type codes.
#[pyclass(frozen, eq, hash, module = "narrowcast")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DataType(pub narrowcast::DataType);

fn checked(result: Result<narrowcast::DataType, Error>) -> PyResult<DataType> {
    result.map(DataType).map_err(value_error)
}

fn bits_of(value: Integer<'_, '_>) -> PyResult<u8> {
    integer("bits", value)
}

fn lanes_of(value: Integer<'_, '_>) -> PyResult<u16> {
    integer("lanes", value)
}

fn registry_of(names: Names<'_>) -> PyResult<TypeRegistry> {
    let mut registry = TypeRegistry::new();
    for (name, code) in names.iter().flatten() {
        registry.register(name, integer::<u8>("code", code)?.into()).map_err(value_error)?;
    }
    Ok(registry)
}

fn system(name: &str) -> PyResult<System> {
    let found = System::ALL.iter().find(|system| system.to_string().eq_ignore_ascii_case(name));
    found.copied().ok_or_else(|| {
        value_error(format_args!("{name:?} is none of the systems {:?}", System::ALL))
    })
}

macro_rules! methods {
    (constructors: $($constructor:ident)*; predicates: $($predicate:ident)*) => {
        #[pymethods]
        impl DataType {
            #[new]
            #[pyo3(signature = (text = "void", *, registry = None))]
            fn parse(text: &str, registry: Names<'_>) -> PyResult<Self> {
                registry_of(registry)?.parse(text).map(Self).map_err(|error| value_error(format_args!("{text:?}: {error}")))
            }

            /// A scalar, or a vector of a fixed length.
            #[staticmethod]
            #[pyo3(name = "new")]
            fn fixed(code: Integer<'_, '_>, bits: Integer<'_, '_>, lanes: Integer<'_, '_>) -> PyResult<Self> {
                checked(narrowcast::DataType::new(integer::<u8>("code", code)?.into(), integer("bits", bits)?, integer("lanes", lanes)?))
            }

            /// A vector of `factor` times vscale lanes.
            #[staticmethod]
            fn scalable(code: Integer<'_, '_>, bits: Integer<'_, '_>, factor: Integer<'_, '_>) -> PyResult<Self> {
                checked(narrowcast::DataType::scalable(integer::<u8>("code", code)?.into(), integer("bits", bits)?, integer("factor", factor)?))
            }

            $(
                /// `new` with the code of this name.
                #[staticmethod]
                #[pyo3(signature = (bits, lanes = 1))]
                fn $constructor(#[pyo3(from_py_with = bits_of)] bits: u8, #[pyo3(from_py_with = lanes_of)] lanes: u16) -> PyResult<Self> {
                    checked(narrowcast::DataType::$constructor(bits, lanes))
                }
            )*

            /// `new` with the code of this name.
            #[staticmethod]
            #[pyo3(signature = (bits = 64, lanes = 1))]
            fn handle(#[pyo3(from_py_with = bits_of)] bits: u8, #[pyo3(from_py_with = lanes_of)] lanes: u16) -> PyResult<Self> {
                checked(narrowcast::DataType::handle(bits, lanes))
            }

            /// The inverse of `to_dlpack`.
            #[staticmethod]
            fn from_dlpack(code: Integer<'_, '_>, bits: Integer<'_, '_>, lanes: Integer<'_, '_>) -> PyResult<Self> {
                let lanes = integer::<i16>("lanes", lanes)? as u16;
                checked(DLDataType { code: integer("code", code)?, bits: integer("bits", bits)?, lanes }.try_into())
            }

            /// The code, bits and lanes, the last negative for a scalable vector.
            #[expect(clippy::wrong_self_convention, reason = "Python objects are always borrowed")]
            fn to_dlpack(&self) -> (u8, u8, i16) {
                let DLDataType { code, bits, lanes } = self.0.into();
                (code, bits, lanes as i16)
            }

            /// The type that `system` calls `name`, or None.
            #[staticmethod]
            fn from_name_in(system: &str, name: &str) -> PyResult<Option<Self>> {
                let found = match self::system(system)? {
                    System::Ptx => PtxType::from_name(name).ok().and_then(|ptx| ptx.to_data_type()),
                    system => TypeNames::find(system, name).and_then(TypeNames::data_type),
                };
                Ok(found.map(Self))
            }

            /// The name in "ptx", "safetensors", "onnx", "pytorch", "numpy", "cuda", "cutlass" or
            /// "rust", or None.
            fn name_in(&self, system: &str) -> PyResult<Option<String>> {
                Ok(match self::system(system)? {
                    System::Ptx => PtxType::from_data_type(self.0).map(|ptx| ptx.to_string()),
                    system => TypeNames::of_data_type(self.0).and_then(|row| row.name_in(system)).map(String::from),
                })
            }

            /// The number in ONNX's TensorProto.DataType, or None.
            #[getter]
            fn onnx_number(&self) -> Option<u32> {
                TypeNames::of_data_type(self.0)?.onnx_number()
            }

            /// The kind of a lane: see TypeCode.
            #[getter]
            fn code(&self) -> u8 {
                self.0.code().into()
            }

            /// The width of one lane.
            #[getter]
            fn bits(&self) -> u8 {
                self.0.bits()
            }

            /// The size of one lane, rounded up to whole bytes.
            #[getter]
            fn bytes(&self) -> usize {
                self.0.bytes()
            }

            /// The number of lanes, or None for a scalable vector.
            #[getter]
            fn lanes(&self) -> Option<u16> {
                self.0.lanes()
            }

            /// The factor of a scalable vector, or None.
            #[getter]
            fn vscale_factor(&self) -> Option<u16> {
                self.0.vscale_factor()
            }

            /// Whichever of `lanes` and `vscale_factor` it has.
            #[getter]
            fn lanes_or_vscale_factor(&self) -> u16 {
                self.0.lanes_or_vscale_factor()
            }

            /// The size of `count` packed values, or None for a scalable vector.
            fn packed_bytes(&self, count: Integer<'_, '_>) -> PyResult<Option<u64>> {
                Ok(self.0.packed_bytes(integer("count", count)?))
            }

            /// This many lanes of the same kind; never scalable.
            fn with_lanes(&self, lanes: Integer<'_, '_>) -> PyResult<Self> {
                checked(self.0.with_lanes(integer("lanes", lanes)?))
            }

            /// A scalable vector of the same kind.
            fn with_scalable_vscale_factor(&self, factor: Integer<'_, '_>) -> PyResult<Self> {
                checked(self.0.with_scalable_vscale_factor(integer("factor", factor)?))
            }

            /// The same code and lanes at another width.
            fn with_bits(&self, bits: Integer<'_, '_>) -> PyResult<Self> {
                checked(self.0.with_bits(integer("bits", bits)?))
            }

            /// The type of one lane.
            fn element_of(&self) -> Self {
                Self(self.0.element_of())
            }

            /// The type string, with the name that `registry` gives a custom code.
            fn format(&self, registry: Names<'_>) -> PyResult<String> {
                Ok(registry_of(registry)?.format(self.0))
            }

            $(
                /// As in TVM.
                #[getter]
                fn $predicate(&self) -> bool {
                    self.0.$predicate()
                }
            )*

            fn __str__(&self) -> String {
                self.0.to_string()
            }

            fn __repr__(&self) -> String {
                format!("DataType('{}')", self.0)
            }

            fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
                (py.get_type::<Self>(), (self.__str__(),))
            }
        }
    };
}

methods! {
    constructors: int uint float bfloat;
    predicates: is_int is_uint is_float is_bfloat is_handle is_void is_bool is_float16 is_bfloat16
        is_float8 is_float6 is_float4 is_float8_e3m4 is_float8_e4m3 is_float8_e4m3b11fnuz
        is_float8_e4m3fn is_float8_e4m3fnuz is_float8_e5m2 is_float8_e5m2fnuz is_float8_e8m0fnu
        is_float6_e2m3fn is_float6_e3m2fn is_float4_e2m1fn is_scalar is_fixed_length_vector
        is_scalable_vector is_scalable_or_fixed_length_vector is_vector is_vector_bool
}

pub(crate) fn add_constants(py: Python<'_>) -> PyResult<()> {
    macro_rules! constants {
        ($($name:ident)*) => {
            $(py.get_type::<DataType>().setattr(stringify!($name), DataType(narrowcast::DataType::$name))?;)*
        };
    }
    constants!(VOID BOOL HANDLE SHAPE_INDEX INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64);
    constants!(FLOAT16 FLOAT32 FLOAT64 BFLOAT16 FLOAT6_E2M3FN FLOAT6_E3M2FN FLOAT4_E2M1FN);
    constants!(FLOAT8_E3M4 FLOAT8_E4M3 FLOAT8_E4M3B11FNUZ FLOAT8_E4M3FN FLOAT8_E4M3FNUZ);
    constants!(FLOAT8_E5M2 FLOAT8_E5M2FNUZ FLOAT8_E8M0FNU);
    Ok(())
}
