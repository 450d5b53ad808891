"""Checks of fit for trials that do not repeat: residuals, summed over groups of like trials.

Each check gives a statistic and its degrees of freedom for each of some units of a problem.
"""

import copy
from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import legvander

from deciban.core.arrays import Array, Values
from deciban.core.engine.consequences import BOOKKEEPING_COLUMNS, get_consequences
from deciban.core.engine.likelihood import predictions, scores
from deciban.core.engine.problem import Problem
from deciban.core.engine.scan import with_states
from deciban.core.errors import ModelError
from deciban.core.model import DensityModel
from deciban.core.stats.replicates import pinned
from deciban.core.task import DensityTask

MOST_CELLS, MOST_COLUMNS, BINS_PER_COLUMN, PREDICTION_BINS = 12, 6, 4, 8
GROUP_VARIANCE = 5  # of a group's count of responses, for it to be near enough normal
GROUP_TRIALS = 20
LEAST_VARIANCE = 1.5  # a contrast with less is too lumpy for χ², and is left out
DRAWS = 15  # for each trial, among which its observation is ranked
JACOBIAN_ROOM = 2**23
RIDGE = 1e-3  # information that is assumed everywhere, so that a flat direction explains nothing


def grouped_choices(problem: Problem, units: Array, values: Array, seeds: Array) -> Array:
    """(units, 2). A score test of each group's excess of responses, allowing for the fit."""
    z = problem.box.inside(values, units)
    free = ~pinned(problem, units, z)
    chances = predictions(problem, units, values).clip(0, 1)
    # Scores weighted by the expected counts are the Jacobian of Pearson's residuals.
    typical = copy.copy(problem)
    typical.counts = np.zeros(problem.counts.shape)
    typical.counts[:, units] = problem.counts[:, units].sum(axis=0) * chances
    result, consequences = np.empty((len(units), 2)), get_consequences(problem)
    step = max(1, JACOBIAN_ROOM // (chances[:, 0].size * max(problem.size, 1)))
    for start in range(0, len(units), step):
        part = slice(start, start + step)
        jacobians = np.empty((len(units[part]), 0, chances[:, 0].size))
        if problem.size:
            jacobians = np.nan_to_num(scores(typical, units[part], z[part]), posinf=0, neginf=0)
        for i, jacobian in enumerate(jacobians, start):
            design = _design(problem, units[i], consequences)
            result[i] = _score_test(
                problem.counts[:, units[i]], design, chances[:, i], jacobian[free[i]]
            )
    return result


def _score_test(
    counts: Array, columns: Sequence[Array], chances: Array, jacobian: Array
) -> tuple[float, int]:
    trials, likeliest = counts.sum(axis=0), chances.max(axis=0)
    root, variance = np.sqrt(trials * chances), trials * likeliest * (1 - likeliest)
    weight, place = variance / GROUP_VARIANCE, np.arange(len(chances))[:, None]
    by_prediction = _bins((place * chances).sum(axis=0).round(9), weight, PREDICTION_BINS)
    groups = np.concatenate([by_prediction, _groups(columns, weight)])
    contrasts = []
    # Where the response fell and, of more than two, how probable it was.
    for score in (place, chances)[: 1 + (len(chances) > 2)]:
        centred = (score - (score * chances).sum(axis=0)) * root
        centred *= np.sqrt(variance.sum() / max((centred**2).sum(), 1e-12))
        contrasts.append((groups[:, None] * centred).reshape(len(groups), -1))
    design = np.concatenate(contrasts)
    information = jacobian @ jacobian.T
    information += np.diag(RIDGE + 1e-11 * information.diagonal())
    design -= np.linalg.solve(information, jacobian @ design.T).T @ jacobian
    pearson = np.where(root > 0, counts / root - root, 0).ravel()
    return _quadratic(design @ pearson, design @ design.T)


def transformed_densities(problem: Problem, units: Array, values: Array, seeds: Array) -> Array:
    """(units, 2). Neyman's smooth test of the probability-integral transform.

    It ignores that the parameters were fitted, and so is conservative.
    """
    rows = zip(units.tolist(), values, seeds.tolist(), strict=True)
    consequences = get_consequences(problem)
    return np.array(
        [
            _smooth_test(problem, unit, _summaries(problem, unit, at, seed), consequences)
            for unit, at, seed in rows
        ]
    ).reshape(-1, 2)


def _summaries(problem: Problem, unit: int, values: Array, seed: int) -> Array:
    """(1 + draws, rows): the observations, then draws for the same trials after the same past."""
    model, task = problem.model, problem.batch.task
    if not isinstance(model, DensityModel) or not isinstance(task, DensityTask):
        raise ModelError(f"{model.name} must subclass DensityModel, and its task DensityTask")
    p, x = problem.arguments(values[np.newaxis], np.array([unit]))
    x, shape = with_states(model, p, x), (1, DRAWS, problem.batch.n_rows)

    def widened(arrays: Values) -> Values:
        return arrays.view(lambda array: np.broadcast_to(array, array.shape[:-3] + shape))

    drawn = model.sample(widened(p), widened(x), np.random.default_rng(seed))
    simulated = x.replace(**{name: np.asarray(drawn[name], float) for name in task.observed})
    both = task.summary(x)[0], task.summary(widened(simulated))[0]
    return np.concatenate(both)


def _smooth_test(
    problem: Problem, unit: int, summaries: Array, consequences: Sequence[str]
) -> tuple[float, int]:
    """Under the model, observations and draws in one cell of the design are exchangeable."""
    real = problem.x.count[0, unit] > 0
    design = [column[real] for column in _design(problem, unit, consequences)]
    n = int(real.sum())
    alone = problem.model.needs_order or any(column.ndim > 1 for column in design)
    cell = np.arange(n) if alone else _cells(design, n)
    order = np.unique(summaries[:, real], return_inverse=True)[1]
    keys, item, ties = np.unique(cell * order.size + order, return_inverse=True, return_counts=True)
    home, size = keys // order.size, np.bincount(cell) * (DRAWS + 1)
    rank = np.cumsum(ties) - ties / 2 - (np.cumsum(size) - size)[home]

    degrees = np.arange(1, 1 + (6 if n >= 100 else 4 if n >= 30 else 2))
    shapes = legvander(2 * rank / size[home] - 1, degrees[-1]).T[1:]
    shapes *= np.sqrt(2 * degrees + 1)[:, None]
    shapes -= np.stack([np.bincount(home, shape * ties) / size for shape in shapes])[:, home]
    # All trials are tested for shape, and each group for location and spread.
    groups = _groups(design, np.full(n, 1 / GROUP_TRIALS))
    # A parameter can put one observation at its median, which is no sign of too little spread.
    excused = np.sqrt(5) / 2 * problem.size * groups.mean(axis=1)
    groups = groups[:, np.unique(cell, return_index=True)[1][home]]
    contrasts = np.concatenate([shapes[2:], groups * shapes[0], groups * shapes[1]])
    share = ties * (size / (size - 1))[home] * DRAWS / (DRAWS + 1) ** 2
    sums = contrasts @ np.bincount(item[0], minlength=len(keys))
    sums[-len(groups) :] += (-sums[-len(groups) :]).clip(0, excused)
    return _quadratic(sums, (contrasts * share) @ contrasts.T)


def _quadratic(sums: Array, covariance: Array) -> tuple[float, int]:
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > LEAST_VARIANCE
    return float(((sums @ axes[:, kept]) ** 2 / variances[kept]).sum()), int(kept.sum())


def _design(problem: Problem, unit: int, consequences: Sequence[str]) -> list[Array]:
    """The columns that precede the response and differ by row: (rows,), or (rows, elements)."""
    ignored = {*problem.batch.task.observed, *consequences, *BOOKKEEPING_COLUMNS}
    arrays = problem.source.arrays
    columns = [arrays[name][..., 0, unit, :].T for name in arrays if name not in ignored]
    return [c for c in map(np.nan_to_num, columns) if (c != c[0]).any()]


def _cells(columns: Sequence[Array], n_rows: int) -> Array:
    codes = np.zeros(n_rows, np.intp)
    for column in columns:
        levels = np.unique(column, return_inverse=True)[1]
        codes = np.unique(codes * n_rows + levels, return_inverse=True)[1]
    return codes


def _groups(design: Sequence[Array], weight: Array) -> Array:
    """(groups, rows): the design's cells if they are few, else ranges of each of its columns."""
    columns = [column for column in design if column.ndim == 1]
    cells = _cells(columns, len(weight))
    if cells.max() < MOST_CELLS:
        return _bins(cells, weight, MOST_CELLS)
    return np.concatenate([_bins(c, weight, BINS_PER_COLUMN) for c in columns[:MOST_COLUMNS]])


def _bins(values: Array, weight: Array, most: int) -> Array:
    """(bins, rows): ranges of the values with about equal weight, of at least 1 on average."""
    level = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(level, weight)
    if len(mass) > most or mass.min() < 1:
        middle = (np.cumsum(mass) - mass / 2) / max(mass.sum(), 1e-12)
        n_bins = int(np.clip(mass.sum(), 1, most))
        level = np.minimum((middle * n_bins).astype(np.intp), n_bins - 1)[level]
    members: Array = np.unique(level)[:, None] == level
    return members
