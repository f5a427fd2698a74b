"""Block formats."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from ._arrays import Array, Result, as_array, as_tensor_if_possible, is_tensor
from ._convert import Rounding, cast, numbers, unpack
from ._native import Element, Scheme
from ._types import TypeLike, dtype_of, element_of

ScaleRule: TypeAlias = Literal["floor", "even", "rceil", "ceil", "max", "search"]

_FLOAT32 = element_of("float32")
_DIRECT = (_FLOAT32, element_of("bfloat16"), element_of("float16"))


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantized:
    """An array in a block format, as `quantize` returns it. Its constructor is internal.

    Attributes:
        scheme: The scheme's name.
        shape: The shape of the values.
        group_size: The group size, if one was given.
        tensor_scale: For nvfp4, what each scale is multiplied by. Otherwise None.
    """

    scheme: str
    shape: tuple[int, ...]
    group_size: int | None
    tensor_scale: float | None
    _packed: Array = field(repr=False)
    _scales: Array = field(repr=False)
    _from_tensor: bool = field(repr=False)

    def _export(self, array: Array) -> Any:
        return as_tensor_if_possible(array) if self._from_tensor else array

    @property
    def packed(self) -> Any:
        """The elements, packed end to end in a uint8 vector."""
        return self._export(self._packed)

    @property
    def elements(self) -> Any:
        """A copy of the elements, unpacked, in the shape of the values."""
        element = Scheme(self.scheme, self.group_size).element
        count = int(np.prod(self.shape))
        return self._export(unpack(self._packed, element.name, count).reshape(self.shape))

    @property
    def scales(self) -> Any:
        """The scales: [..., blocks in a row], or [..., tiles down, tiles across] for "fp8-block".

        "fp8-tensor" has one, unless there are no values.
        """
        return self._export(self._scales)

    def dequantize(
        self, dtype: TypeLike = "float32", out: Any = None, threads: int | None = None
    ) -> Any:
        """Multiplies each element by its scale in float32, and converts that to `dtype`."""
        target = element_of(dtype)
        if target not in _DIRECT:
            return cast(self.dequantize(threads=threads), dtype, out=out, threads=threads)
        result = Result(out, self.shape, dtype_of(target), self._packed, self._scales)
        buffers, values = (self._packed, self._scales), (result.array, target)
        scheme = Scheme(self.scheme, self.group_size)
        scheme.dequantize(buffers, self.tensor_scale, _row_length(self.shape), values, threads)
        return result.finish(self._from_tensor)


def _row_length(shape: tuple[int, ...]) -> int:
    return shape[-1] if shape else 1


def _block_source(x: Any, threads: int | None) -> tuple[Array, Element]:
    array, element = numbers(as_array(x))
    if element in _DIRECT:
        return (array if array.flags.aligned else array.copy()), element
    singles = cast(array, "float32", threads=threads)
    if element.name == "float64" and np.any(np.isinf(singles) & np.isfinite(array)):
        raise ValueError("a value is beyond the range of float32, in which blocks are computed")
    return singles, _FLOAT32


def quantize(
    x: Any,
    scheme: str,
    *,
    scale_rule: ScaleRule | None = None,
    group_size: int | None = None,
    rounding: Rounding = "ties-to-even",
    seed: int = 0,
    threads: int | None = None,
) -> Quantized:
    """Quantizes `x` in blocks along its last axis.

    Args:
        x: As for `cast`. Any type but float32, bfloat16 and float16 is first cast to float32.
        scheme: "mxfp8", "mxfp8-e5m2", "mxfp6", "mxfp6-e3m2", "mxfp4", "mxint8", "nvfp4", "fp8",
            "fp8-tensor", "fp8-block" or "int4".
        scale_rule: For MX: "floor" (the default), "even", "rceil", "ceil" or "search". For nvfp4
            and int4: "max" (the default) or "search".
        group_size: For int4, whose default is 128.
        rounding: How the elements round, as for `cast`. They always saturate.

    Raises:
        ValueError: For a NaN or an infinity, except in MX, where its block decodes to NaN.
            For "fp8-block" on a stack of matrices whose height is no multiple of 128.
    """
    native = Scheme(scheme, group_size)
    array, element = _block_source(x, threads)
    packed = np.empty(native.element.packed_bytes(array.size), np.uint8)
    scales = np.empty(native.scale_shape(array.shape), dtype_of(native.scale))
    options = scale_rule, rounding, seed
    tensor_scale = native.quantize(
        (array, element), _row_length(array.shape), (packed, scales), options, threads
    )
    return Quantized(
        scheme=scheme,
        shape=array.shape,
        group_size=group_size,
        tensor_scale=tensor_scale,
        _packed=packed,
        _scales=scales,
        _from_tensor=is_tensor(x),
    )
