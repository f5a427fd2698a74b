"""Measuring what a torch model's linear layers are given. The other modules here import torch."""

import errno
import os
import sys
from collections.abc import Iterable
from typing import Any

from .._files import save


def calibrate(model: Any, batches: Iterable[Any], path: str | os.PathLike[str]) -> None:
    """Runs a torch model on sample inputs, and writes a calibration for checkpoints.

    `checkpoint.quantize` takes the file as `calibration`, and the command as `--calibration`.
    For each linear layer that gets an input, the file has the mean square of each input channel,
    and the largest magnitude. Each expert is a layer of its own, and counts only the tokens routed
    to it. A transformers model's layers have the names that `save_pretrained` gives them.

    Args:
        model: A module on any device. It runs in evaluation mode, and is left as it was.
        batches: Tensors, or mappings of keyword arguments such as a tokenizer returns. They are
            moved to the model's device. Tokens that an `attention_mask` hides do not count.
        path: The safetensors file, which replaces any that is there.

    Raises:
        ValueError: If there are no batches, if no linear layer gets an input, or if an input is
            NaN or infinite. Nothing is written.
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    # The likeliest mistakes should not wait for the end of a long run.
    path = os.fsdecode(path)
    if os.path.isdir(path) or not os.path.basename(path):
        raise IsADirectoryError(errno.EISDIR, "give the path of a file", path)

    from .inputs import Inputs
    from .layers import find_layers
    from .names import by_stored_name
    from .run import record

    # torch.compile's wrapper is not of the model's class.
    model = getattr(model, "_orig_mod", model)
    layers = find_layers(model)
    named = by_stored_name(model, [weight for layer in layers for weight in layer.weights])
    record(model, layers, batches)

    tensors = {}
    for name, parts in named.items():
        if inputs := Inputs.pooled(parts):
            tensors[f"{name}.input_mean_square"] = inputs.mean_square()
            tensors[f"{name}.input_max"] = inputs.largest()
    if not tensors:
        raise ValueError("no linear layer of the model got an input")
    save(path, tensors, {"narrowcast_calibration": "1"})
