"""From what was asked for to a checked dataset and the models that compete on it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from deciban.core.dataset import Dataset
from deciban.core.engine.problem import check_spec
from deciban.core.errors import InputError, ModelError
from deciban.core.model import Model
from deciban.core.settings import Settings
from deciban.core.spec import Candidate, Spec, parse_clause, suggestion
from deciban.core.task import refuse_rows
from deciban.core.trials import Trials, prepare
from deciban.loading.load import load
from deciban.loading.roles import named_task
from deciban.loading.source import Source
from deciban.registry.discovery import Registry
from deciban.storage.text_values import escape_unstorable

MAX_MODELS = 200
_LABEL_TYPES = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class Request:
    source: Source
    data: Any = None
    """A `Dataset` or a data frame, in place of the source's files."""
    instances: Sequence[Model] = ()
    """Models that no plugin need provide."""
    config: Path | None = None
    """The config file that lists the dataset."""
    ad_hoc: bool = False
    """The models were chosen for this run alone, so stored ones are left as they are."""
    one_of_many: bool = False
    """The models were chosen for several datasets, and each takes those of its task."""

    @property
    def name(self) -> str:
        if isinstance(self.data, Dataset) and not self.source.name:
            return self.data.name
        return self.source.dataset_name


@dataclass(frozen=True)
class Contest:
    request: Request
    dataset: Dataset
    trials: Trials
    settings: Settings
    candidates: Mapping[str, Candidate]
    models: Mapping[str, Model]
    """All of the task's models."""
    registry: Registry
    problems: list[str] = field(default_factory=list)


class NotMeant(Exception):
    """The chosen models are for other datasets."""


class ModelSelectionError(InputError):
    """The data were read, but the chosen models are invalid."""


def contest_of(request: Request, registry: Registry, settings: Settings) -> Contest:
    dataset = _dataset(request, registry)
    task = named_task(dataset.task, registry.tasks)
    for model in request.instances:
        if model.task != task.name:
            raise InputError(f"{model.name} is for the {model.task} task, not {task.name}")
    models = {**registry.models[task.name], **{m.name: m for m in request.instances}}
    broken = any(plugin.error for plugin in registry.plugins)
    with _selecting_models():
        candidates, problems = _candidates(request, models, broken)
        if not candidates:
            raise InputError(
                f"no model is registered for the {task.name} task. Add one with --plugin"
            )
        if len(candidates) > MAX_MODELS:
            raise InputError(f"{len(candidates)} models are too many to compare. Keep {MAX_MODELS}")
    # A table that is made on demand is made once.
    dataset = dataset.model_copy(update={"table": dataset.frame(), "constants": {}})
    trials = prepare(dataset, task)
    with _selecting_models():
        for candidate in candidates.values():
            check_spec(trials, candidate)
    return Contest(request, dataset, trials, settings, candidates, models, registry, problems)


@contextmanager
def _selecting_models() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except InputError as error:
        raise ModelSelectionError(str(error)) from error


def refuse_unstorable_labels(contest: Contest) -> None:
    """PostgreSQL cannot store NUL, and a label must be read back exactly, so both refuse it."""
    name, trials = contest.dataset.name, contest.trials
    if escape_unstorable(name) != name:
        raise InputError(f"the name {name!r} is not valid text. Choose another with --name")
    factors = [column for spec in contest.candidates for column in Spec.parse(spec).columns]
    for column in dict.fromkeys([*trials.by, *trials.columns, *factors]):
        if column in trials.table and trials.table[column].dtype in _LABEL_TYPES:
            has_nul = pl.col(column).cast(pl.String).str.contains("\0", literal=True)
            problem = "a stored label cannot contain the character NUL. Remove it from the data"
            refuse_rows(trials.table, has_nul, column, problem)


def _dataset(request: Request, registry: Registry) -> Dataset:
    source, data = request.source, request.data
    if data is None and not source.file and source.name:
        if source.name not in registry.datasets:
            raise InputError(
                f"{source.name} names no file, and is not a registered dataset. "
                'Give it file = "trials.csv"'
            )
        data = registry.datasets[source.name]
    if not isinstance(data, Dataset):
        return load(source, registry.tasks, registry.readers, data, registry.programs)
    if other := next((key for key in source.mapping_options() if key != "by"), None):
        raise InputError(f"{data.name} is already mapped onto its task. Leave out '{other}'")
    if source.task not in (None, data.task):
        raise InputError(f"{data.name} is for the {data.task} task, not {source.task}")
    changes = {"name": source.name, "description": source.description, "citation": source.citation}
    changed: dict[str, Any] = {key: value for key, value in changes.items() if value}
    return data.model_copy(update=changed | ({} if source.by is None else {"by": source.by}))


def _candidates(
    request: Request, models: Mapping[str, Model], broken: bool
) -> tuple[dict[str, Candidate], list[str]]:
    """While some plugin is broken, a model that is missing does not hold up the others."""
    specs, vary = list(request.source.model or models), request.source.vary
    missing = [spec for spec in specs if Spec.parse(spec).model not in models]
    if request.one_of_many and missing == specs:
        raise NotMeant
    problems = []
    if (broken or request.one_of_many) and missing != specs:
        specs = [spec for spec in specs if spec not in missing]
        if not request.one_of_many:
            problems = [f"{spec} was not run, as no working plugin provides it" for spec in missing]
    parsed = [Candidate.parse(spec, models, vary) for spec in specs] if models else []
    known = dict.fromkeys(name for candidate in parsed for name in candidate.model.parameters)
    for name, _ in map(parse_clause, vary):
        if name not in known and request.one_of_many:
            raise NotMeant
        if name not in known:
            raise InputError(f"no model has a parameter '{name}'. {suggestion(name, known)}")
    return {candidate.name: candidate for candidate in parsed}, problems
