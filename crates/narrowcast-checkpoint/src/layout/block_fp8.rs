//! The FP8 layout of DeepSeek and Qwen. Despite its name, `weight_scale_inv` is a multiplier.

use narrowcast::{Block, Element};
use serde_json::Value;

use super::keys::{Key, Keys};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Packing, Scaled};

/// A tensor's own type says which of these it has.
pub(super) const ELEMENT_NAMES: Key =
    Key::OneOf(&["fp8", "e4m3", "e4m3fn", "e5m2", "fp8_e4m3", "float8_e4m3fn", "float8_e5m2"]);
pub(super) const SCALE_NAMES: Key = Key::OneOf(&["float", "float32", "fp32", "ue8m0", "e8m0"]);

pub(super) struct BlockFp8;

impl Layout for BlockFp8 {
    fn name(&self) -> &'static str {
        "block-fp8"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == "fp8"
    }

    fn is_shown_by(&self, tensor: &Tensor) -> bool {
        tensor.name().ends_with("_scale_inv")
    }

    fn keys(&self) -> Keys {
        &[
            ("weight_block_size", Key::Any),
            ("fmt", ELEMENT_NAMES),
            ("store_dtype", ELEMENT_NAMES),
            ("expert_dtype", ELEMENT_NAMES),
            ("scale_fmt", SCALE_NAMES),
            ("weight_scheme", Key::OneOf(&["static"])),
            ("weight_per_tensor", Key::Any),
            ("act_per_tensor", Key::Any),
            ("is_checkpoint_fp8_serialized", Key::Any),
        ]
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        let size = &config["weight_block_size"];
        if config["expert_dtype"] == "fp4" {
            return Some("DeepSeek V4's layout (expert_dtype is fp4)".into());
        }
        (!size.is_null() && (tile(size).is_none() || size.get(2).is_some()))
            .then(|| format!("a weight_block_size of {size}"))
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
