"""A design, which need not hold observations, and the true models on it."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from deciban.core.dataset import Dataset
from deciban.core.engine.fitting import fit
from deciban.core.errors import InputError
from deciban.core.results import USABLE
from deciban.core.settings import Settings
from deciban.core.simulation import Inapplicable
from deciban.core.spec import Candidate, Spec
from deciban.core.task import Task
from deciban.core.trials import Trials
from deciban.core.truth import TrueModel, Value, estimated, stated_values
from deciban.core.validation import observation_roles
from deciban.loading.load import load
from deciban.loading.roles import named_task
from deciban.loading.source import Source
from deciban.registry.discovery import Registry
from deciban.runner.contest import Contest, Request, contest_of
from deciban.tables import counted


@dataclass(frozen=True)
class Design:
    contest: Contest
    has_observations: bool
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, request: Request, registry: Registry, settings: Settings) -> "Design":
        source, data = with_task(request, registry).source, request.data
        if data is None and not source.file:
            data = registry.datasets.get(source.name or "")
        if data is None and not source.file:
            raise InputError("name the design: a file, a frame or a registered dataset")
        if not isinstance(data, Dataset):
            data = _loaded(source, registry, data)
            source = Source(model=source.model, vary=source.vary)
        task, table = named_task(data.task, registry.tasks), data.frame()
        observed = task.form(table.columns) is not None
        data = data.model_copy(update={"table": table if observed else task.blank(table)})
        contest = contest_of(replace(request, source=source, data=data), registry, settings)
        return cls(contest, observed, list(contest.problems))

    @property
    def name(self) -> str:
        return self.contest.dataset.name

    def candidate(self, spec: str) -> Candidate:
        return Candidate.parse(spec, self.contest.models, self.contest.request.source.vary)

    def stated(
        self, parameters: Mapping[str, Any] | None, candidates: Sequence[Candidate]
    ) -> dict[str, dict[str, Value]]:
        if not isinstance(parameters or {}, Mapping):
            raise InputError('parameters takes a dict, such as {"d": 1.5}')
        return stated_values(parameters or {}, candidates, self.contest.trials)

    def true_model(
        self, candidate: Candidate, stated: Mapping[str, Value], converged_only: bool = False
    ) -> tuple[TrueModel, Trials]:
        """Parameters that are not stated are fitted. Units where that fails are left out."""
        trials, name = self.contest.trials, candidate.name
        if absent := [role for role in candidate.model.requires if role not in trials.columns]:
            raise Inapplicable(f"{name} needs {' and '.join(absent)}, which the design lacks")
        lacking = [
            parameter for parameter in estimated(candidate, trials) if parameter not in stated
        ]
        if not lacking:
            return TrueModel(candidate, stated), trials
        if not self.has_observations:
            raise Inapplicable(
                f"{name} needs a value for {', '.join(lacking)}, as {self.name} has no "
                f"observations to fit. Add --param {lacking[0]}=VALUE"
            )
        fitted = fit(trials, candidate, self.contest.settings)
        sound = pl.col("status").is_in(USABLE[:1] if converged_only else USABLE)
        kept, lost = fitted.fits.filter(sound), fitted.fits.filter(~sound)
        if lost.height:
            reason = lost["message"][0] or lost["status"][0]
            if kept.is_empty():
                raise Inapplicable(f"{name} has no fitted values to simulate from ({reason})")
            self.notes.append(
                f"{name} is simulated without {counted(lost.height, 'unit')} in which it has no "
                f"fitted values (unit {lost['unit'][0]}: {reason})."
            )
        return TrueModel(candidate, stated, fitted), trials.select(kept["unit"].to_list())


def with_task(request: Request, registry: Registry) -> Request:
    """Where the models belong to one task alone, that is the task."""
    source = request.source
    names = {Spec.parse(spec).model for spec in source.model}
    tasks = [task for task, models in registry.models.items() if names <= models.keys()]
    if source.task or not names or len(tasks) != 1 or isinstance(request.data, Dataset):
        return request
    return replace(request, source=source.model_copy(update={"task": tasks[0]}))


def _loaded(source: Source, registry: Registry, frame: Any) -> Dataset:
    try:
        return load(source, registry.tasks, registry.readers, frame, registry.programs)
    except InputError as error:
        if source.task not in registry.tasks:
            raise
        task, refusal = registry.tasks[source.task], error
    design = load(
        source, {task.name: _without_observations(task)}, registry.readers, frame, registry.programs
    )
    table, answers = design.frame(), observation_roles(task)
    table = table.drop(name for name in answers if name in table and not table[name].count())
    if task.form(table.columns) is not None:
        raise refusal
    return design.model_copy(update={"table": table})


def _without_observations(task: Task) -> Task:
    lenient, answers = copy(task), {*observation_roles(task), *(task.consequences or ())}
    lenient.forms = [()]
    lenient.roles = {
        name: replace(role, required=False) if name in answers else role
        for name, role in task.roles.items()
    }
    return lenient
