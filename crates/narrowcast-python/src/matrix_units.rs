//! The list of matrix units.

use narrowcast_mma::Unit;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

/// The fields of each `MatrixUnit`.
#[pyfunction]
pub(crate) fn matrix_units(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let describe = |unit: &Unit| {
        let fields = PyDict::new(py);
        fields.set_item("chip", unit.chip().name())?;
        fields.set_item("instruction", unit.instruction().map(|instruction| instruction.name()))?;
        fields
            .set_item("inputs", PyTuple::new(py, unit.inputs().iter().map(ToString::to_string))?)?;
        fields.set_item(
            "block_scale",
            unit.block_scale().map(|(scale, length)| (scale.to_string(), length)),
        )?;
        fields.set_item("accumulator", unit.accumulator().to_string())?;
        fields.set_item("algorithm", unit.algorithm().name())?;
        fields.set_item("products_per_step", unit.products_per_step())?;
        fields.set_item("alignment_bits", unit.alignment_bits())?;
        fields.set_item("min_exponent", unit.min_exponent())?;
        fields.set_item("result_bits", unit.result_bits())?;
        fields.set_item("evidence", unit.evidence().name())?;
        Ok(fields)
    };
    Unit::all().iter().map(describe).collect()
}
