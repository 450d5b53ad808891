"""The outcome scale of a dataset: every outcome that occurs in any of its units.

A unit is fitted on its own outcomes. The scale only numbers the elements of vectors such as
`Criteria`, so that one label means the same in every unit.
"""

import hashlib
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.rows import holds_labels, joined_labels
from deciban.core.task import ChoiceTask, Task

OutcomeScales: TypeAlias = Mapping[str, Array]
"""The sorted outcomes for each level of the task's ``outcome_scope``; the key is "" without one."""


def get_outcome_scales(table: pl.DataFrame, task: Task) -> OutcomeScales:
    """Empty for a task that lists its outcomes, or has a continuous observation."""
    if not isinstance(task, ChoiceTask) or task.outcomes is not None:
        return {}
    groups = _get_distinct_outcomes(table, task).partition_by("scope", as_dict=True)
    return {scope: np.unique(rows["outcome"].to_numpy()) for (scope,), rows in groups.items()}


def find_incomplete_units(
    table: pl.DataFrame, task: ChoiceTask, scales: OutcomeScales
) -> list[int]:
    """The indices of the units in which some outcome of the scale does not occur."""
    sizes = {scope: len(scale) for scope, scale in scales.items()}
    counts = _get_distinct_outcomes(table, task, "unit").group_by("unit", "scope").len()
    incomplete = counts.filter(pl.col("len") < pl.col("scope").replace_strict(sizes))
    return incomplete["unit"].unique().to_list()


def hash_outcome_scales(scales: OutcomeScales) -> bytes:
    listed = sorted((scope, scale.tolist()) for scope, scale in scales.items())
    return hashlib.sha256(repr(listed).encode()).digest()[:16]


def _get_distinct_outcomes(table: pl.DataFrame, task: ChoiceTask, *keys: str) -> pl.DataFrame:
    """The distinct rows of ``keys``, ``scope`` (a label) and ``outcome``."""
    scope = [name for name in task.outcome_scope if name in table]
    dtype = pl.String if holds_labels(table[task.observed[0]]) else pl.Float64
    parts = [
        table.lazy().select(*keys, *scope, _outcome=source).unique().cast({"_outcome": dtype})
        for source in dict.fromkeys([*task.observed, *task.outcome_sources])
    ]
    rows = pl.concat(parts).unique().collect(engine="streaming")
    label = joined_labels([rows[name] for name in scope]) if scope else pl.lit("")
    return rows.select(*keys, scope=label, outcome="_outcome")
