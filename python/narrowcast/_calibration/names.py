"""The names that a model's layers have in its checkpoint.

transformers renames, splits, joins and stacks weights as it loads them, and undoes that to save
them. Its own undoing is run here on stand-ins: weights of one input channel, in which each matrix
is filled with its number. The numbers in each result tell which matrices it was made from.
"""

import sys
from collections.abc import Iterator
from typing import Any

import torch

from .inputs import Inputs
from .layers import Weight


def by_stored_name(model: Any, weights: list[Weight]) -> dict[str, list[Inputs]]:
    """Each stored layer, with the totals of the matrices that it holds all or part of."""
    # A checkpoint lacks the weights that are tied to others, such as an output head.
    tied = getattr(model, "all_tied_weights_keys", None) or ()
    matrices: list[tuple[Weight, Inputs]] = []
    stand_ins = {}
    for weight in weights:
        if weight.name not in tied:
            stand_ins[weight.name] = _stand_in(weight, len(matrices))
            matrices += [(weight, inputs) for inputs in weight.inputs]

    stored: dict[str, list[Inputs]] = {}
    for name, tensor in _as_saved(model, stand_ins).items():
        name = name.removesuffix(".weight")
        if tensor.ndim == 2:
            stored[name] = [matrices[number][1] for number in tensor.unique().tolist()]
            continue
        for expert, number in enumerate(tensor[:, 0, 0].tolist()):
            weight, inputs = matrices[number]
            stored |= {layer: [inputs] for layer in _split_names(name, expert, weight)}
    return stored


def _stand_in(weight: Weight, first_number: int) -> torch.Tensor:
    shape = list(weight.shape)
    shape[weight.input_axis] = 1
    numbers = torch.arange(len(weight.inputs), dtype=torch.int32, device="cpu") + first_number
    return numbers.reshape(*shape[:-2], 1, 1).expand(shape)


def _as_saved(model: Any, weights: dict[str, torch.Tensor]) -> Any:
    modeling = sys.modules.get("transformers.modeling_utils")
    revert = getattr(modeling, "revert_weight_conversion", None)
    if modeling is None or revert is None or not isinstance(model, modeling.PreTrainedModel):
        return weights
    return revert(model, weights)


def _split_names(stack: str, expert: int, weight: Weight) -> Iterator[str]:
    """The layers that `quantize` makes of one expert of a stack that is stored whole."""
    parent = stack.split(".")[:-1]
    if parent[-1:] != ["experts"]:
        parent.append("experts")
    held = weight.name.rpartition(".")[2]
    for projection in ["gate_proj", "up_proj"] if held == "gate_up_proj" else [held]:
        yield ".".join([*parent, str(expert), projection])
