"""GGUF's block types, against ggml's own library, on the weights of a real model."""

import ctypes
import functools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from . import peers, report
from .commands import MODEL
from .native import Array, Native

# Each is spelled as ggml's functions spell it, with its id.
TYPES = {
    "q4_0": 2,
    "q4_1": 3,
    "q5_0": 6,
    "q5_1": 7,
    "q8_0": 8,
    "q2_K": 10,
    "q3_K": 11,
    "q4_K": 12,
    "q5_K": 13,
    "q6_K": 14,
    "iq4_nl": 20,
    "iq4_xs": 23,
    "mxfp4": 39,
    "nvfp4": 40,
}
ROW_LENGTH = 1536
ROW_STEP = 32
ROUNDS = 40
SECONDS_EACH = 0.5
"""A slow contender leaves the race after this long, and two rounds."""


@functools.cache
def _weights(block_length: int) -> Array:
    """A sample of the rows of each linear layer that the blocks fit."""
    tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))
    samples = [
        weight[::ROW_STEP].float().numpy().ravel()
        for name, weight in sorted(tensors.items())
        if name.endswith("_proj.weight") and weight.shape[1] % block_length == 0
    ]
    values = np.concatenate(samples)
    return values[: values.size // ROW_LENGTH * ROW_LENGTH].reshape(-1, ROW_LENGTH)


@dataclass
class Rates:
    """In 10^6 weights a second of CPU time."""

    ours: float
    theirs: float

    @staticmethod
    def race(count: int, ours: Callable[[], object], theirs: Callable[[], object]) -> "Rates":
        times: list[list[float]] = [[], []]
        for round_ in range(ROUNDS):
            for call, taken in zip((ours, theirs), times, strict=True):
                if round_ < 2 or sum(taken) < SECONDS_EACH:
                    start = time.thread_time()
                    call()
                    taken.append(time.thread_time() - start)
        return Rates(*(count / min(taken) / 1e6 for taken in times))

    def cells(self) -> dict[str, str]:
        ratio = self.ours / self.theirs
        text = f"{ratio:.2f}×" if ratio < 3 else f"{ratio:.1f}×"
        return {
            "narrowcast": f"{self.ours:.0f}",
            "ggml": f"{self.theirs:.{1 if self.theirs < 100 else 0}f}",
            "Ratio": text if ratio >= 1 else f"**{text}**",
        }


class Blocks:
    """One type, with a sample of weights and room for their blocks."""

    def __init__(self, library: ctypes.CDLL, name: str) -> None:
        self.library = library
        self.name = name
        self.id = TYPES[name]
        length = library.ggml_blck_size(self.id)
        self.values = _weights(length)
        self.bytes = self.values.size // length * library.ggml_type_size(self.id)

    def _their_decoder(self, blocks: Array, values: Array) -> Callable[[], object]:
        decode = peers.ggml(f"dequantize_row_{self.name}", blocks, values, values.size)
        if decode is None:
            raise SystemExit(f"this ggml cannot decode {self.name}")
        return decode

    def _sqnr(self, blocks: Array, importance: Array | None) -> float:
        """By ggml's decoder, whoever made the blocks."""
        restored = np.empty_like(self.values)
        self._their_decoder(blocks, restored)()
        signal, noise = (
            np.average(np.square(part, dtype=np.float64).sum(0), weights=importance)
            for part in (self.values, self.values - restored)
        )
        return float(10 * np.log10(signal / noise))

    def quantize(self, importance: Array | None) -> dict[str, str]:
        ours, theirs = np.ones((2, self.bytes), np.uint8)
        weights = [] if importance is None else [importance]
        native = Native(f"gguf quantize {self.name}", ROW_LENGTH, self.values, ours, *weights)
        peer = functools.partial(
            self.library.ggml_quantize_chunk,
            self.id,
            self.values.ctypes,
            theirs.ctypes,
            *map(ctypes.c_int64, (0, *self.values.shape)),
            None if importance is None else importance.ctypes,
        )
        rates = Rates.race(self.values.size, functools.partial(native, 1), peer)
        our_sqnr, their_sqnr = (self._sqnr(blocks, importance) for blocks in (ours, theirs))
        gain = f"{our_sqnr - their_sqnr:+.2f}"
        return (
            {"Type": self.name.upper()}
            | rates.cells()
            | {"SQNR, dB": f"{our_sqnr:.2f}"}
            | {"Over ggml's": gain if our_sqnr >= their_sqnr else f"**{gain}**"}
        )

    def dequantize(self) -> dict[str, str]:
        blocks = np.empty(self.bytes, np.uint8)
        Native(f"gguf quantize {self.name}", ROW_LENGTH, self.values, blocks)(1)
        ours, theirs = np.ones((2, self.values.size), np.float32)
        native = functools.partial(Native(f"gguf dequantize {self.name}", 0, blocks, ours), 1)
        rates = Rates.race(self.values.size, native, self._their_decoder(blocks, theirs))
        if ours.tobytes() != theirs.tobytes():
            raise SystemExit(f"{self.name} decodes to other bits than ggml's")
        return {"Type": self.name.upper()} | rates.cells()


def tables() -> str:
    """Nothing, where ggml is not installed."""
    libraries = peers.ggml_libraries()
    if not libraries:
        print("The GGUF rows need ggml, which only micromamba installs.", file=sys.stderr)
        return ""
    types = [Blocks(libraries[0], name) for name in TYPES]
    importance = np.random.default_rng(0).lognormal(size=ROW_LENGTH).astype(np.float32)
    groups = {
        "Quantize": [blocks.quantize(None) for blocks in types],
        "Quantize with importance": [blocks.quantize(importance) for blocks in types],
        "Dequantize": [blocks.dequantize() for blocks in types],
    }
    return "\n".join(report.table(title, rows) for title, rows in groups.items())
