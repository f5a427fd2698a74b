//! The FP8 layout of Mistral's own `consolidated.safetensors`, which `params.json` declares.

use std::sync::Arc;

use narrowcast::{Block, Element};
use serde_json::{Value, json};

use super::block_fp8::tile;
use super::keys::{Key, Keys};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Parts, Plane, Scaled};

pub(super) struct Mistral;

impl Layout for Mistral {
    fn name(&self) -> &'static str {
        "mistral"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config.get("qformat_weight").is_some()
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.any(|tensor| tensor.module_and_last().1 == "qscale_weight")
    }

    fn keys(&self) -> Keys {
        &[
            ("qformat_weight", Key::OneOf(&["fp8_e4m3"])),
            ("qscheme_weight", Key::OneOf(&["TENSOR", "BLOCK"])),
            ("block_size_out", Key::Any),
            ("block_size_in", Key::Any),
            ("qscheme_act", Key::Any),
            ("qdynamic_act", Key::Any),
        ]
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    let scales = evidence.sibling(tensor, "weight", "qscale_weight");
    let (Some(scales), Some(Element::F8E4M3FN)) = (scales, tensor.dtype.element()) else {
        return Ok(None);
    };
    let config = &evidence.config;
    let block = match scales.count() {
        1 => Some(Block::Tensor),
        _ => tile(&json!([config["block_size_out"], config["block_size_in"]])),
    };
    Ok(Some(Parts::new(tensor.name(), Plane::of(tensor)?, Plane::of(scales)?, block.as_slice())))
}
