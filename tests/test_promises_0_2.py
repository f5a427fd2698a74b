"""What release 0.2 adds to the promises. Add to this file, but never change or remove a line."""

import inspect
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors import safe_open

import narrowcast as nc

STORED = Path(__file__).parent.parent / "samples" / "stored" / "0.2"

BLOCKS = (
    "scale_rule=None, group_size=None, rounding='ties-to-even', seed=0, threads=None, axis=-1, "
    "block=None, tensor_scale=None, smallest_scale=None, scale_dtype=None, importance=None"
)
READING = "assume_unscaled=False, threads=None, quiet=False, progress=None"
WRITING = f"dry_run=False, force=False, {READING}"


@pytest.mark.parametrize(
    ("function", "promised"),
    [
        (nc.quantize, f"x, scheme, *, {BLOCKS}"),
        (nc.fake_quantize, f"x, to, *, overflow=None, {BLOCKS}"),
        (
            nc.Quantized.from_parts,
            "scheme, elements, scales, *, tensor_scale=None, offsets=None, zero_points=None, "
            "axis=-1, block=None, shape=None",
        ),
        (nc.Quantized.operand, "self"),
        (nc.swizzle, "scales, *, axis=-1"),
        (nc.unswizzle, "data, shape, *, axis=-1"),
        (nc.ulp_distance, "a, b, *, source=None"),
        (
            nc.matmul,
            "a, b, *, chip, instruction=None, c=None, accumulator='float32', promote_every=None, "
            "split_k=1, threads=None",
        ),
        (nc.matrix_units, ""),
        (nc.calibrate, "model, batches, path"),
        (nc.get_include, ""),
        (nc.ggml.quantize, "x, to, *, importance=None, threads=None"),
        (nc.ggml.dequantize, "data, source, dtype='float32', *, out=None, threads=None"),
        (
            nc.checkpoint.cast,
            "source, output, *, to, from_=None, round=None, seed=None, overflow=None, keep=(), "
            + WRITING,
        ),
        (
            nc.checkpoint.quantize,
            "source, output, *, to, engine=None, layer=None, calibration=None, activations=False, "
            f"pure=False, scale_rule=None, group_size=None, keep=(), {WRITING}",
        ),
        (nc.checkpoint.dequantize, f"source, output, *, to=None, keep=(), {WRITING}"),
        (nc.checkpoint.repack, f"source, output, *, engine, {WRITING}"),
        (nc.checkpoint.inspect, f"path, *, stats=False, {READING}"),
        (nc.checkpoint.compare, f"a, b, *, min_sqnr=None, {READING}"),
        (nc.DataType.int, "bits, lanes=1"),
        (nc.DataType.uint, "bits, lanes=1"),
        (nc.DataType.float, "bits, lanes=1"),
        (nc.DataType.bfloat, "bits, lanes=1"),
        (nc.DataType.handle, "bits=64, lanes=1"),
    ],
)
def test_signatures(function, promised):
    """Keywords may come in any order, and an argument with a default may be added."""

    def described(function):
        parameters = inspect.signature(function).parameters.values()
        return {
            p.name: (None if p.kind == p.KEYWORD_ONLY else position, p.kind, p.default)
            for position, p in enumerate(parameters)
        }

    actual, expected = described(function), described(eval(f"lambda {promised}: None"))
    assert {name: actual.get(name) for name in expected} == expected
    assert all(actual[name][2] is not inspect.Parameter.empty for name in actual.keys() - expected)


def test_the_names_of_schemes_and_of_ggufs_types():
    x = np.ones((1, 256), np.float32)
    for bits in 2, 3, 4, 5, 6, 8:
        q = nc.quantize(x, f"affine{bits}")
        assert (q.packed.size, q.block, q.offsets.shape) == (32 * bits, 64, (1, 4))
    assert [nc.quantize(x, name).block for name in ["int8", "nf4"]] == [None, 64]

    sizes = {"q4_0": 144, "q4_1": 160, "q5_0": 176, "q5_1": 192, "q8_0": 272, "q2_k": 84}
    sizes |= {"q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "iq4_nl": 144, "iq4_xs": 136}
    sizes |= {"mxfp4": 136, "nvfp4": 144}
    assert {name: nc.ggml.quantize(x, name).size for name in sizes} == sizes


V100 = {
    "chip": "v100",
    "inputs": ("float16",),
    "block_scale": None,
    "accumulator": "float32",
    "algorithm": "aligned",
    "products_per_step": 4,
    "alignment_bits": 23,
    "min_exponent": -131,
    "result_bits": 23,
    "evidence": "recorded",
    "instruction": "wmma",
}


def fields(unit):
    return {name: getattr(unit, name) for name in V100}


def test_the_fields_and_names_of_matrix_units():
    units = nc.matrix_units()
    assert all(isinstance(unit, nc.MatrixUnit) for unit in units)
    assert V100 in map(fields, units)
    for field, names in {
        "chip": "v100 t4 a100 a2 ada l40s h100 h200 b200 rtx5090 mi100 mi250 mi300 exact",
        "instruction": "wmma mma wgmma tcgen05 mfma mfma-legacy",
        "algorithm": "aligned split grouped exact tree staged staged-pairs",
    }.items():
        assert set(names.split()) <= {getattr(unit, field) for unit in units}


def test_the_verbs_return_the_commands_json(command, tmp_path):
    """The command's own tests pin its fields."""
    source, output = STORED.with_name("0.1") / "mxfp4", tmp_path / "unwritten"
    for verb, keywords, flags in [
        ("quantize", {"to": "int8"}, ["--to", "int8"]),
        ("dequantize", {}, []),
        ("repack", {"engine": "vllm"}, ["--for", "vllm"]),
    ]:
        report = getattr(nc.checkpoint, verb)(source, output, dry_run=True, quiet=True, **keywords)
        printed = command.json(verb, source, output, "--dry-run", *flags)
        assert (report.keys(), report["tensors"]) == (printed.keys(), printed["tensors"])
    assert nc.checkpoint.inspect(source)["tensors"] == command.json("inspect", source)["tensors"]
    assert nc.checkpoint.compare(source, source)["sqnr_db"] == "inf"


def test_the_file_of_a_calibration(tmp_path):
    path = tmp_path / "calibration.safetensors"
    model = torch.nn.Sequential(torch.nn.Linear(2, 1))
    nc.calibrate(model, [torch.tensor([[1.0, -4], [3, 0]])], path)
    with safe_open(path, "numpy") as file:
        assert file.metadata()["narrowcast_calibration"] == "1"
        assert file.get_tensor("0.input_mean_square").tolist() == [5, 8]
        assert file.get_tensor("0.input_max").tolist() == [4]


def quantized_objects():
    """What objects.pickle holds, beside a `MatrixUnit`."""
    bf16 = ml_dtypes.bfloat16
    return {
        "int8": nc.quantize([[-127.5, 1, 64]], "int8"),
        "nf4": nc.quantize([[-3, 0, 2, 2]], "nf4", group_size=2),
        "tiles": nc.quantize(
            [[6, 1, 12, -3], [-2, 0.5, 2, 4]], "nvfp4", block=(2, 2), tensor_scale=0.5
        ),
        "tensor": nc.quantize(torch.tensor([[1792.0, 1]]), "fp8", scale_dtype="e8m0"),
        "offsets": nc.Quantized.from_parts(
            "affine3",
            np.uint8([[0, 7, 3, 5]]),
            np.array([[0.5, 2]], bf16),
            offsets=np.array([[-1, 4]], bf16),
            block=2,
            shape=(1, 4),
        ),
        "zero points": nc.Quantized.from_parts(
            "affine4",
            np.uint8([[1, 15], [8, 0]]),
            np.float16([[0.25, 2]]),
            zero_points=[[8, 1]],
            axis=-2,
            block=2,
            shape=(2, 2),
        ),
    }


# By docs/blocks.md. An attribute that is not listed is as in USUAL.
USUAL = dict.fromkeys(["block", "group_size", "tensor_scale", "offsets", "zero_points"])
USUAL |= {"axis": -1}
EXPECTED = {
    "int8": {"scheme": "int8", "packed": [0x80, 1, 64], "scales": [[1]]},
    "nf4": {"scheme": "nf4", "packed": [0x70, 0xFF], "scales": [[3, 2]]}
    | {"block": 2, "group_size": 2},
    "tiles": {"scheme": "nvfp4", "packed": [0x27, 0xB7, 0x1C, 0x42], "scales": [[2, 4]]}
    | {"block": (2, 2), "tensor_scale": 0.5},
    "tensor": {"scheme": "fp8", "packed": [0x7E, 0x28], "scales": [[4]]},
    "offsets": {"scheme": "affine3", "packed": [0xF8, 0x0A], "scales": [[0.5, 2]]}
    | {"block": 2, "offsets": [[-1, 4]]},
    "zero points": {"scheme": "affine4", "packed": [0x81, 0x0F], "scales": [[0.25, 2]]}
    | {"block": 2, "axis": -2, "zero_points": [[8, 1]]},
}
VALUES = {
    "int8": [[-128, 1, 64]],
    "nf4": [[-3, 0, 2, 2]],
    "tiles": [[6, 1, 12, -3], [-2, 0.5, 2, 4]],
    "tensor": [[1792, 1]],
    "offsets": [[-1, 2.5, 10, 14]],
    "zero points": [[-1.75, 28], [0, -2]],
}


def stored_objects():
    return pickle.loads((STORED / "objects.pickle").read_bytes())


@pytest.mark.parametrize("objects", [quantized_objects, stored_objects])
@pytest.mark.parametrize("name", EXPECTED)
def test_new_and_stored_objects_have_their_parts_and_values(objects, name):
    q = objects()[name]
    for attribute, expected in (USUAL | EXPECTED[name]).items():
        actual = getattr(q, attribute)
        assert (actual.tolist() if hasattr(actual, "tolist") else actual) == expected, attribute
    assert q.dequantize().tolist() == VALUES[name]
    assert isinstance(q.dequantize(), torch.Tensor) == (name == "tensor")


def test_a_stored_matrix_unit():
    assert fields(stored_objects()["unit"]) == V100


def test_a_pickle_of_0_1_has_the_new_attributes():
    q, *_ = pickle.loads((STORED.with_name("0.1") / "objects.pickle").read_bytes())
    assert (q.axis, q.offsets, q.zero_points) == (-1, None, None)
    rebuilt = nc.Quantized.from_parts(
        q.scheme, q.packed, q.scales, tensor_scale=q.tensor_scale, block=q.block, shape=q.shape
    )
    assert rebuilt.dequantize().tolist() == [[0.5, -6, 3], [24, 0, 2]]
