"""`nc.ggml`, held against the decoders and encoders of the `gguf` package."""

import gguf
import ml_dtypes
import numpy as np
import pytest
import torch
from gguf_models import sqnr

import narrowcast as nc

# The SQNR in dB that each type must reach on normal values. Each bit is worth about 6.
LEAST_SQNR = {
    "q4_0": 21,
    "q4_1": 22,
    "q5_0": 27,
    "q5_1": 28,
    "q8_0": 45,
    "q2_k": 10,
    "q3_k": 16,
    "q4_k": 22,
    "q5_k": 28,
    "q6_k": 34,
    "iq4_nl": 22,
    "iq4_xs": 22,
    "mxfp4": 18,
    "nvfp4": 20,
}
every_type = pytest.mark.parametrize("name", LEAST_SQNR)

VALUES = np.random.default_rng(0).standard_normal((2, 16, 512), np.float32)


def type_of(name):
    return gguf.GGMLQuantizationType[name.upper()]


def decoded_by_gguf(data, name):
    with np.errstate(all="ignore"):
        return gguf.dequantize(data, type_of(name))


def assert_same_bits(actual, expected):
    """A NaN's sign and payload depend on the processor."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    codes = [np.where(np.isnan(x), 1, x.view(f"u{x.itemsize}")) for x in (actual, expected)]
    np.testing.assert_array_equal(*codes)


@every_type
def test_random_bytes_decode_as_in_gguf(name):
    shape = gguf.quant_shape_to_byte_shape((3, 200, 512), type_of(name))
    data = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    expected = decoded_by_gguf(data, name)
    for threads in 1, 2:
        assert_same_bits(nc.ggml.dequantize(data, name, threads=threads), expected)
    for dtype in ml_dtypes.bfloat16, np.float16, np.float64:
        with np.errstate(all="ignore"):
            assert_same_bits(nc.ggml.dequantize(data[0], name, dtype), expected[0].astype(dtype))


@every_type
def test_gguf_decodes_our_blocks_to_the_values(name):
    data = nc.ggml.quantize(VALUES, name.upper())
    assert data.dtype == np.uint8
    assert data.shape == gguf.quant_shape_to_byte_shape(VALUES.shape, type_of(name))
    restored = decoded_by_gguf(data, name)
    assert_same_bits(nc.ggml.dequantize(data, name), restored)
    assert sqnr(VALUES, restored) > LEAST_SQNR[name]


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4"])
def test_the_error_is_no_larger_than_ggufs(name):
    theirs = decoded_by_gguf(gguf.quantize(VALUES, type_of(name)), name)
    ours = decoded_by_gguf(nc.ggml.quantize(VALUES, name), name)
    assert sqnr(VALUES, ours) >= sqnr(VALUES, theirs)


@pytest.mark.parametrize("name", sorted(LEAST_SQNR.keys() - {"q8_0"}))
def test_importance_lowers_the_error_that_it_weighs(name):
    importance = np.where(np.arange(512) % 16 == 3, 100.0, 1.0)
    plain, weighted = (
        (importance * (VALUES - decoded_by_gguf(data, name)) ** 2).sum()
        for data in (nc.ggml.quantize(VALUES, name, importance=each) for each in [None, importance])
    )
    assert weighted < 0.98 * plain


@every_type
@pytest.mark.parametrize("has_importance", [False, True])
def test_threads_and_pieces_give_the_bytes_of_single_rows(name, has_importance):
    """The rows do not divide a piece, and there are more than two threads' first one."""
    random = np.random.default_rng(2)
    rows = random.standard_normal((7, 768), np.float32)
    importance = random.random(768) if has_importance else None
    alone = np.stack([nc.ggml.quantize(row, name, importance=importance) for row in rows])
    for threads in 1, 2:
        data = nc.ggml.quantize(
            np.tile(rows, (100, 1)), name, importance=importance, threads=threads
        )
        np.testing.assert_array_equal(data, np.tile(alone, (100, 1)))


def test_any_input():
    whole = (8 * VALUES[0]).astype(np.int8).astype(np.float32)
    expected = nc.ggml.quantize(whole, "q4_k")
    dtypes = [np.float16, ml_dtypes.bfloat16, np.float64, np.int8, ">f4"]
    unaligned = np.frombuffer(b"\0" + whole.tobytes(), np.float32, offset=1).reshape(whole.shape)
    for x in [*map(whole.astype, dtypes), np.asfortranarray(whole), unaligned, whole.tolist()]:
        np.testing.assert_array_equal(nc.ggml.quantize(x, "q4_k"), expected)


def test_tensors_bytes_and_out():
    data = nc.ggml.quantize(torch.from_numpy(VALUES[0]).requires_grad_(), "q6_k")
    assert data.dtype == torch.uint8
    expected = decoded_by_gguf(data.numpy(), "q6_k")
    restored = nc.ggml.dequantize(data, "q6_k", torch.bfloat16)
    assert torch.equal(restored, torch.from_numpy(expected).bfloat16())
    assert_same_bits(nc.ggml.dequantize(data.numpy().tobytes(), "q6_k"), expected.ravel())
    assert_same_bits(nc.ggml.dequantize(data.numpy()[::-2], "q6_k"), expected[::-2])
    for out in np.empty((16, 512), np.float32), np.empty((512, 16), np.float32).T:
        assert nc.ggml.dequantize(data, "q6_k", out=out) is out
        assert_same_bits(out, expected)


@pytest.mark.parametrize(("shape", "byte_shape"), [((0, 256), (0, 144)), ((3, 0), (3, 0))])
def test_nothing(shape, byte_shape):
    for importance in None, np.ones(shape[1]):
        data = nc.ggml.quantize(np.empty(shape), "q4_k", importance=importance)
        assert data.shape == byte_shape
    assert nc.ggml.dequantize(data, "q4_k").shape == shape


def late(value):
    """In another piece than the first."""
    x = np.ones(1 << 20, np.float32)
    x[-5] = value
    return x


ROW = np.ones(32, np.float32)


@pytest.mark.parametrize(
    ("x", "options", "kind", "cause"),
    [
        (ROW, {"to": "q4_k_m"}, ValueError, "none of the block types .*q4_k"),
        (ROW, {"to": "iq2_xs"}, ValueError, "none of the block types"),
        (ROW, {"to": "f16"}, ValueError, "none of the block types"),
        (ROW, {"to": None}, TypeError, "str"),
        (np.ones((8, 32)), {"to": "q4_k"}, ValueError, r"blocks of 256 values.*\(8, 32\)"),
        (1.0, {}, ValueError, "whole blocks"),
        (ROW.astype(complex), {}, TypeError, "the input holds"),
        (late(np.nan), {}, ValueError, f"index {(1 << 20) - 5} is NaN"),
        (late(-np.inf), {"threads": 1}, ValueError, f"index {(1 << 20) - 5} is NaN or infinite"),
        (np.full(32, 1e300), {}, ValueError, "beyond the range of float32"),
        (ROW, {"importance": ROW[1:]}, ValueError, "importance has shape"),
        (ROW, {"importance": -ROW}, ValueError, "negative"),
        (ROW, {"importance": ROW * np.nan}, ValueError, "finite"),
        (ROW, {"threads": 0}, ValueError, "threads"),
    ],
)
def test_quantize_refuses(x, options, kind, cause):
    with pytest.raises(kind, match=cause):
        nc.ggml.quantize(x, **{"to": "q4_0"} | options)


@pytest.mark.parametrize(
    ("data", "options", "kind", "cause"),
    [
        (bytes(19), {}, ValueError, "blocks of 18 bytes"),
        (np.zeros((2, 9), np.uint8), {}, ValueError, "blocks of 18 bytes"),
        (np.zeros(18, np.float32), {}, TypeError, "uint8"),
        (bytes(18), {"dtype": "float7"}, ValueError, "unknown"),
        (bytes(18), {"out": np.empty(31, np.float32)}, ValueError, "shape"),
        (bytes(18), {"out": np.empty(32, np.float16)}, TypeError, "dtype"),
        (ROW.view(np.uint8)[:18], {"out": ROW}, ValueError, "overlaps"),
    ],
)
def test_dequantize_refuses(data, options, kind, cause):
    with pytest.raises(kind, match=cause):
        nc.ggml.dequantize(data, "q4_0", **options)
