"""Quantizing and decoding in one step, for training."""

import sys
from typing import Any

from .._blocks import Block
from .._convert import Overflow, Rounding
from .._quantize import ScaleRule
from .._types import TypeLike
from .values import values_in


def fake_quantize(
    x: Any,
    to: TypeLike,
    *,
    rounding: Rounding = "ties-to-even",
    overflow: Overflow | None = None,
    seed: int = 0,
    threads: int | None = None,
    scale_rule: ScaleRule | None = None,
    group_size: int | None = None,
    axis: int = -1,
    block: Block | None = None,
    tensor_scale: Any = None,
    smallest_scale: float | None = None,
    scale_dtype: TypeLike = None,
    importance: Any = None,
) -> Any:
    """The values that `x` has in a type or a scheme, in its own dtype.

    A tensor's gradient passes straight through, and torch.compile keeps the call in its graph.
    A scheme's values saturate in that dtype.

    Args:
        x: As for `cast`.
        to: A scheme, with the options of `quantize`; or a type, with those of `round`. The names
            "fp8", "int4" and "int8" mean schemes here: for the type, give its dtype.
    """
    options = {
        "rounding": rounding,
        "overflow": overflow,
        "seed": seed,
        "threads": threads,
        "scale_rule": scale_rule,
        "group_size": group_size,
        "axis": axis,
        "block": block,
        "tensor_scale": tensor_scale,
        "smallest_scale": smallest_scale,
        "scale_dtype": scale_dtype,
        "importance": importance,
    }
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(x, torch.Tensor):
        return values_in(x, to, options)
    # Importing registers the operator, even while torch.compile traces this function.
    from . import torch_operator

    return torch_operator.call(x, to, options)
