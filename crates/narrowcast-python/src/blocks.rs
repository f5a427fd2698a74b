use bytemuck::{Pod, try_cast_slice, try_cast_slice_mut};
use narrowcast::{BF16, Block, BlockSource, F16, QuantizedView, Quantizer, Scalar, TensorScale};
use pyo3::prelude::*;

use crate::arguments::{integer, parse, rounding, value_error};
use crate::buffers::{Array, borrow};
use crate::element::Element;
use crate::threads;

/// A block format.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct Scheme(narrowcast::Scheme);

#[pymethods]
impl Scheme {
    #[new]
    fn new(name: &str, group_size: &Bound<'_, PyAny>) -> PyResult<Self> {
        let scheme: narrowcast::Scheme = parse(name)?;
        match integer::<Option<usize>>("group_size", group_size)?.map(Block::Group) {
            Some(block) if scheme == narrowcast::Scheme::INT4 => {
                scheme.with_block(block).map(Self).map_err(value_error)
            }
            Some(block) if block != scheme.block() => Err(value_error(format_args!(
                "group_size is for int4; the blocks of {scheme} are fixed"
            ))),
            _ => Ok(Self(scheme)),
        }
    }

    #[getter]
    fn element(&self) -> Element {
        Element(self.0.element())
    }

    #[getter]
    fn scale(&self) -> Element {
        Element(self.0.scale())
    }

    /// The shape of the scales for values of `shape`, which has at least one dimension.
    fn scale_shape(&self, mut shape: Vec<usize>) -> PyResult<Vec<usize>> {
        let row_length = shape.pop().unwrap_or(1);
        let layout = |rows: usize| {
            self.0.layout(rows.saturating_mul(row_length), row_length).map_err(value_error)
        };
        let rows = shape.iter().fold(1_usize, |rows, &length| rows.saturating_mul(length));
        match self.0.block() {
            Block::Tile { rows: tile_height, .. } => {
                let height = shape.pop().unwrap_or(1);
                if rows > height && !height.is_multiple_of(tile_height) {
                    return Err(value_error(format_args!(
                        "tiles of {tile_height} rows would span matrices of {height} rows; \
                         quantize the matrices one at a time"
                    )));
                }
                shape.extend(layout(height)?.scale_shape());
            }
            Block::Tensor => return Ok(vec![layout(rows)?.scale_shape().iter().product()]),
            _ => shape.push(layout(1)?.scale_shape()[1]),
        }
        Ok(shape)
    }

    /// Fills `buffers`, which are the elements and the scales, and returns the tensor scale.
    /// `options` are the scale rule, the rounding mode and the seed.
    fn quantize(
        &self,
        values: (Array<'_>, Element),
        row_length: usize,
        buffers: [Array<'_>; 2],
        options: (Option<String>, String, Bound<'_, PyAny>),
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<Option<f32>> {
        let mut quantizer = Quantizer::new(self.0).rounding(rounding(&options.1, &options.2)?);
        if let Some(rule) = options.0 {
            quantizer = quantizer.scale_rule(parse(&rule)?);
        }
        let run = match values.1.0 {
            narrowcast::Element::F32 => quantize::<f32>,
            narrowcast::Element::BF16 => quantize::<BF16>,
            narrowcast::Element::F16 => quantize::<F16>,
            other => return Err(value_error(format_args!("{other} cannot be quantized"))),
        };
        let ([bytes], buffers) = borrow([&values.0], buffers.each_ref())?;
        threads::run(threads, bytes.len() / values.1.0.bytes(), |parallel| {
            run(quantizer, bytes, row_length, buffers, parallel)
        })?
    }

    fn dequantize(
        &self,
        buffers: [Array<'_>; 2],
        tensor_scale: Option<f32>,
        row_length: usize,
        values: (Array<'_>, Element),
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let run = match values.1.0 {
            narrowcast::Element::F32 => dequantize::<f32>,
            narrowcast::Element::BF16 => dequantize::<BF16>,
            narrowcast::Element::F16 => dequantize::<F16>,
            other => return Err(value_error(format_args!("dequantizing does not give {other}"))),
        };
        let ([elements, scales], [bytes]) = borrow(buffers.each_ref(), [&values.0])?;
        let count = bytes.len() / values.1.0.bytes();
        let layout = self.0.layout(count, row_length).map_err(value_error)?;
        let view =
            QuantizedView::new(layout, elements, scales, tensor_scale.map(TensorScale::Multiplier))
                .map_err(value_error)?;
        threads::run(threads, count, |parallel| run(view, bytes, parallel))?
    }
}

fn quantize<T: BlockSource + Pod>(
    quantizer: Quantizer,
    bytes: &[u8],
    row_length: usize,
    [elements, scales]: [&mut [u8]; 2],
    parallel: bool,
) -> PyResult<Option<f32>> {
    let values: &[T] = try_cast_slice(bytes).map_err(value_error)?;
    let quantize_into =
        if parallel { Quantizer::par_quantize_into } else { Quantizer::quantize_into };
    let view =
        quantize_into(&quantizer, values, row_length, elements, scales).map_err(value_error)?;
    Ok(view.tensor_scale().map(TensorScale::value))
}

fn dequantize<T: Scalar + Pod>(
    view: QuantizedView<'_>,
    bytes: &mut [u8],
    parallel: bool,
) -> PyResult<()> {
    let values: &mut [T] = try_cast_slice_mut(bytes).map_err(value_error)?;
    if parallel {
        view.par_dequantize_into(values)
    } else {
        view.dequantize_into(values)
    }
    Ok(())
}
