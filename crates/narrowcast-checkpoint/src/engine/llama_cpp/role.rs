//! What a tensor is to llama.cpp, by its name.

use super::Architecture;
use crate::container::TensorInfo;

/// The tensors that some mix treats apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Output,
    Embedding,
    Keys,
    /// Alone, or joined with keys or queries.
    Values,
    AttentionOutput,
    Down,
    Other,
}

impl Role {
    pub(super) fn of(name: &str) -> Self {
        const PARTS: [(&str, Role); 6] = [
            ("attn_qkv.weight", Role::Values),
            ("attn_kv_b.weight", Role::Values),
            ("attn_v.weight", Role::Values),
            ("attn_k.weight", Role::Keys),
            ("attn_output.weight", Role::AttentionOutput),
            ("ffn_down", Role::Down),
        ];
        match name {
            "output.weight" => Self::Output,
            "token_embd.weight" | "per_layer_token_embd.weight" => Self::Embedding,
            _ => PARTS
                .into_iter()
                .find(|(part, _)| name.contains(part))
                .map_or(Self::Other, |(_, role)| role),
        }
    }
}

/// Whether it has a row for each token. `llama-imatrix` usually passes over those.
pub(crate) fn is_token_table(name: &str) -> bool {
    matches!(Role::of(name), Role::Output | Role::Embedding)
}

/// The `N` of `blk.N.`.
pub(super) fn layer_of(name: &str) -> Option<u64> {
    name.strip_prefix("blk.")?.split('.').next()?.parse().ok()
}

/// Parts of the names of matrices that stay as they are: most are small and sensitive, and some
/// meet operations that take no blocks.
const LEFT_ALONE: &[&str] = &[
    "_norm.weight",
    "ffn_gate_inp.weight",
    // Gemma 3n
    "altup",
    "laurel",
    "per_layer_model_proj",
    // Convolutions of recurrent layers
    "ssm_conv1d",
    "shortconv.conv.weight",
    // RWKV
    "time_mix_first.weight",
    "time_mix_w0.weight",
    "time_mix_w1.weight",
    "time_mix_w2.weight",
    "time_mix_v0.weight",
    "time_mix_v1.weight",
    "time_mix_v2.weight",
    "time_mix_a0.weight",
    "time_mix_a1.weight",
    "time_mix_a2.weight",
    "time_mix_g1.weight",
    "time_mix_g2.weight",
    "time_mix_decay_w1.weight",
    "time_mix_decay_w2.weight",
    "time_mix_lerp_fused.weight",
    // T5
    "attn_rel_b.weight",
    // Encoders of images
    ".position_embd",
    ".rel_pos",
    ".patch_embd",
    ".patch_merger",
    "sam.pos_embd",
    "sam.neck.",
    "sam.net_",
    // Added by releases after b9222
    "engram_gate.weight",
    "indexer.k_proj.weight",
    "indexer.q_proj.weight",
    "conv2d_spatial.weight",
    "conv_dw",
    "a.conv1d.",
    "a.gen.wav.quant.",
    "a.rvq.codebook",
    "mm.a.code_embd",
];

/// Likewise, for architectures that came after b9222.
fn left_alone_in(architecture: &str) -> &'static [&'static str] {
    match architecture {
        "glm5-next" => &[
            "hc_",
            "indexer.attn_q_b",
            "indexer.attn_k",
            "indexer.proj",
            "indexer_compressor_gate",
            "indexer_compressor_ape",
            "ssm_f_a.weight",
            "ssm_f_b.weight",
            "ssm_g_a.weight",
            "ssm_g_b.weight",
            "ssm_beta.weight",
            "attn_kv_a_mqa.weight",
            "attn_k_b.weight",
            "attn_v_b.weight",
        ],
        "inkling2" | "inkling2_loop" => {
            &["_conv.weight", "_clip.weight", "_res_query.weight", "attn_rel_bias.weight", ".loop_"]
        }
        "kimi-k31" => &["indexer.attn_q_b", "indexer.attn_k", "indexer.proj"],
        "limite" => &["attn_gate.weight", "attn_ve_gate.weight", "mudd_"],
        "metis16" => {
            &["depth_mem_", "cont_", "stream_embd", "attn_pass_lora", "ffn_exp_embd", "hc_"]
        }
        "vllm-decision2" => &["decision."],
        "xing4_0" => &["hc_"],
        "zaya1" => &["ffn_router_", "cca_conv_grp"],
        _ => &[],
    }
}

/// Why a tensor keeps its type in every mix, if it does.
pub(super) fn why_left_alone(
    tensor: &TensorInfo,
    architecture: &Architecture,
) -> Option<&'static str> {
    let name = tensor.name();
    let mut parts = LEFT_ALONE.iter().chain(left_alone_in(&architecture.name));
    if tensor.float_element().is_none() {
        Some("not a float")
    } else if tensor.matrix()[0] <= 1 || !name.ends_with("weight") {
        Some("not a matrix of weights")
    } else if matches!(name, "position_embd.weight" | "token_types.weight")
        || parts.any(|part| name.contains(part))
    {
        Some("llama.cpp leaves it as it is")
    } else {
        None
    }
}
