"""Writes the first inputs of each fuzz target to `fuzz/corpus`, and a dictionary for them all."""

import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path

FUZZ = Path(__file__).parent
ROOT = FUZZ.parent

LAYER = "model.layers.0.mlp.down_proj"

# The layouts that narrowcast reads but does not write: a quantization config, and a listing of
# tensors, as `src/files.rs` describes it. `~` stands for the name of a layer.
GPTQ = {"quant_method": "gptq", "group_size": 32, "sym": False, "desc_act": False}
FP4_TABLE = [sign * x / 12 for sign in (1, -1) for x in (0, 0.0625, 8, 12, 4, 6, 2, 3)]
FP4_STATE = {"quant_type": "fp4", "blocksize": 32, "dtype": "float16", "shape": [2, 32]}
NESTED = {"nested_blocksize": 256, "nested_dtype": "float32", "nested_offset": 0.5}
BITSANDBYTES = (
    f"~.weight U8 32 1\n~.weight.quant_map F32 16#{struct.pack('<16f', *FP4_TABLE).hex()}\n"
    "~.weight.quant_state.bitsandbytes__fp4 U8="
)
ASYMMETRIC = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32}
FOREIGN: list[tuple[object, str]] = [
    (
        {"quant_method": "fp8", "weight_block_size": [4, 8]},
        "~.weight F8_E4M3 6 32\n~.weight_scale_inv F32 2 4",
    ),
    ({"quant_method": "mxfp8"}, "~.weight F8_E4M3 2 64\n~.weight_scale_inv U8 2 2"),
    ({"quant_method": "mxfp4"}, "e_blocks U8 2 3 1 16\ne_scales U8 2 3 1"),
    ({"quant_method": "fbgemm_fp8"}, "e.up F8_E4M3 2 8 4\ne.up_scale F32 2 1 4"),
    ({"qformat_weight": "fp8_e4m3"}, "~.weight F8_E4M3 2 16\n~.qscale_weight BF16 1"),
    (
        {"quant_method": "modelopt", "quant_algo": "NVFP4"},
        "~.weight U8 16 16\n~.weight_scale F8_E4M3 16 2\n~.weight_scale_2 F32\n~.input_scale F32",
    ),
    (
        {"quant_method": "modelopt", "quant_algo": "NVFP4"},
        "e.up U8 2 8 4\ne.up_weight_scale F8_E4M3 2 1 4\ne.up_weight_scale_2 F32 2",
    ),
    (GPTQ | {"bits": 4}, "~.qweight I32 8 8\n~.qzeros I32 2 1\n~.scales F16 2 8"),
    (
        GPTQ | {"bits": 3, "format": "gptq_v2"},
        "~.qweight I32 6 32\n~.qzeros I32 2 3\n~.scales F16 2 32",
    ),
    (
        GPTQ | {"bits": 8, "desc_act": True, "meta": {"quantizer": ["gptqmodel:4"]}},
        "~.qweight I32 16 4\n~.qzeros I32 2 1\n~.scales F16 2 4\n"
        f"~.g_idx I32 64#{struct.pack('<64i', *[1, 0] * 32).hex()}",
    ),
    (
        {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"},
        "~.qweight I32 64 1\n~.qzeros I32 2 1\n~.scales F16 2 8",
    ),
    (None, f"{BITSANDBYTES}{json.dumps(FP4_STATE)}\n~.weight.absmax F32 2"),
    (
        None,
        f"{BITSANDBYTES}{json.dumps(FP4_STATE | NESTED)}\n~.weight.absmax U8 2\n"
        "~.weight.nested_absmax F32 1\n~.weight.nested_quant_map F32 256",
    ),
    (
        {
            "quant_method": "compressed-tensors",
            "format": "pack-quantized",
            "config_groups": {"a": {"weights": ASYMMETRIC | {"symmetric": False}}},
        },
        "~.weight_packed I32 8 8\n~.weight_scale BF16 8 2\n~.weight_zero_point I32 1 2\n"
        f"~.weight_shape I64 2#{struct.pack('<2q', 8, 64).hex()}",
    ),
    (None, "scaled_fp8 F8_E4M3 0\n~.weight F8_E4M3 2 16\n~.scale_weight F32"),
    (
        None,
        '@_quantization_metadata {"layers": {"~": {"format": "mxfp8"}}}\n'
        "~.weight F8_E4M3 32 32\n~.weight_scale U8 128 4",
    ),
]

# Unquantized models, with fused layers and with experts, one by one and stacked.
PLAIN = [
    ("llama", "\n".join(f"model.layers.0.self_attn.{x}_proj.weight BF16 16 128" for x in "qkv")),
    (
        "mixtral",
        "\n".join(
            f"model.layers.0.block_sparse_moe.experts.{expert}.w{x}.weight BF16 32 64"
            for expert in (0, 1)
            for x in (1, 2, 3)
        ),
    ),
    (
        "qwen3_moe",
        "model.layers.0.mlp.experts.gate_up_proj BF16 2 64 32\n"
        "model.layers.0.mlp.experts.down_proj BF16 2 32 32\nlm_head.weight BF16 4 32",
    ),
]


def stored() -> Iterator[tuple[bytes, bytes, bytes]]:
    """The config, header and data of each stored checkpoint."""
    for path in sorted(ROOT.glob("samples/stored/*/**/*.safetensors")):
        file, config = path.read_bytes(), path.with_name("config.json")
        end = 8 + int.from_bytes(file[:8], "little")
        yield config.read_bytes() if config.exists() else b"", file[8:end], file[end:]


def listing(header: bytes, data: bytes) -> bytes:
    """Only shapes and descriptions keep their data."""
    tensors = json.loads(header)
    lines = [f"@{key} {value}" for key, value in tensors.pop("__metadata__", {}).items()]
    for name, tensor in tensors.items():
        own = data[slice(*tensor["data_offsets"])]
        line = " ".join(map(str, [name, tensor["dtype"], *tensor["shape"]]))
        if name.endswith("comfy_quant"):
            line = f"{name} U8={own.decode()}"
        lines.append(f"{line}#{own.hex()}" if name.endswith("_shape") else line)
    return "\n".join(lines).encode()


def headers() -> Iterator[bytes]:
    yield from (header + b"\0" + data[:64] for _, header, data in stored())
    for descr, order in (("<f4", False), (">i4", True)):
        text = f"{{'descr': '{descr}', 'fortran_order': {order}, 'shape': (2, 3), }}"
        yield text.encode() + b"\0" + bytes(range(24))


def layouts() -> Iterator[bytes]:
    yield from (config + b"\0" + listing(header, data) for config, header, data in stored())
    for quantization, tensors in FOREIGN:
        config = json.dumps({"model_type": "llama", "quantization_config": quantization})
        yield f"{config}\0{tensors.replace('~', LAYER)}".encode()


def folders() -> Iterator[bytes]:
    yield from (seed.replace(b"\0", b"\0\0") for seed in layouts())
    for family, tensors in PLAIN:
        config = json.dumps({"model_type": family, "hidden_size": 32, "dtype": "bfloat16"})
        # The length of the filler chooses the engine and the scheme.
        yield from (f"{config}\0\0{tensors}\0{'<' * length}".encode() for length in range(8))
    index = {"metadata": {"total_size": 1}, "weight_map": {"x.0.weight": "a", "y": "b"}}
    odd = '\ufeff{"a": [NaN, -Infinity],\r\n"text_config": {"dtype": "float16"}}'
    yield f"{odd}\0{json.dumps(index)}\0x.0.weight F16 2 32\ny I64 1\0".encode()


def calibration() -> Iterator[bytes]:
    for prefix, patterns in (("model.", "\n"), ("", "*.1.*\n*.{q,k}_proj*")):
        lines = ["@narrowcast_calibration 1"]
        for name in ("0.self_attn.q_proj", "0.self_attn.k_proj", "1.mlp.down_proj"):
            lines += [
                f"{prefix}layers.{name}.input_{x}" for x in ("mean_square F32 128", "max F32 1")
            ]
        tensors = "\n".join(lines)
        yield from (f"{patterns}\0{tensors}\0{'<' * length}".encode() for length in range(64))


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
        "layouts": list(layouts()),
        "calibration": list(calibration()),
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
