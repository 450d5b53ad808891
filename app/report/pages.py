"""The template environment, and what the report and the server both put on a page."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from itertools import groupby
from typing import NamedTuple

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from sqlalchemy import Connection

from deciban import tables
from deciban.core.text import escape_control_characters
from deciban.report.methods import methods
from deciban.storage import queries
from deciban.storage.queries import Row
from deciban.stored import Stored

DATASETS_ACROSS = 4


class Picture(NamedTuple):
    name: str
    title: str
    caption: str
    source: str


class Grid(NamedTuple):
    """Some of one task's datasets against its models."""

    task: str
    datasets: list[str]
    cells: dict[str, dict[str, Row]]
    """By model, then by dataset: the row of the ranking."""


@cache
def environment(package: str) -> Environment:
    """The package's own templates, then the report's."""
    loader = ChoiceLoader([PackageLoader(name) for name in (package, "deciban.report")])
    templates = Environment(
        loader=loader,
        autoescape=True,
        finalize=_finalize_value,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.globals.update(
        tables=tables, methods=methods, citations=citations, version=version("deciban")
    )
    return templates


def _finalize_value(value: object) -> object:
    """Escape control characters in printed text. A macro's output is a subclass, and is done."""
    return escape_control_characters(value) if type(value) is str else value


def citations(stored: Stored) -> dict[str, list[str]]:
    """Each source, with what it is cited for."""
    cited = {stored.about["citation"]: ["the data"]}
    applied = set(stored.fits.filter(stored.fits["status"] != "not_applicable")["model"].unique())
    for row in queries.select(stored.connection, "models", dataset=stored.name):
        if row["model"] in applied:
            cited.setdefault(row["citation"], []).append(row["model"])
    return {source: names for source, names in cited.items() if source}


def overview(connection: Connection, datasets: Sequence[Row]) -> list[Grid]:
    grids = []
    for task, group in groupby(sorted(datasets, key=lambda d: d["task"]), lambda d: d["task"]):
        names = [row["dataset"] for row in group]
        for start in range(0, len(names), DATASETS_ACROSS):
            grid = Grid(task, names[start : start + DATASETS_ACROSS], {})
            for name in grid.datasets:
                for row in queries.select(connection, "rankings", dataset=name):
                    grid.cells.setdefault(row["model"], {})[name] = row
            grids.append(grid)
    return grids
