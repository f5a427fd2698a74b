"""Writes the plain models of stored/0.2/source, and a calibration, to the folder that is given."""

import sys
from pathlib import Path
from typing import Any

import gguf
import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM, Qwen3MoeConfig, Qwen3MoeForCausalLM

import narrowcast as nc

ONE_LAYER: dict[str, Any] = {
    "vocab_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "tie_word_embeddings": True,
    "initializer_range": 0.1,
    "dtype": "bfloat16",
}


def weight(*shape: int) -> torch.Tensor:
    return 0.1 * torch.randn(shape)


def save(model: LlamaForCausalLM | Qwen3MoeForCausalLM, folder: Path) -> None:
    """Unlike `save_pretrained`, this leaves experts in their stacks."""
    model.config.save_pretrained(folder)
    tensors = {name: tensor.detach().bfloat16() for name, tensor in model.named_parameters()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def llama(folder: Path) -> None:
    model = LlamaForCausalLM(LlamaConfig(hidden_size=64, intermediate_size=64, **ONE_LAYER))
    save(model, folder / "plain")
    nc.calibrate(model, [torch.randint(32, (1, 8))], folder / "calibration.safetensors")


def experts(folder: Path) -> None:
    sizes: dict[str, Any] = {"hidden_size": 32, "moe_intermediate_size": 64, "head_dim": 16}
    config = Qwen3MoeConfig(num_experts=2, num_experts_per_tok=1, **sizes, **ONE_LAYER)
    save(Qwen3MoeForCausalLM(config), folder / "plain")


def flux(folder: Path) -> None:
    """Only the tensors by which the family is known. The first has several tiles of scales."""
    shapes = {
        "double_blocks.0.img_attn.qkv.weight": (160, 96),
        "img_in.weight": (4, 8),
        "final_layer.linear.weight": (8, 4),
    }
    tensors = {name: weight(*shape).bfloat16() for name, shape in shapes.items()}
    save_file(tensors, folder / "plain.safetensors")


def gguf_model(folder: Path) -> None:
    writer = gguf.GGUFWriter(folder / "plain.gguf", "llama")
    writer.add_block_count(1)
    writer.add_tensor("blk.0.attn_norm.weight", weight(256).numpy())
    for name in ["token_embd", "blk.0.attn_q", "blk.0.attn_v", "blk.0.ffn_up"]:
        writer.add_tensor(f"{name}.weight", weight(4, 256).half().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    models = {"llama": llama, "experts": experts, "flux": flux, "gguf": gguf_model}
    for name, write in models.items():
        torch.manual_seed(0)
        folder = Path(sys.argv[1]) / name
        folder.mkdir(parents=True)
        write(folder)


if __name__ == "__main__":
    main()
