"""Profile-likelihood limits of any reported entry, such as a derived quantity or a criterion.

A limit is the entry's extreme over the 95% likelihood region. The step is that of Venzon and
Moolgavkar (1988), with an active set for bounds and a line search on the Lagrangian. Every finite
limit is a value that the entry takes inside the box, so it cannot leave the entry's range.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.estimates import Z_95, make_difference_points
from deciban.core.engine.likelihood import loglik, scoring
from deciban.core.engine.problem import Problem
from deciban.core.engine.reporting import Entries
from deciban.core.engine.search import is_degenerate
from deciban.core.engine.steps import restrict
from deciban.core.stats.profiles import Profiler

LOGLIK_DROP = Z_95**2 / 2
SLACK_TOLERANCE = 0.004  # in log-likelihood, which is 0.002 standard errors
START_SLACK_TOLERANCE = 0.5
INTERIOR_SLACK = 0.3
FINAL_STEP_LENGTH = 0.05  # squared, in standard errors: the error after it is of second order
RELATIVE_TOLERANCE = 1e-3
DOMINATED_STEP_COUNT = 3  # a search stops if this many steps would not reach the best value
MAX_ITERATIONS = 40
MAX_ACTIVE_SET_UPDATES = 4
MAX_MATRIX_ELEMENTS = 2**21  # in the information matrices of one chunk of searches
STEP_FRACTIONS = np.array([0.6, 0.3, 0.1, 0.03, 3e-3])
ASYMPTOTE_RATIO = 1e4  # between an ordinary value and one that is reported as 0 or infinite
DIVERGENT_INCREMENT_RATIO = 0.7  # log(x) and its square root exceed it; a power of x does not


@dataclass(frozen=True)
class Objectives:
    """One maximisation for each limit: of ``sign`` × the entry, where ``slack`` ≥ 0.

    Methods take ``members``, indices into the arrays, and positions of shape (P, members, size).
    """

    problem: Problem
    entries: Entries
    entry_index: Array
    unit: Array
    sign: Array
    min_loglik: Array
    estimate: Array
    """The objective at the optimum."""
    magnitudes: Array
    """(2, searches): the least and the greatest of its ordinary sizes."""
    limit_index: Array
    """Searches with the same index seek the same limit."""

    def evaluate(self, members: Array, z: Array) -> Array:
        values: Array = self.entries.evaluate(self.problem, self.entry_index[members], z)
        return values * self.sign[members]

    def compute_slack(self, members: Array, z: Array) -> Array:
        """The log-likelihood above ``min_loglik``."""
        slack: Array = (
            compute_logliks(self.problem, self.unit[members], z) - self.min_loglik[members]
        )
        return slack

    def get_bounds(self, members: Array) -> tuple[Array, Array]:
        box, units = self.problem.box, self.unit[members]
        return box.lower[units], box.upper[units]


@dataclass
class _Iterates:
    """The state of every search."""

    z: Array
    value: Array
    slack: Array
    best_value: Array
    """The largest value at a point of the likelihood region."""
    undefined_z: Array
    """A point of the region at which the entry is NaN; itself NaN if none is known."""


class _Step(NamedTuple):
    change: Array
    multiplier: Array
    """The weight of the objective in the Lagrangian, loglik + multiplier × objective."""
    squared_length: Array


class Targets(NamedTuple):
    """The entries whose limits are sought."""

    entry_index: Array
    critical_root: Array
    """An entry's region is where the log-likelihood is within half its square of the maximum."""
    is_determined: Array
    """Whether the entry has a standard error, so that its estimate is of an ordinary size."""
    starts: Array
    """(2, targets, size): approximate positions of the limits."""
    is_known: Array
    """(2, targets): limits that need no search."""

    def take(self, index: Array) -> "Targets":
        return Targets(
            self.entry_index[index],
            self.critical_root[index],
            self.is_determined[index],
            self.starts[:, index],
            self.is_known[:, index],
        )


class Outline(NamedTuple):
    """Points of each unit, with its optimum first, from which any of its searches may start."""

    z: Array
    """(P, units, size)."""
    is_distant: Array
    """(P, units): points that may lie in another branch of the likelihood region."""


def compute_logliks(problem: Problem, units: Array, z: Array) -> Array:
    """(P, members), at positions (P, members, size). −inf at an impossible or degenerate one."""
    units, flat = np.tile(units, len(z)), z.reshape(-1, problem.size)
    logliks = loglik(problem, units, flat)
    logliks[is_degenerate(problem, units, flat)] = -np.inf
    return logliks.reshape(len(z), -1)


def find_extremes(
    profiler: Profiler, entries: Entries, targets: Targets, outline: Outline
) -> tuple[Array, Array]:
    """Each target's limits, (2, targets), and the positions that attain them, (2, targets, size).

    A limit is searched for from the best of ``outline`` and the target's own starts, and from the
    best distant points. It is NaN if the entry is undefined at all of them.
    """
    problem, count = profiler.side.problem, len(targets.entry_index)
    units = entries.unit[targets.entry_index]
    min_loglik = profiler.side.loglik[units] - targets.critical_root**2 / 2
    starts, values, logliks, magnitudes = _evaluate_starts(profiler, entries, targets, outline)
    is_distant = np.pad(outline.is_distant[:, units], [(0, len(targets.starts)), (0, 0)])
    signs, columns = np.repeat([-1, 1], count), np.tile(np.arange(count), 2)
    values, slacks = signs * values[:, columns], (logliks - min_loglik)[:, columns]
    point, limit = _choose_starts(values, slacks, is_distant[:, columns])

    column, is_inside = columns[limit], slacks > -SLACK_TOLERANCE
    is_undefined = (is_inside & np.isnan(values))[:, limit]
    undefined_z = starts[is_undefined.argmax(axis=0), column]
    undefined_z[~is_undefined.any(axis=0)] = np.nan
    best_value = np.fmax.reduce(np.where(is_inside, values, np.nan))[limit]
    iterates = _Iterates(
        starts[point, column], values[point, limit], slacks[point, limit], best_value, undefined_z
    )
    objectives = Objectives(
        problem,
        entries,
        targets.entry_index[column],
        units[column],
        signs[limit],
        min_loglik[column],
        estimate=values[0, limit],
        magnitudes=magnitudes[:, column],
        limit_index=limit,
    )
    active = np.flatnonzero(np.isfinite(iterates.value) & ~targets.is_known.ravel()[limit])
    chunk_length = max(1, MAX_MATRIX_ELEMENTS // problem.size**2)
    for first in range(0, len(active), chunk_length):
        _maximize(objectives, iterates, active[first : first + chunk_length])
    limits = np.full(2 * count, np.nan)
    np.fmax.at(limits, limit, _extrapolate_limits(objectives, iterates, starts[0, column]))
    limits = signs * limits + 0.0  # Adding 0 turns −0 into 0.
    return limits.reshape(2, count), iterates.z[: 2 * count].reshape(2, count, -1)


def _evaluate_starts(
    profiler: Profiler, entries: Entries, targets: Targets, outline: Outline
) -> tuple[Array, Array, Array, Array]:
    """Every target's starts, its values and log-likelihoods at them, and its ordinary sizes."""
    problem, indices = profiler.side.problem, targets.entry_index
    units, columns = np.unique(entries.unit[indices], return_inverse=True)
    # Two points beside the first guess, at which an entry is unlikely to be 0 by chance.
    ordinary_z = 0.8 * profiler.guesses[units, 0].clip(0, 1) + [[[0.03]], [[0.17]]]
    ordinary_z = ordinary_z.clip(problem.box.lower[units], problem.box.upper[units])
    shared_z = outline.z[:, units]
    shared_values = entries.evaluate(problem, indices, np.vstack([ordinary_z, shared_z]), columns)
    sizes = np.fmax.reduce(np.abs(shared_values[:2])), np.abs(shared_values[2])
    sizes[1][~targets.is_determined] = np.nan
    own_values = entries.evaluate(problem, indices, targets.starts)
    own_logliks = compute_logliks(problem, units[columns], targets.starts)
    return (
        np.vstack([shared_z[:, columns], targets.starts]),
        np.vstack([shared_values[2:], own_values]),
        np.vstack([compute_logliks(problem, units, shared_z)[:, columns], own_logliks]),
        np.stack([np.fmin(*sizes), np.fmax(*sizes)]),
    )


def _choose_starts(values: Array, slacks: Array, is_distant: Array) -> tuple[Array, Array]:
    """For each search, its start and its limit. Every limit's first search comes first."""
    is_usable = (slacks > -START_SLACK_TOLERANCE) & ~np.isnan(values)
    scores, limits = np.where(is_usable, values, -np.inf), np.arange(values.shape[1])
    points = scores.argmax(axis=0)
    searches = [(points, limits)]
    for is_eligible in (is_distant, is_distant, ~is_distant & is_distant[points, limits]):
        # Equal values are nearly always copies of one point.
        scores[scores == scores[points, limits]] = -np.inf
        eligible_scores = np.where(is_eligible, scores, -np.inf)
        exists = np.isfinite(eligible_scores.max(axis=0))
        points = np.where(exists, eligible_scores.argmax(axis=0), points)
        searches.append((points[exists], limits[exists]))
    point, limit = np.concatenate(searches, axis=1)
    return point, limit


def _maximize(objectives: Objectives, iterates: _Iterates, active: Array) -> None:
    """Iterate the searches ``active`` in place."""
    damping = np.ones(len(active))
    for _ in range(MAX_ITERATIONS):
        z, value, slack = iterates.z[active], iterates.value[active], iterates.slack[active]
        lower, upper = objectives.get_bounds(active)
        _, score, information = scoring(objectives.problem, objectives.unit[active], z)
        points, differences = make_difference_points(z, upper)
        gradient = (objectives.evaluate(active, points[1:]) - value).T / differences
        gradient[~np.isfinite(gradient)] = 0
        score[~np.isfinite(score)] = 0
        diagonal = np.einsum("mii->mi", information)
        diagonal += 1e-11 * diagonal + damping[:, None]
        step = _solve_step(slack, score, information, gradient, (lower - z, upper - z))

        fraction, remaining_rise = _search_line(objectives, iterates, active, step, score, gradient)
        damping = np.where(fraction == 1, np.maximum(damping / 4, 0.01), damping * 4)
        predicted_change = np.abs(np.vecdot(gradient, step.change))
        _record_values(objectives, iterates, active, predicted_change)

        actual_change = np.abs(iterates.value[active] - value)
        value, slack = iterates.value[active], iterates.slack[active]
        is_inside = slack > -SLACK_TOLERANCE
        is_converged = (step.squared_length < FINAL_STEP_LENGTH) & (fraction == 1)
        is_converged &= (np.abs(slack) < SLACK_TOLERANCE) & (remaining_rise < SLACK_TOLERANCE / 4)
        # An entry that saturates, or has an interior extreme, stops short of the region's boundary.
        scale = np.fmin(np.abs(value - objectives.estimate[active]), np.abs(value))
        is_converged |= is_inside & (predicted_change <= RELATIVE_TOLERANCE * scale)
        is_stalled = (fraction < 1) & (actual_change <= RELATIVE_TOLERANCE**2 * scale) & is_inside
        is_stalled |= (fraction == 0) & (is_inside | (damping > 1e3))
        # A local maximum of the likelihood that lies below the region.
        is_stalled |= ~is_inside & (step.multiplier == 0) & (step.squared_length < -slack / 100)
        best_by_limit = np.full(len(iterates.value), -np.inf)
        np.fmax.at(best_by_limit, objectives.limit_index, iterates.best_value)
        best = best_by_limit[objectives.limit_index[active]]
        is_dominated = (best - value > DOMINATED_STEP_COUNT * predicted_change) | np.isposinf(best)
        is_negligible = predicted_change * ASYMPTOTE_RATIO < objectives.magnitudes[0, active]
        is_dominated |= (best == 0) & is_negligible
        is_done = is_converged | is_stalled | is_dominated
        active, damping = active[~is_done], damping[~is_done]
        if not len(active):
            break


def _record_values(
    objectives: Objectives, iterates: _Iterates, active: Array, predicted_change: Array
) -> None:
    """Update ``best_value``. A value of an extreme size stands for its asymptote, 0 or infinity."""
    value, slack = iterates.value[active], iterates.slack[active]
    # Far outside the declared ranges and still inside the region, less evidence is needed.
    is_escaping = (np.abs(iterates.z[active] - 0.5) > 1).any(axis=1) & (slack > SLACK_TOLERANCE)
    ratio = np.where(is_escaping, ASYMPTOTE_RATIO, ASYMPTOTE_RATIO**2)
    least, greatest = objectives.magnitudes[:, active]
    value[(value < 0) & (np.fmax(-value, predicted_change) * ratio < least)] = 0
    value[(value > ratio * greatest) & (greatest > 0)] = np.inf
    value[~(slack > -SLACK_TOLERANCE)] = np.nan
    iterates.best_value[active] = np.fmax(iterates.best_value[active], value)


def _solve_step(
    slack: Array, score: Array, information: Array, gradient: Array, room: tuple[Array, Array]
) -> _Step:
    """Maximise ``gradient`` · step, within ``room``, where the quadratic model of slack is ≥ 0."""
    norm = np.abs(gradient).max(axis=1)
    norm[norm == 0] = 1
    direction = gradient / norm[:, None]
    is_held = (room[0] == 0) & (room[1] == 0)
    at_lower, at_upper = is_held, np.zeros_like(is_held)
    for _ in range(MAX_ACTIVE_SET_UPDATES):
        is_free = ~at_lower & ~at_upper
        forced = np.where(at_lower, room[0], 0) + np.where(at_upper, room[1], 0)
        forced_score = score - np.matvec(information, forced)
        matrices = restrict(information, is_free)
        np.einsum("mii->mi", matrices)[~is_free] = 1
        right_sides = np.stack([forced_score, direction], axis=-1) * is_free[..., None]
        ascent, outward = np.linalg.solve(matrices, right_sides).transpose(2, 0, 1)
        budget = 2 * slack + np.vecdot(score + forced_score, forced)
        budget += np.vecdot(forced_score, ascent)
        variance = np.maximum(np.vecdot(direction, outward), 1e-30)
        multiplier = np.sqrt(np.maximum(budget, 0) / variance)
        change = forced + ascent + multiplier[:, None] * outward
        residual = score + multiplier[:, None] * direction - np.matvec(information, change)
        next_lower = np.where(is_free, change < room[0], at_lower & (residual <= 0)) | is_held
        next_upper = np.where(is_free, change > room[1], at_upper & (residual >= 0))
        if (next_lower == at_lower).all() and (next_upper == at_upper).all():
            break
        at_lower, at_upper = next_lower, next_upper
    change = np.nan_to_num(change).clip(*room)
    return _Step(change, multiplier / norm, np.vecdot(change, np.matvec(information, change)))


def _search_line(
    objectives: Objectives,
    iterates: _Iterates,
    active: Array,
    step: _Step,
    score: Array,
    gradient: Array,
) -> tuple[Array, Array]:
    """Move each iterate to raise its Lagrangian.

    Returns the fraction of the step that was taken, and the rise that the full step leaves.
    """
    origin, value, slack = iterates.z[active], iterates.value[active], iterates.slack[active]
    # Well inside the region the constraint is inactive, and only leaving it is penalised.
    ceiling = np.where(slack > INTERIOR_SLACK, 0, np.inf)
    score = np.where(ceiling[:, None] == 0, 0, score)
    derivative = np.vecdot(score + step.multiplier[:, None] * gradient, step.change)
    taken, best_rise = np.zeros(len(active)), np.zeros(len(active))

    def try_fractions(rows: Array, fractions: Array) -> Array:
        members = active[rows]
        z = origin[rows] + fractions[..., None] * step.change[rows]
        z = z.clip(*objectives.get_bounds(members))
        values, slacks = objectives.evaluate(members, z), objectives.compute_slack(members, z)
        point, column = np.nonzero(np.isnan(values) & (slacks >= 0))
        iterates.undefined_z[members[column]] = z[point, column]
        rises = np.minimum(slacks, ceiling[rows]) - np.minimum(slack, ceiling)[rows]
        rises += step.multiplier[rows] * (values - value[rows])
        rises[np.isnan(rises) | (slacks < np.minimum(slack[rows], -LOGLIK_DROP))] = -np.inf
        rises[np.isinf(values) & (slacks < -SLACK_TOLERANCE)] = -np.inf
        column = np.flatnonzero(rises.max(axis=0) > best_rise[rows])
        best, moved = (rises.argmax(axis=0)[column], column), members[column]
        iterates.z[moved], iterates.value[moved] = z[best], values[best]
        iterates.slack[moved] = slacks[best]
        taken[rows[column]], best_rise[rows[column]] = fractions[best], rises[best]
        return np.asarray(rises[0])

    rise = try_fractions(np.arange(len(active)), np.ones((1, len(active))))
    # The parabola through these values has its vertex at 1 if the information is exact.
    vertex = np.nan_to_num(derivative / np.maximum(2 * (derivative - rise), derivative / 20))
    if len(rows := np.flatnonzero(rise < 0.2 * derivative)):
        fixed_fractions = STEP_FRACTIONS[:, None].repeat(len(rows), axis=1)
        try_fractions(rows, np.vstack([vertex[rows].clip(1e-4, 0.9), fixed_fractions]))
    return taken, derivative * vertex / 2 - rise


def _extrapolate_limits(objectives: Objectives, iterates: _Iterates, optimum: Array) -> Array:
    """The best values, replaced by the supremum where the search can only approach that."""
    limits, box = iterates.best_value.copy(), objectives.problem.box
    members = np.flatnonzero(np.isfinite(limits) & ~np.isnan(iterates.undefined_z[:, 0]))
    if len(members):
        edge_values = _find_domain_limit(
            objectives, members, optimum[members], iterates.undefined_z[members]
        )
        limits[members] = np.fmax(limits[members], edge_values)

    # Coefficients at a search limit stand for infinite ones: does the entry still grow with them?
    z, (lower, upper) = iterates.z, objectives.get_bounds(np.arange(len(limits)))
    is_at_limit = (box.open_below & (z <= lower)) | (box.open_above & (z >= upper))
    is_at_limit &= (lower < upper) & (iterates.slack > -SLACK_TOLERANCE)[:, None]
    if len(members := np.flatnonzero(np.isfinite(limits) & is_at_limit.any(axis=1))):
        nearer = np.where(is_at_limit[members], [[[0.6]], [[0.8]]], 1) * z[members]
        first, second = objectives.evaluate(members, nearer)
        limits[members[_is_divergent(first, second, iterates.value[members])]] = np.inf

    # An interior extreme, such as an efficiency of 1, is approached and never quite reached.
    distance = np.fmin(np.abs(limits - objectives.estimate), objectives.magnitudes[1].clip(max=1))
    whole = np.ceil(limits)
    is_whole = (iterates.slack > SLACK_TOLERANCE) & ((whole - limits) * ASYMPTOTE_RATIO < distance)
    return np.where(is_whole, whole, limits)


def _find_domain_limit(
    objectives: Objectives, members: Array, origin: Array, undefined_z: Array
) -> Array:
    """The objective's limit where it becomes undefined, between ``origin`` and ``undefined_z``."""
    change = undefined_z - origin
    defined = np.zeros(len(members))
    for digit in range(1, 13):
        fractions = defined + np.arange(1, 10)[:, None] * 10.0**-digit
        values = objectives.evaluate(members, origin + fractions[..., None] * change)
        defined += np.logical_and.accumulate(~np.isnan(values)).sum(axis=0) * 10.0**-digit
    fractions = defined * (1 - np.array([1e-4, 1e-7, 1e-10]))[:, None]
    z = origin + fractions[..., None] * change
    values = objectives.evaluate(members, z)
    return np.where(_is_divergent(*values), np.inf, values[-1])


def _is_divergent(first: Array, second: Array, third: Array) -> Array:
    """Whether values at geometrically spaced arguments are positive and rise with no limit."""
    rise, last_rise = second - first, third - second
    is_rising = (third > 0) & (last_rise > 1e-3 * third)
    result: Array = is_rising & (last_rise > DIVERGENT_INCREMENT_RATIO * rise)
    return result
