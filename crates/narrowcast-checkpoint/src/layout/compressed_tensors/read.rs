//! Recognises the layout, and pairs its tensors.

use narrowcast::{Block, Cast, Element, I4, Scalar, Scheme, TensorScale};
use serde_json::{Value, json};

use super::CompressedTensors;
use crate::container::Tensor;
use crate::error::Result;
use crate::io::Window;
use crate::layout::keys::{Key, Keys};
use crate::layout::{Evidence, Layout};
use crate::values::{Input, Packing, Scaled, TensorScaleSource, Values};

const FORMATS: [&str; 8] = [
    "float-quantized",
    "int-quantized",
    "naive-quantized",
    "pack-quantized",
    "mxfp8-quantized",
    "mxfp4-pack-quantized",
    "nvfp4-pack-quantized",
    "mixed-precision",
];

pub(in crate::layout) const WEIGHT_KEYS: Keys = &[
    ("type", Key::OneOf(&["int", "float"])),
    ("num_bits", Key::Any),
    ("symmetric", Key::OneOf(&["true"])),
    ("strategy", Key::OneOf(&["tensor", "channel", "group", "tensor_group", "block"])),
    ("group_size", Key::Any),
    ("block_structure", Key::Any),
    // The others store the columns in another order.
    ("actorder", Key::OneOf(&["false", "weight", "static"])),
    ("dynamic", Key::Any),
    ("scale_dtype", Key::Any),
    ("zp_dtype", Key::Any),
    ("observer", Key::Any),
    ("observer_kwargs", Key::Any),
];

const GROUP_KEYS: Keys = &[("format", Key::Any), ("weights", Key::Object(WEIGHT_KEYS))];

impl Layout for CompressedTensors {
    fn name(&self) -> &'static str {
        "compressed-tensors"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"] == self.name()
    }

    fn is_shown_by(&self, tensor: &Tensor) -> bool {
        tensor.name().ends_with("weight_scale") || tensor.name().ends_with("weight_packed")
    }

    fn keys(&self) -> Keys {
        &[
            ("config_groups", Key::Each(GROUP_KEYS)),
            ("format", Key::Any),
            ("quantization_status", Key::Any),
            ("global_compression_ratio", Key::Any),
            ("sparsity_config", Key::Any),
        ]
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        let is_set = |value: &Value| value.as_object().is_some_and(|members| !members.is_empty());
        let weights = || groups(config).map(|group| &group["weights"]);
        let mut formats = groups(config).chain([config]).filter_map(|part| part["format"].as_str());
        let floats = weights().filter(|weights| weights["type"] == "float");
        let mut float_widths = floats.filter_map(|weights| weights["num_bits"].as_u64());
        if is_set(&config["sparsity_config"]) && config["sparsity_config"]["format"] != "dense" {
            Some("sparsity".into())
        } else if is_set(&config["transform_config"]) {
            Some("transforms".into())
        } else if weights().any(|weights| weights["symmetric"] == false) {
            Some("zero points".into())
        } else if let Some(format) =
            formats.find(|format| !FORMATS.contains(format) && *format != "dense")
        {
            Some(format!("the compressed-tensors format '{format}'"))
        } else {
            float_widths
                .find(|bits| ![4, 8].contains(bits))
                .map(|bits| format!("floats of {bits} bits"))
        }
    }

    fn weight(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Scaled>> {
        let end = if tensor.name().ends_with("weight_packed") { "weight_packed" } else { "weight" };
        let sibling = |name| evidence.sibling(tensor, end, name);
        let Some(scales) = sibling("weight_scale") else { return Ok(None) };
        let packing = match (end, tensor.dtype.element()) {
            ("weight", Some(element @ (Element::F8E4M3FN | Element::F8E5M2 | Element::I8))) => {
                Packing::new(element, tensor.shape())
            }
            ("weight_packed", Some(Element::U8)) => Packing::nibbles(Element::F4E2M1FN, tensor),
            ("weight_packed", Some(Element::I32)) => {
                packed_integers(tensor, sibling("weight_shape"), &evidence.config)?
            }
            _ => {
                let dtype = tensor.dtype.name();
                return Err(evidence.unsupported(format_args!(
                    "scales on {dtype} weights (see '{}')",
                    tensor.name()
                )));
            }
        };
        let is_float = packing.element.format().is_some();
        let applies = |weights: &&Value| {
            // Narrower integers can be stored one to a byte.
            let bits = weights["num_bits"].as_u64().filter(|_| end == "weight_packed");
            weights["type"].as_str().is_none_or(|kind| (kind == "float") == is_float)
                && bits.is_none_or(|bits| bits == u64::from(packing.element.bits()))
        };
        let declared = groups(&evidence.config).map(|group| &group["weights"]);
        let declared: Vec<_> = declared.filter(|weights| weights.is_object()).collect();
        if !declared.is_empty() && !declared.iter().any(applies) {
            let cause = format!("no group of its config has {} elements", packing.element);
            return Err(tensor.error(cause).fix("Keep the checkpoint with its own config.json."));
        }
        let mut blocks: Vec<_> = declared.into_iter().filter(applies).filter_map(block).collect();
        // Bytes do not show how wide their codes are, so only the standard blocks prove them FP4.
        if blocks.is_empty() && packing.element == Element::F4E2M1FN {
            let is_nvfp4 = scales.dtype.element() == Some(Element::F8E4M3FN);
            blocks.push(if is_nvfp4 { Scheme::NVFP4 } else { Scheme::MXFP4 }.block());
        }
        let divisor = sibling("weight_global_scale")
            .map(|scale| -> TensorScaleSource { (scale.clone(), TensorScale::Divisor) });
        let name = tensor.name().trim_end_matches("_packed");
        Scaled::new(name, tensor, packing, scales, &blocks, divisor).map(Some)
    }
}

/// Whether a config has just the form that `narrowcast quantize` writes. Other writers add keys.
pub(in crate::layout) fn is_own(config: &Value) -> bool {
    let group = &config["config_groups"]["group_0"];
    let has_arguments = |arguments: &Value, dynamic: bool| {
        let required = ["dynamic", "num_bits", "strategy", "symmetric", "type"];
        has_keys(arguments, &required, &["block_structure", "group_size", "scale_dtype"])
            && arguments["symmetric"] == true
            && arguments["dynamic"] == dynamic
    };
    has_keys(
        config,
        &["config_groups", "format", "ignore", "quant_method", "quantization_status"],
        &[],
    ) && config["quant_method"] == CompressedTensors.name()
        && config["quantization_status"] == "compressed"
        && config["ignore"][0] == "lm_head"
        && has_keys(&config["config_groups"], &["group_0"], &[])
        && has_keys(group, &["format", "targets", "weights"], &["input_activations"])
        && group["format"] == config["format"]
        && group["targets"] == json!(["Linear"])
        && has_arguments(&group["weights"], false)
        && group.get("input_activations").is_none_or(|arguments| has_arguments(arguments, true))
}

/// Whether an object has values for all of `required` and some of `optional`, and nothing else.
fn has_keys(object: &Value, required: &[&str], optional: &[&str]) -> bool {
    let is_set = |key: &&&str| !object[**key].is_null();
    let count = required.len() + optional.iter().filter(is_set).count();
    required.iter().all(|key| is_set(&key))
        && object.as_object().is_some_and(|members| members.len() == count)
}

fn groups(config: &Value) -> impl Iterator<Item = &Value> {
    config["config_groups"].as_object().into_iter().flat_map(|groups| groups.values())
}

fn block(weights: &Value) -> Option<Block> {
    let group = || weights["group_size"].as_u64().map(|length| Block::Group(length as usize));
    match weights["strategy"].as_str() {
        Some("tensor") => Some(Block::Tensor),
        Some("channel") => Some(Block::Row),
        Some("block") => crate::layout::block_fp8::tile(&weights["block_structure"]),
        _ => group(),
    }
}

/// Integers of four or eight bits in 32-bit words, each stored with half its range added.
fn packed_integers(words: &Tensor, shape: Option<&Tensor>, config: &Value) -> Result<Packing> {
    let shape =
        shape.filter(|shape| shape.shape() == [words.shape.len() as u64] && shape.count() > 0);
    let shape =
        shape.ok_or_else(|| words.error("its weight_shape is missing or of another rank"))?;
    let mut lengths = vec![0_u64; words.shape.len()];
    let all = Window { rows: 0..1, columns: 0..shape.count() };
    Values::plain(shape).read(&all, Cast::new(), &mut Input::default(), &mut lengths)?;

    let declared: Vec<_> =
        groups(config).filter_map(|group| group["weights"]["num_bits"].as_u64()).collect();
    let last = lengths.len() - 1;
    let fits = |&bits: &u64| {
        let allowed = declared.is_empty() || declared.contains(&bits);
        allowed
            && lengths[..last] == words.shape[..last]
            && lengths[last].div_ceil(32 / bits) == words.shape[last]
    };
    match [4, 8].into_iter().find(fits) {
        Some(4) => Ok(Packing { flip: 0x88, ..Packing::new(I4::ELEMENT, lengths) }),
        Some(_) => Ok(Packing { flip: 0x80, ..Packing::new(Element::I8, lengths) }),
        None => Err(words.error(format_args!(
            "it does not hold {lengths:?} integers of 4 or 8 bits, the only widths that are read"
        ))),
    }
}
