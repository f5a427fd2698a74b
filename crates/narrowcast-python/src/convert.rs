use narrowcast::Cast;
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arguments::{parse, rounding, value_error};
use crate::buffers::{Array, borrow};
use crate::element::Element;
use crate::threads;

/// One conversion, ready to run. The package keeps these, which makes small calls quick.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct Converter(narrowcast::Converter);

impl Converter {
    fn convert(
        &self,
        source: &[u8],
        target: &mut [u8],
        count: usize,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let convert = |parallel| match parallel {
            true => self.0.par_convert(source, target, count),
            false => self.0.convert(source, target, count),
        };
        threads::run(threads, count, convert)?.map_err(value_error)
    }
}

#[pymethods]
impl Converter {
    /// `cast` is the rounding mode, the overflow policy and the seed. `packed` is for each side.
    #[new]
    #[pyo3(signature = (source, target, cast, packed = (false, false)))]
    fn new(
        source: Element,
        target: Element,
        cast: (String, String, Bound<'_, PyAny>),
        packed: (bool, bool),
    ) -> PyResult<Self> {
        let cast = Cast::new().rounding(rounding(&cast.0, &cast.2)?).overflow(parse(&cast.1)?);
        let converter = narrowcast::Converter::between(source.0, target.0, cast);
        Ok(Self(converter.packed_source(packed.0).packed_target(packed.1)))
    }

    fn run(
        &self,
        source: Array<'_>,
        target: Array<'_>,
        count: usize,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let ([source], [target]) = borrow([&source], [&target])?;
        self.convert(source, target, count, threads)
    }

    /// Runs if the arrays have one shape and can be used as they are. Returns whether it did.
    fn try_run(
        &self,
        source: Array<'_>,
        target: Array<'_>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<bool> {
        match borrow([&source], [&target]) {
            Ok(([from], [to])) if source.shape() == target.shape() => {
                self.convert(from, to, source.len(), threads).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Runs, and returns how many values overflowed.
    fn count_overflows(
        &self,
        source: Array<'_>,
        target: Array<'_>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<u64> {
        let count = source.len();
        let ([source], [target]) = borrow([&source], [&target])?;
        let convert = |parallel| match parallel {
            true => self.0.par_convert_counted(source, target, count),
            false => self.0.convert_counted(source, target, count),
        };
        Ok(threads::run(threads, count, convert)?.map_err(value_error)?.overflowed())
    }
}
