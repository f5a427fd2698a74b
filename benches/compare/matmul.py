"""Matrix products with a GPU's bits, against mmasim."""

import functools
import importlib
import time
from collections.abc import Callable
from typing import Any

import torch

import narrowcast as nc

from . import report
from .race import normal

SIDE = 1024
PEER_TILE = 64, 32
"""mmasim is timed on one tile of the results, through all of k. Larger tiles slow it down."""
ROUNDS = 7

# The chip, the type or scheme, and mmasim's module, class and arguments.
JOBS = [
    ("h100", "bfloat16", "nv_ptx WGMMA Hopper m64n32k16.f32.bf16.bf16"),
    ("h100", "float8_e4m3fn", "nv_ptx WGMMA Hopper m64n32k32.f32.e4m3.e4m3"),
    ("h100", "fp8-block", ""),
    ("a100", "bfloat16", "nv_ptx MMA Ampere m16n8k16.f32.bf16.bf16.f32"),
    ("b200", "mxfp8", ""),
    ("b200", "nvfp4", ""),
    ("mi100", "bfloat16", "amd MFMA CDNA1 f32_32x32x4bf16"),
    ("mi250", "bfloat16", "amd MFMA CDNA2 f32_32x32x8bf16_1k"),
    ("mi300", "bfloat16", "amd MFMA CDNA3 f32_32x32x8_bf16"),
    ("exact", "bfloat16", ""),
]


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _operands(kind: str) -> tuple[Any, Any]:
    a, b = torch.from_numpy(normal()[: 2 * SIDE * SIDE]).reshape(2, SIDE, SIDE)
    if hasattr(torch, kind):
        return nc.cast(a, kind), nc.cast(b, kind)
    return nc.quantize(a, kind), nc.quantize(b, kind, axis=-2)


def _row(chip: str, kind: str, peer: str) -> dict[str, str]:
    a, b = _operands(kind)
    calls = [functools.partial(nc.matmul, a, b, chip=chip, threads=count) for count in (1, 2)]
    products = [SIDE**3] * 2
    if peer:
        module, name, *arguments = peer.split()
        simulator = getattr(importlib.import_module(f"mmasim.{module}.sim"), name)(*arguments)
        rows, columns = PEER_TILE
        calls.append(functools.partial(simulator, a[:rows], b[:, :columns], torch.zeros(PEER_TILE)))
        products.append(rows * columns * SIDE)
        if not torch.equal(calls[0]()[:rows, :columns], calls[2]()):
            raise SystemExit(f"{kind} on {chip} differs from mmasim")
    turns = [[_seconds(call) for call in calls] for _ in range(ROUNDS)]
    times = map(min, zip(*turns, strict=True))
    one, two, *theirs = (
        count / seconds / 1e9 for count, seconds in zip(products, times, strict=True)
    )
    return {
        "Job": f"{kind} on `{chip}`",
        "One thread": f"{one:.1f}",
        "Two threads": f"{two:.1f}",
        "mmasim, one thread": f"{theirs[0]:.3f}" if theirs else "",
        "Against mmasim": f"{one / theirs[0]:.0f}×" if theirs else "",
    }


def table() -> str:
    torch.set_num_threads(1)
    return report.table(f"Matrix products of {SIDE} cubed", [_row(*job) for job in JOBS])
