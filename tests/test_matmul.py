"""`matmul`: exact sums, the order outside the unit, shapes, and refusals."""

import pickle
import signal
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import torch
from matrices import bits, edge_addends, edge_rows

import narrowcast as nc

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def integers(*shape):
    """Every unit sums their products exactly."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float16)


def nearest(number, dtype):
    """A fraction's nearest even neighbour."""
    info = np.finfo(dtype)
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    exponent -= abs(number) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    magnitude = round(abs(number) / step) * step
    return dtype(
        (np.inf if magnitude > float(info.max) else float(magnitude)) * (-1) ** (number < 0)
    )


def rational_product(a, b, c):
    """`c + a @ b.T`, for operands that float64 holds."""
    result = np.empty_like(c)
    for (i, j), addend in np.ndenumerate(c):
        pairs = [*zip(a[i].tolist(), b[j].tolist(), strict=True), (float(addend), 1.0)]
        specials = [x * y for x, y in pairs if not np.isfinite([x, y]).all()]
        if specials:
            result[i, j] = sum(specials)
        else:
            result[i, j] = nearest(sum(Fraction(x) * Fraction(y) for x, y in pairs), c.dtype.type)
    bits(result)[np.isnan(result)] = np.iinfo(f"i{c.itemsize}").max
    return result


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(bits(actual), bits(expected))


@pytest.mark.parametrize("accumulator", [np.float32, np.float16])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, BF16, np.float16, FP8])
def test_exact_equals_rational_arithmetic(dtype, accumulator):
    rng = np.random.default_rng(0)
    a, b = (edge_rows(rng, dtype, rows, 12) for rows in (30, 35))
    c = edge_addends(rng, accumulator, a, b)
    actual = nc.matmul(a, b.T, c=c, chip="exact", accumulator=accumulator)
    assert_same(actual, rational_product(a.astype(float), b.astype(float), c))


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([1, 2**-24], 1),
        ([1, 2**-24, 2**-1000], 1 + 2**-23),
        ([-(2**-1000), 1, 3 * 2**-24], 1 + 2**-23),
        ([2.0**1000, 3, -(2.0**1000)], 3),
        ([2.0**1023, 2.0**1023, -np.inf], -np.inf),
        ([2.0**128, -(2.0**103), -1], 2.0**128 - 2.0**104),
        ([2**-150, 2**-1074], 2**-149),
    ],
)
def test_exact_lets_the_smallest_term_decide(terms, expected):
    assert nc.matmul(np.float64(terms), np.ones(len(terms), np.int8), chip="exact") == expected


@pytest.mark.parametrize("scheme", nc._native.scheme_names())
def test_exact_takes_every_scheme(scheme):
    a = nc.quantize(normal(3, 135), scheme)
    b = nc.quantize(normal(135, 4), scheme, axis=-2)

    def values(q):
        """Elements times scales need more than float32, in which `dequantize` works."""
        if q.offsets is not None or scheme.startswith("mx"):
            return q.dequantize().astype(float)
        ones = np.ones_like(q.scales)
        parts = {"axis": q.axis, "tensor_scale": q.tensor_scale and 1}
        elements = nc.Quantized.from_parts(scheme, q.elements, ones, **parts).dequantize()
        scales = q.scales.astype(float) * (q.tensor_scale or 1)
        length = {"nvfp4": 16, "nf4": 64, "int4": 128, "fp8-block": 128}.get(scheme)
        if length:
            scales = np.take(scales, np.arange(135) // length, q.axis)
        return elements * scales

    expected = rational_product(values(a), values(b).T, np.zeros((3, 4), np.float32))
    assert_same(nc.matmul(a, b, chip="exact"), expected)


def test_exact_takes_zero_points():
    parts = np.uint8([[0, 3, 15, 7]]), np.float32([[0.25]])
    a = nc.Quantized.from_parts("affine4", *parts, zero_points=np.float32([[8]]), shape=(1, 4))
    assert nc.matmul(a, np.int8([1, 2, 3, 4]), chip="exact") == (-8 - 10 + 21 - 4) / 4


@pytest.mark.parametrize("accumulator", [np.float32, np.float16])
@pytest.mark.parametrize(("promote_every", "split_k"), [(128, 1), (None, 3), (96, 2)])
def test_parts_and_ranges_are_added_in_float32(promote_every, split_k, accumulator):
    a, b, c = (
        normal(9, 768, dtype=FP8),
        normal(768, 20, dtype=FP8),
        normal(9, 20, dtype=accumulator),
    )
    options = {"chip": "h100", "accumulator": accumulator}
    total = c.astype(np.float32)
    for ks in np.split(np.arange(768), split_k):
        length = promote_every or len(ks)
        parts = [nc.matmul(a[:, part], b[part], **options) for part in ks.reshape(-1, length)]
        total += sum(part.astype(np.float32) for part in parts)
    actual = nc.matmul(a, b, c=c, promote_every=promote_every, split_k=split_k, **options)
    assert_same(actual, total.astype(accumulator))
    assert (actual != nc.matmul(a, b, c=c, **options)).any()


def fma(x, y, z):
    def one(*numbers):
        x, y, z = map(Fraction, map(float, numbers))
        return nearest(x * y + z, np.float32)

    return np.vectorize(one, [np.float32])(x, y, z)


def test_block_scales_multiply_each_part():
    a = nc.quantize(normal(3, 300), "fp8", block=128)
    b = nc.quantize(normal(300, 130), "fp8-block", axis=-2)
    total = np.zeros((3, 130), np.float32)
    for index in range(3):
        ks = slice(128 * index, 128 * index + 128)
        scale = a.scales[:, index, None] * b.scales[index, np.arange(130) // 128]
        total = fma(scale, nc.matmul(a.elements[:, ks], b.elements[ks], chip="h100"), total)
    assert_same(nc.matmul(a, b, chip="h100"), total)


def test_row_and_tensor_scales_multiply_the_sum():
    a = nc.quantize(normal(5, 256), "fp8")
    b = nc.quantize(normal(256, 7), "fp8-tensor", axis=-2)
    options, c = {"chip": "h100", "promote_every": 64}, normal(5, 7)
    unscaled = nc.matmul(a.elements, b.elements, **options)
    assert_same(nc.matmul(a, b, c=c, **options), fma(a.scales * b.scales, unscaled, c))


def test_the_tensor_scales_of_nvfp4_multiply_the_sum():
    a, b = nc.quantize(normal(5, 128), "nvfp4"), nc.quantize(normal(128, 7), "nvfp4", axis=-2)
    plain = [
        nc.Quantized.from_parts("nvfp4", q.elements, q.scales, tensor_scale=1, axis=q.axis)
        for q in (a, b)
    ]
    scale = np.float32(a.tensor_scale) * np.float32(b.tensor_scale)
    assert_same(nc.matmul(a, b, chip="b200"), scale * nc.matmul(*plain, chip="b200"))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((4, 1, 3, 17), (2, 17, 6)),
        ((900, 3, 40), (900, 40, 5)),
        ((2, 70, 50), (50, 1100)),
        ((40, 20000), (20000, 150)),
        ((3, 0), (0, 4)),
        ((0, 3), (3, 4)),
        ((2, 3), (3, 0)),
        ((0, 2, 3), (3, 4)),
    ],
)
def test_shapes_are_numpys(a, b, threads):
    a, b = integers(*a), integers(*b)
    expected = np.asarray(a.astype(np.float32) @ b.astype(np.float32) + np.float32(2))
    for chip in "a100", "exact":
        assert_same(nc.matmul(a, b, c=2, chip=chip, threads=threads), expected)


@pytest.mark.parametrize("scheme", ["mxfp4", "mxfp6", "mxfp8"])
def test_a_batch_of_quantized_matrices_with_ragged_rows(scheme):
    a, b = integers(3, 5, 77), integers(3, 77, 3)
    actual = nc.matmul(nc.quantize(a, scheme), nc.quantize(b, scheme, axis=-2), chip="sm_120")
    assert_same(actual, a.astype(np.float32) @ b.astype(np.float32))


def test_quantized_vectors_and_empty_sums():
    vector = nc.quantize(np.float32([1, 2, 3]), "mxfp8")
    assert nc.matmul(vector, vector, chip="b200") == 14
    a, b = nc.quantize(np.ones((2, 0)), "mxfp8"), nc.quantize(np.ones((0, 3)), "mxfp8", axis=-2)
    assert nc.matmul(a, b, c=5, chip="b200").tolist() == [[5] * 3] * 2


def test_strides_byte_order_and_alignment_do_not_matter():
    a, b = normal(6, 40, dtype=np.float16), normal(40, 9, dtype=np.float16)
    expected = nc.matmul(a, b, chip="h100")
    shifted = np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)
    for other in shifted, a.astype(">f2"), np.asfortranarray(a), a.repeat(2, 1)[:, ::2]:
        assert_same(nc.matmul(other, np.asfortranarray(b), chip="h100"), expected)


def test_tensors_give_a_tensor():
    a = torch.arange(6.0).reshape(2, 3).bfloat16()
    result = nc.matmul(a, a.T, c=torch.ones(2), chip="mi300", accumulator=torch.float32)
    assert torch.equal(result, (a @ a.T).float() + 1)


def test_float32_is_tf32_to_a_chip():
    x = np.float32([1 + 2**-11 + 2**-12])
    assert nc.matmul(x, np.float32([1]), chip="h100") == 1
    assert nc.matmul(x, np.float32([1]), chip="exact") == x


def test_ctrl_c_stops_a_product():
    """After a call that does not look for signals, Python runs their handler only once."""
    a, looks = np.ones((2048, 2048), BF16), Counter()

    def handler(_, frame):
        if frame.f_code.co_name == "matmul":
            looks[frame.f_lasti] += 1
            if looks[frame.f_lasti] == 3:
                raise KeyboardInterrupt

    previous = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    try:
        with pytest.raises(KeyboardInterrupt):
            nc.matmul(a, a.T, chip="mi100", threads=1)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_long_dot_product_needs_little_memory():
    """Decoded whole, its operands would take a gigabyte."""
    script = """
import resource, numpy as np, narrowcast as nc
a = np.ones(1 << 23, np.float16)
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (100 << 20),) * 2)
assert [nc.matmul(a, a, chip=chip, threads=1) for chip in ("h100", "exact")] == [a.size] * 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_blocks_of_two_lengths_promote_at_their_common_divisor():
    a = nc.quantize(normal(3, 192), "fp8", block=96)
    b = nc.quantize(normal(192, 4), "fp8", block=64, axis=-2)
    assert_same(nc.matmul(a, b, chip="h100"), nc.matmul(a, b, chip="h100", promote_every=32))


X = np.ones((2, 256), FP8)
MX = nc.quantize(np.ones(256), "mxfp8")


@pytest.mark.parametrize(
    ("a", "b", "options", "error", "message"),
    [
        (X, X, {}, ValueError, r"\(2, 256\).*\[..., M, K\] and \[..., K, N\]"),
        (X[0, 0], X, {}, ValueError, "a is a scalar"),
        (np.ones((2, 1, 1)), np.ones((3, 1, 1)), {}, ValueError, "must broadcast"),
        (X, X.T, {"c": [1, 2, 3]}, ValueError, r"result's \(2, 2\)"),
        (X, X.T, {"chip": "h101"}, ValueError, "the chips are v100, .*gfx942"),
        (X, X.T, {"chip": "a100"}, TypeError, "one of: float16; bfloat16; tf32, given as float32"),
        (X, X.T.astype(BF16), {}, TypeError, "float8_e4m3fn or float8_e5m2"),
        ([1.0], [1.0], {}, TypeError, "cannot multiply float64 by float64"),
        ([1], [1], {"chip": "exact"}, TypeError, "integers of up to 32 bits"),
        ([1j], [1j], {}, TypeError, "complex"),
        (X, X.T, {"instruction": "wmma"}, TypeError, "wmma on h100 cannot"),
        (X, X.T, {"instruction": "mfma"}, ValueError, "only of wgmma, mma, wmma"),
        (X, X.T, {"instruction": "hmma"}, ValueError, "the instructions are wmma"),
        (X, X.T, {"instruction": "mma", "chip": "exact"}, ValueError, "no instructions"),
        (X, X.T, {"accumulator": "bf16"}, TypeError, "float32 or float16"),
        (MX, MX, {"accumulator": "f16", "chip": "b200"}, TypeError, "in float32 only"),
        (MX, MX, {}, TypeError, r"h100 cannot multiply .* scale for each 32"),
        (MX, X.T, {"chip": "b200"}, TypeError, "Both must be one of"),
        (X, nc.quantize(X.T, "fp8"), {}, ValueError, "with axis=-2, or .*from_parts"),
        (X, X.T, {"chip": None}, TypeError, "chip must be a name"),
        (X, X.T, {"instruction": 1}, TypeError, "instruction must be a name"),
        (X, X.T, {"promote_every": 128.0}, TypeError, "promote_every must be an integer"),
        (nc.quantize(X, "fp8", block=48), X.T, {}, ValueError, "a multiple of 32"),
        (nc.quantize(X, "fp8", block=64), X.T, {"promote_every": 96}, ValueError, "divide 64"),
        (nc.quantize(X, "fp8", block=128), X.T, {"split_k": 4}, ValueError, "multiples of 128"),
        (X, X.T, {"promote_every": 48}, ValueError, "a multiple of 32"),
        (X[:0], X.T, {"promote_every": 0}, ValueError, "at least 1"),
        (X, X.T, {"promote_every": -1}, ValueError, "promote_every is out of range"),
        (X, X.T, {"split_k": 0}, ValueError, "at least 1"),
        (X, X.T, {"split_k": 16}, ValueError, "equal multiples of 32"),
        (X, X.T, {"split_k": 2**70}, ValueError, "split_k is out of range"),
        (X, X.T, {"threads": 0}, ValueError, "threads"),
    ],
)
def test_a_refusal_says_what_would_work(a, b, options, error, message):
    with pytest.raises(error, match=message):
        nc.matmul(a, b, **{"chip": "h100"} | options)


def test_the_largest_options_are_harmless():
    assert nc.matmul(X[0], X[0], chip="h100", promote_every=2 * (sys.maxsize - 15)) == 256
    assert nc.matmul(X[0, :0], X[0, :0], chip="h100", c=3, split_k=sys.maxsize) == 3


def test_the_units_are_distinct_values():
    units = nc.matrix_units()
    assert len(set(units)) == len(units)
    assert pickle.loads(pickle.dumps(units)) == units
