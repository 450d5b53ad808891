# ruff: noqa: F811
import polars as pl
import pytest
from sqlalchemy import text

from deciban.storage import queries, raw_sql, runs
from deciban.storage.database import StorageError, open_database
from tests.lab import CONFIG, HANDED, HEADS, any_lab, lab  # noqa: F401

HUGE = 10**30


def test_huge_numbers_give_no_traceback(any_lab):
    any_lab.run()
    assert any_lab("prune", "--keep", HUGE).out == "Deleted 0 retired fits.\n"
    assert f"there is no run {HUGE}" in any_lab("diff", 1, HUGE).err
    for timeout, expected_code in ((HUGE, 0), ("inf", 0), ("nan", 2)):
        assert any_lab("query", "SELECT 1", "--timeout", timeout).code == expected_code
    for option in ("--seed", "--effort", "--bootstrap", "--folds", "--jobs"):
        assert any_lab("run", option, HUGE).code == 2


def test_query_with_huge_value_is_refused(any_lab, monkeypatch):
    any_lab.run()
    result = any_lab("query", "SELECT LPAD(unit, 2000000000, 'x') FROM fits")
    assert (result.code, result.out) == (2, "")
    monkeypatch.setattr(raw_sql, "MAX_ROW_SIZE", 100_000)
    value = "REPEAT('x', {})" if isinstance(any_lab.db, str) else "ZEROBLOB({})"
    assert "over the limit" in any_lab("query", f"SELECT {value.format(100_001)} FROM fits").err
    with raw_sql.run_query(any_lab.db, f"SELECT {value.format(60_000)} FROM fits") as answer:
        assert [len(batch) for batch in answer.batches] == [2, 2, 2]


def test_nul_in_label_is_refused_and_results_stay(any_lab):
    any_lab.run()
    trials = pl.read_csv(any_lab.folder / "tosses.csv")
    trials = trials.with_columns(pl.col("subject").replace("bob", "b\0b"))
    trials.write_parquet(any_lab.folder / "tosses.parquet")
    any_lab.configure(CONFIG.replace(".csv", ".parquet"))
    result = any_lab("run")
    assert result.code == 2
    assert r"tosses.parquet, row 5 (3 more like it): subject is 'b\x00b'" in result.err
    assert any_lab.sql("SELECT COUNT(*) FROM fits") == [(6,)]
    any_lab.configure(CONFIG.replace(".tosses]", '."a\\u0000b"]'))
    assert "is not valid text" in any_lab("run").err


def test_nul_in_free_text_is_stored_escaped(any_lab):
    any_lab.configure(CONFIG + 'description = "a\\u0000b"')
    any_lab.sabotage("raise ValueError('c\\0d')")
    any_lab.run(code=1)
    assert any_lab.sql("SELECT description FROM datasets") == [(r"a\x00b",)]
    assert r"c\x00d" in any_lab.sql("SELECT message FROM fits WHERE model = 'handed'")[0][0]
    with queries.connected(open_database(any_lab.db)) as connection:
        query = text("SELECT COUNT(*) FROM fits WHERE unit = :unit")
        assert connection.scalar(query, {"unit": "ann\0"}) == 0


def test_counts_exclude_models_that_are_not_applicable(any_lab):
    declines = "declines = lambda self, x: {'never': x.hand[..., 0] >= 0}"
    plugin = HANDED.replace("def probability", f"{declines}\n    def probability")
    any_lab.write("handed.py", plugin)
    assert "3 fitted, 0 reused, 0 failed, 3 not applicable in" in any_lab("run").out
    assert any_lab.run() == (0, 3, 0)
    any_lab.toss({**HEADS, "dee": (1, 2)})
    assert any_lab.run() == (1, 3, 0)


@pytest.mark.parametrize("error", [KeyboardInterrupt, StorageError("the disk is full")])
def test_counts_exclude_fits_whose_transaction_failed(any_lab, monkeypatch, error):
    add_counts = runs.add_counts

    def fail_after_first_model(connection, run_id, fitted, reused, failed):
        add_counts(connection, run_id, fitted, reused, failed)
        if runs.get_counts(connection, run_id)["fitted"] > 3:
            raise error

    monkeypatch.setattr(runs, "add_counts", fail_after_first_model)
    assert "Run 1: 3 fitted, 0 reused" in any_lab("run").err
    assert any_lab.sql("SELECT n_fitted, (SELECT COUNT(*) FROM fits) FROM runs") == [(3, 3)]
