"""Rows that have a response but are not trials, and the filter that the data support."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from deciban.core.program import Program
from deciban.core.task import STANDARD_ROLES
from deciban.core.validation import observation_roles
from deciban.loading import cells
from deciban.loading.advice import count_labels, format_label_counts, refuse_cells
from deciban.loading.headers import key, quoted
from deciban.loading.trial_rows import RowContext, find_timeouts, is_event_column
from deciban.loading.vocabulary import NO_RESPONSE_WORDS, matches_any

MIN_MAIN_LABEL_SHARE = 0.8


@dataclass(frozen=True)
class _Finding:
    column: pl.Series
    rows: pl.Series
    description: str
    trial_types: list[str]
    """The event types to keep. Empty if the data do not say which."""


def refuse_other_events(
    table: pl.DataFrame, is_answered: pl.Series, context: RowContext, factor_keys: Collection[str]
) -> None:
    """Gorilla, for one, gives an audio event a time and an accuracy, just as it does a trial."""
    findings = [
        finding
        for header, program in context.vocabulary.get_event_columns().items()
        if header in table
        and key(header) not in {*context.filter_keys, *factor_keys}
        and (finding := _inspect_events(table, table[header], is_answered, program, context))
    ]
    if not findings:
        _refuse_unscored_responses(table, is_answered, context)
        return
    finding = max(findings, key=lambda finding: bool(finding.trial_types))
    name = quoted(finding.column.name)
    problem = (
        f"it would be fitted as a trial. {finding.description}. Choose the trials with --where"
    )
    if not finding.trial_types:
        refuse_cells(table, finding.column, finding.rows, f"{problem}, by a test of {name}")
    literals = ["'" + label.replace("'", "''") + "'" for label in finding.trial_types]
    test = f"{name} IN ({', '.join(literals)})" if literals[1:] else f"{name} = {literals[0]}"
    refuse_cells(table, finding.column, finding.rows, f"{problem}: {test}", where=test)


def _inspect_events(
    table: pl.DataFrame,
    column: pl.Series,
    is_answered: pl.Series,
    program: Program,
    context: RowContext,
) -> _Finding | None:
    if not is_event_column(column.filter(is_answered)):
        return None
    text = column.cast(pl.String)
    counts = count_labels(column.filter(is_answered))
    missed_types = [label for label in cells.distinct(column) if NO_RESPONSE_WORDS.search(label)]
    types = [label for label in counts if label not in missed_types]
    possible = [label for label in types if _may_be_trial(label, program)]
    if len(possible) > 1:
        possible = _find_complete_types(table.filter(is_answered), column.name, possible, context)
    if not possible:
        return None
    description = f"The rows with a response are {format_label_counts(counts.items())}"
    is_untyped = is_answered & text.is_null()
    is_clear = len(possible) == 1 and bool(program.trial_events or not is_untyped.any())
    # Where a program names its response events, two types of them are two different screens.
    accepted = possible[:1] if program.trial_events else possible
    rows = is_answered & text.is_in([label for label in types if label not in accepted])
    if program.trial_events:
        rows = rows.fill_null(False) | is_untyped
    timeouts = find_timeouts(table, context.vocabulary)
    if timeouts is not None and program.trial_events and _scores_no_response(context):
        is_elsewhere = timeouts & ~text.is_in([*accepted, *missed_types])
        if is_elsewhere.any():
            elsewhere = format_label_counts(count_labels(column.filter(is_elsewhere)).items())
            description += f", and rows that timed out, which may be missed trials, are {elsewhere}"
            rows, is_clear = rows | is_elsewhere, False
    if not rows.any():
        return None
    return _Finding(column, rows, description, [*possible, *missed_types] if is_clear else [])


def _scores_no_response(context: RowContext) -> bool:
    return context.task.scores_no_response(context.role_headers)


def _may_be_trial(label: str, program: Program) -> bool:
    is_allowed = not program.trial_events or matches_any(program.trial_events, label)
    return is_allowed and not matches_any(program.other_events, label)


def _find_complete_types(
    table: pl.DataFrame, header: str, types: list[str], context: RowContext
) -> list[str]:
    """Return the event types whose rows have a trial's accuracy, stimulus and responses."""
    # A design role such as strength may be empty throughout one condition.
    known = (STANDARD_ROLES.keys() | observation_roles(context.task)) & context.task.roles.keys()
    names = [name for name in context.role_headers if name in known]
    rows = table.select(*names, _type=table[header].cast(pl.String))
    groups = {label: rows.filter(pl.col("_type") == label) for label in types}
    groups = {label: rows for label, rows in groups.items() if all(c.count() for c in rows)}
    for name in observation_roles(context.task).intersection(names):
        if context.task.roles[name].kind != "binary" or table[name].dtype.is_nested():
            continue
        counts = {label: count_labels(rows[name]) for label, rows in groups.items()}
        two_choice = [label for label in groups if _has_two_main_labels(counts[label])]
        responses = {response for label in two_choice for response in list(counts[label])[:2]}
        if two_choice:
            groups = {label: groups[label] for label in groups if responses & counts[label].keys()}
    return list(groups) or types


def _has_two_main_labels(counts: dict[str, int]) -> bool:
    values = list(counts.values())
    return len(values) > 1 and sum(values[:2]) >= MIN_MAIN_LABEL_SHARE * sum(values)


def _refuse_unscored_responses(
    table: pl.DataFrame, is_answered: pl.Series, context: RowContext
) -> None:
    """A key that ends an instruction screen is recorded as a response without accuracy."""
    headers = [list(context.role_headers.get(role, ())) for role in ("correct", "response")]
    if [len(names) for names in headers] != [1, 1] or not table["correct"].has_nulls():
        return
    is_unscored = is_answered & table["correct"].is_null()
    if not is_unscored.any() or table["response"].dtype.is_nested():
        return
    (accuracy,), (response,) = headers
    test = f"{quoted(accuracy)} IS NOT NULL"
    if _scores_no_response(context):
        test += f" OR {quoted(response)} IS NULL"
    counts = count_labels(table["response"].filter(is_unscored))
    scored_labels = count_labels(table["response"].filter(is_answered & ~is_unscored))
    problem = (
        f"the row has a response. The responses in such rows are "
        f"{format_label_counts(counts.items())}. If they are trials, fill it in, or map the "
        "stimulus and add --column correct=. If they are other screens, choose the trials "
        f"with --where: {test}"
    )
    likely = {} if counts.keys() & scored_labels.keys() else {"where": test}
    refuse_cells(table, table["correct"], is_unscored, problem, **likely)
