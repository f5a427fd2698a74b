"""ComfyUI's layout, as comfy-kitchen encodes and decodes it."""

import json

import pytest
import torch
from comfy_kitchen.tensor import QuantizedTensor
from reading import FP8, assert_equal, random_fp8
from safetensors import safe_open
from safetensors.torch import save_file

FORMATS = {
    "float8_e4m3fn": ("TensorCoreFP8Layout", {}),
    "float8_e5m2": ("TensorCoreFP8Layout", {"dtype": torch.float8_e5m2}),
    "mxfp8": ("TensorCoreMXFP8Layout", {}),
    "nvfp4": ("TensorCoreNVFP4Layout", {}),
    "int8_tensorwise": ("TensorWiseINT8Layout", {"per_channel": True}),
}


def decode_file(decode, tensors, metadata):
    decode.source.mkdir()
    save_file(tensors, decode.source / "flux.safetensors", {"config": "kept"} | metadata)
    decoded = decode.folder(decode.source)
    with safe_open(decode.output / "flux.safetensors", "pt") as file:
        assert file.metadata() == {"config": "kept"}
    return decoded


@pytest.mark.parametrize("described_in", ["tensors", "metadata"])
@pytest.mark.parametrize("shape", [(32, 32), (416, 1056), (32, 140_064)])
def test_a_mix_of_every_format(decode, shape, described_in):
    tensors = {"unscaled.weight": random_fp8(4, 32), "scale_shift_table": random_fp8(2, 32)}
    expected, layers = dict(tensors), {}
    for form, (layout, options) in FORMATS.items():
        name = f"model.diffusion_model.{form}"
        weight = QuantizedTensor.from_float(torch.randn(shape), layout, **options)
        expected[f"{name}.weight"] = weight.dequantize()
        tensors |= weight.state_dict(f"{name}.weight") | {f"{name}.input_scale": torch.tensor(2.0)}
        layer = {"format": form, "full_precision_matrix_mult": True}
        if described_in == "tensors":
            tensors[f"{name}.comfy_quant"] = torch.tensor(list(json.dumps(layer).encode())).byte()
        else:
            layers[name if shape == (32, 32) else form] = layer
    metadata = {"_quantization_metadata": json.dumps({"format_version": "1.0", "layers": layers})}
    assert_equal(decode_file(decode, tensors, metadata if layers else {}), expected)


@pytest.mark.parametrize("marker", [0, 2])
def test_scaled_fp8(decode, marker):
    weight = QuantizedTensor.from_float(torch.randn(70, 96), "TensorCoreFP8Layout")
    parts = weight.state_dict("weight")
    wide = torch.randn(4, 8)
    tensors = {
        "t5.scaled_fp8": torch.zeros(marker, dtype=FP8),
        "t5.m.weight": parts["weight"],
        "t5.m.scale_weight": parts["weight_scale"],
        "t5.m.scale_input": torch.tensor(2.0),
        "t5.n.weight": wide,
        "t5.n.scale_weight": torch.ones(1),
    }
    expected = {"t5.m.weight": weight.dequantize(), "t5.n.weight": wide}
    assert_equal(decode_file(decode, tensors, {}), expected)
