//! What mlx-lm loads.

mod arrange;
mod config;
mod families;
mod origin;
mod special;

use std::collections::HashSet;

use narrowcast::{Element, Scheme};

pub(crate) use origin::check_fit_for_others;

use super::rules::{GroupSizes, Rules};
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::layout::Mlx;
use crate::model::{Decision, Reason, Role, Selection, role_of};
use arrange::Expert;

pub(super) const RULES: Rules = Rules {
    name: "mlx",
    layout: &Mlx,
    loads_one_file: false,
    schemes: &[
        Scheme::AFFINE2,
        Scheme::AFFINE3,
        Scheme::AFFINE4,
        Scheme::AFFINE5,
        Scheme::AFFINE6,
        Scheme::AFFINE8,
        Scheme::MXFP4,
        Scheme::MXFP8,
        Scheme::NVFP4,
    ],
    activations: &[],
    group_sizes: GroupSizes {
        preferred: &[64, 32],
        allows: |size| [32, 64, 128].contains(&size),
        description: "32, 64 or 128",
    },
    smallest_block_scale: 0.0,
    roles: &[Role::Linear, Role::Embedding, Role::Head],
    arrange: arrange::arrange,
    role,
    select,
    fits: |_, _, _| true,
    joint_group: stack_of,
    // There is no scale to share, but a stack's codes are all carried over or all encoded.
    scale_group: stack_of,
    check,
    prepare: |checkpoint, selection| {
        config::restate(checkpoint).into_iter().chain(promotion_note(selection)).collect()
    },
};

/// Its modules that hold a matrix for each expert, or for each head of attention.
const STACKS: [&str; 7] =
    ["gate_proj", "up_proj", "down_proj", "fc1", "fc2", "embed_q", "unembed_out"];

fn role(info: &TensorInfo, names: &HashSet<&str>) -> Role {
    let mut parts = info.name().rsplit('.');
    let is_stack = info.shape().len() == 3
        && info.count() > 0
        && parts.next() == Some("weight")
        && parts.next().is_some_and(|module| STACKS.contains(&module));
    match role_of(info, names) {
        Role::Stack | Role::Other if is_stack => Role::Linear,
        role => role,
    }
}

fn select(checkpoint: &Checkpoint, selection: &mut Selection) {
    let may_be_tied = config::is_tied(checkpoint) != Some(false);
    let is_among = |families| selection.families.first_among(families).is_some();
    let reads_embedding = may_be_tied && is_among(families::READ_A_TIED_EMBEDDING);
    let normalises_head = is_among(families::NORMALISE_THE_HEAD);
    for (name, choice) in &mut selection.choices {
        let reason = match choice.role {
            Role::Head if may_be_tied => "the loader drops a tied head, but not its scales",
            Role::Head if normalises_head => "the loader normalises it",
            Role::Embedding if reads_embedding => "the model multiplies by it directly",
            _ if name.contains(".gate_projections.") => "the model multiplies by it directly",
            _ if name.ends_with(".kv_b_proj.weight") => "the loader splits and transposes it",
            _ => continue,
        };
        choice.leave(Reason::Engine(reason));
    }
}

/// The same for one projection of all the experts of a layer.
fn stack_of(_: &Selection, name: &str) -> String {
    Expert::of(name).map_or_else(|| name.into(), |expert| expert.stack())
}

fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let refuse = |cause: &str, fix: &str| Err(Error::in_file(&checkpoint.path, cause).fix(fix));
    let family = checkpoint.folder().and(checkpoint.config_value::<String>(&["model_type"]));
    let Some(family) = family else {
        return refuse(
            "mlx-lm needs a folder, with a config.json that has a model_type",
            "Name the model's folder.",
        );
    };
    if !families::KNOWN.split_whitespace().any(|known| known == family) {
        return refuse(
            &format!("it is a {family} model, which mlx-lm lacks or rewrites as it loads"),
            "Choose another `engine`, or use `mlx_lm.convert` if mlx-lm has the family.",
        );
    }
    let is_found = |name: &str| {
        name.starts_with("model") && name.ends_with(".safetensors") && !name.contains(['/', '\\'])
    };
    let mut names = checkpoint.shards.iter().map(|shard| shard.name.to_string_lossy());
    if let Some(name) = names.find(|name| !is_found(name)) {
        return refuse(
            &format!("mlx-lm would not find '{name}'"),
            "Rename it to match model*.safetensors, in any index too.",
        );
    }
    let is_misread = |element: &Element| {
        element.format().is_some() && ![Element::BF16, Element::F16, Element::F32].contains(element)
    };
    for values in selection.left_alone().map(|choice| &choice.source.values) {
        if let Some(element) = values.plain_element().filter(is_misread) {
            let error = values.stored().error(format_args!("MLX does not compute in {element}"));
            return Err(error.fix("Use `narrowcast cast` with `to` bfloat16 first."));
        }
    }
    match &config::lacking(checkpoint)[..] {
        [] => Ok(()),
        fields => refuse(
            &format!("its config.json lacks what mlx-lm needs: {}", fields.join(", ")),
            "Copy that from the published model's config.json; transformers does not save it.",
        ),
    }
}

/// MLX computes in float32 where bfloat16 meets float16.
fn promotion_note(selection: &Selection) -> Option<String> {
    let carried =
        selection.choices.values().filter(|choice| matches!(choice.decision, Decision::Carry(_)));
    let is_half = |element: &Element| element.bits() == 16 && element.format().is_some();
    let scale = carried
        .filter_map(|choice| Some(choice.source.values.block_scheme()?.scale()))
        .find(is_half)?;
    let plain = selection.left_alone().filter_map(|choice| choice.source.values.plain_element());
    let other = plain.filter(is_half).find(|&other| other != scale)?;
    Some(format!(
        "the scales are {scale} and other tensors {other}, so MLX will compute in float32; call model.set_dtype(mx.{scale}) after loading"
    ))
}
