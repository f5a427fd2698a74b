//! What vLLM loads.

use narrowcast::{F8E4M3FN, Scheme};

use super::rules::{GroupSizes, Rules};
use crate::container::Checkpoint;
use crate::error::{Error, Result};
use crate::layout::CompressedTensors;
use crate::model::{Reason, Role, Selection, fused_group, is_in_layer, joint_group, role_of};

pub(super) const RULES: Rules = Rules {
    name: "vllm",
    layout: &CompressedTensors,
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
        allows: |size| size.is_multiple_of(8) && (8..=4096).contains(&size),
        description: "a multiple of 8, from 8 to 4096",
    },
    // The Marlin kernel reads a subnormal scale as zero.
    smallest_block_scale: F8E4M3FN::MIN_POSITIVE.to_f32(),
    roles: &[Role::Linear],
    arrange: |_, sources| Ok(sources),
    role: role_of,
    select,
    fits: |_, _| true,
    joint_group,
    scale_group: fused_group,
    check,
    prepare: |_, _| Vec::new(),
};

/// Loaders have their own names for whatever lies outside a model's numbered layers.
pub(super) fn select(checkpoint: &Checkpoint, selection: &mut Selection) {
    selection.layers_only =
        checkpoint.config().is_some() && selection.choices.keys().any(|name| is_in_layer(name));
    for (name, choice) in &mut selection.choices {
        if selection.layers_only && !is_in_layer(name) {
            choice.leave(Reason::Engine("outside the numbered layers"));
        }
    }
}

pub(super) fn check(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    for group in selection.groups(fused_group) {
        let members = group.iter().map(|&place| &selection.choices[place]);
        let mut members = members.filter(|choice| choice.scheme() == Some(Scheme::NVFP4));
        let Some(first) = members.next() else { continue };
        if let Some(other) = members.find(|other| other.carried_scale != first.carried_scale) {
            let cause = format!(
                "'{}' and '{}' have different tensor scales, and vLLM would use one for both",
                first.info().name(),
                other.info().name()
            );
            return Err(Error::in_file(&checkpoint.path, cause)
                .fix("Use `narrowcast quantize` without `keep`, which gives them one."));
        }
    }
    Ok(())
}
