//! What transformers loads. People serve its checkpoints with vLLM too, so it follows vLLM's rules
//! where they cost it nothing.

mod families;
mod refusals;

use std::collections::HashSet;

use narrowcast::Element;

use super::rules::Rules;
use super::vllm;
use crate::container::Checkpoint;
use crate::model::{Reason, Selection, loads_as, model_type, require_model_type};

pub(super) const RULES: Rules = Rules {
    name: "transformers",
    // It loads stacks of experts only as they are.
    arrange: |_, sources| Ok(sources),
    select,
    fits: |_, _| true,
    check: refusals::check,
    prepare,
    ..vllm::RULES
};

fn select(checkpoint: &Checkpoint, selection: &mut Selection) {
    vllm::select(checkpoint, selection);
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
    let rejection = vllm::check(checkpoint, selection).err();
    let notes = [
        rejection.map(|error| format!("this is not for vLLM: {}", error.cause())),
        encoder_note(checkpoint, selection),
        match_decoded_type(checkpoint, selection),
    ];
    notes.into_iter().flatten().collect()
}

/// transformers decodes the weights in the model's first forward pass, but `generate()` calls an
/// encoder before that.
fn encoder_note(checkpoint: &Checkpoint, selection: &Selection) -> Option<String> {
    let parts = selection.quantized().flat_map(|(info, _)| info.name().split('.'));
    let halves: HashSet<_> = parts.filter(|part| ["encoder", "decoder"].contains(part)).collect();
    let declared = checkpoint.config_value::<bool>(&["is_encoder_decoder"]);
    (declared == Some(true) || halves.len() == 2).then(|| {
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
