"""What `fake_quantize` computes, with no gradient."""

from typing import Any

from .._arrays import as_array
from .._convert import cast, round
from .._entry import entry_point
from .._native import scheme_names
from .._quantize import quantize
from .._types import TypeLike, element_of

_SCHEMES = frozenset(scheme_names())


def is_scheme(to: TypeLike) -> bool:
    return isinstance(to, str) and to.lower() in _SCHEMES


@entry_point
def values_in(x: Any, to: TypeLike, options: dict[str, Any]) -> Any:
    array = as_array(x)
    given = {
        name: value
        for name, value in options.items()
        if value is not None or name in ("rounding", "seed", "axis")
    }
    if is_scheme(to):
        if given.pop("overflow", "saturate") != "saturate":
            raise ValueError("a scheme's elements always saturate")
        dtype, threads = array.dtype.newbyteorder("="), options["threads"]
        # The lowest code can lie beyond the largest magnitude, and so beyond the dtype.
        singles = quantize(array, to, **given).dequantize(threads=threads)
        return cast(singles, dtype, overflow="saturate", threads=threads)
    name = element_of(to).name
    if given["axis"] == -1:
        del given["axis"]
    if others := given.keys() - {"rounding", "overflow", "seed", "threads"}:
        raise ValueError(f"{min(others)} is for schemes, and {name} is a type")
    return round(array, to, **given)
