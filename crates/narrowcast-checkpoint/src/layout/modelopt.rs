//! The FP8 and NVFP4 layouts of NVIDIA's Model Optimizer.

use narrowcast::{Block, Element, Scheme, TensorScale};

use super::{Evidence, Layout};
use crate::error::Result;
use crate::tensor::Tensor;
use crate::values::{Packing, Scaled, TensorScaleSource};

/// A mix is judged weight by weight.
const ALGORITHMS: [&str; 5] =
    ["FP8", "FP8_PER_CHANNEL_PER_TOKEN", "NVFP4", "W4A16_NVFP4", "MIXED_PRECISION"];

pub(super) struct ModelOpt;

fn algorithm<'a>(evidence: &'a Evidence<'_>) -> Option<&'a serde_json::Value> {
    evidence.config.get("quant_algo").or(evidence.config["quantization"].get("quant_algo"))
}

impl Layout for ModelOpt {
    fn name(&self) -> &'static str {
        "modelopt"
    }

    fn is_declared(&self, evidence: &Evidence<'_>) -> bool {
        algorithm(evidence).is_some()
    }

    fn is_shown_by(&self, tensor: &Tensor, _: &Evidence<'_>) -> bool {
        tensor.name().ends_with("weight_scale_2")
    }

    fn check(&self, evidence: &Evidence<'_>) -> Result<()> {
        match algorithm(evidence).and_then(|name| name.as_str()) {
            Some(name) if !ALGORITHMS.contains(&&*name.to_uppercase()) => {
                Err(evidence.unsupported(format_args!("ModelOpt's {name}")))
            }
            _ => Ok(()),
        }
    }

    fn weight(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Scaled>> {
        let sibling = |name| evidence.sibling(tensor, "weight", name);
        let Some(scales) = sibling("weight_scale") else { return Ok(None) };
        let (packing, blocks): (_, &[_]) = match (tensor.dtype.element(), scales.dtype.element()) {
            (Some(Element::U8), Some(Element::F8E4M3FN)) => {
                (Packing::nibbles(Element::F4E2M1FN, tensor), &[Scheme::NVFP4.block()])
            }
            (Some(Element::F8E4M3FN), _) => {
                (Packing::new(Element::F8E4M3FN, tensor.shape()), &[Block::Tensor, Block::Row])
            }
            _ => {
                return Err(evidence.unsupported(format_args!(
                    "a ModelOpt format other than FP8 and NVFP4 (see '{}')",
                    tensor.name()
                )));
            }
        };
        let multiplier = sibling("weight_scale_2")
            .map(|scale| -> TensorScaleSource { (scale.clone(), TensorScale::Multiplier) });
        Scaled::new(tensor.name(), tensor, packing, scales, blocks, multiplier).map(Some)
    }
}
