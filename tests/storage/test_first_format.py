# ruff: noqa: F811
import os
import re
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import make_url

import deciban
from deciban.storage import schema
from deciban.storage.database import writing
from deciban.storage.location import Location
from deciban.storage.tables import metadata
from tests.lab import any_lab, lab  # noqa: F401

DUMP = Path(__file__).with_name("format-0001.sql").read_text()
ADD_RUN = """INSERT INTO run_records VALUES
    (2, 'run', '2030-01-01T00:00:00Z', '{}', '{{}}', '{{}}', NULL, 0, 0, 0, {})"""


def restore_dump(db, *statements):
    with closing(sqlite3.connect(":memory:" if isinstance(db, str) else db)) as source:
        source.executescript(";".join([DUMP, *statements]))
        if isinstance(db, str):
            copy_to_postgres(source, db)


def copy_to_postgres(source, url):
    source.row_factory = sqlite3.Row
    with Location.of(url).engine(read_only=False).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(schema.MIGRATIONS))
        command.upgrade(config, "0001")
        for table in metadata.sorted_tables:
            if f"CREATE TABLE {table.name} " in DUMP:
                for row in source.execute(f"SELECT * FROM {table.name}"):
                    connection.execute(table.insert(), dict(row))
        for view in re.findall(r"CREATE VIEW .*?;", DUMP, re.DOTALL):
            connection.exec_driver_sql(view)


def test_every_reader_reads_format_0001_and_changes_nothing(any_lab, tmp_path):
    restore_dump(any_lab.db)
    for path in any_lab.folder.glob("*.db"):
        path.chmod(0o444)
    before = {path: path.read_bytes() for path in any_lab.folder.glob("*.db*")}
    for arguments in (
        ["show", "tosses"],
        ["diff", "1", "1"],
        ["export", tmp_path / "out.csv"],
        ["query", "SELECT * FROM datasets d JOIN provenance p ON p.dataset = d.dataset"],
    ):
        result = any_lab(*arguments)
        assert (result.code, "Warning" in result.err) == (0, False), result.err
    assert deciban.open(any_lab.db).fits.height == 4
    assert any_lab.sql("SELECT freshness FROM datasets") == [("current",)]
    assert any_lab.sql("SELECT * FROM deciban_version") == [("0001",)]
    assert {path: path.read_bytes() for path in any_lab.folder.glob("*.db*")} == before


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ([ADD_RUN.format("running", "NULL")], "not_reached"),
        (
            [ADD_RUN.format("running", "NULL"), "UPDATE dataset_records SET settled = NULL"],
            "partial",
        ),
        (["DELETE FROM fit_spans WHERE fit_id = 1"], "partial"),
        ([ADD_RUN.format("completed_with_errors", "'tosses: it is empty'")], "refused"),
        ([ADD_RUN.format("completed_with_errors", "'more tosses: it is empty'")], "current"),
    ],
)
def test_freshness_of_format_0001_is_inferred_and_migrated(lab, statements, expected):
    restore_dump(lab.db, *statements)
    assert lab.sql("SELECT freshness FROM datasets") == [(expected,)]
    before = lab.views(), lab("query", "SELECT 1").err
    assert bool(before[1]) == (expected != "current")
    with writing(lab.db):
        pass
    assert lab.sql("SELECT * FROM deciban_version") == [("0002",)]
    assert lab.sql("SELECT freshness FROM main.datasets") == [(expected,)]
    assert (lab.views(), lab("query", "SELECT 1").err) == before


def test_file_modified_after_last_run_of_format_0001_is_reported(lab):
    origin = f"UPDATE dataset_records SET origin = REPLACE(origin, '/study', '{lab.folder}')"
    restore_dump(lab.db, origin, ADD_RUN.format("completed", "NULL"))
    path, run_time = lab.folder / "tosses.csv", datetime(2030, 1, 1, tzinfo=UTC).timestamp()
    os.utime(path, (run_time, run_time))
    assert lab("query", "SELECT 1").err == ""
    os.utime(path, (run_time + 60, run_time + 60))
    assert "tosses.csv was modified after the last run" in lab("query", "SELECT 1").err
    path.unlink()
    assert lab.sql("SELECT freshness FROM datasets") == [("data_changed",)]


def test_backup_of_private_database_is_private(lab):
    restore_dump(lab.db)
    lab.db.chmod(0o600)
    with writing(lab.db):
        assert Path(f"{lab.db}.format-0001.bak").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("any_lab", ["postgres"], indirect=True)
def test_postgres_upgrade_keeps_grants_and_dependent_views(any_lab):
    restore_dump(any_lab.db, ADD_RUN.format("running", "NULL"))
    url, role = make_url(any_lab.db), f"reader_{uuid.uuid4().hex}"
    reader_url = url.set(username=role, password=role).render_as_string(hide_password=False)
    with Location.of(any_lab.db).engine(read_only=False).begin() as connection:
        connection.exec_driver_sql(
            f"""CREATE VIEW own_view AS SELECT dataset FROM datasets;
            CREATE ROLE {role} LOGIN PASSWORD '{role}';
            GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role};
            REVOKE TEMPORARY ON DATABASE {url.database} FROM PUBLIC"""
        )
    for _ in ("before the upgrade", "after it"):
        result = any_lab("query", "SELECT * FROM own_view, rankings", "--db", reader_url)
        assert result.code == 0, result.err
        assert "has not reached this dataset" in result.err
        with writing(any_lab.db):
            pass
    assert any_lab.sql("SELECT * FROM deciban_version") == [("0002",)]
