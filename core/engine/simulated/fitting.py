"""Fit a simulator, one unit at a time.

The search holds its random numbers fixed, which makes the surface nearly smooth. The height that is
reported comes from fresh draws, so the search cannot profit from its own noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import Summit
from deciban.core.engine.diagnosis import Diagnosis
from deciban.core.engine.problem import Problem
from deciban.core.engine.scan import with_states
from deciban.core.engine.search import Found, guesses, is_degenerate, space_filling
from deciban.core.engine.simulated.draws import Designs
from deciban.core.engine.simulated.likelihood import Simulated
from deciban.core.engine.simulated.quantile_density import RepeatedDrawsError
from deciban.core.engine.simulated.surface import WIDEST, Peak, peak, refine_optimum, simplex
from deciban.core.errors import InputError

MAX_COEFFICIENTS = 20
ROUGH = 0.2  # the share of the draws that the first climbs use
FINE_DENSITY = 4  # a density needs this many times the draws for as smooth a top
SAME_PEAK = 2.0
GRADIENT_REPEATS = 6  # independent sets of random numbers for the last Newton step
FAR = 2.0  # in declared ranges


def fit_by_simulation(
    problem: Problem, seeds: Array, effort: int = 1, inherited: Sequence[tuple[Array, ...]] = ()
) -> tuple[Found, Diagnosis, Array]:
    """Also returns each log-likelihood's error. ``inherited`` holds (units, coefficients, ...)."""
    n, size = len(problem), problem.size
    if size > MAX_COEFFICIENTS:
        raise InputError(
            f"{problem.candidate.name} has {size} parameters, and the limit for a model that can "
            f"only be simulated is {MAX_COEFFICIENTS}. Split the units with --by, or vary less"
        )
    found, errors = Found.nothing(problem), np.full(n, np.nan)
    free_count = (~problem.box.held).sum(axis=1)
    diagnosis = Diagnosis(
        information=np.zeros((n, size, size)),
        on_bound=np.zeros((n, size), bool),
        runaway=np.zeros((n, size), np.int8),
        undetermined=np.zeros((n, size), bool),
        unbounded=np.zeros(n, bool),
        converged=np.zeros(n, bool),
        n_params=free_count,
        rank=free_count.copy(),
    )
    own = guesses(problem) if size else np.zeros((n, 1, 0))
    for index, seed in enumerate(seeds.tolist()):
        unit = _Unit(problem, np.array([index]), seed)
        given = [values[units == problem.batch.units[index]] for units, values, *_ in inherited]
        starts = [own[index], *(problem.box.inside(values, unit.member) for values in given)]
        ends, heights = unit.explore(np.concatenate(starts), problem.model.starts * effort)
        found.n_starts[index] = len(heights)
        found.n_at_best[index] = (heights > heights.max() - SAME_PEAK).sum()
        if np.isfinite(heights.max()):
            top = unit.settle(ends[heights.argmax()])
            if is_degenerate(problem, unit.member, top.z[np.newaxis])[0]:
                found.degenerate[index] = True
                continue
            errors[index] = unit.record(top, found.summit)
            unit.diagnose(top, diagnosis)
    return found, diagnosis, errors


def refit_by_simulation(problem: Problem, starts: Sequence[Array], seeds: Array | None) -> Summit:
    """Like `refit`: ``starts`` are (units, size) coefficients, and a failure's height is NaN."""
    summit = Found.nothing(problem).summit
    own = guesses(problem) if problem.size else np.zeros((len(problem), 1, 0))
    for index in range(len(problem)):
        unit = _Unit(problem, np.array([index]), 0 if seeds is None else int(seeds[index]))
        given = [problem.box.inside(start[[index]], unit.member) for start in starts]
        ends, heights = unit.explore(np.concatenate([own[index], *given]), 1)
        if np.isfinite(heights.max()) and (top := unit.settle(ends[heights.argmax()])).settled:
            unit.record(top, summit)
    summit.loglik[np.isinf(summit.loglik)] = np.nan
    return summit


@dataclass
class _Unit:
    problem: Problem
    member: Array
    seed: int
    evaluations: int = 0
    error: Exception | None = None
    """The last one that a probe of the sampler raised."""

    def __post_init__(self) -> None:
        box, self.index = self.problem.box, int(self.member[0])
        self.model = cast(Simulated, self.problem.model)
        self.free = ~box.held[self.index]
        self.lower = np.maximum(box.lower[self.index], -FAR)
        self.upper = np.minimum(box.upper[self.index], 1 + FAR)
        self.counts = self.problem.counts[:, self.index]
        self.fine_effort = 1 if self.problem.is_choice else FINE_DENSITY

    def designs(self, z: Array) -> Designs:
        values = self.problem.box.values(z[np.newaxis], self.member)
        p, x = self.problem.arguments(values, self.member)
        return self.model.designs(p, with_states(self.problem.model, p, x))

    def height(self, z: Array, effort: float = 1, seed: int | None = None) -> float:
        self.evaluations += 1
        try:
            predicted = self.model.estimate(
                self.designs(z), effort, self.seed if seed is None else seed
            )
        except (ValueError, ArithmeticError) as error:
            # A sound sampler may overflow, or be refused its arguments, far from the data.
            is_in_range = ((z >= 0) & (z <= 1)).all()
            if is_in_range and not isinstance(error, RepeatedDrawsError):
                raise
            self.error = error
            return -np.inf
        predicted = predicted[self.counts > 0]
        logs = np.log(predicted) if self.problem.is_choice else predicted
        return float(
            np.nan_to_num(self.counts[self.counts > 0] @ logs, nan=-np.inf, neginf=-np.inf)
        )

    def _along(self, z: Array, free: Array, effort: float, part: Array) -> float:
        whole = z.copy()
        whole[free] = part
        return self.height(whole, effort)

    def explore(self, given: Array, n_starts: int) -> tuple[Array, Array]:
        """Rough climbs, from the highest of the given points and of a space-filling set."""
        free = self.free
        if not free.any():
            return given[:1], np.array([self.height(given[0], ROUGH)])
        scattered = space_filling(np.array([self.seed]), len(free), 4 * n_starts * free.sum())[0]
        points = np.concatenate([given, scattered]).clip(self.lower, self.upper)
        heights = np.array([self.height(point, ROUGH) for point in points])
        if self.error and not np.isfinite(heights).any():
            raise self.error
        ends = points[np.argsort(-heights, kind="stable")[:n_starts]]
        heights = np.empty(len(ends))
        for index, z in enumerate(ends):
            rough = partial(self._along, z.copy(), free, ROUGH)
            z[free], heights[index] = simplex(rough, z[free], self.lower[free], self.upper[free])
        on_floor = is_degenerate(self.problem, self.member.repeat(len(ends)), ends)
        return ends, heights if on_floor.all() else np.where(on_floor, -np.inf, heights)

    def settle(self, z: Array) -> Peak:
        """The top near ``z``, with whole numbers where they are required."""
        box, free = self.problem.box, self.free.copy()
        top = self._peak(z, free)
        for index in np.flatnonzero(box.integer & free):
            values = box.values(np.stack([top.z, top.z]), self.member)
            values[:, index] = np.floor(values[0, index]), np.ceil(values[0, index])
            free[index] = False
            sides = [self._peak(side, free) for side in box.inside(values, self.member)]
            best = max(sides, key=lambda side: self.height(side.z))
            top = best._replace(information=top.information)
        return top

    def _peak(self, z: Array, free: Array) -> Peak:
        z, information = z.copy(), np.zeros((len(z), len(z)))
        if not free.any():
            return Peak(z, information, 0, 0, True)
        rng = np.random.default_rng([self.seed, 1])
        height = partial(self._along, z.copy(), free, self.fine_effort)
        top = peak(height, z[free], self.lower[free], self.upper[free], rng)
        z[free], information[np.ix_(free, free)] = top.z, top.information
        return top._replace(z=z, information=information)

    def record(self, top: Peak, summit: Summit) -> float:
        """Store the optimum and an unbiased estimate of the maximum. Returns its standard error."""
        rng = np.random.default_rng([self.seed, 2])
        is_movable = self.free & ~self.problem.box.integer
        objectives = [
            partial(self.height, effort=self.fine_effort, seed=seed)
            for seed in rng.integers(2**62, size=GRADIENT_REPEATS).tolist()
        ]
        lower, upper = (np.where(is_movable, edge, top.z) for edge in (self.lower, self.upper))
        z, deficit, deficit_se = refine_optimum(objectives, top, lower, upper)
        loglik, error = self.model.measure(self.designs(z), rng)
        summit.z[self.index], summit.loglik[self.index] = z, loglik + deficit
        summit.gain[self.index], summit.evaluations[self.index] = top.gain, self.evaluations
        return float(np.sqrt(error**2 + deficit_se**2 + 1e-12))

    def diagnose(self, top: Peak, result: Diagnosis) -> None:
        """Noise hides an exact ridge, so every parameter counts, determined or not."""
        box, index, z, free = self.problem.box, self.index, top.z, self.free
        result.information[index], result.converged[index] = top.information, top.settled
        at_low, at_high = z <= self.lower, z >= self.upper
        result.on_bound[index] = free & ((at_low & ~box.open_below) | (at_high & ~box.open_above))
        inner = free & ~result.on_bound[index]
        roots, vectors = np.linalg.eigh(top.information[np.ix_(inner, inner)])
        flat = roots * WIDEST**2 < max(10 * top.noise, WIDEST**2)
        loose = np.zeros(len(z), bool)
        loose[inner] = (vectors[:, flat] ** 2).sum(axis=1) > 0.01
        # It runs away if a point far out on one side is as high, and one on the other is not.
        away = (free & at_high & box.open_above).astype(np.int8) - (free & at_low & box.open_below)
        level = self.height(z) - max(3 * top.noise, 0.05)
        for coefficient in np.flatnonzero(inner & (away == 0)):
            ends = np.stack([z, z])
            ends[:, coefficient] = self.lower[coefficient], self.upper[coefficient]
            down, up = (self.height(end) >= level for end in ends)
            away[coefficient] = int(up and not down and box.open_above[coefficient]) - int(
                down and not up and box.open_below[coefficient]
            )
        result.runaway[index], result.unbounded[index] = away, away.any()
        result.undetermined[index] = loose & (away == 0)
        result.rank[index] -= max(flat.sum(), away.any())
