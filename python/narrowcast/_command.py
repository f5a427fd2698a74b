"""Spells a function's arguments as the command's, which then checks them and does the work."""

import functools
import json
import numbers
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._native import call_command
from ._types import element_of

_POSITIONAL = ("source", "output", "path", "a", "b")
_SWITCHES = ("activations", "dry_run", "force", "pure", "stats", "unscaled")
_RENAMED = {"engine": "for", "from_": "from"}


def call(verb: str, *, quiet: bool, progress: Any, **arguments: Any) -> dict[str, Any]:
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (done, total), not {progress!r}")
    flags, paths = [], []
    for name, value in arguments.items():
        try:
            if name in _POSITIONAL:
                paths.append(os.fsdecode(value))
            elif value is not None:
                flags += _flags(name, value)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
    if quiet and progress is None:
        progress = _ignore
    # Level 3 is the caller of this function's caller.
    note = _ignore if quiet else functools.partial(warnings.warn, stacklevel=3)
    result: dict[str, Any] = json.loads(call_command([verb, *flags, "--", *paths], note, progress))
    return result


def _ignore(*_: object) -> None:
    pass


def _flags(name: str, value: Any) -> list[str]:
    flag = "--" + _RENAMED.get(name, name).replace("_", "-")
    if name in _SWITCHES:
        return [flag] if _switch(value) else []
    # With the equals sign, a value may start with a hyphen.
    return [f"{flag}={text}" for text in _SPELLINGS.get(name, _word)(value)]


def _switch(value: Any) -> bool:
    # "no" is true, and should not replace a file.
    if isinstance(value, str) or value not in (True, False):
        raise TypeError(f"expected True or False, not {value!r}")
    return bool(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def _word(value: Any) -> list[str]:
    return [_text(value)]


def _type(value: Any) -> list[str]:
    return [value if isinstance(value, str) else element_of(value).name]


def _integer(value: Any) -> list[str]:
    return [str(operator.index(value))]


def _real(value: Any) -> list[str]:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"expected a number, not {type(value).__name__}")
    return [repr(float(value))]


def _globs(value: str | Iterable[str]) -> list[str]:
    return [value] if isinstance(value, str) else [_text(glob) for glob in value]


def _schemes_by_glob(value: Any) -> list[str]:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a mapping from globs to schemes, not {type(value).__name__}")
    return [f"{_text(glob)}={_text(scheme)}" for glob, scheme in value.items()]


# The texts of a flag, one for each time that it is given. Any other flag takes one word.
_SPELLINGS: dict[str, Callable[[Any], list[str]]] = {
    "calibration": lambda path: [os.fsdecode(path)],
    "from_": _type,
    "group_size": _integer,
    "keep": _globs,
    "layer": _schemes_by_glob,
    "min_sqnr": _real,
    "seed": _integer,
    "threads": _integer,
    "to": _type,
}
