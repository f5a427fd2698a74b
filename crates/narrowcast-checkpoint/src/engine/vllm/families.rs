//! What vLLM 0.32 does to some families that no tensor shows. `.ci/vllm` sweeps the families.

use crate::model::{Families, Selection};

/// The linear layers that it builds unquantized whatever the config says, or under a name that no
/// config can single out. Each has the families, or none for all, and then parts of modules' names.
/// Both lists are separated by white space.
const UNQUANTIZED: [(&str, &str); 8] = [
    (
        "",
        "block_inject_weight compressor.wgate compressor.wkv input_mix_weight_down
         input_mix_weight_up mlp_res_proj mtp_linear_proj output_attn_res_proj qformer
         self_attention_res_proj",
    ),
    ("aria aria_text", "shared_experts"),
    ("cohere_asr granite_speech granite_speech_plus", "encoder"),
    ("hy_v4", "hc_fn hc_head_fn"),
    ("kimi_k3", "routed_expert_down_proj routed_expert_up_proj"),
    ("mimo", "input_proj"),
    ("minicpm3", "q_a_proj"),
    ("zamba2", "shared_transformer"),
];

/// Where it names some of those layers without their layer's number.
pub(super) const UNNUMBERED: &str = "aria aria_text minicpm3 zamba2";

/// Where it loads experts only in stacks.
pub(super) const STACKS_ONLY: &str = "step3_text step3_vl";

/// Where it takes every expert for a stack, once it has met one.
pub(super) const STACKS_OR_EXPERTS: &str = "hy_v4 llama4 llama4_text";

/// Where it reorders the rows of `q_proj` and `k_proj`, and those of their scales.
pub(super) const PERMUTED: &str = "llama4 llama4_text";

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
