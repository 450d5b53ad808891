"""Report the datasets whose stored results are partial or older than their inputs.

`deciban query` imports this module, so it imports no large library.
"""

import sqlite3
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from deciban.storage.format import REVISIONS, VERSION_TABLE
from deciban.storage.location import Location
from deciban.storage.locks import IS_ADVISORY_LOCK_HELD, is_file_lock_held
from deciban.storage.source_files import FileChange, find_file_change
from deciban.storage.status_views import (
    FORMAT_0001_STATES,
    Freshness,
    make_datasets_query,
    make_runs_query,
)

if TYPE_CHECKING:
    from sqlalchemy import Connection

_CAN_CREATE_TEMPORARY_VIEWS = """
    SELECT has_database_privilege(current_database(), 'TEMPORARY')
        AND current_setting('transaction_read_only') = 'off'"""


class DatasetState(NamedTuple):
    """A row of `dataset_states`. `dataset_id` is None if the dataset has no stored results."""

    name: str
    config: str | None
    queued_run: int | None
    refused_run: int | None
    refusal: str | None
    unfinished_run: int | None
    omissions: str | None
    unverified: str | None
    files: str | None
    dataset_id: int | None


def get_freshness_warnings(connection: "Connection", datasets: Collection[str] = ()) -> list[str]:
    """Return one sentence for each of `datasets` (default: all) with old or partial results."""
    if not connection.in_transaction():
        connection.begin()  # The warnings must describe the state that later queries see.
    location = connection.get_execution_options()["location"]
    return read_freshness_warnings(connection.connection.driver_connection, location, datasets)


def read_freshness_warnings(
    driver: Any, location: Location, datasets: Collection[str] = ()
) -> list[str]:
    """As `get_freshness_warnings`, for a sqlite3 or Psycopg connection."""
    running_run_ids = _read_running_run_ids(driver, "runs")
    last_run_query = "SELECT MAX(run_id) FROM run_records WHERE command = 'run'"
    (last_run_id,) = driver.execute(last_run_query).fetchone()
    warnings = []
    for state in _read_dataset_states(driver):
        if datasets and state.name not in datasets:
            continue
        # Nothing would ever clear the state of a mistyped name, so it expires with the next run.
        is_in_last_run = last_run_id in (state.queued_run, state.refused_run)
        if state.dataset_id is None and not (state.config or is_in_last_run):
            continue
        if warning := _describe_state(state, running_run_ids, _find_change(state, location)):
            warnings.append(warning)
    return warnings


def get_refusals(connection: "Connection", run_id: int) -> tuple[str, ...]:
    """Return why that run refused the datasets that are still refused. Each ends a problem."""
    states = _read_dataset_states(connection.connection.driver_connection)
    return tuple(state.refusal for state in states if state.refusal and state.refused_run == run_id)


def _read_dataset_states(driver: Any) -> list[DatasetState]:
    columns = ", ".join(f"s.{name}" for name in DatasetState._fields[:-1])
    query = f"""
        SELECT {columns}, d.dataset_id FROM {_get_states_source(driver)} s
        LEFT JOIN dataset_records d ON d.name = s.name AND d.version_id IS NOT NULL"""
    return sorted(DatasetState(*row) for row in driver.execute(query).fetchall())


def _describe_state(
    state: DatasetState, running_run_ids: Collection[int], change: FileChange | None
) -> str | None:
    """Return None if the results are complete and current."""

    def describe_run(run_id: int) -> str:
        progress = "is still running" if run_id in running_run_ids else "was interrupted"
        return f"run {run_id} {progress}"

    partial_reason = describe_run(state.unfinished_run) if state.unfinished_run else state.omissions
    reasons = [partial_reason] if partial_reason else []
    if state.queued_run:
        reasons.append(f"{describe_run(state.queued_run)} and has not reached this dataset")
    if change:
        reasons.append(f"the data file {change.description}")
    if state.unverified:
        reasons.append(state.unverified)
    if state.refused_run:
        reasons.append(f"run {state.refused_run} could not run this dataset ({state.refusal})")
    if not reasons:
        return None
    if state.dataset_id is None:
        summary = "there are no results"
    elif partial_reason:
        summary = "the results are partial"
    elif change and change.is_certain:
        summary = "the results are older than the data"
    elif state.queued_run or state.refused_run:
        summary = "the results are from an earlier run and may be out of date"
    else:
        summary = "the results cannot be verified"
    return f"{state.name}: {summary}, because {'; '.join(reasons)}"


def create_reader_views(driver: Any, location: Location) -> None:
    """Shadow `runs` and `datasets` with temporary views, where the stored ones are out of date.

    Only a reader can see that a run was killed or that a file has changed, and it must not write.
    Call this before the connection's first transaction.
    """
    is_sqlite = isinstance(driver, sqlite3.Connection)
    if not is_sqlite and not driver.execute(_CAN_CREATE_TEMPORARY_VIEWS).fetchone()[0]:
        return
    if killed_run_ids := _find_killed_run_ids(driver, location):
        driver.execute(f"CREATE TEMPORARY VIEW runs AS {make_runs_query(killed_run_ids)}")
    states = _get_states_source(driver)
    overrides = {
        state.dataset_id: Freshness.DATA_CHANGED if change.is_certain else Freshness.UNVERIFIED
        for state in _read_dataset_states(driver)
        if state.dataset_id is not None and (change := _find_change(state, location))
    }
    if overrides or states == FORMAT_0001_STATES:
        query = make_datasets_query(states, overrides)
        driver.execute(f"CREATE TEMPORARY VIEW datasets AS {query}")


def _find_change(state: DatasetState, location: Location) -> FileChange | None:
    if state.dataset_id is None or state.files is None:
        return None
    return find_file_change(state.files, location.path)


def _get_states_source(driver: Any) -> str:
    (revision,) = driver.execute(f"SELECT version_num FROM {VERSION_TABLE}").fetchone()
    return FORMAT_0001_STATES if revision == REVISIONS[0] else "dataset_states"


def _read_running_run_ids(driver: Any, table: str) -> set[int]:
    rows = driver.execute(f"SELECT run_id FROM {table} WHERE status = 'running'").fetchall()
    return {run_id for (run_id,) in rows}


def _find_killed_run_ids(driver: Any, location: Location) -> set[int]:
    """A run was killed if it is `running` both before and after the lock is found free."""
    run_ids = _read_running_run_ids(driver, "run_records")
    if not run_ids:
        return set()
    if location.path is None:
        (is_locked,) = driver.execute(IS_ADVISORY_LOCK_HELD).fetchone()
    else:
        is_locked = is_file_lock_held(location.beside("-lock"))
    return set() if is_locked else run_ids & _read_running_run_ids(driver, "run_records")
