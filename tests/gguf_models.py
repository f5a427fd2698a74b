"""Made-up GGUF models, written and read by the `gguf` package."""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

WIDTH = 256

CODECS = [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0, Type.MXFP4, Type.NVFP4]
CODECS += [Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.IQ4_NL, Type.IQ4_XS]


def write(path, tensors, architecture="llama", describe=lambda writer: None, **options):
    """Each tensor is an array, or the bytes of its rows and their type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    describe(writer)
    for name, tensor in tensors.items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def stored(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def types(path):
    return {name: tensor.tensor_type.name.lower() for name, tensor in stored(path).items()}


def values(path):
    return {name: gguf.dequantize(t.data, t.tensor_type) for name, t in stored(path).items()}


def metadata(path):
    """The bytes of each key and its value, in order."""
    fields = gguf.GGUFReader(path).fields.values()
    own = [field for field in fields if not field.name.startswith("GGUF.")]
    return {field.name: b"".join(part.tobytes() for part in field.parts) for field in own}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def sqnr(original, other):
    original = original.astype(np.float64)
    return 10 * np.log10((original**2).sum() / ((original - other) ** 2).sum())


def hyperparameters(layers, heads=4, key_value_heads=4, experts=0):
    def describe(writer):
        writer.add_block_count(layers)
        writer.add_context_length(256)
        writer.add_embedding_length(WIDTH)
        writer.add_feed_forward_length(WIDTH)
        writer.add_head_count(heads)
        writer.add_head_count_kv(key_value_heads)
        writer.add_layer_norm_eps(1e-5)
        writer.add_layer_norm_rms_eps(1e-5)
        if experts:
            writer.add_expert_count(experts)
            writer.add_expert_used_count(2)

    return describe


def runnable_llama(path, experts=0, change=lambda tensors: None):
    """Two layers of random weights, over a vocabulary of bytes. `change` may edit the tensors."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    shapes = {"token_embd": (len(tokens), WIDTH), "output": (len(tokens), WIDTH)}
    norms = ["output_norm"]
    for block in ("blk.0", "blk.1"):
        norms += [f"{block}.attn_norm", f"{block}.ffn_norm"]
        shapes |= {f"{block}.attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")}
        for part in ("gate", "up", "down"):
            if experts:
                shapes[f"{block}.ffn_{part}_exps"] = (experts, WIDTH, WIDTH)
                shapes[f"{block}.ffn_gate_inp"] = (experts, WIDTH)
            else:
                shapes[f"{block}.ffn_{part}"] = (WIDTH, WIDTH)
    tensors = {f"{name}.weight": np.ones(WIDTH, np.float32) for name in norms}
    for seed, (name, shape) in enumerate(shapes.items()):
        weight = normal(*shape, seed=seed) / (1 if name == "token_embd" else 16)
        tensors[f"{name}.weight"] = weight if "inp" in name else weight.astype(np.float16)
    change(tensors)

    def describe(writer):
        hyperparameters(2, experts=experts)(writer)
        writer.add_tokenizer_model("llama")
        writer.add_token_list(tokens)
        writer.add_token_scores([0.0] * len(tokens))
        kinds = gguf.TokenType
        writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256)

    return write(path, tensors, describe=describe)


def write_imatrix(path, sums):
    """`sums` has an array for each weight, with a row for each expert."""

    def describe(writer):
        writer.add_type("imatrix")
        writer.add_array("imatrix.datasets", ["made-up"])
        writer.add_uint32("imatrix.chunk_count", 3)
        writer.add_uint32("imatrix.chunk_size", 512)

    tensors = {}
    for name, rows in sums.items():
        tensors[f"{name}.in_sum2"] = rows.astype(np.float32)
        tensors[f"{name}.counts"] = rows.any(axis=1, keepdims=True).astype(np.float32)
    return write(path, tensors, describe=describe)


def random_blocks(kind, *shape):
    """Rows of random bytes that decode to finite values."""
    length, size = gguf.GGML_QUANT_SIZES[kind]
    count = np.prod(shape) // length
    blocks = np.random.default_rng(kind).integers(0, 256, (2 * count + 16, size), np.uint8)
    with np.errstate(all="ignore"):
        blocks = blocks[np.isfinite(gguf.dequantize(blocks, kind)).all(axis=1)]
    return blocks[:count].reshape(*shape[:-1], -1), kind
