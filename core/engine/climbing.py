"""Trust-region ascent for a stack of solutions, within bounds. Members leave as they finish."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.likelihood import Slope, loglik, newton, scoring
from deciban.core.engine.problem import Problem
from deciban.core.engine.steps import (
    Bounds,
    absolute,
    at_bounds,
    restrict,
    secant_update,
    trusted_step,
)

TOLERANCE = 1e-7  # the predicted gain in log-likelihood at which a member stops
FIRST_RADIUS = 0.15  # the longest first step, in declared ranges
STACK = 2**22  # elements of the information matrices that are held at once
PATIENCE = 4  # iterations between checks on a member's progress
STRIDES = np.array([0.4, 1, 2.5])
FEW_CELLS = 128
STALL = 1e-5  # a member that gains less than this in PATIENCE iterations stops
PRUNING_FACTOR = 10  # bounds a member's total increase, in multiples of its recent and next one


@dataclass
class Summit:
    """Where each member ended."""

    z: Array
    loglik: Array
    gain: Array
    """What one more full step would add."""
    evaluations: Array

    def take(self, index: Array | slice) -> "Summit":
        return Summit(self.z[index], self.loglik[index], self.gain[index], self.evaluations[index])

    def put(self, index: Array, other: "Summit") -> None:
        self.z[index], self.loglik[index], self.gain[index] = other.z, other.loglik, other.gain


def observed(problem: Problem, units: Array, z: Array) -> Slope:
    """Newton's curvature, with any negative directions turned round so that steps ascend."""
    slope = newton(problem, units, z)
    box = problem.box
    free = ~at_bounds(z, slope.gradient, (box.lower[units], box.upper[units]))
    return slope._replace(information=absolute(restrict(slope.information, free)))


@dataclass(frozen=True)
class Plan:
    rivals: int
    slope: Callable[[Problem, Array, Array], Slope]
    iterations: int
    tolerance: float
    prune: bool
    first_radius: float


def climb(
    problem: Problem,
    units: Array,
    z: Array,
    *,
    bounds: Bounds | None = None,
    rivals: int = 1,
    goal: Array | None = None,
    slope: Callable[[Problem, Array, Array], Slope] = scoring,
    iterations: int = 60,
    tolerance: float = TOLERANCE,
    prune: bool = False,
    first_radius: float = FIRST_RADIUS,
) -> Summit:
    """Climb from each ``z``, on the data of the matching entry of ``units``.

    Each run of ``rivals`` members belongs together: one that is plainly heading for a better one
    stops, and shares its summit. With a ``goal``, a member stops once it is clear whether it or
    a rival can reach that log-likelihood. With ``prune``, a member stops once its rate of progress
    is too low to reach its best rival.
    """
    lower, upper = bounds or (problem.box.lower[units], problem.box.upper[units])
    size = max(1, STACK // (rivals * max(problem.size, 1) ** 2)) * rivals
    n, plan = len(z), Plan(rivals, slope, iterations, tolerance, prune, first_radius)
    summit = Summit(np.clip(z, lower, upper), np.empty(n), np.full(n, np.inf), np.ones(n, np.int64))
    for start in range(0, n, size):
        part = slice(start, start + size)
        goals = None if goal is None else goal[part]
        _climb(problem, units[part], summit.take(part), (lower[part], upper[part]), goals, plan)
    return summit


def _climb(
    problem: Problem, units: Array, summit: Summit, bounds: Bounds, goal: Array | None, plan: Plan
) -> None:
    live: Array = np.arange(len(units))
    followed = live.copy()
    z, (lower, upper) = summit.z.copy(), bounds
    height, gradient, curvature = plan.slope(problem, units, z)
    summit.loglik[:] = height
    radius: Array = np.full(len(live), plan.first_radius)
    going: Array = np.isfinite(height) & np.isfinite(gradient).all(axis=1)
    gradient[~going] = 0
    milestone = summit.loglik.copy()
    plain_iterations = plan.iterations if plan.prune else _plain_iterations(problem)

    for iteration in range(plan.iterations + 1):
        free = ~at_bounds(z, gradient, (lower, upper))
        step, gain = trusted_step(z, gradient, curvature, free, radius, (lower, upper))
        summit.z[live], summit.loglik[live] = z, height
        summit.gain[live] = np.where(going, gain, np.inf)
        going &= (gain >= plan.tolerance) & (iteration < plan.iterations)
        if goal is not None:
            best = summit.loglik.reshape(-1, plan.rivals).max(axis=1)[live // plan.rivals]
            going &= (best < goal[live]) & (height + 100 * gain > goal[live])
        if iteration % PATIENCE == 0:
            going &= (height - milestone[live] > STALL) | (iteration <= PATIENCE)
            if plan.prune and iteration > 0:
                best = summit.loglik.reshape(-1, plan.rivals).max(axis=1)[live // plan.rivals]
                progress = height - milestone[live]
                going &= height + PRUNING_FACTOR * (progress + gain) >= best
            milestone[live] = height
        if plan.rivals > 1 and goal is None:
            leader = _leader_ahead(summit, live, plan.rivals, z, step, height, curvature)
            merges = going & (leader >= 0)
            followed[live[merges]] = leader[merges]
            going &= ~merges
        if not going.all():
            if not going.any():
                break
            kept = (live, z, lower, upper, height, gradient, curvature, radius, step, going)
            index = np.flatnonzero(going)
            live, z, lower, upper, height, gradient, curvature, radius, step, going = (
                array.take(index, axis=0) for array in kept
            )

        members = units[live]
        if iteration < plain_iterations:
            target = np.minimum(np.maximum(z + step, lower), upper)
        else:
            target = _best_stride(problem, members, z, step, (lower, upper))
        there = plan.slope(problem, members, target)
        summit.evaluations[live] += 1
        rise = there.loglik - height
        better = (rise > 0) & np.isfinite(there.gradient).all(axis=1)
        promise = np.vecdot(step, gradient - np.matvec(curvature, step) / 2)
        length = np.sqrt(np.vecdot(step, step))
        radius = np.where(
            better & (rise > promise / 4),
            np.maximum(radius, np.minimum(2 * length, 1) * (rise > 0.6 * promise)),
            length * np.where(better, 0.5, 0.25),
        )
        learnt = there.information
        if plan.slope is scoring:
            learnt = secant_update(curvature, learnt, target - z, gradient - there.gradient, rise)
        if better.all():
            z, height, gradient, curvature = target, there.loglik, there.gradient, learnt
        else:
            z[better], height[better] = target[better], there.loglik[better]
            gradient[better], curvature[better] = there.gradient[better], learnt[better]

    while (followed != followed[followed]).any():
        followed = followed[followed]
    summit.put(np.arange(len(followed)), summit.take(followed))


def _plain_iterations(problem: Problem) -> int:
    """Strides cost evaluations and save iterations, which pays sooner where cells are few."""
    if problem.counts[:, 0].size <= FEW_CELLS:
        return PATIENCE
    return PATIENCE * (10 if problem.has_derivatives else 4)


def _best_stride(problem: Problem, units: Array, z: Array, step: Array, bounds: Bounds) -> Array:
    """The highest of several multiples of the step, taken in the box and in the coefficients.

    A ridge that curves in one of the two is often straight in the other.
    """
    steps = STRIDES[:, None, None] * step
    points = np.concatenate([z + steps, problem.box.straight(z, steps, units)])
    points = np.minimum(np.maximum(points, bounds[0]), bounds[1])
    heights = loglik(problem, np.tile(units, len(points)), points.reshape(-1, problem.size))
    best: Array = points[heights.reshape(len(points), -1).argmax(axis=0), np.arange(len(z))]
    return best


def _leader_ahead(
    summit: Summit, live: Array, rivals: int, z: Array, step: Array, height: Array, curvature: Array
) -> Array:
    """Each member's best rival, if that is near and the next step goes most of the way; else −1."""
    group = live // rivals
    leader = group * rivals + summit.loglik.reshape(-1, rivals)[group].argmax(axis=1)
    apart = summit.z[leader] - z
    distance = np.vecdot(apart, np.matvec(curvature, apart))
    left = np.vecdot(apart - step, np.matvec(curvature, apart - step))
    lead = summit.loglik[leader] - height
    heading = (distance < 10) & (left < 0.1 * distance) & (lead > distance / 4) & (lead < distance)
    return np.where(heading, leader, -1)
