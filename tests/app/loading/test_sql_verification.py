"""An expression gives what SQLite gives, or is refused."""

import math
import random
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from deciban import InputError
from deciban.loading import sql

ROWS = [
    (1, 2.5, "Ab"),
    (-7, -0.5, "ab"),
    (0, 0.0, "3"),
    (None, 1.005, "a_c"),
    (4, None, None),
    (3, 0.125, "Éa "),
]
TABLE = pl.DataFrame(ROWS, ["n", "x", "s"], orient="row").with_row_index("_row", offset=1)
NUMBERS = ["n", "x", "2", "3", "0.5", "-1", "LENGTH(s)", "CAST(x AS INT)"]
TEMPLATES = [
    *("{} + {}", "{} - {}", "{} * {}", "{} / {}", "{} % {}", "({} > {})", "({} = {})", "- {}"),
    *("ROUND({})", "ROUND({}, 2)", "LN({})", "SQRT({})", "POW({}, {})", "ABS({})", "FLOOR({})"),
    *("MOD({}, {})", "COALESCE({}, {})", "NULLIF({}, {})", "CAST({} AS INT)", "CAST({} AS REAL)"),
    *("({} IS NULL)", "({} IN (1, 3, NULL))", "({} NOT BETWEEN 0 AND {})", "(NOT {})", "SIGN({})"),
    *("({} AND {})", "CASE WHEN {} > 0 THEN {} ELSE 9 END", "(s LIKE 'a%')", "(UPPER(s) > 'B')"),
    *("LENGTH(SUBSTR(s, {}))", "LENGTH({} || 'a')", "SUM({}) OVER (ORDER BY n)"),
]


def make_expression(rng, depth):
    if depth == 0:
        return rng.choice(NUMBERS)
    template = rng.choice(TEMPLATES)
    return template.format(*(make_expression(rng, rng.randrange(depth)) for _ in range(2)))


def evaluate(text, table=TABLE):
    return sql.parse(text, table.columns, "--column").evaluate(table).to_list()


def evaluate_in_sqlite(text):
    integer_type = "REAL" if "/" in text else "INTEGER"
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t (n {integer_type}, x REAL, s TEXT)")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", ROWS)
        return [row[0] for row in connection.execute(f"SELECT {text} FROM t ORDER BY rowid")]


def test_random_expression_equals_sqlite_or_is_refused():
    rng = random.Random(0)
    accepted_count = 0
    for _ in range(250):
        text = make_expression(rng, 3)
        try:
            result = evaluate(text)
        except InputError:
            continue
        result = [None if value is None or math.isnan(value) else float(value) for value in result]
        assert result == pytest.approx(evaluate_in_sqlite(text)), text
        accepted_count += 1
    assert accepted_count > 100


@pytest.mark.parametrize(
    ("text", "message", "rewrite"),
    [
        ("ROUND(2.5)", r"FLOOR\(x \+ 0.5\)", "FLOOR(2.5 + 0.5)"),
        ("LN(x) > 1", "row 2.*NULL", "CASE WHEN x > 0 THEN LN(x) END > 1"),
        ("1 / 2", "1.0 / 2", "1.0 / 2"),
        ("1 / n", "NULLIF", "1 / NULLIF(n, 0)"),
        ("x % 2", "TRUNC", "x - 2 * TRUNC(x / 2)"),
        ("s LIKE 'a%'", "LOWER", "LOWER(s) LIKE 'a%'"),
        ("LOG(n)", "LOG10", "LOG10(ABS(n) + 1)"),
        ("x::INT", "CAST", "CAST(x AS INT)"),
        ("[1, 2, 3][CAST(ROUND(x) AS INT)]", "FLOOR", "FLOOR(x + 0.5)"),
        ("LEAST(ROUND(x), 9)", "FLOOR", "FLOOR(x + 0.5)"),
    ],
)
def test_expression_with_two_meanings_is_refused_with_a_rewrite(text, message, rewrite):
    with pytest.raises(InputError, match=message):
        evaluate(text)
    assert evaluate(rewrite) == pytest.approx(evaluate_in_sqlite(rewrite))


def test_difference_in_one_extreme_row_of_a_long_table_is_found(monkeypatch):
    monkeypatch.setattr("deciban.loading.sql_verification.MAX_COMPARED_ROWS", 10)
    table = pl.DataFrame({"x": [*range(1, 1000), -1]}).with_row_index("_row", offset=1)
    with pytest.raises(InputError, match="row 1000"):
        evaluate("SQRT(x) > 5", table)


@pytest.mark.parametrize(
    "text",
    [
        "LPAD(s, 2000000000, 'x')",
        "RPAD(s, 1000 * 1000 * 1000, 'x')",
        "LPAD(s, n, 'x')",
        "REPEAT(s, 2000000000)",
        "PRINTF('%2000000000d', n)",
        "STRING_AGG(s, s)",
        "REPLACE(" * 12 + "s" + ", 'a', 'aaaaaaaaaa')" * 12,
        "REPLACE(s, 'a', s)",
    ],
)
def test_expression_that_could_exhaust_memory_is_refused(text):
    with pytest.raises(InputError, match="cannot read"):
        evaluate(text)


def test_functions_that_sqlite_lacks_keep_their_meaning():
    assert evaluate("LPAD(s, 3, '0')")[:3] == ["0Ab", "0ab", "003"]
    assert evaluate("LEAST(GREATEST(x, 0.005), 0.995)")[:2] == [0.995, 0.005]
    assert evaluate("n - AVG(n)")[0] == pytest.approx(0.8)
