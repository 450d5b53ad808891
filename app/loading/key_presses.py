"""Trials with several key presses: one press gives the key, the time and the accuracy."""

from collections.abc import Mapping

import polars as pl

from deciban.core.errors import InputError
from deciban.core.task import Task
from deciban.core.validation import observation_roles
from deciban.loading import sql
from deciban.loading.advice import format_column_option, format_options, refuse_cells
from deciban.loading.candidates import get_lowercase_labels
from deciban.loading.coding import decode_binary
from deciban.loading.headers import quoted
from deciban.loading.list_cells import count_items, select_item
from deciban.loading.roles import Origin
from deciban.loading.vocabulary import Vocabulary


def align_key_presses(
    table: pl.DataFrame, origins: Mapping[str, Origin], task: Task, vocabulary: Vocabulary
) -> dict[str, Origin]:
    """Return new origins that apply the index in one role's expression to the other roles."""
    observed = {
        role: origin
        for role, origin in origins.items()
        if role in observation_roles(task) and task.roles[role].kind != "vector"
    }
    selections = {
        (header, index)
        for role, origin in observed.items()
        if isinstance(origin, sql.Expression)
        for header, index in origin.list_items.values()
        if vocabulary.is_press_list(header) or task.roles[role].kind == "seconds"
    }
    indices = {index for _, index in selections}
    if len(indices) > 1 and len({header for header, _ in selections}) > 1:
        texts = ", ".join(sorted(f"{quoted(header)}[{index}]" for header, index in selections))
        raise InputError(f"{texts} take different key presses of one trial. Use one index for all")
    list_headers = {
        role: header
        for role, header in observed.items()
        if isinstance(header, str)
        and (selections or vocabulary.is_press_list(header) or task.roles[role].kind == "seconds")
        and _holds_lists(table[header])
    }
    if len(indices) != 1:
        for role, header in list_headers.items():
            _refuse_multiple_presses(table, role, header)
        indices = {1}
    (index,) = indices
    aligned: dict[str, Origin] = {
        role: sql.parse(f"{quoted(header)}[{index}]", table.columns, f"--column {role}")
        for role, header in list_headers.items()
    }
    accuracy = origins.get("correct")
    is_accuracy_used = not {"stimulus", "response"} <= origins.keys()
    if selections and isinstance(accuracy, str) and "correct" not in aligned and is_accuracy_used:
        _refuse_unmatched_accuracy(table, accuracy, min(selections)[0], index, vocabulary)
    return aligned


def _holds_lists(column: pl.Series) -> bool:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return False
    return column.dtype in (pl.List, pl.Array) or bool((count_items(column) > 1).any())


def _refuse_multiple_presses(table: pl.DataFrame, role: str, header: str) -> None:
    first, last = (f"{quoted(header)}[{index}]" for index in (1, -1))
    problem = (
        f"the cell holds several key presses. Take the first with "
        f"{format_column_option(role, first)}, or the last with "
        f"{format_column_option(role, last)}. The other roles then use the same press"
    )
    is_multiple = count_items(table[header]) > 1
    refuse_cells(table, table[header], is_multiple, problem, column={role: first})


def _refuse_unmatched_accuracy(
    table: pl.DataFrame, accuracy: str, list_header: str, index: int, vocabulary: Vocabulary
) -> None:
    """PsychoPy compares the whole list of keys with the right answer, so it records an error."""
    recorded = decode_binary(table[accuracy], None)
    if recorded is None:
        return
    is_multiple = count_items(table[list_header]) > 1
    is_doubtful = recorded == 0
    if keys := vocabulary.get_sibling(list_header, "response"):
        pressed = get_lowercase_labels(select_item(table[keys], index))
        for answer in vocabulary.get_headers("stimulus"):
            if table[answer].dtype.is_nested():
                continue
            differs = (pressed == get_lowercase_labels(table[answer])) != (recorded == 1)
            if differs.count() and not (differs & ~is_multiple).any():
                text = f"{quoted(keys)}[{index}] = {quoted(answer)}"
                problem = (
                    "that is not the accuracy of the chosen key press. Compute it with "
                    f"{format_column_option('correct', text)}"
                )
                refuse_cells(table, table[accuracy], differs, problem, column={"correct": text})
                return
        is_doubtful |= select_item(table[keys], 1) != select_item(table[keys], -1)
    problem = (
        "the trial has several key presses, and the data do not say which one that describes. "
        f"Leave such trials out with {format_options(where=f'{quoted(list_header)}[2] IS NULL')}, "
        f"or accept the value with {format_column_option('correct', f'({quoted(accuracy)})')}"
    )
    refuse_cells(table, table[accuracy], is_multiple & is_doubtful, problem)
