"""The figures that suit one dataset's results, and the data to draw them from."""

import io
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from sqlalchemy import Connection

from deciban.core import styling
from deciban.core.engine.isolation import describe
from deciban.core.errors import InputError
from deciban.core.figure import Figure, FigureData
from deciban.core.model import Model
from deciban.core.predictions import reproduces
from deciban.core.results import SATURATED, USABLE, Fitted
from deciban.core.spec import Candidate, Spec, suggestion
from deciban.core.stats.significance import is_significant
from deciban.core.task import Task
from deciban.core.trials import Trials, prepare
from deciban.figures.agreement import Agreement
from deciban.figures.evidence import Evidence, UnitEvidence
from deciban.figures.parameters import Estimates
from deciban.figures.profiles import Profiles
from deciban.registry.discovery import Registry
from deciban.storage import queries
from deciban.storage.reading import read_view, stored_dataset
from deciban.stored import Stored
from deciban.tables import overall

FROM_TABLES: tuple[Figure, ...] = (Evidence(), UnitEvidence(), Estimates())
"""These need no model's code, so they can be drawn without its plugin."""
FORMATS = ("svg", "pdf", "png")
MOST_UNITS_ON_PAGES = 2_000
_drawing = threading.Lock()  # Matplotlib's settings are global.


class Absent(Model):
    """Stands in for a model whose plugin is not loaded."""


@dataclass(frozen=True)
class Gallery:
    trials: Trials
    fitted: Sequence[Fitted]
    """In the order of the ranking, which sets the colours."""
    tests: pl.DataFrame
    registered: Sequence[Figure]
    unit: str | None = None
    sample: str = ""
    """Says so, if only some of the dataset's units are drawn."""
    _data: dict[object, FigureData] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, stored: Stored, registry: Registry, for_page: bool = False) -> "Gallery":
        """A page draws a huge dataset from a sample of its units."""
        connection, task, sample = stored.connection, stored.about["task"], ""
        if for_page and len(units := stored.fits["unit"].unique()) > MOST_UNITS_ON_PAGES:
            places = np.linspace(0, len(units) - 1, MOST_UNITS_ON_PAGES).round().astype(np.intp)
            some, sample = units.sort()[places], f"{len(places):,} of {len(units):,} units"
            fits, estimates = (
                queries.of_units(connection, view, stored.name, some)
                for view in ("fits", "estimates")
            )
        else:
            fits, estimates = read_view(connection, "fits", **stored.where), stored.estimates()
        fitted = [
            Fitted(
                _candidate(name, registry, task),
                fits.filter(model=name),
                estimates.filter(model=name),
            )
            for name in _ranked_names(connection, stored.name, fits)
        ]
        if task in registry.tasks:
            trials = prepare(stored_dataset(connection, stored.name), registry.tasks[task])
        else:
            trials = _without_rows(stored.name, task, fits["unit"].unique(maintain_order=True))
        if sample:
            trials = trials.select(some.to_list())
        return cls(trials, fitted, stored.tests, registry.figures, stored.unit, sample)

    @cached_property
    def _reasons(self) -> dict[str, str]:
        """Why some models' predictions cannot be drawn."""
        trials = self.trials if self.unit is None else self.trials.select([self.unit])
        reasons = {}
        for one in self.fitted:
            if not one.fits["status"].is_in(USABLE).any():
                continue
            if isinstance(one.candidate.model, Absent):
                reasons[one.candidate.name] = "its plugin is not loaded. Give it with --plugin"
            elif not reproduces(trials, one):
                reasons[one.candidate.name] = "its code has changed since the fit. Run it again"
        return reasons

    @property
    def notes(self) -> list[str]:
        notes = [
            f"No predictions of {name} are drawn: {why}." for name, why in self._reasons.items()
        ]
        if self.sample:
            notes.append(
                f"The figures show {self.sample}, evenly spread over their names, and the models "
                "that are best in those. 'deciban plot' draws all units."
            )
        return notes

    def data(self, figure: Figure, models: Sequence[str] | None = None) -> FigureData:
        left_out = {} if figure in FROM_TABLES else self._reasons
        for name in set(models or ()) & set(left_out):
            raise InputError(f"cannot draw {name}: {left_out[name]}")
        key = bool(left_out), models and tuple(models)
        if key not in self._data:
            fitted = [
                replace(one, fits=one.fits.clear()) if one.candidate.name in left_out else one
                for one in self.fitted
            ]
            tests = overall(self.tests) if self.unit is None else self.tests.filter(unit=self.unit)
            failed = tests.filter(is_significant(pl.col("p_value")), alt_model=SATURATED)[
                "null_model"
            ]
            self._data[key] = FigureData(self.trials, fitted, self.unit, models, set(failed))
        return self._data[key]

    def figures(self, models: Sequence[str] | None = None) -> Iterator[Figure]:
        """The task's own first. One of these replaces a general figure of the same name."""
        own = [figure for figure in self.registered if figure.task == self.trials.task.name]
        general = [figure for figure in self.registered if figure.task is None]
        seen = set()
        for figure in (*own, *general, Agreement(), *FROM_TABLES, Profiles()):
            data = self.data(figure, models)
            suits = figure.scope in ("both", "group" if data.is_group else "unit")
            if figure.name not in seen and data.models and suits and _applies(figure, data):
                seen.add(figure.name)
                yield figure

    def find(self, name: str | None, models: Sequence[str] | None = None) -> Figure:
        names = []
        for figure in self.figures(models):
            if name in (None, figure.name):
                return figure
            names.append(figure.name)
        if name is None or not names:
            raise self.nothing_to_draw()
        hint = " ".join([suggestion(name, names), *self.notes])
        if self.unit is None and len(self.trials.units) > 1:
            hint += " (some figures are of a single unit: name one with --unit)"
        raise InputError(f"there is no figure '{name}' for {self.trials.name}. {hint}")

    def nothing_to_draw(self) -> InputError:
        why = " ".join(self.notes) or "There is no usable fit"
        return InputError(f"there is nothing to draw for {self.trials.name}. {why}")

    def image(self, figure: Figure, kind: str, models: Sequence[str] | None = None) -> bytes:
        """The same results always give the same bytes."""
        data, out = self.data(figure, models), io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        try:
            with _drawing, styling.house_style(), np.errstate(all="ignore"):
                canvas = figure.render(data)
                if self.sample and self.unit is None:
                    canvas.suptitle(f"{figure.title}\n{self.sample}", size=10.5, weight="bold")
                canvas.savefig(out, format=kind, metadata=undated, dpi=200)
        except Exception as error:  # A plugin's figure may raise anything.
            raise InputError(f"the figure '{figure.name}' failed: {describe(error)}") from error
        return out.getvalue()


def _applies(figure: Figure, data: FigureData) -> bool:
    try:
        return figure.applies(data)
    except Exception:  # Drawing it will report the plugin's fault, and cost no other figure.
        return True


def _ranked_names(connection: Connection, dataset: str, fits: pl.DataFrame) -> list[str]:
    ranks = read_view(connection, "rankings", ("model", "rank"), dataset=dataset)
    ranked = ranks.sort("rank", "model", nulls_last=True)["model"]
    return list(dict.fromkeys([*ranked, *fits["model"].unique().sort()]))


def _candidate(name: str, registry: Registry, task: str) -> Candidate:
    try:
        return Candidate.parse(name, registry.models.get(task, {}))
    except InputError:
        return Candidate(Absent(), Spec.parse(name))


def _without_rows(name: str, task_name: str, units: pl.Series) -> Trials:
    task = Task()
    task.name = task_name
    table = pl.DataFrame({"unit": np.arange(len(units), dtype=np.uint32), "count": 1.0})
    return Trials(name, task, table, units, (), ())
