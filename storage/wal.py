"""Manage SQLite's write-ahead log files, so that a reader never leaves one that blocks a writer.

Every connection needs `-wal` and `-shm` beside the database, and creates them if they are absent,
with its own user as the owner and the database's mode. See https://sqlite.org/wal.html.
"""

import os
import shutil
import sqlite3
import stat
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from deciban.core.errors import InputError
from deciban.storage.sqlite_files import add_suffix, connect_file, get_file_signature, is_busy

LOG_SUFFIXES = ("-wal", "-shm")
CONNECT_ATTEMPTS = 20
RETRY_INTERVAL_SECONDS = 0.05
_OPEN_LOG = "PRAGMA schema_version"  # SQLite opens the log at the first read.

# Copying a file releases the process's POSIX locks on it, so no thread may connect meanwhile.
_connect_mutex = threading.RLock()
_paths_with_reader_logs: set[Path] = set()


class _PrivateCopy:
    """A copy of a database in the temporary directory, deleted with this object."""

    def __init__(self, source: Path) -> None:
        directory = tempfile.mkdtemp(prefix="deciban-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        self.path = Path(directory, "copy.db")
        shutil.copyfile(source, self.path)
        if add_suffix(source, "-wal").exists():
            shutil.copyfile(add_suffix(source, "-wal"), add_suffix(self.path, "-wal"))
            _run_checkpoint(self.path)


class _ReaderConnection(sqlite3.Connection):
    path: Path | None = None
    private_copy: _PrivateCopy | None = None

    def close(self) -> None:
        super().close()
        with _connect_mutex:
            if self.path is not None and self.path in _paths_with_reader_logs:
                _remove_unused_logs(self.path)


def connect_reader(path: Path) -> sqlite3.Connection:
    """Return a read-only connection. It retries if a writer starts or ends at that moment."""
    for _ in range(CONNECT_ATTEMPTS - 1):
        with suppress(sqlite3.OperationalError, FileNotFoundError):
            return _try_connect_reader(path)
        time.sleep(RETRY_INTERVAL_SECONDS)
    try:
        return _try_connect_reader(path)
    except FileNotFoundError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check --db") from None


def _try_connect_reader(path: Path) -> sqlite3.Connection:
    with _connect_mutex:
        signature = _get_database_signature(path)
        if not _can_use_existing_logs(path):
            if not _can_create_logs(path):
                return _connect_to_copy(path, signature)
            _paths_with_reader_logs.add(path)
        connection: _ReaderConnection = connect_file(path, "mode=ro", factory=_ReaderConnection)
        try:
            connection.execute(_OPEN_LOG)
        except sqlite3.Error:
            connection.close()
            raise
        connection.path = path
        return connection


def _connect_to_copy(path: Path, signature: object) -> sqlite3.Connection:
    """`immutable=1` on the database itself would read torn pages if a writer started."""
    try:
        private_copy = _copy_database(path, signature)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot read {path} through a temporary copy: {error}. Check the file's permissions, "
            "or set TMPDIR to a directory with enough free space"
        ) from None
    connection: _ReaderConnection = connect_file(
        private_copy.path, "immutable=1", factory=_ReaderConnection
    )
    connection.private_copy = private_copy
    return connection


@lru_cache(maxsize=1)
def _copy_database(path: Path, signature: object) -> _PrivateCopy:
    private_copy = _PrivateCopy(path)
    if _get_database_signature(path) != signature:
        raise sqlite3.OperationalError("the database changed while it was being copied")
    return private_copy


def _get_database_signature(path: Path) -> object:
    log = add_suffix(path, "-wal")
    return get_file_signature(path), get_file_signature(log) if log.exists() else None


def _can_use_existing_logs(path: Path) -> bool:
    if add_suffix(path, "-journal").exists():  # The user has switched the write-ahead log off.
        return True
    if not all(os.access(add_suffix(path, suffix), os.R_OK) for suffix in LOG_SUFFIXES):
        return False
    log_status = add_suffix(path, "-wal").stat()
    # SQLite sets the mode of an empty log to the database's.
    return log_status.st_size > 0 or log_status.st_mode == path.stat().st_mode


def _can_create_logs(path: Path) -> bool:
    """True if new logs would equal the writer's in owner and mode, and could be removed."""
    if any(add_suffix(path, suffix).exists() for suffix in LOG_SUFFIXES):
        return False
    is_writable = bool(path.stat().st_mode & stat.S_IWUSR) and os.access(path.parent, os.W_OK)
    return is_writable and _is_owner(path) and not _is_shared(path.parent)


def _is_owner(path: Path) -> bool:
    return sys.platform == "win32" or path.stat().st_uid == os.geteuid()


def _is_shared(directory: Path) -> bool:
    """True if users other than its owner can create files. Windows has no such mode bits."""
    return sys.platform != "win32" and bool(
        directory.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    )


def _remove_unused_logs(path: Path) -> None:
    """SQLite removes them when the last connection closes, but only if that one is writable."""
    if add_suffix(path, "-wal").exists() and os.access(path, os.W_OK):
        with suppress(sqlite3.Error), closing(connect_file(path, "mode=rw", timeout=0)) as last:
            last.execute(_OPEN_LOG)
    if not add_suffix(path, "-wal").exists():
        _paths_with_reader_logs.discard(path)


def _run_checkpoint(path: Path) -> None:
    """Move the log's pages into the database, as far as open readers allow, without waiting."""
    with closing(connect_file(path, "mode=rw", timeout=0)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def manage_writer_logs(path: Path) -> Iterator[None]:
    """Enclose the writer's connection, and empty the log after it.

    In a shared directory the files are kept, so that no other user's program creates its own.
    A read-only connection that closes last has that effect.
    """
    with _connect_mutex:
        _paths_with_reader_logs.discard(path)
        last = connect_file(path, "mode=ro" if _is_shared(path.parent) else "mode=rw")
    with closing(last):
        last.execute(_OPEN_LOG)
        try:
            yield
        finally:
            with suppress(sqlite3.Error):  # On a full disk the pages stay in the log.
                _run_checkpoint(path)


def try_repair_logs(path: Path) -> bool:
    """Make existing logs writable. Return False if another user's reader still has them open."""
    logs = [log for suffix in LOG_SUFFIXES if (log := add_suffix(path, suffix)).exists()]
    for log in logs:
        with suppress(FileNotFoundError):  # A reader has just closed and removed it.
            if _is_owner(log) and not log.stat().st_mode & stat.S_IWUSR:
                shutil.copymode(path, log)
    unwritable = [log for log in logs if not os.access(log, os.W_OK) and log.exists()]
    if not unwritable:
        return True
    with closing(connect_file(path, "mode=rw", timeout=0)) as connection:
        try:
            # This excludes every other connection, and needs no `-shm` file.
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute(_OPEN_LOG)
        except sqlite3.OperationalError as error:
            if is_busy(error):
                return False
            raise
        for log in unwritable:
            _replace_with_own_copy(log, path)
    return True


def _replace_with_own_copy(log: Path, database: Path) -> None:
    """A log may hold committed transactions, so it is copied and not deleted."""
    draft = add_suffix(log, "-new")
    try:
        shutil.copyfile(log, draft)
        shutil.copymode(database, draft)
        draft.replace(log)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(
            f"cannot replace {log}, which belongs to another user: {error.strerror}. "
            "Ask its owner to make it writable with chmod a+w"
        ) from None
