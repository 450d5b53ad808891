"""Evaluate an expression in SQLite too, the engine of `deciban query`, and compare the results.

A term that SQLite lacks (a list, LEAST, STDDEV) is passed to it as a column, and its arguments are
compared separately.
"""

import math
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from typing import Any

import polars as pl

from deciban.loading.sql_syntax import find_closing_bracket, is_call, quote_name, split_arguments

MAX_COMPARED_ROWS = 100_000
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12

_NUMBER = "(?:- )?x"
_COMPARISON = rf"(?:\( |not )*{_NUMBER} (?:[<>=!]=?|<>|between {_NUMBER} and) {_NUMBER}(?: \))*"
_NUMERIC_FILTER = re.compile(rf"{_COMPARISON}(?: (?:and|or) {_COMPARISON})*")
_REWRITES = {
    "round": "Halves differ in ROUND: FLOOR(x + 0.5) rounds them up, and "
    "FLOOR(x * 100 + 0.5) / 100.0 does so at two decimals",
    "like": "LIKE ignores case only in SQLite: write LOWER(x) LIKE with a lower-case pattern",
    "% mod": "A remainder differs for fractional operands: write a - b * TRUNC(a * 1.0 / b)",
    "/": "SQLite truncates a quotient of integers: write 1.0 / 2, or a * 1.0 / b. Where a divisor "
    "can be 0, write NULLIF(b, 0)",
    "ln log2 log10 sqrt pow power asin acos": "Outside a function's domain SQLite gives NULL: "
    "write CASE WHEN x > 0 THEN LN(x) END, or the like",
    "cast ||": "Conversions differ for true, false, and text that is not a plain number: use CASE",
    "over": "Give ORDER BY a column without ties or gaps, such as _row",
}


def find_disagreement(tokens: Sequence[str], table: pl.DataFrame, is_filter: bool) -> str | None:
    """Describe a row in which the engines differ. ``table`` has the inputs and ``_row``."""
    columns = [column for column in table if quote_name(column.name) in tokens]
    numeric_names = {quote_name(column.name) for column in columns if column.dtype.is_numeric()}
    # Comparisons of numbers are the usual filter, and mean the same in both engines.
    shape = ("x" if t in numeric_names or t[0].isdigit() else t.lower() for t in tokens)
    if _NUMERIC_FILTER.fullmatch(" ".join(shape)):
        return None
    if "over" in map(str.lower, tokens):
        rows = table.head(MAX_COMPARED_ROWS)
    else:
        rows = _select_distinct_rows(table, [column.name for column in columns])
    return _Comparison(rows).compare(tokens, is_filter)


def _select_distinct_rows(table: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    rows = table.unique(names, keep="first", maintain_order=True) if names else table.head(1)
    if rows.height <= MAX_COMPARED_ROWS:
        return rows
    # The engines differ mostly at extremes, zeros and gaps.
    numbers = [rows[name] for name in names if rows[name].dtype.is_numeric()]
    indices = [i for c in numbers for i in (c.arg_min(), c.arg_max(), c.abs().arg_min())]
    indices += [rows[name].is_null().arg_max() for name in names]
    extremes = rows[[index for index in indices if index is not None]]
    return pl.concat([extremes, rows.sample(MAX_COMPARED_ROWS, seed=0)])


@cache
def _get_sqlite_functions() -> tuple[set[str], set[str]]:
    """Return the names of the scalar functions, and those of the aggregate and window functions."""
    with closing(sqlite3.connect(":memory:")) as connection:
        functions = connection.execute("SELECT name, type FROM pragma_function_list").fetchall()
    aggregates = {name for name, kind in functions if kind != "s"}
    return {"cast", *(name for name, _ in functions)} - aggregates, aggregates


class _Comparison:
    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows = rows
        self._column_tokens = {quote_name(name) for name in rows.columns}

    def compare(self, tokens: Sequence[str], is_filter: bool = False) -> str | None:
        terms: dict[tuple[str, ...], str] = {}
        arguments: list[list[str]] = []
        query = self._translate(tokens, terms, arguments)
        for argument in arguments:
            if len(argument) > 1 and (problem := self.compare(argument)):
                return problem
        if query in terms.values():
            return None
        columns = {name: self._evaluate(term) for term, name in terms.items()}
        try:
            sqlite_values = _run_query(query, columns, self._rows.height, "/" in tokens)
        except sqlite3.Error as error:
            return f"SQLite, the engine of `deciban query`, does not accept it ({error})"
        polars_values = self._evaluate(tokens).to_list()
        for row, ours, theirs in zip(self._rows["_row"], polars_values, sqlite_values, strict=True):
            if not (bool(ours) == bool(theirs) if is_filter else _is_same_value(ours, theirs)):
                return _describe_difference(tokens, row, ours, theirs)
        return None

    def _evaluate(self, tokens: Sequence[str]) -> pl.Series:
        return self._rows.with_columns(_result=pl.sql_expr(f"({' '.join(tokens)})"))["_result"]

    def _translate(
        self, tokens: Sequence[str], terms: dict[tuple[str, ...], str], arguments: list[list[str]]
    ) -> str:
        """Return the text for SQLite. Collect the ``terms`` that it gets as columns."""
        scalar_functions, window_functions = _get_sqlite_functions()
        parts, start = [], 0
        while start < len(tokens):
            token, end = tokens[start], start
            groups: list[Sequence[str]] = []
            is_foreign = token == "["
            if token in ("(", "[") or is_call(tokens, start):
                opening = start if token in ("(", "[") else start + 1
                end = find_closing_bracket(tokens, opening)
                groups.append(tokens[opening + 1 : end])
            if is_call(tokens, start):
                is_window = [word.lower() for word in tokens[end + 1 : end + 3]] == ["over", "("]
                known = window_functions if is_window else scalar_functions
                is_foreign = token.lower() not in known
                if is_window and is_foreign:
                    end = find_closing_bracket(tokens, end + 2)
            is_operand = bool(groups) or token in self._column_tokens
            while is_operand and end + 1 < len(tokens) and tokens[end + 1] == "[":
                opening, end = end + 1, find_closing_bracket(tokens, end + 1)
                groups.append(tokens[opening + 1 : end])
                is_foreign = True
            if is_foreign or token in self._column_tokens:
                parts.append(terms.setdefault(tuple(tokens[start : end + 1]), f"c{len(terms)}"))
                nested = (argument for group in groups for argument in split_arguments(group))
                arguments += filter(_is_expression, nested)
            elif groups:
                name = "" if token == "(" else token
                parts.append(f"{name}({self._translate(groups[0], terms, arguments)})")
            else:
                parts.append(token)
            start = end + 1
        return " ".join(parts)


def _is_expression(tokens: Sequence[str]) -> bool:
    """Whether an argument can be evaluated alone, unlike DISTINCT x or x AS INT."""
    try:
        pl.sql_expr(f"({' '.join(tokens)})")
    except pl.exceptions.PolarsError:
        return False
    return True


def _run_query(
    query: str, columns: dict[str, pl.Series], row_count: int, has_division: bool
) -> list[Any]:
    # 25 and 25.0 in a file are one number, so a column never takes part in integer division.
    integer_type = "REAL" if has_division else "INTEGER"
    definitions, values = ["row_index INTEGER PRIMARY KEY"], [list(range(row_count))]
    for name, column in columns.items():
        if column.dtype.is_integer() or column.dtype == pl.Boolean:
            sql_type, column = integer_type, column.cast(pl.Int64, strict=False)
        elif column.dtype.is_numeric():
            sql_type, column = "REAL", column.cast(pl.Float64)
        elif column.dtype.is_nested() or column.dtype == pl.Binary:
            sql_type, column = "INTEGER", column.is_not_null().cast(pl.Int64).replace(0, None)
        else:
            sql_type, column = "TEXT", column.cast(pl.String)
        definitions.append(f"{name} {sql_type}")
        values.append(column.to_list())
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE data ({', '.join(definitions)})")
        placeholders = ", ".join(["?"] * len(definitions))
        connection.executemany(
            f"INSERT INTO data VALUES ({placeholders})", zip(*values, strict=True)
        )
        return [
            row[0] for row in connection.execute(f"SELECT {query} FROM data ORDER BY row_index")
        ]


def _is_same_value(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, float) and math.isnan(ours):
        ours = None
    if ours is None or theirs is None or isinstance(theirs, str):
        return (ours is None) == (theirs is None) and str(ours) == str(theirs)
    try:
        return math.isclose(
            float(ours), theirs, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
        )
    except (TypeError, ValueError):
        return False


def _describe_difference(tokens: Sequence[str], row: int, ours: Any, theirs: Any) -> str:
    words = {token.lower() for token in tokens}
    rewrites = [text for triggers, text in _REWRITES.items() if words & set(triggers.split())]
    values = [
        "NULL" if value is None else repr(int(value) if isinstance(value, bool) else value)
        for value in (ours, theirs)
    ]
    difference = (
        f"in row {row}, Polars gives {values[0]}, but SQLite, the engine of `deciban query`, "
        f"gives {values[1]}"
    )
    return ". ".join([difference, *(rewrites or ["Write it with CASE and comparisons"])])
