//! The compressed-tensors layout, of llm-compressor and of `narrowcast quantize`.

use narrowcast::{Block, Cast, Element, I4, Scalar, TensorScale};
use serde_json::Value;

use super::{Evidence, Layout};
use crate::error::Result;
use crate::tensor::Tensor;
use crate::values::{Input, Packing, Scaled, TensorScaleSource, Values};
use crate::window::Window;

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

pub(super) struct CompressedTensors;

impl Layout for CompressedTensors {
    fn name(&self) -> &'static str {
        "compressed-tensors"
    }

    fn is_declared(&self, evidence: &Evidence<'_>) -> bool {
        evidence.method() == Some(self.name())
    }

    fn is_shown_by(&self, tensor: &Tensor, _: &Evidence<'_>) -> bool {
        tensor.name().ends_with("weight_scale") || tensor.name().ends_with("weight_packed")
    }

    fn check(&self, evidence: &Evidence<'_>) -> Result<()> {
        let config = &evidence.config;
        let is_set = |value: &Value| value.as_object().is_some_and(|members| !members.is_empty());
        let mut formats = groups(config).chain([config]).filter_map(|part| part["format"].as_str());
        let what = if is_set(&config["sparsity_config"])
            && config["sparsity_config"]["format"] != "dense"
        {
            "sparsity".into()
        } else if is_set(&config["transform_config"]) {
            "transforms".into()
        } else if groups(config).any(|group| group["weights"]["symmetric"] == false) {
            "zero points".into()
        } else if let Some(format) =
            formats.find(|format| !FORMATS.contains(format) && *format != "dense")
        {
            format!("the compressed-tensors format '{format}'")
        } else {
            return Ok(());
        };
        Err(evidence.unsupported(what))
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
        // Narrower integers can be stored one to a byte.
        let applies = |weights: &&Value| {
            (weights["type"] == "float") == is_float
                && (end == "weight" || weights["num_bits"] == packing.element.bits())
        };
        let blocks: Vec<_> = groups(&evidence.config)
            .map(|group| &group["weights"])
            .filter(applies)
            .filter_map(block)
            .collect();
        let divisor = sibling("weight_global_scale")
            .map(|scale| -> TensorScaleSource { (scale.clone(), TensorScale::Divisor) });
        let name = tensor.name().trim_end_matches("_packed");
        Scaled::new(name, tensor, packing, scales, &blocks, divisor).map(Some)
    }
}

fn groups(config: &Value) -> impl Iterator<Item = &Value> {
    config["config_groups"].as_object().into_iter().flat_map(|groups| groups.values())
}

fn block(weights: &Value) -> Option<Block> {
    let group = || weights["group_size"].as_u64().map(|length| Block::Group(length as usize));
    match weights["strategy"].as_str() {
        Some("tensor") => Some(Block::Tensor),
        Some("channel") => Some(Block::Row),
        Some("block") => super::block_fp8::tile(&weights["block_structure"]),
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
