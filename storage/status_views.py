"""The SQL of the views `runs` and `datasets`, which a reader replaces with temporary versions.

`deciban query` imports this module, so it imports no large library.
"""

from collections.abc import Collection, Mapping
from enum import StrEnum


class Freshness(StrEnum):
    """The values of `datasets.freshness`."""

    CURRENT = "current"
    PARTIAL = "partial"
    REFUSED = "refused"
    NOT_REACHED = "not_reached"
    DATA_CHANGED = "data_changed"
    UNVERIFIED = "unverified"


def make_runs_query(killed_run_ids: Collection[int] = ()) -> str:
    status = "status"
    if killed_run_ids:
        listed = ", ".join(f"{run_id:d}" for run_id in killed_run_ids)
        status = f"CASE WHEN run_id IN ({listed}) THEN 'interrupted' ELSE status END AS status"
    return f"""
        SELECT run_id, started_at, finished_at, {status}, n_fitted, n_reused, n_failed,
            command, problems, settings, libraries
        FROM run_records"""


def make_datasets_query(
    states: str = "dataset_states", overrides: Mapping[int, Freshness] | None = None
) -> str:
    """`overrides` maps a `dataset_id` to the value that replaces `current`."""
    cases = "".join(
        f"WHEN d.dataset_id = {dataset_id:d} THEN '{freshness}' "
        for dataset_id, freshness in (overrides or {}).items()
    )
    return f"""
        SELECT d.name AS dataset, d.task, v.n_units, v.n_obs, v.description, v.citation,
            v.unit_columns, v.mapping, v.row_counts, d.settings, v.run_id,
            CASE WHEN s.unfinished_run IS NOT NULL OR s.omissions IS NOT NULL
                    THEN '{Freshness.PARTIAL}'
                WHEN s.refused_run IS NOT NULL THEN '{Freshness.REFUSED}'
                WHEN s.queued_run IS NOT NULL THEN '{Freshness.NOT_REACHED}'
                {cases}
                WHEN s.unverified IS NOT NULL THEN '{Freshness.UNVERIFIED}'
                ELSE '{Freshness.CURRENT}' END AS freshness
        FROM dataset_records d JOIN data_versions v ON v.version_id = d.version_id
        LEFT JOIN {states} s ON s.name = d.name"""


FORMAT_0001_STATES = """(
    SELECT d.name AS name,
        CAST(NULL AS TEXT) AS config,
        CASE WHEN r.status IN ('running', 'interrupted') AND m.since_run < r.run_id
            THEN r.run_id END AS queued_run,
        CASE WHEN r.is_listed THEN r.run_id END AS refused_run,
        CASE WHEN r.is_listed THEN 'see runs.problems' END AS refusal,
        CASE WHEN d.settled IS NULL THEN (
            SELECT MAX(run_id) FROM run_records
            WHERE status IN ('running', 'interrupted') AND run_id > COALESCE(m.since_run, 0)
        ) END AS unfinished_run,
        CASE WHEN EXISTS (
            SELECT 1 FROM entries e
            WHERE e.dataset_id = d.dataset_id AND e.active AND v.n_units > (
                SELECT COUNT(*) FROM fit_spans s
                WHERE s.entry_id = e.entry_id AND s.until_run = 2147483647)
        ) THEN 'a model has no fit for some units' END AS omissions,
        CAST(NULL AS TEXT) AS unverified,
        '{"origin": ' || d.origin || ', "last_run_at": "' || r.started_at || '"}' AS files
    FROM dataset_records d
    JOIN data_versions v ON v.version_id = d.version_id
    LEFT JOIN summaries m ON m.dataset_id = d.dataset_id AND m.until_run = 2147483647
    JOIN (
        SELECT x.dataset_id, y.run_id, y.status, y.started_at,
            REPLACE('\n' || y.problems, '\n' || x.name || ': ', '') <> '\n' || y.problems
            AND NOT EXISTS (
                SELECT 1 FROM summaries z
                WHERE z.dataset_id = x.dataset_id AND z.since_run = y.run_id
            ) AS is_listed
        FROM dataset_records x, run_records y
        WHERE y.run_id = (SELECT MAX(run_id) FROM run_records WHERE command = 'run')
    ) r ON r.dataset_id = d.dataset_id
)"""
"""The rows of `dataset_states`, inferred from the tables of format 0001, which lacks it."""
