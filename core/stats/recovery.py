"""Fit models to data simulated from each in turn: is the model found, and are its parameters?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.estimates import STEP
from deciban.core.engine.problem import Problem
from deciban.core.engine.reporting import Reported, report
from deciban.core.engine.sampling import replicate
from deciban.core.engine.search import space_filling
from deciban.core.results import USABLE, conform
from deciban.core.settings import Settings
from deciban.core.simulation import Sampler
from deciban.core.spec import Candidate
from deciban.core.stats.experiments import Advance, Batch, batches, blaming, summed, unreported
from deciban.core.stats.intervals import with_intervals
from deciban.core.stats.ranking import SAME_BIC

NEAR = 2.0  # in BIC
KEY = ("parameter", "level", "derived")
_NAMED: dict[str, Any] = {"parameter": pl.String, "level": pl.String, "derived": pl.Boolean}

RECOVERY = pl.Schema(
    {
        "model": pl.String,
        **_NAMED,
        "truth": pl.Float64,  # the mean over the design's units
        "bias": pl.Float64,  # this and rmse are over finite estimates
        "bias_se": pl.Float64,
        "median_bias": pl.Float64,  # infinite estimates count here
        "rmse": pl.Float64,
        "coverage": pl.Float64,  # of all simulated units: one without an interval is a miss
        "coverage_se": pl.Float64,
        "n": pl.Int64,
        "n_unbounded": pl.Int64,
        "n_missing": pl.Int64,
    }
)

CONFUSION = pl.Schema(
    {
        "true_model": pl.String,
        "model": pl.String,
        "won": pl.Float64,  # by BIC summed over a replicate's units; tied models share the win
        "won_se": pl.Float64,
        "within_2": pl.Float64,
        "tied": pl.Float64,  # how often its BIC is the true model's
        "won_in_units": pl.Float64,
        "n": pl.Int64,
        "n_failed": pl.Int64,  # units without a usable fit
        "message": pl.String,  # why, in one of them
    }
)


def recover(
    sampler: Sampler,
    candidates: Sequence[Candidate],
    replicates: int,
    settings: Settings,
    advance: Advance = unreported,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each replicate's estimates beside the truth, and the true model's row of confusions.

    ``candidates`` includes the true model.
    """
    n_units, name = len(sampler.trials.units), sampler.candidate.name
    truth, estimates, bic = true_values(sampler), [], []
    reasons: dict[str, str | None] = dict.fromkeys(candidate.name for candidate in candidates)
    for batch in batches(sampler, candidates, replicates * n_units, settings, advance):
        bic.append(batch.grid("bic"))
        for key, fitted in batch.fitted.items():
            lost = fitted.fits.filter(~pl.col("status").is_in(USABLE))["message"]
            reasons[key] = reasons[key] or next(iter(lost), None)
        estimates.append(_beside_truth(batch, sampler, truth, settings))
    return pl.concat(estimates), _confusion(np.hstack(bic), reasons, name, n_units)


def true_values(sampler: Sampler) -> pl.DataFrame:
    """``unit``, `KEY` and ``truth``. Quantities that depend on the responses have no true value."""
    tables = [pl.Schema({"unit": pl.String, **_NAMED, "truth": pl.Float64}).to_frame()]
    with blaming(sampler.candidate.name):
        for problem, values in sampler.parts:
            # Levels of equal value are reported as one, unless a second point parts them.
            nudge = STEP * (1 + space_filling(np.zeros(1, np.int64), problem.size, 1)[0])
            points = np.stack([values, values * (1 - nudge) + nudge * (values == 0)])
            unsteady = _unsteady(problem, points)
            for entry in report(problem, points):
                if not (entry.derived and entry.name in unsteady):
                    tables.append(_true_rows(entry, problem, sampler.trials.units))
    return pl.concat(tables)


def _unsteady(problem: Problem, points: Array) -> set[str]:
    """The quantities that differ between draws."""
    seen: dict[str, list[Array]] = {}
    for seed in range(3):
        drawn = replicate(problem, problem.everyone, points[0], problem.everyone * 3 + seed)
        for entry in report(Problem(drawn, problem.candidate, drop_unused=False), points):
            seen.setdefault(entry.name, [np.empty(0)] * 3)
            seen[entry.name][seed] = np.append(seen[entry.name][seed], entry.values[0])
    return {
        name
        for name, (first, *others) in seen.items()
        if any(len(o) != len(first) or not np.allclose(o, first, equal_nan=True) for o in others)
    }


def _true_rows(entry: Reported, problem: Problem, units: pl.Series) -> pl.DataFrame:
    kept = np.isfinite(entry.values[0])
    direct = entry.coefficient >= 0
    kept[direct] &= ~problem.box.held[entry.unit[direct], entry.coefficient[direct]]
    rows = pl.DataFrame({"unit": units.gather(problem.batch.units[entry.unit])})
    return rows.with_columns(
        parameter=pl.lit(entry.name),
        level=pl.lit(None, pl.String) if entry.level is None else entry.level,
        derived=entry.derived,
        truth=entry.values[0],
    ).filter(kept)


def _beside_truth(
    batch: Batch, sampler: Sampler, truth: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    fitted, units = batch.fitted[sampler.candidate.name], sampler.trials.units
    with blaming(fitted.candidate.name):
        found = with_intervals(batch.trials, fitted, settings)
    found = found.select(*KEY, "value", "se", "lower", "upper", copy="unit")
    replicate_of, unit = np.divmod(fitted.fits["unit"].cast(pl.Int64).to_numpy(), len(units))
    copies = fitted.fits.select(
        "model", "status", copy="unit", replicate=replicate_of + 1, unit=units.gather(unit)
    )
    return (
        copies.join(truth, "unit", maintain_order="left_right")
        .join(found, ["copy", *KEY], "left", nulls_equal=True, maintain_order="left")
        .select(
            "model", "replicate", "unit", *KEY, "truth", "value", "se", "lower", "upper", "status"
        )
    )


def summarised(estimates: pl.DataFrame) -> pl.DataFrame:
    value, truth = pl.col("value"), pl.col("truth")
    error, slack = value - truth, 1e-9 * (1 + truth.abs())
    finite = error.filter(value.is_finite())
    covered = truth.is_between(pl.col("lower") - slack, pl.col("upper") + slack)
    coverage = covered.fill_null(error.abs() <= slack).fill_null(False).mean()
    summary = estimates.group_by("model", *KEY, maintain_order=True).agg(
        truth=truth.mean(),
        bias=finite.mean(),
        bias_se=finite.std() / finite.len().sqrt(),
        median_bias=error.quantile(0.5, "nearest"),
        rmse=(finite**2).mean().sqrt(),
        coverage=coverage,
        coverage_se=(coverage * (1 - coverage) / pl.len()).sqrt(),
        n=pl.len(),
        n_unbounded=(pl.col("status") == "unbounded").sum(),
        n_missing=value.null_count(),
    )
    return conform(summary, RECOVERY)


def _confusion(bic: Array, reasons: dict[str, str | None], true: str, n_units: int) -> pl.DataFrame:
    names, totals = list(reasons), summed(bic, n_units)
    with np.errstate(invalid="ignore"):
        wins = _wins(totals)
        columns = {
            "true_model": true,
            "model": names,
            "won": wins.mean(axis=1),
            "won_se": wins.std(axis=1) / np.sqrt(wins.shape[1]),
            "within_2": (totals - totals.min(axis=0) <= NEAR).mean(axis=1),
            "tied": (np.abs(totals - totals[names.index(true)]) < SAME_BIC).mean(axis=1),
            "won_in_units": _wins(summed(bic, 1)).mean(axis=1),
            "n": wins.shape[1],
            "n_failed": np.isnan(bic).sum(axis=1),
            "message": list(reasons.values()),
        }
    return conform(columns, CONFUSION)


def _wins(scores: Array) -> Array:
    best = scores - scores.min(axis=0) < SAME_BIC
    shares: Array = best / np.maximum(best.sum(axis=0), 1)
    return shares
