"""Simulated copies of fitted units, in blocks that bound memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.consequences import require_simulation
from deciban.core.engine.design import BATCH_CELLS, Batch
from deciban.core.engine.problem import Problem
from deciban.core.engine.refitting import refit
from deciban.core.engine.sampling import replicate
from deciban.core.engine.seeds import offspring
from deciban.core.stats.duel import Side


@dataclass(frozen=True)
class Replicates:
    side: Side
    place: tuple[slice, slice]
    """Where these belong in a (units, replicates) array."""
    parents: Array
    """For each replicate, the unit of the side's problem that it copies."""
    batch: Batch
    seeds: Array

    def refitted(self) -> tuple[Problem, Array, Array]:
        """Their problem, their coefficients, and which refits succeeded."""
        side = self.side
        problem = Problem(self.batch, side.problem.candidate)
        wide = ~side.unanimous[self.parents]
        summit = refit(problem, [side.values[self.parents]], self.seeds, wide)
        return problem, problem.box.values(summit.z, problem.everyone), ~np.isnan(summit.loglik)

    def store(self, target: Array, results: Array) -> None:
        target[self.place] = results.reshape(target[self.place].shape)


Draw = Callable[[Side, Array, Array, int], Batch]


def from_model(side: Side, units: Array, seeds: Array, n: int) -> Batch:
    require_simulation(side.problem)
    return replicate(side.problem, units, side.values[units], seeds, n)


def from_trials(side: Side, units: Array, seeds: Array, n: int) -> Batch:
    """Trials drawn with replacement. Only their weights change, so a learner keeps its history."""
    source = side.problem.source
    drawn = []
    for unit, seed in zip(units, seeds.tolist(), strict=True):
        cells = source.counts[:, unit]
        rng, total = np.random.default_rng(seed), cells.sum()
        drawn.append(rng.multinomial(int(total), cells.ravel() / total, n).reshape(n, *cells.shape))
    counts = np.ascontiguousarray(np.concatenate(drawn).transpose(1, 0, 2), np.float64)
    arrays = {"count": counts.sum(axis=0, keepdims=True)}
    if side.problem.is_choice:
        arrays["counts"] = counts[:, np.newaxis]
    return source.take(np.repeat(units, n)).with_arrays(arrays)


def replicates(
    side: Side, seeds: Array, units: Array, n: int, start: int = 0, draw: Draw = from_model
) -> Iterator[Replicates]:
    """Copies ``start`` to ``start + n`` of each of ``units``. ``seeds`` has one for every unit."""
    room = max(1, BATCH_CELLS // side.problem.counts[:, 0].size)
    for first in range(0, n, room):
        count = min(room, n - first)
        for rows in (slice(i, i + room // count) for i in range(0, len(units), room // count)):
            some = units[rows]
            own = offspring(seeds[some], 1, start + first)
            batch = draw(side, some, own, count)
            place = rows, slice(first, first + count)
            yield Replicates(side, place, np.repeat(some, count), batch, offspring(own, count))


def pinned(problem: Problem, units: Array, z: Array) -> Array:
    """(units, size): coefficients that ended on a natural bound, or are whole numbers."""
    box = problem.box
    natural = ((z <= 1e-12) & ~box.open_below) | ((z >= 1 - 1e-12) & ~box.open_above)
    result: Array = (natural | box.integer) & ~box.held[units]
    return result
