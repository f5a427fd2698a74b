//! The MXFP4 expert stacks of gpt-oss, which are stored transposed.

use std::sync::Arc;

use narrowcast::{Element, Scheme};
use serde_json::Value;

use super::keys::Keys;
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Parts, Plane, Scaled};

pub(super) struct GptOss;

impl Layout for GptOss {
    fn name(&self) -> &'static str {
        "gpt-oss"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == "mxfp4"
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.any(|tensor| {
            tensor.name().ends_with("_blocks") && tensor.dtype.element() == Some(Element::U8)
        })
    }

    fn keys(&self) -> Keys {
        &[]
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    let Some(scales) = evidence.sibling(tensor, "_blocks", "_scales") else { return Ok(None) };
    let ([stack @ .., blocks, 16], Some(Element::U8)) = (tensor.shape(), tensor.dtype.element())
    else {
        return Err(tensor.error("MXFP4 blocks must be U8, with 16 as the last dimension"));
    };
    let shape = [stack, &[blocks.saturating_mul(32)]].concat();
    let codes = Plane::new(tensor, Element::F4E2M1FN).shaped(shape);
    let name = &tensor.name()[..tensor.name().len() - "_blocks".len()];
    let parts = Parts::new(name, codes, Plane::of(scales)?, &[Scheme::MXFP4.block()]);
    Ok(Some(Parts { transposed: true, ..parts }))
}
