//! Quantizes one weight, window by window.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytemuck::Pod;
use narrowcast::{
    BF16, Block, BlockSource, Cast, Element, F8E4M3FN, F16, QuantizedView, Quantizer, ScaleRule,
    Scheme, TensorScale, largest_magnitude,
};

use super::extremes;
use crate::container::{TensorInfo, names};
use crate::error::{Error, Result};
use crate::io::{Sink, Window, Windows, scratch};
use crate::plan::{Outcome, Step};
use crate::values::{Accuracy, Values, Worker};

/// The bits of a largest magnitude, which are ordered as magnitudes are.
pub(super) type SharedMaximum = Arc<AtomicU32>;

/// The largest magnitudes that no single window shows, so that a first pass must find them.
enum Survey {
    None,
    /// Of the tensor, and of those that are fused with it.
    Tensor(SharedMaximum),
    /// Of each row, where a row is longer than a window.
    Rows(Box<[AtomicU32]>),
}

pub(super) struct QuantizeStep {
    values: Values,
    scheme: Scheme,
    rule: ScaleRule,
    /// The type that must hold the decoded values.
    decoded_type: Element,
    /// The rows and columns of a block.
    block: [u64; 2],
    windows: Windows,
    survey: Survey,
}

impl QuantizeStep {
    /// `float_scale` is the type of the decoded values and, unless the scheme fixes it, of the scales.
    pub(super) fn new(
        values: Values,
        scheme: Scheme,
        float_scale: Element,
        rule: ScaleRule,
        maximum: SharedMaximum,
    ) -> Self {
        let scheme = if scheme.scale() == Element::F32 {
            scheme.with_scale(float_scale).unwrap_or(scheme)
        } else {
            scheme
        };
        let matrix = values.info().matrix();
        let (block, unit) = match scheme.block() {
            Block::Group(size) => ([1, size as u64], None),
            Block::Tile { rows, columns } => ([rows as u64, columns as u64], None),
            Block::Row => ([1, matrix[1]], Some([1, 8])),
            _ => (matrix, Some([1, 8])),
        };
        let windows = Windows::new(matrix, unit.unwrap_or(block));
        let survey = match scheme.block() {
            Block::Row if windows.splits_rows() => {
                Survey::Rows((0..matrix[0]).map(|_| AtomicU32::new(0)).collect())
            }
            block if block == Block::Tensor || scheme.has_tensor_scale() => Survey::Tensor(maximum),
            _ => Survey::None,
        };
        Self { values, scheme, rule, decoded_type: float_scale, block, windows, survey }
    }

    fn is_int4(&self) -> bool {
        self.scheme.element().format().is_none()
    }

    /// The elements, the scales, and for two schemes one small tensor more.
    pub(super) fn outputs(&self) -> Vec<TensorInfo> {
        let (info, scheme) = (self.values.info(), self.scheme);
        let tensor = |end: &str, element: Element, shape: &[u64]| TensorInfo {
            name: format!("{}{end}", info.name()).into(),
            dtype: names(element),
            shape: shape.into(),
            packed: true,
        };
        let [rows, columns] = info.matrix();
        let elements = match scheme.element().bits() {
            8 => info.with_element(scheme.element()),
            _ if self.is_int4() => tensor("_packed", Element::I32, &[rows, columns / 8]),
            _ => tensor("_packed", Element::U8, &[rows, columns / 2]),
        };
        let scale = if scheme.scale() == Element::F8E8M0FNU { Element::U8 } else { scheme.scale() };
        let grid = [rows.div_ceil(self.block[0]), columns.div_ceil(self.block[1])];
        let scales =
            tensor("_scale", scale, if scheme.block() == Block::Tensor { &[1] } else { &grid });
        let global_scale =
            scheme.has_tensor_scale().then(|| tensor("_global_scale", Element::F32, &[1]));
        let shape = self.is_int4().then(|| tensor("_shape", Element::I64, &[2]));
        match global_scale.or(shape) {
            Some(third) => vec![elements, scales, third],
            None => vec![elements, scales],
        }
    }

    fn maximum(&self, window: &Window) -> Option<&AtomicU32> {
        match &self.survey {
            Survey::None => None,
            Survey::Tensor(maximum) => Some(maximum),
            Survey::Rows(maxima) => Some(&maxima[window.rows.start as usize]),
        }
    }

    /// The type of the values, unless they are quantized already.
    fn source_type(&self) -> Option<Element> {
        match &self.values {
            Values::Plain(tensor) => tensor.dtype.element(),
            Values::Scaled(_) => None,
        }
    }

    /// The largest magnitude of a window's values, which must be finite.
    fn largest<T: BlockSource>(&self, window: &Window, values: &[T]) -> Result<f32> {
        let largest = largest_magnitude(values);
        if largest.is_finite() {
            return Ok(largest);
        }
        let widened: Vec<f32> = values.iter().map(|&value| Cast::new().apply(value)).collect();
        Err(self.non_finite(window, &widened))
    }

    fn non_finite(&self, window: &Window, values: &[f32]) -> Error {
        let index = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
        let ([row, column], name) =
            (window.locate(index), globset::escape(self.values.info().name()));
        let cause =
            format!("its value at row {row}, column {column} is {} as a float32", values[index]);
        self.values
            .stored()
            .error(cause)
            .fix(format_args!("Mend the checkpoint, or add `keep` '{name}'."))
    }

    fn quantizer(&self, window: &Window) -> (Scheme, Quantizer) {
        let maximum = self.maximum(window).map(|bits| f32::from_bits(bits.load(Ordering::Relaxed)));
        let scheme = match self.survey {
            Survey::Rows(_) => self.scheme.with_block(Block::Tensor).unwrap_or(self.scheme),
            _ => self.scheme,
        };
        let quantizer = Quantizer::new(scheme)
            .scale_rule(self.rule)
            .smallest_scale(extremes::smallest_scale(scheme));
        let quantizer = match maximum {
            // vLLM's Marlin kernel reads a subnormal scale as zero.
            Some(maximum) if scheme.has_tensor_scale() => quantizer
                .tensor_scale(TensorScale::divisor_for(maximum))
                .smallest_scale(F8E4M3FN::MIN_POSITIVE.to_f32()),
            Some(maximum) => quantizer.largest_magnitude(maximum),
            None => quantizer,
        };
        (scheme, quantizer)
    }
}

impl Step for QuantizeStep {
    fn survey_chunks(&self) -> u64 {
        if matches!(self.survey, Survey::None) { 0 } else { self.windows.len() }
    }

    fn survey(&self, chunk: u64, worker: &mut Worker) -> Result<()> {
        match self.source_type() {
            Some(Element::BF16) => self.survey_as::<BF16>(chunk, worker),
            Some(Element::F16) => self.survey_as::<F16>(chunk, worker),
            _ => self.survey_as::<f32>(chunk, worker),
        }
    }

    fn chunks(&self) -> u64 {
        self.windows.len()
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        match self.source_type() {
            Some(Element::BF16) => self.run_as::<BF16>(chunk, worker, sink),
            Some(Element::F16) => self.run_as::<F16>(chunk, worker, sink),
            _ => self.run_as::<f32>(chunk, worker, sink),
        }
    }
}

/// The work on one window, whose values are read as `T`.
impl QuantizeStep {
    fn survey_as<T: BlockSource + Pod>(&self, chunk: u64, worker: &mut Worker) -> Result<()> {
        let window = self.windows.get(chunk);
        let values = self.values.view::<T>(&window, &mut worker.input, &mut worker.values)?;
        let largest = self.largest(&window, values)?;
        if let Some(maximum) = self.maximum(&window) {
            maximum.fetch_max(largest.to_bits(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn run_as<T: BlockSource + Pod>(
        &self,
        chunk: u64,
        worker: &mut Worker,
        sink: &Sink<'_>,
    ) -> Result<Outcome> {
        let window = self.windows.get(chunk);
        let values = self.values.view::<T>(&window, &mut worker.input, &mut worker.values)?;
        let largest = self.largest(&window, values)?;
        let results = scratch(&mut worker.results, window.count());
        let failed = |error| self.values.stored().error(error);

        let (scheme, quantizer) = self.quantizer(&window);
        let layout = scheme.layout(values.len(), window.width()).map_err(failed)?;
        let output = scratch(&mut worker.output, layout.element_bytes() + layout.scale_bytes());
        let (elements, scales) = output.split_at_mut(layout.element_bytes());
        let (view, losses) = quantizer
            .quantize_into_counted(values, window.width(), elements, scales)
            .map_err(failed)?;
        view.dequantize_into(results);
        let tensor_scale = view.tensor_scale();
        let mut pulled_in = 0;
        if extremes::may_overflow(largest, self.decoded_type) {
            pulled_in =
                extremes::pull_into_range(scheme.element(), elements, results, self.decoded_type);
            let view =
                QuantizedView::new(layout, elements, scales, tensor_scale).map_err(failed)?;
            view.dequantize_into(results);
        }

        let (matrix @ [_, columns], bits) = (self.values.info().matrix(), scheme.element().bits());
        if self.is_int4() {
            // Each code is stored with 8 added.
            elements.iter_mut().for_each(|byte| *byte ^= 0x88);
        }
        sink.scatter(0, columns * u64::from(bits) / 8, &window.in_bytes(bits), elements)?;
        // Windows that share a scale write the same bytes.
        let grid = window.in_blocks(self.block);
        let scale_row_bytes = columns.div_ceil(self.block[1]) * scheme.scale().bytes() as u64;
        sink.scatter(1, scale_row_bytes, &grid.in_bytes(scheme.scale().bits()), scales)?;
        match tensor_scale {
            _ if chunk > 0 => {}
            Some(divisor) => sink.write(2, 0, &divisor.value().to_le_bytes())?,
            None if self.is_int4() => {
                sink.write(2, 0, matrix.map(u64::to_le_bytes).as_flattened())?
            }
            None => {}
        }
        let mut outcome = Outcome::new(Accuracy::of_narrower(values, results), losses);
        outcome.clipped += pulled_in;
        if !self.values.fit_f32() {
            let originals = scratch(&mut worker.wide, window.count());
            self.values.read(&window, Cast::new(), &mut worker.input, originals)?;
            extremes::measure_f64(&mut outcome, originals, results);
        }
        Ok(outcome)
    }
}
