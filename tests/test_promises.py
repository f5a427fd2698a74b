"""What a release promises for good. Add to this file, but never change or remove a line."""

import inspect
import json
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import narrowcast as nc

STORED = Path(__file__).parent.parent / "samples" / "stored"
CAST = "rounding='ties-to-even', overflow='non-finite', seed=0, out=None, threads=None"


@pytest.mark.parametrize(
    ("function", "promised"),
    [
        (nc.cast, f"x, to, *, {CAST}, source=None"),
        (nc.round, f"x, to, *, {CAST}"),
        (nc.pack, "x, *, source=None"),
        (nc.unpack, "data, dtype, count"),
        (nc.limits, "dtype"),
        (nc.load, "path"),
        (nc.save, "path, tensors, metadata=None"),
        (
            nc.quantize,
            "x, scheme, *, scale_rule=None, group_size=None, rounding='ties-to-even', seed=0, "
            "threads=None",
        ),
        (nc.Quantized.dequantize, "self, dtype='float32', out=None, threads=None"),
        (
            nc.Format,
            "exponent_bits, mantissa_bits, bias, specials='ieee', *, signed=True, has_zero=True",
        ),
        (nc.Format.encode, "self, value"),
        (nc.Format.decode, "self, code"),
        (nc.DataType, "text='void', *, registry=None"),
        (nc.DataType.new, "code, bits, lanes"),
        (nc.DataType.scalable, "code, bits, factor"),
        (nc.DataType.from_dlpack, "code, bits, lanes"),
        (nc.DataType.from_name_in, "system, name"),
        (nc.ptx.PtxType, "name, bits"),
        (nc.ptx.from_name, "name"),
    ],
)
def test_signatures(function, promised):
    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    expected = described(eval(f"lambda {promised}: None"))
    assert described(function)[: len(expected)] == expected


@pytest.mark.parametrize(
    ("owner", "names"),
    [
        (nc, "__version__ Limits TypeCode"),
        (nc.quantize([1.0], "int4"), "scheme shape group_size elements packed scales tensor_scale"),
        (nc.Format(2, 2, 1), "exponent_bits mantissa_bits bias specials signed has_zero bits"),
        (
            nc.limits("fp4"),
            "min lowest max epsilon round_error denorm_min log2e infinity quiet_nan "
            "signaling_nan zero one",
        ),
        (
            nc.DataType(),
            "int uint float bfloat handle to_dlpack name_in onnx_number code bits bytes lanes "
            "vscale_factor lanes_or_vscale_factor packed_bytes with_lanes with_bits element_of "
            "with_scalable_vscale_factor format",
        ),
    ],
)
def test_attributes(owner, names):
    assert set(names.split()) <= set(dir(owner))


def read(path):
    """The tensors of a safetensors file, and nothing from narrowcast."""
    dtypes = {"BF16": ml_dtypes.bfloat16, "F8_E4M3": ml_dtypes.float8_e4m3fn, "U8": "u1"}
    dtypes |= {"F32": "<f4", "I32": "<i4", "I64": "<i8"}
    file = path.read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    entries = [item for item in json.loads(file[8:start]).items() if item[0] != "__metadata__"]
    data = {name: file[start:][slice(*entry["data_offsets"])] for name, entry in entries}
    return {n: np.frombuffer(data[n], dtypes[e["dtype"]]).reshape(e["shape"]) for n, e in entries}


def decode(tensors, name, scheme):
    """As docs/quantize.md defines the layout."""
    if name in tensors:
        elements = tensors[name]
    else:
        pairs = tensors[f"{name}_packed"].view(np.uint8)
        codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(len(pairs), -1)
        elements = codes - 8.0 if scheme == "int4" else codes.view(ml_dtypes.float4_e2m1fn)
    scales = np.atleast_2d(tensors[f"{name}_scale"])
    scales = scales.view(ml_dtypes.float8_e8m0fnu) if scales.dtype == np.uint8 else scales
    steps = scales.astype(np.float32) / tensors.get(f"{name}_global_scale", np.float32(1))
    width = elements.shape[1]
    block = 128 if scheme == "fp8-block" else width // steps.shape[1]
    return elements.astype(np.float32) * steps.repeat(block, 1)[:, :width]


@pytest.mark.parametrize(
    "path",
    [p for p in sorted(STORED.glob("*/*")) if p.name != "source" and p.suffix != ".pickle"],
    ids=lambda path: str(path.relative_to(STORED)),
)
def test_a_stored_checkpoint_decodes_exactly(command, tmp_path, path):
    output = tmp_path / path.name
    command.run("dequantize", path, output, "--to", "float32")
    stored, decoded = (read(p / "model.safetensors" if p.is_dir() else p) for p in (path, output))
    source = read(path.parent / "source" / "model.safetensors")
    assert decoded.keys() == source.keys()
    for name, values in decoded.items():
        expected = decode(stored, name, path.stem) if values.ndim == 2 else source[name]
        np.testing.assert_array_equal(values, expected, strict=True)


def test_stored_pickles():
    quantized, *types = pickle.loads((STORED / "0.1" / "objects.pickle").read_bytes())
    assert quantized.dequantize().tolist() == [[0.5, -6.0, 3.0], [24.0, 0.0, 2.0]]
    custom = nc.Format(2, 2, 1, "none", signed=False)
    assert types == [custom, nc.DataType("int8x4"), nc.TypeCode.BOOL, nc.limits("e5m2"), nc.ptx.f32]
