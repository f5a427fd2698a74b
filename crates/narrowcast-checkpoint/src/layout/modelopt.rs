//! The layouts of NVIDIA's Model Optimizer: FP8, NVFP4, MXFP8 and MXFP4, alone or mixed.

use std::sync::Arc;

use narrowcast::{Block, Element, Scheme, TensorScale};
use serde_json::Value;

use super::block_fp8::{self, ELEMENT_NAMES, SCALE_NAMES, are_exponents, tile};
use super::fbgemm::by_columns;
use super::keys::{Key, Keys};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::values::{Parts, Plane, Scaled, TensorScales};

/// A mix is judged weight by weight.
const ALGORITHMS: [&str; 13] = [
    "FP8",
    "FP8_PER_CHANNEL_PER_TOKEN",
    "FP8_PB_WO",
    "FP8_PB_REAL",
    "FP8_BLOCK_SCALES",
    "MXFP8",
    "NVFP4",
    "W4A16_NVFP4",
    "W4A8_NVFP4_FP8",
    "MXFP4",
    "W4A16_MXFP4",
    "W4A8_MXFP4_FP8",
    "MIXED_PRECISION",
];

const LAYER_KEYS: Keys = &[("quant_algo", Key::Any), ("group_size", Key::Any)];

const WEIGHT_KEYS: Keys = &[
    ("type", Key::OneOf(&["int", "float"])),
    ("num_bits", Key::Any),
    ("strategy", Key::OneOf(&["tensor", "channel", "group", "tensor_group", "block"])),
    ("group_size", Key::Any),
    ("block_structure", Key::Any),
    ("actorder", Key::OneOf(&["false", "weight", "static"])),
    ("dynamic", Key::Any),
    ("scale_dtype", Key::Any),
    ("zp_dtype", Key::Any),
    ("observer", Key::Any),
    ("observer_kwargs", Key::Any),
];

const GROUP_KEYS: Keys =
    &[("weights", Key::Object(WEIGHT_KEYS)), ("quant_algo", Key::OneOf(&ALGORITHMS))];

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

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.has_name_ending("weight_scale_2")
    }

    fn keys(&self) -> Keys {
        DETAIL_KEYS
    }

    /// The offsets of an affine cache. Other models have parameters called just `k_bias`.
    fn is_auxiliary(&self, tensor: &Tensor, _: &Evidence<'_>) -> bool {
        ["k_proj.k_bias", "v_proj.v_bias"].iter().any(|end| tensor.name().ends_with(end))
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        // A layer's name in the config can be that of a whole group of experts.
        let layers = details(config)["quantized_layers"].as_object().into_iter().flatten();
        let layers = layers.map(|(_, layer)| layer);
        [config, details(config)].into_iter().chain(layers).find_map(unread_algorithm)
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    // A stack of experts has no module of its own: `experts.up` and `experts.up_weight_scale`.
    let sibling = |name: &str| match tensor.name().ends_with("weight") {
        true => evidence.sibling(tensor, "weight", name),
        false => evidence.sibling(tensor, "", &format!("_{name}")),
    };
    let details = details(&evidence.config);
    let Some(scales) = sibling("weight_scale") else {
        // A mix leaves some layers as the model's first release had them.
        return block_fp8::parts(tensor, evidence, tile(&details["weight_block_size"]));
    };
    let parts = match (tensor.dtype.element(), scales.dtype.element()) {
        (Some(Element::U8), Some(Element::F8E4M3FN)) => fp4(tensor, scales, Scheme::NVFP4),
        (Some(Element::U8), _) if are_exponents(scales) => fp4(tensor, scales, Scheme::MXFP4),
        (Some(Element::F8E4M3FN), _) => fp8(tensor, scales, details)?,
        _ => {
            let what = format!("a ModelOpt format of {} weights", tensor.dtype.name());
            return Err(evidence.unsupported_in(tensor, what));
        }
    };
    let tensor_scales = sibling("weight_scale_2")
        .map(|scales| TensorScales::Stored(scales.clone(), TensorScale::Multiplier));
    Ok(Some(Parts { tensor_scales, ..parts }))
}

fn fp4(tensor: &Tensor, scales: &Tensor, scheme: Scheme) -> Parts {
    // The experts of Llama 4 and gpt-oss are [inputs, outputs], so their blocks run down columns.
    let transposed = tensor.shape.len() == 3 && tensor.shape.last() == scales.shape.last();
    let plane = if transposed { Plane::down_columns } else { Plane::new };
    let [codes, scales] = [plane(tensor, scheme.element()), plane(scales, scheme.scale())];
    // Under FP8 activations, NVFP4 can have groups of 32.
    let blocks = [scheme.block(), Block::Group(32)];
    Parts { transposed, ..Parts::new(tensor.name(), codes, scales, &blocks) }
}

fn fp8(tensor: &Tensor, scales: &Tensor, details: &Value) -> Result<Parts> {
    let layer = &details["quantized_layers"][tensor.module_and_last().0];
    let side = [layer, details].iter().find_map(|part| part["group_size"].as_u64());
    // In a mix, the size at the top can be that of NVFP4's groups.
    let usual = Scheme::FP8_BLOCK.block();
    let square =
        side.map_or(usual, |side| Block::Tile { rows: side as usize, columns: side as usize });
    let plane = Plane::of(scales)?;
    let (plane, blocks) = match (tensor.shape(), scales.shape()) {
        _ if are_exponents(scales) => (plane, vec![Scheme::MXFP8.block()]),
        ([_, _], &[down, 1, across, 1]) => (plane.shaped([down, across]), vec![square, usual]),
        (&[_, rows, columns], &[_, length @ (2..)]) if rows == length && columns == length => {
            return Err(
                scales.error("it could scale either the rows or the columns of its experts")
            );
        }
        (&[_, _, columns], &[_, length @ (2..)]) if columns == length => {
            return by_columns(tensor, scales);
        }
        ([_, _, _], &[matrices, rows]) => {
            (plane.shaped([matrices, rows, 1]), vec![Block::Tensor, Block::Row])
        }
        _ => (plane, vec![Block::Tensor, Block::Row, square, usual]),
    };
    Ok(Parts::new(tensor.name(), Plane::of(tensor)?, plane, &blocks))
}
