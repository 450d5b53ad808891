"""Starts on the natural bounds that a unit's best point is statistically close to.

A maximum on a bound can have a narrow basin, which a free step leaves at once. So the coefficient
is fixed on its bound while the others converge, and only then released.
"""

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import Summit, climb
from deciban.core.engine.likelihood import scoring
from deciban.core.engine.problem import Problem
from deciban.core.engine.steps import covariance

MAX_STANDARD_ERRORS = 6  # between the best point and a bound that is tried
FIXED_ITERATIONS, FIXED_TOLERANCE = 20, 5e-3
MAX_DEFICIT = 3  # a start that stays further below the best log-likelihood is not released
TOLERANCE = 1e-4


def run_boundary_starts(
    problem: Problem, units: Array, best: Summit, first_radius: float
) -> Summit:
    """Return 2 × size members for each unit, with a log-likelihood of −inf where none was run."""
    box = problem.box
    information = scoring(problem, units, best.z).information
    variance = covariance(information, ~box.held[units]).diagonal(0, 1, 2)
    distance = np.stack([box.lower[units], box.upper[units]], axis=1) - best.z[:, np.newaxis]
    is_natural = np.stack([~box.open_below & ~box.floor, ~box.open_above])
    is_close = distance**2 < MAX_STANDARD_ERRORS**2 * variance[:, np.newaxis]
    is_tried = is_natural & is_close & (distance != 0)
    result = best.take(np.arange(len(units)).repeat(2 * problem.size))
    result.loglik[:], result.evaluations[:] = -np.inf, 0

    tried, (rows, is_upper, indices) = np.flatnonzero(is_tried), np.nonzero(is_tried)
    members, fixed = units[rows], (np.arange(len(rows)), indices)
    lower, upper = box.lower[members], box.upper[members]
    lower[fixed] = upper[fixed] = np.where(is_upper, upper[fixed], lower[fixed])
    ended = climb(
        problem,
        members,
        best.z[rows],
        bounds=(lower, upper),
        iterations=FIXED_ITERATIONS,
        tolerance=FIXED_TOLERANCE,
        first_radius=first_radius,
    )
    result.evaluations[tried] = ended.evaluations

    is_released = ended.loglik > best.loglik[rows] - MAX_DEFICIT
    released = climb(problem, members[is_released], ended.z[is_released], tolerance=TOLERANCE)
    result.put(tried[is_released], released)
    result.evaluations[tried[is_released]] += released.evaluations
    return result
