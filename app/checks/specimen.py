"""A model together with the data and the parameter values that it is checked on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.dataset import Dataset
from deciban.core.engine.diagnosis import ordinary_points
from deciban.core.engine.problem import Problem, bind
from deciban.core.errors import InputError, ModelError
from deciban.core.model import Model
from deciban.core.simulation import prepare_design, simulate_table
from deciban.core.spec import Candidate
from deciban.core.task import Role, Task
from deciban.core.trials import Trials, prepare

UNITS = 3
MADE_UP_TRIALS = 400
LEVELS = {
    "binary": (0, 1),
    "label": ("a", "b"),
    "probability": (0.2, 0.5, 0.8),
    "count": (1, 2, 4, 8),
    "seconds": (0.5, 1.0, 2.0),
    "number": (0.25, 0.5, 1.0, 2.0),
}


class Failed(Exception):
    """The message says what is wrong, and what to change."""


class Skipped(Exception):
    """The message says why the check does not apply."""


@dataclass
class Specimen:
    model: Model
    task: Task
    family: Mapping[str, Model]
    """The task's models, this one included."""
    datasets: Sequence[Dataset]
    prepared: dict[str, Trials] = field(default_factory=dict)
    """By dataset, and shared by the task's models."""

    def candidate(self, name: str | None = None) -> Candidate:
        return Candidate.parse(name or self.model.name, self.family)

    def designs(self, *candidates: Candidate) -> Iterator[tuple[Trials, tuple[Problem, ...]]]:
        """Each dataset that all the candidates apply to, or else a made-up one."""
        self.reasons: list[str] = []
        offered = False
        for dataset in self.datasets:
            if dataset.name not in self.prepared:
                self.prepared[dataset.name] = prepare(dataset, self.task)
            for found in self._bound(self.prepared[dataset.name], candidates):
                offered = True
                yield found
        if offered:
            return
        try:
            yield from self._bound(self._made_up(candidates), candidates)
        except ModelError:
            raise
        except InputError as error:
            self.reasons.append(f"on a made-up design, {error}")

    def _bound(
        self, trials: Trials, candidates: Sequence[Candidate]
    ) -> Iterator[tuple[Trials, tuple[Problem, ...]]]:
        for some in (trials.select(trials.units.head(UNITS).to_list()), trials):
            binding = bind(some, *candidates, drop_unused=False)
            if binding.groups:
                problems = max(binding.groups, key=lambda group: len(group[0]))
                units = some.units.gather(problems[0].batch.units[:UNITS]).to_list()
                some = some.select(units)
                yield some, bind(some, *candidates, drop_unused=False).groups[0]
                return
        self.reasons.append(f"on {trials.name}, it {next(iter(binding.declined.values()))}")

    def _made_up(self, candidates: Sequence[Candidate]) -> Trials:
        """Random levels of the roles that are needed, with responses drawn from the model."""
        task, rng = self.task, np.random.default_rng(0)
        wanted = {role for candidate in candidates for role in candidate.model.requires}
        answers = {role for form in task.forms or [task.observed] for role in form}
        columns = {"subject": np.repeat(["a", "b"], MADE_UP_TRIALS)}
        for name, role in task.roles.items():
            if (role.required or name in wanted) and name not in answers:
                columns[name] = rng.choice(_levels(name, role), 2 * MADE_UP_TRIALS)
        design = Dataset(name="a made-up design", task=task.name, table=pl.DataFrame(columns))
        table = simulate_table(
            prepare_design(design, task),
            candidates[0],
            lambda problem: problem.box.values(points_of(problem, 1)[:, 0], problem.everyone),
            seed=0,
            may_replay=True,  # Random consequences test the code as well as real ones.
        )
        return prepare(design.model_copy(update={"table": table}), task)

    @cached_property
    def _first(self) -> tuple[Trials, Problem]:
        for trials, (problem,) in self.designs(self.candidate()):
            return trials, problem
        raise Failed(
            f"there are no data to check it on ({'; '.join(self.reasons)}). Return a dataset that "
            "it applies to from deciban_datasets; simulated_dataset makes one"
        )

    @property
    def trials(self) -> Trials:
        return self._first[0]

    @property
    def problem(self) -> Problem:
        """With no outcome dropped as unused."""
        return self._first[1]

    def ordinary(self, n: int) -> tuple[Array, Array]:
        """The first unit ``n`` times, and (n, size) positions near the model's guess."""
        return np.zeros(n, np.intp), points_of(self.problem, n)[0]

    def where(self, z: Array) -> str:
        """The first unit's parameters at this position, as text."""
        problem = self.problem
        values = problem.box.values(z[np.newaxis], np.zeros(1, np.intp))[0]
        shown = [
            f"{block.name}={','.join(f'{v:.4g}' for v in values[span][:4])}"
            + ("..." if len(values[span]) > 4 else "")
            for block, span in zip(problem.blocks, problem.spans, strict=True)
        ]
        return f"at {', '.join(shown)}" if shown else "with no parameters"


def points_of(problem: Problem, n: int) -> Array:
    """(units, n, size): ordinary positions, with whole numbers where they are required."""
    if not problem.size:
        return np.zeros((len(problem), n, 0))
    box, members = problem.box, problem.everyone.repeat(n)
    z = ordinary_points(problem, problem.everyone, n).reshape(len(members), -1)
    whole = box.inside(np.rint(box.values(z, members)), members)
    return np.where(box.integer, whole, z).reshape(len(problem), n, -1)


def owners(problem: Problem, chosen: Array) -> str:
    """The parameters that these coefficients, a mask, belong to."""
    pairs = zip(problem.blocks, problem.spans, strict=True)
    return " and ".join(block.name for block, span in pairs if chosen[span].any())


def _levels(name: str, role: Role) -> Array:
    if role.kind not in LEVELS:
        raise InputError(f"{name} cannot be filled in")
    levels = np.array(LEVELS[role.kind])
    return levels + role.minimum if role.minimum else levels
