"""Times PyTorch's casts on a GPU, and narrowcast's in the same run.

usage: python torch_cuda.py PATH_OF_NARROWCAST_CUDA_CHECK
"""

import subprocess
import sys
import time

import torch

COUNT, REPEATS = 256 << 20, 10
WIDE = ["float32", "bfloat16", "float16"]
NARROW = ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"]


def torch_rate(source: torch.Tensor, target: torch.Tensor) -> float:
    """In 10^9 elements a second, timed as the other program does."""
    seconds = []
    for _ in range(4):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(REPEATS):
            target.copy_(source)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return REPEATS * COUNT / min(seconds) / 1e9


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    table = subprocess.run(
        [sys.argv[1], "rates"], check=True, stdout=subprocess.PIPE
    ).stdout.decode()
    print(table)
    rows = [line.rsplit(maxsplit=3) for line in table.splitlines() if "→" in line]
    ours = {row[0]: float(row[1]) for row in rows}

    print(f"{'10^9 elements a second':<36} narrowcast    torch")
    normal = torch.randn(COUNT, device="cuda")
    for pair in [(wide, narrow) for wide in WIDE for narrow in NARROW if wide != narrow]:
        arrays = {name: normal.to(getattr(torch, name), copy=True) for name in pair}
        for source, target in pair, pair[::-1]:
            name, theirs = f"{source} → {target}", torch_rate(arrays[source], arrays[target])
            print(f"{name:<36} {ours[name]:>10.1f} {theirs:>8.1f} {ours[name] / theirs:>6.2f}×")


if __name__ == "__main__":
    main()
