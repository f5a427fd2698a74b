"""An array in a block format."""

import math
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _blocks, _parts
from ._arrays import Array, Result, as_array, as_tensor_if_possible, is_packed_fp4, is_tensor
from ._block_values import BLOCK_TYPES
from ._blocks import Block, along_rows, row_length, shape_along_rows
from ._convert import cast, unpack
from ._entry import entry_point
from ._native import Scheme
from ._slabs import copy, copy_into
from ._swizzle import swizzle
from ._types import TypeLike, dtype_of, element_of

_SWIZZLED_BLOCKS = {"mxfp8": 32, "mxfp8-e5m2": 32, "mxfp4": 32, "nvfp4": 16}


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantized:
    """An array in a block format, from `quantize` or `from_parts`. Its constructor is internal.

    Attributes:
        scheme: The scheme's name.
        shape: The shape of the values.
        group_size: The group size, if one was given.
        tensor_scale: For nvfp4, what each scale is multiplied by. Otherwise None.
        axis: -1 or -2, along which the blocks run.
    """

    scheme: str
    shape: tuple[int, ...]
    group_size: int | None
    tensor_scale: float | None
    # A pickle from 0.1 lacks the fields that have defaults.
    axis: int = -1
    _block: Block | None = field(default=None, repr=False)
    """As it was given."""
    _packed: Array = field(repr=False)
    _scales: Array = field(repr=False)
    """With `axis` last. With offsets there is one more axis, of a scale and its offset."""
    _from_tensor: bool = field(repr=False)
    _has_zero_points: bool = field(default=False, repr=False)

    @staticmethod
    def from_parts(
        scheme: str,
        elements: Any,
        scales: Any,
        *,
        tensor_scale: Any = None,
        offsets: Any = None,
        zero_points: Any = None,
        axis: int = -1,
        block: Block | None = None,
        shape: Sequence[int] | None = None,
    ) -> "Quantized":
        """Copies the parts that another library made.

        Args:
            scheme: As for `quantize`, as are `axis` and `block`.
            elements: Unpacked, in their own dtype or as uint8 codes. Or packed along `axis`, lowest
                bits first, as uint8, as torch's float4_e2m1fn_x2, or if unsigned as uint32.
            scales: In the shape of `Quantized.scales`. Float scales may be float32, bfloat16 or
                float16, and e8m0 for FP8 elements. Those of MX and nvfp4 may be uint8 codes.
            tensor_scale: For nvfp4, what each scale is multiplied by. Give 1 if there is none.
            offsets: For an affine scheme, what is added to each product.
            zero_points: In place of `offsets`, what is subtracted from each code.
            shape: That of the values. It is needed for the vector that `Quantized.packed` is, and
                where the scales do not show whether uint8 elements are packed.
        """
        seconds = {"offsets": offsets, "zero_points": zero_points}
        return _from_parts(scheme, elements, scales, tensor_scale, seconds, axis, block, shape)

    def _native(self) -> Scheme:
        scale = element_of(self._scales.dtype)
        return _blocks.native_scheme(
            self.scheme, self.group_size, self._block, self.axis, scale, self._has_zero_points
        )

    def _export(self, array: Array) -> Any:
        return as_tensor_if_possible(array) if self._from_tensor else array

    def _plane(self, index: int) -> Any:
        plane = copy(self._scales[..., index]) if self._native().has_offsets else self._scales
        return self._export(along_rows(plane, self.axis))

    @property
    @entry_point
    def block(self) -> Block | None:
        """The values that share a scale, as `from_parts` takes it: a length along `axis`, or
        (rows, columns). None for all of `axis`, or for all of the values."""
        rows, length = self._native().block
        if rows is None or length is None:
            return None
        if rows == 1:
            return length
        return (rows, length) if self.axis == -1 else (length, rows)

    @property
    @entry_point
    def packed(self) -> Any:
        """The elements, packed end to end along `axis`, in a uint8 vector."""
        return self._export(self._packed)

    @property
    @entry_point
    def elements(self) -> Any:
        """A copy of the elements, unpacked, in the shape of the values.

        Those of nf4 are indices, and a type without a dtype comes as uint8.
        """
        flat = unpack(self._packed, self._native().element.name, math.prod(self.shape))
        stored = flat.reshape(shape_along_rows(self.shape, self.axis))
        return self._export(along_rows(stored, self.axis))

    @property
    @entry_point
    def scales(self) -> Any:
        """The scales, in the shape of the values with each block counted as one.

        "fp8-tensor" has a vector of one, unless there are no values.
        """
        return self._plane(0)

    @property
    @entry_point
    def offsets(self) -> Any:
        """What is added to each block, in the shape and dtype of the scales; or None."""
        has_offsets = self._native().has_offsets and not self._has_zero_points
        return self._plane(1) if has_offsets else None

    @property
    @entry_point
    def zero_points(self) -> Any:
        """What is subtracted from each block's codes, like the scales; or None."""
        return self._plane(1) if self._has_zero_points else None

    def dequantize(
        self, dtype: TypeLike = "float32", out: Any = None, threads: int | None = None
    ) -> Any:
        """Decodes each element in float32, and converts that to `dtype`."""
        return _dequantize(self, dtype, out, threads)

    def operand(self) -> tuple[Any, Any]:
        """The elements and the scales of a matrix, as `torch._scaled_mm` and cuBLAS take them.

        The elements are FP8, or FP4 in pairs: float4_e2m1fn_x2 in a tensor, and uint8 in an array.
        They are contiguous along `axis`, so quantize the right operand with `axis=-2`. They share
        this object's memory. The scales of mxfp8, mxfp4 and nvfp4 are swizzled, and those of fp8
        and fp8-tensor are `scales`. The product must still be multiplied by any `tensor_scale`.
        """
        return _operand(self)


@entry_point
def _from_parts(
    scheme: str,
    elements: Any,
    scales: Any,
    tensor_scale: Any,
    seconds: dict[str, Any],
    axis: int,
    block: Block | None,
    shape: Sequence[int] | None,
) -> Quantized:
    shape = None if shape is None else tuple(map(operator.index, shape))
    if shape and min(shape) < 0:
        raise ValueError(f"the shape {shape} has a negative length")
    rank = elements.ndim if is_packed_fp4(elements) else as_array(elements).ndim
    axis = _blocks.checked_axis(axis, rank if shape is None else len(shape))
    block = _blocks.checked_block(block)
    named = Scheme(scheme, None)
    given = [(name, values) for name, values in seconds.items() if values is not None]
    if len(given) != named.has_offsets:
        wanted = "either offsets or zero_points" if named.has_offsets else "no offsets"
        raise ValueError(f"{scheme} takes {wanted}")
    has_zero_points = seconds["zero_points"] is not None
    scale = _parts.scale_type(scales, named.scale)
    native = _blocks.native_scheme(scheme, None, block, axis, scale, has_zero_points)
    packed, shape = _parts.packed_elements(elements, native, axis, shape, as_array(scales).size)
    tensor_scale = _blocks.as_tensor_scale(tensor_scale)
    native.check_tensor_scale(tensor_scale)
    return Quantized(
        scheme=scheme,
        shape=shape,
        group_size=None,
        tensor_scale=tensor_scale,
        axis=axis,
        _block=block,
        _packed=packed,
        _scales=_parts.stored_scales(native, shape, axis, scales, given[0] if given else None),
        _from_tensor=is_tensor(elements) or is_tensor(scales),
        _has_zero_points=has_zero_points,
    )


@entry_point
def _dequantize(quantized: Quantized, dtype: TypeLike, out: Any, threads: int | None) -> Any:
    target = element_of(dtype)
    if target not in BLOCK_TYPES:
        return cast(quantized.dequantize(threads=threads), dtype, out=out, threads=threads)
    buffers = quantized._packed, quantized._scales
    result = Result(out, quantized.shape, dtype_of(target), *buffers)
    shape = shape_along_rows(quantized.shape, quantized.axis)
    values = result.array if quantized.axis == -1 else np.empty(shape, result.array.dtype)
    quantized._native().dequantize(
        buffers, quantized.tensor_scale, row_length(shape), (values, target), threads
    )
    if values is not result.array:
        copy_into(result.array, along_rows(values, quantized.axis))
    return result.finish(quantized._from_tensor)


@entry_point
def _operand(quantized: Quantized) -> tuple[Any, Any]:
    native, name = quantized._native(), quantized.scheme.lower()
    if len(quantized.shape) != 2:
        raise ValueError(f"an operand is a matrix, and this has shape {quantized.shape}")
    rows, depth = shape_along_rows(quantized.shape, quantized.axis)
    if name in _SWIZZLED_BLOCKS:
        height, width = native.block
        if width != _SWIZZLED_BLOCKS[name] or depth % width:
            raise ValueError(
                f"an operand of {name} needs whole blocks of {_SWIZZLED_BLOCKS[name]} along its "
                f"axis, not {depth} values in blocks of {width}"
            )
        # The instructions know no tiles, so each row repeats its tile's scales.
        scales = quantized._export(swizzle(quantized._scales[np.arange(rows) // (height or 1)]))
    elif name in ("fp8", "fp8-tensor") and not quantized._block and native.scale.bytes == 4:
        scales = quantized.scales
    else:
        raise ValueError(
            "an operand is mxfp8, mxfp8-e5m2, mxfp4 or nvfp4, or else fp8 or fp8-tensor with "
            "their own blocks and float32 scales"
        )
    codes = quantized._packed.reshape(rows, native.element.packed_bytes(depth))
    codes = along_rows(codes, quantized.axis)
    if native.element.bits == 8:
        return quantized._export(codes.view(dtype_of(native.element))), scales
    pairs = quantized._export(codes)
    return pairs.view(sys.modules["torch"].float4_e2m1fn_x2) if is_tensor(pairs) else pairs, scales
