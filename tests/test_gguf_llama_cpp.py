"""Holds GGUF against llama.cpp, whose programs are in the folder NARROWCAST_LLAMA_CPP."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gguf_models import (
    hyperparameters,
    metadata,
    runnable_llama,
    sqnr,
    stored,
    types,
    values,
    write,
    write_imatrix,
)

MIXES = ["q2_k", "q2_k_s", "q3_k_s", "q3_k_m", "q3_k_l", "iq4_xs", "iq4_nl", "mxfp4_moe", "q4_0"]
MIXES += ["q4_1", "q4_k_s", "q4_k_m", "q5_0", "q5_1", "q5_k_s", "q5_k_m", "q6_k", "q8_0", "bf16"]

ATTENTION = ["attn_q", "attn_k", "attn_v", "attn_output"]
DENSE = [*ATTENTION, "ffn_gate", "ffn_up", "ffn_down"]
EXPERTS = [*ATTENTION, "ffn_gate_inp", "ffn_up_exps", "ffn_down_exps", "ffn_down_shexp"]
ODDITIES = [
    "position_embd",
    "token_types",
    "per_layer_token_embd",
    "per_layer_model_proj",
    "altup_proj",
    "blk.0.attn_q_norm",
    "blk.0.laurel_l",
    "blk.0.ssm_conv1d_q",
    "blk.0.shortconv.conv",
    "blk.0.time_mix_w1",
    "blk.0.time_mix_key",
    "blk.0.time_mix_lerp_fused",
    "enc.blk.0.attn_rel_b",
    "enc.blk.0.attn_v",
    "enc.blk.0.ffn_down",
    "v.patch_embd",
    "v.position_embd",
    "blk.1.attn_kv_b",
]

# An architecture, the parts of a layer, other tensors, the length of a row, and hyperparameters.
MODELS = {
    "dense": ("llama", DENSE, ["output", *ODDITIES], 256, dict(layers=18)),
    "tied": ("llama", DENSE, ["per_layer_token_embd"], 256, dict(layers=9, key_value_heads=1)),
    "short rows": ("llama", DENSE, ["output"], 96, dict(layers=9, key_value_heads=[1] + [4] * 8)),
    "70b": ("llama", ["attn_v"], [], 256, dict(layers=80, key_value_heads=2)),
    "65b": ("llama", ["attn_v"], [], 256, dict(layers=80)),
    "falcon": ("falcon", ["attn_qkv", "attn_output", "ffn_down"], [], 256, dict(layers=18)),
    "4 experts": ("llama", EXPERTS, ["output"], 256, dict(layers=9, experts=4)),
    "8 experts": ("llama", EXPERTS, ["output"], 256, dict(layers=9, experts=8)),
}


@pytest.fixture(scope="module")
def llama():
    if "NARROWCAST_LLAMA_CPP" not in os.environ:
        assert "NARROWCAST_REQUIRE_TOOLS" not in os.environ, "set NARROWCAST_LLAMA_CPP"
        pytest.skip("NARROWCAST_LLAMA_CPP does not name the folder of llama.cpp's programs")

    def run(program, *arguments):
        command = [Path(os.environ["NARROWCAST_LLAMA_CPP"], f"llama-{program}"), *arguments]
        done = subprocess.run(
            [str(part) for part in command], capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout + done.stderr

    return run


def skeleton(path, architecture, parts, others, row_length, sizes):
    """A model that has only what the choice of types depends on, in an unhelpful order."""
    layers = [f"blk.{layer}.{part}" for layer in range(sizes["layers"]) for part in parts]
    tensors = {
        "one_row.weight": np.ones((1, row_length), np.float16),
        "a.bias": np.ones((2, row_length), np.float16),
    }
    for name in sorted(["token_embd", *layers, *others], reverse=True):
        stack = [sizes["experts"]] if name.endswith("exps") else []
        tensors[f"{name}.weight"] = np.ones((*stack, 2, row_length), np.float16)
    return write(path, tensors, architecture, hyperparameters(**sizes))


def our_plan(command, model, mix, *flags):
    output = model.with_name("unwritten.gguf")
    plan = command.json("quantize", model, output, "--to", mix, "--dry-run", *flags)
    dtypes = {tensor["name"]: tensor["outputs"][0]["dtype"] for tensor in plan["tensors"]}
    return {name: dtype.replace("float", "f") for name, dtype in dtypes.items()}


def their_plan(llama, model, mix, *flags):
    log = llama("quantize", "--dry-run", *flags, model, mix)
    rows = re.findall(r"^\[ *\d+/ *\d+\] (\S+) .* type = +(\w+),.*?(?:\((\w+)\))?$", log, re.M)
    return {name: (new or old).lower() for name, old, new in rows}


@pytest.mark.parametrize("name", MODELS)
def test_each_mix_has_the_types_of_llama_quantize(command, llama, tmp_path, name):
    model = skeleton(tmp_path / "model.gguf", *MODELS[name])
    shapes = {name: tensor.data.shape for name, tensor in stored(model).items()}
    sums = {name: np.ones((np.prod(s[:-2], dtype=int), s[-1])) for name, s in shapes.items()}
    imatrix = ["--imatrix", write_imatrix(tmp_path / "imatrix.gguf", sums)]
    cases = [(mix, *imatrix) for mix in MIXES]
    cases += [(mix,) for mix in ("iq4_xs", "iq4_nl", "q4_0", "q5_0", "q4_k_m")]
    if name == "dense":
        cases += [("q4_k_m", "--pure"), ("mxfp4_moe", "--pure"), ("Q3_K",), ("q5_k",), ("f32",)]
    for case in cases:
        assert our_plan(command, model, *case) == their_plan(llama, model, *case), case


def test_rows_that_no_block_fits_become_f16(command, llama, tmp_path):
    tensors = {"blk.0.ffn_up.weight": np.ones((2, 40), np.float32)}
    model = write(tmp_path / "model.gguf", tensors, describe=hyperparameters(1))
    assert our_plan(command, model, "q4_k_m") == their_plan(llama, model, "q4_k_m")
    # Here llama-quantize gives up.
    assert our_plan(command, model, "q4_0") == {"blk.0.ffn_up.weight": "f16"}


def test_every_mix_is_recorded_as_llama_quantize_records_it(command, llama, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensors = {"blk.0.ffn_up.weight": np.ones((2, 256), np.float16)}
    model = write(tmp_path / "model.gguf", tensors, describe=hyperparameters(1))
    write_imatrix(tmp_path / "imatrix.gguf", {"blk.0.ffn_up.weight": np.arange(256)[None]})
    for mix in [*MIXES, "f16", "f32"]:
        # It records an imatrix even where that has no effect.
        is_searched = mix not in ("q8_0", "mxfp4_moe", "f16", "bf16", "f32")
        flags = ["--imatrix", "imatrix.gguf"] if is_searched else []
        llama("quantize", *flags, model, "theirs.gguf", mix)
        command.run("quantize", model, "ours.gguf", "--to", mix, "--force", *flags)
        assert metadata("ours.gguf") == metadata("theirs.gguf"), mix


class Runnable:
    """A model, a text, and the logits that llama.cpp computes from them."""

    def __init__(self, llama, folder, experts):
        self.llama = llama
        self.experts = experts
        self.path = runnable_llama(folder / "model.gguf", experts)
        text = folder / "text"
        text.write_bytes(np.random.default_rng(0).integers(33, 127, 600, np.uint8).tobytes())
        self.size = ["-f", text, "-c", 128, "-b", 128, "--chunks", 4, "-t", 1]
        self.reference = self.log_probabilities(self.path)

    def log_probabilities(self, path):
        """From a file, because llama-perplexity can exit before it has printed its last lines."""
        saved = path.with_suffix(".logits")
        self.llama("perplexity", "-m", path, *self.size, "--save-all-logits", saved)
        context, vocabulary, chunks = np.fromfile(saved, np.int32, 3, offset=8).tolist()
        row = [("step", "f4", (1,)), ("least", "f4", (1,))]
        row += [("codes", "u2", (vocabulary + vocabulary % 2,))]
        rows = np.fromfile(saved, row, offset=20 + 4 * context * chunks)
        logarithms = rows["least"] + rows["step"].astype(np.float64) * rows["codes"][:, :vocabulary]
        np.testing.assert_allclose(np.exp(logarithms).sum(axis=1), 1, rtol=1e-3)
        return logarithms

    def divergence(self, path):
        terms = np.exp(self.reference) * (self.reference - self.log_probabilities(path))
        return terms.sum(axis=1).mean()


@pytest.fixture(scope="module", params=[0, 4], ids=["dense", "experts"])
def model(request, llama, tmp_path_factory):
    return Runnable(llama, tmp_path_factory.mktemp("runnable"), request.param)


@pytest.mark.parametrize("mix", ["q2_k", "iq4_xs", "mxfp4_moe", "q4_0", "q4_k_m"])
def test_llama_cpp_runs_our_output_about_as_well_as_its_own(command, llama, model, tmp_path, mix):
    ours, theirs, decoded = (tmp_path / f"{name}.gguf" for name in ("ours", "theirs", "decoded"))
    command.run("quantize", model.path, ours, "--to", mix)
    command.run("dequantize", ours, decoded)
    llama("quantize", model.path, theirs, mix, 1)
    assert types(ours) == types(theirs)
    # So few tokens leave much noise. benches/gguf_quality.py makes the fine comparison.
    limit = 1.5 * model.divergence(theirs)
    assert model.divergence(ours) < limit
    assert model.divergence(decoded) < limit


def test_both_formats_of_llama_imatrix_are_read(command, llama, model, tmp_path):
    command.run("quantize", model.path, tmp_path / "plain.gguf", "--to", "q4_k_s")
    results = {}
    for form in ("gguf", "dat"):
        imatrix, output = tmp_path / f"imatrix.{form}", tmp_path / f"from-{form}.gguf"
        flags = ["--no-ppl", "--output-format", form, "-o", imatrix]
        llama("imatrix", "-m", model.path, *model.size, *flags)
        done = command.run("quantize", model.path, output, "--to", "q4_k_s", "--imatrix", imatrix)
        assert done.stderr == ""
        results[form] = values(output)
    plain = values(tmp_path / "plain.gguf")
    for name in (name for name in plain if "ffn_down" in name):
        # The formats round the importances differently, which changes hardly any block.
        assert (results["gguf"][name] == results["dat"][name]).mean() > 0.98
        assert sqnr(results["gguf"][name], plain[name]) < 40


def test_llama_cpp_takes_a_scale_beside_a_weight_as_we_do(command, model, tmp_path):
    def factor_out(tensors):
        scales = np.array([0.5, 2, 4, 0.25] if model.experts else [4], np.float32)
        module = "blk.0.ffn_down_exps" if model.experts else "blk.0.ffn_down"
        tensors[f"{module}.weight"] = (
            tensors[f"{module}.weight"] / scales[:, None, None]
        ).squeeze()
        tensors[f"{module}.scale"] = scales

    scaled = runnable_llama(tmp_path / "scaled.gguf", model.experts, factor_out)
    assert model.divergence(scaled) < 1e-4
    assert command.json("compare", model.path, scaled)["sqnr_db"] == "inf"


def test_the_files_of_llama_gguf_split_are_joined(command, llama, model, tmp_path):
    llama("gguf-split", "--split-max-tensors", 8, model.path, tmp_path / "part")
    first, *_ = sorted(tmp_path.iterdir())
    for source, name in ((first, "joined.gguf"), (model.path, "whole.gguf")):
        command.run("quantize", source, tmp_path / name, "--to", "q8_0")
    assert (tmp_path / "joined.gguf").read_bytes() == (tmp_path / "whole.gguf").read_bytes()
