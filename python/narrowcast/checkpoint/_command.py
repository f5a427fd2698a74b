"""Calls the command, which checks a verb's arguments and does the work."""

import json
import os
import warnings
from typing import Any

from .._native import call_command
from ._flags import PATHS, as_flags, with_keywords


def call(verb: str, *, quiet: bool, progress: Any, **arguments: Any) -> dict[str, Any]:
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (done, total), not {progress!r}")
    flags, paths = [], []
    for keyword, value in arguments.items():
        try:
            if keyword in PATHS:
                paths.append(os.fsdecode(value))
            elif value is not None:
                flags += as_flags(keyword, value)
        except TypeError as error:
            raise TypeError(f"{keyword}: {error}") from None
    if quiet and progress is None:
        progress = _ignore
    note = _ignore if quiet else _warn
    report: dict[str, Any] = json.loads(
        call_command([verb, *flags, "--", *paths], note, progress, with_keywords)
    )
    if "notes" in report:
        report["notes"] = [with_keywords(text) for text in report["notes"]]
    return report


def _warn(note: str) -> None:
    # The levels are this function, `call`, the verb and its caller.
    warnings.warn(with_keywords(note), stacklevel=4)


def _ignore(*_: object) -> None:
    pass
