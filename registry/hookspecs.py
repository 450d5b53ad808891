"""The hooks that a plugin may implement. Each takes nothing and returns a list."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

from deciban.core.dataset import Dataset
from deciban.core.model import Model
from deciban.core.program import Program
from deciban.core.reader import Reader
from deciban.core.task import Task

if TYPE_CHECKING:
    from deciban.core.figure import Figure

hookspec = pluggy.HookspecMarker("deciban")


@hookspec
def deciban_tasks() -> Iterable[Task] | None:
    """Kinds of experiment."""


@hookspec
def deciban_models() -> Iterable[Model] | None:
    """Models, of this plugin's tasks or of any other's."""


@hookspec
def deciban_datasets() -> Iterable[Dataset] | None:
    """Datasets. Called only when they are wanted."""


@hookspec
def deciban_readers() -> Iterable[Reader] | None:
    """File formats."""


@hookspec
def deciban_programs() -> Iterable[Program] | None:
    """The column names and trial markers of experiment programs."""


@hookspec
def deciban_figures() -> "Iterable[Figure] | None":
    """Figures. Called only when they are wanted."""
