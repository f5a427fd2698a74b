//! Quantizes and dequantizes a tensor piece by piece, with the bits that one call would give.

use bytemuck::{Pod, try_cast_slice, try_cast_slice_mut};
use narrowcast::{
    BlockSource, Cast, QuantizedView, Quantizer, Scalar, TensorScale, largest_magnitude,
};
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arguments::value_error;
use crate::block_cut::BlockCut;
use crate::block_values::non_finite;
use crate::runner::Runner;

/// Returns the tensor scale.
pub(crate) fn quantize<T: BlockSource + Pod>(
    runner: &Runner<'_>,
    cut: &BlockCut,
    mut quantizer: Quantizer,
    importance: Option<&[f32]>,
    bytes: &[u8],
    elements: &mut [u8],
    scales: &mut [u8],
) -> PyResult<Option<f32>> {
    let values: &[T] = try_cast_slice(bytes).map_err(value_error)?;
    let whole = cut.piece(0..values.len());
    if whole.elements.len() != elements.len() || whole.scales.len() != scales.len() {
        return Err(value_error("the arrays do not have the sizes of this scheme and shape"));
    }
    if cut.has_shared_scale() {
        quantizer = quantizer.largest_magnitude(largest_finite_magnitude(runner, values)?);
    }
    let is_parallel = runner.is_parallel();
    let mut tensor_scale = None;
    runner.run(cut.unit(), |range| {
        let start = range.start;
        let piece = cut.piece(range.clone());
        let quantizer = quantizer.at(start as u64);
        let (values, length) = (&values[range], piece.layout.row_length());
        let (elements, scales) = (&mut elements[piece.elements], &mut scales[piece.scales]);
        let view = match (importance.map(|weights| quantizer.importance(weights)), is_parallel) {
            (None, false) => quantizer.quantize_into(values, length, elements, scales),
            (None, true) => quantizer.par_quantize_into(values, length, elements, scales),
            (Some(weighted), false) => weighted.quantize_into(values, length, elements, scales),
            (Some(weighted), true) => weighted.par_quantize_into(values, length, elements, scales),
        }
        .map_err(|error| match error.non_finite_index() {
            Some(index) => non_finite(start + index),
            None => value_error(error),
        })?;
        tensor_scale = view.tensor_scale().map(TensorScale::value);
        Ok(())
    })?;
    Ok(tensor_scale)
}

/// Fails if a value is NaN or infinite.
fn largest_finite_magnitude<T: BlockSource>(runner: &Runner<'_>, values: &[T]) -> PyResult<f32> {
    /// The elements of one thread's task.
    const TASK: usize = 1 << 17;
    let is_parallel = runner.is_parallel();
    let mut largest = 0.0_f32;
    runner.run(1, |range| {
        let piece = &values[range.clone()];
        let own = if is_parallel {
            largest_magnitude(&piece.par_chunks(TASK).map(largest_magnitude).collect::<Vec<_>>())
        } else {
            largest_magnitude(piece)
        };
        if !own.is_finite() {
            let is_finite = |&&value: &&T| Cast::new().apply::<T, f32>(value).is_finite();
            return Err(non_finite(range.start + piece.iter().take_while(is_finite).count()));
        }
        largest = largest.max(own);
        Ok(())
    })?;
    Ok(largest)
}

pub(crate) fn dequantize<T: Scalar + Pod>(
    runner: &Runner<'_>,
    whole: QuantizedView<'_>,
    bytes: &mut [u8],
) -> PyResult<()> {
    let values: &mut [T] = try_cast_slice_mut(bytes).map_err(value_error)?;
    let cut = BlockCut::new(whole.layout(), false);
    let is_parallel = runner.is_parallel();
    runner.run(cut.unit(), |range| {
        let piece = cut.piece(range.clone());
        let elements = &whole.elements()[piece.elements];
        let scales = &whole.scales()[piece.scales];
        let view = QuantizedView::new(piece.layout, elements, scales, whole.tensor_scale())
            .map_err(value_error)?;
        if is_parallel {
            view.par_dequantize_into(&mut values[range]);
        } else {
            view.dequantize_into(&mut values[range]);
        }
        Ok(())
    })
}
