//! The FP8 layout of DeepSeek and Qwen. Despite its name, `weight_scale_inv` is a multiplier.

use narrowcast::{Block, Element};
use serde_json::Value;

use super::{Evidence, Layout};
use crate::error::Result;
use crate::tensor::Tensor;
use crate::values::{Packing, Scaled};

pub(super) struct BlockFp8;

impl Layout for BlockFp8 {
    fn name(&self) -> &'static str {
        "block-fp8"
    }

    fn is_declared(&self, evidence: &Evidence<'_>) -> bool {
        evidence.method() == Some("fp8")
    }

    fn is_shown_by(&self, tensor: &Tensor, _: &Evidence<'_>) -> bool {
        tensor.name().ends_with("_scale_inv")
    }

    fn weight(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Scaled>> {
        // Before blocks, this method had one `weight_scale` for each tensor.
        let scales =
            ["_scale_inv", "_scale"].iter().find_map(|end| evidence.sibling(tensor, "", end));
        let (Some(scales), Some(element @ (Element::F8E4M3FN | Element::F8E5M2))) =
            (scales, tensor.dtype.element())
        else {
            return Ok(None);
        };
        let block = tile(&evidence.config["weight_block_size"]);
        Scaled::new(
            tensor.name(),
            tensor,
            Packing::new(element, tensor.shape()),
            scales,
            block.as_slice(),
            None,
        )
        .map(Some)
    }
}

/// A config's `[rows, columns]`.
pub(super) fn tile(size: &Value) -> Option<Block> {
    Some(Block::Tile { rows: size[0].as_u64()? as usize, columns: size[1].as_u64()? as usize })
}
