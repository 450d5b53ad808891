"""Look for a higher peak beside a summit, along a parameter in which the likelihood is rugged.

A climb can stride over a narrow peak. Here the parameter is held at several distances from the
summit while the others settle, and only then let go.
"""

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import Summit, climb
from deciban.core.engine.likelihood import scoring
from deciban.core.engine.problem import Problem
from deciban.core.engine.steps import covariance

# In declared ranges. The other coefficients set out along their ridge, or stay where they are.
ALONG, ALONE = np.array([-0.6, -0.25, -0.1, -0.04, 0.04, 0.1, 0.25]), np.array([-0.02, 0.02])
N_HOPS = len(ALONG) + len(ALONE)
SETTLING = 3  # steps
SETTLED = 0.3  # what may be left to gain when the parameter is let go
HOPELESS = 8  # a hop that stays this far below the summit, with thrice its predicted gain, ends
ROUGH = 2e-3  # near enough to a peak to tell whether it is higher
SCAN_OFFSETS = np.array([-2.5, -1.2, *np.linspace(0.3, 3.3, 11)])  # in standard errors
MIN_SCAN_ERROR, MAX_SCAN_ERROR = 0.08, 0.5  # in declared ranges
SCAN_ITERATIONS = 10


def rugged_coefficients(problem: Problem) -> list[int]:
    names = problem.model.rugged(problem.candidate.spec.fixed)
    own = (span for b, span in zip(problem.blocks, problem.spans, strict=True) if b.name in names)
    return [index for span in own for index in range(span.start, span.stop)]


def hop(problem: Problem, units: Array, summit: Summit, index: int) -> Summit:
    """Where the hops along one coefficient end: `N_HOPS` members for each unit."""
    tangent, _ = _estimate_ridge(problem, units, summit.z, index)
    moves = np.append(ALONG, 0 * ALONE)[:, np.newaxis] * tangent[:, np.newaxis]
    moves[:, len(ALONG) :, index] += ALONE
    return _run_hops(problem, units, summit, index, moves, SETTLING)


def scan_profile(problem: Problem, units: Array, best: Summit, index: int) -> tuple[Array, Summit]:
    """Hop across the confidence interval of coefficient ``index``, where that is wide.

    Return the units concerned, and one member for each of their `SCAN_OFFSETS`.
    """
    tangent, standard_error = _estimate_ridge(problem, units, best.z, index)
    rows = np.flatnonzero(standard_error > MIN_SCAN_ERROR)
    offsets = np.minimum(standard_error[rows, np.newaxis], MAX_SCAN_ERROR) * SCAN_OFFSETS
    moves = offsets[..., np.newaxis] * tangent[rows, np.newaxis]
    ended = _run_hops(problem, units[rows], best.take(rows), index, moves, SCAN_ITERATIONS)
    return units[rows], ended


def _estimate_ridge(problem: Problem, units: Array, z: Array, index: int) -> tuple[Array, Array]:
    """Return the regression of ``z`` on coefficient ``index``, and that one's standard error."""
    free = (z > problem.box.lower[units]) & (z < problem.box.upper[units])
    free[:, index] = True
    column = covariance(scoring(problem, units, z).information, free, ridge=1e-2)[:, index]
    return np.nan_to_num(column / column[:, index, np.newaxis]), np.sqrt(column[:, index])


def _run_hops(
    problem: Problem, units: Array, best: Summit, index: int, moves: Array, iterations: int
) -> Summit:
    """Fix coefficient ``index`` after each of ``moves``, (units, hops, size), then release it."""
    members = units.repeat(moves.shape[1])
    lower, upper = problem.box.lower[members], problem.box.upper[members]
    starts = (best.z[:, np.newaxis] + moves).reshape(-1, problem.size).clip(lower, upper)
    lower[:, index] = upper[:, index] = starts[:, index]
    bounds = lower, upper
    hops = climb(problem, members, starts, bounds=bounds, tolerance=SETTLED, iterations=iterations)
    least = best.loglik.repeat(moves.shape[1]) - HOPELESS
    hopeful = np.flatnonzero(hops.loglik + 3 * hops.gain > least)
    ended = climb(problem, members[hopeful], hops.z[hopeful], tolerance=ROUGH)
    hops.put(hopeful, ended)
    hops.evaluations[hopeful] += ended.evaluations
    return hops
