"""Block formats against the libraries that define them: torchao, bitsandbytes and MLX."""

import bitsandbytes.functional as bnb
import ml_dtypes
import mlx.core as mx
import numpy as np
import pytest
import torch
from reading import assert_equal
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor, utils
from torchao.prototype.mx_formats.config import ScaleCalculationMode

import narrowcast as nc

MX_ELEMENTS = {
    "mxfp8": torch.float8_e4m3fn,
    "mxfp8-e5m2": torch.float8_e5m2,
    "mxfp6": "fp6_e2m3",
    "mxfp6-e3m2": "fp6_e3m2",
    "mxfp4": torch.float4_e2m1fn_x2,
}
AFFINE_BITS = [2, 3, 4, 5, 6, 8]


def weights(rows, columns, dtype=torch.bfloat16):
    """Rows of many sizes."""
    generator = torch.Generator().manual_seed(0)
    sizes = 10 ** (4 * torch.rand(rows, 1, generator=generator) - 2)
    return (torch.randn(rows, columns, generator=generator) * sizes).to(dtype)


def as_bytes(tensor):
    return tensor.contiguous().view(torch.uint8)


@pytest.mark.parametrize("shape", [(128, 4), (1, 1), (200, 7), (384, 36), (129, 5)])
def test_the_swizzle_equals_torchaos(shape):
    generator = torch.Generator().manual_seed(0)
    scales = torch.randint(1, 256, shape, dtype=torch.uint8, generator=generator)
    expected = utils.to_blocked(scales).flatten()
    assert_equal(nc.swizzle(scales), expected)
    assert_equal(nc.unswizzle(expected, shape), scales)
    stack = torch.stack([scales, scales.flip(0)])
    expected = torch.cat([expected, utils.to_blocked(stack[1]).flatten()])
    assert_equal(nc.swizzle(stack), expected)
    assert_equal(nc.unswizzle(expected, stack.shape), stack)


@pytest.mark.parametrize("rule", ["floor", "even", "rceil", "ceil"])
@pytest.mark.parametrize("scheme", MX_ELEMENTS)
def test_each_mx_rule_equals_torchaos(scheme, rule):
    # Every bf16 significand is the largest magnitude of some block.
    peaks = torch.arange(0x3F80, 0x4000, dtype=torch.int16).view(torch.bfloat16)[:, None]
    x = torch.cat([weights(256, 32), peaks * torch.linspace(-0.9, 1, 32).bfloat16()])
    element, mode = MX_ELEMENTS[scheme], ScaleCalculationMode(rule)
    scales, elements = mx_tensor.to_mx(x, element, 32, mode)
    expected = mx_tensor.to_dtype(elements, scales, element, 32, torch.float32)

    ours = nc.quantize(x, scheme, scale_rule=rule)
    assert_equal(as_bytes(ours.scales), as_bytes(scales))
    assert_equal(ours.dequantize(), expected)
    theirs = nc.Quantized.from_parts(scheme, elements, scales, shape=x.shape)
    assert_equal(theirs.packed, ours.packed)


def test_nvfp4_operands_go_both_ways_with_torchao():
    x = weights(200, 96)
    ours = nc.quantize(x, "nvfp4", smallest_scale=2**-6)
    scale = torch.tensor(ours.tensor_scale)
    theirs = nvfp4_tensor.NVFP4Tensor.to_nvfp4(x, 16, scale, is_swizzled_scales=True)
    elements, scales = ours.operand()
    assert (elements.dtype, scales.dtype) == (torch.float4_e2m1fn_x2, torch.float8_e4m3fn)
    assert_equal(as_bytes(scales), as_bytes(theirs.scale).flatten())
    # torchao multiplies by a reciprocal, so a value beside a tie can differ.
    assert (as_bytes(elements) != as_bytes(theirs.qdata)).float().mean() < 0.002

    grid = nc.unswizzle(theirs.scale, (200, 6))
    rebuilt = nc.Quantized.from_parts("nvfp4", theirs.qdata, grid, tensor_scale=scale)
    assert_equal(rebuilt.dequantize(), theirs.dequantize(torch.float32))


@pytest.mark.parametrize("scheme", ["fp8", "fp8-tensor"])
def test_scaled_mm_takes_fp8_operands(scheme):
    a, b = nc.quantize(weights(32, 64), scheme), nc.quantize(weights(48, 64).T, scheme, axis=-2)
    (left, left_scales), (right, right_scales) = a.operand(), b.operand()
    product = torch._scaled_mm(left, right, left_scales, right_scales, out_dtype=torch.float32)
    exact = a.dequantize().double() @ b.dequantize().double()
    bound = a.dequantize().abs().double() @ b.dequantize().abs().double()
    assert ((product - exact).abs() <= 1e-5 * bound).all()


def test_int8_equals_torchs_arithmetic():
    x = weights(64, 200).float()
    scales = x.abs().amax(1, keepdim=True) / 127.5
    ours = nc.quantize(x, "int8")
    assert_equal(ours.scales, scales)
    assert_equal(ours.elements, (x / scales).round().clamp(-128, 127).to(torch.int8))
    assert_equal(ours.dequantize(), ours.elements * scales)


def bitsandbytes_codes(packed, shape):
    """It puts the first of two elements in the upper half of their byte."""
    return torch.cat([packed >> 4, packed & 15], 1).reshape(shape)


@pytest.mark.parametrize("size", [64, 128])
def test_nf4_equals_bitsandbytes(size):
    x = weights(256, 512, torch.float32)
    packed, state = bnb.quantize_4bit(x, blocksize=size, quant_type="nf4")
    codes, scales = bitsandbytes_codes(packed, x.shape), state.absmax.reshape(256, -1)
    assert len(codes.unique()) == 16

    ours = nc.quantize(x, "nf4", group_size=size)
    assert_equal(ours.scales, scales)
    assert_equal(torch.as_tensor(ours.elements.astype(np.uint8)), codes)
    theirs = nc.Quantized.from_parts("nf4", codes, scales, block=size, shape=x.shape)
    assert_equal(theirs.dequantize(), bnb.dequantize_4bit(packed, state))


@pytest.mark.parametrize("size", [32, 64, 128])
@pytest.mark.parametrize("bits", AFFINE_BITS)
def test_affine_goes_both_ways_with_mlx(bits, size):
    x, scheme = weights(64, 256, torch.float32).numpy(), f"affine{bits}"
    words, scales, offsets = map(np.array, mx.quantize(mx.array(x), size, bits))
    expected = mx.dequantize(*map(mx.array, (words, scales, offsets)), size, bits)
    theirs = nc.Quantized.from_parts(scheme, words, scales, offsets=offsets, block=size)
    np.testing.assert_array_equal(theirs.dequantize(), expected)

    ours = nc.quantize(x, scheme, group_size=size, scale_rule="search")
    parts = ours.packed.view(np.uint32).reshape(words.shape), ours.scales, ours.offsets
    decoded = mx.dequantize(*map(mx.array, parts), size, bits)
    np.testing.assert_array_equal(ours.dequantize(), decoded)


@pytest.fixture(scope="module")
def real_layers(real_model):
    prefixes = {
        "distilbert": ("distilbert.transformer.layer.2.",),
        "smollm": tuple(f"model.layers.{index}." for index in (0, 14, 29)),
    }[real_model.name]
    tensors = nc.load(real_model.folder)
    layers = [w for name, w in tensors.items() if name.startswith(prefixes) and w.ndim == 2]
    assert layers
    return [layer.astype(ml_dtypes.bfloat16) for layer in layers]


@pytest.mark.parametrize("bits", AFFINE_BITS)
def test_the_affine_search_has_less_error_than_mlx(real_layers, bits):
    """Both keep bf16 scales and offsets, and MLX decodes both. `pytest -s` prints the figures."""
    signal, noise = 0, np.zeros(3)
    for layer in real_layers:
        words, scales, offsets = mx.quantize(
            mx.array(layer.view(np.uint16)).view(mx.bfloat16), 64, bits
        )
        candidates = [(words, scales.astype(mx.float32), offsets.astype(mx.float32))]
        for rule in "max", "search":
            q = nc.quantize(layer, f"affine{bits}", scale_rule=rule, scale_dtype=ml_dtypes.bfloat16)
            packed = q.packed.view(np.uint32).reshape(words.shape)
            parts = packed, q.scales.astype(np.float32), q.offsets.astype(np.float32)
            candidates.append(tuple(map(mx.array, parts)))
        exact = layer.astype(np.float64)
        decoded = [np.array(mx.dequantize(*parts, 64, bits)) for parts in candidates]
        errors = [np.sum((values - exact) ** 2) for values in decoded]
        assert errors[2] < min(errors[:2])
        signal, noise = signal + np.sum(exact**2), noise + errors
    print(f"affine{bits}: MLX, max, search:", np.round(10 * np.log10(signal / noise), 2), "dB")


def test_zero_points_decode_as_in_gptq():
    rng = np.random.default_rng(0)
    codes, zeros = rng.integers(0, 16, (256, 40), np.uint8), rng.integers(0, 17, (2, 40))
    scales = rng.uniform(0.01, 0.1, (2, 40)).astype(np.float16)
    quantized = nc.Quantized.from_parts(
        "affine4", codes, scales, zero_points=zeros, axis=-2, block=128, shape=codes.shape
    )
    expected = (codes - zeros.repeat(128, 0)) * scales.astype(np.float64).repeat(128, 0)
    np.testing.assert_array_equal(quantized.dequantize(), expected)
    np.testing.assert_array_equal(quantized.zero_points, zeros)
    assert quantized.offsets is None


@pytest.mark.parametrize("scheme", ["mxfp4", "nvfp4", "int4", "affine3"])
def test_importance_lowers_the_weighted_error(scheme):
    x = weights(600, 512, torch.float32)
    importance = torch.rand(512, generator=torch.Generator().manual_seed(1)) ** 8

    def error(**options):
        return (importance * (nc.quantize(x, scheme, **options).dequantize() - x) ** 2).sum()

    assert error(importance=importance) < 0.95 * error(scale_rule="search")
    assert error(importance=torch.ones(512)) == error(scale_rule="search")
    assert error(importance=importance, threads=1) == error(importance=importance)
