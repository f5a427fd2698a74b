"""`fake_quantize` as a torch operator. Only a caller with a tensor imports this.

The operator's name and arguments are internal.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._arrays import as_tensor_if_possible
from .._types import Format, TypeLike, element_of
from .values import is_scheme, values_in

_SEED_HALF = 1 << 32


def call(x: torch.Tensor, to: TypeLike, options: dict[str, Any]) -> torch.Tensor:
    """An operator takes only tensors, strings and numbers of 64 bits. torch would refuse anything
    else with a RuntimeError."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in "rounding", "overflow", "scale_rule":
        if not isinstance(given.get(name, ""), str):
            raise TypeError(f"{name} must be a string, not {given[name]!r}")
    for name in "threads", "group_size":
        if name in given:
            given[name] = _integer(name, given[name])
    seed = _integer("seed", options["seed"], 0, _SEED_HALF * _SEED_HALF)
    block = options["block"]
    smallest = options["smallest_scale"]
    scale_dtype = options["scale_dtype"]
    is_tile = isinstance(block, tuple | list)
    result: torch.Tensor = _operator(
        x,
        _name(to),
        is_scheme(to),
        given.get("rounding", ""),
        given.get("overflow"),
        [seed // _SEED_HALF, seed % _SEED_HALF],
        given.get("threads"),
        given.get("scale_rule"),
        given.get("group_size"),
        _integer("axis", options["axis"]),
        None if is_tile or block is None else _integer("block", block),
        [_integer("block", extent) for extent in block] if is_tile else None,
        _constant(options["tensor_scale"]),
        None if smallest is None else float(smallest),
        None if scale_dtype is None else _name(scale_dtype),
        _constant(options["importance"]),
    )
    return result


def _integer(name: str, value: Any, start: int = -(1 << 63), end: int = 1 << 63) -> int:
    # `index` would make torch.compile specialise on an integer that varies.
    number = value if isinstance(value, int) else operator.index(value)
    if not start <= number < end:
        raise ValueError(f"{name} is out of range: {number}")
    return number


def _name(dtype: TypeLike) -> str:
    if isinstance(dtype, Format):
        fields = f"{dtype.exponent_bits} {dtype.mantissa_bits} {dtype.bias} {dtype.specials}"
        return f"format {fields} {dtype.signed:d} {dtype.has_zero:d}"
    return str(dtype) if isinstance(dtype, str | torch.dtype) else _native_name(dtype)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _native_name(dtype: TypeLike) -> str:
    """torch.compile cannot trace native code."""
    return element_of(dtype).name


def _type(name: str) -> TypeLike:
    match name.split():
        case ["format", exponent, mantissa, bias, specials, signed, has_zero]:
            fields: Any = int(exponent), int(mantissa), int(bias), specials
            return Format(*fields, signed=signed == "1", has_zero=has_zero == "1")
        case _:
            return element_of(name)


def _constant(values: Any) -> torch.Tensor | None:
    if isinstance(values, np.ndarray):
        values = values.astype(np.float32)
    return None if values is None else torch.as_tensor(values, dtype=torch.float32).detach()


@torch.library.custom_op("narrowcast::fake_quantize", mutates_args=())
def _operator(
    x: torch.Tensor,
    to: str,
    names_a_scheme: bool,
    rounding: str,
    overflow: str | None,
    seed: Sequence[int],
    threads: int | None,
    scale_rule: str | None,
    group_size: int | None,
    axis: int,
    length: int | None,
    tile: Sequence[int] | None,
    tensor_scale: torch.Tensor | None,
    smallest_scale: float | None,
    scale_dtype: str | None,
    importance: torch.Tensor | None,
) -> torch.Tensor:
    options = {
        "rounding": rounding,
        "overflow": overflow,
        "seed": seed[0] * _SEED_HALF + seed[1],
        "threads": threads,
        "scale_rule": scale_rule,
        "group_size": group_size,
        "axis": axis,
        "block": length if tile is None else tuple(tile),
        "tensor_scale": tensor_scale,
        "smallest_scale": smallest_scale,
        "scale_dtype": scale_dtype,
        "importance": importance,
    }
    values = values_in(x, to if names_a_scheme else _type(to), options)
    result: torch.Tensor = as_tensor_if_possible(values)
    return result


@_operator.register_fake
def _shape_only(x: torch.Tensor, *_: object) -> torch.Tensor:
    return x.new_empty(x.shape)


def _straight_through(context: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
    return gradient, *[None] * (len(context.needs_input_grad) - 1)


_operator.register_autograd(_straight_through)
