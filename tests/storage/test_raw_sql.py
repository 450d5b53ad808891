# ruff: noqa: F811
import csv
import io
import json
import subprocess
import sys

import pytest

from tests.lab import postgres_database
from tests.odd_lab import DATASET, UNITS, make_odd_lab, odd  # noqa: F401


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM fit_records",
        "DELETE FROM fits",
        "UPDATE run_records SET status = 'x' RETURNING run_id",
        "WITH one AS (SELECT 1) DELETE FROM entries",
        "DROP VIEW fits",
        "CREATE TABLE mine (a)",
        "CREATE TEMP TABLE mine AS SELECT 1",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "VACUUM",
        "ANALYZE",
        "PRAGMA journal_mode = DELETE",
        "PRAGMA query_only = OFF",
        "PRAGMA user_version = 3",
        "BEGIN EXCLUSIVE",
        "SELECT 1; DELETE FROM fit_records",
        "SELECT load_extension('absent')",
        "SELECT * FROM absent",
        "",
    ],
)
def test_a_query_changes_and_creates_nothing(odd, sql):
    before = contents(odd.folder)
    result = odd("query", sql)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("Error: ")
    assert contents(odd.folder) == before


@pytest.mark.parametrize(
    "command", [["query", "SELECT 1"], ["show"], ["export"], ["report", "r.html"], ["serve"]]
)
def test_a_mistyped_database_is_an_error_and_is_not_created(odd, command):
    if command == ["serve"]:
        pytest.importorskip("fastapi")
    before = contents(odd.folder).keys()
    result = odd(*command, "--db", "decibam.db")
    assert result.code == 2
    assert "decibam.db" in result.err
    assert contents(odd.folder).keys() == before


def test_describing_and_json_functions_work(odd):
    assert "delta_bic" in odd("query", "PRAGMA table_info(rankings)").out
    assert "numpy" in odd("query", "SELECT key FROM runs, json_each(libraries)").out


def test_an_endless_query_is_stopped(odd):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"
    result = odd("query", endless, "--timeout", "0.05")
    assert result.code == 2
    assert "--timeout" in result.err


def test_json_is_strict_and_exact(odd):
    sql = "SELECT dataset, unit, value, value FROM estimates WHERE parameter = 'slope'"
    rows = json.loads(odd("query", sql, "--format", "json").out, parse_constant=pytest.fail)
    assert {(row["dataset"], row["unit"]) for row in rows} == {(DATASET, unit) for unit in UNITS}
    assert [row["value_2"] for row in rows if row["unit"] == UNITS[3]] == ["Infinity"]


def test_csv_disarms_formulas_but_not_numbers(odd):
    sql = "SELECT '=1+1' AS '@a', '-0.5', -2.5, ' +x', 'a' || char(13) || '=b', NULL"
    text = odd("query", sql, "--format", "csv").out
    header, row = csv.reader(io.StringIO(text, newline=""))
    assert header[0] == "'@a"
    assert row == ["'=1+1", "-0.5", "-2.5", "' +x", "a\r=b", ""]


def test_a_table_shows_every_row_and_no_control_character(odd):
    sql = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
        SELECT i, char(27) || '[2J' AS name FROM n"""
    lines = odd("query", sql).out.splitlines()
    assert (len(lines), lines[-1]) == (2502, "2500  \\x1b[2J")


def test_a_query_imports_no_heavy_library(odd):
    command = [sys.executable, "-X", "importtime", "-m", "deciban", "query", "SELECT 1 FROM fits"]
    done = subprocess.run(command, cwd=odd.folder, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert not imported & {"sqlalchemy", "polars", "numpy"}


def test_postgres_only_reads(tmp_path):
    with postgres_database() as url:
        lab, target = make_odd_lab(tmp_path / "lab", url), tmp_path / "written"
        before = lab.views()
        for sql in (
            "DELETE FROM fit_records",
            "WITH gone AS (DELETE FROM entries RETURNING 1) SELECT * FROM gone",
            "SELECT 1 INTO mine",
            "SELECT 1; COMMIT; DROP VIEW fits CASCADE",
            "SET TRANSACTION READ WRITE",
            f"COPY run_records TO '{target}'",
        ):
            assert lab("query", sql).code == 2, sql
        assert "permission denied" in lab("query", f"SELECT lo_export(1, '{target}')").err
        assert "--timeout" in lab("query", "SELECT pg_sleep(5)", "--timeout", "0.1").err
        assert lab.views() == before
        sql = "SELECT SUM(n_obs) AS n, 'inf'::float AS i FROM fits WHERE model LIKE 'hand%';"
        answer = json.loads(lab("query", sql, "--format", "json").out)
        assert answer == [{"n": 1000, "i": "Infinity"}]
