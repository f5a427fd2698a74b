//! GGUF's block types.

use std::ops::Range;

use bytemuck::{Pod, try_cast_slice, try_cast_slice_mut};
use narrowcast::{BlockSource, Scalar};
use narrowcast_ggml::{Quantizer, Type, dequantize_into, par_dequantize_into};
use pyo3::prelude::*;

use crate::arguments::value_error;
use crate::block_values::{instance_for, non_finite};
use crate::buffers::{Array, read, write};
use crate::element::Element;
use crate::runner::Runner;

/// A type that narrowcast-ggml encodes and decodes.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct GgmlType(Type);

#[pymethods]
impl GgmlType {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        name.parse().ok().filter(|found: &Type| found.has_codec()).map(Self).ok_or_else(|| {
            let names: Vec<_> =
                Type::ALL.iter().copied().filter(|each| each.has_codec()).map(Type::name).collect();
            value_error(format_args!("{name:?} is none of the block types {}", names.join(", ")))
        })
    }

    #[getter]
    fn block_length(&self) -> usize {
        self.0.block_length()
    }

    #[getter]
    fn block_bytes(&self) -> usize {
        self.0.block_bytes()
    }

    /// `importance` is of float32, and as long as a row.
    fn quantize(
        &self,
        values: (Array<'_>, Element),
        importance: Option<Array<'_>>,
        blocks: Array<'_>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let run = instance_for!(values.1.0, Self::quantize_as);
        let importance = importance.as_ref().map(read).transpose()?;
        let importance =
            importance.as_deref().map(try_cast_slice).transpose().map_err(value_error)?;
        run(self, &read(&values.0)?, importance, &mut write(&blocks)?, threads)
    }

    fn dequantize(
        &self,
        blocks: Array<'_>,
        values: (Array<'_>, Element),
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let run = instance_for!(values.1.0, Self::dequantize_as);
        run(self, &read(&blocks)?, &mut write(&values.0)?, threads)
    }
}

impl GgmlType {
    fn quantize_as<T: BlockSource + Pod>(
        &self,
        values: &[u8],
        importance: Option<&[f32]>,
        blocks: &mut [u8],
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let values: &[T] = try_cast_slice(values).map_err(value_error)?;
        let runner = self.runner(values.len(), blocks, threads)?;
        let is_parallel = runner.is_parallel();
        let plain = Quantizer::new(self.0);
        let quantizer = importance.map_or(plain, |weights| plain.importance(weights));
        // Without importance rows do not matter, so even one long row can be cut.
        let row_length = importance.map_or(self.0.block_length(), <[f32]>::len);
        runner.run(row_length.max(1), |range| {
            let blocks = &mut blocks[self.bytes_of(&range)];
            let start = range.start;
            if is_parallel {
                quantizer.par_quantize_into(&values[range], row_length, blocks)
            } else {
                quantizer.quantize_into(&values[range], row_length, blocks)
            }
            .map_err(|error| match error.non_finite_index() {
                Some(index) => non_finite(start + index),
                None => value_error(error),
            })
        })
    }

    fn dequantize_as<T: Scalar + Pod>(
        &self,
        blocks: &[u8],
        values: &mut [u8],
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let values: &mut [T] = try_cast_slice_mut(values).map_err(value_error)?;
        let runner = self.runner(values.len(), blocks, threads)?;
        let decode = if runner.is_parallel() { par_dequantize_into } else { dequantize_into };
        runner.run(self.0.block_length(), |range| {
            decode(self.0, &blocks[self.bytes_of(&range)], &mut values[range]).map_err(value_error)
        })
    }

    fn runner<'py>(
        &self,
        count: usize,
        blocks: &[u8],
        threads: &Bound<'py, PyAny>,
    ) -> PyResult<Runner<'py>> {
        if self.0.bytes(count as u64) != Some(blocks.len() as u64) {
            return Err(value_error("the arrays do not have the sizes of this type and shape"));
        }
        Runner::new(threads, count)
    }

    /// The bytes of a range of whole blocks.
    fn bytes_of(&self, values: &Range<usize>) -> Range<usize> {
        let bytes = |count| count / self.0.block_length() * self.0.block_bytes();
        bytes(values.start)..bytes(values.end)
    }
}
