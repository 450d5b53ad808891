"""Move rows between Polars and the database, many at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection, Executable, Table, text

from deciban.storage.text_values import ESCAPED_NUL

BATCH = 20_000
LONG = 64  # rows from which it pays to look for columns that have one value
ROWS_PER_STATEMENT = (256, 16, 1)


def read_frame(
    connection: Connection,
    query: str | Executable,
    schema: Mapping[str, Any],
    parameters: Mapping[str, Any] | None = None,
) -> pl.DataFrame:
    """A query's rows. ``schema`` gives the type of each of its columns, and may name others."""
    result = connection.execute(text(query) if isinstance(query, str) else query, parameters)
    wanted = {name: schema[name] for name in result.keys()}  # noqa: SIM118
    # Lists are stored as text, and SQLite returns truth values as integers.
    stored = {
        name: pl.String if kind == pl.List else pl.Int8 if kind == pl.Boolean else kind
        for name, kind in wanted.items()
    }
    batches = [pl.DataFrame(schema=stored)]
    with result:
        while rows := result.cursor.fetchmany(BATCH):
            batches.append(pl.DataFrame(rows, schema=stored, orient="row"))
    columns = pl.concat(batches, rechunk=True).get_columns()
    return pl.DataFrame([_restored(column, wanted[column.name]) for column in columns])


def insert_frame(connection: Connection, table: Table, frame: pl.DataFrame) -> None:
    """Insert the frame's columns that the table has."""
    if frame.is_empty():
        return
    columns = [_storable(c) for c in frame if c.name in table.c and c.null_count() < frame.height]
    if connection.dialect.name == "sqlite":
        _insert_in_groups(connection, table, columns)
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor().copy(f"COPY {table.name} ({_names(columns)}) FROM STDIN") as copy:
        for row in pl.DataFrame(columns).iter_rows():
            copy.write_row(row)


def _names(columns: list[pl.Series]) -> str:
    return ", ".join(f'"{column.name}"' for column in columns)


def _insert_in_groups(connection: Connection, table: Table, columns: list[pl.Series]) -> None:
    """SQLite's time goes on statements and parameters. So many rows share a statement, and a
    column with one value is bound once for all of them."""
    varying, constant = columns[:1], list[pl.Series]()
    for column in columns[1:]:
        alike = len(column) >= LONG and column[0] == column[-1] and column.n_unique() == 1
        (constant if alike else varying).append(column)
    shared, width = [column[0] for column in constant], len(varying)
    cells: list[Any] = [None] * (width * len(columns[0]))
    for place, column in enumerate(varying):
        cells[place::width] = _bindable(column)
    insert = (
        f"INSERT INTO {table.name} ({_names([*constant, *varying])}) SELECT {'?, ' * len(shared)}*"
    )
    start = 0
    for n_rows in ROWS_PER_STATEMENT:
        step = n_rows * width
        firsts = range(start, len(cells) - step + 1, step)
        if groups := [(*shared, *cells[first : first + step]) for first in firsts]:
            marks = ", ".join([f"({', '.join('?' * width)})"] * n_rows)
            connection.exec_driver_sql(f"{insert} FROM (VALUES {marks})", groups)
        start += step * len(groups)


def _bindable(column: pl.Series) -> list[Any]:
    """SQLite stores NaN as NULL, and the driver binds it several times sooner than None."""
    if column.dtype.is_float():
        return list(column.to_numpy().tolist())
    values = column.to_list()
    return [np.nan if v is None else v for v in values] if column.has_nulls() else values


def id_lists(ids: Sequence[int]) -> Iterator[str]:
    """Operands for SQL's IN, which together hold all these numbers."""
    for start in range(0, len(ids), BATCH):
        yield f"({', '.join(f'{number:d}' for number in ids[start : start + BATCH])})"


def next_id(connection: Connection, table: Table) -> int:
    """Safe because a database has one writer at a time."""
    (key,) = table.primary_key
    last = connection.exec_driver_sql(f"SELECT MAX({key.name}) FROM {table.name}").scalar()
    return int(last or 0) + 1


def insert_row(connection: Connection, table: Table, **values: Any) -> int:
    (key,) = table.primary_key
    number = next_id(connection, table)
    connection.execute(table.insert(), {key.name: number, **values})
    return number


def _storable(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List:
        return ("[" + column.cast(pl.List(pl.String)).list.join(",") + "]").alias(column.name)
    if column.dtype == pl.String:
        return column.str.replace_all("\0", ESCAPED_NUL, literal=True)
    return column.cast(pl.Int8) if column.dtype == pl.Boolean else column


def _restored(column: pl.Series, kind: Any) -> pl.Series:
    return (column.str.extract_all(r"[^\[\],]+") if kind == pl.List else column).cast(kind)
