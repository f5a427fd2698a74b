//! Finds a tensor that could scale another, though no layout explains it.
//!
//! Only names, types and shapes are known. Beside a `weight` of codes a module has few parameters,
//! so any other is suspect. Elsewhere a name must show the tie.

use std::collections::HashMap;

use narrowcast::Element;

use crate::container::TensorInfo;

/// Parts of the names of models' own parameters, which stay whatever becomes of the weights.
const PARAMETERS: [&str; 15] = [
    "layer_scal",
    "layerscal",
    "logit_scale",
    "embed_scale",
    "residual_scale",
    "per_dim_scale",
    "per_expert_scale",
    "scale_shift",
    "timescales",
    "running_mean",
    "running_var",
    "num_batches_tracked",
    "norm.",
    "eoi_embedding",
    "tid2eid",
];

/// Besides any word with "scal" or "quant" in it.
const SCALE_WORDS: [&str; 9] =
    ["amax", "absmax", "sf", "zero", "zeros", "qzeros", "zp", "exponent", "exponents"];

/// What PyTorch, Flax and Haiku call a layer's matrix.
const WEIGHT_NAMES: [&str; 3] = ["weight", "kernel", "w"];

/// How many dots and underscores back a scale's name may part from its weight's.
const REACH: usize = 8;

/// A tensor whose values a neighbour could change.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    pub info: &'a TensorInfo,
    /// Whether a layout gives it some. Its writer may have added more.
    pub has_scales: bool,
}

/// Whether a tensor is narrow, or made of words that narrow codes could be packed in.
pub(super) fn could_hold_codes(info: &TensorInfo) -> bool {
    let Some(element) = info.dtype.element() else { return false };
    if element.format().is_some() {
        return element.bits() <= 8;
    }
    let has_word = |wanted: &[&str]| {
        words(info.module_and_last().1).any(|word| wanted.iter().any(|part| word.contains(part)))
    };
    // Integers are more often masks and indices.
    match element.bits() {
        ..=8 => !has_word(&["bias", "mask", "ids", "index", "indices"]),
        _ => has_word(&["weight", "pack", "code", "block", "qdata"]) || element == Element::U32,
    }
}

/// The first of `others` that could scale some of `codes`, and those codes.
pub(super) fn find_stray_scale<'a>(
    codes: impl Iterator<Item = Codes<'a>>,
    mut others: impl Iterator<Item = &'a TensorInfo>,
) -> Option<(&'a TensorInfo, &'a TensorInfo)> {
    let index = Index::new(codes);
    if index.by_name.is_empty() {
        return None;
    }
    others.find_map(|other| {
        let (_, last) = other.module_and_last();
        let is_a_layers_matrix = last == "weight" && other.shape.len() > 1;
        if is_a_layers_matrix || other.dtype.element().is_none() {
            return None;
        }
        Some((other, index.scaled_by(other)?.info))
    })
}

#[derive(Default)]
struct Index<'a> {
    by_name: HashMap<&'a str, Codes<'a>>,
    /// The matrices that are not called `weight`.
    by_module: HashMap<&'a str, Vec<Codes<'a>>>,
    /// The matrices that have no scales, by [`subject`].
    by_subject: HashMap<String, Codes<'a>>,
}

impl<'a> Index<'a> {
    fn new(all: impl Iterator<Item = Codes<'a>>) -> Self {
        let mut index = Self::default();
        for codes in all {
            let info = codes.info;
            let (module, last) = info.module_and_last();
            index.by_name.insert(info.name(), codes);
            if info.shape.len() > 1 && last != "weight" {
                // One of each type stands for the rest.
                let known = index.by_module.entry(module).or_default();
                if known.iter().all(|other| other.info.dtype.name() != info.dtype.name()) {
                    known.push(codes);
                }
            }
            if info.shape.len() > 1 && !codes.has_scales {
                index.by_subject.insert(subject(info.name()), codes);
            }
        }
        index
    }

    fn scaled_by(&self, other: &TensorInfo) -> Option<Codes<'a>> {
        let name = other.name();
        let ends = name.rmatch_indices(['.', '_']).take(REACH).map(|(at, _)| at);
        // `m.weight` and `m.x`, or `m.quantizer.x`.
        let in_its_module = (ends.clone().filter(|&at| name.as_bytes()[at] == b'.'))
            .map(|at| name.split_at(at + 1))
            .chain([("", name)])
            .flat_map(|parts| WEIGHT_NAMES.map(|weight| (parts, weight)))
            .filter_map(|((module, rest), weight)| {
                let codes = self.by_name.get(&*format!("{module}{weight}"))?;
                Some((codes, rest, !rest.contains('.') || rest.starts_with("weight")))
            });
        // `experts.up` and `experts.up_x`.
        let named_after_it = ends.filter_map(|at| {
            let codes = self.by_name.get(&name[..at])?;
            Some((codes, &name[at + 1..], codes.info.float_element().is_some()))
        });
        // `x.blocks` and `x.scales`.
        let (module, last) = other.module_and_last();
        let beside_it = self.by_module.get(module).into_iter().flatten();
        let beside_it = beside_it.map(|codes| (codes, last, false));
        // `m.weight` and `m_scale`, or `scales.m`.
        let about_it = self.by_subject.get(&subject(name)).map(|codes| (codes, name, false));

        let mut ties = in_its_module.chain(named_after_it).chain(beside_it).chain(about_it);
        let found = ties.find(|&(codes, rest, is_close)| could_scale(codes, other, rest, is_close));
        found.map(|(codes, ..)| *codes)
    }
}

/// `rest` is what `other`'s name does not share with that of `codes`. If the two are close, it need
/// not speak of scales.
fn could_scale(codes: &Codes<'_>, other: &TensorInfo, rest: &str, is_close: bool) -> bool {
    let rest = rest.to_ascii_lowercase();
    let speaks_of_scales = speaks_of_scales(&rest);
    let is_part_of_weight = rest.starts_with("weight") && rest != "weight"
        || speaks_of_scales && words(other.module_and_last().1).any(|word| word == "weight");
    let is_parameter = is_parameter(&rest)
        // The gains of a hyper-connection.
        || other.name().ends_with("_hc.scale") || rest.starts_with("hc_")
        || rest.ends_with("weight") && !speaks_of_scales;
    // A byte could be an exponent.
    let is_counter = other.count() == 1
        && other.float_element().is_none()
        && other.bytes() > 1
        && !speaks_of_scales;
    if codes.info.name() == other.name() || (is_parameter || is_counter) && !is_part_of_weight {
        return false;
    }
    // A cast gives a model's parameters one narrow type. No scheme does, short of a grid of scales.
    let is_grid = other.shape.iter().filter(|&&length| length > 1).count() > 1
        || other.shape.len() > 1 && other.shape.len() == codes.info.shape.len();
    let were_cast_together = !codes.has_scales && has_one_float_type(codes.info, other);
    if were_cast_together && !(speaks_of_scales && is_grid) {
        return is_part_of_weight && speaks_of_scales;
    }
    let is_smaller = codes.info.shape.len() > 1 && other.count() < codes.info.count();
    speaks_of_scales || is_close && is_smaller
}

pub(super) fn has_one_float_type(a: &TensorInfo, b: &TensorInfo) -> bool {
    a.float_element().is_some() && a.float_element() == b.float_element()
}

/// Whether the end of a name, in lower case, is that of a parameter which models are known to have.
pub(super) fn is_parameter(end: &str) -> bool {
    let is_bias = end == "b" || end.contains("bias") && !speaks_of_scales(end);
    is_bias || PARAMETERS.iter().any(|part| end.contains(part))
}

pub(super) fn speaks_of_scales(name: &str) -> bool {
    words(name).any(|word| is_scale_word(&word))
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(['.', '_', '/', ':']).filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

fn is_scale_word(word: &str) -> bool {
    word.contains("scal") || word.contains("quant") || SCALE_WORDS.contains(&word)
}

/// A name without the words that tell a weight from its scales.
fn subject(name: &str) -> String {
    let is_subject = |word: &String| !is_scale_word(word) && word != "weight" && word != "inv";
    words(name).filter(is_subject).map(|word| word + ".").collect()
}
