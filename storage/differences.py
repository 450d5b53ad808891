"""What changed between the results as they stood after two runs, and why."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from sqlalchemy import Connection, select, text

from deciban.core.errors import InputError
from deciban.core.results import FITS, SATURATED, TESTS
from deciban.core.stats.significance import is_significant
from deciban.storage.frames import read_frame
from deciban.storage.freshness import get_refusals
from deciban.storage.losses import DataLoss, find_data_loss
from deciban.storage.tables import dataset_records

SAME_LOGLIK = 1e-3
CAUSES = {
    "data": "data_hash",
    "model": "model_fingerprint",
    "engine": "engine_fingerprint",
    "settings": "settings",
}
_FAILED = ("failed", "timed_out")
_TYPES = {**FITS, **TESTS, "fit_id": pl.Int64} | dict.fromkeys(CAUSES.values(), pl.String)


@dataclass(frozen=True)
class Verdict:
    """Of a test that stands for the whole dataset."""

    null_model: str
    alt_model: str
    before: str
    after: str
    p_before: float | None
    p_after: float | None


@dataclass(frozen=True)
class Refits:
    """One model's fits that are not the same rows as before."""

    model: str
    n_added: int
    n_removed: int
    n_refitted: int
    n_changed: int
    """Those refitted whose status or log-likelihood is not what it was."""
    loglik_change: float
    """Summed over those refitted."""
    causes: list[str]


@dataclass(frozen=True)
class Failure:
    model: str
    status: str
    message: str | None
    units: list[str]


@dataclass(frozen=True)
class DatasetChange:
    dataset: str
    winners_before: list[str]
    winners_after: list[str]
    verdicts: list[Verdict]
    models: list[Refits]
    new_failures: list[Failure]
    causes: list[str]
    data_loss: DataLoss | None

    @property
    def conclusions_changed(self) -> bool:
        has_new_winner = self.winners_before != self.winners_after
        return bool(has_new_winner or self.verdicts or self.new_failures or self.data_loss)

    @property
    def changed(self) -> bool:
        moved = any(m.n_added or m.n_removed or m.n_changed for m in self.models)
        return moved or self.conclusions_changed


@dataclass(frozen=True)
class Differences:
    before: int
    """0 stands for the empty database."""
    after: int
    datasets: list[DatasetChange] = field(default_factory=list)
    new_problems: list[str] = field(default_factory=list)
    """Datasets that could not be run, broken plugins and failed tests."""

    @property
    def conclusions_changed(self) -> bool:
        return bool(self.new_problems) or any(one.conclusions_changed for one in self.datasets)

    @property
    def changed(self) -> bool:
        return bool(self.new_problems) or any(one.changed for one in self.datasets)


def differences(connection: Connection, runs: Sequence[int] = ()) -> Differences:
    """By default, between the last run and the last one before it that was not interrupted."""
    rows = connection.execute(text("SELECT * FROM runs ORDER BY run_id"))
    log = {row.run_id: row for row in rows}
    before, after = _chosen(log, runs)
    datasets = select(dataset_records.c.dataset_id, dataset_records.c.name).order_by("name")
    changes = [
        _dataset_change(connection, name, {"id": dataset_id, "before": before, "after": after})
        for dataset_id, name in connection.execute(datasets).all()
    ]
    old, new = (
        (log[run].problems or "").splitlines() if run in log else [] for run in (before, after)
    )
    # A dataset that stays unreadable stays out of date, so it is reported after every run.
    refusals = get_refusals(connection, after) if before != after else ()
    problems = [problem for problem in new if problem not in old or problem.endswith(refusals)]
    if log[after].status in ("running", "interrupted") and before != after:
        problems.append(f"run {after} has not finished: its status is {log[after].status}")
    listed = [change for change in changes if change.changed or change.models]
    return Differences(before, after, listed, problems)


def _chosen(log: Mapping[int, Any], runs: Sequence[int]) -> tuple[int, int]:
    fitting = [run for run, row in log.items() if row.command == "run"]
    if not fitting:
        raise InputError("there are no runs to compare. Run 'deciban run' first")
    if len(runs) not in (0, 2):
        raise InputError("give two run numbers, or none for the last two")
    for run in set(runs) - log.keys():
        raise InputError(f"there is no run {run}. The runs are numbered 1 to {max(log)}")
    whole = [run for run in fitting[:-1] if log[run].status.startswith("completed")]
    before, after = runs or (max(whole, default=0), fitting[-1])
    prunings = (json.loads(row.settings) for row in log.values() if row.command == "prune")
    horizon = max((settings["horizon"] for settings in prunings), default=0)
    if 0 < min(before, after) < horizon:
        raise InputError(f"the results before run {horizon} were pruned. Choose later runs")
    return before, after


def _at(span: str, run: str) -> str:
    return f"({span}.since_run <= :{run} AND :{run} < {span}.until_run)"


def _dataset_change(connection: Connection, name: str, keys: dict[str, int]) -> DatasetChange:
    old, new = (
        read_frame(
            connection,
            f"""SELECT e.model, s.unit, s.fit_id, f.status, f.message, f.loglik, f.data_hash,
                p.model_fingerprint, p.engine_fingerprint, p.settings
            FROM entries e JOIN fit_spans s ON s.entry_id = e.entry_id
            JOIN fit_records f ON f.fit_id = s.fit_id JOIN recipes p ON p.recipe_id = f.recipe_id
            WHERE e.dataset_id = :id AND {_at("s", run)} AND NOT {_at("s", other)}""",
            _TYPES,
            keys,
        )
        for run, other in (("before", "after"), ("after", "before"))
    )
    pairs = new.join(old, ["model", "unit"], "full", suffix="_old", coalesce=True).filter(
        pl.col("fit_id").ne_missing(pl.col("fit_id_old"))
    )
    first, second = (_summary(connection, run, keys) for run in ("before", "after"))
    models = [
        _refits(str(model), fits, (first.models, second.models))
        for (model,), fits in pairs.sort("model").group_by("model", maintain_order=True)
    ]
    causes = {cause for refits in models for cause in refits.causes}
    if first.settings and second.settings and first.settings != second.settings:
        causes.add("settings")
    verdicts = [
        Verdict(*pair, old_verdict, second.tests[pair][0], p, second.tests[pair][1])
        for pair, (old_verdict, p) in sorted(first.tests.items())
        if pair in second.tests and second.tests[pair][0] != old_verdict
    ]
    winners = first.winners, second.winners
    versions = (_get_version_id(connection, run, keys) for run in ("before", "after"))
    loss = find_data_loss(connection, *versions)
    failures = _new_failures(pairs)
    return DatasetChange(name, *winners, verdicts, models, failures, sorted(causes), loss)


def _get_version_id(connection: Connection, run: str, keys: dict[str, int]) -> int | None:
    """Return the version of the data after the run `keys[run]`, or None if it was retired."""
    query = f"""
        SELECT MAX(version_id) FROM data_versions WHERE dataset_id = :id AND run_id <= :{run}
        AND (
            EXISTS (SELECT 1 FROM entries e JOIN fit_spans s ON s.entry_id = e.entry_id
                WHERE e.dataset_id = :id AND {_at("s", run)})
            OR EXISTS (SELECT 1 FROM run_records
                WHERE run_id = :{run} AND status IN ('running', 'interrupted')))"""
    version_id: int | None = connection.scalar(text(query), keys)
    return version_id


def _refits(model: str, fits: pl.DataFrame, ranked: tuple[set[str], set[str]]) -> Refits:
    n_added, n_removed = fits["fit_id_old"].null_count(), fits["fit_id"].null_count()
    redone = fits.drop_nulls(["fit_id", "fit_id_old"])
    gain = redone["loglik"] - redone["loglik_old"]
    changed = (redone["status"] != redone["status_old"]) | (gain.abs() > SAME_LOGLIK)
    differing = {cause: redone[key] != redone[f"{key}_old"] for cause, key in CAUSES.items()}
    causes = [cause for cause, differs in differing.items() if differs.any()]
    unexplained = redone.filter(~pl.any_horizontal(*(s.alias(c) for c, s in differing.items())))
    if unexplained["status_old"].is_in(_FAILED).any():
        causes.append("retry")
    if not unexplained["status_old"].is_in(_FAILED).all():
        causes.append("--force or a new nested model")
    if n_added and model not in ranked[0]:
        causes.append("new model" if ranked[0] else "new dataset")
    elif n_removed and model not in ranked[1]:
        causes.append("retired")
    elif (n_added or n_removed) and "data" not in causes:
        causes.append("data")
    counts = n_added, n_removed, redone.height, int(changed.sum())
    return Refits(model, *counts, float(gain.sum()), causes)


def _new_failures(pairs: pl.DataFrame) -> list[Failure]:
    failed_before = pl.col("status_old").is_in(_FAILED).fill_null(False)
    failing = pairs.filter(pl.col("status").is_in(_FAILED), ~failed_before)
    grouped = failing.group_by("model", "status", "message").agg(pl.col("unit").sort())
    return [Failure(*row) for row in grouped.sort("model", "status", "message").rows()]


@dataclass(frozen=True)
class _Summary:
    settings: str | None
    models: set[str]
    winners: list[str]
    tests: dict[tuple[str, str], tuple[str, float | None]]


def _summary(connection: Connection, run: str, keys: dict[str, int]) -> _Summary:
    def rows(query: str) -> Sequence[Any]:
        return connection.execute(text(query), keys).all()

    current = f"m.dataset_id = :id AND {_at('m', run)}"
    ranking = rows(
        f"""SELECT r.model, r.rank, r.n_units, m.settings FROM summaries m
        JOIN ranking_records r ON r.summary_id = m.summary_id WHERE {current}"""
    )
    columns = "t.null_model, t.alt_model, t.p_value, t.df, t.favoured"
    tests = rows(
        f"""SELECT {columns} FROM summaries m
        JOIN group_test_records t ON t.summary_id = m.summary_id WHERE {current}"""
    )
    if not tests and any(row.n_units == 1 for row in ranking):
        tests = rows(
            f"""SELECT {columns} FROM entries e
            JOIN fit_spans s ON s.entry_id = e.entry_id AND {_at("s", run)}
            JOIN check_spans a ON a.fit_id = s.fit_id AND {_at("a", run)}
            JOIN test_records t ON t.check_id = a.check_id WHERE e.dataset_id = :id"""
        )
    return _Summary(
        ranking[0].settings if ranking else None,
        {row.model for row in ranking},
        sorted(row.model for row in ranking if row.rank == 1),
        {(test.null_model, test.alt_model): (_verdict(test), test.p_value) for test in tests},
    )


def _verdict(test: Any) -> str:
    if test.p_value is None:
        return "untested"
    if test.alt_model == SATURATED:
        return "rejected" if is_significant(test.p_value) else "adequate"
    if not is_significant(test.p_value):
        return "not significant"
    return f"favours {test.favoured or test.alt_model}"
