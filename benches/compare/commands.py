"""The command from end to end, and the cost of a call from Python."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

import narrowcast as nc

from .native import BUILD

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NARROWCAST = BUILD / "narrowcast"
ROUNDS = 5


@dataclass(frozen=True)
class Duel:
    """Two times for one job, in `unit`."""

    job: str
    unit: str
    ours: float
    peer: str
    theirs: float


def seconds(*command: str | Path) -> tuple[float, float]:
    """The elapsed time and the CPU time."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def _best(contenders: dict[Path, Callable[[], float]], rounds: int = ROUNDS) -> list[float]:
    """They take turns. Each writes the path that it is listed under."""
    times: dict[Path, list[float]] = {output: [] for output in contenders}
    for _ in range(rounds):
        for output, run in contenders.items():
            shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
            os.sync()
            times[output].append(run())
    return [min(each) for each in times.values()]


def _require_sqnr(original: Path, result: Path, decibels: int) -> None:
    seconds(NARROWCAST, "compare", original, result, "--min-sqnr", str(decibels))


def _copy(source: Path, copy: Path) -> float:
    return seconds("cp", "--reflink=never", source, copy)[0] + seconds("sync", copy)[0]


def _repack(folder: Path) -> Duel:
    """The input has ModelOpt's layout."""
    source, ours, copy = (folder / f"{name}.safetensors" for name in ("fp4", "repacked", "copy"))
    random = np.random.default_rng(0)
    layer = {
        "weight": random.integers(0, 256, (13_568, 2048), np.uint8),
        "weight_scale": random.uniform(1, 448, (13_568, 256)).astype(ml_dtypes.float8_e4m3fn),
        "weight_scale_2": np.array([2.0**-12], np.float32),
    }
    names = [(f"layers.{i}.o_proj.{last}", last) for i in range(64) for last in layer]
    nc.save(source, {name: layer[last] for name, last in names})
    repack = NARROWCAST, "repack", source, ours, "--for", "vllm"
    times = _best({ours: lambda: seconds(*repack)[0], copy: lambda: _copy(source, copy)})
    _require_sqnr(source, ours, 130)
    return Duel("`repack` of 2 GB of nvfp4", "s elapsed", times[0], "`cp` and `sync`", times[1])


def _cast(folder: Path) -> Duel:
    source, ours, copy = (folder / f"{name}.safetensors" for name in ("2gb", "cast", "copy"))
    weights = nc.cast(np.random.default_rng(0).standard_normal((3815, 4096), np.float32), "bf16")
    nc.save(source, {f"layers.{i}.weight": weights for i in range(64)})
    cast = NARROWCAST, "cast", source, ours, "--to", "float8_e4m3fn"
    times = _best(
        {
            ours: lambda: seconds(*cast)[0],
            copy: lambda: _copy(source, copy),
        }
    )
    expected = weights.astype(ml_dtypes.float8_e4m3fn).tobytes()
    if any(tensor.tobytes() != expected for tensor in nc.load(ours).values()):
        raise SystemExit("the output of `narrowcast cast` is wrong")
    return Duel(
        "`cast` of 2 GB, bf16 to e4m3fn", "s elapsed", times[0], "`cp` and `sync`", times[1]
    )


def _quantize(folder: Path, model: Path) -> Duel:
    ours, theirs = folder / "nvfp4", folder / "nvfp4-peer"
    script = Path(__file__).with_name("llm_compressor.py")

    def peer() -> float:
        command: list[str | Path] = [sys.executable, "-P", script, model, theirs]
        return float(subprocess.run(command, check=True, capture_output=True).stdout.split()[-1])

    quantize = NARROWCAST, "quantize", model, ours, "--to", "nvfp4"
    times = _best({ours: lambda: seconds(*quantize)[1], theirs: peer}, 3)
    for result in ours, theirs:
        _require_sqnr(model, result, 20)
    return Duel(
        "`quantize` of SmolLM2-135M to nvfp4", "CPU s", times[0], "llm-compressor", times[1]
    )


def _quantize_beside(baseline: Path, folder: Path, model: Path) -> Duel:
    outputs = {NARROWCAST: folder / "nvfp4", baseline: folder / "nvfp4-baseline"}

    def quantize(command: Path) -> float:
        return seconds(command, "quantize", model, outputs[command], "--to", "nvfp4")[1]

    runs = {output: functools.partial(quantize, command) for command, output in outputs.items()}
    times = _best(dict(runs), 3 * ROUNDS)
    seconds("cmp", *(output / "model.safetensors" for output in outputs.values()))
    job = "The same beside another build, whose output is identical"
    return Duel(job, "CPU s", times[0], "the baseline", times[1])


def _dequantize(folder: Path, model: Path) -> Duel:
    """The input has DeepSeek's layout, which both read."""
    blocks = folder / "fp8-block"
    seconds(NARROWCAST, "quantize", model, blocks, "--to", "fp8-block")
    file, config = blocks / "model.safetensors", blocks / "config.json"
    tensors = nc.load(file)
    scales = [name for name in tensors if name.endswith("_scale")]
    tensors |= {f"{name}_inv": tensors.pop(name).astype(np.float32) for name in scales}
    nc.save(file, {name: tensor for name, tensor in tensors.items() if name not in scales})
    layout = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": layout}))

    ours, theirs = folder / "bf16", folder / "bf16-peer.safetensors"
    times = _best(
        {
            ours: lambda: seconds(NARROWCAST, "dequantize", blocks, ours)[1],
            theirs: lambda: seconds("anamnesis", "remember", file, "--output", theirs)[1],
        },
        3 * ROUNDS,
    )
    for result in ours, theirs:
        _require_sqnr(model, result, 30)
    return Duel("`dequantize` of it from block FP8", "CPU s", times[0], "anamnesis", times[1])


def _small_call() -> Duel:
    x = np.linspace(-1, 1, 16, dtype=np.float32)
    ours, theirs = np.empty((2, 16), ml_dtypes.float8_e4m3fn)
    calls: list[Callable[[], object]] = [
        functools.partial(nc.cast, x, "float8_e4m3fn", out=ours),
        functools.partial(np.copyto, theirs, x, "unsafe"),
    ]
    times = np.min([[timeit.timeit(call, number=1000) for call in calls] for _ in range(200)], 0)
    if ours.tobytes() != theirs.tobytes():
        raise SystemExit("the output of a small cast is wrong")
    return Duel("`nc.cast` of 16 elements", "µs", 1e3 * times[0], "ml_dtypes", 1e3 * times[1])


def duels(baseline: Path | None) -> Iterator[Duel]:
    from huggingface_hub import snapshot_download

    yield _small_call()
    model = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"]))
    # A temporary folder may be in memory, and the build's is on a disk.
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        yield _cast(Path(name))
        yield _repack(Path(name))
        yield _quantize(Path(name), model)
        if baseline:
            yield _quantize_beside(baseline, Path(name), model)
        yield _dequantize(Path(name), model)
