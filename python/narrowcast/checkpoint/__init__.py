"""The `narrowcast` command's verbs, as functions. Each returns the command's JSON as a dict.

A keyword is the flag of that name, which `narrowcast VERB --help` describes; `engine` is `--for`,
and `from_` is `--from`. Every function also takes these:

    progress: Called in the caller's thread with the work done and its total, up to ten times a
        second and when they are equal. Without it, there is a bar if standard error is a terminal.
    quiet: Draws no bar, and does not issue the command's notes as warnings.

JSON has no infinity, so the SQNR of an exact result is the string "inf". `float()` reads either.

A failure raises the command's message: as an `OSError` of the fitting class if a path is at fault,
and otherwise as a `ValueError`. Ctrl-C stops the job, and so does an exception from `progress`.
An output appears whole or not at all.
"""

from ._verbs import cast, compare, dequantize, inspect, quantize, repack

__all__ = ["cast", "compare", "dequantize", "inspect", "quantize", "repack"]
