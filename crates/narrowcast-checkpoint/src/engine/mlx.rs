//! What mlx-lm loads.

use narrowcast::Scheme;

use super::rules::{GroupSizes, Rules};
use crate::container::Checkpoint;
use crate::error::{Error, Result};
use crate::layout::Mlx;
use crate::model::{Role, Selection, joint_group, role_of};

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
    roles: &[Role::Linear],
    arrange: |_, sources| Ok(sources),
    role: role_of,
    select: |_, _| {},
    fits: |_, _, _| true,
    joint_group,
    scale_group: |_, name| name.into(),
    check,
    prepare: |_, _| Vec::new(),
};

fn check(checkpoint: &Checkpoint, _: &Selection) -> Result<()> {
    if checkpoint.folder().is_none_or(|folder| folder.config.is_none()) {
        return Err(Error::in_file(&checkpoint.path, "mlx-lm needs a folder with a config.json")
            .fix("Name the model's folder."));
    }
    Ok(())
}
