"""Which tasks a table could belong to, ranked by its headers and values."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from deciban.core.errors import InputError
from deciban.core.task import STANDARD_ROLES, ChoiceTask, Task
from deciban.core.validation import missing_roles
from deciban.loading import candidates, cells, roles
from deciban.loading.advice import count_labels
from deciban.loading.headers import key, listed
from deciban.loading.source import Source
from deciban.loading.vocabulary import Vocabulary

MAX_CATEGORIES = 30


@dataclass(frozen=True)
class TaskMatch:
    """A task that would have every role that it needs."""

    name: str
    matching_count: int
    """The number of columns that suit its roles, less those that it would use and do not."""
    binary_count: int
    """How many of those are two-valued roles, which say more than a role for any number."""
    is_named_exactly: bool
    """Whether the task needs no alias, such as resp for response."""

    @property
    def score(self) -> tuple[int, int, bool]:
        return self.matching_count, self.binary_count, self.is_named_exactly


def rank_tasks(
    source: Source, tasks: Mapping[str, Task], table: pl.DataFrame, vocabulary: Vocabulary
) -> list[TaskMatch]:
    sample = candidates.sample_rows(table)
    matches = (_match_task(source, task, sample, vocabulary) for task in tasks.values())
    return sorted(filter(None, matches), key=lambda match: match.score, reverse=True)


def choose_task(
    source: Source, tasks: Mapping[str, Task], table: pl.DataFrame, vocabulary: Vocabulary
) -> Task:
    """Return the stated task, else the only one that the headers name."""
    if source.task:
        return roles.named_task(source.task, tasks)
    matches = rank_tasks(source, tasks, table, vocabulary)
    closest = [match for match in matches if match.is_named_exactly] or matches
    if len(closest) == 1:
        return tasks[closest[0].name]
    problem = "several tasks" if matches else "no task as they are named"
    names = [match.name for match in matches] or list(tasks)
    raise InputError(
        f"the columns {listed(vocabulary.headers)} fit {problem}. "
        f"Choose with --task: {', '.join(names)}"
    )


def _match_task(
    source: Source, task: Task, table: pl.DataFrame, vocabulary: Vocabulary
) -> TaskMatch | None:
    source = roles.in_task_spelling(source, task).model_copy(update={"map": {}})
    if not source.set.keys() <= task.all_roles.keys():
        return None
    assignment = roles.assign_roles(source, task, table, vocabulary)
    origins = {**assignment.origins, **assignment.likely_headers}
    origins = {role: origin for role, origin in origins.items() if role in task.roles}
    if missing_roles(task, [*origins, *source.set]):
        return None
    suitable = [
        role
        for role, origin in origins.items()
        if role in source.column or _suits_role(table[roles.inputs(origin)[0]], role, task)
    ]
    # An optional role counts even where the task would leave its column unmapped.
    optional = [
        role
        for role in task.roles.keys() - origins.keys()
        if any(_suits_role(table[h], role, task) for h in vocabulary.get_headers(role))
    ]
    # A header such as intensity says more about the task than response or rt does.
    specific = [r for r in suitable if task.roles[r].required and r not in STANDARD_ROLES]
    exact_names = {*source.column, *source.set, *map(key, table.columns)}
    return TaskMatch(
        name=task.name,
        matching_count=2 * len(suitable) - len(origins) + len(optional) + len(specific),
        binary_count=sum(task.roles[role].kind == "binary" for role in suitable),
        is_named_exactly=not missing_roles(task, [*origins.keys() & exact_names, *source.set]),
    )


def _suits_role(column: pl.Series, name: str, task: Task) -> bool:
    role, level_count = task.roles[name], column.drop_nulls().n_unique()
    if role.kind == "number" and name in task.observed:
        is_categorical = level_count <= min(MAX_CATEGORIES, column.count() / 2)
        if is_categorical != isinstance(task, ChoiceTask):
            return False
    # Lists of key presses make times text, and other screens add labels to the responses.
    if role.kind == "seconds":
        return True
    if role.symmetric and cells.is_text(column):
        return sum(list(count_labels(column).values())[:3]) > column.count() / 2
    return level_count == 1 or candidates.fits_role(column, role)
