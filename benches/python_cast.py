"""Prints the rate of the installed package's casts beside ml_dtypes', on one thread."""

import time
from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np

import narrowcast as nc

COUNT, ROUNDS = 64 << 20, 7


def best_rates(contenders: list[Callable[[], object]]) -> list[float]:
    """In 10^9 elements a second. The contenders take turns."""
    rates = [0.0] * len(contenders)
    for _ in range(ROUNDS):
        for index, run in enumerate(contenders):
            start = time.perf_counter()
            run()
            rates[index] = max(rates[index], COUNT / (time.perf_counter() - start) / 1e9)
    return rates


def main() -> None:
    x = np.random.default_rng(0).standard_normal(COUNT, np.float32)
    for name in ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]:
        ours, theirs = (np.ones(COUNT, getattr(ml_dtypes, name)) for _ in range(2))
        rate, peer = best_rates(
            [
                partial(nc.cast, x, name, out=ours, threads=1),
                partial(np.copyto, theirs, x, "unsafe"),
            ]
        )
        if ours.tobytes() != theirs.tobytes():
            raise SystemExit(f"the results for {name} differ")
        print(f"float32 → {name:<14} {rate:5.2f}  ml_dtypes {peer:5.2f}  {rate / peer:4.1f}×")


if __name__ == "__main__":
    main()
