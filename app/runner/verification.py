"""Before stored fits are reused, have the workers check that their models still reproduce them."""

import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from deciban.core.engine.signatures import Change
from deciban.core.results import ESTIMATES, Fitted
from deciban.core.trials import Trials
from deciban.runner.isolation import Work, isolating
from deciban.runner.jobs import Job, Outcome, select_job_trials
from deciban.runner.ledger import Ledger

ROWS_PER_JOB = 100_000  # roughly: the jobs are of equal size, and hold whole units
FIT_SECONDS_PER_WORKER = 60  # verifying fits that took less costs less than starting a worker


class Verification:
    """Verifies every unit. A model's remaining jobs are skipped after a change or an error."""

    def __init__(self, ledger: Ledger, stored_fits: Mapping[str, pl.DataFrame]) -> None:
        """`stored_fits` holds, by model name, the columns that `detect_change` needs."""
        self._ledger = ledger
        self._stored_fits = {model: fits for model, fits in stored_fits.items() if fits.height}
        self.changes: dict[str, Change] = {}
        self.errors: dict[str, str] = {}
        """By model name, why some of its fits could not be verified."""

    def split_work(self, worker_count: int) -> list[Work]:
        """Return generators that can run concurrently, and that draw from one queue of jobs."""
        if not self._stored_fits:
            return []
        fit_seconds = sum(float(fits["seconds"].sum()) for fits in self._stored_fits.values())
        concurrency = min(worker_count, math.ceil(fit_seconds / FIT_SECONDS_PER_WORKER))
        jobs = self._create_jobs()
        return [self._run_jobs(jobs) for _ in range(max(concurrency, 1))]

    def _run_jobs(self, jobs: Iterator[Job]) -> Work:
        for job in jobs:
            yield from isolating(job, partial(self._record_outcome, job.candidates[0].name))

    def _record_outcome(self, model: str, outcome: Outcome) -> None:
        if outcome.change:
            self.changes.setdefault(model, outcome.change)
        elif outcome.error:
            self.errors.setdefault(model, outcome.error)

    def _drop_unit_labels(self) -> Trials:
        """With many units, the columns that only name them are the slowest to send to a worker."""
        trials = self._ledger.contest.trials
        spec_columns = (name for c in self._ledger.candidates.values() for name in c.spec.columns)
        unused = set(trials.by) - {
            "unit",
            "count",
            "session",
            "trial",
            *trials.columns,
            *spec_columns,
        }
        return replace(trials, table=trials.table.drop(unused, strict=False), cache={})

    def _create_jobs(self) -> Iterator[Job]:
        trials, settings = self._drop_unit_labels(), self._ledger.contest.settings
        all_units = trials.units.to_frame("unit")
        aligned_fits = {
            model: all_units.join(
                fits.with_columns(is_stored=True), "unit", "left", maintain_order="left"
            )
            for model, fits in self._stored_fits.items()
        }
        row_count = trials.table.height
        job_indices = trials.edges[:-1] * max(round(row_count / ROWS_PER_JOB), 1) // row_count
        _, starts, lengths = np.unique(job_indices, return_index=True, return_counts=True)
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
            chunk = select_job_trials(trials, trials.names[start : start + length])
            token = uuid.uuid4().hex
            for model, fits in aligned_fits.items():
                present = fits.slice(start, length).drop_nulls("is_stored")
                if present.is_empty() or model in self.changes or model in self.errors:
                    continue
                fitted = Fitted(self._ledger.candidates[model], present, ESTIMATES.to_frame())
                job = Job("verify", chunk, settings, [fitted.candidate], [fitted], token)
                yield job.only(present["unit"].to_list())


class Verifiable(ABC):
    """A ledger whose fits outlive the run. They get signatures, and are verified before reuse."""

    @abstractmethod
    def start_verification(self) -> Verification: ...

    @abstractmethod
    def apply_verification(self, verification: Verification) -> None:
        """Called before `Ledger.pending`, once all of the verification's work has finished."""
