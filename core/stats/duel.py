"""Two fitted models on the same rows: what every pairwise test starts from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.consequences import explain_simulation_failure
from deciban.core.engine.fitting import optima, rows_for
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.seeds import unit_seeds
from deciban.core.results import TESTS, Fitted, conform
from deciban.core.rows import take
from deciban.core.stats.tails import decibans, p_columns
from deciban.core.trials import Trials

CHEAP = 800  # cells × evaluations for a gradient, up to which simulating is the default


@dataclass(frozen=True)
class Side:
    """One model's part. Arrays have an entry for each unit of the problem."""

    problem: Problem
    usable: Array
    values: Array
    loglik: Array
    loglik_se: Array
    n_params: Array
    unanimous: Array
    """Whether every start reached the optimum, so that one start is enough for a refit."""

    @classmethod
    def of(cls, fitted: Fitted, trials: Trials, problem: Problem) -> "Side":
        usable, values = optima(fitted, trials, problem)
        rows = rows_for(fitted, trials, problem)
        return cls(
            problem,
            usable,
            values,
            fitted.numbers("loglik", rows),
            fitted.numbers("loglik_se", rows, 0),
            fitted.numbers("n_params", rows, 0).astype(np.int64),
            fitted.numbers("n_starts", rows) == fitted.numbers("n_starts_at_best", rows),
        )

    @property
    def position(self) -> Array:
        return self.problem.box.inside(self.values, self.problem.everyone)

    @property
    def is_cheap(self) -> bool:
        problem = self.problem
        counted = problem.is_choice and not problem.model.needs_order and not self.loglik_se.any()
        counted = counted and not problem.batch.task.consequences
        return counted and problem.counts[:, 0].size * (problem.n_slots + 1) <= CHEAP


@dataclass(frozen=True)
class Duel:
    null: Side
    alt: Side
    names: pl.Series
    seeds: Array
    trials: Trials

    @property
    def usable(self) -> Array:
        both: Array = self.null.usable & self.alt.usable
        return both

    @property
    def statistic(self) -> Array:
        twice: Array = 2 * (self.alt.loglik - self.null.loglik)
        return twice

    @property
    def schwarz_penalty(self) -> Array:
        n_obs = self.null.problem.counts.sum(axis=(0, 2))
        penalty: Array = (self.alt.n_params - self.null.n_params) * np.log(n_obs)
        return penalty

    @cached_property
    def simulation_failure(self) -> str | None:
        """Why no replicates can be drawn, if they cannot."""
        return explain_simulation_failure(self.null.problem, self.alt.problem)

    def swapped(self) -> "Duel":
        return Duel(self.alt, self.null, self.names, self.seeds, self.trials)

    def rows(self, units: Array, log_p: Array | None = None, **columns: Any) -> pl.DataFrame:
        """Rows of the tests table. A column may be one value for all."""
        statistic = columns.get("statistic", self.statistic[units])
        columns = {
            "null_model": self.null.problem.candidate.name,
            "alt_model": self.alt.problem.candidate.name,
            "statistic": statistic,
            "decibans": decibans(statistic),
            "n_units": 1,
            **({} if log_p is None else p_columns(log_p)),
            **columns,
        }
        return conform({"unit": take(self.names, units), **columns}, TESTS)


def duels(trials: Trials, null: Fitted, alt: Fitted, seed: int, pooled: bool) -> Iterator[Duel]:
    seeds = unit_seeds(trials, seed, *sorted([null.candidate.name, alt.candidate.name]))
    for small, large in bind(trials, null.candidate, alt.candidate, pooled=pooled).groups:
        units = small.batch.units
        sides = Side.of(null, trials, small), Side.of(alt, trials, large)
        yield Duel(*sides, take(trials.units, units), seeds[units], trials)
