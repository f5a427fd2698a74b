//! Recognises the layout, and pairs its tensors.
//!
//! Older files describe all layers at once in their metadata. The oldest have only a marker called
//! `scaled_fp8`, and call a layer's scales `scale_weight` and `scale_input`.

use std::collections::HashSet;
use std::sync::Arc;

use narrowcast::{Block, Element, Scheme, TensorScale};
use serde_json::{Value, json};

use super::ComfyUi;
use crate::container::safetensors::Metadata;
use crate::container::{JsonFile, Shard, Tensor};
use crate::error::Result;
use crate::layout::evidence::read_description;
use crate::layout::keys::{Key, Keys, find_unexplained};
use crate::layout::{Evidence, Layout};
use crate::values::{Parts, Plane, Recode, Scaled, TensorScales, Values};

const METADATA_KEY: &str = "_quantization_metadata";

const OLD_MARKER: &str = "scaled_fp8";

/// The metadata's names for layers may lack this.
const MODEL_PREFIX: &str = "model.diffusion_model.";

const LAYER_KEYS: Keys = &[
    ("format", Key::Any),
    ("full_precision_matrix_mult", Key::Any),
    ("orig_dtype", Key::Any),
    ("orig_shape", Key::Any),
    // The scales' shape must agree with the format, whatever these say.
    ("group_size", Key::Any),
    ("per_row", Key::Any),
    ("convrot", Key::OneOf(&["false"])),
];

impl Layout for ComfyUi {
    fn name(&self) -> &'static str {
        "comfyui"
    }

    fn is_declared(&self, config: &Value) -> bool {
        config["quant_method"].is_null() && config["layers"].is_object()
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.checkpoint.shards.iter().any(|shard| metadata(shard).is_some())
            || evidence.any(|x| ["comfy_quant", OLD_MARKER].contains(&x.module_and_last().1))
    }

    /// Each layer's description is checked with its weight.
    fn keys(&self) -> Keys {
        &[("layers", Key::Any)]
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }

    fn is_auxiliary(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> bool {
        match tensor.module_and_last().1 {
            OLD_MARKER | "scale_input" => true,
            // Some writers give a scale of one to each layer that they leave alone.
            "scale_weight" => {
                evidence.sibling(tensor, "scale_weight", "weight").is_some_and(is_wide_float)
                    && tensor.count() == 1
                    && Values::plain(tensor).first().is_ok_and(|scale| scale == 1.0)
            }
            _ => false,
        }
    }

    fn has_unscaled_floats(&self) -> bool {
        true
    }
}

/// Whether a tensor is the one sign by which the oldest files are known.
pub(crate) fn marks_the_layout(tensor: &Tensor) -> bool {
    tensor.module_and_last().1 == OLD_MARKER
}

fn metadata(shard: &Shard) -> Option<&String> {
    shard.metadata.as_ref()?.get(METADATA_KEY)
}

fn is_wide_float(tensor: &Tensor) -> bool {
    tensor.float_element().is_some_and(|element| element.bits() > 8)
}

/// The layers that the files' metadata describes, as one config. It replaces that of `evidence`.
pub(in crate::layout) fn config(evidence: &Evidence<'_>) -> Result<Value> {
    // ModelOpt writes these marks too, on codes and scales that it may leave in its own order.
    let has_swizzled_format = evidence
        .any(|tensor| tensor.module_and_last().1 == "weight_scale" && !is_wide_float(tensor));
    if has_swizzled_format && !evidence.config.is_null() {
        return Err(
            evidence.unsupported("blocks that are marked both as ComfyUI's and as another's")
        );
    }
    let mut config = json!({ "layers": {} });
    let mut previous = None;
    for shard in &evidence.checkpoint.shards {
        let Some(text) = metadata(shard).filter(|&text| previous.replace(text) != Some(text))
        else {
            continue;
        };
        let described = JsonFile::parse(&shard.file.path, text.clone())?.tree(None)?;
        if !ComfyUi.is_declared(&described) || config["layers"] != json!({}) {
            let what = format!("a variant of ComfyUI's layout (see its {METADATA_KEY})");
            return Err(evidence.unsupported(what));
        }
        config = described;
    }
    Ok(config)
}

/// Has a file's metadata describe only these modules. Undescribed, their swizzled scales could pass
/// for another layout's.
pub(in crate::layout) fn retain_layers(metadata: &mut Metadata, modules: &HashSet<String>) {
    let described = metadata.shift_remove(METADATA_KEY).filter(|_| !modules.is_empty());
    let Some(mut described) = described.and_then(|text| text.parse::<Value>().ok()) else { return };
    let Some(layers) = described.get_mut("layers").and_then(Value::as_object_mut) else { return };
    layers.retain(|name, _| {
        modules.contains(name) || modules.contains(&format!("{MODEL_PREFIX}{name}"))
    });
    if !layers.is_empty() {
        metadata.insert(METADATA_KEY.into(), described.to_string());
    }
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    let (module, "weight") = tensor.module_and_last() else { return Ok(None) };
    let sibling = |name| evidence.sibling(tensor, "weight", name);
    if is_wide_float(tensor) {
        return Ok(None);
    }
    let description = sibling("comfy_quant");
    let layers = &evidence.config["layers"];
    let listed = layers.get(module).or_else(|| layers.get(module.strip_prefix(MODEL_PREFIX)?));
    // Which of the two ComfyUI follows depends on the model, so they must agree.
    let listed = listed.map(|x| if x.is_string() { json!({ "format": x }) } else { x.clone() });
    let mut descriptions = Vec::from_iter(listed);
    descriptions.extend(description.map(read_description).transpose()?);
    let (format, scales) = match (descriptions.first(), sibling("scale_weight")) {
        (Some(layer), _) => (layer["format"].as_str().unwrap_or("no format"), "weight_scale"),
        (None, Some(_)) => ("fp8", "scale_weight"),
        (None, None) => return Ok(None),
    };
    let unread = |what: &str| {
        evidence.unsupported_in(tensor, format_args!("a variant of ComfyUI's layout ({what})"))
    };
    let scheme = match (format, tensor.dtype.element()) {
        ("float8_e4m3fn" | "float8_e5m2" | "fp8", Some(Element::F8E4M3FN | Element::F8E5M2))
        | ("int8_tensorwise", Some(Element::I8)) => None,
        ("mxfp8", Some(Element::F8E4M3FN)) => Some(Scheme::MXFP8),
        ("nvfp4", Some(Element::U8)) => Some(Scheme::NVFP4),
        _ => return Err(unread(&format!("{format}, in {}", tensor.dtype.name()))),
    };

    let scales = evidence.partner(tensor, "weight", scales)?;
    let parts = match scheme {
        Some(scheme) => swizzled(tensor, scales, scheme)?,
        // Its loader multiplies with broadcasting, under which a vector would scale the columns.
        None if scales.float_element().is_none()
            || scales.shape.len() == 1 && scales.count() > 1 =>
        {
            return Err(unread("scales of another type or shape"));
        }
        None => {
            let blocks = [Block::Tensor, Block::Row];
            Parts::new(tensor.name(), Plane::of(tensor)?, Plane::of(scales)?, &blocks)
        }
    };
    for layer in &descriptions {
        if let Some(member) = find_unexplained(layer, LAYER_KEYS) {
            return Err(unread(&member));
        }
        if layer["format"] != format {
            return Err(unread("two formats for one layer"));
        }
        if layer.get("orig_shape").is_some_and(|shape| *shape != json!(parts.codes.shape())) {
            return Err(unread("padding"));
        }
    }
    let tensor_scales = sibling("weight_scale_2")
        .map(|scale| TensorScales::Stored(scale.clone(), TensorScale::Multiplier));
    Ok(Some(Parts { tensor_scales, descriptions: Vec::from_iter(description.cloned()), ..parts }))
}

fn swizzled(tensor: &Tensor, scales: &Tensor, scheme: Scheme) -> Result<Parts> {
    let mut codes = Plane::new(tensor, scheme.element());
    if scheme.element().bits() == 4 {
        codes = codes.recoded(Recode::SwapNibbles);
    }
    let (&[rows, columns], Block::Group(size)) = (codes.shape(), scheme.block()) else {
        return Err(tensor.error("it has swizzled scales, but is not one matrix"));
    };
    if ![Some(Element::U8), Some(scheme.scale())].contains(&scales.dtype.element()) {
        return Err(scales.error(format_args!("the scales of {scheme} must be {}", scheme.scale())));
    }
    let scales = Plane::swizzled(scales, scheme.scale(), [rows, columns.div_ceil(size as u64)]);
    Ok(Parts::new(tensor.name(), codes, scales, &[scheme.block()]))
}
