"""The values that blocks are made from, and the weights of their errors."""

from typing import Any

import numpy as np

from ._arrays import Array, as_array
from ._convert import cast, numbers
from ._native import Element
from ._slabs import copy, slabs
from ._types import element_of

BLOCK_TYPES = tuple(map(element_of, ("float32", "bfloat16", "float16")))
"""The types that blocks are made from and decoded to without a cast."""


def block_source(x: Array, threads: int | None) -> tuple[Array, Element]:
    array, element = numbers(x)
    if element in BLOCK_TYPES:
        return (array if array.flags.aligned else copy(array)), element
    singles = cast(array, "float32", threads=threads)
    if element.name == "float64" and any(
        np.any(np.isinf(singles[slab]) & np.isfinite(array[slab])) for slab in slabs(array.shape)
    ):
        raise ValueError("a value is beyond the range of float32, in which blocks are computed")
    return singles, element_of("float32")


def importance_weights(importance: Any, length: int) -> Array | None:
    if importance is None:
        return None
    weights: Array = cast(as_array(importance), "float32")
    if weights.shape != (length,):
        raise ValueError(f"importance has shape {weights.shape}, but the axis has {length} values")
    return weights
