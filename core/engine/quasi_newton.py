"""BFGS with a weak Wolfe line search, for members on which Fisher scoring does not converge.

The scores' outer product misses the curvature of a sharp edge in a density, and scoring then
zigzags along the edge. BFGS accumulates that curvature, and tolerates kinks.
"""

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import Summit
from deciban.core.engine.likelihood import Slope, scoring
from deciban.core.engine.problem import Problem
from deciban.core.engine.steps import RIDGE, Bounds, at_bounds, covariance

SUFFICIENT_INCREASE, CURVATURE_CONDITION = 1e-4, 0.7  # the two Wolfe constants
MAX_STEP = 0.3  # in declared ranges
MAX_EVALUATIONS = 1000
CHECK_INTERVAL = 30  # evaluations
MIN_PROGRESS = 3e-5  # log-likelihood per CHECK_INTERVAL
PRUNING_FACTOR = 10
MAX_DEFICIT = 6  # a member further below its unit's best log-likelihood is not continued
MIN_CONTINUED, STARTS_PER_CONTINUED = 4, 10
NEAR_BOUND = 1e-3  # in declared ranges
LOG_RATE = 10  # change in the log distance to a bound, per unit of step


class _NearBoundTransform:
    """Replaces each probability that is just beside a bound by its log distance to that bound.

    A ridge that approaches the bound geometrically is then straight.
    """

    def __init__(self, problem: Problem, z: Array, bounds: Bounds) -> None:
        self.nearest_bound = np.rint(z.clip(0, 1))
        distance, (lower, upper) = np.abs(z - self.nearest_bound), bounds
        is_bounded = ~(problem.box.open_below | problem.box.open_above) & (lower < upper)
        self.is_log = is_bounded & (distance > 0) & (distance < NEAR_BOUND)
        self.start = np.where(self.is_log, np.log(distance) / LOG_RATE, z)
        self.bounds = np.where(self.is_log, -np.inf, lower), np.where(self.is_log, 0, upper)

    def to_positions(self, members: Array, point: Array) -> tuple[Array, Array]:
        """Return the positions in the box, and their derivatives by ``point``."""
        is_log, bound = self.is_log[members], self.nearest_bound[members]
        offset = (1 - 2 * bound) * np.exp(LOG_RATE * point)
        return np.where(is_log, bound + offset, point), np.where(is_log, LOG_RATE * offset, 1)


def maximize_bfgs(
    problem: Problem, units: Array, z: Array, bounds: Bounds, target: Array
) -> Summit:
    """Maximize from each ``z``, on the data of the matching entry of ``units``.

    A member stops once it is too slow to reach its ``target``, or another member of its unit.
    """
    transform = _NearBoundTransform(problem, z, bounds)

    def evaluate(members: Array, point: Array) -> Slope:
        position, rates = transform.to_positions(members, point)
        value, gradient, information = scoring(problem, units[members], position)
        return Slope(value, gradient * rates, information * rates[:, :, None] * rates[:, None])

    z, bounds = transform.start, transform.bounds
    (lower, upper), all_members = bounds, np.arange(len(z))
    loglik, gradient, curvature = evaluate(all_members, z)
    curvature += RIDGE * np.eye(problem.size)
    result = Summit(z, loglik, np.full(len(z), np.inf), np.ones(len(z), np.int64))
    active = np.flatnonzero(np.isfinite(loglik) & np.isfinite(gradient).all(axis=1))
    direction, checkpoint = np.zeros_like(z), loglik.copy()
    # The line search's current multiple of the direction, and its bracket.
    length, shortest, longest = np.zeros((3, len(z)))
    progress, unit_best = np.full(len(z), np.inf), np.full(len(problem), -np.inf)
    moved = active
    for evaluation in range(1, MAX_EVALUATIONS + 1):
        if not len(active):
            break
        direction[moved] = _solve_direction(
            z[moved], gradient[moved], curvature[moved], (lower[moved], upper[moved])
        )
        length[moved] = np.fmin(1, MAX_STEP / np.linalg.norm(direction[moved], axis=1))
        shortest[moved], longest[moved] = 0, np.inf

        unclipped = z[active] + length[active, np.newaxis] * direction[active]
        point = unclipped.clip(lower[active], upper[active])
        trial, step = evaluate(active, point), point - z[active]
        result.evaluations[active] += 1
        slope = np.vecdot(gradient[active], step)
        increases = trial.loglik > loglik[active] + SUFFICIENT_INCREASE * np.abs(slope)
        increases &= np.isfinite(trial.gradient).all(axis=1)
        is_final = (
            (np.vecdot(trial.gradient, step) < CURVATURE_CONDITION * slope)
            | (point != unclipped).any(axis=1)
            | (np.linalg.norm(step, axis=1) > MAX_STEP / 2)
            | (shortest[active] > 0.99 * longest[active])
        )
        is_accepted = increases & is_final
        shortest[active[increases]] = length[active[increases]]
        longest[active[~increases]] = length[active[~increases]]
        length = np.where(
            np.isinf(longest),
            3 * length,
            np.where(shortest > 0, shortest + longest, longest / 2) / 2,
        )

        moved = active[is_accepted]
        change = gradient[moved] - trial.gradient[is_accepted]
        curvature[moved] = _update_curvature(curvature[moved], step[is_accepted], change)
        z[moved], loglik[moved] = point[is_accepted], trial.loglik[is_accepted]
        gradient[moved] = trial.gradient[is_accepted]
        if evaluation % CHECK_INTERVAL == 0:
            progress[active], checkpoint = (loglik - checkpoint)[active], loglik.copy()
            np.maximum.at(unit_best, units, np.maximum(loglik, target))
            can_reach = loglik + PRUNING_FACTOR * progress >= unit_best[units]
            active = active[((progress > MIN_PROGRESS) & can_reach)[active]]
            moved = np.intersect1d(moved, active)
    predicted_increase = np.vecdot(gradient, _solve_direction(z, gradient, curvature, bounds)) / 2
    result.z = transform.to_positions(all_members, z)[0]
    result.gain = np.fmax(progress, np.abs(predicted_increase))
    return result


def continue_unconverged(
    problem: Problem, units: Array, result: Summit, target: Array, tolerance: float
) -> None:
    """Run BFGS in place on each unit's best members with more than ``tolerance`` left to gain.

    ``result`` has equally many members for each of ``units``, and ``target`` one value.
    """
    logliks = result.loglik.reshape(len(units), -1)
    member_count, target = logliks.shape[1], np.maximum(target, logliks.max(axis=1))
    is_candidate = (result.gain.reshape(logliks.shape) > tolerance) & (
        logliks > target[:, np.newaxis] - MAX_DEFICIT
    )
    if not is_candidate.any():
        return
    order = np.argsort(np.where(is_candidate, -logliks, np.inf), axis=1, kind="stable")
    order = order[:, : max(MIN_CONTINUED, member_count // STARTS_PER_CONTINUED)]
    # Members that were merged share one iterate, which is continued once.
    is_distinct = np.diff(np.take_along_axis(logliks, order, axis=1), prepend=np.inf) != 0
    rows, ranks = np.nonzero(np.take_along_axis(is_candidate, order, axis=1) & is_distinct)
    selected, members = rows * member_count + order[rows, ranks], units[rows]
    bounds = problem.box.lower[members], problem.box.upper[members]
    continued = maximize_bfgs(problem, members, result.z[selected], bounds, target[rows])
    result.put(selected, continued)
    result.evaluations[selected] += continued.evaluations


def _solve_direction(z: Array, gradient: Array, curvature: Array, bounds: Bounds) -> Array:
    """Return the quasi-Newton step, with coordinates fixed that it would take through a bound."""
    is_free = ~at_bounds(z, gradient, bounds)
    direction = np.matvec(covariance(curvature, is_free), gradient)
    is_free &= ~at_bounds(z, direction, bounds)
    return np.asarray(np.matvec(covariance(curvature, is_free), gradient))


def _update_curvature(curvature: Array, step: Array, change: Array) -> Array:
    """Apply the BFGS update to each member with positive curvature along ``step``."""
    predicted = np.matvec(curvature, step)
    added = change / np.sqrt(np.vecdot(step, change))[:, np.newaxis]
    removed = predicted / np.sqrt(np.vecdot(step, predicted))[:, np.newaxis]
    updated = (
        curvature + added[:, :, None] * added[:, None] - removed[:, :, None] * removed[:, None]
    )
    return np.where(np.isfinite(updated).all(axis=(1, 2), keepdims=True), updated, curvature)
