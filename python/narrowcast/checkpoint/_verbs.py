"""Each verb's keywords."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from .._convert import Overflow, Rounding
from .._quantize import ScaleRule
from .._types import TypeLike
from ._command import call

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Globs: TypeAlias = str | Iterable[str]
Progress: TypeAlias = Callable[[int, int], object]


def cast(
    source: Path,
    output: Path,
    *,
    to: TypeLike,
    from_: TypeLike = None,
    round: Rounding | None = None,
    seed: int | None = None,
    overflow: Overflow | None = None,
    keep: Globs = (),
    assume_unscaled: bool = False,
    threads: int | None = None,
    dry_run: bool = False,
    force: bool = False,
    quiet: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Converts every float tensor of a checkpoint, or a .npy array, to the type `to`.

    `source` is the input's path. `from_` is the type of the codes that a .npy file holds.
    """
    return call("cast", **locals())


def quantize(
    source: Path,
    output: Path,
    *,
    to: str,
    engine: str | None = None,
    layer: Mapping[str, str] | None = None,
    calibration: Path | None = None,
    activations: bool = False,
    pure: bool = False,
    scale_rule: ScaleRule | None = None,
    group_size: int | None = None,
    keep: Globs = (),
    assume_unscaled: bool = False,
    threads: int | None = None,
    dry_run: bool = False,
    force: bool = False,
    quiet: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Quantizes a model's linear layers to the scheme `to`, in the layout that `engine` loads.

    `layer` maps globs to the schemes of the layers that they match. The last match wins.
    Two defaults differ from `narrowcast.quantize`'s: `scale_rule` is "search" wherever the scheme
    has it, and `group_size` is the largest of the usual ones that divides the layers' rows.
    """
    # The dtype int8 would otherwise pass for the scheme.
    if not isinstance(to, str):
        raise TypeError(f"to: expected the name of a scheme, not {to!r}")
    return call("quantize", **locals())


def dequantize(
    source: Path,
    output: Path,
    *,
    to: TypeLike = None,
    keep: Globs = (),
    assume_unscaled: bool = False,
    threads: int | None = None,
    dry_run: bool = False,
    force: bool = False,
    quiet: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Decodes a quantized checkpoint into plain weights."""
    return call("dequantize", **locals())


def repack(
    source: Path,
    output: Path,
    *,
    engine: str,
    assume_unscaled: bool = False,
    threads: int | None = None,
    dry_run: bool = False,
    force: bool = False,
    quiet: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Writes a quantized checkpoint's own codes and scales in the layout that `engine` loads."""
    return call("repack", **locals())


def inspect(
    path: Path,
    *,
    stats: bool = False,
    assume_unscaled: bool = False,
    threads: int | None = None,
    quiet: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Lists a checkpoint's tensors, and tells how it is quantized. `stats` reads the values too."""
    return call("inspect", **locals())


def compare(
    a: Path,
    b: Path,
    *,
    min_sqnr: float | None = None,
    assume_unscaled: bool = False,
    threads: int | None = None,
    quiet: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Measures the error of `b` against the original `a`. Either may be quantized.

    Raises:
        ValueError: If `min_sqnr` is given, and the SQNR is below it or the tensors do not match.
    """
    return call("compare", **locals())
