"""Run a user's SQL so that it can only read. On SQLite nothing heavy is imported."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from deciban.core.errors import InputError
from deciban.storage import format
from deciban.storage.freshness import create_reader_views, read_freshness_warnings
from deciban.storage.location import Location

if TYPE_CHECKING:
    from deciban.storage.database import Db

BATCH = 2_000
MAX_ROW_SIZE = 64 * 2**20
"""In bytes of BLOBs and characters of text. A batch also ends at this size."""
DESCRIBING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_info", "index_list", "foreign_key_list"),
    *("integrity_check", "quick_check", "foreign_key_check"),
}
READ_ONLY = "a query can only read. Write one SELECT statement"
TOO_LARGE = (
    f"a row of the query is over the limit of {MAX_ROW_SIZE // 2**20} MiB. Select shorter values"
)


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    batches: Iterator[list[tuple[Any, ...]]]
    warnings: list[str]
    """From `freshness`, for all datasets."""


class _Clock:
    """Counts only the time spent in the database, so a slow reader of the output costs nothing."""

    def __init__(self, seconds: float) -> None:
        self.limit = self.left = seconds
        self.deadline = time.monotonic() + seconds

    def expired(self) -> bool:
        return time.monotonic() > self.deadline

    def error(self) -> InputError:
        return InputError(f"the query took over {self.limit:g} s. Narrow it, or raise --timeout")

    def batches(self, cursor: Any) -> Iterator[list[tuple[Any, ...]]]:
        """Each fetch is sized from the rows before it, so that wide rows do not fill the memory."""
        batch: list[tuple[Any, ...]] = []
        batch_size, fetch_count = 0, 1
        while rows := cursor.fetchmany(min(fetch_count, BATCH - len(batch))):
            if self.expired():
                raise self.error()
            row_sizes = [sum(len(v) for v in row if type(v) in (str, bytes)) for row in rows]
            if max(row_sizes) > MAX_ROW_SIZE:
                raise InputError(TOO_LARGE)
            fetch_count = min(2 * fetch_count, BATCH, MAX_ROW_SIZE // max(1, *row_sizes))
            batch += rows
            batch_size += sum(row_sizes)
            if len(batch) == BATCH or batch_size > MAX_ROW_SIZE:
                self.left = self.deadline - time.monotonic()
                yield batch
                self.deadline = time.monotonic() + self.left
                batch, batch_size = [], 0
        if batch:
            yield batch


@contextmanager
def run_query(db: "Db", sql: str, seconds: float = 60) -> Iterator[Answer]:
    """The rows of one statement, which are fetched as they are read."""
    if sql != sql.encode(errors="replace").decode():
        raise InputError("the query is not UTF-8 text. Check the encoding of its file or terminal")
    if "\0" in sql:
        raise InputError("the query contains the character NUL. Save it as UTF-8, not UTF-16")
    if not seconds > 0:
        raise InputError(f"--timeout must be a positive number of seconds, not {seconds}")
    location = Location.of(db)
    if location.path is None or not _is_readable_file(location):
        # This slower import explains what is wrong with a database.
        from deciban.storage.database import open_database

        open_database(db)
    with (_postgres if location.path is None else _sqlite)(location, sql, seconds) as answer:
        yield answer


def _is_readable_file(location: Location) -> bool:
    assert location.path is not None
    if format.is_blank(location.path):
        return False
    format.refuse_foreign_file(location)
    try:
        with closing(location.connect(read_only=True)) as connection:
            found = connection.execute(f"SELECT version_num FROM {format.VERSION_TABLE}").fetchall()
    except sqlite3.Error:
        return False
    return len(found) == 1 and found[0][0] in format.REVISIONS


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    """Writes need no rule here, since the file is opened read-only."""
    if action == sqlite3.SQLITE_PRAGMA:
        refused = (name or "").lower() not in DESCRIBING_PRAGMAS
    else:
        refused = action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_TRANSACTION)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


@contextmanager
def _sqlite(location: Location, sql: str, seconds: float) -> Iterator[Answer]:
    with closing(location.connect(read_only=True)) as connection:
        try:
            create_reader_views(connection, location)
            connection.execute("PRAGMA query_only = ON")  # covers temporary tables too
            connection.execute("BEGIN")  # The warnings and the rows are of one state.
            warnings = read_freshness_warnings(connection, location)
            clock = _Clock(seconds)
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # VACUUM INTO attaches its target
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ROW_SIZE)
            connection.set_authorizer(_authorize)
            connection.set_progress_handler(clock.expired, 100_000)
            cursor = connection.execute(sql)
            if cursor.description is None:
                raise InputError(READ_ONLY)
            columns = [column[0] for column in cursor.description]
            yield Answer(columns, clock.batches(cursor), warnings)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                # Python drops a Ctrl-C that arrives inside the progress handler.
                raise (clock.error() if clock.expired() else KeyboardInterrupt) from None
            if code == sqlite3.SQLITE_TOOBIG:
                raise InputError(TOO_LARGE) from None
            refused = code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY)
            raise _complaint(str(error), refused or "cannot modify" in str(error)) from None


@contextmanager
def _postgres(location: Location, sql: str, seconds: float) -> Iterator[Answer]:
    import psycopg

    with closing(location.engine(read_only=True).raw_connection()) as pooled:
        connection: Any = pooled.driver_connection
        try:
            create_reader_views(connection, location)
            connection.commit()
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            warnings = read_freshness_warnings(connection, location)
        except psycopg.Error as error:
            raise InputError(f"cannot read {location.label}: {location.explain(error)}") from None
        clock = _Clock(seconds)
        try:
            # A read-only transaction still lets a superuser's functions write files.
            connection.execute(
                """SELECT set_config('statement_timeout', %s, true),
                    set_config('search_path', quote_ident(current_schema()), true),
                    CASE WHEN current_setting('is_superuser') = 'on'
                        THEN set_config('role', 'pg_read_all_data', true) END""",
                [str(max(1, round(min(1000 * seconds, 2**31 - 1))))],
            )
            # A cursor can be declared only for a single SELECT or VALUES.
            with connection.cursor("answer") as cursor:
                cursor.execute(sql)
                columns = [column.name for column in cursor.description or ()]
                yield Answer(columns, clock.batches(cursor), warnings)
        except psycopg.errors.QueryCanceled:
            raise clock.error() from None
        except psycopg.errors.ProgramLimitExceeded as error:
            raise InputError(
                f"the query is over a limit of the server: {location.explain(error)}"
            ) from None
        except psycopg.Error as error:
            selects = sql.lstrip("( \t\r\n").lower().startswith(("select", "with", "values"))
            raise _complaint(location.explain(error), not selects) from None


def _complaint(text: str, refused: bool) -> InputError:
    if refused:
        return InputError(f"{READ_ONLY} ({text})")
    remedy = "The main views are fits, estimates, lr_tests, rankings and runs"
    return InputError(f"the query failed: {text.rstrip('.')}. {remedy}")
