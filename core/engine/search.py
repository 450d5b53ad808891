"""The multi-start search for each unit's maximum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.boundary_starts import run_boundary_starts
from deciban.core.engine.climbing import FIRST_RADIUS, TOLERANCE, Summit, climb, observed
from deciban.core.engine.extended_ranges import (
    count_excursions,
    find_weak_coefficients,
    run_extended_starts,
    run_scaled_starts,
)
from deciban.core.engine.hopping import hop, rugged_coefficients, scan_profile
from deciban.core.engine.likelihood import loglik
from deciban.core.engine.local_maxima import CAPACITY, MAX_DEFICIT, LocalMaxima
from deciban.core.engine.problem import Problem
from deciban.core.engine.quasi_newton import continue_unconverged, maximize_bfgs
from deciban.core.engine.seeds import uniforms
from deciban.core.engine.steps import Bounds

SAME_PEAK = 1e-3  # log-likelihoods this close count as one summit
FIRST_ORDER = 1e-4  # a fit has converged if it has less than this left to gain
ESCALATION = (3, 9)  # further rounds, as multiples of the first
HOP_ROUNDS = 3
RUGGED_RADIUS = 0.05  # a first step of FIRST_RADIUS can skip a narrow peak
EXTENDED_ROUNDS = 4
MIN_EXTENDED_STARTS, EXTENDED_STARTS_PER_EFFORT = 40, 10
COARSE_GAIN = 5e-3  # a hop or an extended start with more left to gain has not converged
TOURNAMENT = 4  # each space-filling start is the best of this many points


@dataclass
class Found:
    """The best summit of each unit of a problem."""

    summit: Summit
    n_starts: Array
    """Those that ended somewhere: impossible and degenerate ones do not count."""
    n_at_best: Array
    degenerate: Array
    """Whether some start ended on a floor, and was discarded."""
    is_thorough: bool = False
    """Whether to use BFGS and extended ranges, which refits omit for speed."""
    maxima: LocalMaxima | None = None
    """Kept only where the search starts again from lower maxima."""

    @classmethod
    def nothing(cls, problem: Problem, is_thorough: bool = False) -> "Found":
        n = len(problem)
        z = np.clip(0.5, problem.box.lower, problem.box.upper)
        summit = Summit(z, np.full(n, -np.inf), np.full(n, np.inf), np.zeros(n, np.int64))
        counts = np.zeros(n, np.int64)
        return cls(summit, counts, counts.copy(), np.zeros(n, bool), is_thorough)

    def challenge(
        self,
        problem: Problem,
        units: Array,
        starts: Array,
        margin: Array | float = 0,
        tolerance: float = TOLERANCE,
    ) -> None:
        """Climb from (units, starts, size), and keep what beats the best so far by ``margin``."""
        n_starts = starts.shape[1]
        members = np.repeat(units, n_starts)
        z = starts.reshape(len(members), -1)
        ended = climb(problem, members, z, rivals=n_starts, tolerance=tolerance)
        if self.is_thorough:
            continue_unconverged(problem, units, ended, self.summit.loglik[units], FIRST_ORDER)
        slow = np.flatnonzero((ended.gain > FIRST_ORDER) & np.isfinite(ended.loglik))
        if len(slow) and problem.box.floor.any():
            # One that is still on its way to a spike must not outscore a sound solution.
            further = climb(problem, members[slow], ended.z[slow], slope=observed, iterations=30)
            ended.put(slow, further)
        on_floor = is_degenerate(problem, members, ended.z)
        ended.loglik[on_floor] = -np.inf
        if self.maxima:
            self.maxima.add_members(units, ended)
        heights = ended.loglik.reshape(-1, n_starts)
        best = _take_best(ended, len(units))
        before = self.summit.loglik[units]
        wins = best.loglik > before + margin
        self.summit.put(units[wins], best.take(wins))
        top = self.summit.loglik[units]
        at_best = (heights > top[:, None] - SAME_PEAK).sum(axis=1)
        self.n_at_best[units] = at_best + self.n_at_best[units] * (before > top - SAME_PEAK)
        self.n_starts[units] += np.isfinite(heights).sum(axis=1)
        self.summit.evaluations[units] += ended.evaluations.reshape(-1, n_starts).sum(axis=1)
        self.degenerate[units] |= on_floor.reshape(-1, n_starts).any(axis=1)

    def improve(self, problem: Problem, units: Array, z: Array, margin: Array | float = 0) -> None:
        """Try one more start each, for summits whose integers are already whole."""
        kept = self.summit.take(units)
        self.challenge(problem, units, z[:, np.newaxis], margin)
        round_integers(problem, self.summit, units[self.summit.loglik[units] > kept.loglik])
        worse = self.summit.loglik[units] <= kept.loglik + margin
        self.summit.put(units[worse], kept.take(worse))


def is_degenerate(problem: Problem, units: Array, z: Array) -> Array:
    on_floor: Array = (problem.box.floor & ~problem.box.held[units] & (z <= 0)).any(axis=1)
    return on_floor


def guesses(problem: Problem, most: int | None = None) -> Array:
    """(units, guesses, size): the model's own starts."""
    offered = problem.model.guess(problem.x)
    sets = [offered] if isinstance(offered, Mapping) else islice(offered, most)
    points = [problem.box.inside(problem.coefficients(named), problem.everyone) for named in sets]
    return np.stack(points, axis=1)


def space_filling(seeds: Array, size: int, n: int, skip: int = 0) -> Array:
    """(seeds, n, size) points of a Kronecker sequence, shifted by each seed."""
    steps = np.arange(skip, skip + n)[:, None] * _strides(size)
    points: Array = (uniforms(seeds, size)[:, None] + steps) % 1
    return points


@cache
def _strides(size: int) -> Array:
    """Square roots of primes, which are independent over the rationals."""
    numbers = np.arange(2, 8 * size + 8)
    prime = (numbers[:, None] % numbers == 0).sum(axis=1) == 1
    roots: Array = np.sqrt(numbers[prime][:size])
    return roots


def search(
    problem: Problem,
    seeds: Array,
    effort: int = 1,
    starts: Sequence[Array] = (),
    found: Found | None = None,
    units: Array | None = None,
) -> Found:
    """Climb from the guesses, ``starts`` and a space-filling set, and from more if they disagree.

    By default it begins afresh, for all units.
    """
    # A vector, such as the criteria, is useless beside scalars from far outside their ranges.
    found = found or Found.nothing(problem, is_thorough=not problem.box.in_vector.any())
    units = problem.everyone if units is None else units
    if not problem.size:
        found.summit.loglik[units] = loglik(problem, units, found.summit.z[units])
        found.summit.gain[units] = 0
        return found
    fixed = problem.candidate.spec.fixed
    if effort == 1 and not problem.variants and problem.model.is_unimodal(fixed):
        own, first_round = guesses(problem, 1), 1
    else:
        own, first_round = guesses(problem), problem.model.starts * effort
    # With `starts = 1` a model declares that its guesses suffice.
    is_extensible = found.is_thorough and first_round > 1
    rugged = rugged_coefficients(problem)
    if is_extensible and rugged:
        found.maxima = LocalMaxima(len(problem), problem.size)
    given = np.concatenate([own, *(start[:, None] for start in starts)], axis=1)
    scattered = _scatter(problem, units, own[units, 0], seeds[units], first_round - 1, 0)
    found.challenge(problem, units, np.concatenate([given[units], scattered], axis=1))
    unsure = found.n_at_best[units] < np.maximum(found.n_starts[units], min(first_round, 2))
    weak_units = units[:0]
    if is_extensible:
        count = max(MIN_EXTENDED_STARTS, EXTENDED_STARTS_PER_EFFORT * effort)
        weak_units = _search_extended_ranges(problem, found, units, seeds, count)
        unsure &= ~np.isin(units, weak_units)
    _escalate_starts(problem, found, units[unsure], own[:, 0], seeds, first_round)
    units = units[np.isfinite(found.summit.loglik[units])]
    if is_extensible:
        weak_units = np.union1d(weak_units, _find_weak_units(problem, found, units))
        _search_near_maxima(problem, found, weak_units, rugged)
    if rugged:
        _look_beside(problem, found, units, rugged)
    if is_extensible:
        is_beyond = count_excursions(problem.box, found.summit.z[units]) > 1
        units = np.union1d(weak_units, units[is_beyond])
        _search_scaled(problem, found, units, own[units], rugged)
        for _ in range(HOP_ROUNDS):
            before = found.summit.take(units)
            _search_scaled(problem, found, units, before.z[:, np.newaxis], rugged)
            units = units[found.summit.loglik[units] > before.loglik + SAME_PEAK]
    return found


def _find_weak_units(problem: Problem, found: Found, units: Array) -> Array:
    """Return those of ``units`` that are weakly identified at any competitive archived maximum."""
    weak_units = units[:0]
    if found.maxima is None:
        return weak_units
    for rank in range(CAPACITY):
        owners, maxima = found.maxima.get_competitive(units, rank)
        if len(owners):
            is_weak = find_weak_coefficients(problem, owners, maxima.z).any(axis=1)
            weak_units = np.union1d(weak_units, owners[is_weak])
    return weak_units


def _search_near_maxima(problem: Problem, found: Found, units: Array, rugged: list[int]) -> None:
    """Scan the ``rugged`` coefficients, then try the bounds near each competitive maximum."""
    if not len(units):
        return
    for index in rugged:
        scanned = scan_profile(problem, units, found.summit.take(units), index)
        _accept_improvements(problem, found, *scanned)
    _search_boundaries(problem, found, units, found.summit.take(units), rugged)
    if found.maxima:
        for runners_up in [
            found.maxima.get_competitive(units, rank) for rank in range(1, CAPACITY)
        ]:
            _search_boundaries(problem, found, *runners_up, rugged)


def _search_boundaries(
    problem: Problem, found: Found, units: Array, origins: Summit, rugged: list[int]
) -> None:
    """Start on the natural bounds near ``origins``, which has one member for each of ``units``."""
    if not len(units):
        return
    for radius in (FIRST_RADIUS, RUGGED_RADIUS) if rugged else (FIRST_RADIUS,):
        ended = run_boundary_starts(problem, units, origins, radius)
        _accept_improvements(problem, found, units, ended)


def _search_scaled(
    problem: Problem, found: Found, units: Array, z: Array, rugged: list[int]
) -> None:
    """Scale ``z``, (units, starts, size), and hop from each unit's best result if competitive."""
    if not len(units):
        return
    ended = run_scaled_starts(
        problem, units.repeat(z.shape[1]), z.reshape(-1, problem.size), rugged
    )
    origins = _take_best(ended, len(units))
    rows = np.flatnonzero(origins.loglik > found.summit.loglik[units] - MAX_DEFICIT)
    _accept_improvements(problem, found, units, ended)
    if len(rows):
        for index in rugged:
            hops = hop(problem, units[rows], origins.take(rows), index)
            _accept_improvements(problem, found, units[rows], hops)


def _take_best(ended: Summit, unit_count: int) -> Summit:
    logliks = ended.loglik.reshape(unit_count, -1)
    return ended.take(np.arange(unit_count) * logliks.shape[1] + logliks.argmax(axis=1))


def _escalate_starts(
    problem: Problem, found: Found, units: Array, guess: Array, seeds: Array, first_count: int
) -> None:
    """Run further rounds of starts inside the declared ranges, for units whose starts disagree."""
    used = first_count
    for multiple in ESCALATION:
        if not len(units):
            break
        before, count = found.summit.loglik[units], multiple * max(first_count, 2)
        scattered = _scatter(problem, units, guess[units], seeds[units], count, used)
        found.challenge(problem, units, scattered)
        used += count
        is_improved = found.summit.loglik[units] > before + SAME_PEAK
        units = units[is_improved | (found.n_at_best[units] < 3)]


def _search_extended_ranges(
    problem: Problem, found: Found, units: Array, seeds: Array, start_count: int
) -> Array:
    """Run ``start_count`` extended starts for each weakly identified unit, and return those units.

    A unit gets another round if its maximum improves, or if that lies beyond several search limits,
    where suprema are numerous.
    """
    units = units[np.isfinite(found.summit.loglik[units])]
    searched, point_count = units[:0], start_count * TOURNAMENT
    for round_index in range(EXTENDED_ROUNDS):
        if not len(units):
            break
        is_weak = find_weak_coefficients(problem, units, found.summit.z[units])
        units, is_weak = units[is_weak.any(axis=1)], is_weak[is_weak.any(axis=1)]
        if not len(units):
            break
        searched, before = np.union1d(searched, units), found.summit.take(units)
        points = space_filling(seeds[units], problem.size, point_count, round_index * point_count)
        points = points.reshape(len(units), TOURNAMENT, start_count, -1).swapaxes(1, 2)
        ended = run_extended_starts(problem, units, before.z, is_weak, points)
        _accept_improvements(problem, found, units, ended)
        is_improved = found.summit.loglik[units] > before.loglik + SAME_PEAK
        units = units[is_improved | (count_excursions(problem.box, found.summit.z[units]) > 1)]
    return searched


def _accept_improvements(problem: Problem, found: Found, units: Array, ended: Summit) -> None:
    """Refine each unit's best member of ``ended`` as one more start, if it improves ``found``."""
    if not len(units):
        return
    members = units.repeat(len(ended.z) // len(units))
    ended.loglik[is_degenerate(problem, members, ended.z)] = -np.inf
    if found.is_thorough:
        continue_unconverged(problem, units, ended, found.summit.loglik[units], COARSE_GAIN)
        ended.loglik[is_degenerate(problem, members, ended.z)] = -np.inf
    if found.maxima:
        found.maxima.add_members(units, ended)
    np.add.at(found.summit.evaluations, members, ended.evaluations)
    best = _take_best(ended, len(units))
    if (better := best.loglik > found.summit.loglik[units] + SAME_PEAK).any():
        found.challenge(problem, units[better], best.z[better, np.newaxis])


def _look_beside(problem: Problem, found: Found, units: Array, rugged: list[int]) -> None:
    """Hop from each summit, and again from any better one. Only a better one counts as a start."""
    for _ in range(HOP_ROUNDS):
        if not len(units):
            break
        before = found.summit.loglik[units]
        for index in rugged:
            ended = hop(problem, units, found.summit.take(units), index)
            _accept_improvements(problem, found, units, ended)
        units = units[found.summit.loglik[units] > before]


def _scatter(
    problem: Problem, units: Array, guess: Array, seeds: Array, n: int, skip: int
) -> Array:
    box = problem.box
    if not n:
        return np.empty((len(units), 0, problem.size))
    points = space_filling(seeds, problem.size, n * TOURNAMENT, skip * TOURNAMENT)
    # A vector drawn from its whole range is absurd, so it is drawn from around the guess.
    centre = guess[:, None]
    reach = np.where(box.open_below | box.logarithmic, 0.1, np.minimum(centre + 0.01, 0.3))
    points = np.where(box.in_vector, centre + reach * (1.8 * points - 0.9), points)
    points = np.clip(points, box.lower[units, None], box.upper[units, None])
    members = np.repeat(units, n * TOURNAMENT)
    heights = loglik(problem, members, points.reshape(len(members), -1)).reshape(-1, TOURNAMENT)
    winners = np.arange(len(heights)) * TOURNAMENT + heights.argmax(axis=1)
    chosen, members = points.reshape(len(members), -1)[winners], members[winners]
    lost = np.flatnonzero(np.isinf(heights.max(axis=1)))
    for _ in range(6):  # Where the data are impossible, retreat towards the guess.
        if not len(lost):
            break
        chosen[lost] = (chosen[lost] + guess[lost // n]) / 2
        lost = lost[np.isinf(loglik(problem, members[lost], chosen[lost]))]
    return np.reshape(chosen, (len(units), n, -1))


def round_integers(problem: Problem, summit: Summit, units: Array) -> None:
    """Move these summits to the better whole neighbour of each integer coefficient."""
    box = problem.box
    units = units[np.isfinite(summit.loglik[units])]
    if not len(units) or not box.integer.any():
        return
    members = np.repeat(units, 2)
    lower, upper = box.lower[members], box.upper[members]
    for index in np.flatnonzero(box.integer):
        values = box.values(summit.z[members], members)
        values[::2, index] = np.floor(values[::2, index])
        values[1::2, index] = np.ceil(values[1::2, index])
        z = box.inside(values, members)
        lower[:, index] = upper[:, index] = z[:, index]
        ended = climb(problem, members, z, bounds=(lower, upper))
        better = np.arange(0, len(members), 2) + (ended.loglik[1::2] > ended.loglik[::2])
        summit.put(units, ended.take(better))
        lower, upper = lower[better].repeat(2, axis=0), upper[better].repeat(2, axis=0)


def final_bounds(problem: Problem, units: Array, z: Array) -> Bounds:
    """The box, with integers held where they are."""
    box = problem.box
    return np.where(box.integer, z, box.lower[units]), np.where(box.integer, z, box.upper[units])


def polish(problem: Problem, summit: Summit, units: Array) -> None:
    """Take Newton steps, where scoring has not converged."""
    if not len(units):
        return
    z = summit.z[units]
    bounds = final_bounds(problem, units, z)
    ended = climb(problem, units, z, bounds=bounds, slope=observed, iterations=30)
    sound = ~is_degenerate(problem, units, ended.z) & np.isfinite(ended.gain)
    summit.put(units[sound], ended.take(sound))
    summit.evaluations[units] += ended.evaluations


def refine_with_bfgs(problem: Problem, summit: Summit, units: Array) -> None:
    """Run BFGS from the best point of each of ``units``, and update ``summit`` in place."""
    if not len(units):
        return
    z = summit.z[units]
    ended = maximize_bfgs(problem, units, z, final_bounds(problem, units, z), summit.loglik[units])
    is_valid = ~is_degenerate(problem, units, ended.z) & (ended.loglik >= summit.loglik[units])
    summit.put(units[is_valid], ended.take(is_valid))
    summit.evaluations[units] += ended.evaluations


def rescue(problem: Problem, summit: Summit, unit: int) -> None:
    """Hand one straggler to SciPy's simplex, which needs no smoothness."""
    from scipy.optimize import minimize

    member = np.array([unit])
    lower, upper = final_bounds(problem, member, summit.z[member])
    result = minimize(  # type: ignore[call-overload]  # The stubs lack the option `adaptive`.
        lambda z: -loglik(problem, member, z[np.newaxis])[0],
        summit.z[unit],
        method="Nelder-Mead",
        bounds=list(zip(lower[0], upper[0], strict=True)),
        options={"maxfev": 60 * problem.size, "xatol": 1e-8, "fatol": TOLERANCE, "adaptive": True},
    )
    summit.evaluations[unit] += result.nfev
    if -result.fun > summit.loglik[unit] and not is_degenerate(problem, member, result.x[None])[0]:
        summit.z[unit], summit.loglik[unit] = result.x, -result.fun
        polish(problem, summit, member)
