"""Where a database is, and how to connect to it. A plain SQLite reader needs no SQLAlchemy."""

from __future__ import annotations

import os
import re
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deciban.core.errors import InputError
from deciban.storage.sqlite_files import add_suffix, connect_file
from deciban.storage.text_values import escape_unstorable
from deciban.storage.wal import connect_reader

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

DEFAULT_DB = "deciban.db"


@dataclass(frozen=True)
class Location:
    """A SQLite file or a PostgreSQL database."""

    label: str
    """Its name in messages, which never holds a password."""
    path: Path | None
    url: URL | None = field(default=None, repr=False)

    @classmethod
    def of(cls, db: str | os.PathLike[str] | None) -> Location:
        text = os.fspath(db or DEFAULT_DB)
        if not re.match(r"[\w+]{2,}:/", text):
            return cls(text, Path(text).expanduser().resolve())
        from sqlalchemy import URL, make_url
        from sqlalchemy.exc import ArgumentError

        usage = "Give a file's path, or postgresql+psycopg://USER@HOST/DATABASE"
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise InputError(f"cannot read the database's URL. {usage}") from None
        if url.get_backend_name() == "sqlite" and url.database:
            return cls.of(url.database)
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise InputError(f"cannot store results in {url.get_backend_name()}. {usage}")
        if "@" in f"{url.host}{url.database}":
            raise InputError("the database's URL has a second '@'. In a password, write it %40")
        url = url.set(drivername="postgresql+psycopg")
        public = URL.create(url.drivername, url.username, None, url.host, url.port, url.database)
        return cls(str(public), None, url)

    def beside(self, ending: str) -> Path:
        assert self.path is not None
        return add_suffix(self.path, ending)

    def engine(self, read_only: bool) -> Engine:
        """Each transaction of a read-only engine sees one state of the database."""
        from sqlalchemy import event

        if self.url is None:
            engine = self._create_sqlite_engine(read_only)
        else:
            engine = _postgres_engine(self.url, read_only)
        engine.update_execution_options(location=self)
        event.listen(engine, "before_cursor_execute", _escape_parameters, retval=True)
        return engine

    def _create_sqlite_engine(self, read_only: bool) -> Engine:
        from sqlalchemy import NullPool, create_engine, event

        engine = create_engine(
            "sqlite://", creator=lambda: self.connect(read_only), poolclass=NullPool
        )

        @event.listens_for(engine, "begin")
        def begin(connection: Connection) -> None:
            connection.exec_driver_sql("BEGIN" if read_only else "BEGIN IMMEDIATE")

        return engine

    def sqlite(self, options: str) -> sqlite3.Connection:
        assert self.path is not None
        connection: sqlite3.Connection = connect_file(self.path, options)
        return connection

    def connect(self, read_only: bool) -> sqlite3.Connection:
        assert self.path is not None
        if read_only:
            return connect_reader(self.path)
        connection = self.sqlite("mode=rwc")
        for pragma in (
            "foreign_keys = ON",
            "synchronous = NORMAL",
            "cache_size = -65536",
            "wal_autocheckpoint = 4000",
        ):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def explain(self, error: BaseException) -> str:
        """A driver's complaint, without the statement or the password."""
        text = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        secrets = (self.url.password, self.url.query.get("password")) if self.url else ()
        for secret in filter(None, secrets):
            text = text.replace(str(secret), "***")
        return text


def _escape_parameters(
    connection: Connection, cursor: Any, statement: str, parameters: Any, context: Any, many: bool
) -> tuple[str, Any]:
    """`frames.insert_frame` sends uncompiled statements, and escapes whole columns itself."""
    if many or context.compiled is None:
        return statement, parameters
    if isinstance(parameters, dict):
        return statement, {name: escape_unstorable(value) for name, value in parameters.items()}
    return statement, tuple(map(escape_unstorable, parameters))


def _postgres_engine(url: URL, read_only: bool) -> Engine:
    from sqlalchemy import NullPool, create_engine

    options: dict[str, Any] = {}
    if read_only:
        options = {"postgresql_readonly": True, "isolation_level": "REPEATABLE READ"}
    try:
        return create_engine(
            url.update_query_dict({"connect_timeout": "10", **url.query}),
            poolclass=NullPool,
            execution_options=options,
        )
    except ImportError:
        raise InputError("PostgreSQL needs Psycopg: pip install 'psycopg[binary]'") from None
