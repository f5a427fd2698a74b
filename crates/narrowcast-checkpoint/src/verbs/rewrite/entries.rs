//! Turns the decisions into the steps that write them.

use std::collections::{HashMap, HashSet};

use narrowcast::{Element, ScaleRule, Scheme};

use super::calibration::Calibration;
use super::carry::CarryStep;
use super::encode::{EncodeStep, SharedMaximum};
use super::{Request, input_scales};
use crate::container::{Checkpoint, Tensor};
use crate::error::Result;
use crate::layout::{Encoding, Model, Part, serves_activations};
use crate::model::{Choice, Decision, Relation, Selection, model_type};
use crate::plan::{Action, Entries, Entry};
use crate::values::{Scaled, Values};
use crate::verbs::dequantize::decode;

pub(super) struct EntryMaker<'a> {
    request: &'a Request<'a>,
    calibration: Option<&'a Calibration>,
    model_type: Element,
    /// By the name of the group that shares a scale.
    maxima: HashMap<String, SharedMaximum>,
}

impl<'a> EntryMaker<'a> {
    pub(super) fn new(
        checkpoint: &Checkpoint,
        request: &'a Request<'a>,
        calibration: Option<&'a Calibration>,
    ) -> Self {
        Self { request, calibration, model_type: model_type(checkpoint), maxima: HashMap::new() }
    }

    pub(super) fn entries(mut self, model: &Model<'_>, selection: &Selection) -> Result<Entries> {
        let stored_names = |test: fn(&&Choice) -> bool| -> HashSet<_> {
            let choices = selection.choices.values().filter(test);
            choices.map(|choice| choice.source.values.stored().name()).collect()
        };
        let stacked = stored_names(|choice| matches!(choice.source.relation, Relation::Stacked(_)));
        let carried = stored_names(|choice| matches!(choice.decision, Decision::Carry(_)));
        let goes_with = |tensor: &Tensor, weight: &Scaled| {
            carried.contains(weight.elements().name())
                && (!serves_activations(tensor) || input_scales::is_carried(tensor, selection))
        };
        let mut choices = selection.choices.values().peekable();
        let entry = |(place, part): (usize, &Part<'_>)| {
            let own =
                std::iter::from_fn(|| choices.next_if(|choice| choice.source.origin == place));
            let own: Vec<_> = own.collect();
            let stored = match part {
                Part::Auxiliary(tensor, Some(weight)) if goes_with(tensor, weight) => {
                    return Ok(Entry::merged(tensor, "carried over with its weight"));
                }
                Part::Auxiliary(tensor, _) => return Ok(Entry::drop(tensor)),
                Part::Plain(tensor) => *tensor,
                Part::Weight(weight) => weight.elements(),
            };
            Ok(match self.entry(selection, part, &own)? {
                Some(entry) => entry.of(stored),
                None if stacked.contains(stored.name()) => {
                    Entry::merged(stored, "stacked with the first expert of its layer")
                }
                None => Entry::absent(stored, "the engine does not use it"),
            })
        };
        model.parts().enumerate().map(entry).collect()
    }

    /// The entry of a stored tensor, if any choices come from it.
    fn entry(
        &mut self,
        selection: &Selection,
        part: &Part<'_>,
        choices: &[&Choice],
    ) -> Result<Option<Entry>> {
        let stays_whole = |choice: &&Choice| {
            choice.scheme().is_none()
                && matches!(choice.source.relation, Relation::Same | Relation::Part)
        };
        let whole = choices.first().filter(|_| choices.iter().all(stays_whole));
        Ok(match (part, whole.map(|choice| choice.decision)) {
            (Part::Plain(tensor), Some(Decision::Leave(reason))) => {
                Some(Entry::copy(tensor, reason.description()))
            }
            // It cannot stay in its old layout, which the new config does not describe.
            (Part::Weight(weight), Some(Decision::Leave(reason))) => {
                Some(decode(Values::Scaled(weight.clone()), self.model_type, reason.description()))
            }
            _ => {
                let groups = choices.chunk_by(|a, b| a.source.is_stacked_with(&b.source));
                let parts = groups.map(|group| self.place(selection, group));
                Entry::join(parts.collect::<Result<Vec<_>>>()?)
            }
        })
    }

    /// Writes one choice, or those of one stack, in the module that the engine has for them.
    fn place(&mut self, selection: &Selection, choices: &[&Choice]) -> Result<Entry> {
        let first = &choices[0].source;
        Ok(match &first.relation {
            Relation::Renamed(module) => self.write(selection, choices[0]).in_module(module),
            Relation::Stacked(module) => {
                let stack = Entry::stack(
                    choices.iter().map(|choice| self.write(selection, choice)).collect(),
                );
                let unlike = || {
                    (first.values.stored())
                        .error("the experts of its layer differ in shape or type, so they make no stack")
                        .fix("Give them one type with `narrowcast cast`, or choose another `engine`.")
                };
                stack.ok_or_else(unlike)?.in_module(module)
            }
            _ => self.write(selection, choices[0]),
        })
    }

    fn write(&mut self, selection: &Selection, choice: &Choice) -> Entry {
        let values = choice.source.values.clone();
        let source = values.stored().info.clone();
        let rules = self.request.rules;
        match choice.decision {
            Decision::Leave(reason) => {
                if let Values::Plain(tensor) = &values {
                    return Entry::copy(tensor, reason.description());
                }
                let to = values.plain_element().unwrap_or(self.model_type);
                decode(values, to, reason.description())
            }
            Decision::Carry(scheme) => {
                let stored = values.block_scheme().map_or(Element::F32, Scheme::scale);
                let encoding = self.encoding(
                    choice,
                    scheme,
                    if stored.bits() < 16 { Element::F32 } else { stored },
                );
                let outputs = rules.layout.tensors(&encoding);
                let step = CarryStep::new(values, encoding, rules.layout);
                Entry::new(source, Action::Repack, "its codes are carried over", outputs, step)
            }
            Decision::Encode(scheme) => {
                let decoded_type = match values
                    .plain_element()
                    .filter(|element| element.bits() >= 16)
                    .unwrap_or(self.model_type)
                {
                    Element::F64 => Element::F32,
                    other => other,
                };
                let encoding = self.encoding(choice, scheme, decoded_type);
                let outputs = rules.layout.tensors(&encoding);
                let name = choice.info().name();
                let maximum =
                    self.maxima.entry((rules.scale_group)(selection, name)).or_default().clone();
                let rule = self
                    .request
                    .targets
                    .as_ref()
                    .expect("only `quantize` encodes")
                    .rule_for(scheme);
                let calibration = self.calibration.filter(|_| rule == ScaleRule::Search);
                let importance = calibration.and_then(|calibration| calibration.importance(name));
                let step = EncodeStep::new(values, encoding, rules, rule, decoded_type, maximum)
                    .importance(importance);
                Entry::new(source, Action::Quantize, choice.role.description(), outputs, step)
            }
        }
    }

    /// `float_scale` is the type of the scales, unless the scheme or the layout fixes it.
    fn encoding(&self, choice: &Choice, scheme: Scheme, float_scale: Element) -> Encoding {
        let float_scale = self.request.rules.layout.scale_type().unwrap_or(float_scale);
        let scheme = match scheme.scale() {
            Element::F32 => scheme.with_scale(float_scale).unwrap_or(scheme),
            _ => scheme,
        };
        let activations = self.request.targets.as_ref().is_some_and(|targets| targets.activations);
        Encoding {
            info: choice.info().clone(),
            scheme,
            input_scale: choice.input_scale,
            activations,
        }
    }
}
