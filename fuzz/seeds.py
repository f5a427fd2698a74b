"""Writes the first inputs of each fuzz target to `fuzz/corpus`, and a dictionary for them all."""

import json
import re
import struct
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


def gguf() -> Iterator[bytes]:
    """Headers of models and of an imatrix, and an imatrix of the older format."""

    def string(text: str) -> bytes:
        return struct.pack("<Q", len(text)) + text.encode()

    def header(pairs: dict[str, bytes], *tensors: tuple[str, list[int], int]) -> bytes:
        parts = [b"GGUF", struct.pack("<IQQ", 3, len(tensors), len(pairs))]
        parts += [string(key) + value for key, value in pairs.items()]
        for place, (name, lengths, kind) in enumerate(tensors):
            fields = [len(lengths), *lengths, kind, place * 8192]
            parts += [string(name), struct.pack(f"<I{len(lengths)}QIQ", *fields)]
        return b"".join(parts)

    pairs = {
        "general.architecture": struct.pack("<I", 8) + string("llama"),
        "general.alignment": struct.pack("<II", 4, 64),
        "llama.block_count": struct.pack("<II", 4, 2),
        "llama.expert_count": struct.pack("<II", 4, 2),
        "llama.attention.head_count": struct.pack("<IIQii", 9, 5, 2, 4, 1),
        "split.count": struct.pack("<IH", 2, 1),
        "nested": struct.pack("<IIQIQ", 9, 9, 1, 8, 1) + string("a"),
    }
    for kind in (0, 1, 2, 12, 14, 17, 23, 30, 39, 40):
        stack = ("blk.1.ffn_down.weight", [256, 2, 2], kind)
        yield header(pairs, stack, ("blk.1.ffn_down.scale", [2], 0), ("output.weight", [32, 2], 8))
    yield header({}, ("x.weight.in_sum2", [32, 2], 0), ("x.weight.counts", [1, 2], 0))
    yield struct.pack("<ii8sii64fii1s", 1, 8, b"x.weight", 1, 64, *range(64), 1, 1, b"a")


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
        "gguf": list(gguf()),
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
