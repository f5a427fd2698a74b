"""Encoding and decoding GGUF's blocks."""

from typing import Any

import numpy as np

from ._arrays import Result, as_array, as_bytes, contiguous, is_tensor
from ._block_values import BLOCK_TYPES, block_source, importance_weights
from ._convert import cast
from ._entry import entry_point
from ._native import GgmlType
from ._types import TypeLike, dtype_of, element_of


@entry_point
def quantize(x: Any, to: str, *, importance: Any = None, threads: int | None = None) -> Any:
    """Quantizes `x` in blocks along its last axis.

    Args:
        x: As for `narrowcast.quantize`. A row must be whole blocks.
        to: The type's name, such as "q4_k".
        importance: For each column, what its squared errors are multiplied by, as in an imatrix.
            It has no effect on q8_0, which has no search.
        threads: The most threads to use. The default is one per core.

    Returns:
        uint8 of the shape [..., bytes in a row]: a tensor if `x` is one, and otherwise an array.

    Raises:
        ValueError: For a NaN or an infinity. A finite value that the type cannot reach saturates.
    """
    blocks = GgmlType(to)
    given = as_array(x)
    shape = _resized(given.shape, blocks.block_length, blocks.block_bytes, "values", to)
    values = block_source(given, threads)
    result = Result(None, shape, np.dtype(np.uint8))
    weights = importance_weights(importance, given.shape[-1])
    blocks.quantize(values, weights, result.array, threads)
    return result.finish(is_tensor(x))


@entry_point
def dequantize(
    data: Any,
    source: str,
    dtype: TypeLike = "float32",
    *,
    out: Any = None,
    threads: int | None = None,
) -> Any:
    """Decodes blocks to the float32 that ggml gives, and converts that to `dtype`.

    Args:
        data: An array or tensor of uint8 whose rows are whole blocks, or the bytes of one row.
        source: The name of the blocks' type, such as "q4_k".
        dtype: Any type that `narrowcast.cast` takes.
        out: An array or tensor of the result's shape and dtype, which does not overlap `data`.
        threads: The most threads to use. The default is one per core.

    Returns:
        Values of the shape [..., values in a row]: `out`, a tensor if `data` is one, or an array.
    """
    element = element_of(dtype)
    if element not in BLOCK_TYPES:
        return cast(dequantize(data, source, threads=threads), dtype, out=out, threads=threads)
    blocks = GgmlType(source)
    given = as_bytes(data)
    shape = _resized(given.shape, blocks.block_bytes, blocks.block_length, "bytes", source)
    result = Result(out, shape, dtype_of(element), given)
    blocks.dequantize(contiguous(given), (result.array, element), threads)
    return result.finish(is_tensor(data))


def _resized(
    shape: tuple[int, ...], given: int, wanted: int, unit: str, name: str
) -> tuple[int, ...]:
    """The shape in which each block of `given` items has become `wanted` items."""
    if not shape or shape[-1] % given:
        raise ValueError(
            f"a row of {name} is whole blocks of {given} {unit}, but the shape is {shape}"
        )
    return (*shape[:-1], shape[-1] // given * wanted)
