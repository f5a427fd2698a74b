//! What ComfyUI loads: the blocks of a diffusion model, under the names by which it knows the family.

use std::collections::HashSet;

use narrowcast::{Block, Scheme};

use super::rules::{GroupSizes, Rules};
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::layout::ComfyUi;
use crate::model::{Reason, Role, Selection, is_number};

pub(super) const RULES: Rules = Rules {
    name: "comfyui",
    layout: &ComfyUi,
    loads_one_file: true,
    schemes: &[Scheme::FP8_TENSOR, Scheme::MXFP8, Scheme::NVFP4],
    activations: &[Scheme::FP8_TENSOR, Scheme::MXFP8, Scheme::NVFP4],
    group_sizes: GroupSizes { preferred: &[], allows: |_| false, description: "fixed" },
    smallest_block_scale: 0.0,
    roles: &[Role::Linear],
    arrange: |_, sources| Ok(sources),
    role,
    select,
    fits,
    joint_group: |_, name| name.into(),
    scale_group: |_, name| name.into(),
    check,
    prepare: |_, _| Vec::new(),
};

/// Where it looks for the diffusion model, which may share a file with a VAE and text encoders.
const PREFIXES: [&str; 5] = ["model.diffusion_model.", "model.model.", "net.", "model.", ""];

struct Family {
    name: &'static str,
    /// It has all of these tensors. One is of the last layer, which a ControlNet lacks.
    marks: &'static [&'static str],
    /// Its numbered lists of blocks.
    lists: &'static [&'static str],
}

const FAMILIES: [Family; 10] = [
    Family {
        name: "Flux",
        marks: &[
            "double_blocks.0.img_attn.qkv.weight",
            "img_in.weight",
            "final_layer.linear.weight",
        ],
        lists: &["double_blocks", "single_blocks"],
    },
    Family {
        name: "HunyuanVideo",
        marks: &[
            "txt_in.individual_token_refiner.blocks.0.norm1.weight",
            "final_layer.linear.weight",
        ],
        lists: &["double_blocks", "single_blocks"],
    },
    Family {
        name: "Ideogram 4",
        marks: &["embed_image_indicator.weight", "final_layer.linear.weight"],
        lists: &["layers"],
    },
    Family {
        name: "Krea 2",
        marks: &["txtfusion.projector.weight", "last.linear.weight"],
        lists: &["blocks"],
    },
    Family {
        name: "LTX",
        marks: &[
            "adaln_single.emb.timestep_embedder.linear_1.bias",
            "patchify_proj.weight",
            "proj_out.weight",
        ],
        lists: &["transformer_blocks"],
    },
    Family {
        name: "Qwen-Image",
        marks: &["txt_norm.weight", "transformer_blocks.0.img_mod.1.weight", "proj_out.weight"],
        lists: &["transformer_blocks"],
    },
    Family {
        name: "SD3",
        marks: &["joint_blocks.0.context_block.attn.qkv.weight", "final_layer.linear.weight"],
        lists: &["joint_blocks"],
    },
    Family {
        name: "SDXL",
        marks: &["input_blocks.0.0.weight", "out.2.weight"],
        lists: &["transformer_blocks"],
    },
    Family {
        name: "Wan",
        marks: &["head.modulation", "head.head.weight"],
        lists: &["blocks", "vace_blocks"],
    },
    Family {
        name: "Z-Image",
        marks: &[
            "cap_embedder.1.weight",
            "noise_refiner.0.attention.k_norm.weight",
            "final_layer.linear.weight",
        ],
        lists: &["layers"],
    },
];

/// The levels of a U-Net, which have their lists of blocks inside them.
const LEVELS: [&str; 3] = ["input_blocks", "middle_block", "output_blocks"];

/// Words in the names of the layers that scale, shift or gate a block's activations.
const MODULATION_WORDS: [&str; 3] = ["mod", "modulation", "logits"];

/// It takes the width of the text from this weight's rows, which packing would halve.
const MEASURED: &str = "transformer_blocks.0.attn2.to_k.weight";

impl Family {
    /// The model's family, and the prefix of its names.
    fn of(selection: &Selection) -> Option<(&'static Self, &'static str)> {
        PREFIXES.into_iter().find_map(|prefix| {
            let is_there = |mark| selection.choices.contains_key(&*format!("{prefix}{mark}"));
            Some((FAMILIES.iter().find(|family| family.marks.iter().all(is_there))?, prefix))
        })
    }

    fn has_in_a_block(&self, name: &str) -> bool {
        let mut parts = name.split('.');
        let list = parts.find(|part| !LEVELS.contains(part) && !is_number(part));
        list.is_some_and(|list| self.lists.contains(&list))
    }
}

fn role(info: &TensorInfo, _: &HashSet<&str>) -> Role {
    match info.shape() {
        [_, _] if info.count() > 0 && info.name().ends_with(".weight") => Role::Linear,
        _ => Role::Other,
    }
}

fn select(_: &Checkpoint, selection: &mut Selection) {
    let Some((family, prefix)) = Family::of(selection) else { return };
    for (name, choice) in &mut selection.choices {
        let reason = match name.strip_prefix(prefix) {
            None => "outside the diffusion model",
            Some(name) if !family.has_in_a_block(name) => "outside the blocks",
            Some(name) if name.split(['.', '_']).any(|word| MODULATION_WORDS.contains(&word)) => {
                "a modulation"
            }
            Some(name) if name.ends_with(MEASURED) => "ComfyUI reads a size from its shape",
            Some(_) => continue,
        };
        choice.leave(Reason::Engine(reason));
    }
}

/// Its kernels take the rows in multiples of a block's length. It could pad them, but it also reads
/// sizes from the rows of some weights.
fn fits(_: &Selection, info: &TensorInfo, scheme: Scheme) -> bool {
    match scheme.block() {
        Block::Group(size) => info.matrix()[0].is_multiple_of(size as u64),
        _ => true,
    }
}

fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    if Family::of(selection).is_some() {
        return Ok(());
    }
    let families = FAMILIES.map(|family| family.name).join(", ");
    let cause = format!("it is none of these diffusion models, by ComfyUI's names: {families}");
    Err(Error::in_file(&checkpoint.path, cause).fix(
        "ComfyUI drops the scales of a model that has diffusers' names, so use the single file that is published for it. For another family, use `narrowcast cast` with `to` e4m3fn.",
    ))
}
