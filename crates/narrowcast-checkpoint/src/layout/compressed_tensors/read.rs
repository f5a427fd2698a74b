//! Recognises the layout, and pairs its tensors.

use std::collections::BTreeSet;
use std::sync::Arc;

use narrowcast::{Block, Cast, Element, I4, Scalar, Scheme, TensorScale};
use serde_json::Value;

use super::CompressedTensors;
use crate::container::Tensor;
use crate::error::Result;
use crate::io::Window;
use crate::layout::block_fp8::{are_exponents, tile};
use crate::layout::evidence::KEEP_CONFIG;
use crate::layout::keys::{Key, Keys};
use crate::layout::{Evidence, Layout};
use crate::values::{Input, Offsets, Parts, Plane, Recode, Scaled, TensorScales, Values};

const MXFP6_FORMAT: &str = "mxfp6-pack-quantized";

const FORMATS: [&str; 9] = [
    "float-quantized",
    "int-quantized",
    "naive-quantized",
    "pack-quantized",
    "mxfp8-quantized",
    "mxfp4-pack-quantized",
    MXFP6_FORMAT,
    "nvfp4-pack-quantized",
    "mixed-precision",
];

const WEIGHT_KEYS: Keys = &[
    ("type", Key::OneOf(&["int", "float"])),
    ("num_bits", Key::Any),
    ("symmetric", Key::OneOf(&["true", "false"])),
    ("strategy", Key::OneOf(&["tensor", "channel", "group", "tensor_group", "block"])),
    ("group_size", Key::Any),
    ("block_structure", Key::Any),
    ("actorder", Key::OneOf(&["false", "weight", "static", "true", "group", "dynamic"])),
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

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.has_name_ending("weight_scale") || evidence.has_name_ending("weight_packed")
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
        let mut formats = groups(config).chain([config]).filter_map(|part| part["format"].as_str());
        if is_set(&config["sparsity_config"]) && config["sparsity_config"]["format"] != "dense" {
            return Some("sparsity".into());
        }
        if is_set(&config["transform_config"]) {
            return Some("transforms".into());
        }
        if let Some(format) = formats.find(|format| !FORMATS.contains(format) && *format != "dense")
        {
            return Some(format!("the compressed-tensors format '{format}'"));
        }
        groups(config).filter(|group| group["weights"]["type"] == "float").find_map(|group| {
            match group["weights"]["num_bits"].as_u64() {
                _ if group["weights"]["symmetric"] == false => Some("zero points on floats".into()),
                Some(6) if format(group, config) == MXFP6_FORMAT => None,
                Some(4 | 8) | None => None,
                Some(bits) => Some(format!("floats of {bits} bits")),
            }
        })
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        evidence.assemble(parts)
    }
}

fn groups(config: &Value) -> impl Iterator<Item = &Value> {
    config["config_groups"].as_object().into_iter().flat_map(|groups| groups.values())
}

fn format<'a>(group: &'a Value, config: &'a Value) -> &'a str {
    group["format"].as_str().or(config["format"].as_str()).unwrap_or_default()
}

fn parts(tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
    let is_packed = tensor.name().ends_with("weight_packed");
    let end = if is_packed { "weight_packed" } else { "weight" };
    let sibling = |name| evidence.sibling(tensor, end, name);
    let Some(scales) = sibling("weight_scale") else { return Ok(None) };
    let config = &evidence.config;
    let codes = match (is_packed, tensor.dtype.element()) {
        (false, Some(Element::F8E4M3FN | Element::F8E5M2 | Element::I8)) => Plane::of(tensor)?,
        (true, Some(Element::U8)) => {
            let has_mxfp6 =
                groups(config).chain([config]).any(|part| part["format"] == MXFP6_FORMAT);
            let is_mxfp6 = has_mxfp6 && scales.count().checked_mul(24) == Some(tensor.bytes());
            Plane::new(tensor, if is_mxfp6 { Element::F6E2M3FN } else { Element::F4E2M1FN })
        }
        (true, Some(Element::I32)) => packed_integers(tensor, sibling("weight_shape"), config)?,
        _ => {
            let what = format!("scales on {} weights", tensor.dtype.name());
            return Err(evidence.unsupported_in(tensor, what));
        }
    };
    let declared = declared_for(&codes, is_packed, scales, config).ok_or_else(|| {
        tensor
            .error(format_args!("no group of its config has {} elements", codes.element()))
            .fix(KEEP_CONFIG)
    })?;
    let part = |name, is_needed: fn(&&Value) -> bool| {
        if !declared.is_empty() && declared.iter().all(is_needed) {
            return evidence.partner(tensor, end, name).map(Some);
        }
        Ok(sibling(name))
    };
    let zero_points = part("weight_zero_point", |weights| weights["symmetric"] == false)?;
    let groups = part("weight_g_idx", |weights| {
        weights["actorder"] == true
            || matches!(weights["actorder"].as_str(), Some("group" | "dynamic"))
    })?;

    let blocks = blocks(&declared, &codes, scales);
    let (codes, offsets) = match zero_points {
        Some(zero_points) if codes.element().format().is_some() => {
            return Err(evidence.unsupported_in(zero_points, "zero points on floats"));
        }
        Some(zero_points) => with_zero_points(codes, tensor, zero_points, scales)?,
        None => symmetric(codes, tensor),
    };
    let tensor_scales = sibling("weight_global_scale")
        .map(|scale| TensorScales::Stored(scale.clone(), TensorScale::Divisor));
    let name = tensor.name().trim_end_matches("_packed");
    let parts = Parts::new(name, codes, Plane::of(scales)?, &blocks);
    Ok(Some(Parts { offsets, tensor_scales, groups: groups.cloned(), ..parts }))
}

/// The `weights` of each group that could hold these codes, or `None` if there are only others.
///
/// A group's targets are a loader's names for modules, which need not be the file's. So types and
/// shapes decide, and a weight is refused if they leave two ways to read it.
fn declared_for<'a>(
    codes: &Plane,
    is_packed: bool,
    scales: &Tensor,
    config: &'a Value,
) -> Option<Vec<&'a Value>> {
    let element = codes.element();
    let has_its_codes = |group: &&Value| {
        let weights = &group["weights"];
        // Narrower integers can be stored one to a byte.
        let bits = weights["num_bits"].as_u64().filter(|_| is_packed);
        weights["type"].as_str().is_none_or(|kind| (kind == "float") == element.format().is_some())
            && bits.is_none_or(|bits| bits == u64::from(element.bits()))
    };
    let has_its_form = |group: &&Value| {
        let format = format(group, config);
        format.contains("pack") == is_packed && format.starts_with("mx") == are_exponents(scales)
    };
    let all = || groups(config).filter(|group| group["weights"].is_object());
    let mut found: Vec<_> = all().filter(has_its_codes).collect();
    if found.iter().any(has_its_form) {
        found.retain(|group| has_its_form(group));
    }
    let has_others_only = found.is_empty() && all().next().is_some();
    (!has_others_only).then(|| found.into_iter().map(|group| &group["weights"]).collect())
}

/// The blocks that are declared, with the one first that the shape of the scales speaks for.
fn blocks(declared: &[&Value], codes: &Plane, scales: &Tensor) -> Vec<Block> {
    let mut blocks: Vec<_> = declared.iter().filter_map(|weights| block(weights)).collect();
    // Bytes do not show how wide their codes are, so only the standard blocks prove them FP4.
    if blocks.is_empty() && codes.element() == Element::F4E2M1FN {
        let is_nvfp4 = scales.dtype.element() == Some(Element::F8E4M3FN);
        blocks.push(if is_nvfp4 { Scheme::NVFP4 } else { Scheme::MXFP4 }.block());
    }
    // Its loader takes no ragged groups, so one that divides the rows rules out the others.
    let is_exact = |block: &Block| match (block, codes.shape(), scales.shape()) {
        (Block::Group(size), [rows @ .., width], [grid_rows @ .., across]) => {
            rows == grid_rows && across.checked_mul(*size as u64) == Some(*width)
        }
        _ => false,
    };
    if let Some(exact) = blocks.iter().copied().find(is_exact) {
        return vec![exact];
    }
    // A small matrix is one tile too, but that has a grid.
    blocks.sort_by_key(|&block| (block == Block::Tensor) == (scales.shape.len() > 1));
    blocks
}

fn block(weights: &Value) -> Option<Block> {
    let group = || weights["group_size"].as_u64().map(|length| Block::Group(length as usize));
    match weights["strategy"].as_str() {
        Some("tensor") => Some(Block::Tensor),
        Some("channel") => Some(Block::Row),
        Some("block") => tile(&weights["block_structure"]),
        _ => group(),
    }
}

/// Integers in 32-bit words, each stored with half its range added, and so unsigned.
fn packed_integers(words: &Tensor, shape: Option<&Tensor>, config: &Value) -> Result<Plane> {
    let shape =
        shape.filter(|shape| shape.shape() == [words.shape.len() as u64] && shape.count() > 0);
    let shape = shape.filter(|shape| shape.dtype.element().is_some());
    let shape =
        shape.ok_or_else(|| words.error("its weight_shape is missing or of another rank"))?;
    let mut lengths = vec![0_u64; words.shape.len()];
    let all = Window { rows: 0..1, columns: 0..shape.count() };
    Values::plain(shape).read(&all, Cast::new(), &mut Input::default(), &mut lengths)?;

    let integers = groups(config).filter(|group| group["weights"]["type"] != "float");
    let mut widths: BTreeSet<_> =
        integers.filter_map(|x| x["weights"]["num_bits"].as_u64()).collect();
    if widths.is_empty() {
        widths.extend([4, 8]);
    }
    let last = lengths.len() - 1;
    let fits = |bits: &&u64| {
        // Older versions let no code span two words. Only long rows show the difference.
        (bits.is_power_of_two() || lengths[last].is_multiple_of(32))
            && lengths[..last] == words.shape[..last]
            && lengths[last].saturating_mul(**bits).div_ceil(32) == words.shape[last]
    };
    match Vec::from_iter(widths.range(1..=8).filter(fits))[..] {
        [&bits] => {
            let element = Element::uint(bits as u32).expect("it has from one to eight bits");
            Ok(Plane::new(words, element).shaped(lengths))
        }
        _ => Err(words.error(format_args!(
            "it does not hold {lengths:?} integers of just one of the widths {widths:?}"
        ))),
    }
}

/// Packed integers become signed where the library has such codes, and otherwise get zero points.
fn symmetric(codes: Plane, tensor: &Tensor) -> (Plane, Option<Offsets>) {
    let signed = |element, sign_bits| {
        Plane::new(tensor, element).shaped(codes.shape()).recoded(Recode::Flip(sign_bits))
    };
    match codes.element().bits() {
        _ if codes.element().is_signed() => (codes, None),
        4 => (signed(I4::ELEMENT, 0x88), None),
        8 => (signed(Element::I8, 0x80), None),
        _ => (codes, Some(Offsets::Symmetric)),
    }
}

/// Zero points are signed bytes, or else are packed down the columns as codes are along the rows.
fn with_zero_points(
    mut codes: Plane,
    tensor: &Tensor,
    zero_points: &Tensor,
    scales: &Tensor,
) -> Result<(Plane, Option<Offsets>)> {
    if codes.element().is_signed() {
        codes = Plane::new(tensor, Element::U8).recoded(Recode::Flip(0x80));
    }
    let is_packed = |rows: u64, words: u64| {
        tensor.dtype.element() == Some(Element::I32)
            && rows.saturating_mul(codes.element().bits().into()).div_ceil(32) == words
    };
    let plane = match (zero_points.dtype.element(), scales.shape(), zero_points.shape()) {
        (Some(Element::I8), ..) => Plane::of(zero_points)?,
        (Some(Element::I32), [stack @ .., rows, across], [.., words, _])
            if is_packed(*rows, *words) =>
        {
            let columns = Plane::down_columns(zero_points, codes.element());
            columns.shaped([stack, &[*across, *rows]].concat()).transposed()
        }
        _ => return Err(zero_points.error("zero points must be int8, or packed like their weight")),
    };
    Ok((codes, Some(Offsets::ZeroPoints(plane))))
}
