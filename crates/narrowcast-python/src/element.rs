//! Number types.

use narrowcast::{Cast, Format, Specials, System, TypeNames};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arguments::{integer, parse, value_error};

/// A number type that converts.
#[pyclass(frozen, eq, hash, from_py_object, module = "narrowcast._native")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Element(pub narrowcast::Element);

#[pymethods]
impl Element {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        parse(name).map(Self)
    }

    /// `None` for a vector, a predicate or untyped bits.
    #[staticmethod]
    fn from_ptx(name: &str) -> Option<Self> {
        TypeNames::find(System::Ptx, name)?.element().map(Self)
    }

    #[staticmethod]
    fn custom(
        exponent_bits: &Bound<'_, PyAny>,
        mantissa_bits: &Bound<'_, PyAny>,
        bias: &Bound<'_, PyAny>,
        specials: &str,
        signed: bool,
        has_zero: bool,
    ) -> PyResult<Self> {
        let specials = match specials {
            "ieee" => Specials::Ieee,
            "nan-all-ones" => Specials::NanAllOnes,
            "nan-negative-zero" => Specials::NanNegativeZero,
            "none" => Specials::None,
            _ => {
                return Err(value_error(
                    "specials must be 'ieee', 'nan-all-ones', 'nan-negative-zero' or 'none'",
                ));
            }
        };
        let (exponent, mantissa) =
            (integer("exponent_bits", exponent_bits)?, integer("mantissa_bits", mantissa_bits)?);
        let bias = integer("bias", bias)?;
        let format = match (has_zero, signed, mantissa, specials) {
            (true, true, ..) => Format::new(exponent, mantissa, bias, specials),
            (true, false, ..) => Format::unsigned(exponent, mantissa, bias, specials),
            (false, false, 0, Specials::NanAllOnes) => Format::powers_of_two(exponent, bias),
            _ => {
                return Err(value_error(
                    "a format without zero must be unsigned, with no mantissa and 'nan-all-ones'",
                ));
            }
        };
        format.map(|format| Self(format.into())).map_err(value_error)
    }

    #[getter]
    fn name(&self) -> String {
        self.0.to_string()
    }

    #[getter]
    fn bits(&self) -> u32 {
        self.0.bits()
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    #[getter]
    fn numpy_name(&self) -> Option<&'static str> {
        TypeNames::of_element(self.0)?.name_in(System::NumPy)
    }

    fn packed_bytes(&self, count: &Bound<'_, PyAny>) -> PyResult<u64> {
        self.0
            .packed_bytes(integer("count", count)?)
            .ok_or_else(|| value_error("count is too large"))
    }

    /// Floats for a float type, and integers for an integer type.
    fn limits(&self, py: Python<'_>) -> PyResult<Vec<(&'static str, Py<PyAny>)>> {
        if let Some(format) = self.0.format() {
            return format
                .limits()
                .named()
                .map(|(name, value)| Ok((name, value.into_py_any(py)?)))
                .collect();
        }
        let exact = |code: u64| {
            if self.0.decode(code) < 0.0 { self.0.decode(code) as i128 } else { code.into() }
        };
        self.0
            .limit_codes()
            .named()
            .map(|(name, code)| Ok((name, code.map(exact).into_py_any(py)?)))
            .collect()
    }

    fn encode(&self, value: f64) -> u64 {
        self.0.encode(value, Cast::new())
    }

    fn decode(&self, code: &Bound<'_, PyAny>) -> PyResult<f64> {
        match integer::<u64>("code", code)? {
            code if code & !self.0.code_mask() == 0 => Ok(self.0.decode(code)),
            code => Err(value_error(format_args!("{code:#x} is not a code of {}", self.0))),
        }
    }
}
