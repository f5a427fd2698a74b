"""Loads a folder in mlx-lm, and reads what the model then holds and computes."""

# conda's torch fails to load after MLX, which brings the system's older libstdc++.
import torch

# isort: split
import mlx.core as mx
import mlx.nn as nn
import numpy as np
from mlx.utils import tree_flatten
from mlx_lm.utils import load_model

TOKENS = list(range(5, 14))


def tensor(array):
    return torch.from_numpy(np.array(array.astype(mx.float32)))


def load(folder, **options):
    """In float32, the only type in which MLX runs unquantized experts on a CPU."""
    model, _ = load_model(folder, **options)
    model.set_dtype(mx.float32)
    return model


def logits(model):
    return tensor(model(mx.array([TOKENS]))[0])


def quantized_layers(model):
    leaves = tree_flatten(model.leaf_modules(), is_leaf=nn.Module.is_module)
    return {name: layer for name, layer in leaves if "scales" in layer}


def weights(model):
    """Every parameter, with those of quantized layers decoded by MLX."""
    parameters = dict(tree_flatten(model.parameters()))
    for name, layer in quantized_layers(model).items():
        parts = [parameters.pop(f"{name}.{last}", None) for last in ["weight", "scales", "biases"]]
        scheme = {"group_size": layer.group_size, "bits": layer.bits, "mode": layer.mode}
        parameters[f"{name}.weight"] = mx.dequantize(*parts, **scheme, dtype=mx.float32)
    return {name: tensor(parameter) for name, parameter in parameters.items()}
