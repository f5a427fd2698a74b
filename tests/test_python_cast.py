"""The values that `cast`, `round`, `pack` and `unpack` give."""

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
import torch
from gfloat import RoundMode

import narrowcast as nc

FLOATS = ["float16", "bfloat16", *(name for name in ml_dtypes.__all__ if name.startswith("float"))]
MODES = {
    "ties-to-even": RoundMode.TiesToEven,
    "ties-to-away": RoundMode.TiesToAway,
    "toward-zero": RoundMode.TowardZero,
    "toward-positive": RoundMode.TowardPositive,
    "toward-negative": RoundMode.TowardNegative,
}
GFLOAT = {
    "float16": gfloat.formats.format_info_binary16,
    "bfloat16": gfloat.formats.format_info_bfloat16,
    "float8_e4m3fn": gfloat.formats.format_info_ocp_e4m3,
    "float8_e5m2": gfloat.formats.format_info_ocp_e5m2,
    "float6_e2m3fn": gfloat.formats.format_info_ocp_e2m3,
    "float6_e3m2fn": gfloat.formats.format_info_ocp_e3m2,
    "float4_e2m1fn": gfloat.formats.format_info_ocp_e2m1,
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(f"u{dtype.itemsize}")
    return codes.view(dtype)


def hard_values(name, dtype):
    """Every finite value and every tie, with their neighbours in `dtype`."""
    values = every_value(name).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    centres = np.concatenate([values, (values[1:] + values[:-1]) / 2, values[-2:] * 1.1]).astype(
        dtype
    )
    around = [centres, np.nextafter(centres, dtype(np.inf)), np.nextafter(centres, dtype(-np.inf))]
    return np.concatenate([*around, -centres, np.array([np.inf, -np.inf], dtype)])


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(
        np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0])
    )


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("name", FLOATS)
def test_every_format_equals_ml_dtypes(name, source):
    codes, values = every_value(name), hard_values(name, source)
    assert_same(nc.cast(values, name), values.astype(codes.dtype))
    assert_same(nc.cast(codes, source), codes.astype(source))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", GFLOAT)
def test_every_mode_equals_gfloat(name, mode):
    values = hard_values(name, np.float64)
    for overflow in (
        ["saturate", "non-finite"]
        if "float6" not in name and "float4" not in name
        else ["saturate"]
    ):
        expected = gfloat.round_ndarray(GFLOAT[name], values, MODES[mode], overflow == "saturate")
        assert_same(nc.round(values, name, rounding=mode, overflow=overflow), expected)


@pytest.mark.parametrize("name", GFLOAT)
def test_to_odd_takes_gfloats_odd_neighbour(name):
    values = hard_values(name, np.float64)
    values = values[np.abs(values) <= GFLOAT[name].max]
    down, up = (
        gfloat.round_ndarray(GFLOAT[name], values, MODES[f"toward-{side}"], True)
        for side in ["negative", "positive"]
    )
    odd = np.where(gfloat.encode_ndarray(GFLOAT[name], down) % 2 == 1, down, up)
    np.testing.assert_array_equal(nc.round(values, name, rounding="to-odd"), odd)


@pytest.mark.parametrize(
    "name",
    ["float16", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"],
)
def test_tensors_equal_torchs_casts(name):
    dtype, values = getattr(torch, name), torch.from_numpy(hard_values(name, np.float32))
    values = values[values.abs() <= torch.finfo(dtype).max]
    ours = nc.cast(values, dtype)
    assert ours.dtype == dtype
    assert torch.equal(ours.view(torch.uint8), values.to(dtype).view(torch.uint8))
    assert torch.equal(nc.cast(ours, torch.float32), ours.float())


def test_integers_round_and_clamp():
    values = [-200.0, -2.5, 0.5, 3.5, 200.0, np.nan]
    assert nc.cast(values, "int4").dtype == ml_dtypes.int4
    assert nc.cast(values, "int4").astype(int).tolist() == [-8, -2, 0, 4, 7, 0]
    assert nc.cast(np.int8([-8, -1, 7]).astype(ml_dtypes.int4), np.int8).tolist() == [-8, -1, 7]
    assert nc.cast(values, "int3").tolist() == [0b100, 0b110, 0, 3, 3, 0]
    assert float(nc.cast(16973823, "bfloat16")) == 16908288
    assert nc.limits("int64").max == 2**63 - 1
    assert nc.limits("int64").lowest == -(2**63)


def test_stochastic_rounding_goes_by_seed_and_logical_index():
    values = np.full((700, 600), 1 + 2**-9, np.float32)
    first = nc.cast(values, "bfloat16", rounding="stochastic", seed=3, threads=1)
    assert abs(np.mean(first > 1) - 0.25) < 0.005
    assert_same(
        nc.cast(np.asfortranarray(values), "bfloat16", rounding="stochastic", seed=3), first
    )
    assert np.any(nc.cast(values, "bfloat16", rounding="stochastic", seed=4) != first)


def test_custom_formats_and_tf32():
    e2m2 = nc.Format(2, 2, 1, "none")
    codes = nc.cast([2.6, -100.0], e2m2)
    assert (codes.dtype, codes.tolist(), e2m2.bits) == (np.uint8, [0b01001, 0b11111], 5)
    assert nc.cast(codes, "float32", source=e2m2).tolist() == [2.5, -7.0]
    assert (e2m2.decode(e2m2.encode(2.6)), nc.limits(e2m2).max, nc.limits(e2m2).infinity) == (
        2.5,
        7,
        None,
    )
    assert nc.unpack(nc.pack(codes, source=e2m2), e2m2, 2).tolist() == codes.tolist()
    assert nc.cast([0.3], nc.Format(4, 3, 7, "nan-all-ones")).dtype == ml_dtypes.float8_e4m3fn
    assert_same(nc.cast([np.pi], "tf32"), np.float32([3.140625]))
    with pytest.raises(ValueError, match="not a code"):
        nc.cast(np.uint8([32]), "float32", source=e2m2)
    with pytest.raises(ValueError, match="32 bits"):
        nc.Format(8, 30, 127)


def test_packing():
    assert bytes(nc.pack(nc.cast([1, 2, 3, 4, 5, 6, 7, -1], "int4"))) == b"\x21\x43\x65\xf7"
    assert nc.unpack(b"\xcc\x0c", "int4", 3).astype(int).tolist() == [-4, -4, -4]
    for name in FLOATS:
        values = np.tile(every_value(name), 3)[1:]
        width, codes = ml_dtypes.finfo(values.dtype).bits, values.view(f"u{values.itemsize}")
        bits = (codes[:, None] >> np.arange(width)) & 1
        packed = nc.pack(values)
        np.testing.assert_array_equal(packed, np.packbits(bits.astype(np.uint8), bitorder="little"))
        assert nc.unpack(packed, name, values.size).tobytes() == values.tobytes()


@pytest.mark.parametrize("bits", range(7, 33))
def test_packing_keeps_every_code_of_a_custom_format(bits):
    custom = nc.Format(4, bits - 5, 9)
    random = np.random.default_rng(bits).integers(0, 1 << bits, 4000)
    codes = random.astype(np.min_scalar_type((1 << bits) - 1))
    stream = sum(int(code) << (bits * index) for index, code in enumerate(codes))
    packed = nc.pack(codes, source=custom)
    assert packed.tobytes() == stream.to_bytes(500 * bits, "little")
    np.testing.assert_array_equal(nc.unpack(packed, custom, 4000), codes, strict=True)


def test_limits_compare_by_value():
    assert len({nc.limits("e4m3"), nc.limits("float8_e4m3fn"), nc.limits("e5m2")}) == 2
