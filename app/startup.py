"""Cheaper imports for deciban's own processes. A program that imports deciban is left alone."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import lazy_loader  # type: ignore[import-untyped]


@contextmanager
def long_lived() -> Iterator[None]:
    """For imports: they leave no garbage, and searching them slows every start and exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def defer_numpy_tools() -> None:
    """SciPy copies NumPy's namespace, which would import its Fortran wrapper and test helpers."""
    import numpy

    for name in ("f2py", "testing"):
        setattr(numpy, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))
