"""What a kernel writer needs around a block format: other axes, parts, distances and training."""

import pickle

import ml_dtypes
import numpy as np
import pytest
import torch

import narrowcast as nc

SCHEMES = [
    *("mxfp8", "mxfp8-e5m2", "mxfp6", "mxfp6-e3m2", "mxfp4", "mxint8", "nvfp4", "fp8"),
    *("fp8-tensor", "fp8-block", "int4", "int8", "nf4"),
    *(f"affine{bits}" for bits in (2, 3, 4, 5, 6, 8)),
]
X = np.random.default_rng(0).standard_normal((2, 128, 136), np.float32)
LARGEST = np.iinfo(np.int64).max


def same(a, b):
    a, b = np.asarray(a), np.asarray(b)
    assert (a.dtype, a.shape) == (b.dtype, b.shape)
    assert a.tobytes() == b.tobytes()


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_other_axis_is_the_transpose(scheme):
    across, down = nc.quantize(X, scheme), nc.quantize(X.swapaxes(1, 2), scheme, axis=1)
    assert (down.axis, down.shape) == (-2, (2, 136, 128))
    same(down.packed, across.packed)
    same(down.elements, across.elements.swapaxes(1, 2))
    same(down.dequantize(), across.dequantize().swapaxes(1, 2))
    if scheme != "fp8-tensor":
        same(down.scales, across.scales.swapaxes(1, 2))


def test_a_large_stack_is_transposed_in_strips():
    x = np.random.default_rng(0).standard_normal((2, 1001, 300), np.float32)
    down = nc.quantize(x, "int8", axis=-2)
    across = nc.quantize(np.ascontiguousarray(x.swapaxes(1, 2)), "int8")
    same(down.packed, across.packed)
    same(down.dequantize(), across.dequantize().swapaxes(1, 2))


@pytest.mark.parametrize("axis", [-1, -2])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_quantized_array_is_rebuilt_from_its_parts(scheme, axis):
    q = nc.quantize(X[0], scheme, axis=axis)
    rest = {
        name: getattr(q, name) for name in ["tensor_scale", "offsets", "axis", "block", "shape"]
    }
    for elements in q.elements, q.packed:
        rebuilt = nc.Quantized.from_parts(scheme, elements, q.scales, **rest)
        same(rebuilt.packed, q.packed)
        same(pickle.loads(pickle.dumps(rebuilt)).dequantize(), q.dequantize())


@pytest.mark.parametrize(
    ("scheme", "bits"), [("nf4", 4), ("int4", 4), *((f"affine{n}", n) for n in range(2, 7))]
)
def test_bytes_are_codes_or_packed_and_never_misread(scheme, bits):
    def rebuilt(q, elements):
        return nc.Quantized.from_parts(scheme, elements, q.scales, offsets=q.offsets)

    q = nc.quantize(X[0], scheme)
    for elements in q.elements.view(np.uint8), q.packed.reshape(128, -1):
        same(rebuilt(q, elements).packed, q.packed)
    # Packed, these bytes would still lie in one block.
    q = nc.quantize(X[0, :, : 8 * bits], scheme)
    with pytest.raises(ValueError, match="give shape"):
        rebuilt(q, q.elements.view(np.uint8))


@pytest.mark.parametrize("rows", [1, 2])
def test_a_row_with_an_e8m0_scale_does_not_depend_on_the_others(rows):
    x = np.float32([[np.nan, 1], [1, 1]])[:rows]
    values = nc.quantize(x, "fp8", scale_dtype="e8m0").dequantize()
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1, 1]][:rows])


@pytest.mark.parametrize(
    ("scheme", "options", "block"),
    [
        ("nvfp4", {}, 16),
        ("nvfp4", {"block": (8, 4)}, (8, 4)),
        ("nvfp4", {"block": (1, 4)}, (1, 4)),
        ("int4", {}, 128),
        ("nf4", {}, 64),
        # Its scales have the shape of those of the default, 64.
        ("nf4", {"group_size": 100}, 100),
        ("affine3", {"group_size": 32}, 32),
        ("int8", {}, None),
        ("fp8-tensor", {}, None),
        ("fp8-block", {}, (128, 128)),
    ],
)
def test_the_parts_that_save_names_rebuild_it(scheme, options, block, tmp_path):
    q = nc.quantize(X[0], scheme, axis=-2, **options)
    assert q.block == block
    named = {name: getattr(q, name) for name in ("packed", "scales", "offsets", "tensor_scale")}
    nc.save(tmp_path / "q.safetensors", {k: v for k, v in named.items() if v is not None})
    loaded = nc.load(tmp_path / "q.safetensors")
    rebuilt = nc.Quantized.from_parts(
        scheme, loaded.pop("packed"), **loaded, axis=q.axis, block=q.block, shape=q.shape
    )
    same(rebuilt.dequantize(), q.dequantize())


def test_tiles_and_given_scales_follow_the_definition():
    x = X[0, :32, :48]
    q = nc.quantize(x, "nvfp4", block=(16, 16), tensor_scale=2**-9, smallest_scale=256)
    maxima = np.abs(x).reshape(2, 16, 3, 16).max((1, 3))
    scales = np.maximum(maxima / 6 * 2**9, 256).astype(ml_dtypes.float8_e4m3fn)
    same(q.scales, scales)
    steps = scales.astype(np.float32).repeat(16, 0).repeat(16, 1) / 2**9
    same(q.elements, (x / steps).astype(ml_dtypes.float4_e2m1fn))
    same(q.operand()[1], nc.swizzle(scales.repeat(16, 0)))


def test_the_right_operand_is_column_major():
    b = torch.from_numpy(X[0, :, :48])
    elements, scales = nc.quantize(b, "mxfp4", axis=-2).operand()
    assert (elements.shape, elements.stride(), scales.shape) == ((64, 48), (1, 64), (512,))
    same(elements.T.view(torch.uint8), nc.quantize(b.T, "mxfp4").packed.reshape(48, 64))
    grid = nc.quantize(b.T, "mxfp4").scales.view(torch.uint8)
    same(scales.view(torch.uint8), nc.swizzle(grid))
    same(nc.swizzle(grid.T, axis=-2), nc.swizzle(grid))
    same(nc.unswizzle(nc.swizzle(grid), (4, 48), axis=-2), grid.T)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "int4"])
def test_ulp_distance_counts_the_values_between(name):
    codes = np.arange(16 if name == "int4" else 256, dtype=np.uint8)
    values = codes.view(getattr(ml_dtypes, name))
    exact = values.astype(np.float64)
    ranks, is_nan = np.searchsorted(np.unique(exact), exact), np.isnan(exact)
    expected = np.where(is_nan[:, None] != is_nan, LARGEST, np.abs(ranks[:, None] - ranks))
    same(nc.ulp_distance(*np.broadcast_arrays(values[:, None], values)), expected)


def test_ulp_distance_of_wide_types():
    x = torch.tensor([1.0, -0.0, 3e38])
    above = torch.nextafter(x, torch.tensor(np.inf))
    assert nc.ulp_distance(x, above).tolist() == [1, 1, 1]
    assert nc.ulp_distance([-np.inf, 1.0], [np.inf, 2.0]).tolist() == [LARGEST, 2**52]
    assert nc.ulp_distance(np.float32([1]), np.float32([2]), source="tf32").tolist() == [2**10]


def test_cast_takes_and_gives_torchs_fp4():
    pairs = nc.cast(torch.tensor([[0.4, -6, 1, 3]]), torch.float4_e2m1fn_x2)
    assert pairs.dtype == torch.float4_e2m1fn_x2
    assert pairs.view(torch.uint8).tolist() == [[0xF1, 0x52]]
    assert nc.cast(pairs, torch.bfloat16).tolist() == [[0.5, -6, 1, 3]]


def test_data_types_have_tvms_defaults():
    assert (str(nc.DataType.int(32)), str(nc.DataType.handle())) == ("int32", "handle")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("compiled", [False, True])
def test_fake_quantize_passes_the_gradient_straight_through(dtype, compiled):
    torch.compiler.reset()
    x = torch.from_numpy(X[0, :8, :64]).to(dtype).T.requires_grad_()
    custom = nc.Format(2, 2, 1, "none")

    def three_ways(x):
        return (
            nc.fake_quantize(x, torch.float8_e5m2),
            nc.fake_quantize(x, custom, rounding="stochastic", seed=2**63 + 5),
            nc.fake_quantize(x, "nvfp4", axis=-2, scale_rule="search"),
        )

    run = torch.compile(three_ways, backend="aot_eager", fullgraph=True) if compiled else three_ways
    expected = (
        nc.round(x, "float8_e5m2"),
        nc.round(x, custom, rounding="stochastic", seed=2**63 + 5),
        nc.quantize(x, "nvfp4", axis=-2, scale_rule="search").dequantize(dtype),
    )
    results = run(x)
    torch.testing.assert_close(results, expected, rtol=0, atol=0)
    upstream = torch.arange(512, dtype=dtype).reshape(64, 8) % 16
    sum((result * upstream).sum() for result in results).backward()
    assert x.grad.equal(3 * upstream)


def test_a_changing_seed_compiles_twice_at_most():
    torch.compiler.reset()
    x, graphs = torch.from_numpy(X[0]), []

    def noisy(x, seed):
        return nc.fake_quantize(x, ml_dtypes.float4_e2m1fn, rounding="stochastic", seed=seed)

    compiled = torch.compile(noisy, backend=lambda g, _: graphs.append(g) or g, fullgraph=True)
    for seed in range(2, 14):
        same(compiled(x, seed), nc.round(x, "e2m1", rounding="stochastic", seed=seed))
    assert len(graphs) <= 2


@pytest.mark.parametrize("scheme", ["int4", "int8"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_fake_quantize_keeps_the_lowest_value_finite(dtype, scheme):
    lowest = torch.finfo(dtype).min
    result = nc.fake_quantize(
        torch.tensor([lowest, 1], dtype=dtype), scheme, rounding="toward-negative"
    )
    assert result.tolist() == [lowest, 0]


def test_fake_quantize_of_an_array():
    same(nc.fake_quantize(X, "e5m2"), X.astype(ml_dtypes.float8_e5m2).astype(np.float32))
    halves = X.astype(np.float16)
    same(nc.fake_quantize(halves, "nf4"), nc.quantize(halves, "nf4").dequantize("float16"))


def parts(scheme="mxfp8", **changes):
    q = nc.quantize(X[0], scheme)
    given = {"elements": q.elements, "scales": q.scales, "offsets": q.offsets}
    return nc.Quantized.from_parts(scheme, **(given | {"tensor_scale": q.tensor_scale} | changes))


def quantize(scheme="int4", **options):
    return nc.quantize(X[0], scheme, **options)


BYTES = np.zeros((128, 5), np.uint8)
RIGHT_OPERAND = nc.quantize(torch.from_numpy(X[0]), "mxfp4", axis=-2).operand()[0]
RIGHT_VECTOR = nc.quantize(torch.ones(64, 1), "mxfp4", axis=-2).operand()[0]
MISTAKES = [
    (lambda: nc.quantize(X, "int4", axis=0), ValueError, "last two axes"),
    (lambda: nc.quantize(X[0, 0], "int4", axis=-2), ValueError, "last two axes"),
    (lambda: quantize(axis="last"), TypeError, "integer"),
    (lambda: quantize(block=0), ValueError, "empty"),
    (lambda: quantize(block=-4), ValueError, "block"),
    (lambda: quantize(block=(1, 2, 3)), ValueError, "rows, columns"),
    (lambda: quantize(block=32, group_size=32), ValueError, "not both"),
    (lambda: quantize(tensor_scale=1.0), ValueError, "tensor scale"),
    (lambda: quantize("nvfp4", tensor_scale=-1.0), ValueError, "tensor scale"),
    (lambda: quantize("nvfp4", tensor_scale=[1, 2]), TypeError, "one number"),
    (lambda: quantize(smallest_scale=np.nan), ValueError, "smallest scale"),
    (lambda: quantize("mxfp4", scale_dtype="bfloat16"), TypeError, "scales of mxfp4"),
    (lambda: quantize(importance=np.ones(128)), ValueError, "136 values"),
    (lambda: quantize(importance=-np.ones(136)), ValueError, "negative"),
    (lambda: quantize(importance=np.ones(136), scale_rule="max"), ValueError, "search"),
    (lambda: quantize("nf4", importance=np.ones(136)), ValueError, "rule"),
    (lambda: quantize("fp8-tensor", importance=np.ones(136)), ValueError, "rule"),
    (lambda: nc.quantize(np.float32([-3e38, 3e38]), "affine4"), ValueError, "range"),
    (lambda: nc.quantize([1e5], "nf4", scale_dtype="float16"), ValueError, "beyond float16"),
    (lambda: nc.quantize([-1e5, 0], "affine4", scale_dtype="float16"), ValueError, "beyond"),
    (lambda: parts(elements=X[0]), TypeError, "float8_e4m3fn"),
    (lambda: parts(scales=BYTES[:, :4]), ValueError, r"need \(128, 5\)"),
    (lambda: parts(scales=nc.swizzle(BYTES)), ValueError, "unswizzle"),
    (lambda: parts(scales=BYTES.astype(np.float32)), TypeError, "scales of mxfp8"),
    (lambda: parts(offsets=BYTES), ValueError, "no offsets"),
    (lambda: parts(shape=(136, 128)), ValueError, "shape"),
    (lambda: parts("nvfp4", tensor_scale=None), ValueError, "tensor scale"),
    (lambda: parts("affine4", offsets=None), ValueError, "offsets or zero_points"),
    (lambda: parts("affine4", offsets=np.zeros((128, 3))), TypeError, "float32"),
    (lambda: parts("mxfp6", elements=BYTES), ValueError, "whole number"),
    (lambda: quantize().operand(), ValueError, "an operand is mxfp8"),
    (lambda: quantize("mxfp8").operand(), ValueError, "whole blocks of 32"),
    (lambda: nc.quantize(X, "fp8").operand(), ValueError, "a matrix"),
    (lambda: nc.swizzle(X[0]), TypeError, "one-byte"),
    (lambda: nc.swizzle(BYTES[0]), ValueError, "a matrix"),
    (lambda: nc.unswizzle(BYTES, (128, 5)), ValueError, "1024 bytes"),
    (lambda: nc.unswizzle(BYTES, (2**64, 5)), ValueError, "range|large"),
    (lambda: nc.ulp_distance(X, X.astype(np.float16)), TypeError, "cast one"),
    (lambda: nc.ulp_distance(X, X[0]), ValueError, "shape"),
    (lambda: nc.cast(torch.ones(3), torch.float4_e2m1fn_x2), ValueError, "even"),
    (lambda: nc.fake_quantize(torch.ones(3), "e4m3", block=2), ValueError, "for schemes"),
    (lambda: nc.fake_quantize(X, "mxfp5", block=2), ValueError, "mxfp5.*unknown"),
    (lambda: nc.fake_quantize(torch.ones(3), "fp9"), ValueError, "fp9"),
    (lambda: nc.fake_quantize(torch.ones(3), "int4", axis="last"), TypeError, "integer"),
    (lambda: nc.fake_quantize(torch.ones(3), "int4", block=2.5), TypeError, "integer"),
    (lambda: nc.fake_quantize(torch.ones(3), "int4", seed=-1), ValueError, "seed"),
    (lambda: nc.fake_quantize(torch.ones(3), "int4", scale_rule=3), TypeError, "string"),
    (lambda: nc.fake_quantize(X, "e4m3", axis=None), ValueError, "axis is for schemes"),
    (lambda: nc.fake_quantize(X, "e4m3", seed=None), TypeError, "integer"),
    (lambda: nc.cast(RIGHT_VECTOR, "float32"), ValueError, "transpose"),
    (lambda: nc.save("unwritten.safetensors", {"w": RIGHT_OPERAND}), ValueError, "transpose"),
    (lambda: nc.save("unwritten.safetensors", {"w": quantize()}), TypeError, "from_parts"),
]


@pytest.mark.parametrize(("call", "error", "cause"), MISTAKES)
def test_a_mistake_raises_with_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
