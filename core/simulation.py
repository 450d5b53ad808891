"""Simulated tables and datasets."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.dataset import Dataset, Table
from deciban.core.engine.consequences import require_simulation
from deciban.core.engine.design import Batch
from deciban.core.engine.problem import Problem, bind, check_spec
from deciban.core.engine.sampling import replicate
from deciban.core.engine.seeds import unit_seeds
from deciban.core.errors import InputError
from deciban.core.model import Model
from deciban.core.spec import Candidate
from deciban.core.task import ChoiceTask, Task
from deciban.core.trials import Trials, prepare

Truth = Mapping[str, float | Sequence[float] | str]
"""Each parameter's value: a number, a vector, or the name of a column that holds it."""
COPY = "_copy"


class Inapplicable(InputError):
    """One model cannot generate data here, though others may."""


def simulated_dataset(
    name: str,
    task: Task,
    model: Model,
    design: Table | Callable[[], Table],
    truth: Truth,
    *,
    seed: int = 0,
    spec: str | None = None,
) -> Dataset:
    """A dataset that is drawn from a model when it is first needed, and that says so.

    ``design`` has the task's roles; `Task.blank` stands in for observations that it lacks.
    """
    candidate = Candidate.parse(spec or model.name, {model.name: model})
    shown = [f"{k} = {v}" for k, v in truth.items() if not isinstance(v, str)]
    return Dataset(
        name=name,
        task=task.name,
        table=partial(
            _draw, Dataset(name=name, task=task.name, table=design), task, candidate, truth, seed
        ),
        description=f"Simulated from {candidate.name} ({', '.join([*shown, f'seed {seed}'])}).",
    )


def _draw(
    design: Dataset, task: Task, candidate: Candidate, truth: Truth, seed: int
) -> pl.DataFrame:
    trials = prepare_design(design, task)
    columns = [value for value in truth.values() if isinstance(value, str)]
    return simulate_table(trials, candidate, partial(true_coefficients, truth=truth), seed, columns)


def prepare_design(design: Dataset, task: Task) -> Trials:
    """Like `prepare`, for a table that need not hold observations."""
    table = design.frame()
    if task.form(table.columns) is None:
        table = task.blank(table)
    return prepare(design.model_copy(update={"table": table}), task)


def true_coefficients(problem: Problem, truth: Truth) -> Array:
    if absent := [block.name for block in problem.blocks if block.name not in truth]:
        raise InputError(f"{problem.candidate.name} needs a value for {', '.join(absent)}")
    return problem.coefficients(
        {
            name: problem.x[value] if isinstance(value, str) else value
            for name, value in truth.items()
        }
    )


def simulate_table(
    trials: Trials,
    candidate: Candidate,
    coefficients: Callable[[Problem], Array],
    seed: int,
    extra: Sequence[str] = (),
    drop_unused: bool = False,
    may_replay: bool = False,
) -> pl.DataFrame:
    """A table of roles: the design of ``trials``, with observations drawn from the candidate.

    Fitted coefficients need ``drop_unused``, as the fit had it.
    """
    sampler = Sampler(trials, candidate, coefficients, extra, drop_unused, may_replay=may_replay)
    return sampler.draw(seed).drop(COPY)


class Sampler:
    """A model with its true coefficients on a design.

    ``extra`` names columns that ``coefficients`` reads, and ``keep`` those that draws carry along.
    ``may_replay`` accepts the design's values for consequences that the task cannot draw.
    """

    def __init__(
        self,
        trials: Trials,
        candidate: Candidate,
        coefficients: Callable[[Problem], Array],
        extra: Sequence[str] = (),
        drop_unused: bool = False,
        keep: Sequence[str] = (),
        may_replay: bool = False,
    ) -> None:
        check_spec(trials, candidate)
        self.trials, self.candidate = trials, candidate
        pooled = is_counted(trials)
        labels = [
            n for n in ("subject", "session", "trial", *trials.by, *keep) if n in trials.table
        ]
        self._kept = {*trials.task.all_roles, *labels, *candidate.spec.columns, COPY}
        if not pooled:
            self._kept.discard("count")
        with np.errstate(all="ignore"):
            binding = bind(
                trials, candidate, pooled=pooled, extra=[*labels, *extra], drop_unused=drop_unused
            )
            if binding.declined:
                reason = next(iter(binding.declined.values()))
                raise Inapplicable(
                    f"{candidate.name} cannot be simulated on this design: it {reason}"
                )
            if not may_replay:
                require_simulation(*(problem for (problem,) in binding.groups))
            self.parts = [(problem, coefficients(problem)) for (problem,) in binding.groups]

    @property
    def n_rows(self) -> int:
        """The most rows that one copy of the design can have."""
        if is_counted(self.trials):
            return sum(problem.counts.size for problem, _ in self.parts)
        return int(self.trials.n_obs.sum())

    def draw(self, seed: int, copies: int = 1, purpose: str = "simulate") -> pl.DataFrame:
        """A table of roles. The column `COPY` is copy × the number of units + unit."""
        trials, tables = self.trials, []
        seeds = unit_seeds(trials, seed, purpose, self.candidate.name)
        for problem, values in self.parts:
            with np.errstate(all="ignore"):
                own = seeds[problem.batch.units]
                batch = replicate(problem, problem.everyone, values, own, copies)
            numbers = np.arange(len(batch)) % copies * len(trials.units) + batch.units
            tables.append(_as_rows(batch, numbers))
        table = trials.task.restore(pl.concat(tables).sort(COPY, maintain_order=True))
        return table.select(name for name in table.columns if name in self._kept)


def is_counted(trials: Trials) -> bool:
    """Whether draws are counts. Trial rows stay rows, in order, so that learners can be fitted."""
    if trials.task.consequences:
        return False
    return isinstance(trials.task, ChoiceTask) and bool(trials.table.height < trials.n_obs.sum())


def _as_rows(batch: Batch, numbers: Array) -> pl.DataFrame:
    unit, row, outcome = np.nonzero(batch.counts.transpose(1, 2, 0))
    cells = batch.cells[batch.cell_index[unit, row]]
    if isinstance(batch.task, ChoiceTask):
        drawn = {batch.task.observed[0]: batch.arrays["outcomes"][outcome, 0, unit, row]}
    else:
        drawn = {name: batch.arrays[name][0, unit, row] for name in batch.task.observed}
    for name in batch.task.consequences or ():
        if name in batch.arrays:
            drawn[name] = batch.arrays[name][0, unit, row]
    drawn |= {"count": batch.counts[outcome, unit, row], COPY: numbers[unit].astype(np.int64)}
    return cells.with_columns(pl.Series(n, v, nan_to_null=True) for n, v in drawn.items())
