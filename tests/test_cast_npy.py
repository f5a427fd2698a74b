"""`narrowcast cast` on files that NumPy writes and reads."""

import ml_dtypes
import numpy as np
import pytest

FLOATS = ["bfloat16", *(name for name in ml_dtypes.__all__ if name.startswith("float"))]


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.npy"


@pytest.fixture
def cast(command, source):
    def run(array, *flags, version=None):
        with source.open("wb") as file:
            np.lib.format.write_array(file, array, version)
        command.run("cast", source, source.with_name("out.npy"), "--force", *flags)
        return np.load(source.with_name("out.npy"))

    return run


@pytest.mark.parametrize("name", FLOATS)
def test_codes_both_ways(cast, name):
    dtype = getattr(ml_dtypes, name)
    values = np.random.default_rng(0).standard_normal((50, 41)) * 4
    expected = values.astype(dtype)
    codes = cast(values, "--to", name, "--overflow", "non-finite")
    assert codes.dtype == ("<u2" if name == "bfloat16" else "|u1")
    np.testing.assert_array_equal(codes, expected.view(codes.dtype))
    for saved in (codes, expected):
        decoded = cast(saved, "--from", name, "--to", "float32")
        np.testing.assert_array_equal(decoded, expected.astype(np.float32), strict=True)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"])
def test_every_dtype_in_both_byte_orders(cast, order, kind):
    values = np.arange(120).reshape(2, 3, 20)
    result = cast(values.astype(order + kind), "--to", "float16")
    np.testing.assert_array_equal(result, values.astype("<f2"), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (5,), (1,) * 64])
def test_every_version_and_odd_shapes(cast, version, shape):
    result = cast(np.full(shape, 1.5), "--to", "tf32", version=version)
    np.testing.assert_array_equal(result, np.full(shape, 1.5, "<f4"), strict=True)


@pytest.mark.parametrize("mode", ["ties-to-even", "stochastic"])
def test_fortran_order_gives_the_same_values(cast, mode):
    values = np.random.default_rng(1).standard_normal((70, 50, 41), np.float32)
    flags = ["--to", "bf16", "--round", mode]
    np.testing.assert_array_equal(cast(np.asfortranarray(values), *flags), cast(values, *flags))


def test_rounding_a_wide_integer_is_reported(command, source):
    np.save(source, np.int64([2**53 + 1]))
    assert (
        command.json("cast", source, source.with_name("out.npy"), "--to", "f64")["max_error"] == 1
    )


def test_narrow_integers_are_values(cast):
    values = np.array([-9.0, -2.5, 3.5, 9.0])
    for name, expected in [("int4", np.int8([-8, -2, 4, 7])), ("uint2", np.uint8([0, 0, 3, 3]))]:
        result = cast(values, "--to", name, "--overflow", "saturate")
        np.testing.assert_array_equal(result, expected, strict=True)
        for saved in (expected, expected.astype(getattr(ml_dtypes, name))):
            np.testing.assert_array_equal(cast(saved, "--from", name, "--to", "f32"), expected)


@pytest.mark.parametrize(
    ("array", "flags", "cause"),
    [
        (np.ones(2, ml_dtypes.bfloat16), [], "--from"),
        (np.ones(2, ml_dtypes.float8_e4m3fn), [], "--from"),
        (np.ones(2, ml_dtypes.float8_e5m2), [], "--from"),
        (np.ones(2, np.float16), ["--from", "bf16"], "cannot hold codes"),
        (np.ones(2, np.uint8), ["--from", "bf16"], "cannot hold codes"),
        (np.uint8([1, 0x21]), ["--from", "fp4"], "0x21 is not a code"),
        (np.int8([8, -9]), ["--from", "int4"], "0xF7 is not a code"),
        (np.ones(2, np.complex64), [], "neither a float nor an integer"),
        (np.ones(2, [("a", "f4")]), [], "records"),
        (np.array([None]), [], "neither a float nor an integer"),
    ],
)
def test_refusals(command, source, array, flags, cause):
    np.save(source, array)
    assert cause in command.error(
        "cast", source, source.with_name("out.npy"), "--to", "f32", *flags
    )


def test_a_file_cut_short(command, source):
    np.save(source, np.ones(2, np.float32))
    whole = source.read_bytes()
    for length in [*range(14), *range(14, len(whole), 19), len(whole) - 1]:
        source.write_bytes(whole[:length])
        assert "damaged" in command.error(
            "cast", source, source.with_name("out.npy"), "--to", "f16"
        )
