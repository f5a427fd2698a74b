"""The modules that multiply their input by weights, and the input that each weight gets."""

import abc
import contextlib
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .inputs import Inputs


@dataclass
class Weight:
    """A parameter: one matrix, or a stack with a matrix for each expert."""

    name: str
    shape: tuple[int, ...]
    input_axis: int
    # One for each matrix.
    inputs: list[Inputs]


class Layer(abc.ABC):
    module: Any
    weights: list[Weight]

    @abc.abstractmethod
    def observe(self, arguments: Sequence[Any], mask: torch.Tensor | None) -> None:
        """Counts the arguments of one call. `mask` is false for the batch's padding."""


def find_layers(model: torch.nn.Module) -> list[Layer]:
    # What comes before the names of a module's parameters. A shared module has several.
    prefixes: dict[Any, list[str]] = defaultdict(list)
    for name, module in model.named_modules(remove_duplicate=False):
        # torch.compile adds `_orig_mod`, which no checkpoint has.
        parts = [part for part in name.split(".") if part not in ("", "_orig_mod")]
        prefixes[module].append("".join(f"{part}." for part in parts))

    conv1d = getattr(sys.modules.get("transformers.pytorch_utils"), "Conv1D", ())
    # Layers that share a matrix share its totals.
    totals: dict[torch.Tensor, Inputs] = defaultdict(Inputs)
    layers: list[Layer] = []
    for module, own in prefixes.items():
        if isinstance(module, torch.nn.Linear):
            shape = (module.out_features, module.in_features)
            layers.append(Linear(module, own, shape, 1, totals[module.weight]))
        elif isinstance(module, conv1d):
            layers.append(Linear(module, own, module.weight.shape, 0, totals[module.weight]))
        elif getattr(getattr(module, "down_proj", None), "ndim", 0) == 3:
            if hasattr(module, "has_gate"):
                layers.append(RoutedExperts(module, own[0]))
            elif type(module).__name__ == "Llama4TextExperts":
                layers.append(Llama4Experts(module, own[0]))
    return layers


def _rows(x: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    """A row for each token. Padding is left out if `x` has the batch's shape, flat or not."""
    if x.is_nested:
        return torch.cat([_rows(sequence, None) for sequence in x.unbind()])
    leading = x.shape[:-1]
    if mask is not None and leading == (mask.numel(),):
        x = x[mask.flatten().to(x.device)]
    elif mask is not None and leading[:2] == mask.shape:
        x = x[mask.to(x.device)]
    return x.reshape(x.shape[:-1].numel(), x.shape[-1])


class Linear(Layer):
    def __init__(
        self,
        module: Any,
        prefixes: list[str],
        shape: Sequence[int],
        input_axis: int,
        inputs: Inputs,
    ) -> None:
        self.module = module
        self.weights = [
            Weight(f"{prefix}weight", tuple(shape), input_axis, [inputs]) for prefix in prefixes
        ]
        self._channels = shape[input_axis]
        self._inputs = inputs

    def observe(self, arguments: Sequence[Any], mask: torch.Tensor | None) -> None:
        rows = _rows(arguments[0], mask)
        # A subclass may be given something other than what it multiplies.
        if rows.shape[1] == self._channels:
            self._inputs.add(rows)


class Experts(Layer):
    """Two stacks. The input of the second never leaves the module, so it is computed again here."""

    def __init__(self, module: Any, prefix: str, first: str, is_transposed: bool) -> None:
        self.module = module
        self.weights = []
        for stack in first, "down_proj":
            shape = tuple(getattr(module, stack).shape)
            inputs = [Inputs() for _ in range(shape[0])]
            self.weights.append(Weight(prefix + stack, shape, 1 if is_transposed else 2, inputs))
        self._first = first
        self._is_transposed = is_transposed

    @abc.abstractmethod
    def routed(self, arguments: Sequence[Any], mask: torch.Tensor | None) -> Iterator[torch.Tensor]:
        """The rows that each expert gets."""

    @abc.abstractmethod
    def activate(self, projected: torch.Tensor) -> Any:
        """What lies between the two products."""

    def observe(self, arguments: Sequence[Any], mask: torch.Tensor | None) -> None:
        first, second = self.weights
        with _offloaded_weights_loaded(self.module):
            stack = getattr(self.module, self._first)
            biases = getattr(self.module, f"{self._first}_bias", None)
            for expert, rows in enumerate(self.routed(arguments, mask)):
                matrix = stack[expert] if self._is_transposed else stack[expert].T
                projected = rows.to(matrix) @ matrix
                if biases is not None:
                    projected += biases[expert]
                first.inputs[expert].add(rows)
                second.inputs[expert].add(self.activate(projected))


def _offloaded_weights_loaded(module: Any) -> Any:
    """accelerate loads them inside `forward`, which is after a hook."""
    if not hasattr(module, "_hf_hook"):
        return contextlib.nullcontext()
    return sys.modules["accelerate.utils"].align_module_device(module)


class RoutedExperts(Experts):
    """transformers' common interface, which takes the tokens and the experts chosen for each."""

    def __init__(self, module: Any, prefix: str) -> None:
        first = "gate_up_proj" if module.has_gate else "up_proj"
        super().__init__(module, prefix, first, module.is_transposed)

    def routed(self, arguments: Sequence[Any], mask: torch.Tensor | None) -> Iterator[torch.Tensor]:
        tokens = _rows(arguments[0], mask)
        choices = _rows(arguments[1], mask).to(tokens.device)
        for expert in range(len(self.module.down_proj)):
            yield tokens[(choices == expert).any(1)]

    def activate(self, projected: torch.Tensor) -> Any:
        return (self.module._apply_gate if self.module.has_gate else self.module.act_fn)(projected)


class Llama4Experts(Experts):
    """Each expert gets every token times its router's score, which is zero if it is not chosen."""

    def __init__(self, module: Any, prefix: str) -> None:
        super().__init__(module, prefix, "gate_up_proj", is_transposed=True)

    def routed(self, arguments: Sequence[Any], mask: torch.Tensor | None) -> Iterator[torch.Tensor]:
        for scored in arguments[0].chunk(len(self.module.down_proj)):
            tokens = _rows(scored, mask)
            yield tokens[tokens.any(1)]

    def activate(self, projected: torch.Tensor) -> Any:
        gate, up = projected.chunk(2, dim=-1)
        return up * self.module.act_fn(gate)
