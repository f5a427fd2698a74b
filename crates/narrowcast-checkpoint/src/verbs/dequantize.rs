//! Plans and executes the decoding of a quantized checkpoint.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast::{Cast, Converter, Element, largest_magnitude};

use crate::container::Checkpoint;
use crate::error::{Error, Result};
use crate::io::{Sink, Window, scratch};
use crate::layout::{Model, Part, marks_the_layout, remove_config_but_for};
use crate::model::{MODEL_TYPES, Reason, model_type, set_model_type};
use crate::output::Output;
use crate::plan::{Action, Draft, Entry, Outcome, Plan, Step};
use crate::values::{Accuracy, DAMAGED, Input, Scaled, Values, Worker};
use crate::verbs::gguf;
use crate::verbs::patterns::Patterns;

/// What [`Plan::dequantize`] decodes to.
#[derive(Clone, Debug, Default)]
pub struct DequantizeOptions {
    to: Option<Element>,
    keep: Vec<String>,
    assume_unscaled: bool,
}

impl DequantizeOptions {
    /// Decodes to the config's dtype, or else to bfloat16.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the type of the decoded weights: bfloat16, float16, float32 or float64.
    #[must_use]
    pub fn to(self, to: Option<Element>) -> Self {
        Self { to, ..self }
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn assume_unscaled(self, assume_unscaled: bool) -> Self {
        Self { assume_unscaled, ..self }
    }

    /// Leaves the weights whose whole name matches this glob quantized, with their scales.
    #[must_use]
    pub fn keep(mut self, pattern: impl Into<String>) -> Self {
        self.keep.push(pattern.into());
        self
    }
}

impl Plan {
    /// Plans to decode each quantized weight, drop the scales and the quantization config, and
    /// copy the other tensors. A GGUF model becomes one GGUF file, or one safetensors file if the
    /// output has that extension.
    ///
    /// # Errors
    ///
    /// If the input is damaged, not quantized, or quantized in a way that is not read; or if the
    /// output may not be written.
    pub fn dequantize(
        input: impl AsRef<Path>,
        output: Output,
        options: &DequantizeOptions,
    ) -> Result<Self> {
        if let Some(to) = options.to.filter(|to| !MODEL_TYPES.contains(to)) {
            return Err(Error::usage(format_args!("dequantize does not write {to}"))
                .fix("Choose bfloat16, float16, float32 or float64."));
        }
        let keep = Patterns::keep(&options.keep)?;
        let mut checkpoint = Checkpoint::open_model_or_gguf(input.as_ref())?;
        if checkpoint.is_gguf() {
            let to = options.to.unwrap_or(Element::BF16);
            return gguf::plan_dequantize(checkpoint, output, to, &keep);
        }
        let model = Model::recognise(&checkpoint, options.assume_unscaled)?;
        model.require_weights(&checkpoint)?;

        let to = options.to.unwrap_or_else(|| model_type(&checkpoint));
        let is_kept = |weight: &Scaled| {
            keep.matches(weight.info.name()) || keep.matches(weight.elements().name())
        };
        let keeps_any =
            model.parts().any(|part| matches!(part, Part::Weight(weight) if is_kept(weight)));
        let decide = |part: &Part<'_>| match part {
            Part::Plain(tensor) => Entry::copy(tensor, "not quantized"),
            Part::Weight(weight) if is_kept(weight) => {
                Entry::copy(weight.elements(), Reason::Kept.description())
            }
            Part::Weight(weight) => {
                decode(Values::Scaled(weight.clone()), to, "a quantized weight")
            }
            Part::Auxiliary(tensor, Some(weight)) if is_kept(weight) => {
                Entry::copy(tensor, "serves a kept weight")
            }
            Part::Auxiliary(tensor, None) if keeps_any && marks_the_layout(tensor) => {
                Entry::copy(tensor, "serves a kept weight")
            }
            Part::Auxiliary(tensor, None) if keep.matches(tensor.name()) => {
                Entry::copy(tensor, Reason::Kept.description())
            }
            Part::Auxiliary(tensor, _) => Entry::drop(tensor),
        };
        let entries = model.parts().map(decide).collect();
        let mut notes = keep.notes(&model);
        let kept_module = |part: &Part<'_>| match part {
            Part::Weight(weight) if is_kept(weight) => Some(weight.info.module_and_last().0.into()),
            _ => None,
        };
        let kept: HashSet<String> = model.parts().filter_map(kept_module).collect();
        if keeps_any {
            notes.push("the kept weights stay quantized, but no config says so any more, so loaders will not decode them".into());
        }
        drop(model);

        remove_config_but_for(&mut checkpoint, &kept);
        set_model_type(&mut checkpoint, to);
        Draft { checkpoint, entries, notes }.finish(output)
    }
}

/// Writes any values as a plain tensor. Those that were plain count as cast.
pub(crate) fn decode(values: Values, to: Element, reason: &'static str) -> Entry {
    let action = if values.plain_element().is_some() { Action::Cast } else { Action::Dequantize };
    let source = values.stored().info.clone();
    let outputs = vec![values.info().with_element(to)];
    let step = DequantizeStep { values, to, has_checked_scales: false.into() };
    Entry::new(source, action, reason, outputs, step)
}

struct DequantizeStep {
    values: Values,
    to: Element,
    has_checked_scales: AtomicBool,
}

impl DequantizeStep {
    /// Only an element may be NaN. This reads all the scales, so it waits for a NaN to show.
    fn check_scales(&self, input: &mut Input) -> Result<()> {
        let Values::Scaled(weight) = &self.values else { return Ok(()) };
        if self.has_checked_scales.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        weight.check_scales(input)
    }

    fn out_of_range(&self, window: &Window, values: &[f32]) -> Error {
        let tensor = self.values.stored();
        if let Some(index) = values.iter().position(|value| value.is_infinite()) {
            let [row, column] = window.locate(index);
            let cause = format!("its value at row {row}, column {column} decodes to infinity");
            return tensor.error(cause).fix(DAMAGED);
        }
        let largest = values.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
        let cause =
            format!("it decodes to a value of size {largest:?}, which {} cannot hold", self.to);
        tensor.error(cause).fix("Use `to` float32.")
    }
}

impl Step for DequantizeStep {
    fn chunks(&self) -> u64 {
        self.values.windows().len()
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        const SIZED: &str = "the buffers were sized for the count";
        let window = self.values.windows().get(chunk);
        let count = window.count();
        let values = scratch(&mut worker.values, count);
        let codes = scratch(&mut worker.output, count * self.to.bytes());
        self.values.read(&window, Cast::new(), &mut worker.input, values)?;

        let [encoder, decoder] = [(Element::F32, self.to), (self.to, Element::F32)]
            .map(|(from, to)| Converter::between(from, to, Cast::new()));
        let (mut outcome, mut results) = (Outcome::default(), [0.0; Accuracy::TILE]);
        let tiles =
            values.chunks(Accuracy::TILE).zip(codes.chunks_mut(Accuracy::TILE * self.to.bytes()));
        for (tile, codes) in tiles {
            let losses = encoder.convert_counted(cast_slice(tile), codes, tile.len()).expect(SIZED);
            let is_finite = largest_magnitude(tile).is_finite();
            if losses.overflowed() > 0 || !is_finite && tile.iter().any(|value| value.is_infinite())
            {
                return Err(self.out_of_range(&window, values));
            }
            if !is_finite && self.values.stored().blocks.is_some() {
                // No code of ggml's stands for NaN.
                return Err(self.values.stored().error("it decodes to NaN").fix(DAMAGED));
            }
            if !is_finite {
                self.check_scales(&mut worker.input)?;
            }
            let results = &mut results[..tile.len()];
            decoder.convert(codes, cast_slice_mut(results), tile.len()).expect(SIZED);
            outcome += Outcome::new(Accuracy::of_f32(tile, results), losses);
        }
        let row_bytes = self.values.info().matrix()[1] * self.to.bytes() as u64;
        sink.scatter(0, row_bytes, &window.in_bytes(self.to.bits()), codes)?;
        Ok(outcome)
    }
}
