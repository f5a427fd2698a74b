"""Time and peak memory of the command on large checkpoints. It needs NumPy, and 25 GB of disk.

python benches/scale.py target/release/narrowcast [SCRATCH_FOLDER]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# The shards, the tensors in each, and their shape.
CASES = {
    "1 GB": (1, 30, (4096, 4096)),
    "10 GB": (2, 150, (4096, 4096)),
    "One 4.3 GB tensor, of 2^31 elements": (1, 1, (32768, 65536)),
    "100,000 tensors in 200 shards, 0.8 GB": (200, 500, (32, 128)),
}
VERBS = [
    "cast model cast --to e4m3",
    "quantize model quantized --to nvfp4",
    "dequantize quantized decoded",
    "compare model quantized",
    "inspect model --stats",
]


def write_model(folder: Path, shards: int, tensors: int, shape: tuple[int, int]) -> None:
    """Random bf16 weights, under names as long as a real mixture of experts has."""
    normal = np.random.default_rng(0).standard_normal(1 << 22, np.float32)
    noise = (normal.view(np.uint32) >> 16).astype("<u2").tobytes()
    size = 2 * shape[0] * shape[1]
    weight_map: dict[str, str] = {}
    folder.mkdir()
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        header = {
            f"model.layers.{shard}.mlp.branches.{i}.down_proj.weight": {
                "dtype": "BF16",
                "shape": shape,
                "data_offsets": [i * size, (i + 1) * size],
            }
            for i in range(tensors)
        }
        weight_map |= dict.fromkeys(header, name)
        text = json.dumps(header, separators=(",", ":")).encode()
        with (folder / name).open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for start in range(0, tensors * size, len(noise)):
                file.write(noise[: tensors * size - start])
    index = json.dumps({"weight_map": weight_map}, indent=2)
    (folder / "model.safetensors.index.json").write_text(index)
    (folder / "config.json").write_text('{"dtype": "bfloat16"}')


def measure(command: Path, arguments: str, folder: Path) -> str:
    """GNU time is small. A child of this process would count its parent's memory as its own."""
    subprocess.run(["sync"], check=True)
    timed = ["time", "--format", "%e %U %M", str(command), *arguments.split()]
    done = subprocess.run(timed, cwd=folder, check=True, capture_output=True, text=True)
    seconds, user, kibibytes = map(float, done.stderr.split()[-3:])
    for unneeded in "cast", "decoded":
        shutil.rmtree(folder / unneeded, ignore_errors=True)
    return f"{seconds:.1f} s ({user:.1f}), {kibibytes / 1024:.0f} MiB"


def main(command: str, scratch: str | None = None) -> None:
    print("| Checkpoint |", " | ".join(f"`{verb.split()[0]}`" for verb in VERBS), "|")
    print("|---" * (len(VERBS) + 1) + "|")
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            write_model(Path(folder) / "model", *case)
            cells = [measure(Path(command).resolve(), verb, Path(folder)) for verb in VERBS]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
