//! Casts between contiguous arrays.

use narrowcast::{Cast, Error};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arguments::{parse, rounding, value_error};
use crate::buffers::{Array, read, write};
use crate::element::Element;
use crate::runner::Runner;

/// One conversion, ready to run. The package keeps these, which makes small calls quick.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct Converter(narrowcast::Converter);

/// This many elements are whole bytes in any packing.
const WHOLE_BYTES: usize = 8;

impl Converter {
    /// Calls `work` on each piece, with a converter that starts at its index, the two buffers, and
    /// the number of elements.
    fn for_each_piece(
        &self,
        runner: &Runner<'_>,
        source: &[u8],
        target: &mut [u8],
        mut work: impl FnMut(&narrowcast::Converter, &[u8], &mut [u8], usize) -> Result<(), Error>
        + Send,
    ) -> PyResult<()> {
        let offsets = |index| self.0.source_bytes(index).zip(self.0.target_bytes(index));
        if offsets(runner.count()) != Some((source.len(), target.len())) {
            return Err(value_error("the arrays do not hold that many elements"));
        }
        runner.run(WHOLE_BYTES, |piece| {
            const WITHIN: &str = "a piece lies within the buffers";
            let (source_start, target_start) = offsets(piece.start).expect(WITHIN);
            let (source_end, target_end) = offsets(piece.end).expect(WITHIN);
            let source = &source[source_start..source_end];
            let target = &mut target[target_start..target_end];
            work(&self.0.at(piece.start as u64), source, target, piece.len()).map_err(value_error)
        })
    }

    fn convert(&self, runner: &Runner<'_>, source: &[u8], target: &mut [u8]) -> PyResult<()> {
        let convert = match runner.is_parallel() {
            true => narrowcast::Converter::par_convert,
            false => narrowcast::Converter::convert,
        };
        self.for_each_piece(runner, source, target, convert)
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
        self.convert(&Runner::new(threads, count)?, &read(&source)?, &mut write(&target)?)
    }

    /// Runs if the arrays have one shape and can be used as they are. Returns whether it did.
    fn try_run(
        &self,
        source: Array<'_>,
        target: Array<'_>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<bool> {
        match (read(&source), write(&target)) {
            (Ok(from), Ok(mut to)) if source.shape() == target.shape() => {
                self.convert(&Runner::new(threads, source.len())?, &from, &mut to).map(|()| true)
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
        let runner = Runner::new(threads, source.len())?;
        let convert = match runner.is_parallel() {
            true => narrowcast::Converter::par_convert_counted,
            false => narrowcast::Converter::convert_counted,
        };
        let mut overflows = 0;
        let count_piece = |converter: &_, source: &_, target: &mut _, count| {
            overflows += convert(converter, source, target, count)?.overflowed();
            Ok(())
        };
        self.for_each_piece(&runner, &read(&source)?, &mut write(&target)?, count_piece)?;
        Ok(overflows)
    }
}
