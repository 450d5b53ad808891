"""Record how far the latest runs got with each dataset. `freshness` reads it."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select, text

from deciban.storage.tables import OPEN, dataset_states


def update_state(connection: Connection, name: str, **values: Any) -> None:
    if not connection.execute(dataset_states.update().filter_by(name=name), values).rowcount:
        connection.execute(dataset_states.insert(), {"name": name, **values})


def delete_state(connection: Connection, name: str) -> None:
    connection.execute(dataset_states.delete().filter_by(name=name))


def get_queued_runs(connection: Connection) -> Mapping[str, int | None]:
    query = select(dataset_states.c.name, dataset_states.c.queued_run)
    return {row.name: row.queued_run for row in connection.execute(query)}


def get_configs(connection: Connection) -> Mapping[str, str]:
    """Return the JSON list of config paths for each dataset that a config has listed."""
    query = select(dataset_states.c.name, dataset_states.c.config)
    return {name: config for name, config in connection.execute(query) if config}


def describe_missing_fits(connection: Connection, dataset_id: int) -> str | None:
    """Name each entered model that lacks a current fit for some units, if there is one."""
    query = f"""
        SELECT e.model, v.n_units, (
            SELECT COUNT(*) FROM fit_spans s WHERE s.entry_id = e.entry_id AND s.until_run = {OPEN})
        FROM dataset_records d JOIN data_versions v ON v.version_id = d.version_id
        JOIN entries e ON e.dataset_id = d.dataset_id
        WHERE d.dataset_id = :id AND e.active ORDER BY e.model"""
    clauses = [
        f"{model} has no fit for {unit_count - fit_count:,} of {unit_count:,} units"
        for model, unit_count, fit_count in connection.execute(text(query), {"id": dataset_id})
        if fit_count < unit_count
    ]
    return "; ".join(clauses) or None
