"""The density of continuous observations, from simulated ones."""

from collections.abc import Sequence

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.simulated.draws import Designs
from deciban.core.engine.simulated.quantile_density import (
    MIN_SAMPLE_SIZE,
    choose_levels,
    estimate_log_density,
)
from deciban.core.task import Task

EFFORT = 64  # times the usual draws, for the log-likelihood that is reported
REPEATS = 8
LARGEST_PART = 1_000_000
DISCRETE = ("binary", "label", "count")


def continuous_columns(task: Task) -> list[str]:
    roles = task.all_roles
    return [n for n in task.observed if n not in roles or roles[n].kind not in DISCRETE]


def log_density(designs: Designs, column: str, effort: float, rng: np.random.Generator) -> Array:
    """For each row. The observed columns other than ``column`` are discrete."""
    return _at_rows(designs, column, designs.draw(designs.draws_each(effort), rng), {})[0]


def loglik(designs: Designs, column: str, rng: np.random.Generator) -> tuple[float, float]:
    """An estimate from one large sample, corrected for bias, and its standard error.

    The logarithm of a noisy density is too low on average. At fixed quantile levels that bias is
    inversely proportional to the sample size, so the parts of the sample reveal it (Quenouille's
    jackknife).
    """
    drawn = designs.draw(REPEATS * min(designs.draws_each(EFFORT / REPEATS), LARGEST_PART), rng)
    real = designs.count > 0
    levels: dict[int, Array] = {}
    logs, possible = _at_rows(designs, column, drawn, levels, REPEATS)
    if not possible[real].all():
        return -np.inf, np.nan
    estimate = designs.count[real] @ logs[real]
    parts = [
        designs.count[real] @ _at_rows(designs, column, part, levels)[0][real]
        for part in np.split(drawn, REPEATS, axis=1)
    ]
    correction = (estimate - np.mean(parts)) / (REPEATS - 1)
    return estimate + correction, float(np.std(parts, ddof=1) / np.sqrt(REPEATS))


def _at_rows(
    designs: Designs, column: str, drawn: Array, levels: dict[int, Array], part_count: int = 1
) -> tuple[Array, Array]:
    """Log densities, and whether enough draws shared each row's discrete values.

    ``levels`` holds the knots' quantile levels for each group of rows. Missing ones are added.
    """
    names: Sequence[str] = designs.observed
    shape, n = designs.of_row.shape, drawn.shape[1]
    seen = np.stack([np.broadcast_to(designs.x[name].ravel(), shape) for name in names])
    place = names.index(column)
    discrete = [index for index in range(len(names)) if index != place]
    keys = np.nan_to_num(np.vstack([designs.of_row, seen[discrete], np.isnan(seen[place])]), nan=-1)
    order = np.lexsort(keys)
    breaks = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    logs, possible = np.empty(shape), np.ones(shape, bool)
    for group, rows in enumerate(np.split(order, breaks)):
        sample = drawn[:, :, designs.of_row[rows[0]]]
        alike = np.ones(n, bool)
        for index in discrete:
            value = seen[index, rows[0]]
            alike &= np.isnan(sample[index]) if np.isnan(value) else sample[index] == value
        finite = np.isfinite(sample[place])
        if np.isnan(seen[place, rows[0]]):  # a trial that is scored for having no response
            hits = (alike & ~finite).sum()
            logs[rows], possible[rows] = np.log((hits + 0.5) / n), hits > 0
            continue
        values = sample[place][alike & finite]
        share = np.log((len(values) + 0.5) / (n + 0.5))
        if len(values) < MIN_SAMPLE_SIZE:
            # The other draws lend their shape, so that a search can find its way back.
            values, possible[rows] = sample[place][finite], False
        if len(values) < MIN_SAMPLE_SIZE:
            logs[rows] = -np.inf
            continue
        values = np.sort(values)
        if group not in levels:
            levels[group] = choose_levels(values, part_count)
        logs[rows] = share + estimate_log_density(values, levels[group], seen[place, rows])
    return logs, possible
