"""Builds a small random model of any of transformers' families, from its default config."""

import re
from dataclasses import dataclass

import torch
import transformers as tf
from transformers.models.auto import modeling_auto as auto

# A family is loaded by the first of these that has it.
KINDS = [
    (tf.AutoModelForImageTextToText, auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES),
    (tf.AutoModelForSeq2SeqLM, auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES),
    (tf.AutoModelForMaskedLM, auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES),
    (tf.AutoModelForCausalLM, auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES),
    (tf.AutoModelForDepthEstimation, auto.MODEL_FOR_DEPTH_ESTIMATION_MAPPING_NAMES),
    (tf.AutoModel, auto.MODEL_MAPPING_NAMES),
]
FAMILIES = sorted({family for _, families in KINDS for family in families})

DEPTH, WIDTH, HEADS, EXPERTS = 4, 128, 4, 4
MOST_PARAMETERS = 40e6

# What an integer field becomes. The first pattern that is found in its name counts.
FIELDS = [
    ("vocab_size", 384),
    ("^(pad|bos|eos|decoder_start)_token_id$", 1),
    ("^num_kv_shared_layers$", 0),
    ("^(n_group|topk_group|num_expert_group|num_dense_layers|first_k_dense_replace)$", 1),
    ("^(depth|n_layers?|(num_(hidden_|..coder_)?|..coder_)layers)$", DEPTH),
    ("^(hidden_size|d_model|n_embd|word_embed_proj_dim|emb(ed(ding)?)?_(dim|size))$", WIDTH),
    ("intermediate_size|ffn_(dim|hidden_size)$|^(d_?ff|[dn]_inner)$", 2 * WIDTH),
    ("mamba.*_heads$", 2 * HEADS),
    ("(^|_)(num|n|kv|attention|key|value)_heads?$", HEADS),
    ("head_dim$|d_head$|^(kv_channels|rotary_dim)$", WIDTH // HEADS),
    ("_lora_rank$", WIDTH // 2),
    ("experts_per_tok|^moe_(top_?)?k$|^top_k_experts$", 2),
    ("^(moe_)?n(um)?_(local_|routed_)?experts$|^zero_expert_num$", EXPERTS),
    ("state_size$|d_state$|^(mamba_)?chunk_size$", 16),
]

# Where those rules give no valid model, or none with the family's own kind of layer.
_ROUTED = {"n_routed_experts": EXPERTS, "n_shared_experts": 1, "num_experts_per_tok": 2}
_DOUBLE_WIDTH = {"attention_hidden_size": 2 * WIDTH, "attention_head_dim": 2 * WIDTH // HEADS}
ADJUSTMENTS = {
    "bamba": {"attn_layer_indices": [2]},
    "deepseek_v2": _ROUTED,
    "dots1": _ROUTED,
    "falcon_h1": {"mamba_d_ssm": 2 * WIDTH},
    "granitemoehybrid": {"layer_types": ["full_attention"] + 3 * ["linear_attention"]},
    "lfm2_moe": {"layer_types": ["full_attention"] + 3 * ["conv"]},
    "longcat_flash": {"qk_head_dim": 2 * WIDTH // HEADS},
    "mamba2": {"num_heads": 2 * HEADS},
    "mimo_v2_flash": {"num_key_value_heads": HEADS // 2},
    "nemotron": {"num_key_value_heads": HEADS},
    "xmod": {"default_language": "en_XX"},
    "zamba": _DOUBLE_WIDTH | {"mamba_dt_rank": 32},
    "zamba2": _DOUBLE_WIDTH | {"kv_channels": 64, "mamba_headdim": 32, "hybrid_layer_ids": [1, 3]},
    "zaya": {"num_experts_per_tok": 1},
}


def shrunk(config):
    """A config's fields, and those of the configs within it, for a small model."""
    depth = config.get("num_hidden_layers") or config.get("num_layers")

    def field(name, value):
        size = next((size for pattern, size in FIELDS if re.search(pattern, name)), None)
        if isinstance(value, dict) and name.endswith("config"):
            return shrunk(value)
        if isinstance(value, list) and len(value) == depth and depth > DEPTH:
            # One entry a layer. Each kind of layer should stay.
            kinds = [item for i, item in enumerate(value) if item not in value[:i]]
            return DEPTH * [size] if size else (DEPTH * kinds)[:DEPTH]
        is_size = type(value) is int or (value is None and name == "head_dim")
        return size if is_size and size is not None else value

    fields = {name: field(name, value) for name, value in config.items()}
    fields.pop("per_layer_config", None)
    if fields.get("out_indices") and "num_hidden_layers" in fields:
        fields |= {"out_indices": list(range(1, DEPTH + 1))[-len(fields["out_indices"]) :]}
        fields = {k: v for k, v in fields.items() if k not in {"out_features", "stage_names"}}
    return fields | ADJUSTMENTS.get(config.get("model_type"), {})


@dataclass
class Outcome:
    output: torch.Tensor | None
    # As the model holds them after its forward pass.
    matrices: dict
    complaints: list


class Family:
    def __init__(self, name):
        self.name = name
        self.loader = next(loader for loader, families in KINDS if name in families)

    def save(self, folder, stacked=False, **text_fields):
        """`stacked` keeps experts in the 3-D tensors in which transformers holds them."""
        default = tf.AutoConfig.for_model(self.name)
        fields = shrunk(default.to_dict())
        (fields.get("text_config") or fields).update(text_fields)
        config = type(default).from_dict(fields)
        with torch.device("meta"):
            if self.loader.from_config(config).num_parameters() > MOST_PARAMETERS:
                raise ValueError("it stays large")
        torch.manual_seed(0)
        model = self.loader.from_config(config)
        for parameter in model.parameters():
            # A matrix that starts at zero would be right under any scale.
            if parameter.ndim > 1 and not parameter.any():
                torch.nn.init.normal_(parameter, std=0.02)
        model.bfloat16().save_pretrained(folder, save_original_format=not stacked)

    @torch.no_grad()
    def run(self, folder, forward=True):
        model, info = self.loader.from_pretrained(folder, output_loading_info=True)
        kinds = ["missing_keys", "unexpected_keys", "mismatched_keys"]
        complaints = [key for kind in kinds for key in info[kind]]
        if not forward:
            return Outcome(None, {}, complaints)
        # Some models sample.
        torch.manual_seed(0)
        result = model(**inputs_for(model))
        output = next(value for value in result.values() if isinstance(value, torch.Tensor))
        matrices = {name: each.float() for name, each in model.named_parameters() if each.ndim > 1}
        return Outcome(output.float(), matrices, complaints)


def inputs_for(model):
    """An image for a model of images, and otherwise text alone."""
    config, generator = model.config, torch.Generator().manual_seed(0)
    if model.main_input_name == "pixel_values":
        size = getattr(config, "image_size", 224)
        shape = [
            1,
            getattr(config, "num_channels", 3),
            *([size] * 2 if type(size) is int else size),
        ]
        return {"pixel_values": torch.randn(shape, generator=generator).bfloat16()}
    tokens = torch.randint(5, 100, (1, 16), generator=generator)
    inputs = {"input_ids": tokens}
    if config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens
    if hasattr(config.get_text_config(), "use_cache"):
        inputs["use_cache"] = False
    return inputs
