"""The log of runs."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from deciban.storage.frames import insert_row
from deciban.storage.tables import run_records


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def as_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def start_run(
    connection: Connection, command: str, settings: Mapping[str, Any], libraries: Mapping[str, str]
) -> int:
    return insert_row(
        connection,
        run_records,
        command=command,
        started_at=now(),
        status="running",
        settings=as_json(settings),
        libraries=as_json(libraries),
        n_fitted=0,
        n_reused=0,
        n_failed=0,
    )


def add_counts(connection: Connection, run_id: int, fitted: int, reused: int, failed: int) -> None:
    columns = run_records.c
    update = run_records.update().filter_by(run_id=run_id)
    connection.execute(
        update.values(
            n_fitted=columns.n_fitted + fitted,
            n_reused=columns.n_reused + reused,
            n_failed=columns.n_failed + failed,
        )
    )


def get_counts(connection: Connection, run_id: int) -> dict[str, int]:
    row = connection.execute(run_records.select().filter_by(run_id=run_id)).one()
    return {"fitted": row.n_fitted, "reused": row.n_reused, "failed": row.n_failed}


def end_run(connection: Connection, run_id: int, status: str, problems: Sequence[str] = ()) -> None:
    values = {"status": status, "finished_at": now(), "problems": "\n".join(problems) or None}
    connection.execute(run_records.update().filter_by(run_id=run_id), values)
