//! Plans the quantization of a model's linear layers to the compressed-tensors layout.

mod config;
mod extremes;
mod families;
mod loaders;
mod select;
mod step;

use std::collections::HashMap;
use std::path::Path;

use narrowcast::{Block, Element, ScaleRule, Scheme};

use crate::container::Checkpoint;
use crate::error::{Error, Result};
use crate::layout::{Model, Part, remove_quantization_config};
use crate::model::model_type;
use crate::output::Output;
use crate::plan::{Action, Draft, Entry, Plan};
use crate::values::Values;
use crate::verbs::dequantize::decode;
use crate::verbs::keep::Keep;
use select::Selection;
use step::{QuantizeStep, SharedMaximum};

/// What [`Plan::quantize`] quantizes to, and how.
#[derive(Clone, Debug)]
pub struct QuantizeOptions {
    scheme: Scheme,
    rule: Option<ScaleRule>,
    group_size: Option<usize>,
    keep: Vec<String>,
    unscaled: bool,
}

impl QuantizeOptions {
    /// The schemes that a checkpoint can hold.
    pub const SCHEMES: &[Scheme] = &[
        Scheme::FP8,
        Scheme::FP8_TENSOR,
        Scheme::FP8_BLOCK,
        Scheme::MXFP8,
        Scheme::MXFP4,
        Scheme::NVFP4,
        Scheme::INT4,
    ];

    /// Quantizes to one of [`SCHEMES`](Self::SCHEMES), searching for scales where it can.
    pub fn new(scheme: Scheme) -> Self {
        Self { scheme, rule: None, group_size: None, keep: Vec::new(), unscaled: false }
    }

    /// Sets the scale rule.
    #[must_use]
    pub fn scale_rule(self, rule: Option<ScaleRule>) -> Self {
        Self { rule, ..self }
    }

    /// Sets int4's group size, a multiple of 8 up to 4096. The default is the largest of 128, 64
    /// and 32 that divides the rows of every layer.
    #[must_use]
    pub fn group_size(self, group_size: Option<usize>) -> Self {
        Self { group_size, ..self }
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn unscaled(self, unscaled: bool) -> Self {
        Self { unscaled, ..self }
    }

    /// Leaves the tensors whose whole name matches this glob unquantized.
    #[must_use]
    pub fn keep(mut self, pattern: impl Into<String>) -> Self {
        self.keep.push(pattern.into());
        self
    }

    fn checked_rule(&self) -> Result<ScaleRule> {
        let (scheme, rules) = (self.scheme, self.scheme.scale_rules());
        let list = |names: Vec<String>| format!("Choose from {}.", names.join(", "));
        if !Self::SCHEMES.contains(&scheme) {
            let choices = list(Self::SCHEMES.iter().map(Scheme::to_string).collect());
            return Err(
                Error::usage(format_args!("no checkpoint layout holds {scheme}")).fix(choices)
            );
        }
        match self.group_size {
            Some(size)
                if !scheme.has_adjustable_group() && scheme.block() != Block::Group(size) =>
            {
                return Err(Error::usage(format_args!(
                    "`group_size` is for int4; the blocks of {scheme} are fixed"
                )));
            }
            Some(size) if !size.is_multiple_of(8) || !(8..=4096).contains(&size) => {
                return Err(Error::usage("`group_size` must be a multiple of 8, from 8 to 4096"));
            }
            _ => {}
        }
        match self.rule {
            None => {
                Ok(if rules.contains(&ScaleRule::Search) { ScaleRule::Search } else { rules[0] })
            }
            Some(rule) if rules.contains(&rule) => Ok(rule),
            Some(rule) => Err(Error::usage(format_args!("{scheme} has no scale rule '{rule}'"))
                .fix(list(rules.iter().map(ScaleRule::to_string).collect()))),
        }
    }
}

impl Plan {
    /// Plans to quantize the weights of a model's linear layers, and to copy its other tensors.
    /// A quantized input is decoded first.
    ///
    /// # Errors
    ///
    /// If the options do not fit together, the input is damaged, no tensor can be quantized, a
    /// loader would misread the result, or the output may not be written.
    pub fn quantize(
        input: impl AsRef<Path>,
        output: Output,
        options: &QuantizeOptions,
    ) -> Result<Self> {
        let rule = options.checked_rule()?;
        let keep = Keep::new(&options.keep)?;
        let mut checkpoint = Checkpoint::open_model(input.as_ref())?;
        let model = Model::recognise(&checkpoint, options.unscaled)?;
        let selection = Selection::new(&checkpoint, &model, &keep, options)?;
        let model_type = model_type(&checkpoint);

        let mut maxima: HashMap<String, SharedMaximum> = HashMap::new();
        let mut quantize = |values: Values, reason| {
            let float_scale = match &values {
                Values::Plain(tensor) => {
                    tensor.float_element().filter(|element| element.bits() >= 16)
                }
                Values::Scaled(_) => None,
            };
            let float_scale = match float_scale.unwrap_or(model_type) {
                Element::F64 => Element::F32,
                other => other,
            };
            let maximum =
                maxima.entry(select::fused_group(values.info().name())).or_default().clone();
            let source = values.stored().info.clone();
            let step = QuantizeStep::new(values, selection.scheme, float_scale, rule, maximum);
            Entry::new(source, Action::Quantize, reason, step.outputs(), step)
        };
        let decide = |part: &Part<'_>| match part {
            Part::Auxiliary(tensor, _) => Entry::drop(tensor),
            Part::Plain(tensor) => match selection.decision(tensor.name()) {
                Ok(reason) => quantize(Values::plain(tensor), reason),
                Err(reason) => Entry::copy(tensor, reason),
            },
            // It cannot stay in its old layout, which the new config does not describe.
            Part::Weight(weight) => match selection.decision(weight.info.name()) {
                Ok(reason) => quantize(Values::Scaled(weight.clone()), reason),
                Err(reason) => decode(weight, model_type, reason),
            },
        };
        let entries = model.parts().map(decide).collect();

        let mut notes = keep.notes(&model);
        notes.extend(selection.notes());
        notes.extend(model.layout.map(|layout| {
            format!(
                "the input is already quantized ({layout}); errors are against its decoded values"
            )
        }));
        notes.extend(loaders::encoder_note(&checkpoint, &selection));
        let config = config::describe(&selection);
        drop((selection, model, maxima));

        remove_quantization_config(&mut checkpoint);
        notes.extend(loaders::match_decoded_type(&mut checkpoint, options.scheme));
        config::record(&mut checkpoint, &config);
        Draft { checkpoint, entries, notes }.finish(output)
    }
}
