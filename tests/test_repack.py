"""transformers runs mixes of schemes, and what `repack` makes of other projects' layouts."""

import json

import pytest
import torch
import transformers as tf
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from models import distance, load
from safetensors.torch import load_file, save_file

SIZES = {"vocab_size": 256, "hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
LLAMA = tf.LlamaConfig(**SIZES, intermediate_size=256)
MIXTRAL = tf.MixtralConfig(
    **SIZES, intermediate_size=128, num_key_value_heads=4, num_local_experts=2
)
BERT = tf.BertConfig(**SIZES, intermediate_size=256)
FP8 = torch.float8_e4m3fn


def save(model_class, config, folder):
    torch.manual_seed(0)
    model_class(config).to(torch.bfloat16).save_pretrained(folder)


@torch.no_grad()
def error(model_class, folder, reference):
    """Of the logits, relative to those of the model in `reference`."""
    tokens = torch.randint(3, 250, (1, 12), generator=torch.Generator().manual_seed(1))
    actual, expected = (
        load(model_class, path)(tokens).logits.float() for path in (folder, reference)
    )
    return distance(expected, actual)


@pytest.mark.parametrize(
    ("model_class", "config", "flags"),
    [
        (tf.LlamaForCausalLM, LLAMA, "int8"),
        (tf.LlamaForCausalLM, LLAMA, "nvfp4 --layer *.0.*=fp8 --layer *.down_proj=int4"),
        (tf.LlamaForCausalLM, LLAMA, "int8 --layer *.mlp.*=mxfp4 --layer *.1.mlp.*=mxfp8"),
        (tf.MixtralForCausalLM, MIXTRAL, "int4 --layer *.self_attn.*=fp8"),
        (tf.MixtralForCausalLM, MIXTRAL, "fp8 --layer *.experts.*=mxfp4"),
        (tf.MixtralForCausalLM, MIXTRAL, "fp8 --layer *.self_attn.*=int4"),
        (tf.BertForMaskedLM, BERT, "nvfp4 --layer *.attention.output.dense=fp8-block"),
    ],
)
def test_a_mix(command, tmp_path, model_class, config, flags):
    save(model_class, config, tmp_path / "model")
    command.run("quantize", tmp_path / "model", tmp_path / "mix", "--to", *flags.split())
    command.run("dequantize", tmp_path / "mix", tmp_path / "decoded")
    # They differ by bf16 arithmetic and 8-bit activations.
    assert error(model_class, tmp_path / "mix", tmp_path / "decoded") < 0.06


def modelopt_nvfp4(weight):
    quantized, scales, tensor_scale = NVFP4QTensor.quantize(weight, 16)
    decoded = quantized.dequantize(
        scale=scales, double_scale=tensor_scale, block_sizes={-1: 16}, dtype=torch.float32
    )
    parts = {"weight_scale": scales, "weight_scale_2": tensor_scale}
    return parts | {"weight": quantized._quantized_data}, decoded


def modelopt_fp8(weight):
    scale = weight.float().abs().max() / 448
    codes = (weight.float() / scale).to(FP8)
    return {
        "weight": codes,
        "weight_scale": scale,
        "input_scale": torch.tensor(0.02),
    }, codes.float() * scale


def deepseek_fp8(weight):
    tiles = weight.float().reshape(2, 128, 2, 128)
    scales = tiles.abs().amax((1, 3), keepdim=True) / 448
    codes = (tiles / scales).to(FP8)
    parts = {"weight": codes.reshape(256, 256), "weight_scale_inv": scales.reshape(2, 2)}
    return parts, (codes.float() * scales).reshape(256, 256)


@pytest.mark.parametrize(
    ("encode", "declared"),
    [
        (modelopt_nvfp4, {"quant_method": "modelopt", "quant_algo": "NVFP4"}),
        (modelopt_fp8, {"quant_method": "modelopt", "quant_algo": "FP8"}),
        (deepseek_fp8, {"quant_method": "fp8", "weight_block_size": [128, 128]}),
    ],
)
def test_a_repacked_model(command, tmp_path, encode, declared):
    source, decoded = tmp_path / "source", tmp_path / "decoded"
    for folder in source, decoded:
        save(tf.LlamaForCausalLM, LLAMA, folder)
    stored, plain = (load_file(folder / "model.safetensors") for folder in (source, decoded))
    for name in [name for name in plain if name.endswith("_proj.weight")]:
        parts, values = encode(plain[name])
        stored |= {name.removesuffix("weight") + last: part for last, part in parts.items()}
        plain[name] = values.bfloat16()
    save_file(stored, source / "model.safetensors", {"format": "pt"})
    save_file(plain, decoded / "model.safetensors", {"format": "pt"})
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(json.dumps(config | {"quantization_config": declared}))

    command.run("repack", source, tmp_path / "out", "--for", "transformers")
    # Only a tensor scale may have been rounded.
    command.run("compare", source, tmp_path / "out", "--min-sqnr", 130)
    assert error(tf.LlamaForCausalLM, tmp_path / "out", decoded) < 0.06
