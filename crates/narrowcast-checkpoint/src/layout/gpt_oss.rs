//! The MXFP4 expert stacks of gpt-oss, which are stored transposed.

use narrowcast::{Element, Scheme};
use serde_json::Value;

use super::keys::Keys;
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Packing, Scaled};

pub(super) struct GptOss;

impl Layout for GptOss {
    fn name(&self) -> &'static str {
        "gpt-oss"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == "mxfp4"
    }

    fn is_shown_by(&self, tensor: &Tensor) -> bool {
        tensor.name().ends_with("_blocks") && tensor.dtype.element() == Some(Element::U8)
    }

    fn keys(&self) -> Keys {
        &[]
    }

    fn weight(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Scaled>> {
        let Some(scales) = evidence.sibling(tensor, "_blocks", "_scales") else { return Ok(None) };
        let ([stack @ .., blocks, 16], Some(Element::U8)) =
            (tensor.shape(), tensor.dtype.element())
        else {
            return Err(tensor.error("MXFP4 blocks must be U8, with 16 as the last dimension"));
        };
        let shape = [stack, &[blocks.saturating_mul(32)]].concat();
        let packing = Packing { transposed: true, ..Packing::new(Element::F4E2M1FN, shape) };
        let name = &tensor.name()[..tensor.name().len() - "_blocks".len()];
        Scaled::new(name, tensor, packing, scales, &[Scheme::MXFP4.block()], None).map(Some)
    }
}
