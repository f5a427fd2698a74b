//! Writes a model for an engine: the work that `quantize` and `repack` share.
//!
//! [`select`] decides what becomes of each tensor. Its codes then come from [`encode`] or are
//! [`carry`]ed over, and the engine's layout stores them.

mod calibration;
mod carry;
mod encode;
mod entries;
mod extremes;
mod input_scales;
mod notes;
mod refusals;
mod select;

use std::path::Path;

use narrowcast::{ScaleRule, Scheme};

use super::patterns::Patterns;
use crate::container::Checkpoint;
use crate::engine::Rules;
use crate::error::Result;
use crate::layout::{Model, remove_quantization_config};
use crate::output::Output;
use crate::plan::{Draft, Plan};
use calibration::Calibration;
use entries::EntryMaker;

pub(super) struct Request<'a> {
    pub rules: &'static Rules,
    /// `None` to keep each weight in the scheme that it has.
    pub targets: Option<Targets<'a>>,
    pub keep: Patterns<'a>,
    pub assume_unscaled: bool,
}

/// What to quantize to, and how.
pub(super) struct Targets<'a> {
    pub scheme: Scheme,
    pub layers: Patterns<'a>,
    /// One for each pattern of `layers`.
    pub layer_schemes: Vec<Scheme>,
    pub rule: Option<ScaleRule>,
    pub group_size: Option<usize>,
    pub calibration: Option<&'a Path>,
    pub activations: bool,
}

impl Targets<'_> {
    /// The rule that was asked for if the scheme has it, or else a search if it has that.
    fn rule_for(&self, scheme: Scheme) -> ScaleRule {
        let rules = scheme.scale_rules();
        let mut wanted = self.rule.into_iter().chain([ScaleRule::Search]);
        wanted.find(|rule| rules.contains(rule)).unwrap_or(rules[0])
    }
}

pub(super) fn rewrite(input: &Path, output: Output, request: &Request<'_>) -> Result<Plan> {
    let rules = request.rules;
    let mut checkpoint = Checkpoint::open_model(input)?;
    let model = Model::recognise(&checkpoint, request.assume_unscaled)?;
    let mut selection = select::select(&checkpoint, &model, request)?;

    let calibration = request.targets.as_ref().and_then(|targets| targets.calibration);
    let calibration = calibration.map(|path| Calibration::open(path, &selection)).transpose()?;
    match &calibration {
        Some(calibration) if selection.activations => {
            input_scales::calibrate(&mut selection, calibration, rules)?
        }
        None if request.targets.is_none() => input_scales::carry(&mut selection, &model, rules)?,
        _ => {}
    }

    let mut notes = notes::notes(&model, &selection, request, calibration.as_ref());
    let maker = EntryMaker::new(&checkpoint, request, calibration.as_ref());
    let entries = maker.entries(&model, &selection)?;
    drop(model);

    remove_quantization_config(&mut checkpoint);
    notes.extend((rules.prepare)(&mut checkpoint, &selection));
    rules.layout.record(&mut checkpoint, &selection);
    drop(selection);
    if rules.loads_one_file {
        checkpoint.join_shards();
    }
    checkpoint.also_read.extend(calibration.map(|calibration| calibration.file));
    Draft { checkpoint, entries, notes }.finish(output)
}
