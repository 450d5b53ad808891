"""A ledger that commits each outcome to the database as it arrives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl
from sqlalchemy import Connection

from deciban.core.results import Fitted
from deciban.runner.contest import Contest
from deciban.runner.jobs import Outcome
from deciban.runner.ledger import FAILED, Ledger
from deciban.storage import dataset_states, recording, runs, spans
from deciban.storage.catalogue import update_dataset
from deciban.storage.reading import read_view
from deciban.storage.summaries import SCORES, summarise

NOT_APPLICABLE = "not_applicable"


@dataclass
class Keys:
    """Where one dataset's results go."""

    dataset: int
    inputs: str = ""
    """A digest of everything that the results depend on."""
    entries: dict[str, int] = field(default_factory=dict)
    recipes: dict[str, int] = field(default_factory=dict)
    assessment: int = 0
    comparison: int = 0


class StoredLedger(Ledger):
    def __init__(self, contest: Contest, run_id: int, connection: Connection, keys: Keys) -> None:
        super().__init__(contest, run_id)
        self.connection, self.keys = connection, keys
        self.settled = False
        """The last run had the same inputs, and left nothing to do."""
        self.failed_checks: dict[tuple[int, int], int] = {}
        """These stay current until their retry has an outcome."""
        self.counts: Counter[str] = Counter()
        self.errors: dict[str, str] = {}
        """The failures that no row of the fits shows."""
        self.unverified_models: set[str] = set()
        """Models whose stored fits were kept, but could not be checked against their code."""
        self.notes: list[str] = []
        self.scores = self.rankings = pl.DataFrame()
        self._has_summary = True

    @property
    def problems(self) -> list[str]:
        failures = (f"{what} failed: {reason}" for what, reason in self.errors.items())
        return [*self.contest.problems, *failures]

    def pending(self) -> list[str]:
        return [] if self.settled else super().pending()

    def add_fits(self, model: str, outcome: Outcome) -> Sequence[str]:
        fits, held = outcome.fits, self.held[model]
        kept, replaced, confirmed = [], [], []
        n_failed = n_unreused = 0
        for unit, status, loglik in fits["unit", "status", "loglik"].iter_rows():
            old, due = held.get(unit), self.is_due(model, unit)
            n_failed += status in FAILED
            if old is None:
                kept.append(unit)
            elif status in FAILED and old.status not in FAILED:
                pass  # The fit that is there is still right for these data and this code.
            elif due or (loglik is not None and loglik > (old.loglik or 0)):
                kept.append(unit)
                replaced.append(old)
                n_unreused += not due and model in self.wanted
            else:
                confirmed.append(old.fit_id)
        current = Fitted(self.candidates[model], fits, outcome.estimates)
        entry = self.keys.entries[model]
        links = {"entry_id": entry, "recipe_id": self.keys.recipes[model], "run_id": self.run_id}
        with self.connection.begin():
            if len(kept) < fits.height:
                failures = fits.filter(~pl.col("unit").is_in(kept), pl.col("status").is_in(FAILED))
                recording.insert_fits(self.connection, failures, outcome.estimates.clear(), **links)
                recording.mark_checked(self.connection, self.run_id, confirmed)
                current = current.only(kept)
                for reason in failures["message"].head(1):
                    self.errors[f"refitting {model}"] = f"{reason}. The stored fit was kept"
            if any(old.status not in FAILED for old in replaced):
                self.retire_summary()
            spans.retire_fits(self.connection, self.run_id, [old.fit_id for old in replaced])
            signed = current.fits.join(outcome.signatures, "unit", "left", maintain_order="left")
            first = recording.insert_fits(self.connection, signed, current.estimates, **links)
            opened = current.fits.select("unit", entry_id=entry, checked_run=self.run_id)
            spans.open_fits(self.connection, self.run_id, opened.with_row_index("fit_id", first))
            fitted_count = int((~current.fits["status"].is_in([*FAILED, NOT_APPLICABLE])).sum())
            counts = {"fitted": fitted_count, "reused": -n_unreused, "failed": n_failed}
            runs.add_counts(self.connection, self.run_id, **counts)
        self.counts.update(counts)  # Only after the commit, which can fail.
        self.hold(model, current.fits, first)
        return kept

    def add_checks(self, first: Fitted, second: Fitted, outcome: Outcome) -> None:
        names, units = (first.candidate.name, second.candidate.name), outcome.units
        ids, other_ids = ([self.held[name][unit].fit_id for unit in units] for name in names)
        is_assessment = first is second
        checks = pl.DataFrame({"unit": units, "fit_id": ids, "other_fit_id": other_ids})
        refined = outcome.estimates
        if outcome.error:
            what = f"checking {names[0]}" if is_assessment else f"comparing {' with '.join(names)}"
            self.errors.setdefault(what, outcome.error)
        if is_assessment:
            refined = recording.refinements(first.estimates, outcome.estimates)
            checks = checks.join(
                outcome.fits["unit", "cv_loglik"], "unit", "left", maintain_order="left"
            )
        checks = checks.with_columns(
            recipe_id=self.keys.assessment if is_assessment else self.keys.comparison,
            run_id=self.run_id,
            error=pl.lit(outcome.error, pl.String),
        )
        retried = map(self.failed_checks.get, zip(ids, other_ids, strict=True))
        with self.connection.begin():
            spans.retire_checks(self.connection, self.run_id, list(filter(None, retried)))
            checks = recording.insert_checks(self.connection, checks, outcome.tests, refined)
            spans.open_checks(self.connection, self.run_id, checks)

    def stored(self, model: str, units: Sequence[str]) -> Fitted:
        fit_ids = [self.held[model][unit].fit_id for unit in units]
        with self.connection.begin():
            fits, estimates = recording.read_fits(self.connection, model, fit_ids)
        return Fitted(self.candidates[model], fits, estimates)

    def finish(self) -> None:
        name, settings = self.contest.dataset.name, self.contest.settings
        super().finish()
        with self.connection.begin():
            self._record_completeness()
            if self.settled:
                return
            self._set_summary(
                *summarise(self.connection, self.run_id, self.keys.dataset, name, settings)
            )
            if not self.counts["failed"] and not self.errors:
                update_dataset(self.connection, self.keys.dataset, settled=self.keys.inputs)

    def load_summary(self) -> None:
        """Fill `scores` and `rankings` after `finish`, which skips them for a settled dataset."""
        if not self.settled:
            return
        name = self.contest.dataset.name
        with self.connection.begin():
            scores = read_view(self.connection, "fits", SCORES, dataset=name)
            self._set_summary(scores, read_view(self.connection, "rankings", dataset=name))

    def _set_summary(self, scores: pl.DataFrame, rankings: pl.DataFrame) -> None:
        self.scores, self.rankings = scores, rankings
        requested = scores.filter(pl.col("model").is_in(self.wanted))
        self.counts[NOT_APPLICABLE] = requested.filter(status=NOT_APPLICABLE).height

    def _record_completeness(self) -> None:
        missing_fits = dataset_states.describe_missing_fits(self.connection, self.keys.dataset)
        names = ", ".join(sorted(self.unverified_models))
        unverified = (
            f"run {self.run_id} could not check the fits of {names} against the model's code"
        )
        dataset_states.update_state(
            self.connection,
            self.contest.dataset.name,
            unfinished_run=None,
            omissions=missing_fits,
            unverified=unverified if names else None,
        )

    def retire_summary(self) -> None:
        """A ranking must not outlive a result that went into it."""
        if self._has_summary:
            spans.retire_summary(self.connection, self.run_id, self.keys.dataset)
            self._has_summary = False

    def count_reused_fits(self) -> None:
        """Set the number of reused fits. Call it after reconciling, and before any fit is added."""
        entry_ids = [] if self.force else [self.keys.entries[model] for model in self.wanted]
        total = sum(recording.count_reusable_fits(self.connection, entry) for entry in entry_ids)
        runs.add_counts(self.connection, self.run_id, 0, total - self.counts["reused"], 0)
        self.counts["reused"] = total
