"""GPTQ and AWQ. Their own packages are too heavy to install here, so compressed-tensors packs
GPTQ's words, and mlx-lm unpacks AWQ's."""

import mlx.core as mx
import numpy as np
import pytest
import torch
from compressed_tensors.compressors.pack_quantized.helpers import pack_to_int32
from mlx_lm.utils import _unpack_awq_weights
from reading import assert_equal, random_bytes, random_scales
from transformers import AwqConfig, GPTQConfig


def pack(codes, bits, axis):
    return pack_to_int32((codes - 2 ** (bits - 1)).to(torch.int8), bits, packed_dim=axis)


def gptq_layer(name, inputs, outputs, bits, group_size, form, reordered=False):
    """The tensors of a layer, and its weight."""
    groups = torch.arange(inputs) // (group_size if group_size > 0 else inputs)
    grid = (int(groups[-1]) + 1, outputs)
    groups = groups[torch.randperm(inputs)] if reordered else groups
    codes, zeros = (torch.randint(2**bits, shape) for shape in [(inputs, outputs), grid])
    scales = random_scales(*grid, dtype=torch.float16)
    words = pack((zeros - 1) % 2**bits if form == "v1" else zeros, bits, 1)
    if form == "gptqmodel-v1":
        words -= pack(torch.ones_like(zeros), bits, 1)
    parts = {
        "qweight": pack(codes, bits, 0),
        "qzeros": words,
        "scales": scales,
        "g_idx": groups.int(),
    }
    weight = (codes - zeros[groups]) * scales[groups].float()
    return {f"{name}.{end}": part for end, part in parts.items()}, weight.T


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize(
    ("bits", "form"),
    [(bits, form) for bits in (2, 3, 4, 8) for form in ("v1", "v2")] + [(4, "gptqmodel-v1")],
)
def test_gptq(decode, bits, form, reordered):
    tensors, expected = {}, {}
    # The last groups of the second are short.
    for name, shape in {"a": (1152, 288), "b": (160, 32), "c": (4224, 32)}.items():
        parts, expected[f"{name}.weight"] = gptq_layer(name, *shape, bits, 128, form, reordered)
        tensors |= parts
    config = GPTQConfig(
        bits,
        sym=False,
        desc_act=reordered,
        format="gptq_v2" if form == "v2" else "gptq",
        meta={"quantizer": ["gptqmodel:7.7.0"]} if form == "gptqmodel-v1" else None,
    )
    assert_equal(decode(tensors, config.to_dict()), expected)


def test_gptq_layers_with_their_own_settings(decode):
    first, a = gptq_layer("a", 256, 64, 4, -1, "v1")
    second, b = gptq_layer("b", 256, 64, 8, 32, "v1")
    del first["a.g_idx"]
    dynamic = {"+:b": {"bits": 8, "group_size": 32}, "-:c": {}}
    config = {"bits": 4, "group_size": -1, "desc_act": False, "dynamic": dynamic}
    decoded = decode(first | second, config, "quantize_config.json")
    assert_equal(decoded, {"a.weight": a, "b.weight": b})


@pytest.mark.parametrize(
    ("family", "layer", "is_transposed"),
    [("gpt2", "c_proj", True), ("gpt_bigcode", "c_proj", False), ("llama", "embed_tokens", True)],
)
def test_gptq_layers_that_were_not_linear(decode, family, layer, is_transposed):
    tensors, weight = gptq_layer(f"h.{layer}", 320, 320, 4, 64, "v1", reordered=True)
    config = GPTQConfig(4, group_size=64, sym=False, desc_act=True).to_dict()
    decoded = decode(tensors, config, model_type=family)
    assert_equal(decoded, {f"h.{layer}.weight": weight.T if is_transposed else weight})


@pytest.mark.parametrize(("inputs", "outputs"), [(128, 8), (1152, 328), (140_032, 8)])
def test_awq(decode, inputs, outputs):
    def words(rows):
        return random_bytes(rows, outputs // 2).view(torch.int32)

    def unpack(words):
        return torch.from_numpy(
            np.array(_unpack_awq_weights(mx.array(words.numpy()))).astype(np.int32)
        )

    codes, zeros = words(inputs), words(inputs // 128)
    scales = random_scales(inputs // 128, outputs, dtype=torch.float16)
    groups = torch.arange(inputs) // 128
    weight = (unpack(codes) - unpack(zeros)[groups]) * scales[groups].float()
    tensors = {"m.qweight": codes, "m.qzeros": zeros, "m.scales": scales}
    assert_equal(decode(tensors, AwqConfig().to_dict()), {"m.weight": weight.T})
