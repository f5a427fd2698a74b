//! Gives tensors the names and shapes that mlx-lm's models have. Its loaders would do that too, but
//! many of them only to a `weight`, without the scales.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use narrowcast::Cast;

use super::config::is_tied;
use super::families::{KEEP_A_TIED_HEAD, RENAMED};
use super::special;
use crate::container::Checkpoint;
use crate::error::Result;
use crate::model::{Families, Relation, Source, is_number, split_experts};
use crate::values::{Input, Values};

/// What the name of a tensor of a numbered expert says.
pub(super) struct Expert<'a> {
    /// All that precedes `experts.`.
    layer: &'a str,
    number: usize,
    /// By mlx-lm's name.
    projection: &'static str,
    /// `weight` or `bias`.
    last: &'a str,
}

impl<'a> Expert<'a> {
    pub(super) fn of(name: &'a str) -> Option<Self> {
        let (layer, rest) = name.rsplit_once(".experts.")?;
        let (number, rest) = rest.split_once('.').filter(|(number, _)| is_number(number))?;
        let (projection, last) = rest.split_once('.').filter(|(_, last)| !last.contains('.'))?;
        let projection = match projection {
            "gate_proj" | "w1" => "gate_proj",
            "down_proj" | "w2" => "down_proj",
            "up_proj" | "w3" => "up_proj",
            _ => return None,
        };
        Some(Self { layer, number: number.parse().ok()?, projection, last })
    }

    fn module(&self) -> String {
        format!("{}.switch_mlp.{}", self.layer, self.projection)
    }

    /// The name of the stack that it has a place in.
    pub(super) fn stack(&self) -> String {
        format!("{}.{}", self.module(), self.last)
    }
}

pub(super) fn arrange(checkpoint: &Checkpoint, mut sources: Vec<Source>) -> Result<Vec<Source>> {
    let families = Families::of(checkpoint);
    if families.first_among(KEEP_A_TIED_HEAD).is_some() && is_tied(checkpoint) == Some(true) {
        sources.retain(|source| source.values.info().name() != "lm_head.weight");
    }
    let sources = drop_idle_biases(checkpoint, sources)?;
    let sources = special::rewrite(&families, split_experts(checkpoint, sources)?);
    let mut sources = stack_experts(sources)?;
    let renamed = RENAMED.iter().filter(|(among, ..)| families.first_among(among).is_some());
    for &(_, old, new) in renamed {
        sources.iter_mut().for_each(|source| rename(source, old, new));
    }
    Ok(sources)
}

/// AutoGPTQ gives a bias of zeros to each layer that has none, and mlx-lm refuses a spare tensor.
fn drop_idle_biases(checkpoint: &Checkpoint, sources: Vec<Source>) -> Result<Vec<Source>> {
    let layers: HashSet<_> =
        checkpoint.tensors().filter_map(|tensor| tensor.name().strip_suffix(".qweight")).collect();
    let declared = [("attention_bias", "attn"), ("mlp_bias", "mlp")];
    let declared =
        declared.map(|(key, part)| (checkpoint.config_value(&[key]) == Some(true)).then_some(part));
    let mut kept = Vec::with_capacity(sources.len());
    for source in sources {
        let may_be_idle = source.values.info().name().strip_suffix(".bias").is_some_and(|layer| {
            layers.contains(layer) && !declared.iter().flatten().any(|part| layer.contains(part))
        });
        if !may_be_idle || !is_zero(&source.values)? {
            kept.push(source);
        }
    }
    Ok(kept)
}

fn is_zero(values: &Values) -> Result<bool> {
    for window in values.windows().iter() {
        let mut numbers = vec![0.0_f32; window.count()];
        values.read(&window, Cast::new(), &mut Input::default(), &mut numbers)?;
        if numbers.iter().any(|&number| number != 0.0) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Puts each stack's experts in order, where the first of them was.
fn stack_experts(sources: Vec<Source>) -> Result<Vec<Source>> {
    let mut arranged = Vec::with_capacity(sources.len());
    let mut stacks = IndexMap::<String, Vec<(usize, Source)>>::new();
    for source in sources {
        match Expert::of(source.values.info().name()) {
            Some(expert) => stacks.entry(expert.stack()).or_default().push((expert.number, source)),
            None => arranged.push(source),
        }
    }
    let mut counts = HashMap::new();
    for (stack, mut experts) in stacks {
        experts.sort_by_key(|&(number, _)| number);
        let first = &experts[0].1;
        let (module, _) = stack.rsplit_once('.').expect("a stack's name has a last part");
        let (layer, _) = module.rsplit_once('.').expect("and a projection");
        let count = *counts.entry(layer.to_owned()).or_insert(experts.len());
        if !experts.iter().map(|&(number, _)| number).eq(0..count) {
            let error = first.values.stored().error("some of the experts of its layer are missing");
            return Err(error.fix("Name the folder of the whole model."));
        }
        let origin = first.origin;
        let relation = Relation::Stacked(module.into());
        let place = |(_, expert)| Source { origin, relation: relation.clone(), ..expert };
        arranged.extend(experts.into_iter().map(place));
    }
    arranged.sort_by_key(|source| source.origin);
    Ok(arranged)
}

/// Replaces a piece of the name of the module in which a source is written.
fn rename(source: &mut Source, old: &str, new: &str) {
    let name = format!("{}.", source.module());
    let renamed = name.replacen(old, new, 1);
    let Some(module) = renamed.strip_suffix('.').filter(|_| renamed != name) else { return };
    let module = Arc::from(module);
    source.relation = match source.relation {
        Relation::Stacked(_) => Relation::Stacked(module),
        _ => Relation::Renamed(module),
    };
}
