"""`nc.checkpoint` is the command: the same options, files, JSON and messages, inside a program."""

import errno
import inspect
import os
import pty
import re
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import narrowcast as nc

LAYERS = [f"model.layers.0.{name}" for name in ["self_attn.o_proj", "mlp.down_proj"]]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model's folder, alone in the working directory."""
    monkeypatch.chdir(tmp_path)
    folder, random = Path("model"), np.random.default_rng(0)
    folder.mkdir()
    tensors = {f"{name}.weight": random.standard_normal((128, 256), np.float32) for name in LAYERS}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text('{"model_type": "llama", "dtype": "float32"}')
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("verb", nc.checkpoint.__all__)
def test_the_keywords_are_the_flags(command, verb):
    flags = re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command.run(verb, "--help").stdout, re.M)
    names = {{"for": "engine", "from": "from_"}.get(flag, flag.replace("-", "_")) for flag in flags}
    parameters = inspect.signature(getattr(nc.checkpoint, verb)).parameters.values()
    keywords = {each.name for each in parameters if each.kind == each.KEYWORD_ONLY}
    assert keywords == names - {"help", "json"} | {"progress", "quiet"}


@pytest.mark.parametrize(
    ("verb", "keywords", "flags"),
    [
        ("cast", {"to": ml_dtypes.bfloat16}, "--to bf16"),
        (
            "cast",
            {"to": "fp4", "round": "stochastic", "seed": 7, "overflow": "saturate", "threads": 1},
            "--to fp4 --round stochastic --seed 7 --overflow saturate",
        ),
        ("cast", {"to": "f16", "keep": "*o_proj*"}, "--to f16 --keep *o_proj*"),
        (
            "quantize",
            {"to": "int4", "group_size": np.int64(64), "scale_rule": "max", "keep": ["*down*"]},
            "--to int4 --group-size 64 --scale-rule max --keep *down*",
        ),
        (
            "quantize",
            {"to": "mxfp4", "engine": "vllm", "layer": {"*": "int8", "*down_proj": "fp8"}},
            "--to mxfp4 --for vllm --layer *=int8 --layer *down_proj=fp8",
        ),
    ],
)
def test_a_verb_writes_and_reports_as_the_command_does(command, model, verb, keywords, flags):
    expected = command.json(verb, model, "out", *flags.split())
    os.rename("out", "expected")
    report = getattr(nc.checkpoint, verb)(model, "out", quiet=True, **keywords)
    assert report | {"seconds": 0} == expected | {"seconds": 0}
    assert contents("out") == contents("expected")


def test_a_round_trip_and_its_examination(command, model):
    nc.checkpoint.quantize(model, "fp8", to="fp8")
    nc.checkpoint.dequantize("fp8", "decoded", to=np.float32)
    original, decoded = (nc.load(folder) for folder in [model, "decoded"])
    power = sum(np.square(original[name], dtype=float).sum() for name in original)
    noise = sum(np.square(original[name] - decoded[name], dtype=float).sum() for name in original)

    comparison = nc.checkpoint.compare(model, "decoded", min_sqnr=-1)
    assert comparison["sqnr_db"] == pytest.approx(10 * np.log10(power / noise))
    assert comparison == command.json("compare", model, "decoded")
    with pytest.raises(ValueError, match=r"below 60\.5 dB"):
        nc.checkpoint.compare(model, "fp8", min_sqnr=60.5)
    assert nc.checkpoint.inspect("fp8") == command.json("inspect", "fp8")
    assert nc.checkpoint.inspect("fp8", stats=True) == command.json("inspect", "fp8", "--stats")


def test_repack_keeps_the_codes(model):
    nc.checkpoint.quantize(model, "mxfp4", to="mxfp4", quiet=True)
    report = nc.checkpoint.repack("mxfp4", "mlx", engine="mlx", quiet=True)
    assert [tensor["action"] for tensor in report["tensors"]].count("repack") == len(LAYERS)
    codes = nc.load("mxfp4")[f"{LAYERS[0]}.weight_packed"]
    assert nc.load("mlx")[f"{LAYERS[0]}.weight"].tobytes() == codes.tobytes()


def test_a_gguf_in_one_type_throughout(model):
    writer = gguf.GGUFWriter("model.gguf", "llama")
    writer.add_block_count(1)
    for name in ["blk.0.attn_q.weight", "output.weight"]:
        writer.add_tensor(name, np.ones((4, 256), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    for pure, expected in [(False, {"Q4_0", "Q6_K"}), (True, {"Q4_0"})]:
        nc.checkpoint.quantize("model.gguf", f"{pure}.gguf", to="q4_0", pure=pure)
        tensors = gguf.GGUFReader(f"{pure}.gguf").tensors
        assert {tensor.tensor_type.name for tensor in tensors} == expected


def test_codes_in_a_npy_file(model):
    np.save("codes.npy", np.uint16([0x3F80, 0xC000]))
    nc.checkpoint.cast("codes.npy", "values.npy", from_="bf16", to="float32")
    assert np.load("values.npy").tolist() == [1, -2]


def test_a_dry_run_writes_nothing(model):
    assert nc.checkpoint.cast(model, "out", to="bf16", dry_run=True)["dry_run"] is True
    assert os.listdir() == ["model"]


@pytest.mark.parametrize("name", ["-out", "--force", "--", b"caf\xe9", Path("é = 1")])
def test_any_path(model, name):
    nc.checkpoint.cast(os.fsencode(model), name, to="bf16")
    assert os.path.isdir(name)
    assert nc.checkpoint.inspect(name)["parameters"] == 2 * 128 * 256


def test_a_message_names_only_functions_that_exist(model):
    with pytest.raises(ValueError, match="`narrowcast types`"):
        nc.checkpoint.cast(model, "out", to="bf17")
    with pytest.raises(ValueError, match=r"`checkpoint\.quantize"):
        nc.checkpoint.repack(model, "out", engine="vllm")


def test_a_failure_has_the_commands_message(command, model):
    def check(kind, source, output, to):
        with pytest.raises(kind) as caught:
            nc.checkpoint.cast(source, output, to=to)
        done = subprocess.run(
            [command.path, "cast", source, output, "--to", to], capture_output=True, text=True
        )
        message = getattr(caught.value, "strerror", str(caught.value))
        printed = done.stderr.replace("'--to <TYPE>'", "`to`")
        printed = printed.replace("`narrowcast quantize", "`checkpoint.quantize")
        assert " ".join(printed.split()).startswith(" ".join(["error:", *message.split()]))
        assert len(message) > 20
        assert "--help" not in message
        return caught.value

    Path("damaged.safetensors").write_bytes(bytes(4))
    assert check(FileNotFoundError, "absent", "out", "bf16").errno == errno.ENOENT
    check(NotADirectoryError, model, "damaged.safetensors/out", "bf16")
    check(ValueError, "damaged.safetensors", "out.safetensors", "bf16")
    check(ValueError, model, "out", "bf17")
    check(ValueError, model, "out", "int2")
    assert sorted(os.listdir()) == ["damaged.safetensors", "model"]


def test_only_force_replaces_an_output(model):
    nc.checkpoint.cast(model, "out", to="bf16")
    with pytest.raises(FileExistsError, match="Add `force` to"):
        nc.checkpoint.cast(model, "out", to="f16")
    nc.checkpoint.cast(model, "out", to="f16", force=True)
    assert nc.load("out")[f"{LAYERS[0]}.weight"].dtype == np.float16


@pytest.mark.parametrize(
    ("arguments", "kind", "cause"),
    [
        ({"source": None}, TypeError, "source: .*PathLike"),
        ({"output": 3}, TypeError, "output: .*PathLike"),
        ({"output": "a\0b"}, ValueError, "NUL"),
        ({"output": ""}, ValueError, "`output`"),
        ({"to": None}, TypeError, "to: .*name of a scheme"),
        ({"to": np.int8}, TypeError, "to: .*name of a scheme"),
        ({"to": "--help"}, ValueError, "invalid value '--help'"),
        ({"threads": 0}, ValueError, "`threads`"),
        ({"threads": -1}, ValueError, "`threads`"),
        ({"threads": 1.5}, TypeError, "threads: .*integer"),
        ({"force": "no"}, TypeError, "force: .*True or False"),
        ({"keep": [1]}, TypeError, "keep: .*string"),
        ({"keep": "["}, ValueError, "`keep`"),
        ({"scale_rule": 1}, TypeError, "scale_rule: .*string"),
        ({"layer": "*=fp8"}, TypeError, "layer: .*mapping"),
        ({"layer": {"*": "fp9"}}, ValueError, "^`layer`: "),
        ({"engine": "tpu"}, ValueError, "'tpu' for `engine`"),
        ({"to": "affine4"}, ValueError, "`engine` mlx"),
        ({"to": "q4_0", "group_size": 32}, ValueError, "^`group_size` does not apply"),
        ({"pure": True}, ValueError, "^`pure` is for"),
        ({"source": "org/model"}, FileNotFoundError, "hf download org/model --local-dir"),
        ({"progress": True}, TypeError, "progress"),
    ],
)
def test_bad_arguments(model, arguments, kind, cause):
    with pytest.raises(kind, match=cause):
        nc.checkpoint.quantize(**{"source": model, "output": "out", "to": "fp8"} | arguments)
    assert os.listdir() == ["model"]


def test_a_type_or_an_engine_that_is_none(model):
    with pytest.raises(TypeError, match="to: 4 is not"):
        nc.checkpoint.cast(model, "out", to=4)
    with pytest.raises(ValueError, match=r"required.*\s+`engine`$"):
        nc.checkpoint.repack(model, "out", engine=None)


def test_notes_are_warnings_at_the_callers_line(model, capfd):
    options = {"to": "bf16", "seed": 1, "keep": "absent"}
    with pytest.warns(UserWarning, match="absent|seed") as caught:
        nc.checkpoint.cast(model, "out", **options)
    assert [warning.filename for warning in caught] == 2 * [__file__]
    with warnings.catch_warnings(record=True) as caught:
        assert nc.checkpoint.cast(model, "quiet", quiet=True, **options)["notes"]
    assert not caught
    with pytest.raises(UserWarning):
        nc.checkpoint.cast(model, "strict", **options)
    assert not os.path.exists("strict")
    assert capfd.readouterr() == ("", "")


def test_notes_name_keywords(model):
    with pytest.warns(UserWarning, match="`") as caught:
        report = nc.checkpoint.cast(model, "out", to="bf16", seed=1, keep="--force")
    assert str(caught[0].message) == "`seed` has no effect without `round` stochastic"
    assert report["notes"] == [str(caught[1].message)]
    assert re.search("`keep`.*'--force'", report["notes"][0])


def test_progress_is_reported_in_the_callers_thread(model):
    def job(number):
        calls = []

        def report(done, total):
            calls.append((done, total, threading.get_ident()))

        nc.checkpoint.quantize(model, f"out{number}", to="fp8", progress=report)
        assert len(calls) > 1
        assert calls == sorted(set(calls))
        total = calls[0][1]
        assert calls[-1][0] == total
        assert {call[1:] for call in calls} == {(total, threading.get_ident())}
        return contents(f"out{number}")

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(job, [1, 2, 3])) == 3 * [job(0)]


@pytest.mark.parametrize("at_the_end", [False, True])
def test_an_exception_from_progress_stops_the_job_and_keeps_the_old_output(model, at_the_end):
    def report(done, total):
        if (done == total) == at_the_end:
            raise ZeroDivisionError

    nc.checkpoint.cast(model, "out", to="f16")
    old = contents("out")
    with pytest.raises(ZeroDivisionError):
        nc.checkpoint.cast(model, "out", to="bf16", force=True, progress=report)
    assert sorted(os.listdir()) == ["model", "out"]
    assert contents("out") == old


def test_ctrl_c_stops_a_job_that_writes(huge, tmp_path):
    """The other thread can run only if the call has released the GIL."""
    has_returned = threading.Event()

    def interrupt_once_it_writes():
        while not has_returned.wait(0.001):
            if len(os.listdir(tmp_path)) > 1:
                return signal.raise_signal(signal.SIGINT)

    thread = threading.Thread(target=interrupt_once_it_writes)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            nc.checkpoint.cast(huge, tmp_path / "out.safetensors", to="fp4", threads=1)
    finally:
        has_returned.set()
        thread.join()
    assert list(tmp_path.iterdir()) == [huge]


def test_ctrl_c_stops_a_job_that_reads(huge):
    calls = []

    def interrupt(done, total):
        calls.append(done < total)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        nc.checkpoint.inspect(huge, stats=True, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        nc.checkpoint.compare(huge, huge, progress=interrupt)
    assert calls == [True, True]


def test_no_handler_stays_and_torch_is_not_imported(model):
    script = """
import signal, sys, narrowcast as nc
nc.checkpoint.cast("model", "out", to="bf16")
nc.checkpoint.compare("model", "out")
assert "torch" not in sys.modules
signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM


@pytest.mark.parametrize(
    ("options", "has_bar"), [("", True), ("quiet=True", False), ("progress=max", False)]
)
def test_a_terminal_gets_a_bar(model, options, has_bar):
    script = f"""
import os, narrowcast as nc
nc.checkpoint.cast("model", "out", to="bf16", {options})
os.write(2, b"end")
"""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", script], stderr=terminal, env=environment, check=True)
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert (b"% " in shown) == has_bar
