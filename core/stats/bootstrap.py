"""Refit both models of a duel to simulated or resampled data, all replicates in one batch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deciban.core.arrays import Array, Values
from deciban.core.engine.nesting import Route, embed
from deciban.core.engine.problem import Problem
from deciban.core.engine.refitting import refit
from deciban.core.stats.duel import Duel
from deciban.core.stats.replicates import Draw, Replicates, from_model, replicates
from deciban.core.stats.tails import make_exact_p_columns

DEFAULT_REPLICATES = 199
ENOUGH_EXCEEDANCES = 10  # Besag and Clifford's h
FIRST_BLOCK = 20  # replicates that every unit gets, whatever they show
TIE = 2e-4  # above the error of two refits


@dataclass(frozen=True)
class Resampler:
    duel: Duel
    path: Route | None = None
    """How the null is nested in the alternative, if it is."""
    thorough: bool = False
    """Search as widely for the alternative as for the real data, even where its starts agreed."""
    draw: Draw = from_model

    def statistics(self, units: Array, n: int, start: int = 0) -> Array:
        """(units, n): the statistic in replicates ``start`` onwards. NaN where a refit failed."""
        result, null = np.empty((len(units), n)), self.duel.null
        for block in replicates(null, self.duel.seeds, units, n, start, self.draw):
            block.store(result, self._statistics(block))
        return result

    def _statistics(self, block: Replicates) -> Array:
        null, alt = self.duel.null, self.duel.alt
        batch, members, seeds = block.batch, block.parents, block.seeds
        if self.draw is from_model:
            batch = batch.with_arrays(batch.task.reassessed(Values(batch.arrays)))
        small, large = Problem(batch, null.problem.candidate), Problem(batch, alt.problem.candidate)
        low = refit(small, [null.values[members]], seeds, wide=~null.unanimous[members])
        start_at = alt.values[members]
        if self.path:
            image = embed(small, small.box.values(low.z, small.everyone), large, self.path)
            start_at = large.box.values(image, large.everyone)
        high = refit(large, [start_at], seeds, wide=~alt.unanimous[members] | self.thorough)
        statistic: Array = 2 * (high.loglik - low.loglik)
        return np.maximum(statistic, 0) if self.path else statistic


def moments(statistics: Array) -> dict[str, Array]:
    """Of each unit's replicates, for the group row."""
    valid = ~np.isnan(statistics)
    n = valid.sum(axis=1)
    mean = np.nansum(statistics, axis=1) / n
    variance = np.nansum((statistics - mean[:, None]) ** 2, axis=1) / (n - 1)
    return {
        "null_mean": mean,
        "null_variance": variance,
        "n_replicates": np.full(len(n), statistics.shape[1]),
        "n_failed_refits": (~valid).sum(axis=1),
    }


def monte_carlo_test(
    statistics: Callable[[Array, int, int], Array], units: Array, observed: Array, n: int | None
) -> dict[str, Array]:
    """Columns of the tests table, from ``statistics(units, n, start)``.

    Ties and failed refits count against rejection. Without ``n``, a unit stops as soon as its
    p-value is clearly large (Besag and Clifford, 1991).
    """
    total = n or DEFAULT_REPLICATES
    drawn = statistics(units, n or FIRST_BLOCK, 0)
    # A stopped sample is biased, so the moments come from the block that every unit has.
    columns = moments(drawn)
    exceeding, used = np.zeros(len(units), np.int64), np.zeros(len(units), np.int64)
    failed, live, done = np.zeros(len(units), np.int64), np.arange(len(units)), 0
    while True:
        running = exceeding[live, None] + np.cumsum(~(drawn < observed[live, None] - TIE), axis=1)
        counted = np.ones(drawn.shape, bool)
        if not n:
            counted[:, 1:] = running[:, :-1] < ENOUGH_EXCEEDANCES
        exceeding[live] = (running * counted).max(axis=1)
        used[live] += counted.sum(axis=1)
        failed[live] += np.isnan(drawn).sum(axis=1)
        done += drawn.shape[1]
        live = live[exceeding[live] < ENOUGH_EXCEEDANCES]
        if done == total or not len(live):
            break
        drawn = statistics(units[live], min(2 * done, total - done), done)
    p = np.where(used < total, exceeding / used, (exceeding + 1) / (total + 1))
    return columns | {
        **make_exact_p_columns(p),
        "p_se": np.sqrt(p * (1 - p) / used),
        "n_replicates": np.maximum(used, columns["n_replicates"]),
        "n_failed_refits": failed,
    }
