use bytemuck::{Pod, try_cast_slice, try_cast_slice_mut};
use narrowcast::{
    BF16, Block, BlockSource, Cast, F16, Offset, QuantizedView, Quantizer, Scalar, TensorScale,
    largest_magnitude,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arguments::{integer, parse, rounding, value_error};
use crate::block_cut::BlockCut;
use crate::buffers::{Array, read, write};
use crate::element::Element;
use crate::runner::Runner;

/// A block format.
#[pyclass(frozen, module = "narrowcast._native")]
pub(crate) struct Scheme(narrowcast::Scheme);

#[pyfunction]
pub(crate) fn scheme_names() -> Vec<String> {
    narrowcast::Scheme::ALL.iter().map(ToString::to_string).collect()
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options<'py> {
    scale_rule: Option<String>,
    rounding: String,
    seed: Bound<'py, PyAny>,
    tensor_scale: Option<f32>,
    smallest_scale: Option<f32>,
    /// Of float32.
    importance: Option<Array<'py>>,
}

impl Options<'_> {
    fn quantizer(&self, scheme: narrowcast::Scheme) -> PyResult<Quantizer> {
        let mut quantizer = Quantizer::new(scheme).rounding(rounding(&self.rounding, &self.seed)?);
        if let Some(rule) = &self.scale_rule {
            quantizer = quantizer.scale_rule(parse(rule)?);
        }
        if let Some(multiplier) = self.tensor_scale {
            quantizer = quantizer.tensor_scale(TensorScale::Multiplier(multiplier));
        }
        Ok(quantizer.smallest_scale(self.smallest_scale.unwrap_or(0.0)))
    }
}

#[pymethods]
impl Scheme {
    /// `block` is rows and columns.
    #[new]
    #[pyo3(signature = (name, group_size, block = None, scale = None, has_zero_points = false))]
    fn new(
        name: &str,
        group_size: &Bound<'_, PyAny>,
        block: Option<[Bound<'_, PyAny>; 2]>,
        scale: Option<Element>,
        has_zero_points: bool,
    ) -> PyResult<Self> {
        let mut scheme: narrowcast::Scheme = parse(name)?;
        let block = match (integer::<Option<usize>>("group_size", group_size)?, block) {
            (Some(size), _) if scheme.has_adjustable_group() => Block::Group(size),
            (Some(size), _) if Block::Group(size) != scheme.block() => {
                return Err(value_error(format_args!(
                    "group_size is for int4, nf4 and affine; to vary {scheme}, give block"
                )));
            }
            (None, Some([rows, columns])) => {
                match (integer("block", &rows)?, integer("block", &columns)?) {
                    (1, length) => Block::Group(length),
                    (rows, columns) => Block::Tile { rows, columns },
                }
            }
            _ => scheme.block(),
        };
        if let Some(Element(scale)) = scale.filter(|scale| scale.0 != scheme.scale()) {
            // Elsewhere another type would change what the elements are worth.
            let is_free = scheme.scale() == narrowcast::Element::F32
                && (scale.bytes() > 1 || scheme.element().format().is_some());
            scheme = scheme.with_scale(scale).ok().filter(|_| is_free).ok_or_else(|| {
                PyTypeError::new_err(format!(
                    "the scales of {scheme} are {}, not {scale}",
                    scheme.scale()
                ))
            })?;
        }
        if has_zero_points {
            scheme = scheme.with_offset(Offset::ZeroPoint).map_err(value_error)?;
        }
        scheme.with_block(block).map(Self).map_err(value_error)
    }

    /// Its rows and columns. `None` stands for all of them.
    #[getter]
    fn block(&self) -> (Option<usize>, Option<usize>) {
        match self.0.block() {
            Block::Group(length) => (Some(1), Some(length)),
            Block::Tile { rows, columns } => (Some(rows), Some(columns)),
            Block::Row => (Some(1), None),
            _ => (None, None),
        }
    }

    /// Zero points count.
    #[getter]
    fn has_offsets(&self) -> bool {
        self.0.offset().is_some()
    }

    fn check_tensor_scale(&self, tensor_scale: Option<f32>) -> PyResult<()> {
        let empty = self.0.layout(0, 0).map_err(value_error)?;
        let view = QuantizedView::new(empty, &[], &[], tensor_scale.map(TensorScale::Multiplier));
        view.map(drop).map_err(value_error)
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
    fn quantize(
        &self,
        values: (Array<'_>, Element),
        row_length: usize,
        buffers: [Array<'_>; 2],
        options: Options<'_>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<Option<f32>> {
        let bytes = read(&values.0)?;
        let count = bytes.len() / values.1.0.bytes();
        let layout = self.0.layout(count, row_length).map_err(value_error)?;
        let cut = BlockCut::new(layout, options.importance.is_some());
        let quantizer = options.quantizer(cut.scheme())?;
        let importance = options.importance.as_ref().map(read).transpose()?;
        let importance =
            importance.as_deref().map(try_cast_slice).transpose().map_err(value_error)?;
        let run = match values.1.0 {
            narrowcast::Element::F32 => quantize::<f32>,
            narrowcast::Element::BF16 => quantize::<BF16>,
            narrowcast::Element::F16 => quantize::<F16>,
            other => return Err(value_error(format_args!("{other} cannot be quantized"))),
        };
        let runner = Runner::new(threads, count)?;
        let [mut elements, mut scales] = [write(&buffers[0])?, write(&buffers[1])?];
        run(&runner, &cut, quantizer, importance, &bytes, &mut elements, &mut scales)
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
        let elements = read(&buffers[0])?;
        let scales = read(&buffers[1])?;
        let mut bytes = write(&values.0)?;
        let count = bytes.len() / values.1.0.bytes();
        let view = self.view([&elements, &scales], tensor_scale, count, row_length)?;
        run(&Runner::new(threads, count)?, view, &mut bytes)
    }
}

impl Scheme {
    pub(crate) fn view<'a>(
        &self,
        [elements, scales]: [&'a [u8]; 2],
        tensor_scale: Option<f32>,
        count: usize,
        row_length: usize,
    ) -> PyResult<QuantizedView<'a>> {
        let layout = self.0.layout(count, row_length).map_err(value_error)?;
        let tensor_scale = tensor_scale.map(TensorScale::Multiplier);
        QuantizedView::new(layout, elements, scales, tensor_scale).map_err(value_error)
    }
}

fn quantize<T: BlockSource + Pod>(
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

/// The library's own error counts from the start of a piece.
pub(crate) fn non_finite(index: usize) -> PyErr {
    value_error(format_args!(
        "the value at index {index} is NaN or infinite, which this scheme cannot hold"
    ))
}

fn dequantize<T: Scalar + Pod>(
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
