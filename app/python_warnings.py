"""Warnings of the Python functions."""

import inspect
import warnings

from deciban.serialising import printable

_INTERNAL_PACKAGES = ("deciban", "functools")  # `cached_property` lies between our frames.


def warn_caller(message: str) -> None:
    """Issue a `UserWarning` at the first line outside this package."""
    frame, stack_level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INTERNAL_PACKAGES:
        frame, stack_level = frame.f_back, stack_level + 1
    warnings.warn(printable(message), stacklevel=stack_level)
