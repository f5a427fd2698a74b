//! What ComfyUI loads.

use narrowcast::Scheme;

use super::rules::{GroupSizes, Rules};
use crate::layout::ComfyUi;
use crate::model::{Role, role_of};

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
    role: role_of,
    select: |_, _| {},
    fits: |_, info, scheme| scheme == Scheme::FP8_TENSOR || info.shape[0].is_multiple_of(32),
    joint_group: |_, name| name.into(),
    scale_group: |_, name| name.into(),
    check: |_, _| Ok(()),
    prepare: |_, _| Vec::new(),
};
