//! What kind of layer a tensor belongs to. A checkpoint does not say, so this goes by names and
//! shapes, and takes a tensor for a linear layer's only where nothing speaks against it.

use std::collections::HashSet;

use super::experts::is_stack;
use super::names::{is_in_layer, is_tower};
use crate::container::TensorInfo;

const INTERNVL_PROJECTOR: &str = "mlp1";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Linear,
    Bias,
    Norm,
    Tower,
    Stack,
    Head,
    Embedding,
    Router,
    NeverQuantized,
    ReadDirectly,
    Other,
}

impl Role {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Linear => "a linear layer",
            Self::Bias => "a bias",
            Self::Norm => "a norm",
            Self::Tower => "in a vision or audio tower",
            Self::Stack => "a stack of experts",
            Self::Head => "the output head",
            Self::Embedding => "an embedding",
            Self::Router => "a router",
            Self::NeverQuantized => "a layer that engines build unquantized",
            Self::ReadDirectly => "read directly by PyTorch's attention",
            Self::Other => "not the weight matrix of a layer",
        }
    }
}

/// The role of a tensor of a transformer, among tensors of these `names`.
pub(crate) fn role_of(info: &TensorInfo, names: &HashSet<&str>) -> Role {
    let name = info.name().to_ascii_lowercase();
    // A reader pairs scales with a weight by this exact ending.
    let module = name.strip_suffix(".weight").filter(|_| info.name().ends_with(".weight"));
    let parts: Vec<&str> = module.unwrap_or(&name).split('.').collect();
    let last = parts[parts.len() - 1];
    let has_word =
        |test: &dyn Fn(&str) -> bool| parts.iter().flat_map(|part| part.split('_')).any(test);
    let is_head = parts.iter().any(|part| ["lm_head", "head", "cls", "classifier"].contains(part))
        || !is_in_layer(&name)
            && ["output", "embed_out", "proj_out", "score", "qa_outputs", "decoder"]
                .contains(&last);
    let is_embedding = has_word(&|word| {
        word.starts_with("embed") || ["emb", "wte", "wpe", "codebook", "bias"].contains(&word)
    }) || last == "shared";
    if last == "bias" {
        Role::Bias
    } else if last.split('_').any(|word| word.ends_with("norm") || word == "ln") {
        Role::Norm
    } else if parts[0] == INTERNVL_PROJECTOR || parts.iter().any(|part| is_tower(part)) {
        Role::Tower
    } else if is_stack(info) {
        Role::Stack
    } else if info.shape.len() != 2 || module.is_none() || info.count() == 0 {
        Role::Other
    } else if is_head {
        Role::Head
    } else if is_embedding {
        Role::Embedding
    } else if ["gate", "wg", "shared_expert_gate"].contains(&last)
        || has_word(&|word| word == "router")
    {
        Role::Router
    } else if ["weights_proj", "eh_proj"].contains(&last) {
        Role::NeverQuantized
    } else if info
        .name()
        .strip_suffix("out_proj.weight")
        .is_some_and(|parent| names.contains(&*format!("{parent}in_proj_weight")))
    {
        Role::ReadDirectly
    } else {
        Role::Linear
    }
}
