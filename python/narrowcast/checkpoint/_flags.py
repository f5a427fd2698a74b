"""Spells keywords as the command's flags, and the flags in its messages as keywords."""

import numbers
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._types import element_of

# The keywords that are paths, with the command's names for them.
PATHS = {"source": "IN", "output": "OUT", "path": "PATH", "a": "A", "b": "B"}

_SWITCHES = ("activations", "dry_run", "force", "pure", "stats", "assume_unscaled")
_RENAMED = {"engine": "for", "from_": "from"}


def _flag(keyword: str) -> str:
    return "--" + _RENAMED.get(keyword, keyword).replace("_", "-")


def as_flags(keyword: str, value: Any) -> list[str]:
    if keyword in _SWITCHES:
        return [_flag(keyword)] if _switch(value) else []
    # With the equals sign, a value may start with a hyphen.
    return [f"{_flag(keyword)}={text}" for text in _SPELLINGS[keyword](value)]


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


# The texts of a flag, one for each time that it is given.
_SPELLINGS: dict[str, Callable[[Any], list[str]]] = {
    "calibration": lambda path: [os.fsdecode(path)],
    "engine": _word,
    "from_": _type,
    "group_size": _integer,
    "keep": _globs,
    "layer": _schemes_by_glob,
    "min_sqnr": _real,
    "overflow": _word,
    "round": _word,
    "scale_rule": _word,
    "seed": _integer,
    "threads": _integer,
    "to": _type,
}

_KEYWORDS = {_flag(keyword): keyword for keyword in (*_SWITCHES, *_SPELLINGS)}
_KEYWORDS |= {f"<{name}>": keyword for keyword, name in PATHS.items()}

_MENTION = re.compile(
    r"""
    (?<![^\s(]) (--[a-z-]+) (?:[ ]<[A-Z=]+>)?  # A flag that is a word of its own,
    | '(--[a-z-]+) [ ]<[A-Z=]+>'                # one that the parser of arguments quotes,
    | '(<[A-Z]+>)'                              # or its name for a path.
    """,
    re.VERBOSE,
)

# The command's other verbs have no function here.
_VERB = re.compile(r"`narrowcast (?=(?:cast|quantize|dequantize|repack|inspect|compare)\b)")


def with_keywords(message: str) -> str:
    """Other programs' flags stay as they are."""

    def respell(mention: re.Match[str]) -> str:
        keyword = _KEYWORDS.get(mention[1] or mention[2] or mention[3])
        return f"`{keyword}`" if keyword else mention[0]

    return _VERB.sub("`checkpoint.", _MENTION.sub(respell, message))
