"""Decide what a summit is: a peak, a ridge, or the foot of a slope that rises for ever.

The information matrix only names suspects. Each is then moved, near and far and both ways, while
the other coefficients are refitted, to see where the likelihood stays as high.
"""

from dataclasses import dataclass, field

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import TOLERANCE, Summit, climb
from deciban.core.engine.likelihood import newton, scoring
from deciban.core.engine.problem import Problem, units_of
from deciban.core.engine.search import (
    FIRST_ORDER,
    Found,
    final_bounds,
    guesses,
    is_degenerate,
    polish,
    refine_with_bfgs,
    rescue,
    space_filling,
)
from deciban.core.engine.steps import (
    absolute,
    at_bounds,
    covariance,
    is_definite,
    remaining_gain,
    restrict,
)

LEVEL = 2e-5  # a smaller loss of log-likelihood counts as none
NEAR, FAR = 0.02, 0.5  # probe distances, in declared ranges
WEAK = 1.0  # less information than this leaves a standard error above the declared range
SINGULAR = 1e3  # a variance, in declared ranges, that only a ridge gives
CRAWL = 1e-3  # what may be left to gain on the way to a supremum
RETRIES = 4


@dataclass
class Diagnosis:
    """Per-coefficient arrays are (units, size)."""

    information: Array
    """Observed, by position in the box."""
    on_bound: Array
    runaway: Array
    """+1 or −1 where the likelihood keeps rising that way."""
    undetermined: Array
    unbounded: Array
    converged: Array
    """Whether the first-order test passed."""
    n_params: Array
    rank: Array
    limits: dict[int, str] = field(default_factory=dict)
    """The model's own reasons to call a unit unbounded."""


def diagnose(problem: Problem, found: Found) -> Diagnosis:
    """Examine every unit's summit, and improve it in place if that turns up a better point."""
    n, size, summit = len(problem), problem.size, found.summit
    flags = np.zeros((n, size), bool)
    free_count = (~problem.box.held).sum(axis=1)
    result = Diagnosis(
        np.zeros((n, size, size)),
        flags.copy(),
        np.zeros((n, size), np.int8),
        flags.copy(),
        np.zeros(n, bool),
        np.full(n, size == 0),
        free_count.copy(),
        free_count.copy(),
    )
    units = np.flatnonzero(np.isfinite(summit.loglik) & (size > 0))
    for attempt in range(RETRIES):
        if not len(units):
            break
        claimed, height = summit.gain[units], summit.loglik[units]
        _measure(problem, summit, units, result)
        improved, starts = _classify(problem, summit, units, result)
        unbounded = result.unbounded[units]
        # Second differences fail on the ever sharper features that lead to a supremum.
        summit.gain[units[unbounded]] = np.fmin(summit.gain[units], claimed)[unbounded]
        gain = summit.gain[units]
        result.converged[units] = gain < np.where(unbounded, CRAWL, FIRST_ORDER)
        if attempt == RETRIES - 1:
            result.converged[units[improved]] = False
            break
        if improved.any():
            found.improve(problem, units[improved], starts[improved])
        slow = ~improved & ~(gain < np.where(unbounded, CRAWL, 100 * TOLERANCE))
        _pursue(problem, summit, units[slow], claimed[slow], result)
        # A gain of NaN marks a supremum that `_pursue` has accepted.
        has_improved = summit.loglik[units] - height > 10 * TOLERANCE
        units = units[has_improved & ~np.isnan(summit.gain[units])]
    _ask_about_limits(problem, summit, result)
    return result


def _pursue(
    problem: Problem, summit: Summit, units: Array, claimed: Array, result: Diagnosis
) -> None:
    """Go after the gain that Newton's method expects, where the optimiser had ``claimed`` less."""
    if not len(units):
        return
    height = summit.loglik[units]
    polish(problem, summit, units)
    unfounded = (summit.loglik[units] - height < 10 * TOLERANCE) & (claimed < FIRST_ORDER)
    summit.gain[units[unfounded]] = claimed[unfounded]
    refine_with_bfgs(problem, summit, units[~(summit.gain[units] < FIRST_ORDER)])
    for unit in units[~(summit.gain[units] < FIRST_ORDER)]:
        rescue(problem, summit, unit)
    # Where derivatives have given out, a supremum stands if no probe and no simplex can beat it.
    is_unbounded = result.unbounded[units] | np.isin(units, list(_find_limits(problem, summit)))
    stuck = is_unbounded & (summit.loglik[units] - height < CRAWL)
    result.converged[units] = stuck | (summit.gain[units] < FIRST_ORDER)
    summit.gain[units[stuck & ~(summit.gain[units] < CRAWL)]] = np.nan


def _find_limits(problem: Problem, summit: Summit) -> dict[int, str]:
    """Return the model's reason for each unit that it calls unbounded."""
    p, x = problem.arguments(problem.box.values(summit.z, problem.everyone), problem.everyone)
    return {
        unit: reason
        for reason, mask in problem.model.limiting(p, x).items()
        for unit in units_of(mask, len(problem), reason).tolist()
    }


def _ask_about_limits(problem: Problem, summit: Summit, result: Diagnosis) -> None:
    result.limits = _find_limits(problem, summit)
    if result.limits and problem.size:
        units = np.array(sorted(result.limits))
        result.unbounded[units] = True
        free_count = (~problem.box.held[units]).sum(axis=1)
        result.n_params[units] = free_count - structural_nullity(problem, units)


def _measure(problem: Problem, summit: Summit, units: Array, result: Diagnosis) -> None:
    """Record the observed information, and the gain that Newton's method would still expect."""
    z = summit.z[units]
    slope = newton(problem, units, z)
    free = ~at_bounds(z, slope.gradient, final_bounds(problem, units, z))
    curvature = restrict(slope.information, free)
    unclear = ~is_definite(curvature)
    if unclear.any():
        curvature[unclear] = absolute(curvature[unclear])
    gain = remaining_gain(slope.gradient, curvature, free)
    summit.gain[units] = np.where(np.isnan(gain), summit.gain[units], gain)
    result.information[units] = slope.information


def _classify(
    problem: Problem, summit: Summit, units: Array, result: Diagnosis
) -> tuple[Array, Array]:
    """Fill in the result. Returns which units a probe improved on, and where."""
    box, z = problem.box, summit.z[units]
    held, lower, upper = box.held[units], box.lower[units], box.upper[units]
    slope = scoring(problem, units, z)
    # Where the likelihood is even in a coefficient, as in an SD at 0, only its curvature informs.
    own, bend = np.einsum("mii->mi", slope.information), result.information[units].diagonal(0, 1, 2)
    np.copyto(own, bend, where=own < bend / 100)
    natural = ((z <= lower) & ~box.open_below) | ((z >= upper) & ~box.open_above)
    pressing = natural & at_bounds(z, slope.gradient, (lower, upper))
    # On a level ridge that ends on a bound, the search leaves up to this much slope.
    residue = 1e-3 + np.sqrt(8 * np.fmax(summit.gain[units, None], TOLERANCE) * np.abs(own))
    free = ~held & ~(pressing & (np.abs(slope.gradient) > residue))
    spread = covariance(slope.information, free)
    variance = np.maximum(
        spread.diagonal(axis1=1, axis2=2),
        np.abs(covariance(result.information[units], free).diagonal(axis1=1, axis2=2)),
    )
    at_limit = ~held & (((z <= lower) & box.open_below) | ((z >= upper) & box.open_above))
    suspect = (free & (variance > 1 / WEAK)) | at_limit
    result.on_bound[units] = natural & ~held
    result.runaway[units], result.undetermined[units], result.unbounded[units] = 0, False, False
    result.n_params[units] = result.rank[units] = (~held).sum(axis=1)
    improved, starts = np.zeros(len(units), bool), z.copy()
    rows = np.flatnonzero(suspect.any(axis=1))
    cornered = np.flatnonzero(~suspect.any(axis=1) & (~held & ~free).any(axis=1))
    if len(cornered):
        # Bounds may pin down more coefficients than the design could determine.
        loose = covariance(slope.information[cornered], ~held[cornered]).diagonal(0, 1, 2)
        if len(surplus := units[cornered[loose.max(axis=1) > SINGULAR]]):
            result.n_params[surplus] -= structural_nullity(problem, surplus)
            result.rank[surplus] = result.n_params[surplus]
    if not len(rows):
        return improved, starts

    units, z, lower, upper, at_limit = (
        units[rows],
        z[rows],
        lower[rows],
        upper[rows],
        at_limit[rows],
    )
    level, best = _probe(problem, summit, units, suspect[rows], spread[rows])
    improved[rows], starts[rows] = best.loglik > summit.loglik[units] + CRAWL, best.z
    far_down, near_down, near_up, far_up = level
    # A probe that a bound holds back stays where it is, and so counts as level.
    down, up = far_down | ((z < 0) & near_down), far_up | ((z > 1) & near_up)
    flat = (near_down & (z > lower)) | (near_up & (z < upper)) | at_limit
    direction = (up & ~down & box.open_above).astype(np.int8) - (down & ~up & box.open_below)
    flat |= direction != 0

    information = restrict(slope.information[rows], flat)
    np.einsum("mii->mi", information)[~flat] = 2 * WEAK
    nullity = np.maximum((np.linalg.eigvalsh(information) < WEAK).sum(axis=1), flat.any(axis=1))
    structural = structural_nullity(problem, units)
    # A ridge that the design leaves at all parameter values is no sign of an infinite estimate.
    excess = (nullity > structural) | at_limit.any(axis=1)
    unbounded = excess & (direction != 0).any(axis=1)
    adrift = (up & box.open_above) | (down & box.open_below)
    unclear = np.flatnonzero(excess & ~unbounded & adrift.any(axis=1))
    if len(unclear):
        unbounded[unclear] = ~_holds_in_range(problem, summit, units[unclear], adrift[unclear])
    result.unbounded[units] = unbounded
    result.runaway[units] = direction * unbounded[:, None]
    result.undetermined[units] = flat & (result.runaway[units] == 0)
    result.rank[units] -= nullity
    result.n_params[units] -= np.where(unbounded, structural, np.maximum(nullity, structural))
    return improved, starts


def _probe(
    problem: Problem, summit: Summit, units: Array, suspect: Array, spread: Array
) -> tuple[Array, Summit]:
    """(4, units, size): whether each probe kept the height. And each unit's highest probe."""
    box = problem.box
    row, index = np.nonzero(suspect)
    z, members = summit.z[units[row]], units[row]
    here = z[np.arange(len(row)), index]
    targets = np.stack(
        [np.minimum(here - FAR, 0), here - NEAR, here + NEAR, np.maximum(here + FAR, 1)]
    ).clip(box.lower[members, index], box.upper[members, index])
    ridge = np.nan_to_num(spread[row, index] / spread[row, index, index][:, None]).clip(-10, 10)
    # Each probe sets out three ways: along the ridge as the box sees it, as the coefficients see
    # it, and with the other coefficients left in place.
    along = (targets - here)[..., None] * ridge
    values, rates = box.values_and_rates(z, members)
    own = np.s_[..., np.arange(len(row)), index]
    distance = (box.values(z + along, members)[own] - values[own]) / rates[own]
    straight = box.inside(values + rates * ridge * distance[..., None], members)
    starts = np.stack([z + along, straight, z + 0 * along], axis=2).reshape(-1, problem.size)
    suspect_of = np.tile(np.arange(len(row)).repeat(3), 4)
    members, pinned = members[suspect_of], (np.arange(len(starts)), index[suspect_of])
    lower, upper = final_bounds(problem, members, z[suspect_of])
    lower[pinned] = upper[pinned] = targets.repeat(3)
    goal = summit.loglik[members] - LEVEL
    ended = climb(
        problem, members, starts, bounds=(lower, upper), goal=goal, rivals=3, iterations=20
    )
    ended.loglik[is_degenerate(problem, members, ended.z)] = -np.inf
    np.add.at(summit.evaluations, members, ended.evaluations)
    level = np.zeros((4, *suspect.shape), bool)
    level[:, row, index] = (ended.loglik >= goal).reshape(4, -1, 3).any(axis=2)
    order = np.lexsort((ended.loglik, row[suspect_of]))
    return level, ended.take(order[np.cumsum(np.bincount(row[suspect_of])) - 1])


def _holds_in_range(problem: Problem, summit: Summit, units: Array, adrift: Array) -> Array:
    """Whether the height survives when all drifting coefficients are put at ordinary values."""
    box = problem.box
    z = np.where(adrift, guesses(problem, 1)[units, 0].clip(0, 1), summit.z[units])
    bounds = np.where(adrift, z, box.lower[units]), np.where(adrift, z, box.upper[units])
    goal = summit.loglik[units] - LEVEL
    holds: Array = climb(problem, units, z, bounds=bounds, goal=goal).loglik >= goal
    return holds


def ordinary_points(problem: Problem, units: Array, n: int) -> Array:
    """(units, n, size): points near the guess that are on no bound and special in no way."""
    box = problem.box
    scattered = 0.1 + 0.8 * space_filling(np.zeros(1, np.int64), problem.size, n)
    guess = guesses(problem, 1)[units].clip(0, 1)
    mixed = guess + np.where(box.in_vector, 0.05, 0.15) * (scattered - guess)
    points: Array = np.clip(mixed, box.lower[units, None], box.upper[units, None])
    return points


def nullity_at(problem: Problem, units: Array, points: Array) -> Array:
    """The least number, over (units, n, size) points, of directions that change no prediction."""
    members = np.repeat(units, points.shape[1])
    slope = scoring(problem, members, points.reshape(len(members), -1))
    diagonal = slope.information.diagonal(axis1=1, axis2=2)
    # Rounding alone gives a coefficient that nothing depends on this much information.
    noise = 1e-13 * problem.counts[:, members].sum(axis=(0, 2))[:, None]
    scale = np.where(diagonal > noise, 1 / np.sqrt(diagonal), 0)
    roots = np.linalg.eigvalsh(slope.information * scale[:, :, None] * scale[:, None, :])
    nullity = (roots < 1e-10).sum(axis=1).reshape(len(units), -1).min(axis=1)
    free_nullity: Array = nullity - problem.box.held[units].sum(axis=1)
    return free_nullity


def structural_nullity(problem: Problem, units: Array) -> Array:
    """How many directions the design leaves undetermined whatever the parameters are."""
    return nullity_at(problem, units, ordinary_points(problem, units, 3))
