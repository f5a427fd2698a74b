//! Quantizes one weight, window by window.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytemuck::Pod;
use narrowcast::{
    BF16, Block, BlockSource, Cast, Element, F16, QuantizedView, Quantizer, ScaleRule, Scheme,
    TensorScale, largest_magnitude,
};

use super::extremes;
use crate::engine::Rules;
use crate::error::{Error, Result};
use crate::io::{CHUNK, Sink, Window, Windows, scratch};
use crate::layout::Encoding;
use crate::plan::{Outcome, Step};
use crate::values::{Accuracy, Blocks, Input, Values, Worker};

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

pub(super) struct EncodeStep {
    values: Values,
    encoding: Encoding,
    rules: &'static Rules,
    rule: ScaleRule,
    /// The type that must hold the decoded values.
    decoded_type: Element,
    /// One row, with the importance of each column.
    importance: Option<Box<Values>>,
    windows: Windows,
    survey: Survey,
}

impl EncodeStep {
    pub(super) fn new(
        values: Values,
        encoding: Encoding,
        rules: &'static Rules,
        rule: ScaleRule,
        decoded_type: Element,
        maximum: SharedMaximum,
    ) -> Self {
        let scheme = encoding.scheme;
        let matrix = encoding.info.matrix();
        let mut unit = rules.layout.unit(scheme);
        // A whole row's scale is found in one pass only where the windows are whole rows.
        if scheme.block() != Block::Row {
            unit[0] = unit[0].max(values.unit()[0]);
        }
        let unit = match scheme.block() {
            Block::Group(_) | Block::Tile { .. } => {
                let [rows, columns] = [0, 1].map(|axis| unit[axis].max(encoding.block()[axis]));
                [rows.min(CHUNK / columns), columns]
            }
            _ => unit,
        };
        let windows = Windows::new(matrix, unit);
        let has_tensor_scale =
            scheme.has_tensor_scale() && rules.layout.tensor_scale(1.0).is_some();
        let survey = match scheme.block() {
            Block::Row if windows.splits_rows() => {
                Survey::Rows((0..matrix[0]).map(|_| AtomicU32::new(0)).collect())
            }
            block if block == Block::Tensor || has_tensor_scale => Survey::Tensor(maximum),
            _ => Survey::None,
        };
        Self { values, encoding, rules, rule, decoded_type, importance: None, windows, survey }
    }

    pub(super) fn importance(self, importance: Option<Values>) -> Self {
        Self { importance: importance.map(Box::new), ..self }
    }

    /// The importance of each of a window's columns.
    fn read_importance(&self, window: &Window, input: &mut Input) -> Result<Option<Vec<f32>>> {
        let Some(importance) = &self.importance else { return Ok(None) };
        let mut weights = vec![0.0; window.width()];
        let row = Window { rows: 0..1, columns: window.columns.clone() };
        importance.read(&row, Cast::new(), input, &mut weights)?;
        match weights.iter().find(|weight| !(0.0..f32::INFINITY).contains(*weight)) {
            Some(weight) => Err(importance
                .stored()
                .error(format_args!("it has the value {weight}"))
                .fix("Calibrate the model again.")),
            None => Ok(Some(weights)),
        }
    }

    fn maximum(&self, window: &Window) -> Option<&AtomicU32> {
        match &self.survey {
            Survey::None => None,
            Survey::Tensor(maximum) => Some(maximum),
            Survey::Rows(maxima) => Some(&maxima[window.rows.start as usize]),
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
        let scheme = self.encoding.scheme;
        let scheme = match self.survey {
            Survey::Rows(_) => scheme.with_block(Block::Tensor).unwrap_or(scheme),
            _ => scheme,
        };
        let quantizer = Quantizer::new(scheme)
            .scale_rule(self.rule)
            .smallest_scale(extremes::smallest_scale(scheme));
        let quantizer = match maximum {
            _ if scheme.has_tensor_scale() => {
                let scale = maximum.and_then(|maximum| self.rules.layout.tensor_scale(maximum));
                quantizer
                    .tensor_scale(scale.unwrap_or(TensorScale::Multiplier(1.0)))
                    .smallest_scale(self.rules.smallest_block_scale)
            }
            Some(maximum) => quantizer.largest_magnitude(maximum),
            None => quantizer,
        };
        (scheme, quantizer)
    }
}

impl Step for EncodeStep {
    fn survey_chunks(&self) -> u64 {
        if matches!(self.survey, Survey::None) { 0 } else { self.windows.len() }
    }

    fn survey(&self, chunk: u64, worker: &mut Worker) -> Result<()> {
        match self.values.plain_element() {
            Some(Element::BF16) => self.survey_as::<BF16>(chunk, worker),
            Some(Element::F16) => self.survey_as::<F16>(chunk, worker),
            _ => self.survey_as::<f32>(chunk, worker),
        }
    }

    fn chunks(&self) -> u64 {
        self.windows.len()
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        match self.values.plain_element() {
            Some(Element::BF16) => self.run_as::<BF16>(chunk, worker, sink),
            Some(Element::F16) => self.run_as::<F16>(chunk, worker, sink),
            _ => self.run_as::<f32>(chunk, worker, sink),
        }
    }
}

/// The work on one window, whose values are read as `T`.
impl EncodeStep {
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
        let importance = self.read_importance(&window, &mut worker.input)?;
        let values = self.values.view::<T>(&window, &mut worker.input, &mut worker.values)?;
        let largest = self.largest(&window, values)?;
        let results = scratch(&mut worker.results, window.count());
        let failed = |error| self.values.stored().error(error);

        let (scheme, quantizer) = self.quantizer(&window);
        let layout = scheme.layout(values.len(), window.width()).map_err(failed)?;
        let output = scratch(&mut worker.output, layout.element_bytes() + layout.scale_bytes());
        let (elements, scales) = output.split_at_mut(layout.element_bytes());
        let width = window.width();
        let (view, losses) = match &importance {
            Some(weights) => {
                quantizer.importance(weights).quantize_into_counted(values, width, elements, scales)
            }
            None => quantizer.quantize_into_counted(values, width, elements, scales),
        }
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

        let blocks = Blocks { elements, scales, tensor_scale };
        self.rules.layout.write(&self.encoding, &window, blocks, sink)?;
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
