"""Cross-validation. Every model scores each trial once, with parameters fitted without it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.design import batches
from deciban.core.engine.fitting import optima
from deciban.core.engine.likelihood import log_probabilities
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.refitting import refit
from deciban.core.engine.seeds import unit_seeds
from deciban.core.results import Fitted
from deciban.core.settings import Settings
from deciban.core.trials import Trials

MAX_HYPERGEOMETRIC_TOTAL = 10**9
"""NumPy's multivariate hypergeometric sampler needs a smaller total."""

Split = tuple[Problem, Array]
"""A problem that weighs only the training trials, and the counts of those held out."""


def cross_validated(trials: Trials, fitted: Fitted, settings: Settings) -> pl.DataFrame:
    """The fits table with ``cv_loglik``, which is NULL where the fit or a fold's refit failed."""
    folds, candidate = settings.folds or 0, fitted.candidate
    seeds = unit_seeds(trials, settings.seed, "cross-validation", candidate.name)
    scores = np.full(len(trials.units), np.nan)
    for (problem,) in bind(trials, candidate).groups:
        places, total = problem.batch.units, np.zeros(len(problem))
        if candidate.model.needs_order:
            splits = _forward_splits(problem, folds)
        else:
            splits = _random_splits(problem, _folds(trials, folds, settings.seed))
        for training, held_out in splits:
            # Starting from the full fit would leak it into whatever the fold leaves undetermined.
            summit = refit(training, [], seeds[places])
            values = training.box.values(summit.z, training.everyone)
            logs = log_probabilities(training, training.everyone, values)
            total += np.where(held_out > 0, held_out * logs, 0).sum(axis=0).sum(axis=-1)
            total[np.isnan(summit.loglik) | ~training.counts.any(axis=(0, 2))] = np.nan
        scores[places] = np.where(optima(fitted, trials, problem)[0], total, np.nan)
    scored = pl.Series(scores, nan_to_null=True)
    return fitted.fits.with_columns(cv_loglik=pl.col("unit").replace_strict(trials.units, scored))


def _forward_splits(problem: Problem, folds: int) -> Iterator[Split]:
    """Each block of trials is predicted from those before it; the first, from all the others."""
    trials = problem.counts.sum(axis=0)
    block = (np.cumsum(trials, axis=-1) - 1) * folds // trials.sum(axis=-1, keepdims=True)
    for current in range(folds):
        # Only the weights change, so a learner still lives through every trial.
        training = Problem(problem.source, problem.candidate)
        training.counts = problem.counts * (block < current if current else block > 0)
        yield training, problem.counts * (block == current)


def _random_splits(problem: Problem, folds: list[Trials]) -> Iterator[Split]:
    units, source = problem.batch.units, problem.source
    for fold in folds:
        whole = next(
            b for b in batches(fold, problem.candidate.spec.columns) if units[0] in b.units
        )
        held_out = whole.take(np.searchsorted(whole.units, units))
        rest = {
            name: source.arrays[name] - held_out.arrays[name]
            for name in ("count", "counts")
            if name in source.arrays
        }
        yield Problem(source.with_arrays(rest), problem.candidate), held_out.counts


def _folds(trials: Trials, folds: int, seed: int) -> list[Trials]:
    """Equal random shares of each unit's trials, the same for every model. Empty rows are kept."""
    if ("folds", folds, seed) not in trials.cache:
        left = trials.table["count"].to_numpy().astype(np.int64)
        shares = np.zeros((folds, len(left)))
        for unit, own in enumerate(unit_seeds(trials, seed, "folds").tolist()):
            rng, rows = np.random.default_rng(own), slice(*trials.edges[unit : unit + 2])
            for fold in range(folds):
                drawn = _draw_fold(rng, left[rows], folds - fold)
                shares[fold, rows] = drawn
                left[rows] -= drawn
        trials.cache["folds", folds, seed] = [
            replace(trials, table=trials.table.with_columns(count=share), cache={})
            for share in shares
        ]
    return list(trials.cache["folds", folds, seed])


def _draw_fold(rng: np.random.Generator, counts: Array, remaining_folds: int) -> Array:
    """Draw one of ``remaining_folds`` equal shares of the trials, without replacement."""
    if counts.sum() < MAX_HYPERGEOMETRIC_TOTAL:
        return rng.multivariate_hypergeometric(counts, counts.sum() // remaining_folds)
    # Each trial is drawn independently. The fold's size then has a relative SD below 0.04%.
    return rng.binomial(counts, 1 / remaining_folds)
