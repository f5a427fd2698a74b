//! What transformers loads. People serve its checkpoints with vLLM too, so it follows vLLM's rules
//! where they cost it nothing.

mod families;
mod refusals;

use std::collections::HashSet;

use narrowcast::Element;

use super::rules::{GroupSizes, Rules};
use super::vllm;
use crate::container::Checkpoint;
use crate::layout::CompressedTensorsStore;
use crate::model::{Reason, Relation, Role, Selection, loads_as, model_type, require_model_type};

pub(super) const RULES: Rules = Rules {
    name: "transformers",
    // Declared activations would be rounded, for no gain in speed.
    layout: &CompressedTensorsStore { declares_mxfp8_activations: false },
    group_sizes: GroupSizes {
        allows: |size| size.is_multiple_of(8) && (8..=4096).contains(&size),
        description: "a multiple of 8, from 8 to 4096",
        ..vllm::RULES.group_sizes
    },
    // It loads stacks of experts only as they are.
    arrange: |_, sources| Ok(sources),
    select,
    fits: |_, _, _| true,
    check: refusals::check,
    prepare,
    ..vllm::RULES
};

fn select(checkpoint: &Checkpoint, selection: &mut Selection) {
    vllm::select_layers(checkpoint, selection);
    for renamed in families::renamed(&selection.families) {
        selection.loader_patterns.push(renamed.pattern);
        for (name, choice) in &mut selection.choices {
            if name.split('.').any(|part| renamed.stored.contains(&part)) {
                choice.leave(Reason::Engine("the loader ties or renames it"));
            }
        }
    }
}

fn prepare(checkpoint: &mut Checkpoint, selection: &Selection) -> Vec<String> {
    // Only a model with a config can be served.
    let objection = checkpoint.config().and_then(|_| vllm::objection(checkpoint, selection));
    let notes = [
        objection.map(|cause| format!("this is not for vLLM: {cause}")),
        stack_note(checkpoint, selection),
        encoder_note(checkpoint, selection),
        match_decoded_type(checkpoint, selection),
    ];
    notes.into_iter().flatten().collect()
}

fn stack_note(checkpoint: &Checkpoint, selection: &Selection) -> Option<String> {
    let first = selection.left_alone().find(|choice| choice.is_left_as(Role::Stack))?;
    // One layer's tensors show whether its stacks can be split.
    let layer = first.info().name().rsplitn(3, '.').last()?;
    let own = selection.choices.values().filter(|choice| choice.info().name().starts_with(layer));
    let sources =
        (vllm::RULES.arrange)(checkpoint, own.map(|choice| choice.source.clone()).collect());
    let are_split = sources.ok()?.iter().any(|source| source.relation != Relation::Same);
    are_split.then(|| "`engine` vllm splits the stacks of experts, and quantizes them".into())
}

fn is_encoder_decoder(checkpoint: &Checkpoint, selection: &Selection) -> bool {
    let parts = selection.quantized().flat_map(|(info, _)| info.name().split('.'));
    let halves: HashSet<_> = parts.filter(|part| ["encoder", "decoder"].contains(part)).collect();
    halves.len() == 2 || checkpoint.config_value::<bool>(&["is_encoder_decoder"]) == Some(true)
}

/// transformers decodes the weights in the model's first forward pass, but `generate()` calls an
/// encoder before that.
fn encoder_note(checkpoint: &Checkpoint, selection: &Selection) -> Option<String> {
    is_encoder_decoder(checkpoint, selection).then(|| {
        "generate() runs this model's encoder before transformers has decoded it; load it with \
         quantization_config=CompressedTensorsConfig(dequantize=True)"
            .into()
    })
}

/// transformers decodes MX and NVFP4 weights to bfloat16, and fails if the rest of the model has
/// another type. Changes the config, and returns a note, where that would be so.
fn match_decoded_type(checkpoint: &mut Checkpoint, selection: &Selection) -> Option<String> {
    let scheme = selection.schemes().into_iter().find(|scheme| scheme.scale() != Element::F32)?;
    let is_for_transformers = checkpoint.config_value::<String>(&["model_type"]).is_some()
        || model_type(checkpoint) != Element::BF16;
    if !is_for_transformers || loads_as(checkpoint, Element::BF16) {
        return None;
    }
    require_model_type(checkpoint, Element::BF16);
    let remedy = match checkpoint.folder() {
        Some(_) => "the config's dtype becomes bfloat16",
        None => "load it with dtype=torch.bfloat16",
    };
    Some(format!(
        "transformers decodes {scheme} to bfloat16 and needs the whole model in that type, so {remedy}"
    ))
}
