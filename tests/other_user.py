"""Call functions in a process of an unprivileged user."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress

import pytest

from deciban.storage import wal
from deciban.storage.database import writing
from deciban.storage.raw_sql import run_query
from deciban.storage.runs import end_run, start_run
from deciban.storage.sqlite_files import connect_file

_open_resources = ExitStack()
_open_cursors = []


class WouldWaitError(Exception):
    pass


def _delete_private_copy():
    wal._copy_database.cache_clear()


def _drop_privileges(uid):
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)


@contextmanager
def start_user_process(uid):
    """Yield `call(function, *arguments)`. The process is forked, so it needs no imports."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to act as other users")
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, context, _drop_privileges, (uid,)) as executor:
        assert executor.submit(os.geteuid).result() == uid
        yield lambda function, *arguments: executor.submit(function, *arguments).result(timeout=60)
        with suppress(BrokenProcessPool):  # A forked process runs no finalizer when it exits.
            executor.submit(_delete_private_copy).result()


def query_rows(db, sql="SELECT COUNT(*) FROM runs"):
    with run_query(db, sql) as answer:
        return [row for batch in answer.batches for row in batch]


def _raise_notice(text):
    raise WouldWaitError(text)


def record_run(db):
    """Raise `WouldWaitError` where the writer would wait."""
    with writing(db, _raise_notice) as connection, connection.begin():
        end_run(connection, start_run(connection, "run", {}, {}), "completed")


def begin_run(db):
    connection = _open_resources.enter_context(writing(db, _raise_notice))
    with connection.begin():
        start_run(connection, "run", {}, {})


def begin_long_query(db):
    """Each row counts the runs anew, and only the first batch is read."""
    sql = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        SELECT (SELECT COUNT(*) FROM runs WHERE run_id < i + 100) FROM n"""
    batches = _open_resources.enter_context(run_query(db, sql)).batches
    next(batches)
    _open_cursors.append(batches)


def finish_long_query():
    with _open_resources:
        return {row for batch in _open_cursors.pop() for row in batch}


def open_plain_reader(db):
    """As R, pandas and the first release do."""
    connection = connect_file(db, "mode=ro")
    _open_resources.callback(connection.close)
    return connection.execute("SELECT COUNT(*) FROM runs").fetchall()


def close_resources():
    _open_resources.close()
