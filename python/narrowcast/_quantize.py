"""Quantizing to block formats."""

from typing import Any, Literal, TypeAlias

import numpy as np

from . import _blocks
from ._arrays import as_array, is_tensor
from ._block_values import block_source, importance_weights
from ._blocks import Block
from ._convert import Rounding
from ._entry import entry_point
from ._quantized import Quantized
from ._types import TypeLike, dtype_of, element_of

ScaleRule: TypeAlias = Literal["floor", "even", "rceil", "ceil", "max", "search"]


@entry_point
def quantize(
    x: Any,
    scheme: str,
    *,
    scale_rule: ScaleRule | None = None,
    group_size: int | None = None,
    rounding: Rounding = "ties-to-even",
    seed: int = 0,
    threads: int | None = None,
    axis: int = -1,
    block: Block | None = None,
    tensor_scale: Any = None,
    smallest_scale: float | None = None,
    scale_dtype: TypeLike = None,
    importance: Any = None,
) -> Quantized:
    """Quantizes `x` in blocks along one axis. No gradient passes: see `fake_quantize`.

    Args:
        x: As for `cast`. Any type but float32, bfloat16 and float16 is first cast to float32.
        scheme: "mxfp8", "mxfp8-e5m2", "mxfp6", "mxfp6-e3m2", "mxfp4", "mxint8", "nvfp4", "fp8",
            "fp8-tensor", "fp8-block", "int4", "int8", "nf4", or "affine" and 2 to 6 or 8.
        scale_rule: For e8m0 scales: "floor" (the default), "even", "rceil", "ceil" or "search". For
            the rest: "max" (the default), or for nvfp4, int4 and affine "search".
        group_size: For int4, whose default is 128, and for nf4 and affine, whose default is 64.
        rounding: How the elements round, as for `cast`. They always saturate.
        threads: The most threads to use. The default is one per core.
        axis: -1 or -2. Under -2, indices count as if the last two axes were swapped.
        block: In place of the scheme's own: a length along `axis`, or (rows, columns).
        tensor_scale: For nvfp4, in place of the largest magnitude over 6 × 448.
        smallest_scale: Keeps every scale at or above this.
        scale_dtype: Where scales are float32: "bfloat16" or "float16", or for FP8 elements e8m0.
        importance: For each index along `axis`, what its squared errors are multiplied by in a
            search. It makes "search" the default.

    Raises:
        ValueError: For a NaN or an infinity, except in a block with an e8m0 scale, as in MX, which
            decodes to NaN. "fp8-tensor" always raises.
            For a scale or an offset beyond float16, if that is `scale_dtype`.
            For tiles on a stack of matrices whose height is no multiple of theirs.
    """
    given = as_array(x)
    axis, block = _blocks.checked_axis(axis, given.ndim), _blocks.checked_block(block)
    scale = None if scale_dtype is None else element_of(scale_dtype)
    native = _blocks.native_scheme(scheme, group_size, block, axis, scale)
    array, element = block_source(_blocks.along_rows(given, axis), threads)
    row_length = _blocks.row_length(array.shape)
    packed = np.empty(native.element.packed_bytes(array.size), np.uint8)
    pair = [2] if native.has_offsets else []
    scales = np.empty(native.scale_shape(array.shape) + pair, dtype_of(native.scale))
    options = {
        "scale_rule": scale_rule,
        "rounding": rounding,
        "seed": seed,
        "tensor_scale": _blocks.as_tensor_scale(tensor_scale),
        "smallest_scale": smallest_scale,
        "importance": importance_weights(importance, row_length),
    }
    tensor_scale = native.quantize((array, element), row_length, (packed, scales), options, threads)
    # The library saturates them, which would clip their blocks. Those of float16 values all fit.
    may_saturate = scales.dtype == np.float16 and array.dtype != np.float16
    if may_saturate and np.any(abs(scales) == np.finfo(np.float16).max):
        raise ValueError("a scale or an offset is beyond float16; use another scale_dtype")
    return Quantized(
        scheme=scheme,
        shape=given.shape,
        group_size=group_size,
        tensor_scale=tensor_scale,
        axis=axis,
        _block=block,
        _packed=packed,
        _scales=scales,
        _from_tensor=is_tensor(x),
    )
