"""Tests between models that are not nested."""

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.likelihood import log_probabilities, newton, scores
from deciban.core.engine.problem import bind
from deciban.core.engine.steps import covariance
from deciban.core.stats.bootstrap import (
    DEFAULT_REPLICATES,
    Resampler,
    moments,
    monte_carlo_test,
)
from deciban.core.stats.duel import Duel, Side
from deciban.core.stats.replicates import from_trials
from deciban.core.stats.significance import is_significant
from deciban.core.stats.tails import log_chi2_sf, log_two_sided, make_exact_p_columns

INDISTINGUISHABLE = "indistinguishable: the two models predict these data alike"
PLAINLY_APART = 30  # n·ω² per parameter, far beyond any chance value
SCORES = 2**22  # held at once
WORTH_POOLING = 2**18  # a unit's cells × slots²


def vuong(duel: Duel, units: Array) -> pl.DataFrame:
    """Vuong (1989): the variance test, then the z test with Schwarz's correction."""
    counts = duel.null.problem.counts[:, units]
    null, alt = (
        log_probabilities(s.problem, units, s.values[units]) for s in (duel.null, duel.alt)
    )
    difference = np.where(counts > 0, alt - null, 0)
    mean = _sum(counts * difference) / _sum(counts)
    spread = _sum(counts * (difference - mean[:, None]) ** 2)  # n·ω²
    log_p_overlap = np.where(spread > 1e-4, -np.inf, 0)
    size = duel.null.n_params[units] + duel.alt.n_params[units]
    close = np.flatnonzero((spread > 1e-4) & (spread < PLAINLY_APART * size))
    if len(close):
        room = max(1, SCORES // (counts[:, 0].size * (1 + size.max())))
        for some in np.split(close, range(room, len(close), room)):
            log_p_overlap[some] = _variance_test(duel, units[some], spread[some])
    noise = duel.null.loglik_se[units] ** 2 + duel.alt.loglik_se[units] ** 2
    variance, penalty = 4 * (spread + noise), duel.schwarz_penalty[units]
    lead = duel.statistic[units] - penalty
    log_p = np.fmax(log_two_sided(lead / np.sqrt(variance)), log_p_overlap)
    overlap = ~is_significant(np.exp(log_p_overlap))
    return duel.rows(
        units,
        log_p,
        method="vuong",
        message=pl.Series([None, INDISTINGUISHABLE]).gather(overlap.astype(np.intp)),
        favoured=_favoured(duel, lead > 0, is_significant(np.exp(log_p))),
        null_mean=penalty,
        null_variance=variance,
    )


def _sum(cells: Array) -> Array:
    total: Array = cells.sum(axis=0).sum(axis=-1)
    return total


def _variance_test(duel: Duel, units: Array, spread: Array) -> Array:
    """Where the models coincide, n·ω² is Σ λ²·χ²₁ over the eigenvalues of Vuong's W."""
    null, alt = (_scores_and_covariance(duel, side, units) for side in (duel.null, duel.alt))
    joint = np.concatenate([null[0], alt[0]], axis=1)
    products, split = joint @ joint.transpose(0, 2, 1), null[0].shape[1]
    w = np.concatenate([products[..., :split] @ null[1], -products[..., split:] @ alt[1]], axis=2)
    squared = w @ w
    first, second = np.trace(squared, axis1=1, axis2=2), np.einsum("mij,mji->m", squared, squared)
    # Satterthwaite's scaled χ², with the same mean and variance.
    log_p = log_chi2_sf(spread * first / second, first**2 / second)
    return np.where(first > 1e-9, np.nan_to_num(log_p, nan=0, neginf=-np.inf), -np.inf)


def _scores_and_covariance(duel: Duel, side: Side, units: Array) -> tuple[Array, Array]:
    problem, z = side.problem, side.position[units]
    if not problem.size:
        return np.zeros((len(units), 0, problem.counts[:, 0].size)), np.zeros((len(units), 0, 0))
    free = (z > problem.box.lower[units]) & (z < problem.box.upper[units]) & ~problem.box.integer
    # The ridge silences directions that the data do not determine.
    spread = covariance(_information(duel, side, units), free, ridge=1)
    return np.nan_to_num(scores(problem, units, z)), spread


def _information(duel: Duel, side: Side, units: Array) -> Array:
    """Observed. Beside a learner, a model of counts has a row per trial, but needs none here."""
    problem, z = side.problem, side.position[units]
    unpooled = problem.is_choice and "first" in problem.x and not problem.model.needs_order
    work = problem.counts[:, 0].size * problem.n_slots**2
    if not unpooled or problem.is_simulated or work < WORTH_POOLING:
        return newton(problem, units, z).information
    trials = duel.trials.select(duel.names.gather(units).to_list())
    rates = problem.box.values_and_rates(z, units)[1]
    information = np.zeros((len(units), problem.size, problem.size))
    for (pooled,) in bind(trials, problem.candidate).groups:
        rows, everyone = pooled.batch.units, pooled.everyone
        there = pooled.box.inside(side.values[units[rows]], everyone)
        # The two boxes need not have the same scale.
        own = pooled.box.values_and_rates(there, everyone)[1]
        scale = np.where(own != 0, rates[rows] / own, 0)
        information[rows] = newton(pooled, everyone, there).information
        information[rows] *= scale[:, :, None] * scale[:, None, :]
    return information


def _favoured(duel: Duel, alt_leads: Array, significant: Array) -> pl.Series:
    names = [None, duel.null.problem.candidate.name, duel.alt.problem.candidate.name]
    return pl.Series(names).gather(significant * (1 + alt_leads))


def cross_fitting(duel: Duel, units: Array, n: int | None) -> pl.DataFrame:
    """Each model in turn is the null, and is simulated. So a unit gets two rows."""
    if duel.simulation_failure:
        return duel.rows(units, method="cross-fitting", message=duel.simulation_failure)
    turns = (duel, duel.swapped())
    results = [
        monte_carlo_test(Resampler(turn, thorough=True).statistics, units, turn.statistic[units], n)
        for turn in turns
    ]
    null_rejected, alt_rejected = (is_significant(result["p_value"]) for result in results)
    favoured = _favoured(duel, null_rejected, null_rejected != alt_rejected)
    return pl.concat(
        turn.rows(units, method="cross-fitting", favoured=favoured, **result)
        for turn, result in zip(turns, results, strict=True)
    )


def paired(duel: Duel, units: Array, n: int | None) -> pl.DataFrame:
    """Resample trials and refit both: how often does the lead in BIC change sign?"""
    n = n or DEFAULT_REPLICATES
    drawn = Resampler(duel, draw=from_trials).statistics(units, n)
    penalty = duel.schwarz_penalty[units]
    lead = duel.statistic[units] - penalty
    reversals = (~((drawn - penalty[:, None]) * lead[:, None] > 1e-9)).sum(axis=1)
    tail = (reversals + 1) / (n + 1)
    p_value = np.minimum(2 * tail, 1)
    return duel.rows(
        units,
        method="paired-bootstrap",
        favoured=_favoured(duel, lead > 0, is_significant(p_value)),
        p_se=2 * np.sqrt(tail * (1 - tail) / n),
        **make_exact_p_columns(p_value),
        **moments(drawn) | {"null_mean": penalty},
    )
