"""Picking, numbering and naming the rows of columns.

These avoid Polars' query engine, which takes about 0.1 ms a call however short the column is, and
so would cost a small fit more than its likelihood does.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import reduce

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.errors import InputError


def take(column: pl.Series, rows: Array) -> pl.Series:
    return column[pl.Series(rows.astype(np.uint32, copy=False))]


def take_rows(columns: Sequence[pl.Series], rows: Array) -> pl.DataFrame:
    index = pl.Series(rows.astype(np.uint32, copy=False))
    return pl.DataFrame([column[index] for column in columns])


def without(table: pl.DataFrame, names: Collection[str]) -> list[pl.Series]:
    return [column for column in table.get_columns() if column.name not in names]


def replaced(table: pl.DataFrame, columns: Iterable[pl.Series]) -> pl.DataFrame:
    """As ``table.with_columns(columns)``."""
    return pl.DataFrame(list({c.name: c for c in (*table.get_columns(), *columns)}.values()))


def may_hold_nan(column: pl.Series) -> bool:
    """A NaN anywhere makes the sum NaN, and a sum is the quickest pass over a long column."""
    return column.dtype.is_float() and math.isnan(column.sum())


def runs(column: pl.Series) -> tuple[Array, Array]:
    """The first row and the length of each stretch of equal values."""
    later, earlier = column[1:], column[:-1]
    changes = later.ne_missing(earlier) if column.has_nulls() else later != earlier
    edges = np.flatnonzero(np.concatenate([[True], changes.to_numpy(), [len(column) > 0]]))
    return edges[:-1], np.diff(edges)


def numbered(column: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct values in order of appearance, and each row's place among them."""
    starts, lengths = runs(column)
    heads = take(column, starts)
    if heads.n_unique() == len(heads):
        return heads, np.arange(len(heads), dtype=np.uint32).repeat(lengths)
    values = heads.unique(maintain_order=True)
    if heads.dtype == pl.String and not values.has_nulls():
        places = heads.cast(pl.Enum(values)).to_physical()
    else:
        order = pl.Series(np.arange(len(values)))
        places = heads.to_physical().replace_strict(values.to_physical(), order)
    return values, places.to_numpy().astype(np.uint32).repeat(lengths)


def combinations(columns: Sequence[Array]) -> Array:
    """Each row's place among the distinct rows, sorted.

    The first column holds indices, and the others may hold vectors. NaN equals NaN and comes first,
    so that padding, which repeats a unit's last row, is not made of costly missing responses.
    """
    combined, size = columns[0].astype(np.int64), int(columns[0].max()) + 1
    for values in columns[1:]:
        if values.ndim > 1:
            values = np.ascontiguousarray(values).view(f"V{values[0].nbytes}")[:, 0]
        distinct, places = np.unique(values, return_inverse=True)
        if distinct[-1] != distinct[-1]:
            places = (places + 1) % len(distinct)
        if size * len(distinct) >= 2**63:
            combined, size = np.unique(combined, return_inverse=True)[1], len(combined)
        combined, size = combined * len(distinct) + places, size * len(distinct)
    return np.unique(combined, return_inverse=True)[1]


def holds_labels(column: pl.Series) -> bool:
    return not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Array))


def refuse_lists(column: pl.Series) -> None:
    if column.dtype.is_nested():
        raise InputError(
            f"the column '{column.name}' holds lists, so it cannot name units or levels. "
            "Choose a column with one value in each row"
        )


def as_labels(column: pl.Series) -> pl.Series:
    """Text, in which the number 1.0 reads "1"."""
    refuse_lists(column)
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def joined_labels(columns: Sequence[pl.Series]) -> pl.Series:
    """The names of units and levels: each column's label, with "/" between them."""
    return reduce(lambda left, right: left + "/" + right, map(as_labels, columns))
