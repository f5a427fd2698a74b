"""The other libraries, each in its best form: preallocated output wherever it takes one."""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numkong
import numpy as np
import torch

from .native import Array

CRATES = ("half", "float8", "microfloat", "float4")

_NUMKONG = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "float6_e2m3fn": "e2m3",
    "float6_e3m2fn": "e3m2",
    "int8": "int8",
}
_GGML_CASTS = {
    ("float32", "float16"): "ggml_cpu_fp32_to_fp16",
    ("float32", "bfloat16"): "ggml_cpu_fp32_to_bf16",
    ("float16", "float32"): "ggml_cpu_fp16_to_fp32",
    ("bfloat16", "float32"): "ggml_cpu_bf16_to_fp32",
}


@functools.cache
def ggml_libraries() -> list[ctypes.CDLL]:
    folder = Path(sys.prefix, "lib")
    paths = [folder / "libggml-base.so", folder / "libggml-cpu.so"]
    if not all(path.exists() for path in paths):
        return []
    libraries = [ctypes.CDLL(str(path)) for path in paths]
    libraries[1].ggml_cpu_init()
    return libraries


def ggml(function: str, source: Array, target: Array, count: int) -> Callable[[], object] | None:
    """One of ggml's row functions, if ggml is installed."""
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (source, target)]
    for library in ggml_libraries():
        if hasattr(library, function):
            return functools.partial(getattr(library, function), *pointers, ctypes.c_int64(count))
    return None


def tensor(array: Array) -> Any:
    """A tensor over the same memory, or None if torch cannot compute with the dtype."""
    dtype = getattr(torch, array.dtype.name, None)
    if dtype is None or array.dtype.name in ("int4", "uint8"):
        return None
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


def casts(x: Array, out: Array) -> Iterator[tuple[str, int, Callable[[], object]]]:
    """The name, the threads and the call of each library that has both dtypes."""
    names = x.dtype.name, out.dtype.name
    # NumPy and torch truncate into integers, which is another job.
    rounds = "int" not in names[1]
    if rounds and "uint8" not in names:
        owner = "NumPy" if all(a.dtype.isbuiltin == 1 for a in (x, out)) else "ml_dtypes"
        yield owner, 1, functools.partial(np.copyto, out, x, "unsafe")
    source, target = tensor(x), tensor(out)
    if rounds and source is not None and target is not None:
        yield from (("torch", n, functools.partial(target.copy_, source)) for n in (1, 2))
    if all(name in _NUMKONG for name in names):
        source, target = (
            numkong.from_pointer(a.ctypes.data, a.shape, _NUMKONG[a.dtype.name], owner=a)
            for a in (x, out)
        )
        yield (
            "numkong",
            1,
            functools.partial(numkong.astype, source, _NUMKONG[names[1]], out=target),
        )
    if names in _GGML_CASTS and (call := ggml(_GGML_CASTS[names], x, out, x.size)):
        yield "ggml", 1, call
