//! The names and patterns by which the config tells a loader which modules it means.

use std::collections::HashSet;

use indexmap::IndexSet;
use narrowcast::Scheme;

use super::lookups;
use crate::layout::is_incomplete;
use crate::model::{
    Choice, Relation, Role, Selection, endings_of, is_in_layer, is_number, is_tower,
    module_of_stack,
};

/// The pattern for every module that has no layer's number in its name.
pub(crate) const OUTSIDE_THE_LAYERS: &str = r"re:(?!(.*\.)?\d+(\.|$))";

/// Modules that are surely embeddings, and so need no mention. Another name with "embed" in it may
/// be a linear layer.
const TABLES: [&str; 10] = [
    "embed_tokens",
    "embed_positions",
    "embed_in",
    "tok_embeddings",
    "word_embeddings",
    "position_embeddings",
    "token_type_embeddings",
    "wte",
    "wpe",
    "shared",
];

/// Every linear layer that is left alone. A loader takes one that is missing here for quantized.
///
/// It goes by its own names for modules, which need not be the checkpoint's: it adds and removes
/// prefixes, and has tied heads that no tensor shows. Patterns cover those cases.
pub(super) fn ignored(selection: &Selection) -> IndexSet<String> {
    let quantized =
        || selection.quantized().map(|(info, _)| info.name().trim_end_matches(".weight"));
    let endings: HashSet<&str> = quantized().flat_map(endings_of).collect();
    let has_tower = selection.left_alone().any(|choice| choice.is_left_as(Role::Tower));
    let is_standard = |name: &str| {
        name.starts_with("model.")
            || name.strip_prefix("lm_head.").is_some_and(|rest| !rest.contains('.'))
    };
    let is_plain_decoder = !has_tower
        && selection.choices.keys().all(|name| is_standard(name))
        && quantized().all(|module| module.starts_with("model.layers."));

    let mut names = IndexSet::from(["lm_head".to_owned()]);
    let mut patterns = IndexSet::new();
    // The experts of a stack that stays whole have a pattern.
    let is_matrix = |choice: &&Choice| {
        choice.info().shape.len() == 2 && choice.source.relation != Relation::Part
    };
    for choice in selection.left_alone().filter(is_matrix) {
        let Some(module) = choice.info().name().strip_suffix(".weight") else { continue };
        if choice.is_left_as(Role::Embedding)
            && module.rsplit('.').next().is_some_and(|last| TABLES.contains(&last))
        {
            continue;
        }
        names.insert(exactly(module));
        if module.ends_with("block_sparse_moe.gate") {
            patterns.insert(r"re:.*\.mlp\.(gate|router)$".into());
        }
        if choice.is_left_as(Role::NeverQuantized) {
            patterns.extend(endings_of(module).last().map(|last| format!(r"re:.*\.{last}$")));
        }
        let ending = distinct_ending(module, &endings);
        if let Some(tower) = module.split('.').find(|part| is_tower(part)) {
            patterns.insert(all_within(tower));
        } else if let Some(ending) = ending.filter(|_| !is_plain_decoder && is_in_layer(module)) {
            patterns.insert(ending_in(ending));
        }
    }
    if has_tower {
        // transformers' own names for towers, whatever a checkpoint calls them.
        patterns.extend(["vision_tower", "multi_modal_projector"].map(all_within));
    }
    patterns.extend(selection.loader_patterns.iter().map(|&pattern| pattern.into()));
    let is_stray =
        |choice: &Choice| choice.role == Role::Linear && !is_in_layer(choice.info().name());
    if selection.layers_only && (!is_plain_decoder || selection.left_alone().any(is_stray)) {
        patterns.insert(OUTSIDE_THE_LAYERS.into());
    }
    let is_layer =
        |choice: &&Choice| choice.role == Role::Linear || module_of_stack(choice.info()).is_some();
    let (left, others): (Vec<_>, _) =
        selection.choices.values().filter(is_layer).partition(|choice| choice.scheme().is_none());
    patterns.extend(lookups::patterns(selection, &left, &others));
    // Any narrow tensor is listed, to show that it has no scales.
    let written = selection.left_alone().map(|choice| match choice.source.relation {
        Relation::Part => &choice.source.values.stored().info,
        _ => choice.info(),
    });
    let narrow = written.filter(|info| is_incomplete(info));
    names.extend(narrow.map(|info| info.module_and_last().0.into()));
    names.extend(patterns);
    names
}

/// What matches the layers of `scheme`, and no other quantized ones.
pub(super) fn targets(selection: &Selection, scheme: Scheme) -> IndexSet<String> {
    let quantized = selection.choices.values().filter(|choice| choice.scheme().is_some());
    let (own, others): (Vec<_>, _) = quantized.partition(|choice| choice.scheme() == Some(scheme));
    lookups::patterns(selection, &own, &others)
}

/// The shortest ending of a module's name that starts at a list of layers or before, and is none of
/// `others`. A loader may rename whatever precedes it.
pub(super) fn distinct_ending<'a>(module: &'a str, others: &HashSet<&str>) -> Option<&'a str> {
    let starts_at_a_list = |ending: &&str| ending.split('.').nth(1).is_some_and(is_number);
    let shortest = endings_of(module).find(starts_at_a_list)?;
    endings_of(module)
        .filter(|ending| ending.len() >= shortest.len() && !others.contains(ending))
        .last()
}

/// The name itself, unless a loader would take that for a pattern.
pub(super) fn exactly(module: &str) -> String {
    if module.starts_with("re:") { format!("re:{}$", escape(module)) } else { module.into() }
}

pub(super) fn ending_in(ending: &str) -> String {
    format!(r"re:(.*\.)?{}$", escape(ending))
}

/// The pattern for a module of this name, at any depth, and for all that it holds.
fn all_within(module: &str) -> String {
    format!(r"re:(.*\.)?{}(\.|$)", escape(module))
}

pub(super) fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| (c.is_ascii_punctuation() && c != '_').then_some('\\').into_iter().chain([c]))
        .collect()
}
