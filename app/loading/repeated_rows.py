"""Runs of rows that were written twice, told apart from blocks whose trial numbers restart.

A run is a copy if it agrees with an earlier run in every column, and either the trial numbers
restart nowhere else, or so many responses agree that chance cannot explain it.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.errors import InputError
from deciban.core.rows import runs
from deciban.core.task import COMMON_ROLES, Task
from deciban.core.validation import observation_roles
from deciban.loading.headers import PLACE

MIN_RUN_LENGTH = 3
MIN_ISOLATED_RUN_LENGTH = 5
MIN_UNNUMBERED_RUN_LENGTH = 20
MAX_CHANCE = 1e-6
MAX_EXAMINED_RUNS = 20
CONTEXT_ROWS = 2000
"""A person's response rates are estimated from this many rows on each side of a run."""


def refuse_repeated_rows(
    table: pl.DataFrame, task: Task, counters: Sequence[str], ignored: Collection[str]
) -> None:
    """``counters`` are the columns of trial numbers. ``ignored`` columns are not compared."""
    counters = [name for name in counters if table[name].dtype.is_numeric()]
    has_files = table["_file"][0] != table["_file"][-1]
    if not counters and not (has_files and "subject" in table):
        return
    groups = [name for name in ("subject", "session") if name in table and name not in ignored]
    starts = _find_run_starts(table, counters, groups)
    group_count = table.select(groups)[starts].n_unique() if groups else 1
    if len(starts) == group_count:
        return
    hashes = table.drop(*PLACE, *ignored, strict=False).hash_rows().to_numpy()
    for original, copy, length in _find_repeated_runs(hashes, starts):
        is_across_files = table["_file"][original] != table["_file"][copy]
        if length < MIN_RUN_LENGTH:
            continue
        if not counters and not (is_across_files and length >= MIN_UNNUMBERED_RUN_LENGTH):
            continue
        rows = slice(copy, copy + length)
        if (
            counters and _is_only_restart(table, groups, counters, starts, group_count, rows)
        ) or _is_improbable(table, task, starts, rows):
            _refuse_copy(table, original, copy, length, bool(counters))


def _find_run_starts(table: pl.DataFrame, counters: Sequence[str], groups: list[str]) -> Array:
    """Return the rows at which a file or group begins, or at which no trial number rises."""
    starts = [runs(table[name])[0] for name in ("_file", *groups)]
    if counters:
        rises = table.select(pl.any_horizontal(pl.col(name).diff() > 0 for name in counters))
        starts.append(np.flatnonzero(~rises.to_series().fill_null(False).to_numpy()))
    return pl.Series(np.concatenate(starts)).unique().sort().to_numpy()


def _find_repeated_runs(hashes: Array, starts: Array) -> list[tuple[int, int, int]]:
    """Return (original row, copied row, length) for the longest repeats that begin at a start."""
    prefix_sums = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(hashes, out=prefix_sums[1:])
    rows = pl.Series(hashes).is_in(pl.Series(hashes[starts]).implode()).arg_true().to_numpy()
    rows = rows.astype(np.int64)
    is_start = np.isin(rows, starts)
    pairs: list[tuple[int, int]] = []
    length = MIN_RUN_LENGTH
    while len(rows) > 1:
        fits = rows + length <= len(hashes)
        rows, is_start = rows[fits], is_start[fits]
        windows = prefix_sums[rows + length] - prefix_sums[rows]
        _, first, group = np.unique(windows, return_index=True, return_inverse=True)
        originals = rows[first[group]]
        is_repeat = is_start & (rows - originals >= length)
        found = np.column_stack([originals[is_repeat], rows[is_repeat]])[:MAX_EXAMINED_RUNS]
        pairs = list(dict.fromkeys([*map(tuple, found.tolist()), *pairs]))[:MAX_EXAMINED_RUNS]
        survives = np.isin(group, group[is_repeat])
        rows, is_start, length = rows[survives], is_start[survives], math.ceil(1.5 * length)
    repeats = []
    for original, copy in pairs:
        limit = min(copy - original, len(hashes) - copy)
        differs = hashes[original : original + limit] != hashes[copy : copy + limit]
        repeats.append((original, copy, int(differs.argmax()) if differs.any() else limit))
    return sorted(repeats, key=lambda repeat: (-repeat[2], repeat[1]))


def _is_only_restart(
    table: pl.DataFrame,
    groups: list[str],
    counters: Sequence[str],
    starts: Array,
    group_count: int,
    copy: slice,
) -> bool:
    """Whether the trial numbers of every group are unique once the copy is removed."""
    length = copy.stop - copy.start
    # The first row after the copy may begin a run too.
    other_start_count = ((starts < copy.start) | (starts > copy.stop)).sum()
    if not MIN_ISOLATED_RUN_LENGTH <= length < table.height / 2 or other_start_count > group_count:
        return False
    rest = pl.concat([table[: copy.start], table[copy.stop :]]).select(*groups, *counters)
    return not rest.is_duplicated().any()


def _is_improbable(table: pl.DataFrame, task: Task, starts: Array, copy: slice) -> bool:
    """Whether chance is unlikely to give such agreement between any two runs of this person."""
    people = table["subject" if "subject" in table else "_file"]
    person = people[copy.start]
    pair_count = int(people[starts].eq_missing(person).sum()) ** 2
    first = max(0, copy.start - CONTEXT_ROWS)
    rows = table[first : copy.stop + CONTEXT_ROWS].with_columns(
        _is_copy=(pl.int_range(pl.len()) + first).is_between(copy.start, copy.stop, closed="left")
    )
    rows = rows.filter(rows[people.name].eq_missing(person))
    return _compute_surprisal(rows, task) > math.log(pair_count / MAX_CHANCE)


def _compute_surprisal(rows: pl.DataFrame, task: Task) -> float:
    """Return -ln P(the copy's observations), given the design and the previous observation.

    The probabilities are this person's own frequencies, so the agreement of an observer who is
    always right, or who keeps pressing one key, counts for nothing.
    """
    observed = sorted(observation_roles(task).intersection(rows.columns))
    times = [name for name in observed if task.roles[name].kind == "seconds"]
    choices = [name for name in observed if name not in times]
    design = [name for name in task.roles.keys() - {*observed, *COMMON_ROLES} if name in rows]
    probability = pl.lit(1.0)
    if times:
        probability *= pl.len().over(times) / pl.len()
    if choices:
        rows = rows.with_columns(_previous=pl.struct(choices).shift())
        marginal = pl.len().over(choices) / pl.len()
        cell = [*design, "_previous"]
        probability *= (pl.len().over(*cell, *choices) + marginal) / (pl.len().over(cell) + 1)
    surprisals = rows.with_columns(_surprisal=-probability.log()).filter("_is_copy")["_surprisal"]
    return float(surprisals.sum())


def _refuse_copy(
    table: pl.DataFrame, original: int, copy: int, length: int, has_counters: bool
) -> None:
    files, rows = table["_file"], table["_row"]
    other_file = "" if files[original] == files[copy] else f" of {files[original]}"
    detail = ", trial numbers included" if has_counters else ""
    raise InputError(
        f"{files[copy]}, row {rows[copy]}: {length:,} trials from here repeat those from row "
        f"{rows[original]}{other_file} in every column{detail}, and would be counted twice. Delete "
        "the copy. If they are separate trials, add --column trial= to turn this check off"
    )
