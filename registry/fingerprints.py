"""Digests that change whenever the code or configuration behind a stored result does."""

import platform
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import deciban.core
from deciban.core.model import Model
from deciban.core.task import Task
from deciban.registry.descriptions import Description
from deciban.registry.sources import digest_texts, get_own_packages, source_digests

LIBRARIES = ("numpy", "scipy", "polars")
PLOTTING_FILES = ("figure.py", "predictions.py", "styling.py", "maths/*_plot.py")
"""Patterns within `deciban.core`. No other module of it imports these."""


def model_fingerprint(model: Model) -> str:
    """Covers its source and its helpers', its attributes, and the globals that its code reads."""
    return _compute_fingerprint(model)


def task_fingerprint(task: Task) -> str:
    return _compute_fingerprint(task)


@cache
def engine_fingerprint() -> str:
    """Covers `deciban.core`, which the other fingerprints leave out, except its plotting code."""
    return digest_texts(file.read_bytes() for file in list_engine_files())[:16]


def list_engine_files() -> list[Path]:
    directory = Path(deciban.core.__file__).parent
    plotting = {file for pattern in PLOTTING_FILES for file in directory.glob(pattern)}
    return sorted(set(directory.rglob("*.py")) - plotting)


def digest_installed_code(classes: Sequence[type]) -> str:
    """Covers only source, and so is equal on two machines that have the same code."""
    modules, names = {cls.__module__ for cls in classes}, {cls.__name__ for cls in classes}
    digests = source_digests(modules, names, get_own_packages(classes))
    return " ".join([engine_fingerprint(), *sorted(digests)])


def library_versions() -> dict[str, str]:
    return dict(_library_versions())


@cache
def _library_versions() -> dict[str, str]:
    libraries = {name: import_module(name).__version__ for name in LIBRARIES}
    return {"python": platform.python_version(), "deciban": version("deciban"), **libraries}


def _compute_fingerprint(subject: object) -> str:
    own_packages = get_own_packages([type(subject)])
    description = Description(subject, own_packages)
    digests = source_digests(description.modules, description.used_names, own_packages)
    return digest_texts(text.encode() for text in (description.text, *sorted(digests)))[:16]
