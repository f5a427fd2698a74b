//! `narrowcast._native`: arithmetic on contiguous arrays. The Python package above it turns what
//! users pass into those, and allocates the results.

mod arguments;
mod block_cut;
mod block_pieces;
mod block_values;
mod blocks;
mod buffers;
mod command;
mod convert;
mod data_type;
mod distance;
mod dlpack;
mod element;
mod entry_point;
mod environment;
mod file_errors;
mod files;
mod ggml;
mod matmul;
mod matrix_units;
mod pools;
mod runner;
mod swizzle;

use pyo3::prelude::*;

/// The name and bits of every PTX type.
#[pyfunction]
fn ptx_types() -> Vec<(&'static str, u32)> {
    narrowcast::PtxType::ALL.iter().map(|ptx| (ptx.name(), ptx.bits())).collect()
}

// `buffers` and `pools` rely on the GIL to keep their locks free across a fork.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<blocks::Scheme>()?;
    module.add_class::<convert::Converter>()?;
    module.add_class::<data_type::DataType>()?;
    module.add_class::<element::Element>()?;
    module.add_class::<entry_point::EntryPoint>()?;
    module.add_class::<files::StoredTensor>()?;
    module.add_class::<ggml::GgmlType>()?;
    module.add_function(wrap_pyfunction!(blocks::scheme_names, module)?)?;
    module.add_function(wrap_pyfunction!(distance::ulp_distance, module)?)?;
    module.add_function(wrap_pyfunction!(matmul::matmul, module)?)?;
    module.add_function(wrap_pyfunction!(matrix_units::matrix_units, module)?)?;
    module.add_function(wrap_pyfunction!(swizzle::swizzle, module)?)?;
    module.add_function(wrap_pyfunction!(swizzle::swizzled_len, module)?)?;
    module.add_function(wrap_pyfunction!(swizzle::unswizzle, module)?)?;
    module.add_function(wrap_pyfunction!(buffers::forget_other_threads, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::describe_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(files::open_tensors, module)?)?;
    module.add_function(wrap_pyfunction!(files::save_tensors, module)?)?;
    module.add_function(wrap_pyfunction!(ptx_types, module)?)?;
    module.add_function(wrap_pyfunction!(command::call_command, module)?)?;
    module.add_function(wrap_pyfunction!(command::run_command, module)?)?;
    data_type::add_constants(module.py())
}
