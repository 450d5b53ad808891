"""How often a study of some size favours the true model over a rival, and the size it needs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import log_ndtr, ndtri

from deciban.core.arrays import Array
from deciban.core.engine.estimates import Z_95
from deciban.core.errors import InputError
from deciban.core.resizing import resized
from deciban.core.settings import Settings
from deciban.core.spec import Candidate
from deciban.core.stats.experiments import Advance, Batch, batches, blaming, summed, unreported
from deciban.core.stats.group import NOT_NESTED, with_group_rows
from deciban.core.stats.nested import NEEDS_BOOTSTRAP
from deciban.core.stats.pairs import compare_pair
from deciban.core.stats.ranking import SAME_BIC
from deciban.core.stats.significance import is_significant
from deciban.core.trials import Trials
from deciban.core.truth import TrueModel

Criterion = Literal["bic", "aic", "test"]
Over = Literal["trials", "subjects"]

BISECTIONS = 3
LOCAL = 2.5  # the curve is fitted to the sizes within this factor of the crossing


@dataclass(frozen=True)
class Matchup:
    """The true model against its rival, in studies of any size."""

    design: Trials
    true: TrueModel
    rival: Candidate
    over: Over
    criterion: Criterion
    margin: float
    replicates: int
    settings: Settings
    advance: Advance = unreported

    def outcomes(self, size: int) -> tuple[Array, Array]:
        """For each replicate, whether the true model was favoured, and whether it was decided."""
        design, group = self.design, size
        if self.over == "trials":
            design, group = resized(design, size, self.true.candidate), len(design.units)
        # The error of the needed size assumes that each size has its own draws.
        seed = np.random.SeedSequence([self.settings.seed, size]).generate_state(1)[0]
        settings = self.settings.model_copy(update={"seed": int(seed)})
        drawn = batches(
            self.true.sampler(design, self.rival.spec.columns),
            [self.true.candidate, self.rival],
            group * self.replicates,
            settings,
            lambda _, share: self.advance(f"Trying {size:,} {self.over}", share),
        )
        if self.criterion == "test":
            return self._verdicts(pl.concat(self._tests(one, settings) for one in drawn), group)
        true, rival = summed(np.hstack([batch.grid(self.criterion) for batch in drawn]), group)
        decided = np.isfinite(true) & np.isfinite(rival)
        return decided & (rival > true + max(self.margin, SAME_BIC)), decided

    def _tests(self, batch: Batch, settings: Settings) -> pl.DataFrame:
        true = self.true.candidate.name
        with blaming(f"the test of {true} against {self.rival.name}"):
            first, second = batch.fitted.values()
            tests = compare_pair(batch.trials, first, second, settings)
        if tests.filter(~pl.col("method").is_in(NOT_NESTED), null_model=true).height:
            raise InputError(
                f"{true} is nested in {self.rival.name}, so the test can never favour it. Swap "
                "the two, or use --criterion bic"
            )
        if (tests["message"] == NEEDS_BOOTSTRAP).any():
            raise InputError("this test needs a bootstrap. Add --bootstrap 99, or --criterion bic")
        return tests

    def _verdicts(self, tests: pl.DataFrame, group: int) -> tuple[Array, Array]:
        true, study = self.true.candidate.name, pl.col("unit").cast(pl.Int64) // group
        # Each study gets its own pair of names, and so its own group row.
        tests = tests.with_columns(
            (study.cast(pl.String) + ":" + pl.col(name)).alias(name)
            for name in ("null_model", "alt_model", "favoured")
        )
        rows = with_group_rows(tests).unique(["null_model", "alt_model"], keep="last")
        winner = pl.when(pl.col("method").is_in(NOT_NESTED)).then("favoured").otherwise("alt_model")
        rows = rows.filter(pl.col("p_value").is_not_null()).select(
            study=pl.col("null_model").str.extract(r"^(\d+)").cast(pl.Int64),
            won=is_significant(pl.col("p_value"))
            & winner.str.replace(r"^\d+:", "").eq_missing(true),
        )
        studies = np.arange(self.replicates)
        return np.isin(studies, rows.filter("won")["study"]), np.isin(studies, rows["study"])


def bracket(rate: Callable[[int], float], target: float, start: int, least: int, most: int) -> None:
    """Try sizes by doubling or halving until the target is crossed, and then in between."""
    size = min(max(start, least), most)
    low, high = (None, size) if rate(size) >= target else (size, None)
    bisections = BISECTIONS
    while True:
        if low is None:
            assert high is not None
            size = max(high // 2, least)
        elif high is None:
            size = min(2 * low, most)
        else:
            size, bisections = round(math.sqrt(low * high)), bisections - 1
        if size in (low, high) or bisections < 0:
            return
        low, high = (low, size) if rate(size) >= target else (size, high)


def needed_size(successes: Mapping[int, int], n: int, target: float) -> dict[str, Any]:
    """Where a probit line in √size crosses the target, with the 95% profile interval of that."""
    sizes = np.array(sorted(successes))
    hits = np.array([successes[size] for size in sizes])
    short = np.flatnonzero(hits < target * n)
    if not len(short):
        return {"needed": sizes[0], "message": "the smallest size that was tried is enough"}
    if short[-1] == len(sizes) - 1:
        message = f"the largest size that was tried, {sizes[-1]:,}, reaches {hits[-1] / n:.0%}"
        return {"message": message}
    below, above = sizes[short[-1]], sizes[short[-1] + 1]
    near = (sizes >= below / LOCAL) & (sizes <= above * LOCAL)
    sizes, hits = sizes[near], hits[near]
    if ((hits > 0) & (hits < n)).sum() < 2:  # Then any steep enough line would do.
        return {"needed": above, "message": f"the next size down, {below:,}, is too small"}
    crossing = np.geomspace(below / LOCAL, above * LOCAL, 800)
    slope = np.geomspace(0.05, 50, 200)[:, None, None]
    z = ndtri(target) + slope * (np.sqrt(sizes / crossing[:, None]) - 1)
    profile = (hits * log_ndtr(z) + (n - hits) * log_ndtr(-z)).sum(axis=2).max(axis=0)
    inside = np.flatnonzero(profile >= profile.max() - Z_95**2 / 2)
    ends = {"lower": inside[0], "upper": inside[-1]}
    found = {name: index for name, index in ends.items() if 0 < index < len(crossing) - 1}
    found["needed"] = profile.argmax()
    return {name: math.ceil(crossing[index]) for name, index in found.items()}


def power(
    matchup: Matchup, target: float, sizes: Sequence[int], least: int, most: int
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The probability at each size that was tried, and the size needed. No sizes: it searches."""
    successes, failed, n = {}, {}, matchup.replicates

    def rate(size: int) -> float:
        won, decided = matchup.outcomes(size)
        successes[size], failed[size] = int(won.sum()), int((~decided).sum())
        return successes[size] / n

    for size in sorted(set(sizes)):
        rate(size)
    if not sizes:
        design = matchup.design
        start = round(design.n_obs.mean()) if matchup.over == "trials" else len(design.units)
        bracket(rate, target, start, least, most)
    tried = sorted(successes)
    p = np.array([successes[size] for size in tried]) / n
    columns = {"size": tried, "probability": p, "se": np.sqrt(p * (1 - p) / n), "n": n}
    curve = pl.DataFrame({**columns, "n_failed": [failed[size] for size in tried]})
    return curve, needed_size(successes, n, target)
