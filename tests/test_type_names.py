"""The types' strings, names and limits against the projects that they come from."""

import ml_dtypes
import numpy as np
import onnx
import pyptx.types
import pytest
import torch
import tvm_ffi

import narrowcast as nc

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
def test_type_strings_equal_tvms(base):
    for lanes in ["", "x1", "x4", "x32767", "xvscalex4"]:
        ours = nc.DataType(base + lanes)
        if base in NARROW and "vscale" in lanes:
            continue  # TVM prints these, but does not parse them.
        theirs = tvm_ffi.dtype(base + lanes)
        raw = (theirs.type_code, theirs.bits, theirs.lanes)
        assert ours.to_dlpack() == raw
        printed = str(tvm_ffi.dtype.from_dlpack_data_type(raw))
        # TVM prints every handle as "handle", whatever its bits and lanes.
        assert str(ours) == printed or (printed == "handle" and ours.is_handle)


def test_ptx_replaces_pyptxs_types():
    theirs = {k: v for k, v in vars(pyptx.types).items() if isinstance(v, pyptx.types.PtxType)}
    assert len(theirs) == 23
    for name, item in theirs.items():
        ours = getattr(nc.ptx, name)
        assert (ours.name, ours.bits, ours.ptx) == (item.name, item.bits, item.ptx)
        assert (repr(ours), hash(ours)) == (repr(item), hash(item))
        assert nc.ptx.from_name(item.ptx) is ours is nc.ptx.from_name(item.name)
        assert nc.ptx.PtxType(name, 99) == ours != name
    with pytest.raises(ValueError, match="f33"):
        nc.ptx.from_name("f33")


def test_data_type_members():
    vector = nc.DataType.FLOAT8_E4M3FN.with_lanes(2)
    assert vector == nc.DataType.new(nc.TypeCode.FLOAT8_E4M3FN, 8, 2) != nc.DataType()
    assert (vector.bits, vector.bytes, vector.lanes, vector.vscale_factor) == (8, 1, 2, None)
    assert (vector.is_float8, vector.is_vector, vector.is_float) == (True, True, False)
    assert (vector.name_in("ptx"), vector.element_of().onnx_number) == ("e4m3x2", 17)
    assert nc.DataType.from_name_in("safetensors", "F8_E4M3") == vector.element_of()
    scalable = nc.DataType.int(4, 1).with_scalable_vscale_factor(4).with_bits(8)
    assert scalable == nc.DataType.from_dlpack(0, 8, -4) == nc.DataType.scalable(0, 8, 4)
    assert nc.DataType.uint(1, 1).packed_bytes(9) == 2
    posit = nc.DataType("custom[posit]32", registry={"posit": 131})
    assert (str(posit), posit.format({"posit": 131})) == ("custom[131]32", "custom[posit]32")
    for code in nc.TypeCode:
        if code.name.startswith("FLOAT") and code.name != "FLOAT":
            assert getattr(nc.DataType, code.name).code == code
    for bits in (0, -1, 256):
        with pytest.raises(ValueError, match="bit"):
            nc.DataType.int(bits, 1)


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
        assert {name: getattr(nc.limits(dtype), name) for name in expected} == expected


def test_names_exist_in_torch_and_onnx(types):
    for row in types:
        if name := row["names"]["pytorch"]:
            assert str(getattr(torch, row["name"])) == name
        if name := row["names"]["onnx"]:
            assert onnx.TensorProto.DataType.Value(name) == row["onnx_number"]
            assert onnx.helper.tensor_dtype_to_np_dtype(row["onnx_number"]).name == row["name"]
