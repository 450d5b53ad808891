"""Starts from beyond the declared ranges, for units whose parameters are weakly identified.

Where the likelihood is nearly flat across a declared range, its maximum often lies far outside it,
and starts from inside the range all agree on a lower one.
"""

import numpy as np
from scipy.special import expit, logit

from deciban.core.arrays import Array
from deciban.core.engine.box import Box
from deciban.core.engine.climbing import Summit, climb
from deciban.core.engine.likelihood import loglik, scoring
from deciban.core.engine.problem import Problem
from deciban.core.engine.steps import at_bounds, covariance, remaining_gain

WEAK_STANDARD_ERROR = 0.2  # in declared ranges
LOG_SCALE, LINEAR_SCALE = 0.7, 0.3  # of the starts about the middle of a range, in declared ranges
BOUND_CONCENTRATION = 3  # multiplies the logit of a weak coefficient's start near a natural bound
MAX_PREDICTED_GAIN = 3  # a quadratic model is not trusted for more
TOLERANCE = 1e-4
MAX_ITERATIONS = 40
MIN_EXCURSION = 0.3  # beyond a search limit, in declared ranges
SCALE_FACTOR = 10
SCALED_TOLERANCE = 0.05
MAX_SCALED_RANGES = 80  # a larger coefficient is scaled down instead, to SCALE_FACTOR ranges


def find_weak_coefficients(problem: Problem, units: Array, z: Array) -> Array:
    """Return a (units, size) mask of the coefficients with a large standard error at ``z``.

    A unit has none unless one of them has a search limit.
    """
    box = problem.box
    is_free, has_limit = ~box.held[units], box.open_below | box.open_above
    variance = covariance(scoring(problem, units, z).information, is_free).diagonal(0, 1, 2)
    # Beside a bound of a probability, the relevant scale is the distance to that bound.
    distance = np.where(has_limit, np.inf, np.minimum(z, 1 - z))
    is_precise = np.abs(variance) < np.minimum(WEAK_STANDARD_ERROR, distance) ** 2
    is_weak: Array = is_free & ~is_precise
    is_weak &= (is_weak & has_limit).any(axis=1, keepdims=True)
    return is_weak


def run_extended_starts(
    problem: Problem, units: Array, best_z: Array, is_weak: Array, uniforms: Array
) -> Summit:
    """Maximize from the best candidate of each start.

    ``uniforms`` has the shape (units, starts, candidates, size). The result has 1 + starts members
    for each unit, the first of which begins at ``best_z``.
    """
    box, best, is_weak = problem.box, best_z[:, None, None], is_weak[:, None, None]
    z = _map_to_extended_ranges(box, uniforms, is_weak)
    z = z.clip(box.lower[units, None, None], box.upper[units, None, None])

    # Half of the starts move only the weak coefficients. Their candidates are ranked by the
    # profile likelihood that one step in the other coefficients predicts.
    local = np.where(is_weak, z[:, ::2], best)
    members, points = _repeat_units(units, local), local.reshape(-1, problem.size)
    slope = scoring(problem, members, points)
    is_profiled = ~np.broadcast_to(is_weak, local.shape).reshape(points.shape)
    is_profiled &= ~at_bounds(points, slope.gradient, (box.lower[members], box.upper[members]))
    gain = remaining_gain(slope.gradient, slope.information, is_profiled)
    local = _select_candidates(local, slope.loglik + np.fmin(gain, MAX_PREDICTED_GAIN))

    # The rest move all coefficients. Their candidates share the weak ones, which selection by
    # likelihood would otherwise return to ordinary values.
    distant = np.where(is_weak, z[:, 1::2, :1], z[:, 1::2])
    members = _repeat_units(units, distant)
    distant = _select_candidates(
        distant, loglik(problem, members, distant.reshape(len(members), -1))
    )

    starts = np.concatenate([best[:, 0], local, distant], axis=1)
    return climb(
        problem,
        _repeat_units(units, starts),
        starts.reshape(-1, problem.size),
        rivals=starts.shape[1],
        iterations=MAX_ITERATIONS,
        tolerance=TOLERANCE,
        prune=True,
    )


def _repeat_units(units: Array, points: Array) -> Array:
    return units.repeat(points[0, ..., 0].size)


def _select_candidates(candidates: Array, scores: Array) -> Array:
    winners = scores.reshape(*candidates.shape[:-1], 1).argmax(axis=2, keepdims=True)
    return np.take_along_axis(candidates, winners, axis=2)[:, :, 0]


def _map_to_extended_ranges(box: Box, uniforms: Array, is_weak: Array) -> Array:
    """Return positions with a heavy tail beyond each search limit, and inside all other bounds."""
    logits = logit(uniforms)
    beyond = 0.5 + np.where(box.logarithmic, LOG_SCALE, LINEAR_SCALE) * 2 * np.sinh(logits / 2)
    inside = np.where(is_weak & ~box.floor, expit(BOUND_CONCENTRATION * logits), uniforms)
    return np.where(np.where(logits < 0, box.open_below, box.open_above), beyond, inside)


def count_excursions(box: Box, z: Array) -> Array:
    """Return the number of each member's coefficients that lie well beyond a search limit."""
    excursion = np.maximum(-z * box.open_below, (z - 1) * box.open_above)
    counts: Array = (excursion > MIN_EXCURSION).sum(axis=1)
    return counts


def run_scaled_starts(problem: Problem, units: Array, z: Array, excluded: list[int]) -> Summit:
    """Start from each ``z`` with its linear, unlimited coefficients scaled up, except ``excluded``.

    Coefficients that are measured in units of a fixed noise SD diverge together if the data favour
    less noise, and a finite local maximum may precede that supremum. At a supremum, scaling down
    smooths the likelihood between neighbouring ones. A member with fewer than two such coefficients
    gets a log-likelihood of −inf.
    """
    box, count = problem.box, len(z)
    result = Summit(
        z.copy(), np.full(count, -np.inf), np.full(count, np.inf), np.zeros(count, np.int64)
    )
    is_scaled = box.open_above & ~box.logarithmic & (z > box.lower[units])
    is_scaled[:, excluded] = False
    rows = np.flatnonzero(is_scaled.sum(axis=1) > 1)
    units, z, is_scaled = units[rows], z[rows], is_scaled[rows]
    fixed = np.arange(len(rows)), np.where(is_scaled, z, -np.inf).argmax(axis=1)
    values = box.values(z, units)
    ranges = values[fixed] / box.width[units][fixed]
    factor = np.where(ranges < MAX_SCALED_RANGES, SCALE_FACTOR, SCALE_FACTOR / ranges)
    values *= np.where(is_scaled, factor[:, np.newaxis], 1)
    starts, lower, upper = box.inside(values, units), box.lower[units], box.upper[units]
    lower[fixed] = upper[fixed] = starts[fixed]
    ended = climb(
        problem,
        units,
        starts,
        bounds=(lower, upper),
        iterations=MAX_ITERATIONS,
        tolerance=SCALED_TOLERANCE,
    )
    # The gain stays infinite, because the fixed coefficient has not converged.
    result.z[rows], result.loglik[rows] = ended.z, ended.loglik
    result.evaluations[rows] = ended.evaluations
    return result
