"""Writes samples/tiny-llama: a one-layer Llama with random weights, for trying the command."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

VOCABULARY, HIDDEN, INTERMEDIATE, HEADS, KEY_VALUE_HEADS = 256, 128, 256, 4, 2
KEY_VALUE = HIDDEN // HEADS * KEY_VALUE_HEADS

SHAPES = {
    "model.embed_tokens": (VOCABULARY, HIDDEN),
    "model.layers.0.input_layernorm": (HIDDEN,),
    "model.layers.0.self_attn.q_proj": (HIDDEN, HIDDEN),
    "model.layers.0.self_attn.k_proj": (KEY_VALUE, HIDDEN),
    "model.layers.0.self_attn.v_proj": (KEY_VALUE, HIDDEN),
    "model.layers.0.self_attn.o_proj": (HIDDEN, HIDDEN),
    "model.layers.0.post_attention_layernorm": (HIDDEN,),
    "model.layers.0.mlp.gate_proj": (INTERMEDIATE, HIDDEN),
    "model.layers.0.mlp.up_proj": (INTERMEDIATE, HIDDEN),
    "model.layers.0.mlp.down_proj": (HIDDEN, INTERMEDIATE),
    "model.norm": (HIDDEN,),
}

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "dtype": "bfloat16",
    "vocab_size": VOCABULARY,
    "hidden_size": HIDDEN,
    "intermediate_size": INTERMEDIATE,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_VALUE_HEADS,
    "tie_word_embeddings": True,
}


def main() -> None:
    folder = Path(__file__).parent / "tiny-llama"
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    tensors = {}
    for name, shape in SHAPES.items():
        centre = 1.0 if len(shape) == 1 else 0.0
        # Student's t has the heavy tails of trained weights.
        values = centre + 0.1 * rng.standard_t(8, shape)
        tensors[f"{name}.weight"] = values.astype(ml_dtypes.bfloat16)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "config.json").write_text(json.dumps(CONFIG, indent=2) + "\n")


if __name__ == "__main__":
    main()
