//! The class of a block format.

use bytemuck::try_cast_slice;
use narrowcast::{Block, Offset, QuantizedView, Quantizer, TensorScale};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::arguments::{integer, parse, rounding, value_error};
use crate::block_cut::BlockCut;
use crate::block_pieces;
use crate::block_values::instance_for;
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
        let run = instance_for!(values.1.0, block_pieces::quantize);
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
        let run = instance_for!(values.1.0, block_pieces::dequantize);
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
