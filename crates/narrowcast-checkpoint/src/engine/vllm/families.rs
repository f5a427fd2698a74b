//! What vLLM 0.32 does to some families that no tensor shows. `.ci/vllm` sweeps the families.

use narrowcast::Scheme;

use crate::layout::OUTSIDE_THE_LAYERS;
use crate::model::{Families, Selection};

/// The linear layers that it builds unquantized whatever the config says, reads without their
/// scales, or names so that no config can single them out. Each row has the families, or none for
/// all, and then parts of modules' names. Both lists are separated by white space.
const UNQUANTIZED: [(&str, &str); 9] = [
    (
        "",
        "block_inject_weight compressor.wgate compressor.wkv input_mix_weight_down
         input_mix_weight_up mlp_res_proj mtp_linear_proj output_attn_res_proj qformer
         self_attention_res_proj",
    ),
    ("aria aria_text", "shared_experts"),
    ("cohere_asr granite_speech granite_speech_plus", "encoder"),
    ("deepseek_v4 deepseek_v41", "wo_a"),
    ("hy_v4", "hc_fn hc_head_fn"),
    ("kimi_k3", "routed_expert_down_proj routed_expert_up_proj"),
    ("mimo", "input_proj"),
    ("minicpm3", "q_a_proj"),
    ("zamba2", "shared_transformer"),
];

/// Where it names some of those layers without their layer's number, and a pattern that finds them.
pub(super) const UNNUMBERED: [(&str, &str); 2] =
    [("aria aria_text minicpm3 zamba2", OUTSIDE_THE_LAYERS), ("zamba2", r"re:.*_adapter_list\.")];

/// Where it loads experts only in stacks.
pub(super) const STACKS_ONLY: &str = "step3_text step3_vl";

/// Where it takes every expert for a stack, once it has met one.
pub(super) const STACKS_OR_EXPERTS: &str = "hy_v4 llama4 llama4_text";

/// Where it gives some layers other numbers than they have, and the last parts of their names.
pub(super) const RENUMBERED: (&str, [&str; 3]) =
    ("falcon_h1 zamba2", ["in_proj", "out_proj", "linear"]);

/// A layer whose rows it reorders as it loads them, and those of every tensor beside the weight.
pub(super) struct Reordered {
    pub families: &'static str,
    pub ending: &'static str,
    /// The schemes in which that goes wrong.
    pub stops: fn(Scheme) -> bool,
    pub fix: &'static str,
}

pub(super) const REORDERED: [Reordered; 3] = [
    Reordered {
        families: "bloom",
        ending: ".query_key_value.weight",
        stops: |scheme| {
            ![Scheme::FP8, Scheme::INT8, Scheme::MXFP8, Scheme::MXFP4].contains(&scheme)
        },
        fix: "Use `narrowcast quantize` with `layer` '*.query_key_value=fp8'.",
    },
    Reordered {
        families: "llama4 llama4_text",
        ending: ".self_attn.q_proj.weight",
        stops: |scheme| scheme == Scheme::FP8_BLOCK,
        fix: "Use `narrowcast quantize` with `layer` '*.self_attn.*=fp8'.",
    },
    Reordered {
        families: "telechat",
        ending: ".key_value.weight",
        stops: |_| true,
        fix: "Use `narrowcast quantize` with `keep` '*.key_value.weight'.",
    },
];

/// Tells the weights that it would not load quantized.
pub(super) struct Unquantized(Vec<String>);

impl Unquantized {
    pub(super) fn among(families: &Families) -> Self {
        let applies = |listed: &str| listed.is_empty() || families.first_among(listed).is_some();
        let rows = UNQUANTIZED.iter().filter(|(listed, _)| applies(listed));
        let parts = rows.flat_map(|(_, parts)| parts.split_whitespace());
        Self(parts.map(|part| format!(".{part}.")).collect())
    }

    pub(super) fn has(&self, selection: &Selection, name: &str) -> bool {
        let dotted = format!(".{name}");
        let parent = name.rsplitn(3, '.').nth(2).unwrap_or_default();
        let has_sibling =
            |last| selection.choices.contains_key(&*format!("{parent}.{last}.weight"));
        let is_in_first_mamba = has_sibling("x_proj") && has_sibling("dt_proj");
        is_in_first_mamba || self.0.iter().any(|part| dotted.contains(part))
    }
}
