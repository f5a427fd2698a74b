"""Matrix products with the bits of a GPU's matrix units."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, as_array, as_tensor_if_possible, is_tensor
from ._blocks import along_rows, shape_along_rows
from ._convert import cast, numbers
from ._entry import entry_point
from ._quantized import Quantized
from ._slabs import copy_into
from ._types import TypeLike, dtype_of, element_of


@dataclass(frozen=True, kw_only=True)
class MatrixUnit:
    """The model of one instruction of one chip, for some types. Its constructor is internal.

    Attributes:
        chip: As `matmul` takes it, as are `instruction` and `accumulator`.
        inputs: The types of the operands, which may be mixed. "exact" takes any, and lists none.
        block_scale: The type of the scales that the unit applies, and how many elements share one.
        algorithm: "aligned", "split", "grouped", "exact", "tree", "staged" or "staged-pairs".
        products_per_step: The products that are added to the accumulator at once.
        alignment_bits: The bits that a term keeps below the block's largest exponent.
        min_exponent: The least exponent to which terms are aligned.
        result_bits: The fraction bits of a result.
        evidence: What the model has been compared with: this chip on ordinary values ("recorded",
            or "recorded-from-zero" if only with c = 0), another chip of its "architecture",
            another model ("peer"), or "rational" arithmetic.
    """

    chip: str
    instruction: str | None
    inputs: tuple[str, ...]
    block_scale: tuple[str, int] | None
    accumulator: str
    algorithm: str
    products_per_step: int | None
    alignment_bits: int | None
    min_exponent: int | None
    result_bits: int
    evidence: str


def matrix_units() -> list[MatrixUnit]:
    """Every model, by chip. `matmul` uses the first that fits its arguments."""
    return [MatrixUnit(**fields) for fields in _native.matrix_units()]


@entry_point
def matmul(
    a: Any,
    b: Any,
    *,
    chip: str,
    instruction: str | None = None,
    c: Any = None,
    accumulator: TypeLike = "float32",
    promote_every: int | None = None,
    split_k: int = 1,
    threads: int | None = None,
) -> Any:
    """`c + a @ b`, with the bits that `chip` gives when it takes k in ascending order.

    Args:
        a: An array or tensor of shape [..., M, K], or a `Quantized` with axis=-1. The dtypes
            choose the unit, and to a chip float32 means tf32.
        b: Of shape [..., K, N], or a `Quantized` with axis=-2. Batches and vectors are as in NumPy.
        chip: Such as "h100", "sm_90" or "gfx942". "exact" sums without error and rounds once.
        instruction: "wmma", "mma", "wgmma", "tcgen05", "mfma" or "mfma-legacy". The default is the
            chip's newest.
        c: Is cast to the accumulator's type, and broadcast. It starts the unit's sum, unless there
            is a promotion, a split or a float scale. Then it is added in float32.
        accumulator: float32, or float16 where the unit has it. The result has this dtype.
        promote_every: Restarts from zero after this many products, and adds the parts in float32.
            With float scales along k, the default is the longest that divides their blocks.
        split_k: Cuts k into this many equal ranges, and adds their sums in order in float32.
        threads: The most threads to use. The default is one per core.
    """
    if not isinstance(chip, str):
        raise TypeError(f'chip must be a name such as "h100", not {chip!r}')
    if not isinstance(instruction, str | None):
        raise TypeError(f'instruction must be a name such as "mma", not {instruction!r}')
    element = element_of(accumulator)
    if element.name not in ("float32", "float16"):
        raise TypeError(f"the accumulator is float32 or float16, not {element.name}")
    left, right = _Operand("a", a, axis=-1), _Operand("b", b, axis=-2)
    shapes = f"a has shape {left.shape} and b has shape {right.shape}"
    if left.depth != right.depth:
        raise ValueError(f"{shapes}, but they must be [..., M, K] and [..., K, N]")
    try:
        batch = np.broadcast_shapes(left.batch, right.batch)
    except ValueError:
        raise ValueError(f"{shapes}, but the axes before the last two must broadcast") from None

    result = np.zeros((*batch, *left.rows, *right.rows), dtype_of(element))
    if c is not None:
        addend = cast(as_array(c), result.dtype, threads=threads)
        try:
            addend = np.broadcast_to(addend, result.shape)
        except ValueError:
            raise ValueError(
                f"c has shape {addend.shape}, but must broadcast to the result's {result.shape}"
            ) from None
        copy_into(result, addend)
    pairs = np.empty((*batch, 2) if result.size else (0, 2), np.uintp)
    if result.size:
        pairs[..., 0], pairs[..., 1] = left.indices(), right.indices()
    if promote_every is not None:
        promote_every = _integer("promote_every", promote_every)
    options = {
        "chip": chip,
        "instruction": instruction,
        "promote_every": promote_every,
        "split_k": _integer("split_k", split_k),
        "threads": threads,
    }
    _native.matmul(left.native(), right.native(), pairs, (result, element), options)
    has_tensor = any(x._from_tensor if isinstance(x, Quantized) else is_tensor(x) for x in (a, b))
    return as_tensor_if_possible(result) if has_tensor else result


def _integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


class _Operand:
    """One side of a product, whose k runs along `axis`."""

    def __init__(self, name: str, x: Any, axis: int) -> None:
        self.source = x if isinstance(x, Quantized) else as_array(x)
        self.shape = self.source.shape
        self.axis = axis
        if not self.shape:
            raise ValueError(f"{name} is a scalar, but must be a vector or a matrix")
        if isinstance(x, Quantized) and len(self.shape) > 1 and x.axis != axis:
            raise ValueError(
                f"the blocks of {name} must run along k. Quantize it with axis={axis}, or for its "
                "transpose give Quantized.from_parts(q.scheme, q.elements.mT, q.scales.mT, "
                f"tensor_scale=q.tensor_scale, axis={axis}), with any block and offsets transposed"
            )
        stored = shape_along_rows(self.shape, axis)
        self.batch = stored[:-2]
        # A vector has no such axis, and gives the result none.
        self.rows = stored[-2:-1]
        self.depth = stored[-1]

    def indices(self) -> Array:
        return np.arange(math.prod(self.batch)).reshape(self.batch)

    def native(self) -> dict[str, Any]:
        source, blocks = self.source, None
        if isinstance(source, Quantized) and self.depth:
            scheme = source._native()
            codes, element = source._packed, scheme.element
            blocks = scheme, source._scales, source.tensor_scale
        else:
            # Without any k there are no scales, nor anything to tell a scheme its rows.
            array = as_array(source.elements) if isinstance(source, Quantized) else source
            codes, element = numbers(along_rows(array, self.axis))
        shape = math.prod(self.batch), math.prod(self.rows), self.depth
        return {"codes": codes, "element": element, "shape": shape, "blocks": blocks}
