//! What mlx-lm 0.32 does to each family that no tensor shows. `pytest -m sweep` checks these for
//! every family that transformers has too. Each list is separated by white space.

/// The families whose loaders keep a weight and its scales together, once arranged.
pub(super) const KNOWN: &str = "
    Klear afmoe apertus baichuan_m1 bailing_hybrid bailing_moe bailing_moe_linear cohere cohere2
    deepseek deepseek_v2 deepseek_v3 deepseek_v32 dots1 ernie4_5 ernie4_5_moe exaone exaone4
    exaone_moe falcon_mamba gear gemma gemma2 gemma3 gemma3_text gemma3n gemma4 gemma4_text
    gemma4_unified glm glm4 glm4_moe glm4_moe_lite glm_moe_dsa gpt2 gpt_bigcode gpt_neox gpt_oss
    gptj granite granitemoe granitemoehybrid helium hunyuan hunyuan_v1_dense internlm2 internlm3
    iquestcoder iquestloopcoder jamba joyai_llm_flash kimi_k2 kimi_k25 kimi_linear kimi_vl laguna
    lfm2 lfm2-vl lfm2_moe lille-130m llama llama4 llava longcat_flash longcat_flash_ngram mamba
    mamba2 mellum mimo mimo_v2_flash minicpm minicpm3 minimax_m2 minimax_m3_vl ministral3 mistral
    mistral3 mistral4 mixtral muse_glimmer nanbeige nemotron nemotron-nas nemotron_h olmo2 olmo3
    olmo_hybrid olmoe openelm phi phi-msft phi3 phi3small phimoe plamo plamo2 plamo3 qwen qwen2
    qwen2_5_vl qwen2_moe qwen2_vl qwen3 qwen3_5 qwen3_5_moe qwen3_moe qwen3_next qwen3_vl
    qwen3_vl_moe recurrent_gemma rwkv7 seed_oss smollm3 solar_open spark2_5 stablelm starcoder2
    step3p5 talkie telechat3 xverse youtu_llm";

/// Their models multiply by a tied embedding's `weight` itself, which must then be plain.
pub(super) const READ_A_TIED_EMBEDDING: &str = "minicpm seed_oss";

/// Their loaders divide the head's rows by their norms, which codes would not survive.
pub(super) const NORMALISE_THE_HEAD: &str = "baichuan_m1 bailing_moe bailing_moe_linear";

/// Their loaders drop a stored copy of a tied head only while they stack the experts, or never.
pub(super) const KEEP_A_TIED_HEAD: &str = "gpt2 granitemoe qwen3_next";

/// Their inner config's `vocab_size` gives way to the outer one's, or to a default.
pub(super) const OVERRIDE_THE_VOCABULARY: &str = "gemma3 gemma4 gemma4_unified";

/// Modules that mlx-lm knows by other names: the families, a piece of a name, and what replaces it.
/// They apply in order.
pub(super) const RENAMED: [(&str, &str, &str); 17] = [
    ("Klear afmoe dots1 gpt_oss llama4", ".switch_mlp.", ".experts."),
    ("gemma4 gemma4_text gemma4_unified", ".switch_mlp.", ".experts.switch_glu."),
    ("nemotron_h", ".switch_mlp.up_proj.", ".switch_mlp.fc1."),
    ("nemotron_h", ".switch_mlp.down_proj.", ".switch_mlp.fc2."),
    ("kimi_linear", ".block_sparse_moe.", ".mlp."),
    // The loader takes the router apart, and looks for it under its old name.
    ("kimi_linear", ".mlp.gate.", ".block_sparse_moe.gate."),
    ("lfm2_moe", ".w1.", ".gate_proj."),
    ("lfm2_moe", ".w2.", ".down_proj."),
    ("lfm2_moe", ".w3.", ".up_proj."),
    ("step3p5", ".moe.switch_mlp.", ".mlp.switch_mlp."),
    ("gpt2", "transformer.", ""),
    ("kimi_k25", "language_model.model.blocks.", "language_model.model.layers."),
    ("kimi_k25", "model.mm_projector.", "mm_projector."),
    ("olmo_hybrid", ".attention_layer_norm.", ".input_layernorm."),
    ("olmo_hybrid", ".feedforward_layer_norm.", ".post_attention_layernorm."),
    ("longcat_flash_ngram", "model.embed_tokens.", "model.ngram_embeddings.word_embeddings."),
    ("spark2_5", "model.embed_tokens.", "model.embedding."),
];

/// Fields of a config that mlx-lm requires, and that transformers 5 does not save.
pub(super) const REQUIRED: [(&str, &str); 18] = [
    ("apertus", "mlp_bias post_norm qk_norm"),
    ("bailing_hybrid", "group_norm_size max_position_embeddings n_group num_experts_per_tok"),
    ("exaone", "layer_norm_epsilon num_layers"),
    ("exaone4 exaone_moe glm4_moe qwen3_moe", "head_dim"),
    ("exaone_moe", "is_moe_layer"),
    ("gemma4_unified", "hidden_size_per_layer_input"),
    ("glm_moe_dsa", "moe_layer_freq scoring_func topk_method"),
    ("gpt2", "n_ctx"),
    ("gpt_neox", "rotary_emb_base rotary_pct"),
    ("kimi_linear", "linear_attn_config rope_theta"),
    ("lfm2", "block_dim"),
    ("longcat_flash", "attention_method mla_scale_kv_lora mla_scale_q_lora zero_expert_type"),
    ("mamba2", "intermediate_size"),
    ("mellum qwen3_moe qwen3_vl_moe", "num_experts"),
    (
        "mimo_v2_flash",
        "add_full_attention_sink_bias add_swa_attention_sink_bias hybrid_layer_pattern
         layernorm_epsilon moe_layer_freq n_shared_experts scoring_func sliding_window_size
         swa_head_dim swa_num_attention_heads swa_num_key_value_heads swa_rope_theta swa_v_head_dim
         topk_method",
    ),
    ("minimax_m2", "rotary_dim shared_intermediate_size"),
    ("qwen3_vl_moe", "norm_topk_prob"),
    ("solar_open", "first_k_dense_replace intermediate_size partial_rotary_factor"),
];
