"""The only code that deletes results."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, func, select, text

from deciban.core.errors import InputError
from deciban.core.settings import Settings
from deciban.core.spec import Spec, suggestion
from deciban.storage import catalogue, dataset_states, runs, spans
from deciban.storage.database import Db, Notify, open_database, writing
from deciban.storage.reading import unknown_dataset
from deciban.storage.summaries import summarise
from deciban.storage.tables import dataset_records, entries, fit_records, run_records


def forget(db: Db, name: str, models: Sequence[str], notify: Notify) -> int:
    """Delete a dataset, or some of its models, with all history. Returns the number of fits."""
    with _deleting(db, notify) as connection:
        before = _n_fits(connection)
        dataset = catalogue.find_dataset(connection, name)
        if dataset is None:
            if models or name not in dataset_states.get_queued_runs(connection):
                raise unknown_dataset(connection, name)
            dataset_states.delete_state(connection, name)  # It was requested, but never stored.
            return 0
        known = catalogue.entries_of(connection, dataset.dataset_id)
        chosen = {str(Spec.parse(model)) for model in models}
        for model in chosen - known.keys():
            raise InputError(f"{name} has no stored model '{model}'. {suggestion(model, known)}")
        run_id = runs.start_run(
            connection, "forget", {"dataset": name, "models": sorted(chosen)}, {}
        )
        if chosen in (set(), known.keys()):
            connection.execute(dataset_records.delete().filter_by(name=name))
            dataset_states.delete_state(connection, name)
        else:
            gone = [known[model].entry_id for model in chosen]
            spans.retire_summary(connection, run_id, dataset.dataset_id)
            connection.execute(entries.delete().where(entries.c.entry_id.in_(gone)))
            catalogue.update_dataset(connection, dataset.dataset_id, settled=None)
            if dataset.version_id is not None:
                settings = Settings.model_validate_json(dataset.settings)
                summarise(connection, run_id, dataset.dataset_id, name, settings)
                omissions = dataset_states.describe_missing_fits(connection, dataset.dataset_id)
                dataset_states.update_state(connection, name, omissions=omissions)
        runs.end_run(connection, run_id, "completed")
        return before - _n_fits(connection)


def prune(db: Db, keep: int, notify: Notify) -> int:
    """Delete what was not current after any of the last runs. Returns the number of fits."""
    with _deleting(db, notify) as connection:
        before = _n_fits(connection)
        latest = select(run_records.c.run_id).filter_by(command="run")
        kept = connection.scalars(latest.order_by(run_records.c.run_id.desc())).all()[:keep]
        horizon = {"horizon": min(kept, default=0)}
        run_id = runs.start_run(connection, "prune", horizon, {})
        for statement in _PRUNING:
            connection.execute(text(statement), horizon)
        runs.end_run(connection, run_id, "completed")
        return before - _n_fits(connection)


_PRUNING = (
    "DELETE FROM summaries WHERE until_run <= :horizon",
    "DELETE FROM check_spans WHERE until_run <= :horizon",
    "DELETE FROM fit_spans WHERE until_run <= :horizon",
    """DELETE FROM check_records WHERE NOT EXISTS (
        SELECT 1 FROM check_spans s WHERE s.check_id = check_records.check_id)""",
    """DELETE FROM fit_records WHERE NOT EXISTS (
        SELECT 1 FROM fit_spans s WHERE s.fit_id = fit_records.fit_id)""",
    """DELETE FROM entries WHERE NOT active AND NOT EXISTS (
        SELECT 1 FROM fit_records f WHERE f.entry_id = entries.entry_id)""",
    """DELETE FROM data_versions WHERE EXISTS (
        SELECT 1 FROM data_versions later WHERE later.dataset_id = data_versions.dataset_id
        AND later.version_id > data_versions.version_id AND later.run_id <= :horizon)""",
    """DELETE FROM dataset_records WHERE version_id IS NULL AND NOT EXISTS (
        SELECT 1 FROM entries e WHERE e.dataset_id = dataset_records.dataset_id)""",
    """DELETE FROM study_records WHERE study_id NOT IN (
        SELECT MAX(study_id) FROM study_records GROUP BY kind, name)""",
)


@contextmanager
def _deleting(db: Db, notify: Notify) -> Iterator[Connection]:
    """One transaction, after which a SQLite file is rebuilt so that the rows are really gone."""
    open_database(db)  # A database that is not there is not to be created.
    with writing(db, notify) as connection:
        with connection.begin():
            yield connection
        driver = connection.connection.driver_connection
        if isinstance(driver, sqlite3.Connection):
            try:
                driver.execute("VACUUM")
            except sqlite3.OperationalError as error:
                notify(f"The rows are deleted, but the file could not be shrunk: {error}")


def _n_fits(connection: Connection) -> int:
    return int(connection.scalar(select(func.count()).select_from(fit_records)) or 0)
