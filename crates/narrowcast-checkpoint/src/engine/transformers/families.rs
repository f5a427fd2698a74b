//! What transformers 5.27 does to some families that no tensor shows. `pytest -m sweep` finds these,
//! and checks that each refusal is still needed.

use narrowcast::{Block, Element, Scheme};

use crate::model::{CONV1D_FAMILIES, Families};

/// Why transformers cannot load a family under some schemes.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    /// Its linear layers are stored transposed, in a module that drops their scales.
    Conv1D,
    /// It joins or permutes linear layers as it loads them, and leaves the scales behind.
    Rearranged,
    /// It splits linear layers by rows, which suits only the scales that have the same rows.
    SplitByRows,
    /// It wants a layer's `weight` while loading, and a packed layer has none.
    NeedsWeight,
    /// It widens float scales to float32, and the layers with them.
    WidensScales,
    /// It fails to join some tensors beside int8 weights, or to run with int8 activations.
    Integers,
    /// Its own layers or buffers do not work with those of compressed-tensors.
    Incompatible,
}

impl Obstacle {
    pub(super) fn stops(self, scheme: Scheme) -> bool {
        match self {
            Self::Conv1D | Self::Rearranged | Self::Incompatible => true,
            Self::SplitByRows => {
                is_packed(scheme) || !matches!(scheme.block(), Block::Row | Block::Group(_))
            }
            Self::NeedsWeight => is_packed(scheme),
            Self::Integers => scheme == Scheme::INT8,
            Self::WidensScales => scheme.scale() == Element::F32,
        }
    }
}

/// Whether a layer has `weight_packed` in place of `weight`.
pub(super) fn is_packed(scheme: Scheme) -> bool {
    scheme.element().bits() < 8
}

/// The families are separated by white space.
const OBSTACLES: [(Obstacle, &str); 7] = [
    (Obstacle::Conv1D, CONV1D_FAMILIES),
    (
        Obstacle::Rearranged,
        "dinov2 dinov2_with_registers gradium_phonon_tts inkling_mm_model llama4 llama4_text
         minimax_m3_vl mistral_large4 nemo_speechlm param2moe qianfan_ocr rf_detr sapiens2
         sarvam_moe step3p7 tipsv2 tipsv2_text_model tipsv2_vision_model",
    ),
    (
        Obstacle::SplitByRows,
        "gte hrm_text jina_embeddings_v3 lara_mini molmo2_text molmo3_text nomic_bert radio",
    ),
    (
        Obstacle::NeedsWeight,
        "bridgetower chinese_clip_vision_model clap clipseg cvt d_fine deimv2 dinov3_vit falcon
         falcon_mamba fastspeech2_conformer fastspeech2_conformer_with_hifigan gpt_bigcode
         groupvit ijepa inkling2_loop_text inkling2_text kosmos-2 longt5 lw_detr mamba mamba2
         mgp-str mlcd mlcd_vision_model modernbert modernbert-decoder mt5 nanochat neomme ovis2_5
         owlv2 owlvit pi05 pix2struct pp_doclayout_v3 pp_doclayout_v4 pvt pvt_v2 recurrent_gemma
         rt_detr rt_detr_v2 rwkv seggpt siglip siglip2 siglip2_vision_model siglip_vision_model
         swiftformer swin2sr switch_transformers t5 timesformer udop umt5 videoprism
         videoprism_vision_model vitdet vjepa2 xclip xlstm",
    ),
    (Obstacle::WidensScales, "hy_v4"),
    (Obstacle::Integers, "d_fine inkling2_loop_text inkling2_text ovis2_5"),
    (Obstacle::Incompatible, "ctrl ibert"),
];

/// Linear layers that `ignore` would miss, since the loader has other names for them, or tied copies.
pub(super) struct Renamed {
    families: &'static str,
    /// A module is left alone if one of these is a part of its name in the checkpoint.
    pub stored: &'static [&'static str],
    /// For `ignore`.
    pub pattern: &'static str,
}

const RENAMED: [Renamed; 9] = [
    Renamed { families: "axk2", stored: &["W_down", "W_up"], pattern: r"re:.*layernorm\.mlp\." },
    Renamed { families: "deepseek_v4", stored: &["wo_a"], pattern: r"re:.*\.o_a_proj$" },
    // Its new names for these end as those of small layers do, which a block may not divide.
    Renamed { families: "d_fine", stored: &["fc1", "fc2"], pattern: r"re:.*\.mlp\.layers\.\d+$" },
    // These two store some linear layers without `.weight`.
    Renamed { families: "ergo", stored: &[], pattern: r"re:.*\.mlp\.(gate|shared_experts)\." },
    Renamed {
        families: "inkling2_text inkling2_loop_text",
        stored: &[],
        pattern: r"re:.*\.sconv\.weight_proj$",
    },
    // These tie weights, and would leave the copies without scales.
    Renamed { families: "bark", stored: &["lm_heads"], pattern: r"re:.*\.lm_heads\." },
    Renamed { families: "neomme", stored: &[], pattern: "unembedding_projection" },
    Renamed {
        families: "pp_doclayout_v3",
        stored: &["enc_bbox_head"],
        pattern: r"re:.*bbox_(embed|head)\.",
    },
    Renamed {
        families: "zamba zamba2",
        stored: &["shared_transf", "shared_transformer"],
        pattern: r"re:.*\.shared_transf(ormer)?\.",
    },
];

/// Families, and the last parts of the names of the linear layers that it calls otherwise. A config
/// cannot single those out, so they must have the default scheme.
const UNTRACEABLE: [(&str, &str); 21] = [
    (
        "audio-spectrogram-transformer beit deit ijepa lw_detr pixio segformer swin vit vit_mae
         vit_msn vivit",
        "dense dense1 dense2 key output query value",
    ),
    ("axk2", "q_b_proj"),
    ("bailing_hybrid", "dense"),
    (
        "cohere_asr",
        "dense_in dense_out key_net linear_k linear_out linear_pos linear_q linear_v out_projection
         query_net value_net",
    ),
    ("cosmos3_omni", "to_k to_out to_q to_v"),
    ("d_fine", "out_proj"),
    ("deepseek_v4", "w1 w2 w3 wgate wkv wo_b wq_a wq_b"),
    ("ergo", "down up wo wqkv"),
    ("exaone", "c_fc_0 c_fc_1 c_proj out_proj"),
    ("gte", "qkv_proj up_gate_proj"),
    ("hrm_text", "gate_up_proj gqkv_proj"),
    ("hy_v4", "linear_gate"),
    ("inkling2_loop_text inkling2_text", "attn_sink_proj gate_attn wk_dv wo_ud wq_du wr_du wv_dv"),
    ("jina_embeddings_v3 nomic_bert", "Wqkv fc11 fc12 fc2 out_proj"),
    ("lara_mini", "in_proj"),
    ("lfm3 liquid_codec", "gate_proj"),
    ("maskformer pp_doclayout_v3 pp_doclayout_v4 rt_detr rt_detr_v2", "out_proj"),
    ("minicpm5_moe", "q_proj"),
    ("mistral_large4_text", "wkv_a_with_mqa wkv_b wq"),
    ("molmo2_text molmo3_text", "att_proj attn_out ff_out ff_proj"),
    ("timesfm2_5", "ff0 ff1"),
];

pub(super) fn untraceable(families: &Families) -> Vec<&'static str> {
    let rows = UNTRACEABLE.iter().filter(|(listed, _)| families.first_among(listed).is_some());
    rows.flat_map(|(_, lasts)| lasts.split_whitespace()).collect()
}

/// The first obstacle to `scheme`, with the family that has it.
pub(super) fn obstacle_to(families: &Families, scheme: Scheme) -> Option<(Obstacle, &str)> {
    let mut obstacles = OBSTACLES.into_iter().filter(|(obstacle, _)| obstacle.stops(scheme));
    obstacles.find_map(|(obstacle, listed)| Some((obstacle, families.first_among(listed)?)))
}

pub(super) fn renamed(families: &Families) -> impl Iterator<Item = &'static Renamed> {
    RENAMED.iter().filter(|renamed| families.first_among(renamed.families).is_some())
}
