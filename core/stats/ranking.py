"""Rank the models of one dataset, from its tables of fits and tests."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtri

from deciban.core.arrays import Array
from deciban.core.results import RANKINGS, SATURATED, USABLE
from deciban.core.settings import Settings
from deciban.core.stats.selection import select
from deciban.core.stats.significance import is_significant

CRITERIA = ("aic", "aicc", "bic")
SAME_BIC = 2e-3  # twice the distance within which the search counts two summits as one
NOISE = 2 * 1.96  # BIC differences within this many errors of the log-likelihood are ties
SHARED_ERROR = 0.2  # the share of a unit's simulation error that does not average out over units
ERROR_INFLATION = 2  # in variance, since each unit's error is itself estimated from few repeats
DECIBANS = 10 / math.log(10)
REJECTED = "the best of these models is itself rejected"


def rank(fits: pl.DataFrame, tests: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """One row for each model, best first by summed BIC."""
    if fits.is_empty():
        return RANKINGS.to_frame()
    (names, model), (units, unit) = _codes(fits["model"]), _codes(fits["unit"])
    statuses = fits["status"]
    usable = ((statuses == USABLE[0]) | (statuses == USABLE[1])).to_numpy()
    fitted = np.zeros((len(names), len(units)), bool)
    fitted[model, unit] = usable
    ranked, common = _comparable(fitted)

    def grid(column: str) -> Array:
        values = np.full(fitted.shape, np.nan)
        values[model, unit] = fits[column].to_numpy()
        return values[ranked].compress(common, axis=1)

    rows: list[dict[str, Any]] = []
    if len(ranked):
        adequate = _adequacy(tests)
        rows = _ranked_rows([names[index] for index in ranked], grid, settings)
        for row in rows:
            row["n_units_excluded"] = len(units) - row["n_units"]
            row["adequate"] = adequate.get(row["model"])
            if row["rank"] == 1 and row["adequate"] is False:
                row["message"] = "; ".join(filter(None, [REJECTED, row["message"]]))
    for index in sorted(set(range(len(names))) - set(ranked.tolist()), key=names.__getitem__):
        missed = fits.filter((model == index) & ~usable)
        reason = _why_unranked(missed, int(fitted[index].sum()), len(units))
        rows.append(
            {"model": names[index], "n_units": 0, "n_units_excluded": len(units), "message": reason}
        )
    return pl.from_dicts(rows, schema=RANKINGS)


def rank_units(fits: pl.DataFrame) -> pl.DataFrame:
    """Each usable fit's rank by BIC within its unit, and each criterion's delta and weight."""
    table = fits.filter(pl.col("status").is_in(USABLE))
    deltas = {f"delta_{c}": pl.col(c) - pl.col(c).min().over("unit") for c in CRITERIA}
    support = {c: (pl.col(f"delta_{c}") / -2).exp() for c in CRITERIA}
    error = pl.col("loglik_se").fill_null(0).pow(2)
    apart = pl.col("bic").diff() > SAME_BIC + NOISE * (error + error.shift()).sqrt()
    place = pl.when(apart.fill_null(True)).then(pl.int_range(1, pl.len() + 1)).forward_fill()
    return (
        table.with_columns(**deltas, rank=place.over("unit", order_by="bic"))
        .with_columns(**{f"{c}_weight": s / s.sum().over("unit") for c, s in support.items()})
        .select("unit", "model", "rank", *deltas, *(f"{c}_weight" for c in CRITERIA))
    )


def verdict(rankings: pl.DataFrame) -> str:
    """One sentence that says who won, by how much, and whether the winner fits."""
    ranked = rankings.filter(pl.col("rank").is_not_null()).sort("rank", maintain_order=True)
    if ranked.is_empty():
        return "No model could be fitted."
    best, others = ranked.filter(rank=1), ranked.filter(pl.col("rank") > 1)
    sentence = _listed(best["model"].to_list())
    if ranked.height == 1:
        sentence += " is the only model that was ranked"
    else:
        sentence += " is best by BIC" if best.height == 1 else " tie as best by BIC"
    n_units, n_excluded = best["n_units"][0], best["n_units_excluded"][0]
    if n_excluded:
        sentence += f" over {n_units:,} of {n_units + n_excluded:,} units"
    elif n_units > 1:
        sentence += f" over {n_units:,} units"
    if others.height:
        lead = others["delta_bic"][0]
        sentence += f", {'only ' * (lead < 2)}{lead:,.1f} ahead of {others['model'][0]}"
    if not best["adequate"].all():
        sentence += f", but {REJECTED}" if ranked.height > 1 else f", and {REJECTED}"
    return sentence + "."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _codes(column: pl.Series) -> tuple[list[str], Array]:
    """The distinct labels, sorted, and each row's index into them."""
    if len(column) < 500:  # Polars' overhead would be most of a small ranking's cost.
        labels = column.to_list()
        place = {label: index for index, label in enumerate(sorted(set(labels)))}
        return list(place), np.array([place[label] for label in labels])
    distinct = column.unique().sort()
    return distinct.to_list(), column.cast(pl.Enum(distinct)).to_physical().to_numpy()


def _comparable(fitted: Array) -> tuple[Array, Array]:
    """The models to rank, and the units that all of them fitted.

    A model is left out if it would cut those to under half of what the most complete one covers.
    """
    coverage = fitted.sum(axis=1)
    common, ranked = np.ones(fitted.shape[1], bool), []
    for index in np.argsort(-coverage, kind="stable").tolist():
        shared = common & fitted[index]
        if coverage[index] and 2 * shared.sum() >= coverage.max():
            common = shared
            ranked.append(index)
    return np.array(sorted(ranked), np.intp), common


def _ranked_rows(
    names: list[str], grid: Callable[[str], Array], settings: Settings
) -> list[dict[str, Any]]:
    bic, noise = grid("bic"), grid("loglik_se") ** 2
    noise[np.isnan(noise)] = 0
    n_models, n_units = bic.shape
    columns = {c: grid(c).sum(axis=1) for c in ("loglik", "n_params", "aic", "aicc")}
    # A response that only its own fold holds is impossible for every model, and so decides nothing.
    held_out = grid("cv_loglik")
    telling = ~np.isneginf(held_out).all(axis=0)
    columns["cv_loglik"] = (held_out[:, telling] if telling.any() else held_out).sum(axis=1)
    columns["bic"] = total = bic.sum(axis=1)
    order = np.argsort(total, kind="stable").tolist()
    twin, place, notes = _ties(names, order, bic, noise, columns["n_params"])
    prior = np.array([settings.priors.get(name, 1.0) for name in names])
    prior /= prior.sum()

    columns["delta_bic"] = total[twin] - total.min()
    for criterion in CRITERIA:
        support = np.exp((columns[criterion].min() - columns[criterion][twin]) / 2)
        columns[f"{criterion}_weight"] = support / support.sum()
    columns["n_units_won"] = (bic[twin] <= bic.min(axis=0) + SAME_BIC).sum(axis=1)
    belief = np.log(prior) - columns["delta_bic"] / 2
    columns["posterior"] = np.exp(belief - np.logaddexp.reduce(belief))
    if n_models > 1:
        rest = np.logaddexp.reduce(np.where(np.eye(n_models, dtype=bool), -np.inf, belief), axis=1)
        columns["posterior_decibans"] = DECIBANS * (belief - rest)
        if n_units > 1:
            columns |= select(bic[twin] / -2, prior, twin)._asdict()

    lists = {name: values.tolist() for name, values in columns.items()}
    return [
        {name: None if math.isnan(values[i]) else values[i] for name, values in lists.items()}
        | {"model": names[i], "rank": place[i], "n_units": n_units, "message": notes.get(i)}
        | {"n_params": int(columns["n_params"][i])}
        for i in sorted(order, key=lambda i: (place[i], names[i]))
    ]


def _ties(
    names: list[str], order: list[int], bic: Array, noise: Array, n_params: Array
) -> tuple[Array, dict[int, int], dict[int, str]]:
    """For each model, the first that scores the same in every unit, its rank, and any note.

    ``noise`` holds the squared Monte Carlo errors of the log-likelihoods, like ``bic`` of shape
    (models, units). Scores that differ by no more than that count as the same.
    """
    total, twin = bic.sum(axis=1), np.arange(len(names))
    groups: list[list[int]] = []
    for index in order:
        for group in groups:
            head = group[0]
            gap = total[index] - total[head]
            if gap <= SAME_BIC * bic.shape[1] and np.abs(bic[index] - bic[head]).max() <= SAME_BIC:
                twin[index] = head
            variance = noise[index] + noise[head]
            is_within_error = gap < NOISE * _combine_errors(variance)
            if is_within_error and n_params[index] == n_params[head]:
                # Each unit's difference, not only their sum, must look like simulation error.
                z_squared = (bic[index] - bic[head]) ** 2 / (4 * variance + SAME_BIC**2)
                if z_squared.sum() < chdtri(len(z_squared), 0.001) * ERROR_INFLATION:
                    twin[index] = head
            if twin[index] == head or is_within_error:
                group.append(index)
                break
        else:
            groups.append([index])
    place: dict[int, int] = {}
    notes = {}
    for group in groups:
        place |= dict.fromkeys(group, len(place) + 1)
        exact = (twin[group] == group[0]).all() and not noise[group].any()
        why = "these data cannot tell them apart" if exact else "within the simulation error"
        for index in group * (len(group) > 1):
            others = sorted(names[other] for other in group if other != index)
            notes[index] = f"tied with {_listed(others)}: {why}"
    return twin, place, notes


def _combine_errors(variances: Array) -> float:
    """The error of a sum over units, whose errors share a little residual bias."""
    return math.sqrt(variances.sum() + (SHARED_ERROR * np.sqrt(variances).sum()) ** 2)


def _adequacy(tests: pl.DataFrame) -> dict[str, bool]:
    """Whether each model passed its absolute check: the group's, or that of its only unit."""
    if tests.is_empty():
        return {}
    checks = tests.select("null_model", "unit", "p_value").filter(tests["alt_model"] == SATURATED)
    deciding = checks.filter(checks["unit"].is_null() | checks["null_model"].is_unique())
    return {model: not is_significant(p) for model, _, p in deciding.rows() if p is not None}


def _why_unranked(missed: pl.DataFrame, n_fitted: int, n_units: int) -> str:
    reason = "it was not run on the rest"
    if missed.height:
        commonest = missed.group_by("status", "message").len().sort("len", "status", "message")
        status, message, _ = commonest.row(-1)
        reason = message or status.replace("_", " ")
    if not n_fitted:
        return reason
    return f"fitted {n_fitted:,} of {n_units:,} units, too few in common with the others: {reason}"
