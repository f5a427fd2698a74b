"""The contenders that are written in Rust."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]

BUILD = Path(os.environ["NARROWCAST_BUILD"]).resolve()
_SUFFIX = "dylib" if sys.platform == "darwin" else "so"
_run = ctypes.CDLL(str(BUILD / f"libnarrowcast_bench.{_SUFFIX}")).run
_run.restype = ctypes.c_bool


class Native:
    """One contender with its buffers: the source, the target and the scales."""

    def __init__(self, name: str, count: int, *buffers: Array) -> None:
        self._buffers = (*buffers, np.empty(0))[:3]
        self._arguments = (
            name.encode(),
            (ctypes.c_size_t * 3)(*(buffer.ctypes.data for buffer in self._buffers)),
            (ctypes.c_size_t * 3)(*(buffer.nbytes for buffer in self._buffers)),
            ctypes.c_size_t(count),
        )

    def exists(self) -> bool:
        return bool(_run(*self._arguments, ctypes.c_size_t(0)))

    def __call__(self, repeats: int) -> None:
        if not _run(*self._arguments, ctypes.c_size_t(repeats)):
            raise ValueError(f"there is no contender {self._arguments[0]!r}")
