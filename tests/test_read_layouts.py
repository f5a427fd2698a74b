"""Each layout that `dequantize` reads, against the decoder of a project that uses it."""

import json

import pytest
import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import (
    QuantizationArgs,
    QuantizationConfig,
    QuantizationScheme,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.lifecycle.forward import dequantize
from compressed_tensors.quantization.utils import calculate_qparams
from modelopt.torch.export.convert_hf_config import convert_hf_quant_config_format
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from reading import FP8, assert_equal, random_bytes, random_fp8, random_scales
from safetensors.torch import save_file
from transformers import FbgemmFp8Config, FineGrainedFP8Config, Mxfp4Config
from transformers.integrations.finegrained_fp8 import Fp8Dequantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors


def compressed_tensors_groups(rows, columns):
    def integers(bits):
        words = random_bytes(rows, columns * bits // 8).view(torch.int32)
        return {"weight_packed": words, "weight_shape": torch.tensor([rows, columns])}

    def fp8(*grid):
        return {"weight": random_fp8(rows, columns), "weight_scale": random_scales(*grid)}

    def groups(size, **arguments):
        return {"strategy": "group", "group_size": size, **arguments}

    powers = random_bytes(rows, columns // 32, low=120, high=130)
    float8, float4 = ({"type": "float", "num_bits": bits} for bits in (8, 4))
    mx = groups(32, scale_dtype="torch.uint8")
    return [
        ("float-quantized", float8 | {"strategy": "tensor"}, fp8(1)),
        ("float-quantized", float8 | {"strategy": "channel"}, fp8(rows, 1)),
        (
            "float-quantized",
            float8 | {"strategy": "block", "block_structure": [128, 128]},
            fp8(-(-rows // 128), -(-columns // 128)),
        ),
        ("mxfp8-quantized", float8 | mx, fp8(1) | {"weight_scale": powers}),
        (
            "mxfp4-pack-quantized",
            float4 | mx,
            {"weight_packed": random_bytes(rows, columns // 2), "weight_scale": powers},
        ),
        (
            "mxfp6-pack-quantized",
            {"type": "float", "num_bits": 6} | mx,
            {"weight_packed": random_bytes(rows, columns * 3 // 4), "weight_scale": powers},
        ),
        (
            "pack-quantized",
            groups(32, type="int", num_bits=4),
            integers(4) | {"weight_scale": random_scales(rows, columns // 32)},
        ),
        (
            "nvfp4-pack-quantized",
            float4 | groups(16, strategy="tensor_group"),
            {
                "weight_packed": random_bytes(rows, columns // 2),
                "weight_scale": random_scales(rows, columns // 16, dtype=FP8),
                # The reference decodes in bf16, where a power of two keeps it exact.
                "weight_global_scale": torch.tensor([8.0]),
            },
        ),
        (
            "pack-quantized",
            groups(64, type="int", num_bits=4),
            integers(4) | {"weight_scale": random_scales(rows, columns // 64)},
        ),
        (
            "pack-quantized",
            {"type": "int", "num_bits": 8, "strategy": "channel"},
            integers(8) | {"weight_scale": random_scales(rows, 1)},
        ),
        (
            "int-quantized",
            {"type": "int", "num_bits": 8, "strategy": "channel"},
            {
                "weight": random_bytes(rows, columns).view(torch.int8),
                "weight_scale": random_scales(rows, 1),
            },
        ),
    ]


@pytest.mark.parametrize("shape", [(200, 192), (300, 1216), (2, 140_032)])
def test_compressed_tensors_with_several_groups(decode, shape):
    tensors, groups, expected = {}, {}, {}
    for index, (form, weights, parts) in enumerate(compressed_tensors_groups(*shape)):
        scheme = QuantizationScheme(targets=[f"m{index}"], format=form, weights=weights)
        groups[f"group_{index}"] = scheme
        decoded = BaseCompressor.get_value_from_registry(form).decompress(parts, scheme)
        expected[f"m{index}.weight"] = decoded["weight"].float()
        tensors |= {f"m{index}.{name}": part for name, part in parts.items()}
    tensors |= {"m0.input_scale": torch.ones(1), "attention.k_scale": torch.ones(1)}
    config = QuantizationConfig(config_groups=groups, format="mixed-precision").model_dump()
    assert_equal(decode(tensors, config), expected)


@pytest.mark.parametrize(
    "preset",
    [
        "FP8",
        "FP8_DYNAMIC",
        "FP8_BLOCK",
        "W8A8",
        "W4A16",
        "W4A16_ASYM",
        "W4A8",
        "NVFP4",
        "MXFP4",
        "MXFP8",
    ],
)
def test_every_key_of_a_preset_is_accounted_for(command, tmp_path, preset):
    config = QuantizationConfig(
        config_groups={"group_0": preset_name_to_scheme(preset, ["Linear"])},
        format="mixed-precision",
        kv_cache_scheme=QuantizationArgs(type="float"),
    ).model_dump()
    config |= {"version": "0.21.0", "sparsity_config": {}, "transform_config": {}}
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": config}))
    save_file({"norm.weight": torch.ones(4)}, tmp_path / "model.safetensors")
    assert command.json("inspect", tmp_path)["layout"] == "compressed-tensors"


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(
    ("form", "bits", "strategy"),
    [("pack-quantized", bits, "group") for bits in range(1, 9)]
    + [("pack-quantized", 4, "channel"), ("pack-quantized", 4, "tensor")]
    + [("int-quantized", 8, strategy) for strategy in ("group", "channel", "tensor")],
)
def test_compressed_tensors_integers(decode, form, bits, strategy, symmetric):
    weight = torch.randn(301, 576) + 0.5
    size = {"group_size": 64} if strategy == "group" else {}
    arguments = QuantizationArgs(num_bits=bits, strategy=strategy, symmetric=symmetric, **size)
    blocks = weight.reshape(
        {"group": (301, 9, -1), "channel": (301, 1, -1), "tensor": (1, -1)}[strategy]
    )
    scale, zero_point = calculate_qparams(blocks.amin(-1), blocks.amax(-1), arguments)
    scheme = QuantizationScheme(targets=["Linear"], format=form, weights=arguments)
    compressor = BaseCompressor.get_value_from_registry(form)
    parts = {"weight": weight, "weight_scale": scale, "weight_zero_point": zero_point}
    parts = compressor.compress(parts, scheme)
    assert ("weight_zero_point" in parts) != symmetric
    config = QuantizationConfig(config_groups={"g": scheme}, format=form).model_dump()
    decoded = decode({f"m.{name}": part for name, part in parts.items()}, config)
    assert_equal(decoded, {"m.weight": compressor.decompress(parts, scheme)["weight"]})


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e8m0fnu])
@pytest.mark.parametrize(("shape", "block"), [((192, 512), [128, 128]), ((700, 333), [64, 96])])
def test_deepseek(decode, shape, block, dtype):
    weight = random_fp8(*shape)
    scales = random_scales(-(-shape[0] // block[0]), -(-shape[1] // block[1]), dtype=dtype)
    arguments = QuantizationArgs(type="float", strategy="block", block_structure=block)
    expected = dequantize(weight, scales.float(), args=arguments)
    config = FineGrainedFP8Config(weight_block_size=block).to_dict()
    decoded = decode({"m.weight": weight, "m.weight_scale_inv": scales}, config)
    assert_equal(decoded, {"m.weight": expected})


def decode_in_transformers(weight, scales):
    return Fp8Dequantize(None)._dequantize_one(weight, scales, torch.float32)


def exponents(*shape):
    return random_bytes(*shape, low=110, high=135).view(torch.float8_e8m0fnu)


@pytest.mark.parametrize("end", ["scale", "weight_scale_inv"])
@pytest.mark.parametrize("by_nvidia", [False, True])
def test_deepseek_v4(decode, end, by_nvidia):
    layers = {
        "layers.0.attn.wq_a": (random_fp8(256, 384), exponents(2, 3)),
        "layers.0.ffn.experts.0.w1": (random_bytes(70, 96).view(torch.int8), exponents(70, 6)),
    }
    tensors = {"layers.0.hc_attn_scale": torch.ones(3)}
    expected = dict(tensors)
    for name, (weight, scales) in layers.items():
        tensors |= {f"{name}.weight": weight, f"{name}.{end}": scales}
        expected[f"{name}.weight"] = decode_in_transformers(weight, scales)
    config = FineGrainedFP8Config(scale_fmt="ue8m0", expert_dtype="fp4").to_dict()
    if by_nvidia:
        # It requantizes some experts, and leaves the rest as they were.
        others = {"layers.1.ffn.experts": {"group_size": 16, "quant_algo": "NVFP4"}}
        config = {key: config[key] for key in ("quant_method", "scale_fmt", "weight_block_size")}
        config |= {"quant_algo": "MIXED_PRECISION", "quantized_layers": others}
    assert_equal(decode(tensors, config), expected)


@pytest.mark.parametrize("block", [None, [1, 32]])
@pytest.mark.parametrize("name", ["m.weight_scale_inv", "m.weight_scale"])
def test_the_method_mxfp8(decode, block, name):
    weight, scales = random_fp8(70, 96), exponents(70, 3).view(torch.uint8)
    config = {"quant_method": "mxfp8", "activation_scheme": "dynamic", "weight_block_size": block}
    decoded = decode({"m.weight": weight, name: scales}, config)
    assert_equal(decoded, {"m.weight": decode_in_transformers(weight, scales)})


def test_fbgemm(decode):
    """The shapes are those of transformers' FbgemmFp8Linear and FbgemmFp8Llama4TextExperts."""
    tensors = {
        "m.weight": random_fp8(70, 96),
        "m.weight_scale": random_scales(70, 1),
        "experts.gate_up_proj": random_fp8(3, 300, 600),
        "experts.gate_up_proj_scale": random_scales(3, 1, 600),
        "experts.down_proj": random_fp8(3, 300, 300),
        "experts.down_proj_scale": random_scales(3, 300, 1),
    }
    factors = {
        "m.weight": tensors["m.weight_scale"],
        "experts.gate_up_proj": tensors["experts.gate_up_proj_scale"],
        "experts.down_proj": tensors["experts.down_proj_scale"].mT,
    }
    expected = {name: tensors[name].float() * factor for name, factor in factors.items()}
    assert_equal(decode(tensors, FbgemmFp8Config().to_dict()), expected)


@pytest.mark.parametrize("shape", [(3, 10, 2), (2, 700, 11)])
def test_gpt_oss(decode, shape):
    blocks, scales = random_bytes(*shape, 16), random_bytes(*shape, low=100, high=140)
    expected = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    decoded = decode(
        {"e.down_proj_blocks": blocks, "e.down_proj_scales": scales}, Mxfp4Config().to_dict()
    )
    assert_equal(decoded, {"e.down_proj": expected})


def modelopt_config(algorithm):
    details = {"quant_algo": algorithm, "kv_cache_quant_algo": "FP8", "exclude_modules": ["head"]}
    return {"producer": {"name": "modelopt", "version": "0.49.0"}, "quantization": details}


@pytest.mark.parametrize("side_file", [None, "hf_quant_config.json"])
def test_modelopt_nvfp4(decode, side_file):
    packed, scales, tensor_scale = (
        random_bytes(70, 48),
        random_scales(70, 6, dtype=FP8),
        torch.tensor(0.37),
    )
    reference = NVFP4QTensor(torch.Size([70, 96]), torch.float32, packed)
    expected = reference.dequantize(scale=scales, double_scale=tensor_scale, block_sizes={-1: 16})
    tensors = {"m.weight": packed, "m.weight_scale": scales, "m.weight_scale_2": tensor_scale}
    config = modelopt_config("NVFP4")
    if not side_file:
        config = convert_hf_quant_config_format(config)
    decoded = decode(tensors | {"m.input_scale": torch.tensor(1.0)}, config, side_file)
    assert_equal(decoded, {"m.weight": expected})


def test_modelopt_fp8(decode):
    weight, scale = random_fp8(70, 96), torch.tensor(0.37)
    config = convert_hf_quant_config_format(modelopt_config("FP8"))
    decoded = decode({"m.weight": weight, "m.weight_scale": scale}, config)
    assert_equal(decoded, {"m.weight": weight.float() * scale})


@pytest.mark.parametrize("block", [None, [64, 32]])
def test_mistral(decode, block):
    weight = random_fp8(128, 96)
    config = {"qformat_weight": "fp8_e4m3", "qscheme_act": "TENSOR"}
    scales = factors = torch.tensor(0.37, dtype=torch.bfloat16)
    if block:
        config |= {"qscheme_weight": "BLOCK", "block_size_out": block[0], "block_size_in": block[1]}
        scales = random_scales(2, 3)
        factors = torch.kron(scales, torch.ones(block))
    tensors = {"m.weight": weight, "m.qscale_weight": scales, "m.qscale_act": torch.tensor(2.0)}
    decoded = decode(tensors, {"quantization": config}, "params.json")
    assert_equal(decoded, {"m.weight": weight.float() * factors.float()})
