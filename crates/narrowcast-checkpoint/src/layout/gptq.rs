//! The layout of AutoGPTQ and GPTQModel. For output `r` and input `c`:
//!
//! ```text
//! g = g_idx[c] if the layer has that, whatever `desc_act` says, and else c / group_size
//! q = code c down column r of qweight
//! z = code r along row g of qzeros, plus one in the format `gptq`
//! weight[r, c] = (q - z) × scales[g, r]
//! ```
//!
//! The 32-bit words of such a column or row are one stream of bits, lowest first, so a code of three
//! bits can span two words.

use std::collections::BTreeSet;
use std::sync::Arc;

use narrowcast::{Block, Element};
use serde_json::Value;

use super::evidence::{KEEP_CONFIG, layer_name};
use super::keys::{Key, Keys, OTHERS};
use super::{Evidence, Layout};
use crate::container::Tensor;
use crate::error::Result;
use crate::io::Reader;
use crate::values::{Offsets, Parts, Plane, Recode, Scaled};

const BITS: Key = Key::OneOf(&["2", "3", "4", "8"]);
const FORMATS: Key = Key::OneOf(&["gptq", "gptq_v2"]);

/// What a layer can override, under a pattern in `dynamic`.
const LAYER_KEYS: Keys = &[
    ("bits", BITS),
    ("group_size", Key::Any),
    ("sym", Key::Any),
    ("desc_act", Key::Any),
    (OTHERS, Key::AnyOf(&TUNING)),
];

const KEYS: Keys = &[
    ("bits", BITS),
    ("group_size", Key::Any),
    ("sym", Key::Any),
    ("desc_act", Key::Any),
    ("dynamic", Key::Each(LAYER_KEYS)),
    ("method", Key::OneOf(&["gptq"])),
    ("format", FORMATS),
    ("checkpoint_format", FORMATS),
    ("pack_dtype", Key::OneOf(&["int32"])),
    ("is_marlin_format", Key::OneOf(&["false"])),
    ("data_type", Key::OneOf(&["int"])),
    (OTHERS, Key::AnyOf(&TUNING)),
];

/// Keys of GPTQ's and AWQ's configs that say how the codes were found, or which kernels run them.
pub(super) const TUNING: [&str; 54] = [
    "act_group_aware",
    "amp",
    "backend",
    "batch_size",
    "block_name_to_quantize",
    "cache_block_outputs",
    "damp_auto_increment",
    "damp_percent",
    "dataset",
    "disable_exllama",
    "do_fuse",
    "enable_minmax_tuning",
    "enable_norm_bias_tuning",
    "enable_quanted_input",
    "exllama_config",
    "fuse_max_seq_len",
    "gptaq",
    "gptaq_alpha",
    "gptaq_memory_device",
    "gradient_accumulate_steps",
    "hyb_act",
    "iters",
    "lm_head",
    "low_gpu_mem_usage",
    "lr",
    "max_input_length",
    "meta",
    "minmax_lr",
    "model_file_base_name",
    "model_name_or_path",
    "model_seqlen",
    "module_name_preceding_first_block",
    "modules_in_block_to_quantize",
    "modules_to_fuse",
    "mse",
    "nsamples",
    "offload_to_disk",
    "offload_to_disk_path",
    "pack_impl",
    "pad_token_id",
    "quant_block_list",
    "scale_dtype",
    "seqlen",
    "static_groups",
    "to_quant_block_names",
    "tokenizer",
    "train_bs",
    "true_sequential",
    "use_cuda_fp16",
    "use_exllama",
    "use_exllama_v2",
    "v2",
    "v2_alpha",
    "v2_memory_device",
];

/// GPTQModel packs a table's rows as if they were inputs.
const TABLES: [&str; 5] = ["embed_tokens", "embed_in", "tok_embeddings", "word_embeddings", "wte"];

pub(super) struct Gptq;

impl Layout for Gptq {
    fn name(&self) -> &'static str {
        "gptq"
    }

    fn is_declared(&self, config: &Value) -> bool {
        match config.get("quant_method") {
            Some(method) => method == self.name(),
            None => config.get("desc_act").is_some() || config.get("damp_percent").is_some(),
        }
    }

    fn is_shown(&self, evidence: &Evidence<'_>) -> bool {
        evidence.any(|tensor| {
            let scales = evidence.sibling(tensor, "qweight", "scales");
            scales.is_some_and(|scales| scales.shape.last() == tensor.shape.last())
        })
    }

    fn keys(&self) -> Keys {
        KEYS
    }

    fn unread_feature(&self, config: &Value) -> Option<String> {
        let [first, second] = ["format", "checkpoint_format"].map(|key| config[key].as_str());
        let (first, second) = first.zip(second)?;
        (!first.eq_ignore_ascii_case(second)).then(|| format!("both {first} and {second}"))
    }

    fn weights(&self, evidence: &Evidence<'_>) -> Result<Vec<Arc<Scaled>>> {
        let settings = Settings::of(&evidence.config);
        evidence.assemble(|tensor, evidence| settings.parts(tensor, evidence))
    }
}

/// All that a config allows a layer. Its shapes choose.
struct Settings {
    widths: BTreeSet<u64>,
    blocks: Vec<Block>,
    /// The format `gptq` stores each zero point less one, wrapping: 0 becomes the largest code.
    is_v1: bool,
    /// The major version of GPTQModel, if that wrote it.
    gptqmodel: Option<u32>,
    /// These two hold only if they do for every layer.
    is_symmetric: bool,
    is_reordered: bool,
}

impl Settings {
    fn of(config: &Value) -> Self {
        let layers = || {
            let overrides = config["dynamic"].as_object().into_iter().flatten();
            overrides.map(|(_, layer)| layer).chain([config])
        };
        let sizes: BTreeSet<_> = layers().filter_map(|x| x["group_size"].as_i64()).collect();
        let is_v2 = |key| config[key].as_str().is_some_and(|x| x.eq_ignore_ascii_case("gptq_v2"));
        Self {
            widths: layers().filter_map(|layer| layer["bits"].as_u64()).collect(),
            blocks: sizes.into_iter().map(group).collect(),
            is_v1: !is_v2("format") && !is_v2("checkpoint_format"),
            gptqmodel: gptqmodel_version(config),
            is_symmetric: config["sym"] == true && layers().all(|layer| layer["sym"] != false),
            is_reordered: config["desc_act"] == true && layers().all(|x| x["desc_act"] != false),
        }
    }

    fn parts(&self, tensor: &Tensor, evidence: &Evidence<'_>) -> Result<Option<Parts>> {
        let Some([scales, zeros]) = partners(tensor, evidence)? else { return Ok(None) };
        let [groups, outputs] = [scales.shape[0], scales.shape[1]];
        let fits = |bits: &&u64| outputs.saturating_mul(**bits).div_ceil(32) == zeros.shape[1];
        let mut widths = self.widths.iter().filter(fits);
        let (Some(&bits @ (2..=4 | 8)), None) = (widths.next(), widths.next()) else {
            return Err(zeros.error("its shape fits no one width of its config").fix(KEEP_CONFIG));
        };
        let element = Element::uint(bits as u32).expect("it has at most eight bits");

        let indices = match self.is_reordered && groups > 1 {
            true => Some(evidence.partner(tensor, "qweight", "g_idx")?),
            false => evidence.sibling(tensor, "qweight", "g_idx"),
        };
        let mut codes = Plane::down_columns(tensor, element);
        // GPTQModel may pad the last word. Only `g_idx` can tell, which it always writes.
        if let Some(inputs) = indices.map(|indices| indices.count())
            && inputs.saturating_mul(bits).div_ceil(32) == tensor.shape[0]
        {
            codes = codes.shaped([tensor.shape[1], inputs]);
        }
        self.check_version(zeros, bits)?;
        let zero_points = Plane::new(zeros, element).shaped([groups, outputs]).transposed();
        let offsets = match (self.gptqmodel, bits) {
            _ if !self.is_v1 => Offsets::ZeroPoints(zero_points),
            // It subtracted constants that are not a one in each code of three bits.
            (Some(..7), 3) => {
                let what = "the 3-bit zero points of GPTQModel before 7.0";
                return Err(evidence.unsupported_in(zeros, what));
            }
            (None, _) | (_, 3) => Offsets::ZeroPointsLessOne(zero_points),
            // Where codes fill a word, it subtracts from the whole word, so a zero point of 0
            // borrows from the next.
            _ => Offsets::ZeroPoints(zero_points.recoded(Recode::AddToWords(ones(bits)))),
        };
        let parts = packed_layer(tensor, codes, scales, &self.blocks, evidence)?;
        Ok(Some(Parts { offsets: Some(offsets), groups: indices.cloned(), ..parts }))
    }

    /// Symmetric zero points are all the middle code, which shows a config that has the wrong
    /// version. Loaders disagree about such a file, since some do not read them.
    fn check_version(&self, zeros: &Tensor, bits: u64) -> Result<()> {
        if !self.is_symmetric || zeros.count() == 0 {
            return Ok(());
        }
        let other_code = (1 << (bits - 1)) - u32::from(!self.is_v1);
        let in_other_version = ones(bits).wrapping_mul(other_code);
        if *Reader::default().elements(zeros, 0..1)? != in_other_version.to_le_bytes() {
            return Ok(());
        }
        let other = if self.is_v1 { "gptq_v2" } else { "gptq" };
        Err(zeros
            .error(format_args!("it is stored as in {other}, which its config does not declare"))
            .fix(format_args!("Set the config's format and checkpoint_format to \"{other}\".")))
    }
}

/// The first word of codes that are all one.
fn ones(bits: u64) -> u32 {
    (0..32).step_by(bits as usize).map(|place| 1 << place).sum()
}

/// From a name such as `gptqmodel:2.2.0`, alone or in a list. Without a number it counts as the oldest.
fn gptqmodel_version(config: &Value) -> Option<u32> {
    let quantizers = config["meta"]["quantizer"].to_string();
    let (_, version) = quantizers.split_once("gptqmodel")?;
    let major = version.strip_prefix(':').and_then(|version| version.split('.').next());
    Some(major.and_then(|major| major.parse().ok()).unwrap_or(0))
}

/// The block for a config's `group_size`, where -1 means a whole row.
pub(super) fn group(size: i64) -> Block {
    usize::try_from(size).map_or(Block::Row, Block::Group)
}

/// The `scales` and `qzeros` of a `qweight`, if that is what `tensor` is. All three are matrices.
pub(super) fn partners<'a>(
    tensor: &Tensor,
    evidence: &Evidence<'a>,
) -> Result<Option<[&'a Tensor; 2]>> {
    if tensor.module_and_last().1 != "qweight" {
        return Ok(None);
    }
    if evidence.config.is_null() {
        let cause = "only a config can tell which variant of GPTQ or AWQ it is in";
        return Err(tensor.error(cause).fix(KEEP_CONFIG));
    }
    let scales = evidence.partner(tensor, "qweight", "scales")?;
    let zeros = evidence.partner(tensor, "qweight", "qzeros")?;
    let has_words = |tensor: &Tensor| tensor.dtype.element() == Some(Element::I32);
    let is_usual = has_words(tensor)
        && has_words(zeros)
        && [tensor, scales, zeros].iter().all(|tensor| tensor.shape.len() == 2)
        && zeros.shape[0] == scales.shape[0];
    if !is_usual {
        return Err(evidence.unsupported_in(tensor, "a variant of GPTQ or AWQ"));
    }
    Ok(Some([scales, zeros]))
}

/// The layer whose `qweight` is `tensor`, apart from its zero points.
pub(super) fn packed_layer(
    tensor: &Tensor,
    codes: Plane,
    scales: &Tensor,
    blocks: &[Block],
    evidence: &Evidence<'_>,
) -> Result<Parts> {
    let name = format!("{}weight", &tensor.name()[..tensor.name().len() - "qweight".len()]);
    let scales = Plane::down_columns(scales, Plane::of(scales)?.element());
    let transposed = evidence.is_in_conv1d(tensor) || TABLES.contains(&layer_name(tensor));
    Ok(Parts { transposed, ..Parts::new(&name, codes, scales, blocks) })
}
