"""From a source to a dataset: read, reshape, filter, then map."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from deciban.core.dataset import Dataset
from deciban.core.errors import InputError
from deciban.core.program import Program
from deciban.core.reader import Reader
from deciban.core.task import STANDARD_ROLES, ChoiceTask, Task
from deciban.loading import roles, sql
from deciban.loading.headers import key
from deciban.loading.lookup import with_lookup
from deciban.loading.mapping import Mapper
from deciban.loading.reading import read_files, read_frame
from deciban.loading.source import Source, Unstated
from deciban.loading.task_selection import choose_task
from deciban.loading.unpivoting import Unpivoted, is_number, unpivot
from deciban.loading.vocabulary import Vocabulary, get_identifier_keys
from deciban.registry.discovery import discover

STIMULUS_HEADERS = {"stimulus", *STANDARD_ROLES["stimulus"].aliases}


def load(
    source: Source,
    tasks: Mapping[str, Task],
    readers: Sequence[Reader],
    frame: Any = None,
    programs: Sequence[Program] | None = None,
) -> Dataset:
    """Map the source's files, or ``frame`` in their place, onto the roles of its task.

    ``programs`` defaults to those of the installed plugins.
    """
    if source.task:
        roles.named_task(source.task, tasks)
    programs = discover().programs if programs is None else programs
    identifiers = get_identifier_keys(source, programs)
    if frame is None:
        contents = read_files(source, readers, identifiers)
    else:
        contents = read_frame(frame, source, identifiers)
    files = list(contents.headers)
    try:
        wide = reshaped(contents.table, source, tasks, programs)
        if wide:
            contents.table = wide.table
        if source.lookup:
            contents.table = with_lookup(contents.table, source.lookup, readers)
        vocabulary = Vocabulary(programs, contents.table)
        task = choose_task(source, tasks, contents.table, vocabulary)
        source = roles.in_task_spelling(source, task)
        return Mapper(source, task, contents, wide, vocabulary).dataset()
    except InputError as error:
        message = str(error)
        if not message.startswith(tuple(f"{file}{sign}" for file in files for sign in ",: ")):
            others = f" and {len(files) - 1} more" if len(files) > 1 else ""
            message = f"{files[0]}{others}: {message}"
        message = "\n".join([message, *contents.notes])
        raise Unstated(message, error.likely if isinstance(error, Unstated) else {}) from None


def _matrix_pattern(table: pl.DataFrame, source: Source, task: Task | None) -> str | None:
    """The pattern for a confusion matrix: the outcomes as headers, beside a stimulus column."""
    if task and not isinstance(task, ChoiceTask):
        return None
    outcome = task.observed[0] if task else "response"
    # A role that is computed from the outcome needs the headers to supply it.
    stated = [role for role, text in source.column.items() if outcome not in sql.words(text)]
    known = {*map(key, table.columns), *stated}
    has_stimulus = known & STIMULUS_HEADERS
    if sum(map(is_number, table.columns)) < 2 or not has_stimulus or (task and task.form(known)):
        return None
    return None if known & {outcome, *STANDARD_ROLES["response"].aliases} else f"{{{outcome}}}"


def reshaped(
    table: pl.DataFrame, source: Source, tasks: Mapping[str, Task], programs: Sequence[Program]
) -> Unpivoted | None:
    """The long form of a wide table."""
    task = tasks.get(source.task or "")
    pattern = source.unpivot or _matrix_pattern(table, source, task)
    if not pattern:
        return None
    spared = {*(source.by or ()), *get_identifier_keys(source, programs)}
    spared.update(task.all_roles if task else (), STIMULUS_HEADERS)
    for text in (source.where, *source.column.values()):
        spared |= {word for word in sql.words(text) if not is_number(word)}
    return unpivot(table, pattern, {key(name) for name in spared})
