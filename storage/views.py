"""The views, which show the current results. The same SQL serves SQLite and PostgreSQL."""

from collections.abc import Iterable

from sqlalchemy import Connection

from deciban.core.results import ESTIMATES, FITS, RANKINGS, TESTS, USABLE
from deciban.storage.status_views import make_datasets_query, make_runs_query
from deciban.storage.tables import OPEN, refined_estimates


def _select(names: Iterable[str], table: str, **special: str) -> str:
    return ", ".join(f'{special.get(n) or f"{table}.{_quoted(n)}"} AS "{n}"' for n in names)


def _quoted(name: str) -> str:
    return f'"{name}"'


_FITS = f"""
FROM dataset_records d
JOIN entries e ON e.dataset_id = d.dataset_id
JOIN fit_spans s ON s.entry_id = e.entry_id AND s.until_run = {OPEN}"""
_RECORD = "JOIN fit_records f ON f.fit_id = s.fit_id"
_ASSESSMENT = f"a.fit_id = s.fit_id AND a.until_run = {OPEN} AND a.other_fit_id = s.fit_id"
_SUMMARY = f"""
FROM dataset_records d
JOIN summaries m ON m.dataset_id = d.dataset_id AND m.until_run = {OPEN}"""
_IDENTITY = {"unit": "s.unit", "model": "e.model"}
_CROSS_VALIDATED = f"""(
    SELECT c.cv_loglik FROM check_spans a JOIN check_records c ON c.check_id = a.check_id
    WHERE {_ASSESSMENT})"""
_REFINED = {
    name: f'CASE WHEN r.place IS NULL THEN x."{name}" ELSE r."{name}" END'
    for name in ESTIMATES
    if name in refined_estimates.c
}
_CRITERIA = ("aic", "aicc", "bic")


def _unit_rankings() -> str:
    unit = "OVER (PARTITION BY dataset, unit)"
    deltas = ", ".join(f"{c} - MIN({c}) {unit} AS delta_{c}" for c in _CRITERIA)
    # PostgreSQL raises an error where exp underflows.
    odds = {c: f"CASE WHEN delta_{c} > 1400 THEN 0 ELSE EXP(-delta_{c} / 2) END" for c in _CRITERIA}
    weights = ", ".join(f"{odds[c]} / SUM({odds[c]}) {unit} AS {c}_weight" for c in _CRITERIA)
    return f"""
        SELECT dataset, unit, model, delta_aic, delta_aicc, delta_bic, {weights}
        FROM (SELECT dataset, unit, model, {deltas} FROM fits WHERE status IN {USABLE}) usable"""


VIEWS = {
    "fits": f"""
        SELECT d.name AS dataset, d.task AS task,
            {_select(FITS, "f", cv_loglik=_CROSS_VALIDATED, **_IDENTITY)}, f.run_id AS run_id
        {_FITS} {_RECORD}""",
    "estimates": f"""
        SELECT d.name AS dataset, {_select(ESTIMATES, "x", **_IDENTITY, **_REFINED)}
        {_FITS}
        JOIN estimate_records x ON x.fit_id = s.fit_id
        LEFT JOIN check_spans a ON {_ASSESSMENT}
        LEFT JOIN refined_estimates r ON r.check_id = a.check_id AND r.place = x.place""",
    "lr_tests": f"""
        SELECT d.name AS dataset, {_select(TESTS, "g", unit="CAST(NULL AS TEXT)")}
        {_SUMMARY}
        JOIN group_test_records g ON g.summary_id = m.summary_id
        UNION ALL
        SELECT d.name AS dataset, {_select(TESTS, "t", unit="s.unit", p_holm="h.p_holm")}
        {_FITS}
        JOIN check_spans a ON a.fit_id = s.fit_id AND a.until_run = {OPEN}
        JOIN test_records t ON t.check_id = a.check_id
        LEFT JOIN adjusted_p_values h ON h.check_id = t.check_id AND h.place = t.place""",
    "rankings": f"""
        SELECT d.name AS dataset, {_select(RANKINGS, "r")}
        {_SUMMARY}
        JOIN ranking_records r ON r.summary_id = m.summary_id""",
    "runs": make_runs_query(),
    "unit_rankings": _unit_rankings(),
    "datasets": make_datasets_query(),
    "models": """
        SELECT d.name AS dataset, d.task, e.model, e.description, e.citation
        FROM dataset_records d JOIN entries e ON e.dataset_id = d.dataset_id WHERE e.active""",
    "provenance": f"""
        SELECT d.name AS dataset, s.unit, e.model, f.run_id, f.data_hash, f.seed,
            p.model_fingerprint, p.engine_fingerprint, p.settings, r.libraries
        {_FITS} {_RECORD}
        JOIN recipes p ON p.recipe_id = f.recipe_id
        JOIN run_records r ON r.run_id = f.run_id""",
    "studies": """
        SELECT s.kind, s.name, s.created_at, s.settings, r.place, r.content
        FROM study_records s JOIN study_rows r ON r.study_id = s.study_id
        WHERE s.study_id IN (SELECT MAX(study_id) FROM study_records GROUP BY kind, name)""",
}


def create_views(connection: Connection) -> None:
    create = "CREATE OR REPLACE" if connection.dialect.name == "postgresql" else "CREATE"
    for name, query in VIEWS.items():
        connection.exec_driver_sql(f"{create} VIEW {name} AS {query}")


def drop_views(connection: Connection) -> None:
    for name in reversed(VIEWS):
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
