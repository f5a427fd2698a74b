//! What vLLM loads.

mod families;
mod refusals;
mod shapes;

use narrowcast::{F8E4M3FN, Scheme};

pub(super) use refusals::check;

use super::rules::{GroupSizes, Rules};
use crate::container::Checkpoint;
use crate::error::Result;
use crate::layout::CompressedTensorsStore;
use crate::model::{
    Families, Reason, Relation, Role, Selection, Source, fused_group, is_in_layer, joint_group,
    role_of, split_experts,
};
use families::Unquantized;

pub(super) const RULES: Rules = Rules {
    name: "vllm",
    // SGLang, which serves the same files, finds no kernel for mxfp8 without its activations.
    layout: &CompressedTensorsStore { declares_mxfp8_activations: true },
    loads_one_file: false,
    schemes: &[
        Scheme::FP8,
        Scheme::FP8_TENSOR,
        Scheme::FP8_BLOCK,
        Scheme::MXFP8,
        Scheme::MXFP4,
        Scheme::NVFP4,
        Scheme::INT4,
        Scheme::INT8,
    ],
    activations: &[
        Scheme::FP8,
        Scheme::FP8_TENSOR,
        Scheme::FP8_BLOCK,
        Scheme::MXFP8,
        Scheme::MXFP4,
        Scheme::NVFP4,
        Scheme::INT8,
    ],
    group_sizes: GroupSizes {
        preferred: &[128, 64, 32],
        allows: |size| [32, 64, 128].contains(&size),
        description: "32, 64 or 128",
    },
    // The Marlin kernel reads a subnormal scale as zero.
    smallest_block_scale: F8E4M3FN::MIN_POSITIVE.to_f32(),
    roles: &[Role::Linear],
    arrange,
    role: role_of,
    select,
    fits: shapes::fits,
    joint_group,
    scale_group: fused_group,
    check,
    prepare: |_, _| Vec::new(),
};

const BUILT_UNQUANTIZED: Reason = Reason::Engine("a layer that vLLM builds unquantized");

fn arrange(checkpoint: &Checkpoint, sources: Vec<Source>) -> Result<Vec<Source>> {
    let families = Families::of(checkpoint);
    if families.first_among(families::STACKS_ONLY).is_some() {
        return Ok(sources);
    }
    let mut sources = split_experts(checkpoint, sources)?;
    if families.first_among(families::STACKS_OR_EXPERTS).is_some() {
        let pieces = sources.iter_mut().filter(|source| source.relation == Relation::Part);
        pieces.for_each(|piece| piece.relation = Relation::Other);
    }
    Ok(sources)
}

fn select(checkpoint: &Checkpoint, selection: &mut Selection) {
    select_layers(checkpoint, selection);
    let unquantized = Unquantized::among(&selection.families);
    for place in 0..selection.choices.len() {
        if unquantized.has(selection, selection.choices[place].info().name()) {
            selection.choices[place].leave(BUILT_UNQUANTIZED);
        }
    }
}

/// Loaders have their own names for whatever lies outside a model's numbered layers.
pub(super) fn select_layers(checkpoint: &Checkpoint, selection: &mut Selection) {
    selection.layers_only =
        checkpoint.config().is_some() && selection.choices.keys().any(|name| is_in_layer(name));
    for (name, choice) in &mut selection.choices {
        if selection.layers_only && !is_in_layer(name) {
            choice.leave(Reason::Engine("outside the numbered layers"));
        }
    }
    for (families, pattern) in families::UNNUMBERED {
        if selection.families.first_among(families).is_some() {
            selection.loader_patterns.push(pattern);
        }
    }
}

/// Why it would not serve what was selected by another engine's rules, if it would not.
pub(super) fn objection(checkpoint: &Checkpoint, selection: &Selection) -> Option<String> {
    if let Err(refusal) = check(checkpoint, selection) {
        return Some(refusal.cause().into());
    }
    let unquantized = Unquantized::among(&selection.families);
    let cause = selection.quantized().find_map(|(info, scheme)| {
        let name = info.name();
        if unquantized.has(selection, name) {
            Some(format!("it builds '{name}' unquantized"))
        } else if !RULES.holds(scheme) {
            Some(format!("its kernels take only groups of {}", RULES.group_sizes.description))
        } else if !shapes::fits(selection, info, scheme) {
            Some(format!("the shape of '{name}' does not suit its {scheme}"))
        } else {
            None
        }
    })?;
    Some(format!("{cause}; `engine` vllm follows its rules"))
}
