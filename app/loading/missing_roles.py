"""The refusal for data that lack a role, with the option that their other columns support."""

from collections.abc import Mapping

import polars as pl

from deciban.core.task import Task
from deciban.core.validation import missing_roles
from deciban.loading.advice import format_options
from deciban.loading.coding import decode_binary
from deciban.loading.headers import listed, quoted
from deciban.loading.plausibility import is_signed_time
from deciban.loading.roles import Origin
from deciban.loading.source import Source, Unstated
from deciban.loading.vocabulary import Vocabulary


def make_missing_roles_error(
    source: Source,
    task: Task,
    origins: Mapping[str, Origin],
    table: pl.DataFrame,
    vocabulary: Vocabulary,
) -> Unstated:
    mapped = [*origins, *source.set]
    problem = (
        f"there is no column for {'; '.join(missing_roles(task, mapped))}, which the {task.name} "
        "task needs"
    )
    headers = {role: origin for role, origin in origins.items() if isinstance(origin, str)}
    for finding, options in _find_derivations(task, headers, table, vocabulary):
        if not missing_roles(task, [*mapped, *options]):
            message = f"{problem}. {finding}, add {format_options(column=options)}"
            return Unstated(message, {"column": options})
    message = (
        f"{problem}. Name it with --column ROLE=NAME, or give a constant with --set ROLE=VALUE. "
        f"The columns are {listed(vocabulary.headers, 40)}"
    )
    numbered = [h for h in vocabulary.headers if h[-1:].isdigit() and not h.startswith("column_")]
    if len(numbered) > 2 and not source.unpivot:
        message += ". If values stand in the headers, use --unpivot"
    return Unstated(message)


def _find_derivations(
    task: Task, headers: Mapping[str, str], table: pl.DataFrame, vocabulary: Vocabulary
) -> list[tuple[str, dict[str, str]]]:
    """Return each way to compute roles from other columns: its condition, and the expressions."""
    derivations = []
    if "rt" in headers and "response" in task.roles and is_signed_time(table[headers["rt"]]):
        time = quoted(headers["rt"])
        finding = "Some times are negative. If the sign gives the response, as in HDDM"
        derivations.append((finding, {"rt": f"ABS({time})", "response": f"{time} > 0"}))
    accuracy = [h for h in vocabulary.get_headers("correct") if _is_zero_or_one(table[h])]
    for known, derived in ("stimulus", "response"), ("response", "stimulus"):
        is_binary = derived in task.roles and task.roles[derived].kind == "binary"
        is_known = known in headers and _is_zero_or_one(table[headers[known]])
        if is_binary and is_known and len(accuracy) == 1:
            finding = (
                f"The {derived} follows from '{headers[known]}' and '{accuracy[0]}': to use it"
            )
            text = f"{quoted(headers[known])} = {quoted(accuracy[0])}"
            derivations.append((finding, {derived: text}))
    return derivations


def _is_zero_or_one(column: pl.Series) -> bool:
    decoded = decode_binary(column, None)
    is_numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return decoded is not None and is_numeric and bool((decoded == column.cast(pl.Int8)).all())
