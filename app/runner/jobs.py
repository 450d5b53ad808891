"""A job is a pure function of its inputs, so any back end can run it."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from deciban.core.engine.fitting import fit, unfitted
from deciban.core.engine.isolation import describe, isolating
from deciban.core.engine.signatures import SIGNATURES, Change, compute_signatures, detect_change
from deciban.core.results import ESTIMATES, FITS, TESTS, Fitted, conform
from deciban.core.settings import Settings
from deciban.core.spec import Candidate
from deciban.core.stats.assessment import assess
from deciban.core.stats.pairs import compare_pair
from deciban.core.trials import Trials
from deciban.runner.process import Lost

KEPT_TRIALS = 4
MAX_UNPRUNED_CATEGORIES = 1_000


@dataclass(frozen=True)
class Outcome:
    """Rows for some units. It holds no model, so it can be read without the plugin."""

    units: list[str]
    fits: pl.DataFrame = field(default_factory=FITS.to_frame)
    estimates: pl.DataFrame = field(default_factory=ESTIMATES.to_frame)
    tests: pl.DataFrame = field(default_factory=TESTS.to_frame)
    error: str | None = None
    """Why a verification, an assessment or a comparison could not be made, or not in full."""
    signatures: pl.DataFrame = field(default_factory=SIGNATURES.to_frame)
    change: Change | None = None
    """How a verification found the model to differ from its stored fits."""


@dataclass(frozen=True)
class Job:
    kind: Literal["verify", "fit", "assess", "compare"]
    trials: Trials
    settings: Settings
    candidates: Sequence[Candidate]
    inputs: Sequence[Fitted]
    """For a fit, those of its nested models. Otherwise, those of the candidates."""
    token: str | None = None
    """Jobs with one token have the same trials, and so can share the arrays made from them."""
    code: str | None = None
    """The digest that `code_digest` must give where the job runs."""
    with_signatures: bool = False

    @property
    def units(self) -> list[str]:
        return self.trials.units.to_list()

    def only(self, units: Sequence[str]) -> "Job":
        if len(units) == len(self.trials.units):
            return self
        inputs = [fitted.only(units) for fitted in self.inputs]
        return replace(self, trials=self.trials.select(units), inputs=inputs, token=None)

    def run(self) -> list[Outcome]:
        return list(
            isolating(
                self.trials,
                lambda some: self.only(some.names)._outcomes(some.names),
                lambda one, reason: self.only(one.names).failure(Lost("failed", reason)),
            )
        )

    def failure(self, lost: Lost) -> Outcome:
        """Rows that state the reason, for each of the units."""
        if self.kind == "verify":
            return Outcome(self.units, error=lost.reason)
        if self.kind == "fit":
            fits = unfitted(self.trials, self.candidates[0], lost.status, lost.reason).fits
            return Outcome(self.units, fits)
        null, alt, *_ = [*(candidate.name for candidate in self.candidates), "saturated"]
        rows = self.trials.units.to_frame("unit").with_columns(
            null_model=pl.lit(null),
            alt_model=pl.lit(alt),
            n_units=1,
            message=pl.lit(f"{lost.status.replace('_', ' ')}: {lost.reason}"),
        )
        return Outcome(self.units, tests=conform(rows, TESTS), error=lost.reason)

    def code_digest(self) -> str:
        from deciban.registry.fingerprints import digest_installed_code

        owners = (self.trials.task, *(candidate.model for candidate in self.candidates))
        return digest_installed_code([type(owner) for owner in owners])

    def _outcomes(self, units: list[str]) -> list[Outcome]:
        if self.kind == "verify":
            return [Outcome(units, change=detect_change(self.trials, self.inputs[0]))]
        if self.kind == "fit":
            fitted = fit(self.trials, self.candidates[0], self.settings, self.inputs)
            outcome = Outcome(units, fitted.fits, fitted.estimates)
            if self.with_signatures:
                outcome = replace(outcome, signatures=compute_signatures(self.trials, fitted))
            return [outcome]
        if self.kind == "compare":
            first, second = self.inputs
            return [Outcome(units, tests=compare_pair(self.trials, first, second, self.settings))]
        errors: dict[str, str] = {}
        fitted, tests = assess(self.trials, self.inputs[0], self.settings, errors)
        frames = fitted.fits, fitted.estimates, tests
        if not errors:
            return [Outcome(units, *frames)]
        outcomes = []
        for error in dict.fromkeys(map(errors.get, units)):
            alike = [unit for unit in units if errors.get(unit) == error]
            fits, estimates, tests = (f.filter(pl.col("unit").is_in(alike)) for f in frames)
            outcomes.append(Outcome(alike, fits, estimates, tests, error))
        return outcomes


def select_job_trials(trials: Trials, units: Sequence[str]) -> Trials:
    """Drop the other units' labels too: an Enum column is pickled with all of its categories."""
    selected = trials.select(units)
    pruned_columns = [
        column.cast(pl.String).cast(pl.Enum(column.unique().sort().drop_nulls().cast(pl.String)))
        for column in selected.table
        if isinstance(column.dtype, pl.Enum)
        and len(column.dtype.categories) > MAX_UNPRUNED_CATEGORIES
    ]
    if selected is trials or not pruned_columns:
        return selected
    return replace(selected, table=selected.table.with_columns(pruned_columns))


_recent_trials: dict[str, Trials] = {}


def answer(payload: bytes, loaded: Callable[[], None]) -> bytes:
    """What a worker does with a job. The answer holds outcomes, or a `Lost` not worth retrying."""
    try:
        job: Job = pickle.loads(payload)
    except Exception as error:
        return pickle.dumps(Lost("failed", f"the worker cannot load the model: {describe(error)}"))
    finally:
        loaded()
    if job.code is not None and job.code != job.code_digest():
        reason = "the worker has another version of deciban or of the plugin. Install the same one"
        return pickle.dumps(Lost("failed", reason))
    if job.token:
        _recent_trials[job.token] = trials = _recent_trials.pop(job.token, job.trials)
        for old in list(_recent_trials)[:-KEPT_TRIALS]:
            del _recent_trials[old]
        job = replace(job, trials=trials)
    return pickle.dumps(job.run())
