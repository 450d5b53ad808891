"""The work on one chunk of a dataset's units, as steps that wait for each other."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from deciban.core.results import Fitted
from deciban.runner.isolation import Work, isolating
from deciban.runner.jobs import Job, Outcome, select_job_trials
from deciban.runner.ledger import Ledger
from deciban.runner.verification import Verifiable

MOST_UNITS = 2_000
MOST_ROWS = 50_000
FEWEST_ROWS = 1_000


@dataclass
class Step:
    needs: set[str]
    """The models whose fits must be there first."""
    work: Work
    size: int
    gives: str | None = None


def split(ledger: Ledger, units: Sequence[str], n_parts: int) -> list[Sequence[str]]:
    """Few and large chunks, since each job has a fixed cost, but ``n_parts`` if there is enough."""
    if not units:
        return []
    trials = ledger.contest.trials
    rows = np.diff(trials.edges)[trials.units.is_in(list(units)).to_numpy()]
    load = np.maximum(rows / MOST_ROWS, 1 / MOST_UNITS).cumsum()
    n_chunks = max(int(np.ceil(load[-1] - 1e-9)), min(n_parts, rows.sum() // FEWEST_ROWS), 1)
    ends = np.searchsorted(load, load[-1] * np.arange(1, n_chunks) / n_chunks, "right").tolist()
    edges = sorted({0, *ends, len(units)})
    return [units[start:stop] for start, stop in pairwise(edges)]


class Chunk:
    def __init__(self, ledger: Ledger, units: Sequence[str]) -> None:
        self.ledger, self.units = ledger, units
        self.trials = select_job_trials(ledger.contest.trials, units)
        self.token = uuid.uuid4().hex
        self._fresh: dict[str, list[Fitted]] = {name: [] for name in ledger.candidates}
        self._fitted: dict[str, Fitted] = {}

    def steps(self) -> Iterator[Step]:
        for model, nested in self.ledger.nested().items():
            yield Step(set(nested), self._fit(model, nested), len(self.units), model)
        for first, second in self.ledger.pairs():
            yield Step({first, second}, self._check(first, second), len(self.units))

    def _fit(self, model: str, nested: Sequence[str]) -> Work:
        if not (units := self.ledger.to_fit(model, nested, self.units)):
            return
        candidate = self.ledger.candidates[model]
        inputs = [self.fitted(name) for name in nested]
        job = Job(
            "fit",
            self.trials,
            self.ledger.contest.settings,
            [candidate],
            inputs,
            self.token,
            with_signatures=isinstance(self.ledger, Verifiable),
        )

        def record(outcome: Outcome) -> None:
            kept = self.ledger.add_fits(model, outcome)
            fitted = Fitted(candidate, outcome.fits, outcome.estimates)
            whole = len(kept) == len(outcome.units)
            self._fresh[model].append(fitted if whole else fitted.only(kept))

        yield from isolating(job.only(units), record)

    def _check(self, first: str, second: str) -> Work:
        if not (units := self.ledger.to_check(first, second, self.units)):
            return
        inputs = [self.fitted(name) for name in dict.fromkeys([first, second])]
        job = Job(
            "assess" if first == second else "compare",
            self.trials,
            self.ledger.contest.settings,
            [fitted.candidate for fitted in inputs],
            inputs,
            self.token,
        )
        yield from isolating(
            job.only(units), lambda outcome: self.ledger.add_checks(inputs[0], inputs[-1], outcome)
        )

    def fitted(self, model: str) -> Fitted:
        """This run's fits together with the stored ones, in the order of the units."""
        if model not in self._fitted:
            parts = self._fresh[model]
            fresh = {unit for part in parts for unit in part.fits["unit"].to_list()}
            held = self.ledger.held[model]
            older = [unit for unit in self.units if unit in held and unit not in fresh]
            if len(parts) == 1 and not older:
                self._fitted[model] = parts[0]
            else:
                self._fitted[model] = self._merged([*parts, self.ledger.stored(model, older)])
        return self._fitted[model]

    def _merged(self, parts: Sequence[Fitted]) -> Fitted:
        place = pl.col("unit").cast(pl.Enum(self.trials.units))
        fits = pl.concat(part.fits for part in parts).sort(place)
        estimates = pl.concat(part.estimates for part in parts).sort(place, maintain_order=True)
        return Fitted(parts[0].candidate, fits, estimates)
