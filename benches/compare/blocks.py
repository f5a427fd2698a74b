"""The rows for block formats. The limit moves as many bytes as the values and elements alone."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor

import narrowcast as nc

from . import peers
from .native import Array, Native
from .race import LARGE, OURS, SMALL, Contender, Row, buffer, limits, normal, repeated

ROW_LENGTH = 4096
NVFP4_SCALE = np.float32(6) / np.float32(6 * 448)


@dataclass(frozen=True)
class Scheme:
    name: str
    element: str
    bits: int
    scale: str
    block: tuple[int, int]
    sqnr: float
    """Decibels that any right quantizer reaches on normal data: about 2 below the usual figure."""
    torchao: Any = None
    ggml_bytes: int = 0
    """For 64 elements."""

    def grid(self, count: int) -> tuple[int, int]:
        return -(-count // ROW_LENGTH // self.block[0]), ROW_LENGTH // self.block[1]

    def decode(self, count: int, elements: Array, scales: Array) -> Array:
        """The last rows of a tensor, by NumPy and ml_dtypes."""
        rows = SMALL // ROW_LENGTH
        codes = nc.unpack(elements[-SMALL * self.bits // 8 :], self.element, SMALL)
        grid = scales.view(nc.cast(1, self.scale).dtype).reshape(self.grid(count))
        last_rows = np.arange(count // ROW_LENGTH)[-rows:] // self.block[0]
        steps = grid[last_rows].astype(np.float32).repeat(self.block[1], axis=1).ravel()
        unit = {"nvfp4": NVFP4_SCALE, "mxint8": np.float32(1 / 64)}.get(self.name, np.float32(1))
        values: Array = codes.astype(np.float32) * (steps * unit)
        return values


E4M3, E2M1, E8M0 = "float8_e4m3fn", "float4_e2m1fn", "float8_e8m0fnu"
SCHEMES = [
    Scheme("mxfp8", E4M3, 8, E8M0, (1, 32), 28, torch.float8_e4m3fn),
    Scheme("mxfp8-e5m2", "float8_e5m2", 8, E8M0, (1, 32), 23, torch.float8_e5m2),
    Scheme("mxfp6", "float6_e2m3fn", 6, E8M0, (1, 32), 28, "fp6_e2m3"),
    Scheme("mxfp6-e3m2", "float6_e3m2fn", 6, E8M0, (1, 32), 23, "fp6_e3m2"),
    Scheme("mxfp4", E2M1, 4, E8M0, (1, 32), 17, torch.float4_e2m1fn_x2, 34),
    Scheme("mxint8", "int8", 8, E8M0, (1, 32), 39),
    Scheme("nvfp4", E2M1, 4, E4M3, (1, 16), 18, None, 36),
    Scheme("fp8", E4M3, 8, "float32", (1, ROW_LENGTH), 29),
    Scheme("fp8-tensor", E4M3, 8, "float32", (LARGE, ROW_LENGTH), 29),
    Scheme("fp8-block", E4M3, 8, "float32", (128, 128), 29),
    Scheme("int4", "int4", 4, "float32", (1, 128), 17),
]
Call = Callable[[], object]


def _torchao(scheme: Scheme, x: Array) -> tuple[Call, Callable[[Any], Any]] | None:
    """Its quantizer, and what decodes the result. It allocates both outputs."""
    matrix = torch.from_numpy(x).view(-1, ROW_LENGTH)
    if scheme.name == "nvfp4":
        to_nvfp4, scale = nvfp4_tensor.NVFP4Tensor.to_nvfp4, torch.tensor(NVFP4_SCALE)
        return lambda: to_nvfp4(matrix, 16, scale), lambda q: q.dequantize(torch.float32)
    if scheme.torchao is None:
        return None
    return (
        lambda: mx_tensor.to_mx(matrix, scheme.torchao, 32),
        lambda q: mx_tensor.to_dtype(q[1], q[0], scheme.torchao, 32, torch.float32),
    )


@dataclass(frozen=True)
class Blocks:
    table: str
    scheme: Scheme
    variant: str = ""

    @property
    def name(self) -> str:
        variant = "finding the tensor scale" if self.variant == "unscaled" else self.variant
        return f"{self.scheme.name} {self.table}" + (variant and f", {variant}")

    def run(self) -> Row:
        row = Row(self.table, self.name)
        for count in SMALL, LARGE:
            self._race(row, count)
        return row

    def _race(self, row: Row, count: int) -> None:
        scheme, x = self.scheme, buffer("source", 4 * count).view(np.float32)
        x[:] = normal()[:count]
        x[0] = 6  # So a tensor scale that is found equals one that is given.
        elements = buffer("elements", count * scheme.bits // 8)
        rows, columns = scheme.grid(count)
        scales = buffer("scales", rows * columns * (4 if scheme.scale == "float32" else 1))

        def is_near(values: Any) -> bool:
            original = x[-SMALL:].astype(np.float64)
            noise = np.sum((np.asarray(values).ravel()[-SMALL:] - original) ** 2)
            return bool(10 * np.log10(np.sum(original**2) / noise) > scheme.sqnr)

        def quantizer(threads: int) -> Native:
            variant = self.variant if self.table == "quantize" else ""
            return Native(f"quantize {threads} {scheme.name} {variant}", count, x, elements, scales)

        if self.table == "quantize":
            output, limit = elements, limits(count, x, elements)
            ours = [(n, quantizer(n)) for n in (1, 2)]

            def is_right() -> bool:
                return is_near(scheme.decode(count, elements, scales))
        else:
            quantizer(1)(1)
            dtype = self.variant or "float32"
            expected = scheme.decode(count, elements, scales).astype(nc.cast(1, dtype).dtype)
            output = buffer("target", count * expected.itemsize)
            limit = limits(count, elements, output)
            ours = [
                (
                    n,
                    Native(
                        f"dequantize {n} {scheme.name} {dtype}", count, elements, output, scales
                    ),
                )
                for n in (1, 2)
            ]

            def is_right() -> bool:
                return output[-expected.nbytes :].tobytes() == expected.tobytes()

        contenders = limit + [Contender(OURS, call, is_right, n) for n, call in ours]
        if not self.variant:
            contenders += self._peers(x, is_near)
        row.race(count, contenders, output)

    def _peers(self, x: Array, is_near: Callable[[Any], bool]) -> Iterator[Contender]:
        """They have their own rules and layouts, so each is judged by a round trip of its own."""
        scheme, quantizes = self.scheme, self.table == "quantize"
        if pair := _torchao(scheme, x):
            quantize, decode = pair
            dequantize = functools.partial(decode, quantize())
            run = repeated(quantize if quantizes else dequantize)
            yield from (Contender("torchao", run, lambda: is_near(dequantize()), n) for n in (1, 2))
        if not scheme.ggml_bytes:
            return
        blocks = buffer("ggml", x.size // 64 * scheme.ggml_bytes)
        values = buffer("target", x.nbytes).view(np.float32)
        there = peers.ggml(f"quantize_row_{scheme.name}", x, blocks, x.size)
        back = peers.ggml(f"dequantize_row_{scheme.name}", blocks, values, x.size)
        if there and back:

            def round_trips() -> bool:
                if quantizes:
                    back()
                return is_near(values)

            there()
            yield Contender("ggml", repeated(there if quantizes else back), round_trips)


def rows() -> Iterator[Blocks]:
    for scheme in SCHEMES:
        yield Blocks("quantize", scheme)
        if scheme.name == "nvfp4":
            yield Blocks("quantize", scheme, "unscaled")
        if scheme.bits == 4:
            yield Blocks("quantize", scheme, "search")
    for scheme in SCHEMES:
        yield Blocks("dequantize", scheme)
        if scheme.name in ("mxfp4", "nvfp4", "fp8-block"):
            yield Blocks("dequantize", scheme, "bfloat16")
