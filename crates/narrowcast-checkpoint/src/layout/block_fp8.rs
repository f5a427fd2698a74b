//! The FP8 layout of DeepSeek and Qwen. Despite its name, `weight_scale_inv` is a multiplier.
//!
//! DeepSeek V4 calls it `scale`, and has its experts in MXFP4, two codes in each I8.

use std::sync::Arc;

use narrowcast::{Block, Element, Scheme};
use serde_json::Value;

use super::keys::{Key, Keys};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Parts, Plane, Scaled};

/// A tensor's own type says which of these it has.
pub(super) const ELEMENT_NAMES: Key = Key::OneOf(&[
    "fp8",
    "e4m3",
    "e4m3fn",
    "e5m2",
    "fp8_e4m3",
    "float8_e4m3fn",
    "float8_e5m2",
    "fp4",
]);
pub(super) const SCALE_NAMES: Key = Key::OneOf(&["float", "float32", "fp32", "ue8m0", "e8m0"]);

const KEYS: Keys = &[
    ("weight_block_size", Key::Any),
    ("fmt", ELEMENT_NAMES),
    ("store_dtype", ELEMENT_NAMES),
    ("expert_dtype", ELEMENT_NAMES),
    ("scale_fmt", SCALE_NAMES),
    ("weight_scheme", Key::OneOf(&["static"])),
    ("weight_per_tensor", Key::Any),
    ("act_per_tensor", Key::Any),
    ("is_checkpoint_fp8_serialized", Key::Any),
];

pub(super) struct BlockFp8;

impl Layout for BlockFp8 {
    fn name(&self) -> &'static str {
        "block-fp8"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == "fp8"
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.has_name_ending("_scale_inv")
            || evidence.any(|tensor| deepseek_v4_scales(tensor, evidence).is_some())
    }

    fn keys(&self) -> Keys {
        KEYS
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        let size = &config["weight_block_size"];
        (!size.is_null() && (tile(size).is_none() || size.get(2).is_some()))
            .then(|| format!("a weight_block_size of {size}"))
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        let block = tile(&evidence.config["weight_block_size"]);
        evidence.assemble(|tensor, evidence| parts(tensor, evidence, block))
    }
}

/// `block` is that of FP8 weights, if the config states it.
pub(super) fn parts(
    tensor: &Tensor,
    evidence: &Evidence<'_>,
    block: Option<Block>,
) -> Result<Option<Parts>> {
    // Before blocks, this method had one `weight_scale` for each tensor.
    let scales = ["_scale_inv", "_scale"].iter().find_map(|end| evidence.sibling(tensor, "", end));
    let Some(scales) = scales.or_else(|| deepseek_v4_scales(tensor, evidence)) else {
        return Ok(None);
    };
    let mut blocks = Vec::from_iter(block);
    let codes = match tensor.dtype.element() {
        Some(element @ (Element::F8E4M3FN | Element::F8E5M2)) => {
            // A mix can have MXFP8 layers among its tiled ones.
            blocks.extend(block.filter(|_| are_exponents(scales)).map(|_| Scheme::MXFP8.block()));
            Plane::new(tensor, element)
        }
        Some(Element::I8 | Element::F4E2M1FN)
            if are_exponents(scales) || evidence.config["expert_dtype"] == "fp4" =>
        {
            blocks = vec![Scheme::MXFP4.block()];
            Plane::new(tensor, Element::F4E2M1FN)
        }
        _ => return Ok(None),
    };
    Ok(Some(Parts::new(tensor.name(), codes, Plane::of(scales)?, &blocks)))
}

/// A module can have a parameter called `scale` too, so more than the name must speak for it.
fn deepseek_v4_scales<'a>(tensor: &Tensor, evidence: &Evidence<'a>) -> Option<&'a Tensor> {
    let holds_codes = [Element::F8E4M3FN, Element::I8, Element::F4E2M1FN];
    tensor.dtype.element().filter(|element| holds_codes.contains(element))?;
    evidence.sibling(tensor, ".weight", ".scale").filter(|scales| {
        scales.dtype.element() == Some(Element::F8E8M0FNU)
            || BlockFp8.is_declared(&evidence.config) && scales.shape.len() == 2
    })
}

pub(super) fn are_exponents(scales: &Tensor) -> bool {
    matches!(scales.dtype.element(), Some(Element::U8 | Element::F8E8M0FNU))
}

/// A config's `[rows, columns]`.
pub(super) fn tile(size: &Value) -> Option<Block> {
    Some(match [size[0].as_u64()? as usize, size[1].as_u64()? as usize] {
        [1, length] => Block::Group(length),
        [rows, columns] => Block::Tile { rows, columns },
    })
}
