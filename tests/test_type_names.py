"""The types' strings, names and limits against the projects that they come from."""

import ml_dtypes
import numpy as np
import onnx
import pyptx.types
import pytest
import torch
import tvm_ffi

BASES = ["int", "uint", "float", "bfloat", "bool", "handle", "bcomplex", "i8", "u1", "f16", "bf16"]
SIZED = ["int4", "uint64", "float64", "float12", "bool1", "bcomplex32", "handle32"]
NARROW = [
    *(name for name in ml_dtypes.__all__ if name.startswith("float") and "e5m3" not in name),
    "fp8_e5m2",
    "f6_e2m3fn",
    "fp4_e2m1fn",
]


@pytest.fixture(scope="module")
def types(command):
    return command.json("types")


@pytest.mark.parametrize("base", BASES + SIZED + NARROW)
def test_type_strings_equal_tvms(command, base):
    for lanes in ["", "x1", "x4", "x32767", "xvscalex4"]:
        info = command.json("info", base + lanes)
        if base in NARROW and "vscale" in lanes:
            continue  # TVM prints these, but does not parse them.
        theirs = tvm_ffi.dtype(base + lanes)
        assert info["dlpack"] == {
            "code": theirs.type_code,
            "bits": theirs.bits,
            "lanes": theirs.lanes,
        }
        raw = (theirs.type_code, theirs.bits, theirs.lanes)
        printed = str(tvm_ffi.dtype.from_dlpack_data_type(raw))
        # TVM prints every handle as "handle", whatever its bits and lanes.
        assert info["name"] == printed or (printed == "handle" and info["name"].startswith(printed))


def test_ptx_types_equal_pyptxs(command):
    theirs = [item for item in vars(pyptx.types).values() if isinstance(item, pyptx.types.PtxType)]
    assert len(theirs) == 23
    for item in theirs:
        info = command.json("info", item.ptx)
        assert (info["ptx"]["name"], info["ptx"]["bits"]) == (item.name, item.bits)
        assert info["names"]["ptx"] == item.ptx


def test_limits_equal_ml_dtypes(types):
    for row in filter(lambda row: row["names"]["numpy"], types):
        dtype = np.dtype(row["names"]["numpy"])
        if row["format"]:
            info = ml_dtypes.finfo(dtype)
            expected = {
                "min": info.smallest_normal,
                "lowest": info.min,
                "max": info.max,
                "epsilon": info.eps,
                "denorm_min": info.smallest_subnormal,
            }
            expected = {name: float(value) for name, value in expected.items()}
        else:
            expected = {"lowest": ml_dtypes.iinfo(dtype).min, "max": ml_dtypes.iinfo(dtype).max}
        assert {name: row["limits"][name]["value"] for name in expected} == expected, row["name"]


def test_names_exist_in_torch_and_onnx(types):
    for row in types:
        if name := row["names"]["pytorch"]:
            assert str(getattr(torch, row["name"])) == name
        if name := row["names"]["onnx"]:
            assert onnx.TensorProto.DataType.Value(name) == row["onnx_number"]
            assert onnx.helper.tensor_dtype_to_np_dtype(row["onnx_number"]).name == row["name"]
