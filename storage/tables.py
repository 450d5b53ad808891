"""The tables. Results are written once and never changed; *spans* say when each was current.

A span covers the runs from ``since_run`` up to, but not including, ``until_run``. Any change here
needs a revision in ``migrations/versions``.
"""

from typing import Any

import polars as pl
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
)

from deciban.core.results import ESTIMATES, FITS, RANKINGS, TESTS

OPEN = 2**31 - 1
"""The ``until_run`` of a span that is still current."""

metadata = MetaData()

_SQL_TYPES: dict[Any, Any] = {pl.Int64: BigInteger, pl.Float64: Double, pl.Boolean: Boolean}
# SQLite's own row number serves as the key only if it is declared INTEGER.
_Id = BigInteger().with_variant(Integer, "sqlite")


def _key(name: str) -> Column[int]:
    return Column(name, _Id, primary_key=True, autoincrement=False)


def _link(name: str, target: str, index: bool = False) -> Column[int]:
    return Column(name, _Id, ForeignKey(target, ondelete="CASCADE"), nullable=False, index=index)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _results(schema: pl.Schema, *omitted: str) -> list[Column[Any]]:
    kept = {name: kind for name, kind in schema.items() if name not in omitted}
    return [Column(name, _SQL_TYPES.get(type(kind), Text)) for name, kind in kept.items()]


def _parts(name: str, owner: str, target: str, *columns: Column[Any]) -> Table:
    """Rows that belong, in order, to one row of another table."""
    return Table(
        name,
        metadata,
        _link(owner, target),
        *_required(Integer, "place"),
        *columns,
        PrimaryKeyConstraint(owner, "place"),
        sqlite_with_rowid=False,
    )


run_records = Table(
    "run_records",
    metadata,
    _key("run_id"),
    *_required(Text, "command", "started_at", "status", "settings", "libraries"),
    Column("finished_at", Text),
    *_required(BigInteger, "n_fitted", "n_reused", "n_failed"),
    Column("problems", Text),
)

recipes = Table(
    "recipes",
    metadata,
    _key("recipe_id"),
    *_required(Text, "model_fingerprint", "engine_fingerprint", "settings"),
    UniqueConstraint("model_fingerprint", "engine_fingerprint", "settings"),
)
"""All that a result depends on, other than the data."""

dataset_records = Table(
    "dataset_records",
    metadata,
    _key("dataset_id"),
    *_required(Text, "name", "task", "origin", "settings"),
    Column("version_id", _Id),  # NULL once the dataset has left its config
    Column("settled", Text),  # a digest of the inputs, while nothing remains to be done for them
    UniqueConstraint("name"),
)

dataset_states = Table(
    "dataset_states",
    metadata,
    Column("name", Text, primary_key=True),  # also of datasets that have no results
    Column("config", Text),  # JSON: the paths of the config that lists it
    Column("queued_run", Integer),  # a run that includes it and has not reached it
    Column("refused_run", Integer),  # the last run that reached it, if that could not run it
    Column("refusal", Text),
    Column("unfinished_run", Integer),  # a run that has begun to change its results
    Column("omissions", Text),  # the fits that the last finished run left missing
    Column("unverified", Text),  # the fits that it could not check against their model
    Column("files", Text),  # JSON: see `source_files`
)
"""Whether each dataset's results are complete and current. Its rows are updated in place."""

data_versions = Table(
    "data_versions",
    metadata,
    _key("version_id"),
    _link("dataset_id", "dataset_records.dataset_id", index=True),
    _link("run_id", "run_records.run_id"),
    *_required(Text, "digest", "description", "citation", "unit_columns", "mapping", "row_counts"),
    *_required(BigInteger, "n_units", "n_obs"),
    *_required(LargeBinary, "parquet"),
)

entries = Table(
    "entries",
    metadata,
    _key("entry_id"),
    _link("dataset_id", "dataset_records.dataset_id"),
    *_required(Text, "model", "description", "citation"),
    Column("plugin", Text),  # the name of the installed plugin that provided it, if any
    *_required(Boolean, "active", "from_config"),
    UniqueConstraint("dataset_id", "model"),
)
"""A model spec that is entered in one dataset's comparison."""

fit_records = Table(
    "fit_records",
    metadata,
    _key("fit_id"),
    _link("entry_id", "entries.entry_id"),
    _link("recipe_id", "recipes.recipe_id"),
    _link("run_id", "run_records.run_id"),
    *_results(FITS, "model", "cv_loglik"),
    # Checksums of the model's behaviour; see core/engine/signatures.py.
    Column("signature", LargeBinary),
    Index("ix_fit_records_entry_id", "entry_id", "recipe_id"),
)

fit_spans = Table(
    "fit_spans",
    metadata,
    _link("entry_id", "entries.entry_id"),
    *_required(Integer, "until_run"),
    *_required(Text, "unit"),
    _link("fit_id", "fit_records.fit_id", index=True),
    # checked_run is the last run in which it had the optima of its nested models to start from.
    *_required(Integer, "since_run", "checked_run"),
    PrimaryKeyConstraint("entry_id", "until_run", "unit"),
    sqlite_with_rowid=False,
)

estimate_records = _parts(
    "estimate_records", "fit_id", "fit_records.fit_id", *_results(ESTIMATES, "unit", "model")
)

check_records = Table(
    "check_records",
    metadata,
    _key("check_id"),
    _link("fit_id", "fit_records.fit_id", index=True),
    _link("other_fit_id", "fit_records.fit_id", index=True),
    _link("recipe_id", "recipes.recipe_id"),
    _link("run_id", "run_records.run_id"),
    Column("cv_loglik", Double),
    Column("error", Text),
)
"""The comparison of two fits or, where both are the same, the assessment of one."""

check_spans = Table(
    "check_spans",
    metadata,
    *_required(_Id, "fit_id", "other_fit_id"),
    *_required(Integer, "until_run", "since_run"),
    _link("check_id", "check_records.check_id", index=True),
    PrimaryKeyConstraint("fit_id", "until_run", "other_fit_id"),
    sqlite_with_rowid=False,
)

refined_estimates = _parts(
    "refined_estimates",
    "check_id",
    "check_records.check_id",
    *_results(ESTIMATES, "unit", "model", "parameter", "level"),
)
"""The estimates that an assessment changed. ``place`` is that of the fit's own estimate."""

test_records = _parts(
    "test_records", "check_id", "check_records.check_id", *_results(TESTS, "unit", "p_holm")
)

adjusted_p_values = _parts(
    "adjusted_p_values", "check_id", "check_records.check_id", Column("p_holm", Double)
)
"""These depend on all of a dataset's tests, and are replaced with its summary."""

summaries = Table(
    "summaries",
    metadata,
    _key("summary_id"),
    _link("dataset_id", "dataset_records.dataset_id"),
    *_required(Integer, "until_run", "since_run"),
    *_required(Text, "settings"),
    UniqueConstraint("dataset_id", "until_run"),
)

ranking_records = _parts(
    "ranking_records", "summary_id", "summaries.summary_id", *_results(RANKINGS)
)

group_test_records = _parts(
    "group_test_records", "summary_id", "summaries.summary_id", *_results(TESTS, "unit")
)

study_records = Table(
    "study_records",
    metadata,
    _key("study_id"),
    *_required(Text, "kind", "name", "created_at", "settings"),
    Index("ix_study_records_kind", "kind", "name"),
)
"""The outcome of a simulation, a recovery study or a power analysis."""

study_rows = _parts("study_rows", "study_id", "study_records.study_id", *_required(Text, "content"))
