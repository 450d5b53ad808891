"""Create and upgrade the tables. Only an upgrade imports Alembic."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect

from deciban.core.errors import InputError
from deciban.storage.format import APPLICATION_ID, REVISIONS, VERSION_TABLE
from deciban.storage.location import Location
from deciban.storage.tables import metadata
from deciban.storage.views import VIEWS, create_views, drop_views

MIGRATIONS = Path(__file__).with_name("migrations")


def revision_of(connection: Connection, location: Location) -> str | None:
    """None if the database has none of our tables. One from a later release is refused."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision = str(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
    if revision not in REVISIONS:
        raise InputError(
            f"{location.label} was written by a newer deciban (format {revision}), and was left "
            "as it is. Upgrade deciban, or choose another database with --db"
        )
    return revision


def create_schema(connection: Connection, location: Location) -> None:
    inspector = inspect(connection)
    present = {*inspector.get_table_names(), *inspector.get_view_names()}
    if taken := sorted(present & {*metadata.tables, *VIEWS}):
        raise InputError(
            f"{location.label} has a table '{taken[0]}' that is not deciban's, and was left as "
            "it is. Choose an empty database"
        )
    metadata.create_all(connection, checkfirst=False)
    create_views(connection)
    connection.exec_driver_sql(
        f"CREATE TABLE {VERSION_TABLE} (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"
    )
    connection.exec_driver_sql(f"INSERT INTO {VERSION_TABLE} VALUES ('{REVISIONS[-1]}')")


def create_file(location: Location) -> None:
    """Build the file under another name, so that a kill never leaves half a database."""
    assert location.path is not None
    draft = Location(location.label, location.beside("-new"))
    # SQLite would replay the log of a deleted database into the new one.
    for ending in ("-new", "-new-journal", "-new-wal", "-new-shm", "-wal", "-shm"):
        location.beside(ending).unlink(missing_ok=True)
    with closing(draft.sqlite("mode=rwc")) as empty:
        empty.executescript("PRAGMA page_size = 16384; VACUUM")
    with draft.engine(read_only=False).begin() as connection:
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        create_schema(connection, location)
    with closing(draft.sqlite("mode=rw")) as finished:
        finished.execute("PRAGMA journal_mode = WAL")
    location.beside("-new").replace(location.path)


def upgrade(connection: Connection, location: Location, revision: str) -> str:
    """Back the database up, then migrate it in one transaction. Returns where the backup is."""
    backup = _back_up(connection, location, revision)
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        # SQLite alters a table by dropping it, which must not cascade.
        driver.execute("PRAGMA foreign_keys = OFF")
    with connection.begin():
        migrate(connection)
    if isinstance(driver, sqlite3.Connection):
        driver.execute("PRAGMA foreign_keys = ON")
    return backup


def migrate(connection: Connection) -> None:
    """Views hold no data, so revisions leave them out and they are made afresh."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    # On PostgreSQL a dropped view loses its grants, and users' own views prevent the drop.
    if connection.dialect.name == "sqlite":
        drop_views(connection)
    command.upgrade(config, "head")
    create_views(connection)


def _back_up(connection: Connection, location: Location, revision: str) -> str:
    if location.path is not None:
        draft, backup = location.beside("-new"), location.beside(f".format-{revision}.bak")
        draft.unlink(missing_ok=True)
        with closing(location.sqlite("mode=ro")) as source, closing(sqlite3.connect(draft)) as copy:
            shutil.copymode(location.path, draft)
            source.backup(copy)
        return str(draft.replace(backup))
    with connection.begin():
        inspector = inspect(connection)
        quote = connection.dialect.identifier_preparer.quote
        schema = quote(f"{inspector.default_schema_name}_format_{revision}")
        connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        for table in {*metadata.tables, VERSION_TABLE} & set(inspector.get_table_names()):
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {schema}.{table}")
            connection.exec_driver_sql(f"CREATE TABLE {schema}.{table} AS TABLE {table}")
    return f"the schema {schema}"
