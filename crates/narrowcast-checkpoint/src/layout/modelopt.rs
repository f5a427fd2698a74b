//! The FP8 and NVFP4 layouts of NVIDIA's Model Optimizer.

use narrowcast::{Block, Element, Scheme, TensorScale};
use serde_json::Value;

use super::block_fp8::{ELEMENT_NAMES, SCALE_NAMES};
use super::compressed_tensors::WEIGHT_KEYS;
use super::keys::{Key, Keys};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Packing, Scaled, TensorScaleSource};

/// A mix is judged weight by weight.
const ALGORITHMS: [&str; 5] =
    ["FP8", "FP8_PER_CHANNEL_PER_TOKEN", "NVFP4", "W4A16_NVFP4", "MIXED_PRECISION"];

const LAYER_KEYS: Keys = &[("quant_algo", Key::Any), ("group_size", Key::Any)];

const GROUP_KEYS: Keys = &[("weights", Key::Object(WEIGHT_KEYS))];

/// `hf_quant_config.json` has these under `quantization`, and `config.json` has them at the top.
const DETAIL_KEYS: Keys = &[
    ("quantization", Key::Same),
    ("quant_algo", Key::Any),
    ("quant_type", Key::OneOf(&ALGORITHMS)),
    ("moe_quant_algo", Key::OneOf(&ALGORITHMS)),
    ("group_size", Key::Any),
    ("quantized_layers", Key::Each(LAYER_KEYS)),
    ("config_groups", Key::Each(GROUP_KEYS)),
    ("checkpoint_weight_scale_layout", Key::OneOf(&["linear"])),
    // A model that was in block FP8 keeps these.
    ("fmt", ELEMENT_NAMES),
    ("scale_fmt", SCALE_NAMES),
    ("weight_block_size", Key::Any),
];

pub(super) struct ModelOpt;

fn details(config: &Value) -> &Value {
    config.get("quantization").filter(|details| details.is_object()).unwrap_or(config)
}

fn unread_algorithm(part: &Value) -> Option<String> {
    let name = part["quant_algo"].as_str()?;
    (!ALGORITHMS.contains(&&*name.to_uppercase())).then(|| format!("ModelOpt's {name}"))
}

impl Layout for ModelOpt {
    fn name(&self) -> &'static str {
        "modelopt"
    }

    fn is_declared(&self, config: &Value) -> bool {
        [config, details(config)].iter().any(|part| part.get("quant_algo").is_some())
    }

    fn is_shown_by(&self, tensor: &Tensor) -> bool {
        tensor.name().ends_with("weight_scale_2")
    }

    fn keys(&self) -> Keys {
        DETAIL_KEYS
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        unread_algorithm(config).or_else(|| unread_algorithm(details(config)))
    }

    fn weight(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Scaled>> {
        let sibling = |name| evidence.sibling(tensor, "weight", name);
        let refuse = |what: &str| {
            Err(evidence.unsupported(format_args!("{what} (see '{}')", tensor.name())))
        };
        let layer = &details(&evidence.config)["quantized_layers"][tensor.module_and_last().0];
        if let Some(algorithm) = unread_algorithm(layer) {
            return refuse(&algorithm);
        }
        let is_exponents = |scales: &Tensor| {
            matches!(scales.dtype.element(), Some(Element::U8 | Element::F8E8M0FNU))
        };
        if tensor.dtype.element() == Some(Element::F8E4M3FN)
            && ["weight_scale", "weight_scale_inv"]
                .into_iter()
                .filter_map(sibling)
                .any(is_exponents)
        {
            return refuse("ModelOpt's MXFP8");
        }
        let Some(scales) = sibling("weight_scale") else { return Ok(None) };
        let (packing, blocks): (_, &[_]) = match (tensor.dtype.element(), scales.dtype.element()) {
            (Some(Element::U8), Some(Element::F8E4M3FN)) => {
                (Packing::nibbles(Element::F4E2M1FN, tensor), &[Scheme::NVFP4.block()])
            }
            (Some(Element::F8E4M3FN), _) => {
                (Packing::new(Element::F8E4M3FN, tensor.shape()), &[Block::Tensor, Block::Row])
            }
            _ => return refuse("a ModelOpt format other than FP8 and NVFP4"),
        };
        let multiplier = sibling("weight_scale_2")
            .map(|scale| -> TensorScaleSource { (scale.clone(), TensorScale::Multiplier) });
        Scaled::new(tensor.name(), tensor, packing, scales, blocks, multiplier).map(Some)
    }
}
