"""Results do not depend on the caller's floating-point environment, or on torch.compile."""

import contextlib
import ctypes
import ctypes.util
import inspect
import platform
import pydoc

import ml_dtypes
import numpy as np
import pytest
import torch

import narrowcast as nc

LIBM = ctypes.util.find_library("m")
MODES = {"upward": 0x800, "downward": 0x400, "toward-zero": 0xC00}
if platform.machine() in ("aarch64", "arm64"):
    MODES = {"upward": 0x400000, "downward": 0x800000, "toward-zero": 0xC00000}
ENVIRONMENTS = [*MODES, "flushing"]


@contextlib.contextmanager
def environment(name):
    libm = ctypes.CDLL(LIBM)
    assert torch.set_flush_denormal(name == "flushing")
    assert libm.fesetround(MODES.get(name, 0)) == 0
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        libm.fesetround(0)


def spread(size):
    """Values of every float32 binade up to 2^10, subnormals included."""
    rng = np.random.default_rng(0)
    binades = rng.integers(-149, 10, (size // 128, 1))
    return np.ldexp(rng.standard_normal((size // 128, 128)), binades).astype(np.float32)


def test_a_row_of_zeros_while_subnormals_are_flushed():
    with environment("flushing"):
        q = nc.quantize(np.zeros((1, 32), np.float32), "fp8")
    assert q.packed.tobytes() == bytes(32)
    assert q.scales.tolist() == [[2.0**-149]]


@pytest.mark.parametrize("name", ENVIRONMENTS)
@pytest.mark.parametrize("size", [1 << 10, 1 << 15, 1 << 19])
def test_casts_equal_ml_dtypes(name, size):
    x = spread(size)
    for dtype in [ml_dtypes.float8_e5m2, ml_dtypes.bfloat16, np.float16, np.float64]:
        with environment(name):
            converted, rounded = nc.cast(x, dtype), nc.round(x, dtype)
        assert converted.tobytes() == x.astype(dtype).tobytes()
        assert rounded.tobytes() == x.astype(dtype).astype(np.float32).tobytes()


@pytest.mark.parametrize("name", ENVIRONMENTS)
@pytest.mark.parametrize("scheme", ["mxfp4", "nvfp4", "fp8", "int4"])
def test_blocks_keep_their_bits(name, scheme):
    def bits(q):
        return q.packed.tobytes(), q.scales.tobytes(), q.tensor_scale, q.dequantize().tobytes()

    for x in [spread(1 << 10), spread(1 << 19)]:
        with environment(name):
            changed = bits(nc.quantize(x, scheme))
        assert changed == bits(nc.quantize(x, scheme))


def test_scalars_and_lists_keep_their_subnormals():
    tiny, single, deep = np.float32(2.0**-149), nc.Format(8, 23, 127), nc.Format(10, 3, 1060)
    with environment("flushing"):
        # NumPy widens the first of these to make an array.
        listed = nc.cast([tiny, 1.0], "float64")
        results = single.encode(tiny), deep.decode(1), nc.limits(deep).denorm_min
    assert listed.tolist() == [2.0**-149, 1]
    assert results == (1, 2.0**-1062, 2.0**-1062)


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_the_callers_environment_is_restored(name):
    tenths, tiny = np.float64([0.1, -0.1, 0.7]), np.float64([2.0**-140])

    def symptoms():
        return tenths.astype(np.float32).tobytes(), tiny.astype(np.float32).tobytes()

    with environment(name):
        before = symptoms()
        nc.cast([1.0], "e4m3")
        with pytest.raises(ValueError, match="NaN"):
            nc.quantize([np.nan], "fp8")
        after = symptoms()
    assert before == after != symptoms()


def test_the_pool_does_not_keep_the_mode_that_it_started_in(python):
    program = f"""
import ctypes, numpy as np, narrowcast as nc
x, libm = np.full(2**19, 1.01, "f4"), ctypes.CDLL({LIBM!r})
assert libm.fesetround({MODES["upward"]}) == 0
nc.cast(x, "e4m3")
libm.fesetround(0)
assert (nc.cast(x, "e4m3") == 1).all()
"""
    python("-c", program)


def test_the_command_in_a_process_with_another_mode(python, tmp_path):
    x = np.random.default_rng(0).standard_normal(1 << 19, np.float32)
    np.save(tmp_path / "in.npy", x)
    program = f"""
import ctypes, sys
from narrowcast.__main__ import main
assert ctypes.CDLL({LIBM!r}).fesetround({MODES["upward"]}) == 0
sys.exit(main())
"""
    python(
        "-c", program, "cast", tmp_path / "in.npy", tmp_path / "out.npy", "--to", "float8_e4m3fn"
    )
    assert np.load(tmp_path / "out.npy").tobytes() == x.astype(ml_dtypes.float8_e4m3fn).tobytes()


E2M2 = nc.Format(2, 2, 1)
STORED = nc.quantize(torch.arange(32.0), "nvfp4")
COMPILED = {
    "cast": lambda x: nc.cast(x * 2, torch.float8_e4m3fn).float() + 1,
    "round": lambda x: nc.round(x, "e4m3", out=torch.empty_like(x)) * 2,
    "array": lambda x: torch.from_numpy(nc.round(x.numpy(), "e4m3")),
    "quantize": lambda x: nc.quantize(x, "nvfp4").dequantize() + 1,
    "dequantize": lambda x: STORED.dequantize(torch.bfloat16) + x,
    "scales": lambda x: nc.quantize(x, "nvfp4").scales.float(),
    "elements": lambda x: nc.quantize(x, "mxfp8").elements.float(),
    "packed": lambda x: nc.quantize(x, "mxfp4").packed + 1,
    "pack": lambda x: nc.unpack(nc.pack(nc.cast(x, "e5m2")), "e5m2", 64).float(),
    "limits": lambda x: x.clamp(max=nc.limits("fp4").max),
    "format": lambda x: nc.round(x, nc.Format(3, 2, 1)) + E2M2.decode(E2M2.encode(1.3)) + E2M2.bits,
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", COMPILED)
def test_torch_compile_gives_the_eager_result(name):
    torch.compiler.reset()
    compiled = torch.compile(COMPILED[name], backend="aot_eager")
    for seed in range(2):
        x = torch.randn(4, 32, generator=torch.Generator().manual_seed(seed)) * 4
        torch.testing.assert_close(compiled(x), COMPILED[name](x), rtol=0, atol=0)


def test_files_under_torch_compile(tmp_path):
    def through_a_file(x):
        nc.save(tmp_path / "x.safetensors", {"x": x.bfloat16()})
        return torch.from_numpy(nc.cast(nc.load(tmp_path / "x.safetensors")["x"], "float32"))

    x = torch.tensor([0.3, 1.7])
    assert torch.compile(through_a_file, backend="aot_eager")(x).equal(x.bfloat16().float())


def test_help_describes_a_wrapped_function():
    assert inspect.isroutine(nc.cast)
    page = pydoc.render_doc(nc.unpack, renderer=pydoc.plaintext)
    assert "unpack(data" in page
    assert "The first `count` elements" in page
