"""The writer's lock, and a test for it that takes no lock."""

import os
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deciban.storage.sqlite_files import connect_file, is_busy

ADVISORY_LOCK_KEY = "hashtext(concat('deciban ', current_schema()))"
IS_ADVISORY_LOCK_HELD = f"""
    SELECT EXISTS (
        SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database
        WHERE l.locktype = 'advisory' AND l.granted AND d.datname = current_database()
        AND l.objid::bigint = {ADVISORY_LOCK_KEY}::bigint & 4294967295)"""
RESERVED_BYTE_OFFSET = 0x40000001
"""The byte that SQLite locks for BEGIN IMMEDIATE."""

# A process cannot test its own POSIX locks, and releases them by closing any descriptor.
_mutex = threading.Lock()
_held_locks: dict[Path, sqlite3.Connection] = {}


@contextmanager
def hold_file_lock(path: Path, wait_until: Callable[[Callable[[], bool]], None]) -> Iterator[None]:
    """An empty database serves as the lock, since SQLite can lock a file on every platform."""
    wait_until(lambda: _try_lock(path))
    try:
        yield
    finally:
        with _mutex:
            _held_locks.pop(path).close()


def _try_lock(path: Path) -> bool:
    if path.exists() and not os.access(path, os.W_OK):
        if is_file_lock_held(path):
            return False
        path.unlink()  # Another user created it.
    with _mutex:
        connection = connect_file(path, "mode=rwc", timeout=0)
        try:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            connection.close()
            if is_busy(error):
                return False
            raise
        _held_locks[path] = connection
    return True


def is_file_lock_held(path: Path) -> bool:
    """A lock file that this user may not open counts as held."""
    with _mutex:
        if path in _held_locks:
            return True
        try:
            with path.open("rb", buffering=0) as file:
                file.seek(RESERVED_BYTE_OFFSET)
                if sys.platform == "win32":
                    file.read(1)  # Locks are mandatory there, so this fails on a locked byte.
                else:
                    os.lockf(file.fileno(), os.F_TEST, 1)
        except FileNotFoundError:
            return False
        except OSError:
            return True
        return False
