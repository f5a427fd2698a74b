use narrowcast::{Cast, Converter};
use pyo3::prelude::*;

use crate::arguments::{parse, rounding, value_error};
use crate::buffers::{Array, borrow};
use crate::element::Element;
use crate::threads;

/// An array, the type of its codes, and whether they are packed.
type Side<'py> = (Array<'py>, Element, bool);

/// Converts `count` elements. `cast` is the rounding mode, the overflow policy and the seed.
#[pyfunction]
pub(crate) fn convert(
    source: Side<'_>,
    target: Side<'_>,
    count: usize,
    cast: (String, String, Bound<'_, PyAny>),
    threads: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let cast = Cast::new().rounding(rounding(&cast.0, &cast.2)?).overflow(parse(&cast.1)?);
    let converter = Converter::between(source.1.0, target.1.0, cast)
        .packed_source(source.2)
        .packed_target(target.2);
    let ([source], [target]) = borrow([&source.0], [&target.0])?;
    let work = |parallel| {
        if parallel {
            converter.par_convert(source, target, count)
        } else {
            converter.convert(source, target, count)
        }
    };
    threads::run(threads, count, work)?.map_err(value_error)
}
