//! Refuses the models that would load wrongly, or not at all, once quantized, and prepares the rest.

use std::collections::HashSet;

use narrowcast::{Element, Scheme};

use super::QuantizeOptions;
use super::families::{Obstacle, is_packed};
use super::select::{Selection, layer_of_expert};
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::model::{loads_as, model_type, require_model_type};

/// What PEFT, torchtune, diffusers and kohya call the first matrix of a low-rank update, in lower case.
const ADAPTER_MODULES: [&str; 5] =
    [".lora_a.", ".lora_down.", ".lora.down.", "_lora.down.", ".lora_linear_layer.down."];

pub(super) fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let refuse = |cause: &str, fix: &str| Err(Error::in_file(&checkpoint.path, cause).fix(fix));
    if is_adapter(checkpoint, selection) {
        return refuse(
            "it is an adapter, which PEFT would load without its scales",
            "Merge it into its model and quantize that, or use `narrowcast cast`.",
        );
    }
    if checkpoint.config_value::<String>(&["_diffusers_version"]).is_some()
        || checkpoint.has_file_named("diffusion_pytorch_model")
    {
        return refuse(
            "it is a component of a diffusers pipeline, and diffusers does not load compressed-tensors",
            "Use `narrowcast cast`.",
        );
    }
    let (families, scheme) = (&selection.families, selection.scheme);
    let is_packed = is_packed(scheme);
    let mut tensors = selection.tensors.values().map(|(info, _)| info);
    let is_conv1d = |info: &TensorInfo| {
        info.name().ends_with("c_attn.weight") && matches!(*info.shape(), [k, n] if n / 3 == k)
    };
    let obstacle = tensors.clone().any(is_conv1d).then_some((Obstacle::Conv1D, ""));
    if let Some((obstacle, family)) = obstacle.or_else(|| families.obstacle_to(scheme)) {
        let cause = match obstacle {
            Obstacle::Conv1D => {
                "it has GPT-2's Conv1D layers, which transformers would load without their scales"
                    .into()
            }
            Obstacle::Rearranged | Obstacle::SplitByRows => format!(
                "it is a {family} model, whose layers transformers would rearrange without their scales"
            ),
            Obstacle::NeedsWeight => format!(
                "it is a {family} model, and transformers cannot load that family with the packed weights of {scheme}"
            ),
            Obstacle::WidensScales => format!(
                "it is a {family} model, whose layers transformers would decode from {scheme} to the wrong type"
            ),
            Obstacle::Incompatible => format!(
                "it is a {family} model, and transformers cannot run that family with quantized layers"
            ),
        };
        let works =
            |other: &&Scheme| !obstacle.stops(**other) && families.obstacle_to(**other).is_none();
        let others: Vec<_> =
            QuantizeOptions::SCHEMES.iter().filter(works).map(Scheme::to_string).collect();
        if others.is_empty() {
            return refuse(&cause, "Use `narrowcast cast` for this family.");
        }
        return refuse(&cause, &format!("Choose from {}.", others.join(", ")));
    }
    if families.is_empty() {
        return Ok(());
    }
    if is_packed && tensors.any(|info| info.name().ends_with("q_conv1d.weight")) {
        return refuse(
            &format!(
                "transformers joins its convolutions as it loads them, which fails beside the packed weights of {scheme}"
            ),
            "Choose an 8-bit scheme, such as fp8.",
        );
    }

    // It stacks a layer's experts as it loads them, and decodes only some schemes on the way.
    // Under a packed scheme, it looks for packed experts only.
    let experts = selection.tensors.iter().filter(|(name, _)| layer_of_expert(name).is_some());
    for (name, (_, decision)) in experts {
        match decision {
            Ok(_) if [Scheme::FP8_BLOCK, Scheme::MXFP8, Scheme::NVFP4].contains(&scheme) => {
                let or_keep = if is_packed { "" } else { ", or add `keep` '*.experts.*'" };
                return refuse(
                    &format!(
                        "it is a mixture of experts, and transformers cannot decode experts in {scheme}"
                    ),
                    &format!("Choose fp8, fp8-tensor, mxfp4 or int4{or_keep}."),
                );
            }
            Err(reason) if is_packed => {
                return refuse(
                    &format!(
                        "'{name}' stays unquantized ({reason}), and transformers cannot load such experts in a {scheme} model"
                    ),
                    "Quantize all the experts to mxfp4 or int4, or choose an 8-bit scheme.",
                );
            }
            _ => {}
        }
    }
    Ok(())
}

/// A whole model can have low-rank updates too, but beside the weights that they update.
fn is_adapter(checkpoint: &Checkpoint, selection: &Selection) -> bool {
    let lacks_its_base = |name: &str| {
        let lower_case = name.to_ascii_lowercase();
        let ends = ADAPTER_MODULES.iter().filter_map(|marker| lower_case.find(marker));
        ends.map(|end| &name[..end]).any(|module| {
            let bases = ["weight", "base_layer.weight", "linear.weight"];
            bases.iter().all(|base| !selection.tensors.contains_key(&*format!("{module}.{base}")))
        })
    };
    checkpoint.has_file_named("adapter_model")
        || checkpoint
            .folder()
            .is_some_and(|folder| folder.config.is_none() && folder.has("adapter_config.json"))
        || selection.tensors.keys().any(|name| lacks_its_base(name))
}

/// transformers decodes the weights in the model's first forward pass, but `generate()` calls an
/// encoder before that.
pub(super) fn encoder_note(checkpoint: &Checkpoint, selection: &Selection) -> Option<String> {
    let parts = selection.quantized().flat_map(|info| info.name().split('.'));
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
pub(super) fn match_decoded_type(checkpoint: &mut Checkpoint, scheme: Scheme) -> Option<String> {
    let is_for_transformers = checkpoint.config_value::<String>(&["model_type"]).is_some()
        || model_type(checkpoint) != Element::BF16;
    if scheme.scale() == Element::F32 || !is_for_transformers || loads_as(checkpoint, Element::BF16)
    {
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
