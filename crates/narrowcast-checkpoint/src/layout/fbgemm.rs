//! The method `fbgemm_fp8`, of Meta's Llama releases: FP8 with a scale for each output.

use std::sync::Arc;

use narrowcast::{Block, Element};
use serde_json::Value;

use super::keys::Keys;
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Parts, Plane, Scaled};

pub(super) struct Fbgemm;

impl Layout for Fbgemm {
    fn name(&self) -> &'static str {
        "fbgemm-fp8"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == "fbgemm_fp8"
    }

    fn keys(&self) -> Keys {
        &[]
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    let scales = evidence.sibling(tensor, "", "_scale");
    let (Some(scales), Some(Element::F8E4M3FN)) = (scales, tensor.dtype.element()) else {
        return Ok(None);
    };
    if tensor.shape.len() == 3 {
        // Llama 4's experts are [inputs, outputs], whichever way their scales are shaped.
        return by_columns(tensor, scales).map(Some);
    }
    Ok(Some(Parts::new(tensor.name(), Plane::of(tensor)?, Plane::of(scales)?, &[Block::Row])))
}

/// A stack of matrices, with one scale for each column of each.
pub(super) fn by_columns(stack: &Tensor, scales: &Tensor) -> Result<Parts> {
    let mut grid = scales.shape().to_vec();
    grid.retain(|&length| length != 1);
    match *stack.shape() {
        [matrices, _, columns] if [matrices, columns].iter().filter(|&&x| x != 1).eq(&grid) => {
            let codes = Plane::down_columns(stack, Element::F8E4M3FN);
            let scales = Plane::of(scales)?.shaped([matrices, columns, 1]);
            Ok(Parts { transposed: true, ..Parts::new(stack.name(), codes, scales, &[Block::Row]) })
        }
        _ => Err(scales.error("it does not hold one scale for each column of each expert")),
    }
}
