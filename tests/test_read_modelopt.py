"""Models that ModelOpt quantized and exported, against the originals.

Its decoders take no exported stack of experts, so this bounds each weight's error. A scale or a
code out of place costs far more than the margin.
"""

import copy

import modelopt.torch.quantization as mtq
import pytest
import torch
from modelopt.torch.export import export_hf_checkpoint
from modelopt.torch.quantization.qtensor import FP8QTensor, MXFP4QTensor, MXFP8QTensor
from reading import assert_equal
from transformers import AutoConfig, AutoModelForCausalLM

MIX = copy.deepcopy(mtq.FP8_DEFAULT_CFG)
MIX["quant_cfg"] += [
    entry | {"quantizer_name": "*mlp*weight_quantizer"}
    for entry in mtq.NVFP4_DEFAULT_CFG["quant_cfg"]
    if entry.get("quantizer_name") == "*weight_quantizer"
]


@pytest.mark.parametrize(
    ("family", "recipe", "sqnr"),
    [
        ("llama", mtq.FP8_2D_BLOCKWISE_WEIGHT_ONLY_CFG, 31),
        ("llama", MIX, 20),
        ("llama", mtq.W4A8_NVFP4_FP8_CFG, 19.5),
        ("gpt_oss", mtq.FP8_DEFAULT_CFG, 31),
        ("gpt_oss", mtq.FP8_PER_CHANNEL_PER_TOKEN_CFG, 31),
        ("gpt_oss", mtq.MXFP8_DEFAULT_CFG, 31),
        ("gpt_oss", mtq.MXFP4_DEFAULT_CFG, 18),
        ("gpt_oss", mtq.NVFP4_DEFAULT_CFG, 20),
    ],
    ids=["block-fp8", "mix", "w4a8", "fp8", "fp8-rows", "mxfp8", "mxfp4", "nvfp4"],
)
def test_an_exported_model(decode, command, tmp_path, family, recipe, sqnr):
    sizes = {"hidden_size": 256, "intermediate_size": 384, "head_dim": 128, "vocab_size": 96}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    experts = {"num_local_experts": 2, "num_experts_per_tok": 2}
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(family, **sizes, **counts, **experts)
    )
    model.config.architectures = [type(model).__name__]
    for weight in model.parameters():
        # Otherwise every tile and every expert would have nearly the same scale.
        weight.data *= torch.linspace(1, 2, weight.numel()).reshape(weight.shape)
    copy.deepcopy(model).save_pretrained(tmp_path / "original")

    calibrate = recipe["algorithm"] and (lambda model: model(torch.arange(32)[None]))
    mtq.quantize(model, copy.deepcopy(recipe), calibrate)
    export_hf_checkpoint(model, dtype=torch.float32, export_dir=decode.source)

    decode.folder(decode.source)
    comparison = command.json("compare", tmp_path / "original", decode.output)
    assert comparison["only_in_original"] == comparison["only_in_other"] == []
    errors = [tensor["sqnr_db"] for tensor in comparison["tensors"] if tensor["max_error"] > 0]
    assert len(errors) >= 6
    assert sqnr < min(errors) < sqnr + 1


def test_its_decoders_on_a_mix(decode):
    weight = torch.randn(256, 384)
    tiles = {-1: 128, -2: 128}
    layers = {
        "FP8_PB_WO": (FP8QTensor.quantize(weight, block_sizes=tiles), tiles, (2, 1, 3, 1)),
        "MXFP8": (MXFP8QTensor.quantize(weight), {-1: 32}, (256, 12)),
        "MXFP4": (MXFP4QTensor.quantize(weight, 32), {-1: 32}, (256, 12)),
    }
    tensors, expected = {}, {}
    for name, ((codes, scales), blocks, grid) in layers.items():
        tensors |= {
            f"{name}.weight": codes._quantized_data,
            f"{name}.weight_scale": scales.reshape(grid),
        }
        expected[f"{name}.weight"] = codes.dequantize(scale=scales, block_sizes=blocks)
    algorithms = {name: {"quant_algo": name} for name in layers}
    config = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": algorithms}}
    assert_equal(decode(tensors, config, "hf_quant_config.json"), expected)
