"""Tensor selection on tiny random models. Each must load with the right outputs, or be refused."""

import json

import pytest
import torch
import transformers as tf
from models import SCHEMES, distance, load

SIZES = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
TEXT = SIZES | {
    "vocab_size": 256,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "initializer_range": 0.05,
}
VISION = SIZES | {"image_size": 16, "patch_size": 8}
IMAGE_TOKEN = 255
MIXTURES = {"qwen-moe", "mixtral", "phimoe"}

FAMILIES = {
    "llama": (tf.LlamaForCausalLM, tf.LlamaConfig(**TEXT)),
    "qwen-moe": (
        tf.Qwen2MoeForCausalLM,
        tf.Qwen2MoeConfig(
            **TEXT,
            num_experts=2,
            num_experts_per_tok=2,
            moe_intermediate_size=256,
            shared_expert_intermediate_size=128,
        ),
    ),
    "mixtral": (tf.MixtralForCausalLM, tf.MixtralConfig(**TEXT, num_local_experts=2)),
    "phimoe": (tf.PhimoeForCausalLM, tf.PhimoeConfig(**TEXT, num_local_experts=2)),
    "llama4": (
        tf.Llama4ForCausalLM,
        tf.Llama4TextConfig(**TEXT, num_local_experts=2, intermediate_size_mlp=256),
    ),
    "dinov2": (tf.Dinov2Model, tf.Dinov2Config(**SIZES)),
    "modernbert": (
        tf.ModernBertForMaskedLM,
        tf.ModernBertConfig(**SIZES, vocab_size=256, pad_token_id=0),
    ),
    "gemma": (tf.Gemma2ForCausalLM, tf.Gemma2Config(**TEXT, head_dim=32)),
    "phi3": (tf.Phi3ForCausalLM, tf.Phi3Config(**TEXT, eos_token_id=1)),
    "neox": (tf.GPTNeoXForCausalLM, tf.GPTNeoXConfig(**SIZES, vocab_size=256)),
    "llava": (
        tf.LlavaForConditionalGeneration,
        tf.LlavaConfig(
            text_config=tf.LlamaConfig(**TEXT),
            vision_config=tf.CLIPVisionConfig(**VISION),
            image_token_index=IMAGE_TOKEN,
        ),
    ),
    "bert": (tf.BertForMaskedLM, tf.BertConfig(**SIZES, vocab_size=256, initializer_range=0.05)),
    "t5": (
        tf.T5ForConditionalGeneration,
        tf.T5Config(vocab_size=256, d_model=128, d_ff=256, d_kv=32, num_layers=2, num_heads=4),
    ),
    "gpt2": (tf.GPT2LMHeadModel, tf.GPT2Config(vocab_size=256, n_embd=128, n_layer=2, n_head=4)),
}


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    model_class, config = FAMILIES[request.param]
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp(request.param)
    model_class(config).to(torch.bfloat16).save_pretrained(folder, max_shard_size="200kB")
    return request.param, model_class, folder


@torch.no_grad()
def logits(name, model):
    generator = torch.Generator().manual_seed(1)
    inputs = {"input_ids": torch.randint(2, 250, (2, 12), generator=generator)}
    if name == "t5":
        inputs["decoder_input_ids"] = inputs["input_ids"]
    if name == "llava":
        inputs["input_ids"][:, :4] = IMAGE_TOKEN
        inputs["pixel_values"] = torch.randn(2, 3, 16, 16, generator=generator).bfloat16()
    return model(**inputs).logits.float()


def refusal(name, scheme):
    """A word of the reason why this pair is refused, or None."""
    if name == "gpt2":
        return "Conv1D"
    if name in {"t5", "modernbert"} and "8" not in scheme:
        return "packed"
    if name in {"llama4", "dinov2"}:
        return "rearrange"
    if name in MIXTURES and scheme in {"fp8-block", "mxfp8", "nvfp4", "int8"}:
        return "experts"
    return None


@pytest.mark.parametrize("scheme", ["fp8", "int4"])
def test_keeping_part_of_a_layer(command, family, scheme, tmp_path):
    name, model_class, folder = family
    if refusal(name, scheme):
        pytest.skip("this pair is refused")
    keep = [
        "--keep",
        "*.0.*[.]{q_proj,query,q,qkv_proj,dense}.weight",
        "--keep",
        "*.1.*experts.0.{w2,down_proj}.*",
    ]
    arguments = ["quantize", folder, tmp_path / "quantized", "--to", scheme]
    if name in MIXTURES and scheme == "int4":
        assert "stays unquantized" in command.error(*arguments, *keep)
        keep = keep[:2]
    command.run(*arguments, *keep)
    command.run("dequantize", tmp_path / "quantized", tmp_path / "decoded")
    decoded, quantized = (
        logits(name, load(model_class, tmp_path / each)) for each in ["decoded", "quantized"]
    )
    assert distance(decoded, quantized) < 0.12


@pytest.mark.parametrize("scheme", SCHEMES)
def test_right_outputs_or_a_reason(command, family, scheme, tmp_path):
    name, model_class, folder = family
    arguments = ["quantize", folder, tmp_path / "quantized", "--to", scheme]
    if reason := refusal(name, scheme):
        assert reason in command.error(*arguments)
        if reason != "experts" or scheme in {"nvfp4", "int8"}:
            return
        arguments += ["--keep", "*.experts.*"]
    report = command.json(*arguments)
    command.run("dequantize", tmp_path / "quantized", tmp_path / "decoded")
    folders = [folder, tmp_path / "decoded", tmp_path / "quantized"]
    original, decoded, quantized = (logits(name, load(model_class, each)) for each in folders)

    # The loader's decoding must equal ours, but for bf16 arithmetic and 8-bit activations.
    assert distance(decoded, quantized) < (0.12 if scheme.startswith(("fp8", "int8")) else 0.03)
    assert distance(original, decoded) < (0.1 if "8" in scheme else 0.45)

    ignored = json.loads((tmp_path / "quantized/config.json").read_text())["quantization_config"][
        "ignore"
    ]
    assert "lm_head" in ignored
    for tensor in report["tensors"]:
        words = [
            "embed",
            "shared.",
            "norm",
            "bias",
            "gate.",
            "vision",
            "projector",
            "head",
            "cls.",
        ]
        must_stay = any(word in tensor["name"].lower() for word in words)
        may_stay = must_stay or (reason and ".experts." in tensor["name"])
        assert tensor["action"] == ("copy" if may_stay else "quantize"), tensor
