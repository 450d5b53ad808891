"""Likelihood-ratio tests between nested models, each by the method that its null calls for."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.likelihood import predictions, scoring
from deciban.core.engine.nesting import Nesting, Route, embed
from deciban.core.engine.steps import covariance
from deciban.core.settings import Settings
from deciban.core.stats.bootstrap import Resampler, moments, monte_carlo_test
from deciban.core.stats.boundary import chi_bar, chi_bar_weights
from deciban.core.stats.duel import Duel
from deciban.core.stats.tails import log_chi2_sf

GROUP_REPLICATES = 8
EVENTS_PER_PARAMETER = 10  # with fewer unexpected responses than this, counts are sparse
ROUNDING = 5e-3  # how far below its null a fit that ends on a supremum may stop

EQUIVALENT = "this design cannot tell the two models apart"
NEEDS_BOOTSTRAP = (
    "the null removes a mixture component or a parameter, so no chi-squared law applies; "
    "--bootstrap N will supply a p-value"
)
SPARSE = "the counts are sparse; --bootstrap N will supply a calibrated p-value"
OUTSCORED = "the larger model scored below the smaller; raise --effort"


def nested_tests(
    duel: Duel, units: Array, nesting: Nesting, path: Route, settings: Settings
) -> Iterator[pl.DataFrame]:
    """``nesting`` has an entry for each unit of the duel, and holds in ``units``."""
    noise = 2 * np.hypot(duel.null.loglik_se, duel.alt.loglik_se)  # Monte Carlo error
    outscored = duel.statistic < -ROUNDING - 3 * noise
    statistic = np.where(duel.statistic > 1e-6, duel.statistic, 0)
    estimated = duel.alt.n_params - duel.null.n_params
    df = np.where((estimated > 0) & ~nesting.irregular, estimated, nesting.df)
    cheap = settings.bootstrap is None and duel.null.is_cheap and duel.alt.is_cheap
    can_simulate = (cheap or bool(settings.bootstrap)) and not duel.simulation_failure
    sparse = _is_sparse(duel)
    waiting = np.isin(duel.null.problem.everyone, units)

    def take(mask: Array) -> Iterator[Array]:
        chosen = np.flatnonzero(waiting & mask)
        waiting[chosen] = False
        if len(chosen):
            yield chosen

    def rows(some: Array, **columns: Any) -> pl.DataFrame:
        return duel.rows(some, **{"statistic": statistic[some], "df": df[some], **columns})

    for some in take(outscored):
        yield rows(some, statistic=np.full(len(some), np.nan), message=OUTSCORED)
    for some in take((nesting.df <= 0) & (statistic < ROUNDING + 3 * noise)):
        yield rows(some, df=0, method="chi2", message=EQUIVALENT)
    irregular = nesting.irregular | (nesting.df <= 0)
    if can_simulate:
        for thorough, mask in ((True, irregular), (False, sparse | bool(settings.bootstrap))):
            for some in take(mask):
                draw = Resampler(duel, path, thorough).statistics
                result = monte_carlo_test(draw, some, statistic[some], settings.bootstrap)
                yield rows(some, method="bootstrap", **result)
    for some in take(irregular):
        yield rows(some, method="bootstrap", message=duel.simulation_failure or NEEDS_BOOTSTRAP)

    bounded, assured = nesting.on_bound.any(axis=1), np.maximum(statistic - 2 * noise, 0)
    for method, suited in {
        "chi2-approximate": sparse,
        "chi-bar2": bounded,
        "chi2": waiting,
    }.items():
        for some in take(np.asarray(suited)):
            result = _asymptotic(duel, some, assured[some], df[some], nesting, path)
            if cheap:
                result |= moments(Resampler(duel, path).statistics(some, GROUP_REPLICATES))
            message = SPARSE if method == "chi2-approximate" else None
            if message or settings.bootstrap:
                message = duel.simulation_failure or message
            yield rows(some, method=method, message=message, **result)


def _is_sparse(duel: Duel) -> Array:
    problem = duel.null.problem
    trials = problem.counts.sum(axis=0)
    if problem.is_choice:
        likeliest = predictions(problem, problem.everyone, duel.null.values).max(axis=0)
        trials = trials * (1 - likeliest)
    sparse: Array = trials.sum(axis=-1) < EVENTS_PER_PARAMETER * duel.alt.n_params
    return sparse


def _asymptotic(
    duel: Duel, units: Array, statistic: Array, df: Array, nesting: Nesting, path: Route
) -> dict[str, Array]:
    log_p, mean, variance = log_chi2_sf(statistic, df), df.astype(float), 2.0 * df
    bounded = np.flatnonzero(nesting.on_bound[units].any(axis=1))
    if len(bounded):
        large, members = duel.alt.problem, units[bounded]
        z = embed(duel.null.problem, duel.null.values, large, path)[members]
        spread = covariance(scoring(large, members, z).information, ~large.box.held[members])
        inward = np.where(z > 0.5, -1, 1)
        spread *= inward[:, :, None] * inward[:, None, :]
        for row, unit, matrix in zip(bounded, members, spread, strict=True):
            on = nesting.on_bound[unit] & ~large.box.held[unit]
            if on.any():
                weights = chi_bar_weights(matrix[np.ix_(on, on)])
                log_p[row], mean[row], variance[row] = chi_bar(statistic[row], df[row], weights)
    return {"log_p": log_p, "null_mean": mean, "null_variance": variance}
