"""Paths, URIs and connections of SQLite files."""

import os
import sqlite3
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

BUSY_TIMEOUT_SECONDS = 60


def add_suffix(path: Path, suffix: str) -> Path:
    return Path(f"{path}{suffix}")


def make_file_uri(path: PurePath) -> str:
    """Return the URI of an absolute `path`, as https://sqlite.org/uri.html defines it.

    The authority must be empty, so the server of a UNC path is part of the URI's path. On Windows
    `Path.resolve` turns a mapped drive into a UNC path.
    """
    text = path.as_posix()
    if text.startswith("//?/"):  # An extended-length path is valid only with backslashes.
        return f"file:{quote(os.fsencode(str(path)), safe='')}"
    if not text.startswith("/"):
        text = f"/{text}"
    return f"file://{quote(os.fsencode(text), safe='/:')}"


def connect_file(
    path: PurePath,
    options: str,
    timeout: float = BUSY_TIMEOUT_SECONDS,
    factory: type[sqlite3.Connection] = sqlite3.Connection,
) -> Any:
    """Return an instance of `factory` in autocommit mode. `options` is the URI's query string."""
    return sqlite3.connect(
        f"{make_file_uri(path)}?{options}",
        uri=True,
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
        factory=factory,
    )


def is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorname.startswith("SQLITE_BUSY")


def get_file_signature(path: Path) -> tuple[int, int, int]:
    """Return the size, mtime and ctime. A copy that preserves the mtime still changes the ctime."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
