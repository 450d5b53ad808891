"""Starts for a skewed noise law, whose shift has a peak in each gap between the fastest times.

A trial below the shift can only be a lapse, so the likelihood drops wherever the shift passes one.
A free climb leaps these gaps while its other parameters are still far out, and stays where it
lands. So the gaps are visited here one by one, each with the shift held below its own edge.
"""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, Values
from deciban.plugins.set_size.noise import MeanLaw, average

EVERY_GAP = 16  # the fastest times, which are all tried
SPACED_GAPS, LAST_SHARE = 6, 0.08  # further ones, out to this share of the times
FIRST_STEPS, STEPS = 6, 2
LONGEST_STEP = 0.7
RIDGE = 0.3  # stands in for the curvature of the one trial at the edge, whose score vanishes
KEPT = 4


def _named(point: Array, edge: Array) -> dict[str, Array]:
    """A point holds sigma_growth, then four logarithms. The clearance is edge − shift."""
    delay, sigma, clearance, lapse = np.exp(point[1:])
    shift = np.maximum(edge - clearance, 0)
    named = {"intercept": shift + delay, "sigma": sigma, "sigma_growth": point[0]}
    return {**named, "shift": shift, "lapse": np.minimum(lapse, 0.5)}


def _slope(model: MeanLaw, point: Array, edge: Array, x: Values) -> tuple[Array, Array]:
    """The log-likelihood, and the step of Fisher scoring."""
    terms = model.derivatives(Values(_named(point, edge)), x)
    assert terms
    logs, by = terms
    by_clearance = -by["shift"] - by["intercept"]
    scores = np.stack([by["sigma_growth"], by["intercept"], by["sigma"], by_clearance, by["lapse"]])
    scores[1:] *= np.exp(point[1:])
    scores = np.nan_to_num(scores[:, 0]).transpose(1, 0, 2)
    weighted = scores * x.count[0, :, np.newaxis]
    information = weighted @ scores.transpose(0, 2, 1)
    information += np.eye(len(point)) * (RIDGE + 1e-9 * information)
    step = np.linalg.solve(information, weighted.sum(axis=-1, keepdims=True))
    step = step.transpose(1, 0, 2)[:, np.newaxis]
    step /= np.maximum(np.abs(step).max(axis=0) / LONGEST_STEP, 1)
    return np.nan_to_num((logs * x.count).sum(axis=-1, keepdims=True), nan=-np.inf), step


def _ascend(
    model: MeanLaw, point: Array, edge: Array, x: Values, steps: int
) -> tuple[Array, Array]:
    height, step = _slope(model, point, edge, x)
    for _ in range(steps):
        there, onward = _slope(model, point + step, edge, x)
        rose = there > height
        point, height = point + rose * step, np.maximum(there, height)
        step = np.where(rose, onward, step / 3)
    return point, height


class _Walk:
    """The peak of each gap visited so far. A gap's rank is that of the distinct time above it."""

    def __init__(self, model: MeanLaw, x: Values) -> None:
        self.model, self.x = model, x
        times = np.sort(x.rt, axis=-1)
        self.times = np.sort(np.where(np.diff(times, prepend=0) > 0, times, np.inf), axis=-1)
        self.n_times = np.isfinite(self.times).sum(axis=-1, keepdims=True)
        self.ranks: list[Array] = []
        self.points: list[Array] = []
        self.heights: list[Array] = []

    def edge(self, rank: Array) -> Array:
        return np.take_along_axis(self.times, rank, -1)

    def visit(self, wanted: ArrayLike, start: Array, steps: int = STEPS) -> Array:
        rank = np.clip(wanted, 0, self.n_times // 4).astype(np.intp)
        edge, start = self.edge(rank), start.copy()
        start[3] = np.minimum(start[3], np.log(edge / 100))  # A wide clearance would skip the gap.
        point, height = _ascend(self.model, start, edge, self.x, steps)
        seen = np.any([rank == earlier for earlier in self.ranks], axis=0)
        self.ranks.append(rank)
        self.points.append(point)
        self.heights.append(np.where(seen, -np.inf, height))
        return point

    def best(self, place: int = 0) -> tuple[Array, Array]:
        """The rank and the point of the peak in this place, counted from the highest."""
        index = np.argsort(np.negative(self.heights), axis=0, kind="stable")[place]
        return np.choose(index, self.ranks), np.choose(index, self.points)


def best_gaps(model: MeanLaw, x: Values) -> Iterator[Mapping[str, ArrayLike]]:
    """The highest few peaks of a law whose mean is ``intercept``."""
    walk, span = _Walk(model, x), x.log_set_size.max(axis=-1, keepdims=True)
    mean = average(x.rt, x.count * (x.log_set_size == span))
    one = np.ones_like(mean)
    point = np.stack([-one, *np.log([0.6 * mean, 2 * mean, mean / 300, 0.05 * one])])
    reach = np.maximum(LAST_SHARE * walk.n_times / EVERY_GAP, 1)
    spaced = [EVERY_GAP * reach ** (k / SPACED_GAPS) + k - 1 for k in range(SPACED_GAPS, 0, -1)]
    point = walk.visit(spaced[0], point, FIRST_STEPS)
    for wanted in (*spaced[1:], *range(EVERY_GAP - 1, -1, -1)):
        point = walk.visit(wanted, point)
    for share, least in ((1 / 8, 3), (1 / 16, 2), (0, 1)):  # Close in, among the spaced gaps.
        rank, point = walk.best()
        for side in (-1, 1):
            walk.visit(rank + side * np.maximum(share * rank, least), point)
    for place in range(KEPT):
        rank, point = walk.best(place)
        yield _named(point, walk.edge(rank))
