"""Before any job runs: retire what is stale, and bring back what was made from the same inputs."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import Connection, Row, select

from deciban.core.engine.problem import check_spec
from deciban.core.engine.signatures import Change
from deciban.core.errors import InputError
from deciban.core.spec import Candidate, Spec
from deciban.core.trials import Trials
from deciban.registry.fingerprints import engine_fingerprint, model_fingerprint, task_fingerprint
from deciban.runner.contest import Contest
from deciban.runner.ledger import Held
from deciban.runner.origins import Origin
from deciban.runner.stored import Keys, StoredLedger
from deciban.runner.verification import Verifiable, Verification
from deciban.storage import catalogue, recording, signatures, spans, tables
from deciban.storage.frames import insert_row
from deciban.storage.runs import as_json

ASSESSMENT_SETTINGS = {"seed", "effort", "bootstrap", "adequacy", "intervals", "folds"}
COMPARISON_SETTINGS = {"seed", "effort", "bootstrap", "non_nested"}


@dataclass(frozen=True)
class Policy:
    force: bool = False
    replace: bool = False
    retire: bool = False
    """Retire the models that have left the config."""
    guests: frozenset[str] = frozenset()
    """Plugin files that were given beside the config. Their models were never in it."""


@dataclass(frozen=True)
class ModelVersion:
    code: str
    """A digest of the code and configuration of a model and its task."""
    revision: int = 0
    """How often a verification has found the behaviour changed while `code` stayed the same."""

    @classmethod
    def parse_fingerprint(cls, fingerprint: str) -> "ModelVersion":
        code, _, revision = fingerprint.partition(".")
        return cls(code, int(revision or 0))

    @property
    def fingerprint(self) -> str:
        return f"{self.code}.{self.revision}" if self.revision else self.code


class ReconciledLedger(StoredLedger, Verifiable):
    """A stored ledger that can repeat its reconciliation once its fits have been verified."""

    def __init__(self, contest: Contest, run_id: int, connection: Connection, keys: Keys) -> None:
        super().__init__(contest, run_id, connection, keys)
        self.model_versions: dict[str, ModelVersion] = {}
        self.other_entries: dict[str, int] = {}
        """The entry of each stored model that was not asked for."""
        self.data_digests: list[str] = []
        self.missing_fit_notes: dict[str, str] = {}

    def set_model_version(self, model: str, version: ModelVersion) -> None:
        self.model_versions[model] = version
        settings = self.contest.settings.for_fitting()
        self.keys.recipes[model] = recording.recipe_id(
            self.connection, version.fingerprint, engine_fingerprint(), settings
        )

    def digest_inputs(self) -> str:
        inputs = [
            self.data_digests,
            {model: version.fingerprint for model, version in self.model_versions.items()},
            sorted(self.wanted),
            sorted(self.other_entries),
            engine_fingerprint(),
            self.contest.settings.model_dump(),
        ]
        return hashlib.sha256(as_json(inputs).encode()).hexdigest()[:32]

    def reconcile_results(self) -> None:
        """Call it within a transaction. A second call discards the state from the first."""
        self.settled = False
        self.held, self.checked, self.failed_checks = {name: {} for name in self.candidates}, {}, {}
        settings = as_json(self.contest.settings.model_dump())
        catalogue.update_dataset(
            self.connection, self.keys.dataset, settled=None, settings=settings
        )
        for name, entry_id in (self.other_entries | self.keys.entries).items():
            version = self.model_versions.get(name)
            _reconcile_fits(self, name, entry_id, version.fingerprint if version else None)
        _reconcile_checks(self)

    def start_verification(self) -> Verification:
        with self.connection.begin():
            stored_fits = {
                model: signatures.read_signed_fits(self.connection, entry_id)
                for model, entry_id in self.keys.entries.items()
            }
        self.unverified_models |= self.other_entries.keys() - self.candidates.keys()
        return Verification(self, stored_fits)

    def apply_verification(self, verification: Verification) -> None:
        for model, reason in verification.errors.items():
            is_refitted = model in verification.changes or (self.force and model in self.wanted)
            if not is_refitted:
                self.unverified_models.add(model)
                self.errors[f"verifying {model}"] = (
                    f"{reason}. The stored fits were kept, and may be out of date"
                )
        if verification.changes:
            with self.connection.begin():
                self._retire_changed_models(verification.changes)
        self.notes += self.missing_fit_notes.values()

    def _retire_changed_models(self, changes: Mapping[str, Change]) -> None:
        """A new revision is a new recipe, so no earlier fit of these models is revived."""
        for model, change in changes.items():
            version = self.model_versions[model]
            self.set_model_version(model, replace(version, revision=version.revision + 1))
            self.notes.append(f"Retired the stored fits of {model}: {change.value} changed.")
        self.keys.inputs = self.digest_inputs()
        self.reconcile_results()
        self.count_reused_fits()


def open_ledger(
    connection: Connection, database: Path | None, run_id: int, contest: Contest, policy: Policy
) -> StoredLedger:
    """Call it within a transaction. A name that belongs to other data is refused."""
    dataset_id, known, settled = _claim(connection, database, run_id, contest, policy)
    ledger = ReconciledLedger(contest, run_id, connection, Keys(dataset_id))
    ledger.force = policy.force
    others = _other_entries(ledger, known, policy)
    ledger.other_entries = {name: known[name].entry_id for name in others}
    models = [*contest.candidates, *others]
    ledger.data_digests = [_store_data(ledger, models), _digest_trials(contest.trials, models)]
    _enter_models(ledger, known, policy)
    ledger.keys.inputs = ledger.digest_inputs()
    ledger.settled = settled == ledger.keys.inputs and not policy.force
    if not ledger.settled:
        ledger.reconcile_results()
    return ledger


def _claim(
    connection: Connection, database: Path | None, run_id: int, contest: Contest, policy: Policy
) -> tuple[int, dict[str, Row[Any]], str | None]:
    """The dataset's number, its entries, and the inputs for which nothing remains to be done."""
    name, task = contest.dataset.name, contest.dataset.task
    origin = Origin.of(contest.request, database)
    stored = catalogue.find_dataset(connection, name)
    if stored is None:
        values = {"name": name, "task": task, "origin": str(origin), "settings": "{}"}
        return insert_row(connection, tables.dataset_records, **values), {}, None
    known, settled = catalogue.entries_of(connection, stored.dataset_id), stored.settled
    if stored.version_id is not None:
        before = Origin.parse(stored.origin)
        conflict = origin.conflict(before)
        if conflict and origin.options == before.options:
            columns = _columns(name for name, entry in known.items() if entry.active)
            digest = catalogue.describe_version(contest.dataset, contest.trials, columns)["digest"]
            if digest == catalogue.version_digest(connection, stored.version_id):
                conflict = None  # The same data, from a file that has moved.
        if stored.task != task:
            conflict = f"is for the {stored.task} task"
        if conflict and not policy.replace:
            raise InputError(
                f"the stored dataset '{name}' {conflict}. Give this one another --name, or "
                "--replace the stored one"
            )
        if conflict:
            spans.retire_dataset(connection, run_id, stored.dataset_id)
            known, settled = catalogue.entries_of(connection, stored.dataset_id), None
        elif not origin.config:
            origin = replace(origin, config=before.config)
    catalogue.update_dataset(connection, stored.dataset_id, task=task, origin=str(origin))
    return stored.dataset_id, known, settled


def _other_entries(
    ledger: StoredLedger, known: Mapping[str, Row[Any]], policy: Policy
) -> list[str]:
    """The stored models that were not asked for. Those that can be run become candidates."""
    contest, others = ledger.contest, []
    for name, entry in known.items():
        if not entry.active or name in contest.candidates:
            continue
        if policy.retire and _has_left_config(entry, contest):
            ledger.retire_summary()
            spans.retire_entries(ledger.connection, ledger.run_id, [entry.entry_id])
            ledger.notes.append(f"Retired {name}, which has left the config.")
            continue
        others.append(name)
        with suppress(InputError):
            candidate = Candidate.parse(name, contest.models)
            check_spec(contest.trials, candidate)
            if candidate.name == name:
                ledger.candidates[name], ledger.held[name] = candidate, {}
                if not contest.request.ad_hoc:
                    ledger.wanted.add(name)
    return sorted(others)


def _has_left_config(entry: Row[Any], contest: Contest) -> bool:
    """What a broken or uninstalled plugin provided has not left a config that asks for it."""
    plugins = contest.registry.plugins
    uninstalled = entry.plugin is not None and all(p.name != entry.plugin for p in plugins)
    still_meant = uninstalled and not contest.request.source.model
    return bool(entry.from_config) and not still_meant and not any(p.error for p in plugins)


def _columns(models: Iterable[str]) -> set[str]:
    return {column for name in models for column in Spec.parse(name).columns}


def _store_data(ledger: StoredLedger, models: list[str]) -> str:
    connection, contest, dataset_id = ledger.connection, ledger.contest, ledger.keys.dataset
    version = catalogue.describe_version(contest.dataset, contest.trials, _columns(models))
    current = select(tables.dataset_records.c.version_id).filter_by(dataset_id=dataset_id)
    if version["digest"] != catalogue.version_digest(connection, connection.scalar(current)):
        owners = {"dataset_id": dataset_id, "run_id": ledger.run_id}
        version_id = insert_row(connection, tables.data_versions, **owners, **version)
        catalogue.update_dataset(connection, dataset_id, version_id=version_id)
    return str(version["digest"])


def _digest_trials(trials: Trials, models: Iterable[str]) -> str:
    """`Task.prepare` may read a file, so equal data need not give equal trials."""
    names = {"unit", "count", "session", "trial", *trials.columns, *_columns(models)}
    table = trials.table.select(sorted(names.intersection(trials.table.columns)))
    # These hashes may change with Polars' version, which costs one reconciliation and no refit.
    row_hashes = table.cast({pl.Enum: pl.String, pl.Categorical: pl.String}).hash_rows()
    labels = "\0".join([*table.columns, *trials.names]).encode()
    return hashlib.sha256(labels + row_hashes.to_numpy().tobytes()).hexdigest()


def _find_model_version(connection: Connection, entry_id: int, code: str) -> ModelVersion:
    """Return the latest revision of `code` that the entry has fits from."""
    stored = signatures.find_model_fingerprints(connection, entry_id, code)
    versions = map(ModelVersion.parse_fingerprint, stored)
    return max(versions, key=lambda version: version.revision, default=ModelVersion(code))


def _enter_models(ledger: ReconciledLedger, known: Mapping[str, Row[Any]], policy: Policy) -> None:
    connection, contest, keys = ledger.connection, ledger.contest, ledger.keys
    engine, task = engine_fingerprint(), task_fingerprint(contest.trials.task)
    by_config = bool(contest.request.config) and not contest.request.ad_hoc
    for name, candidate in ledger.candidates.items():
        model, entry = candidate.model, known.get(name)
        plugin = contest.registry.plugin_of(model)
        is_guest = plugin is not None and plugin.source in policy.guests
        listed = name in contest.candidates and (contest.request.source.model or not is_guest)
        keys.entries[name] = catalogue.enter(
            connection,
            entry,
            dataset_id=keys.dataset,
            model=name,
            description=inspect.cleandoc(model.__doc__ or ""),
            citation=str(model.citation),
            plugin=plugin.name if plugin and plugin.version else None,
            active=True,
            from_config=bool(entry and entry.from_config) or bool(by_config and listed),
        )
        code = hashlib.sha256((model_fingerprint(model) + task).encode()).hexdigest()[:16]
        ledger.set_model_version(name, _find_model_version(connection, keys.entries[name], code))
    keys.assessment, keys.comparison = (
        recording.recipe_id(connection, "", engine, contest.settings.model_dump(include=names))
        for names in (ASSESSMENT_SETTINGS, COMPARISON_SETTINGS)
    )


def _reconcile_fits(ledger: ReconciledLedger, model: str, entry_id: int, code: str | None) -> None:
    """Without its plugin, a model's ``code`` is unknown, and only its data can have changed."""
    connection, trials = ledger.connection, ledger.contest.trials
    columns, hashes = Spec.parse(model).columns, {}
    if all(column in trials.table for column in columns):
        hashes = dict(zip(trials.units.to_list(), trials.hashes(columns), strict=True))
    valid = select(tables.recipes.c.recipe_id)
    if model in ledger.wanted:
        valid = valid.filter_by(recipe_id=ledger.keys.recipes[model])
    elif code:
        valid = valid.filter_by(model_fingerprint=code, engine_fingerprint=engine_fingerprint())
    recipes = set(connection.scalars(valid))

    held, stale = ledger.held.get(model, {}), []
    for unit, data_hash, recipe, *fit in recording.current_fits(connection, entry_id):
        if recipe in recipes and hashes.get(unit) == data_hash:
            held[unit] = Held(*fit)
        else:
            stale.append(fit[0])
    if stale:
        ledger.retire_summary()
        spans.retire_fits(connection, ledger.run_id, stale)
    if model not in ledger.wanted:
        if missing := len(trials.units) - len(held):
            why = "it was not asked for" if code else "its plugin or a column is missing"
            note = f"{model} has no fit for {missing:,} of the units: {why}."
            ledger.missing_fit_notes[model] = note
    elif not ledger.force:
        _revive_fits(ledger, model, hashes)


def _revive_fits(ledger: StoredLedger, model: str, hashes: Mapping[str, str]) -> None:
    held, entry_id = ledger.held[model], ledger.keys.entries[model]
    if len(held) == len(hashes):
        return
    earlier = recording.earlier_fits(ledger.connection, entry_id, ledger.keys.recipes[model])
    revived = {
        unit: Held(fit_id, status, loglik, ledger.run_id, 0)
        for unit, data_hash, fit_id, status, loglik in earlier
        if unit not in held and hashes.get(unit) == data_hash
    }
    if revived:
        held |= revived
        rows = pl.DataFrame({"unit": list(revived), "fit_id": [f.fit_id for f in revived.values()]})
        opened = rows.with_columns(entry_id=entry_id, checked_run=0)
        spans.open_fits(ledger.connection, ledger.run_id, opened)


def _reconcile_checks(ledger: StoredLedger) -> None:
    keys, bits, checked = ledger.keys, ledger.bits(), ledger.checked
    model_of = {fit.fit_id: model for model, held in ledger.held.items() for fit in held.values()}
    stale: list[int] = []
    earlier: dict[tuple[int, int], int] = {}
    for model, entry_id in keys.entries.items():
        known = recording.known_checks(ledger.connection, entry_id)
        for first, second, check_id, recipe, failed, is_current in known:
            if (other := model_of.get(second)) is None:
                continue
            asked = model in ledger.wanted and other in ledger.wanted
            matches = recipe == (keys.assessment if first == second else keys.comparison)
            if not is_current:
                if matches and not failed:
                    earlier[first, second] = max(check_id, earlier.get((first, second), 0))
            elif asked and not matches:
                stale.append(check_id)
            elif asked and failed:
                ledger.failed_checks[first, second] = check_id
            else:
                checked[first] = checked.get(first, 0) | bits[other]
    revived = []
    for (first, second), check_id in earlier.items():
        if not checked.get(first, 0) & bits[model_of[second]]:
            checked[first] = checked.get(first, 0) | bits[model_of[second]]
            revived.append((first, second, check_id))
            stale += filter(None, [ledger.failed_checks.pop((first, second), None)])
    if stale:
        ledger.retire_summary()
        spans.retire_checks(ledger.connection, ledger.run_id, stale)
    opened = pl.DataFrame(revived, ["fit_id", "other_fit_id", "check_id"], orient="row")
    spans.open_checks(ledger.connection, ledger.run_id, opened)
