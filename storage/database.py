"""Open a database: for any number of readers, or for its one writer."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from sqlalchemy import Connection, Engine, event, text
from sqlalchemy.exc import DBAPIError

from deciban.core.errors import InputError
from deciban.storage import format, schema
from deciban.storage.freshness import create_reader_views
from deciban.storage.location import Location
from deciban.storage.locks import ADVISORY_LOCK_KEY, hold_file_lock
from deciban.storage.tables import run_records
from deciban.storage.wal import manage_writer_logs, try_repair_logs

Db: TypeAlias = str | os.PathLike[str] | None
Notify: TypeAlias = Callable[[str], object]
POLL_INTERVAL_SECONDS = 0.2


class StorageError(InputError):
    """The database could not be written: the disk is full, say, or the server has gone."""


@dataclass(frozen=True)
class Database:
    location: Location
    engine: Engine
    """Read-only. It keeps no connection open, so there is nothing to close."""


def database_exists(location: Location) -> bool:
    """Raise `InputError` for a foreign or newer database."""
    if location.path is not None and format.is_blank(location.path):
        return False
    format.refuse_foreign_file(location)
    engine = location.engine(read_only=True)
    with translate_errors(location, "read", InputError), engine.connect() as connection:
        return schema.revision_of(connection, location) is not None


def open_database(db: Db = None) -> Database:
    """For reading, which works during a run, in any known format, and changes nothing."""
    location = Location.of(db)
    if not database_exists(location):
        raise InputError(
            f"there are no results in {location.label}. Run 'deciban run' first, or give --db"
        )
    engine = location.engine(read_only=True)

    @event.listens_for(engine, "connect")
    def prepare_reader(driver: Any, _: object) -> None:
        create_reader_views(driver, location)
        driver.commit()

    return Database(location, engine)


@contextmanager
def writing(db: Db, notify: Notify = lambda _: None) -> Iterator[Connection]:
    """The only connection that writes, to a database that is created or upgraded if need be.

    A second writer waits for the first. The lock ends with the process, however that ends.
    """
    location = Location.of(db)
    format.refuse_foreign_file(location)
    with (
        translate_errors(location, "write to", StorageError),
        _locked(location, notify) as connection,
    ):
        with connection.begin():
            revision = schema.revision_of(connection, location)
            if revision is None:
                schema.create_schema(connection, location)
        if revision not in (None, format.REVISIONS[-1]):
            backup = schema.upgrade(connection, location, str(revision))
            notify(f"Upgraded {location.label}. Its old contents are in {backup}")
        with connection.begin():
            abandoned = run_records.update().where(run_records.c.status == "running")
            connection.execute(abandoned.values(status="interrupted"))
        yield connection


@contextmanager
def _locked(location: Location, notify: Notify) -> Iterator[Connection]:
    def wait_until(condition: Callable[[], bool], holder: str = "another deciban") -> None:
        if not condition():
            notify(f"Waiting for {holder} to finish with {location.label}")
            while not condition():
                time.sleep(POLL_INTERVAL_SECONDS)

    engine, path = location.engine(read_only=False), location.path
    if path is None:
        with engine.connect() as connection:

            def try_lock() -> bool:
                with connection.begin():
                    query = text(f"SELECT pg_try_advisory_lock({ADVISORY_LOCK_KEY})")
                    return bool(connection.scalar(query))

            wait_until(try_lock)
            with connection.begin():
                # A run grows the tables faster than the planner's statistics can follow.
                connection.exec_driver_sql("SET enable_seqscan = off; SET jit = off")
            yield connection
        return
    if not path.parent.is_dir():
        raise InputError(f"there is no folder for {location.label}. Create it, or change --db")
    if path.exists() and not os.access(path, os.W_OK):
        raise StorageError(
            f"cannot write to {location.label}: it is read-only. Check the file's permissions"
        )
    with ExitStack() as resources:
        try:
            resources.enter_context(hold_file_lock(location.beside("-lock"), wait_until))
            if format.is_blank(path):
                schema.create_file(location)
            wait_until(lambda: try_repair_logs(path), "another user's program")
        except OSError as error:
            raise StorageError(
                f"cannot write to {location.label}: {error}. Check that file's permissions"
            ) from None
        resources.enter_context(manage_writer_logs(path))
        yield resources.enter_context(engine.connect())


@contextmanager
def translate_errors(location: Location, verb: str, kind: type[InputError]) -> Iterator[None]:
    """Replace a driver's error with one of type `kind`, which has no statement or password."""
    try:
        yield
    except Exception as error:
        from_driver = type(error).__module__.partition(".")[0] in ("sqlite3", "psycopg")
        if not from_driver and not isinstance(error, DBAPIError):
            raise
        remedy = (
            "the disk's free space and the file's permissions" if location.path else "the server"
        )
        raise kind(
            f"cannot {verb} {location.label}: {location.explain(error)}. Check {remedy}"
        ) from None
