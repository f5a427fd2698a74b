"""Writes the first inputs of each fuzz target to `fuzz/corpus`, and a dictionary for them all."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

FUZZ = Path(__file__).parent
ROOT = FUZZ.parent

# The layouts that narrowcast reads but does not write: a quantization config, and tensors.
FOREIGN = [
    (
        {"quant_method": "fp8", "weight_block_size": [4, 8]},
        "a.0.weight F8_E4M3 6 32\na.0.weight_scale_inv F32 2 4",
    ),
    ({"quant_method": "mxfp4"}, "e_blocks U8 2 3 1 16\ne_scales U8 2 3 1"),
    (
        {"quant_method": "modelopt", "quant_algo": "NVFP4"},
        "a.weight U8 2 16\na.weight_scale F8_E4M3 2 2\na.weight_scale_2 F32\na.input_scale F32",
    ),
]


def stored() -> Iterator[tuple[bytes, bytes, bytes]]:
    """The config, header and data of each stored checkpoint."""
    for path in sorted(ROOT.glob("samples/stored/*/*/model.safetensors")):
        file = path.read_bytes()
        end = 8 + int.from_bytes(file[:8], "little")
        yield path.with_name("config.json").read_bytes(), file[8:end], file[end:][:64]


def headers() -> Iterator[bytes]:
    yield from (header + b"\0" + data for _, header, data in stored())
    for descr, order in (("<f4", False), (">i4", True)):
        text = f"{{'descr': '{descr}', 'fortran_order': {order}, 'shape': (2, 3), }}"
        yield text.encode() + b"\0" + bytes(range(24))


def folders() -> Iterator[bytes]:
    for config, header, data in stored():
        tensors = [(name, entry) for name, entry in json.loads(header).items() if "dtype" in entry]
        lines = [" ".join(map(str, [name, t["dtype"], *t["shape"]])) for name, t in tensors]
        yield b"\0".join([config, b"", "\n".join(lines).encode(), data])
    for quantization, listing in FOREIGN:
        yield f"{json.dumps({'quantization_config': quantization})}\0\0{listing}\0".encode()
    index = {"metadata": {"total_size": 1}, "weight_map": {"x.0.weight": "a", "y": "b"}}
    odd = '\ufeff{"a": [NaN, -Infinity],\r\n"text_config": {"dtype": "float16"}}'
    yield f"{odd}\0{json.dumps(index)}\0x.0.weight F16 2 32\ny I64 1\0".encode()


def words() -> set[str]:
    """The short strings in the sources, and the numbers at which sizes overflow."""
    sources = "".join(path.read_text() for path in ROOT.glob("crates/*/src/**/*.rs"))
    numbers = {str(2**bits + offset) for bits in (31, 32, 61, 63, 64) for offset in (-1, 0)}
    return {*re.findall(r'"([\w.\-\[]{2,30})"', sources, re.ASCII), *numbers}


def main() -> None:
    seeds = {
        "type_names": [b"float8_e4m3fnx4", b"custom[131]32xvscalex2", b"mine custom[mine]8"],
        "decimals": [b"1.06250000000000000001", b"-2.4703282292062327208e-324", b"65520", b"inf"],
        "headers": list(headers()),
        "folders": list(folders()),
        "kernels": [bytes([kind] * 4) + bytes(range(1, 200)) for kind in (0, 255)],
    }
    for target, inputs in seeds.items():
        corpus = FUZZ / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (corpus / f"seed-{number}").write_bytes(data)
    (FUZZ / "corpus" / "words.dict").write_text("".join(f'"{w}"\n' for w in sorted(words())))


if __name__ == "__main__":
    main()
