"""Profile likelihoods: the best fit that is left when one coefficient is held away from its own.

Distances are in the box's coordinates. A *root* is √(2 × the log-likelihood that is lost), which
would be the distance in standard errors if the likelihood were normal.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.climbing import climb
from deciban.core.engine.estimates import Z_95
from deciban.core.engine.likelihood import Slope, scoring
from deciban.core.engine.search import guesses, is_degenerate
from deciban.core.engine.steps import covariance
from deciban.core.stats.duel import Side
from deciban.core.stats.replicates import pinned

CLOSE = 0.03  # a root this near its goal leaves only a last interpolation
CLIMB_TOLERANCE = 1e-3
LONGEST_FIRST_STEP = 0.4
GROWTH = 4  # the most that a step grows by while no end is in sight
MAX_ROUNDS = 30


@dataclass(frozen=True)
class Profiler:
    """Methods take ``unit`` and ``index``: for each profile, its unit and its coefficient."""

    side: Side
    rough: Array
    """Units whose summit may be a plateau, from which a climb cannot find its way alone."""

    @cached_property
    def summit(self) -> Array:
        return self.side.position

    @cached_property
    def slope(self) -> Slope:
        return scoring(self.side.problem, self.side.problem.everyone, self.summit)

    @cached_property
    def on_bound(self) -> Array:
        problem = self.side.problem
        result: Array = pinned(problem, problem.everyone, self.summit) & ~problem.box.integer
        return result

    @cached_property
    def covariance(self) -> Array:
        free = ~self.side.problem.box.held & ~self.on_bound
        return covariance(self.slope.information, free, ridge=1e-2)

    @cached_property
    def guesses(self) -> Array:
        return guesses(self.side.problem)

    def ridge(self, unit: Array, index: Array) -> Array:
        """How all coefficients move, to first order, for each unit that the held one moves."""
        along = np.nan_to_num(
            self.covariance[unit, index] / self.covariance[unit, index, index, None]
        )
        along[self.rough[unit]] = 0
        along[np.arange(len(unit)), index] = 1
        return along

    def best(self, unit: Array, index: Array, start: Array, fallback: Array) -> tuple[Array, Array]:
        """The root and the position, with each coefficient held where ``start`` has it."""
        problem, held = self.side.problem, (np.arange(len(unit)), index)
        lower, upper = problem.box.lower[unit], problem.box.upper[unit]
        lower[held] = upper[held] = start[held].clip(lower[held], upper[held])
        height, z = np.full(len(unit), -np.inf), start.clip(lower, upper)

        def attempt(some: Array, points: Array) -> None:
            if not len(some):
                return
            bounds = lower[some], upper[some]
            ended = climb(
                problem, unit[some], points, bounds=bounds, tolerance=CLIMB_TOLERANCE, iterations=25
            )
            won = (ended.loglik > height[some]) & ~is_degenerate(problem, unit[some], ended.z)
            height[some[won]], z[some[won]] = ended.loglik[won], ended.z[won]

        attempt(held[0], start)
        lost = np.flatnonzero(np.isinf(height))
        attempt(lost, fallback[lost])
        low = self.compute_root(unit, height) > Z_95 - CLOSE
        if len(again := np.flatnonzero(np.isinf(height) | (self.rough[unit] & low))):
            attempt(again, self.guesses[unit[again], 0])
        return self.compute_root(unit, height), z

    def ends(
        self, unit: Array, index: Array, sign: Array, goal: float = Z_95
    ) -> tuple[Array, Array]:
        """Where the root first reaches ``goal`` in each direction, or else the edge of the box.

        Also returns, for each end, the positions of all coefficients at the last point before it.
        """
        box, origin = self.side.problem.box, self.summit[unit, index]
        room = np.where(sign > 0, box.upper[unit, index] - origin, origin - box.lower[unit, index])
        distance = np.minimum(self._first_step(unit, index, sign, goal), room)
        # Each end lies between an inner and an outer distance, whose roots are kept as well.
        inner, outer = np.zeros((2, len(unit))), np.full((2, len(unit)), np.inf)
        last, anchor = inner.copy(), self.summit[unit]
        heading = self.ridge(unit, index) * sign[:, None]
        live = np.flatnonzero(room > 0)
        for turn in range(MAX_ROUNDS):
            if not len(live):
                break
            here, ahead = distance[live], distance[live] - inner[0, live]
            start = anchor[live] + heading[live] * ahead[:, None]
            root, z = self.best(unit[live], index[live], start, anchor[live])
            inside, seen = root < goal, np.stack([here, root])
            moved = live[inside]
            heading[moved] = (z[inside] - anchor[moved]) / ahead[inside, None]
            anchor[moved], inner[:, moved] = z[inside], seen[:, inside]
            outer[:, live[~inside]] = seen[:, ~inside]

            low, high = inner[0, live], outer[0, live]
            secant = here + (goal - root) * (here - last[0, live]) / (root - last[1, live])
            bracketed = np.isfinite(high)
            limit = np.where(bracketed, high, GROWTH * here)
            close = np.abs(root - goal) < CLOSE
            # A secant can creep towards one end of its bracket, so halve that now and then.
            sound = (secant > low) & (secant < limit) & (close | ~bracketed | (turn % 3 < 2))
            plain = np.where(close, here, np.where(bracketed, (low + high) / 2, limit))
            distance[live] = np.minimum(np.where(sound, secant, plain), room[live])
            last[:, live], anchor[live[close]] = seen, z[close]
            live = live[~close & (low < room[live]) & (high - low > 1e-3 * np.minimum(low, 0.1))]
        edge = np.where(sign > 0, box.upper[unit, index], box.lower[unit, index])
        return np.where(distance < room, origin + sign * distance, edge), anchor

    def _first_step(self, unit: Array, index: Array, sign: Array, goal: float) -> Array:
        step = goal * np.sqrt(self.covariance[unit, index, index])
        # From a bound the likelihood falls at once, as well as curving.
        fall = np.abs(self.slope.gradient[unit, index])
        bend = self.slope.information[unit, index, index]
        off_bound = goal**2 / (fall + np.sqrt(fall**2 + bend * goal**2))
        step = np.where(self.on_bound[unit, index], off_bound.clip(1e-3), step)
        step = np.where(step > 0, np.minimum(step, LONGEST_FIRST_STEP), LONGEST_FIRST_STEP)
        # Far out on a plateau, go straight back to the declared range.
        outside = np.where(sign > 0, -self.summit[unit, index], self.summit[unit, index] - 1)
        return np.where(self.rough[unit], np.maximum(step, outside), step)

    def compute_root(self, unit: Array, height: Array) -> Array:
        root: Array = np.sqrt(2 * np.maximum(self.side.loglik[unit] - height, 0))
        return root
