"""GGUF files, exchanged both ways with the `gguf` package."""

import gguf
import numpy as np
import pytest
from gguf_models import (
    CODECS,
    Type,
    metadata,
    normal,
    random_blocks,
    sqnr,
    stored,
    types,
    values,
    write,
    write_imatrix,
)
from safetensors.numpy import load_file, save_file

# The second has rows longer than a chunk, and the third more rows than a chunk holds.
SHAPES = [(3, 512), (2, 2**17 + 256), (3, 200, 256)]


def every_kind_of_value(writer):
    kinds = gguf.GGUFValueType
    for kind in kinds:
        if kind not in (kinds.STRING, kinds.ARRAY):
            writer.add_key_value(f"one.{kind.name}", 1, kind)
            writer.add_key_value(f"many.{kind.name}", [1, 0, 1], kinds.ARRAY, kind)
    writer.add_string("text", "é\n\0")
    writer.add_array("texts", ["a", "", "long" * 300_000])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_custom_alignment(128)


def test_inspect_lists_every_type_as_the_package_does(command, tmp_path):
    tensors = {}
    # The package still has the size that Q8_1 had before its scales became f16.
    for kind in set(Type) - {Type.Q8_1}:
        length, size = gguf.GGML_QUANT_SIZES[kind]
        tensors[kind.name] = (np.zeros((2, 3, 256 // length * size), np.uint8), kind)
    path = write(tmp_path / "all.gguf", tensors)
    plain = {"f": "float", "bf": "bfloat", "i": "int"}

    def describe(tensor):
        name = tensor.tensor_type.name.lower()
        letters = name.rstrip("0123456789")
        dtype = name.replace(letters, plain.get(letters, letters))
        return [tensor.name, dtype, [2, 3, 256], tensor.n_bytes]

    report = command.json("inspect", path)
    found = [[t["name"], t["dtype"], t["shape"], t["bytes"]] for t in report["tensors"]]
    assert found == [describe(tensor) for tensor in stored(path).values()]
    assert (report["layout"], report["parameters"]) == ("gguf", len(tensors) * 2 * 3 * 256)


@pytest.mark.parametrize("kind", CODECS, ids=lambda kind: kind.name)
def test_random_blocks_decode_to_the_packages_bits(command, tmp_path, kind):
    tensors = {f"t{i}.weight": random_blocks(kind, *shape) for i, shape in enumerate(SHAPES)}
    path = write(tmp_path / "in.gguf", tensors | {"bias": normal(5)})
    command.run("dequantize", path, tmp_path / "out.gguf", "--to", "f32")
    command.run("dequantize", path, tmp_path / "out.safetensors", "--to", "f32")
    expected = values(path)
    for found in (values(tmp_path / "out.gguf"), load_file(tmp_path / "out.safetensors")):
        assert found.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_array_equal(found[name].view(np.uint32), array.view(np.uint32))
    assert command.json("compare", tmp_path / "out.safetensors", path)["sqnr_db"] == "inf"
    largest = command.json("inspect", path, "--stats")["distribution"]["largest_magnitude"]
    assert np.float32(largest) == max(np.abs(array).max() for array in expected.values())


@pytest.mark.parametrize("kind", CODECS, ids=lambda kind: kind.name)
def test_the_package_decodes_our_blocks_to_the_error_that_we_report(command, tmp_path, kind):
    tensors = {f"t{i}.weight": normal(*shape) for i, shape in enumerate(SHAPES)}
    path = write(tmp_path / "in.gguf", tensors)
    flags = ["--to", "q8_0", "--layer", f"*={kind.name}"]
    report = command.json("quantize", path, tmp_path / "out.gguf", *flags, "--threads", 3)
    assert set(types(tmp_path / "out.gguf").values()) == {kind.name.lower()}
    decoded = values(tmp_path / "out.gguf")
    length, size = gguf.GGML_QUANT_SIZES[kind]
    for tensor in report["tensors"]:
        original, result = tensors[tensor["name"]], decoded[tensor["name"]]
        assert tensor["sqnr_db"] == pytest.approx(sqnr(original, result), abs=1e-3)
        assert tensor["underflowed"] == ((original != 0) & (result == 0)).sum()
        # A bit is worth 6 dB, and scales and a uniform grid cost less than two.
        assert tensor["sqnr_db"] > 6 * (8 * size / length - 2)
    command.run("quantize", path, tmp_path / "one.gguf", *flags, "--threads", 1)
    assert (tmp_path / "one.gguf").read_bytes() == (tmp_path / "out.gguf").read_bytes()


@pytest.mark.parametrize("mix", ["f16", "bf16"])
def test_a_plain_mix_gives_the_packages_file(command, tmp_path, mix):
    def describe(file_type):
        return lambda writer: [
            writer.add_quantization_version(2),
            writer.add_file_type(gguf.LlamaFileType[file_type]),
        ]

    weight, others = normal(3, 7), {"a.bias": normal(3), "ids.weight": np.ones((2, 2), np.int32)}
    source = write(tmp_path / "in.gguf", {"a.weight": weight} | others, "x", describe("ALL_F32"))
    kind = Type[mix.upper()]
    narrow = {"a.weight": (gguf.quantize(weight, kind), kind)}
    expected = write(tmp_path / "x.gguf", narrow | others, "x", describe(f"MOSTLY_{kind.name}"))
    command.run("quantize", source, tmp_path / "out.gguf", "--to", mix)
    assert (tmp_path / "out.gguf").read_bytes() == expected.read_bytes()


def test_all_metadata_is_kept_in_order(command, tmp_path):
    tensors = {"bias": normal(3), "a.weight": normal(3, 32), "b.weight": normal(2, 32)}
    path = write(tmp_path / "in.gguf", tensors, describe=every_kind_of_value)
    command.run("quantize", path, tmp_path / "q.gguf", "--to", "Q5_1")
    command.run("dequantize", tmp_path / "q.gguf", tmp_path / "d.gguf")
    for name, file_type in (("q.gguf", "MOSTLY_Q5_1"), ("d.gguf", "MOSTLY_BF16")):
        reader = gguf.GGUFReader(tmp_path / name)
        assert reader.fields["general.file_type"].contents() == gguf.LlamaFileType[file_type]
        assert all(tensor.data_offset % 128 == 0 for tensor in reader.tensors)
        assert sqnr(tensors["b.weight"], values(tmp_path / name)["b.weight"]) > 20
        before, after = metadata(path), metadata(tmp_path / name)
        assert list(after) == [*before, "general.quantization_version"]
        assert [key for key in before if before[key] != after[key]] == ["general.file_type"]


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_a_split_model_reads_as_the_whole_one(command, tmp_path, small_first_shard):
    tensors = {f"blk.{i}.ffn_down.weight": normal(2, 256, seed=i) for i in range(5)}
    whole = write(tmp_path / "whole.gguf", tensors)
    write(tmp_path / "m.gguf", tensors, split_max_tensors=2, small_first_shard=small_first_shard)
    parts = sorted(tmp_path.glob("m-*.gguf"))
    command.run("quantize", whole, tmp_path / "expected.gguf", "--to", "q4_k")
    for part in (parts[0], parts[-1]):
        assert command.json("inspect", part)["files"] == 3 + small_first_shard
        assert command.json("compare", whole, part)["only_in_original"] == []
        command.run("quantize", part, tmp_path / "out.gguf", "--to", "q4_k_m", "--force")
        assert (tmp_path / "out.gguf").read_bytes() == (tmp_path / "expected.gguf").read_bytes()
    command.run("dequantize", parts[0], tmp_path / "out.safetensors")
    np.testing.assert_equal(load_file(tmp_path / "out.safetensors"), tensors)

    assert "is the input" in command.error("quantize", *parts[:2], "--to", "q8_0", "--force")
    parts[1].write_bytes(parts[2].read_bytes())
    assert "it is not file 2 of" in command.error("inspect", parts[0])
    parts[1].unlink()
    assert parts[1].name in command.error("inspect", parts[0])
    assert "does not end in" in command.error("inspect", parts[0].rename(tmp_path / "first.gguf"))


def test_a_scale_beside_a_weight_multiplies_it(command, tmp_path):
    tensors = {
        "a.weight": random_blocks(Type.NVFP4, 3, 64),
        "a.scale": np.array([0.25], np.float32),
        "exps.weight": random_blocks(Type.NVFP4, 3, 700, 128),
        "exps.scale": np.array([0.1, 3, 7], np.float32),
        "ffn_gate_inp.weight": normal(3, 64),
        "ffn_gate_inp.scale": normal(64),
    }
    path = write(tmp_path / "in.gguf", tensors)
    expected = values(path)
    expected["a.weight"] *= expected.pop("a.scale")
    expected["exps.weight"] *= expected.pop("exps.scale")[:, None, None]
    save_file(expected, tmp_path / "expected.safetensors")

    command.run("dequantize", path, tmp_path / "out.safetensors", "--to", "f32")
    np.testing.assert_equal(load_file(tmp_path / "out.safetensors"), expected)
    command.run("dequantize", path, tmp_path / "out.gguf", "--to", "f32")
    np.testing.assert_equal(values(tmp_path / "out.gguf"), values(path))
    for other in (path, tmp_path / "out.gguf"):
        assert command.json("compare", tmp_path / "expected.safetensors", other)["sqnr_db"] == "inf"
    command.run("quantize", path, tmp_path / "q8.gguf", "--to", "q8_0")
    assert command.json("compare", path, tmp_path / "q8.gguf")["sqnr_db"] > 35


def test_what_needs_no_decoding_is_carried_over(command, tmp_path):
    tensors = {
        "same.weight": random_blocks(Type.Q4_K, 2, 256),
        "odd.weight": random_blocks(Type.IQ2_XS, 2, 256),
        "other.weight": (gguf.quantize(normal(2, 256), Type.Q8_0), Type.Q8_0),
    }
    path, output = write(tmp_path / "in.gguf", tensors), tmp_path / "out.gguf"
    for arguments in (
        ["quantize", path, output, "--to", "q4_k_s"],
        ["dequantize", path, output],
        ["compare", path, path],
        ["inspect", path, "--stats"],
    ):
        assert "'odd.weight': its type, iq2_xs, is not decoded" in command.error(*arguments)
    notes = command.run("quantize", path, output, "--to", "q4_k_s", "--keep", "odd*").stderr
    assert "already quantized" in notes
    assert types(output) == {"same.weight": "q4_k", "odd.weight": "iq2_xs", "other.weight": "q4_k"}
    for name in ("same.weight", "odd.weight"):
        np.testing.assert_array_equal(stored(output)[name].data, tensors[name][0])


@pytest.mark.parametrize(("shape", "unreached"), [((3, 200, 256), 0), ((3, 1, 2**17 + 256), 4)])
def test_each_expert_is_fitted_to_its_own_importance(command, tmp_path, shape, unreached):
    """Each of the first two has its own few channels that matter. No token reached the third,
    whose sums are zeros, or in the older format the number of chunks."""
    weight = normal(*shape)
    matters = np.random.default_rng(1).random((3, shape[-1])) < 1 / 16
    sums = np.where(matters, 1e4, 1)
    sums[2] = unreached
    path = write(tmp_path / "in.gguf", {"exps.weight": weight, "unseen.weight": normal(2, 256)})
    imatrix = write_imatrix(tmp_path / "i.gguf", {"exps.weight": sums})
    command.run("quantize", path, tmp_path / "plain.gguf", "--to", "q4_k_s")
    flags = ["--to", "q4_k_s", "--imatrix", imatrix]
    notes = command.run("quantize", path, tmp_path / "fitted.gguf", *flags).stderr
    assert "reached 1 of the experts'" in notes
    assert "lacks 1 of the weights, such as 'unseen.weight'" in notes

    plain, fitted = (values(tmp_path / f"{n}.gguf")["exps.weight"] for n in ("plain", "fitted"))
    for expert in (0, 1):
        where = (expert, slice(None), matters[expert])
        assert sqnr(weight[where], fitted[where]) > sqnr(weight[where], plain[where]) + 3
    np.testing.assert_array_equal(fitted[2], plain[2])


def test_an_imatrix_is_recorded_only_if_it_is_used(command, tmp_path):
    path = write(tmp_path / "in.gguf", {"a.weight": normal(2, 256), "b.weight": normal(2, 256)})
    imatrix = write_imatrix(tmp_path / "i.gguf", {"a.weight": normal(1, 256) ** 2})
    arguments = ["quantize", path, tmp_path / "out.gguf", "--force", "--imatrix", imatrix, "--to"]
    for mix, is_used in (("q4_0", True), ("q8_0", False), ("f16", False)):
        notes = command.run(*arguments, mix).stderr
        assert ("--calibration has no effect" not in notes) == is_used
        assert ("quantize.imatrix.file" in metadata(tmp_path / "out.gguf")) == is_used
    assert "'b.weight': the imatrix lacks it" in command.error(*arguments, "q2_k_s")


@pytest.mark.parametrize(
    ("sums", "cause"),
    [
        ({"a.weight": np.ones((1, 512))}, "it has 512 importances"),
        ({"b.weight": np.ones((1, 256))}, "shares no tensor name"),
        ({"a.weight": np.full((1, 256), np.nan)}, "it has NaN"),
        ({"a.weight": np.full((1, 256), -1)}, "it has -1.0"),
        ({}, "not an imatrix"),
    ],
)
def test_an_imatrix_that_does_not_fit_is_refused(command, tmp_path, sums, cause):
    path = write(tmp_path / "in.gguf", {"a.weight": normal(2, 256)})
    flags = ["--to", "q4_0", "--calibration", write_imatrix(tmp_path / "i.gguf", sums)]
    assert cause in command.error("quantize", path, tmp_path / "out.gguf", *flags)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["i.gguf", "in.gguf"]
