//! Whether a model that was written for MLX still has the tensors that other engines know.

use super::families::RENAMED;
use crate::container::{Checkpoint, TensorInfo};
use crate::error::{Error, Result};
use crate::model::{Choice, Selection, is_in_layer};

/// Only a plain decoder comes through unchanged. Whatever else mlx-lm renames, stacks, transposes or
/// shifts lies in a model with other names, or with a tensor of three dimensions.
pub(crate) fn check_fit_for_others(checkpoint: &Checkpoint, selection: &Selection) -> Result<()> {
    let is_usual = |info: &&TensorInfo| {
        let starts: &[_] =
            if is_in_layer(info.name()) { &["model.layers."] } else { &["model.", "lm_head."] };
        info.shape().len() < 3 && starts.iter().any(|start| info.name().starts_with(start))
    };
    let unusual = selection.choices.values().map(Choice::info).find(|info| !is_usual(info));
    let renamed =
        RENAMED.iter().find_map(|(families, ..)| selection.families.first_among(families));
    let Some(sign) = unusual.map(TensorInfo::name).or(renamed) else { return Ok(()) };
    let cause = format!("its tensors are arranged as only mlx-lm has them (see '{sign}')");
    Err(Error::in_file(&checkpoint.path, cause).fix("Start from the model that it was made from."))
}
