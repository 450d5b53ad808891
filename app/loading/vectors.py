"""Roles that hold a list of numbers in each trial."""

from collections.abc import Collection

import polars as pl

from deciban.core.errors import InputError
from deciban.loading import cells
from deciban.loading.advice import refuse_cells
from deciban.loading.coding import numbers
from deciban.loading.headers import PLACE, require


def from_columns(table: pl.DataFrame, headers: list[str], mark: cells.DecimalMark) -> pl.Series:
    elements = pl.DataFrame([numbers(table, table[header], mark) for header in headers])
    filled = pl.any_horizontal(pl.all().is_not_null())
    return elements.select(pl.when(filled).then(pl.concat_list(pl.all()))).to_series()


def from_cells(table: pl.DataFrame, column: pl.Series) -> pl.Series:
    """Lists as they are, or from text like "[0.1, -0.2]"."""
    if column.dtype.is_nested():
        return column
    problem = (
        "it must be a list of numbers. If each element has a row, say how many make a trial "
        f"with --stack N. If each has a column, name them with --column '{column.name}=PREFIX*'"
    )
    if not cells.is_text(column):
        refuse_cells(table, column, column.is_not_null(), problem)
    items = column.cast(pl.String).str.extract_all(r"[^\s,;\[\]()]+")
    lists = items.cast(pl.List(pl.Float64), strict=False)
    refuse_cells(table, column, lists.list.drop_nulls().list.len() < lists.list.len(), problem)
    return lists


def stacked(
    table: pl.DataFrame, stack: str, vectors: Collection[str], roles: Collection[str]
) -> pl.DataFrame:
    """One row for each run of rows that make a trial."""
    if not vectors:
        raise InputError("--stack needs a role that holds a list of numbers, and none is mapped")
    outer = [name for name in ("_file", "subject", "session") if name in table]
    if stack.isdecimal() and int(stack) > 0:
        run = table.select(pl.struct(outer).rle_id()).to_series()
        place = pl.int_range(pl.len()).over(run) // int(stack)
        trial = table.select(pl.struct(run.alias("run"), place).rle_id()).to_series()
    else:
        marker = require(stack, table.columns, "--stack")
        trial = table.select(pl.struct(*dict.fromkeys([*outer, marker])).rle_id()).to_series()
    table = table.with_columns(_trial=trial)
    sizes = table.select(pl.len().over("_trial").alias("the number of rows in this trial"))
    size = int(stack) if stack.isdecimal() else sizes.item(0, 0)
    problem = f"--stack {stack} expects {size}. Look for rows that are missing or filtered out"
    refuse_cells(table, sizes.to_series(), sizes.to_series() != size, problem)

    steady = []
    for name in table.drop(*vectors, *PLACE, "_trial").columns:
        changed = table.select(pl.col(name).ne_missing(pl.col(name).first().over("_trial")))
        if name in roles:
            problem = f"it differs from the first row of its trial. Check --stack {stack}"
            refuse_cells(table, table[name], changed.to_series(), problem)
        if not changed.to_series().any():
            steady.append(name)
    firsts = pl.selectors.by_name(*steady, *PLACE).first()
    return table.group_by("_trial", maintain_order=True).agg(firsts, *vectors).drop("_trial")
