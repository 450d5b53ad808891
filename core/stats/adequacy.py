"""The absolute check of each fit: could this model have produced these data at all?"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.consequences import explain_simulation_failure
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.seeds import unit_seeds
from deciban.core.results import SATURATED, TESTS, Fitted, conform
from deciban.core.rows import take
from deciban.core.settings import Settings
from deciban.core.stats.bootstrap import monte_carlo_test
from deciban.core.stats.deviance import Deviance
from deciban.core.stats.duel import Side
from deciban.core.stats.replicates import replicates
from deciban.core.stats.residuals import grouped_choices, transformed_densities
from deciban.core.stats.tails import decibans, log_chi2_sf, p_columns
from deciban.core.task import ChoiceTask
from deciban.core.trials import Trials

FEW_TRIALS = 3  # G² has little power if most trials lie in cells no larger than this

SATURATING = "the model has as many parameters as the data have free cells"
TOO_FEW = "the data are too few, or too one-sided, for a check of fit"
UNSIMULATED = "the counts are sparse or an estimate is on a bound, and nothing was simulated"
NOISY = "the null distribution is widened by the simulation error of the likelihood"
GROUPED = "a score test on groups of like trials, as G² needs trials that repeat"
TRANSFORM = "a smooth test of the probability-integral transform"
CONSERVATIVE = f"{TRANSFORM}; conservative, as it is not simulated"

Check = Callable[[Problem, Array, Array, Array], Array]
Rows = tuple[Array, dict[str, Any]]


def adequacy(trials: Trials, fitted: Fitted, settings: Settings) -> pl.DataFrame:
    """A row of the tests table for each usable fit, against the model ``saturated``."""
    name = fitted.candidate.name
    # Models that predict alike share their luck, so that a tie is not broken by chance.
    seeds = unit_seeds(trials, settings.seed, "adequacy")
    tables, order = [], []
    for (problem,) in bind(
        trials, fitted.candidate, pooled=isinstance(trials.task, ChoiceTask)
    ).groups:
        side, places = Side.of(fitted, trials, problem), problem.batch.units
        for units, columns in _checks(side, seeds[places], settings):
            tables.append(adequacy_rows(take(trials.units, places[units]), name, **columns))
            order.append(places[units])
    if len(tables) < 2:
        return tables[0] if tables else TESTS.to_frame()
    return pl.concat(tables)[np.argsort(np.concatenate(order))]


def adequacy_rows(units: pl.Series, model: str, **columns: Any) -> pl.DataFrame:
    if "log_p" in columns:
        columns |= p_columns(columns.pop("log_p"))
    columns |= {"null_model": model, "alt_model": SATURATED, "n_units": 1}
    return conform({"unit": units, **columns}, TESTS)


def _always_simulates(settings: Settings) -> bool:
    return settings.adequacy == "simulated" and settings.bootstrap != 0


def _checks(side: Side, seeds: Array, settings: Settings) -> Iterator[Rows]:
    problem = side.problem
    if not problem.is_choice:
        message = TRANSFORM if _always_simulates(settings) else CONSERVATIVE
        yield from _residual_rows(
            side, seeds, side.usable, transformed_densities, message, settings
        )
        return
    trials = problem.counts.sum(axis=0)
    scattered = 2 * (trials * (trials <= FEW_TRIALS)).sum(axis=-1) > trials.sum(axis=-1)
    yield from _residual_rows(
        side, seeds, side.usable & scattered, grouped_choices, GROUPED, settings
    )
    if (side.usable & ~scattered).any():
        yield from _deviance_rows(Deviance(side, seeds), side.usable & ~scattered, settings)


def _deviance_rows(deviance: Deviance, chosen: Array, settings: Settings) -> Iterator[Rows]:
    statistic, irregular = deviance.statistic, deviance.irregular
    untestable = (deviance.df == 0) & ((statistic < 0.01) | ~deviance.pinned.any(axis=1))
    simulated = (irregular & (settings.bootstrap != 0)) | _always_simulates(settings)
    approximation = UNSIMULATED
    if deviance.side.problem.is_simulated:
        simulated[:], approximation = False, NOISY
    kind = np.select([untestable, simulated, irregular], [0, 1, 2], 3)
    for case in np.unique(kind[chosen]).tolist():
        units = np.flatnonzero(chosen & (kind == case))
        columns: dict[str, Any] = {
            "method": ("chi2", "bootstrap", "chi2-approximate", "chi2")[case],
            "message": (SATURATING, None, approximation, None)[case],
            "statistic": statistic[units],
            "df": deviance.df[units],
            "decibans": decibans(statistic[units]),
        }
        if case == 1:
            columns |= deviance.simulated(units)
        elif case:
            columns |= deviance.asymptotic(units)
        yield units, columns


def _residual_rows(
    side: Side, seeds: Array, chosen: Array, check: Check, message: str, settings: Settings
) -> Iterator[Rows]:
    def simulated(units: Array, n: int, start: int) -> Array:
        result = np.empty((len(units), n))
        for block in replicates(side, seeds, units, n, start):
            problem, values, sound = block.refitted()
            found, good = np.full(len(sound), np.nan), np.flatnonzero(sound)
            if len(good):
                found[good] = check(problem, good, values[good], block.seeds[good])[:, 0]
            block.store(result, found)
        return result

    units = np.flatnonzero(chosen)
    if not len(units):
        return
    statistic, df = check(side.problem, units, side.values[units], seeds[units]).T
    if not df.all():
        yield units[df == 0], {"method": "chi2", "statistic": 0.0, "df": 0, "message": TOO_FEW}
    if not df.any():
        return
    units, statistic, df = units[df > 0], statistic[df > 0], df[df > 0]
    columns: dict[str, Any] = {"statistic": statistic, "df": df, "message": message}
    failure = explain_simulation_failure(side.problem) if _always_simulates(settings) else None
    if failure:
        columns["message"] = f"{message}; {failure}"
    if _always_simulates(settings) and not failure:
        result = monte_carlo_test(simulated, units, statistic, None)
        yield units, columns | {"method": "bootstrap", **result}
    else:
        method = "chi2" if side.problem.is_choice else "chi2-approximate"
        yield units, columns | {"method": method, "log_p": log_chi2_sf(statistic, df)}
