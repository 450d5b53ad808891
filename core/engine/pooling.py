"""Turn trials into cells: pool the rows that no model can tell apart, and count the outcomes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.errors import InputError
from deciban.core.rows import combinations, take_rows
from deciban.core.task import ChoiceTask, refuse_rows
from deciban.core.trials import Trials, in_blocks

LONG = 50_000  # rows above which it may pay to merge equal ones by hashing, before any sorting
MAX_OUTCOMES = 200
MAX_UNPOOLED_TRIALS = 50_000_000


class Cells(NamedTuple):
    """Each unit's cells are together."""

    table: pl.DataFrame
    arrays: dict[str, Array]
    """The table as numbers, cells last. Choices add ``counts`` and ``outcomes``."""


def cells_of(trials: Trials, keys: Sequence[str], pooled: bool) -> Cells:
    """Unless ``pooled``, each trial is a cell, and they are in the order in which they were run."""
    task = trials.task
    observed = [name for name in task.observed if name in keys]
    design = ["unit", *(name for name in keys if name not in observed)]
    given = trials.table
    if pooled and _is_repetitive(given, [*design, *observed]):
        merged = given.lazy().group_by(*design, *observed).agg(pl.col("count").sum())
        trials = replace(trials, table=merged.collect(engine="streaming").sort("unit"), cache={})
    numbers = {name: trials.numbers(name) for name in (*design, *observed)}
    source: Array | slice
    if pooled:
        kept = design if isinstance(task, ChoiceTask) else [*design, *observed]
        rows, cell = _pool(trials, [numbers[name] for name in kept[1:]])
        source, weights = np.s_[:], trials.table["count"].to_numpy()
        added = {"count": np.bincount(cell, weights)}
    else:
        kept = ["unit", *keys]
        rows, first = get_trial_order(trials)
        source, cell, weights = rows, np.arange(len(rows)), np.ones(len(rows))
        added = {"count": weights, "first": first}
    table = take_rows([trials.table[name] for name in kept], rows)
    table = table.hstack([pl.Series(name, values) for name, values in added.items()])
    arrays = {name: numbers[name][rows].T for name in kept} | added
    if isinstance(task, ChoiceTask):
        if task.outcomes is None:
            values, choices = _outcomes_that_occur(trials.name, task, numbers, rows)
        else:
            listed, choices = _listed_outcomes(given, task, numbers)
            values = np.broadcast_to(listed[:, None], (len(listed), len(rows)))
        counts = np.bincount(choices[source] * len(rows) + cell, weights, values.size)
        arrays |= {"counts": counts.reshape(values.shape), "outcomes": values}
    return Cells(table, arrays)


def _is_repetitive(table: pl.DataFrame, keys: list[str]) -> bool:
    return table.height > LONG and table.head(LONG).n_unique(keys) < LONG / 4


def _pool(trials: Trials, columns: list[Array]) -> tuple[Array, Array]:
    """The first row of each cell, with cells sorted by the columns; and each row's cell."""
    cell, n_cells = np.empty(trials.table.height, np.intp), 0
    for block, edges in in_blocks(trials.edges):
        unit = np.arange(len(edges) - 1).repeat(np.diff(edges))
        own = (values[block] for values in columns)
        varying = [values for values in own if (values != values.take(edges[unit], axis=0)).any()]
        cell[block] = n_cells + combinations([unit, *varying])
        n_cells = cell[block].max() + 1
    rows = np.full(n_cells, len(cell))
    np.minimum.at(rows, cell, np.arange(len(cell)))
    return rows, cell


def get_trial_order(trials: Trials) -> tuple[Array, Array]:
    """The row of each trial, and whether that trial opens a session."""
    if trials.n_obs.sum() > MAX_UNPOOLED_TRIALS:
        raise InputError(f"{trials.name} has over {MAX_UNPOOLED_TRIALS:,} trials. Split it")
    table = trials.table.with_row_index("_place")
    session = ["unit", "session"] if "session" in table else ["unit"]
    order = [pl.col("_place").min().over(session).alias("_session")]
    if "trial" in table:
        # Numbers that restart within a session say less about the order than the file does.
        unique = pl.col("trial").n_unique().over(session) == pl.len().over(session)
        order.append(pl.when(unique).then("trial").otherwise("_place"))
    table = table.select(*order, "_place", "count")
    table = table.sort(table.columns[: len(order)], maintain_order=True)
    counts = table["count"].to_numpy().astype(np.intp)
    sessions = table["_session"].to_numpy().repeat(counts)
    return table["_place"].to_numpy().repeat(counts), np.append(True, sessions[1:] != sessions[:-1])


def _listed_outcomes(
    table: pl.DataFrame, task: ChoiceTask, numbers: dict[str, Array]
) -> tuple[Array, Array]:
    """The task's outcomes, and which of them each row chose."""
    (observed,) = task.observed
    listed = np.array(task.outcomes, np.float64)
    choices = listed.searchsorted(numbers[observed])
    if (listed.take(choices, mode="clip") != numbers[observed]).any():
        problem = f"it must be one of {task.outcomes}. Recode it with --map"
        refuse_rows(table, ~pl.col(observed).is_in(listed.tolist()), observed, problem)
    return listed, choices


def _outcomes_that_occur(
    dataset: str, task: ChoiceTask, numbers: dict[str, Array], rows: Array
) -> tuple[Array, Array]:
    """The (outcomes, cells) values, padded with inf; and which of them each row chose."""
    scope = combinations([numbers[n] for n in ("unit", *task.outcome_scope) if n in numbers])
    sources = list(dict.fromkeys([*task.observed, *task.outcome_sources]))
    seen, places = np.unique([numbers[name] for name in sources], return_inverse=True)
    pairs, pair = np.unique(scope * len(seen) + places, return_inverse=True)
    sizes = np.bincount(pairs // len(seen))
    if sizes.max() > MAX_OUTCOMES:
        raise InputError(
            f"{dataset}: {task.observed[0]} takes {sizes.max():,} values in one unit, and the "
            f"limit is {MAX_OUTCOMES}. Group them with --column"
        )
    values = np.full((len(sizes), sizes.max()), np.inf)
    values[np.arange(sizes.max()) < sizes[:, None]] = seen[pairs % len(seen)]
    return values[scope[rows]].T, pair[0] - (np.cumsum(sizes) - sizes)[scope]
