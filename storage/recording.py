"""Write fits and checks, and read back what a run can build on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection, select, text

from deciban.core.results import ESTIMATES, FITS, conform
from deciban.core.rows import runs, take
from deciban.storage import tables
from deciban.storage.frames import id_lists, insert_frame, insert_row, next_id, read_frame
from deciban.storage.runs import as_json
from deciban.storage.tables import OPEN

_ESTIMATE_KEY = ["unit", "parameter", "level"]
_NOT_FAILED = "status NOT IN ('failed', 'timed_out')"


def recipe_id(connection: Connection, model: str, engine: str, settings: Mapping[str, Any]) -> int:
    values = {
        "model_fingerprint": model,
        "engine_fingerprint": engine,
        "settings": as_json(settings),
    }
    known = connection.scalar(select(tables.recipes.c.recipe_id).filter_by(**values))
    return int(known or insert_row(connection, tables.recipes, **values))


def insert_fits(
    connection: Connection, fits: pl.DataFrame, estimates: pl.DataFrame, **links: int
) -> int:
    """The fits are numbered in order, from the number that is returned."""
    first = next_id(connection, tables.fit_records)
    numbered = fits.with_row_index("fit_id", first)
    insert_frame(connection, tables.fit_records, numbered.with_columns(**links))
    insert_frame(
        connection, tables.estimate_records, _owned(_placed(estimates), numbered, "fit_id")
    )
    return first


def insert_checks(
    connection: Connection, checks: pl.DataFrame, tests: pl.DataFrame, refined: pl.DataFrame
) -> pl.DataFrame:
    """``checks`` has a row for each unit, and is returned with their numbers."""
    checks = checks.with_row_index("check_id", next_id(connection, tables.check_records))
    insert_frame(connection, tables.check_records, checks)
    insert_frame(connection, tables.test_records, _owned(_placed(tests), checks, "check_id"))
    insert_frame(connection, tables.refined_estimates, _owned(refined, checks, "check_id"))
    return checks


def refinements(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """The estimates that differ after an assessment, each with its place among its fit's."""
    if after.is_empty() or after.equals(before):
        return after.clear()
    changed = after.join(before, after.columns, "anti", nulls_equal=True)
    places = _placed(before).select(*_ESTIMATE_KEY, "place")
    return changed.join(places, _ESTIMATE_KEY, nulls_equal=True, maintain_order="left")


def current_fits(connection: Connection, entry_id: int) -> Sequence[Any]:
    query = f"""
        SELECT s.unit, f.data_hash, f.recipe_id,
            s.fit_id, f.status, f.loglik, s.since_run, s.checked_run
        FROM fit_spans s JOIN fit_records f ON f.fit_id = s.fit_id
        WHERE s.entry_id = :entry AND s.until_run = {OPEN}"""
    return connection.execute(text(query), {"entry": entry_id}).all()


def count_reusable_fits(connection: Connection, entry_id: int) -> int:
    """Count the current fits that have an optimum."""
    query = f"""
        SELECT COUNT(*) FROM fit_spans s JOIN fit_records f ON f.fit_id = s.fit_id
        WHERE s.entry_id = :entry AND s.until_run = {OPEN}
        AND f.{_NOT_FAILED} AND f.status <> 'not_applicable'"""
    return int(connection.execute(text(query), {"entry": entry_id}).scalar_one())


def earlier_fits(connection: Connection, entry_id: int, recipe: int) -> Sequence[Any]:
    """Every fit ever made in this way, oldest first."""
    query = f"""
        SELECT unit, data_hash, fit_id, status, loglik FROM fit_records
        WHERE entry_id = :entry AND recipe_id = :recipe AND {_NOT_FAILED} ORDER BY fit_id"""
    return connection.execute(text(query), {"entry": entry_id, "recipe": recipe}).all()


def known_checks(connection: Connection, entry_id: int) -> Iterable[Any]:
    """Every check ever made of an entry's current fits."""
    query = f"""
        SELECT c.fit_id, c.other_fit_id, c.check_id, c.recipe_id,
            c.error IS NOT NULL AS failed, a.check_id IS NOT NULL AS is_current
        FROM fit_spans s
        JOIN check_records c ON c.fit_id = s.fit_id
        LEFT JOIN check_spans a ON a.check_id = c.check_id AND a.until_run = {OPEN}
        WHERE s.entry_id = :entry AND s.until_run = {OPEN}"""
    return connection.execute(text(query), {"entry": entry_id})


def mark_checked(connection: Connection, run_id: int, fit_ids: Sequence[int]) -> None:
    for listed in id_lists(fit_ids):
        current = f"fit_id IN {listed} AND until_run = {OPEN}"
        connection.exec_driver_sql(f"UPDATE fit_spans SET checked_run = {run_id} WHERE {current}")


def read_fits(
    connection: Connection, model: str, fit_ids: Sequence[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """These fits and their estimates, as the engine made them."""
    fits, parts = tables.fit_records, tables.estimate_records
    chosen = fits.c.fit_id.in_(fit_ids)
    fit_rows = select(*(c for c in fits.c if c.name in FITS)).where(chosen)
    estimate_rows = (
        select(fits.c.unit, *(c for c in parts.c if c.name in ESTIMATES))
        .join_from(fits, parts)
        .where(chosen)
        .order_by(parts.c.fit_id, parts.c.place)
    )
    first, second = (
        conform(read_frame(connection, query, schema).with_columns(model=pl.lit(model)), schema)
        for query, schema in ((fit_rows, FITS), (estimate_rows, ESTIMATES))
    )
    return first, second


def _placed(rows: pl.DataFrame) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    starts, lengths = runs(rows["unit"])
    if take(rows["unit"], starts).n_unique() < len(starts):
        return rows.with_columns(place=pl.int_range(pl.len()).over("unit"))
    return rows.hstack([pl.Series("place", np.arange(rows.height) - starts.repeat(lengths))])


def _owned(rows: pl.DataFrame, owners: pl.DataFrame, key: str) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    return rows.with_columns(rows["unit"].replace_strict(owners["unit"], owners[key]).alias(key))
