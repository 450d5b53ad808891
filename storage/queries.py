"""What the pages and the JSON API ask of the views. Users' text is only ever a bound parameter."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import Connection, Text, bindparam, text

from deciban.storage.database import Database, StorageError, translate_errors
from deciban.storage.frames import read_frame
from deciban.storage.freshness import get_refusals
from deciban.storage.reading import TYPES, unknown_dataset
from deciban.storage.tables import OPEN

Row = dict[str, Any]

LISTS = {
    "datasets": "dataset",
    "models": "dataset, model",
    "rankings": "dataset, rank IS NULL, rank, model",
    "runs": "run_id DESC",
}
"""The short views, each with its order."""
BY_UNIT = {
    "fits": ("model", 12_000),
    "provenance": ("model", 12_000),
    "estimates": ("model, parameter, level", 4_000),
    "lr_tests": ("null_model, alt_model, method", 4_000),
}
"""The long views: their order within a unit, and the most fits that one page may look through."""
QUERY_COST = 100  # in fits looked through
# As a list, the fits are visited in the order in which they lie on disk, unlike in the views.
_CURRENT_CHECK = f"""a.until_run = {OPEN} AND a.fit_id IN (
    SELECT s.fit_id FROM dataset_records d JOIN entries e ON e.dataset_id = d.dataset_id
    JOIN fit_spans s ON s.entry_id = e.entry_id AND s.until_run = {OPEN} WHERE d.name = :dataset)"""


class Cursor(NamedTuple):
    """The next row is in this dataset, ``skip`` rows after the start of this unit."""

    dataset: str = ""
    unit: str | None = None
    """None stands for the rows of the whole group, which come first."""
    skip: int = 0


class Page(NamedTuple):
    rows: list[Row]
    following: Cursor | None


@contextmanager
def connected(database: Database) -> Iterator[Connection]:
    """One consistent view of the database. A driver's error loses its traceback and password."""
    with (
        translate_errors(database.location, "read", StorageError),
        database.engine.connect() as connection,
    ):
        yield connection


def rows(connection: Connection, sql: str, **parameters: Any) -> list[Row]:
    result = connection.execute(text(sql), parameters)
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _where(equal: Mapping[str, Any], *more: str) -> str:
    """The keys are column names chosen by the caller's code. None asks for NULL."""
    tests = [f'"{n}" IS NULL' if v is None else f'"{n}" = :{n}' for n, v in equal.items()]
    return " AND ".join([*tests, *more]) or "1 = 1"


def select(connection: Connection, view: str, **equal: Any) -> list[Row]:
    order = f" ORDER BY {LISTS[view]}" if view in LISTS else ""
    return rows(connection, f"SELECT * FROM {view} WHERE {_where(equal)}{order}", **equal)


def dataset_row(connection: Connection, name: str) -> Row:
    found = select(connection, "datasets", dataset=name)
    if not found:
        raise unknown_dataset(connection, name)
    return found[0]


def dataset_names(connection: Connection) -> list[str]:
    return list(connection.scalars(text("SELECT dataset FROM datasets ORDER BY dataset")))


def of_units(connection: Connection, view: str, dataset: str, units: pl.Series) -> pl.DataFrame:
    sql = text(f"SELECT * FROM {view} WHERE dataset = :dataset AND unit IN :units")
    query = sql.bindparams(bindparam("units", type_=Text, expanding=True))
    return read_frame(connection, query, TYPES[view], {"dataset": dataset, "units": list(units)})


def origin(connection: Connection, dataset: str) -> Any:
    """Where the data were read from: ``label``, ``files`` and the mapping ``options``."""
    sql = "SELECT origin FROM dataset_records WHERE name = :dataset"
    return json.loads(connection.execute(text(sql), {"dataset": dataset}).scalar_one())


def latest_run(connection: Connection) -> Row | None:
    return next(iter(page(connection, "runs", {}, Cursor(), 1).rows), None)


def get_other_problems(connection: Connection) -> list[str]:
    """Return the latest run's problems, other than the refusals that `freshness` reports."""
    run = latest_run(connection)
    if run is None:
        return []
    refusals = get_refusals(connection, run["run_id"])
    problems = (run["problems"] or "").splitlines()
    return [f"in run {run['run_id']}: {line}" for line in problems if not line.endswith(refusals)]


def test_methods(connection: Connection, dataset: str) -> list[Row]:
    """The kinds of test that were used."""
    kind = "DISTINCT method, alt_model = 'saturated' AS adequacy"
    sql = f"""
        SELECT {kind}, TRUE AS whole FROM lr_tests
        WHERE dataset = :dataset AND unit IS NULL AND p_value IS NOT NULL
        UNION ALL SELECT {kind}, FALSE FROM check_spans a
        JOIN test_records t ON t.check_id = a.check_id
        WHERE {_CURRENT_CHECK} AND p_value IS NOT NULL ORDER BY method"""
    return rows(connection, sql, dataset=dataset)


def libraries(connection: Connection, dataset: str) -> list[str]:
    """The sets of library versions, as JSON, that the current fits were made with."""
    sql = """SELECT DISTINCT libraries FROM runs
        WHERE run_id IN (SELECT run_id FROM fits WHERE dataset = :dataset)"""
    return list(connection.scalars(text(sql), {"dataset": dataset}))


def interval_kinds(connection: Connection, dataset: str) -> list[str]:
    """Any kind but Wald's is a refinement, so there is no need to read every estimate."""
    sql = f"""
        SELECT r."interval" FROM check_spans a
        JOIN refined_estimates r ON r.check_id = a.check_id
        WHERE {_CURRENT_CHECK} AND r."interval" IS NOT NULL
        UNION SELECT * FROM (
            SELECT "interval" FROM estimates
            WHERE dataset = :dataset AND "interval" = 'wald' LIMIT 1
        ) wald ORDER BY 1 DESC"""
    return list(connection.scalars(text(sql), {"dataset": dataset}))


def page(
    connection: Connection, view: str, equal: Mapping[str, Any], cursor: Cursor, limit: int
) -> Page:
    """Up to ``limit`` rows. Its cost does not grow with the database or with the page's number.

    So a rare filter may fill a page only partly, or not at all, although more rows follow.
    """
    if view in LISTS:
        sql = f"SELECT * FROM {view} WHERE {_where(equal)} ORDER BY {LISTS[view]}"
        found = rows(connection, f"{sql} LIMIT {limit + 1} OFFSET {cursor.skip}", **equal)
        return Page(found[:limit], Cursor(skip=cursor.skip + limit) if found[limit:] else None)
    order, budget = BY_UNIT[view]
    found = []
    for start, stop, cost in _stretches(connection, view, equal, cursor):
        if budget <= 0:
            return Page(found, start)
        budget -= cost
        wanted = {**equal, "dataset": start.dataset}
        if start.unit is None:
            wanted["unit"], bounds = None, []
        else:
            bounds = ["unit >= :start", *["unit < :stop"] * (stop is not None)]
        sql = f"""SELECT * FROM {view} WHERE {_where(wanted, *bounds)} ORDER BY unit, {order}
            LIMIT {limit + 1 - len(found)} OFFSET {start.skip}"""
        found += rows(connection, sql, **wanted, start=start.unit, stop=stop)
        if len(found) > limit:
            place = found[limit]["dataset"], found[limit]["unit"]
            skip = sum((row["dataset"], row["unit"]) == place for row in found[:limit])
            return Page(found[:limit], Cursor(*place, skip + cursor.skip * (place == cursor[:2])))
    return Page(found, None)


def _stretches(
    connection: Connection, view: str, equal: Mapping[str, Any], cursor: Cursor
) -> Iterator[tuple[Cursor, str | None, int]]:
    """Runs of units, which start short and grow: first unit, first unit beyond, and cost."""
    models = [equal[name] for name in ("model", "null_model") if name in equal]
    narrowed = {name: equal[name] for name in ("dataset", "task") if name in equal}
    has_model = ["dataset IN (SELECT dataset FROM models WHERE model = :model)"] * bool(models)
    sql = f"""SELECT dataset FROM datasets WHERE {_where(narrowed, "dataset >= :first", *has_model)}
        ORDER BY dataset"""
    model, size = next(iter(models), None), 8
    for row in rows(connection, sql, **narrowed, first=cursor.dataset, model=model):
        dataset = row["dataset"]
        start = cursor if dataset == cursor.dataset else Cursor(dataset)
        if start.unit is None:
            if view == "lr_tests" and equal.get("unit") is None:
                yield start, None, QUERY_COST
            start = Cursor(dataset, equal.get("unit") or "")
        if "unit" in equal:
            if equal["unit"] is not None:
                yield start, None, QUERY_COST
            continue
        while True:
            stop, n_models = _unit_after(connection, start, size, equal.get("model"))
            yield start, stop, QUERY_COST + (size * n_models if stop else 0)
            if stop is None:
                break
            start, size = Cursor(dataset, stop), min(2 * size, 1 + 1000 // n_models)


def _unit_after(
    connection: Connection, start: Cursor, size: int, model: str | None
) -> tuple[str | None, int]:
    """The nearest unit that is ``size`` fits of one model further on, and the number of models."""
    sql = f"""
        SELECT MIN(unit), COUNT(*) FROM (
            SELECT (
                SELECT s.unit FROM fit_spans s
                WHERE s.entry_id = e.entry_id AND s.until_run = {OPEN} AND s.unit >= :unit
                ORDER BY s.unit LIMIT 1 OFFSET {size}
            ) AS unit
            FROM dataset_records d JOIN entries e ON e.dataset_id = d.dataset_id
            WHERE d.name = :dataset {"" if model is None else "AND e.model = :model"}
        ) ends"""
    stop, n_models = connection.execute(text(sql), start._asdict() | {"model": model}).one()
    return stop, n_models
