//! Decides which tensors to quantize. A checkpoint does not say what kind of layer a tensor
//! belongs to, so this goes by names and shapes, and leaves a tensor alone when in doubt.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use narrowcast::{Block, Scheme};

use super::families::Families;
use super::{QuantizeOptions, loaders};
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::layout::{Model, Part, is_incomplete};
use crate::verbs::keep::Keep;

/// Why a tensor is quantized (`Ok`) or left alone (`Err`).
pub(super) type Decision = std::result::Result<&'static str, &'static str>;

const LINEAR: &str = "a linear layer";
pub(super) const EMBEDDING: &str = "an embedding";
pub(super) const TOWER: &str = "in a vision or audio tower";
pub(super) const NEVER_QUANTIZED: &str = "a layer that engines build unquantized";
const STACK: &str = "a stack of experts";
const INDIVISIBLE: &str = "the block does not divide its rows";

/// Words in the names of modules that hold another modality.
const TOWER_WORDS: [&str; 13] = [
    "vision",
    "visual",
    "vit",
    "vpm",
    "sam",
    "image",
    "video",
    "audio",
    "speech",
    "projector",
    "connector",
    "merger",
    "resampler",
];

const INTERNVL_PROJECTOR: &str = "mlp1";

/// Layers that a server joins into one, which then has one tensor scale and one scheme.
const FUSED: [&[&str]; 4] = [
    &["q_proj", "k_proj", "v_proj"],
    &["gate_proj", "up_proj"],
    &["w1", "w3"],
    &["q_a_proj", "kv_a_proj_with_mqa"],
];

pub(super) struct Selection {
    /// With its group size settled.
    pub scheme: Scheme,
    pub tensors: IndexMap<Arc<str>, (TensorInfo, Decision)>,
    /// Whether everything outside the numbered layers is left alone.
    pub layers_only: bool,
    pub families: Families,
}

impl Selection {
    pub(super) fn new(
        checkpoint: &Checkpoint,
        model: &Model<'_>,
        keep: &Keep<'_>,
        options: &QuantizeOptions,
    ) -> Result<Self> {
        // Whether it holds floats, and the name under which it is stored.
        let infos = model.parts().filter_map(|part| match part {
            Part::Plain(tensor) => {
                Some((&tensor.info, tensor.float_element().is_some(), tensor.name()))
            }
            Part::Weight(weight) => Some((&weight.info, true, weight.elements.name())),
            Part::Auxiliary(..) => None,
        });
        let infos: Vec<_> = infos.collect();

        let names: HashSet<&str> = infos.iter().map(|(info, ..)| info.name()).collect();
        let layers_only =
            checkpoint.config().is_some() && names.iter().any(|name| is_in_layer(name));
        let families = Families::of(checkpoint);
        let renamed: Vec<_> = families.renamed().flat_map(|renamed| renamed.stored).collect();
        let decide = |&(info, is_float, stored): &(&TensorInfo, bool, &str)| {
            let decision = match by_name_and_shape(info, &names) {
                _ if !is_float => Err("not a float"),
                Ok(_) if keep.matches(info.name()) || keep.matches(stored) => Err(Keep::REASON),
                Ok(_) if layers_only && !is_in_layer(info.name()) => {
                    Err("outside the numbered layers")
                }
                Ok(_) if info.name().split('.').any(|part| renamed.contains(&&part)) => {
                    Err("the loader ties or renames it")
                }
                decision => decision,
            };
            (info.name.clone(), (info.clone(), decision))
        };
        let mut selection = Self {
            scheme: options.scheme,
            tensors: infos.iter().map(decide).collect(),
            layers_only,
            families,
        };
        selection.fit_blocks(options.group_size);
        selection.keep_fused_groups_together();
        loaders::check(checkpoint, &selection)?;
        selection.check_left_alone(checkpoint)?;
        if selection.quantized().next().is_none() {
            let example = selection
                .tensors
                .values()
                .filter(|(info, _)| info.shape.len() > 1)
                .min_by_key(|(_, decision)| *decision == Err(EMBEDDING));
            let example = example.and_then(|(info, decision)| {
                Some(format!(" ('{}': {})", info.name(), decision.err()?))
            });
            return Err(Error::in_file(&checkpoint.path, format_args!("there is nothing to quantize{}", example.unwrap_or_default()))
                .fix("Only the 2-D `.weight` tensors of linear layers are quantized; `narrowcast cast` converts any float tensor."));
        }
        Ok(selection)
    }

    pub(super) fn decision(&self, name: &str) -> Decision {
        self.tensors[name].1
    }

    pub(super) fn quantized(&self) -> impl Iterator<Item = &TensorInfo> + Clone {
        self.tensors.values().filter(|(_, decision)| decision.is_ok()).map(|(info, _)| info)
    }

    pub(super) fn left_alone(&self) -> impl Iterator<Item = &TensorInfo> {
        self.tensors.values().filter(|(_, decision)| decision.is_err()).map(|(info, _)| info)
    }

    /// Refuses a tensor that a reader of the output would take for a part of a quantized weight.
    fn check_left_alone(&self, checkpoint: &Checkpoint) -> Result<()> {
        let is_beside_quantized = |info: &TensorInfo| {
            let weight = self.tensors.get(&*format!("{}.weight", info.module_and_last().0));
            weight.is_some_and(|(_, decision)| decision.is_ok())
        };
        let misleads = |info: &&TensorInfo| {
            info.name().ends_with("weight_scale")
                || is_incomplete(info) && is_beside_quantized(info)
        };
        let Some(info) = self.left_alone().find(misleads) else { return Ok(()) };
        let cause = format!("'{}' would pass for a part of a quantized weight", info.name());
        Err(Error::in_file(&checkpoint.path, cause)
            .fix("Rename it, or leave the weight beside it alone with `keep`."))
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        [STACK, INDIVISIBLE].into_iter().filter_map(|reason| {
            let mut left = self.tensors.values().filter(|(_, decision)| *decision == Err(reason));
            let (first, more) = (left.next()?.0.name(), left.count());
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            Some(format!("left unquantized: '{first}'{more} ({reason})"))
        })
    }

    fn fit_blocks(&mut self, group_size: Option<usize>) {
        if self.scheme.has_adjustable_group() {
            let lengths = self
                .quantized()
                .map(|info| info.shape[1])
                .filter(|length| length.is_multiple_of(32));
            let divides_all =
                |&size: &usize| lengths.clone().all(|length| length.is_multiple_of(size as u64));
            let size = group_size.or([128, 64].into_iter().find(divides_all)).unwrap_or(32);
            drop(lengths);
            self.scheme = self.scheme.with_block(Block::Group(size)).expect("the size is not 0");
        }
        let Block::Group(size) = self.scheme.block() else { return };
        for (info, decision) in self.tensors.values_mut() {
            if decision.is_ok() && !info.shape[1].is_multiple_of(size as u64) {
                *decision = Err(INDIVISIBLE);
            }
        }
    }

    fn keep_fused_groups_together(&mut self) {
        let left = self.tensors.iter().filter(|(_, (_, decision))| decision.is_err());
        let left: HashSet<_> = left.map(|(name, _)| joint_group(name)).collect();
        for (name, (_, decision)) in &mut self.tensors {
            if decision.is_ok() && left.contains(&joint_group(name)) {
                *decision = Err("fused with a layer that is left alone");
            }
        }
    }
}

/// The same for the tensors that must be all quantized or all left alone: a fused group, or all
/// the experts of a layer, which a loader stacks.
fn joint_group(name: &str) -> String {
    layer_of_expert(name).map_or_else(|| fused_group(name), |layer| format!("{layer}experts.*"))
}

/// What comes before `experts.N.` in the name of a weight.
pub(super) fn layer_of_expert(name: &str) -> Option<&str> {
    let (layer, rest) = name.strip_suffix(".weight")?.rsplit_once("experts.")?;
    is_number(rest.split_once('.')?.0).then_some(layer)
}

/// The same for the members of a fused group, and different for any other tensor.
pub(super) fn fused_group(name: &str) -> String {
    let module = name.strip_suffix(".weight").unwrap_or("");
    let (parent, last) = module.split_at(module.rfind('.').map_or(0, |dot| dot + 1));
    FUSED
        .iter()
        .find(|group| group.contains(&last))
        .map_or(name.into(), |group| format!("{parent}{}.weight", group[0]))
}

pub(super) fn is_in_layer(name: &str) -> bool {
    name.split('.').any(is_number)
}

pub(super) fn is_number(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_tower(part: &str) -> bool {
    part.split('_').any(|word| TOWER_WORDS.contains(&word))
}

fn by_name_and_shape(info: &TensorInfo, names: &HashSet<&str>) -> Decision {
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
    Err(if last == "bias" {
        "a bias"
    } else if last.split('_').any(|word| word.ends_with("norm") || word == "ln") {
        "a norm"
    } else if parts[0] == INTERNVL_PROJECTOR || parts.iter().any(|part| is_tower(part)) {
        TOWER
    } else if info.shape.len() == 3 && has_word(&|word| word.starts_with("expert")) {
        STACK
    } else if info.shape.len() != 2 || module.is_none() || info.count() == 0 {
        "not the weight matrix of a layer"
    } else if is_head {
        "the output head"
    } else if is_embedding {
        EMBEDDING
    } else if ["gate", "wg", "shared_expert_gate"].contains(&last)
        || has_word(&|word| word == "router")
    {
        "a router"
    } else if ["weights_proj", "eh_proj"].contains(&last) {
        NEVER_QUANTIZED
    } else if info
        .name()
        .strip_suffix("out_proj.weight")
        .is_some_and(|parent| names.contains(&*format!("{parent}in_proj_weight")))
    {
        "read directly by PyTorch's attention"
    } else {
        return Ok(LINEAR);
    })
}
