"""A role's values, from how the file codes them to what the task expects."""

from collections.abc import Collection, Mapping

import polars as pl

from deciban.core.rows import as_labels
from deciban.loading import cells
from deciban.loading.advice import count_labels, format_label_counts, refuse_cells
from deciban.loading.cells import DecimalMark

TRUTH_LABELS = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0}


def equals_any(column: pl.Series, labels: Collection[str], mark: DecimalMark) -> pl.Series:
    """Where the cell is one of these: the same number, or the same word in any case."""
    codes = pl.Series(list(labels), dtype=pl.String)
    words = codes.str.to_lowercase()
    numbers = codes.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)
    if column.dtype == pl.Boolean:
        numbers = words.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False)
    if column.dtype.is_nested():
        return cells.nowhere(column.len())
    found = cells.as_numbers(column, mark).is_in(numbers.drop_nulls().implode())
    if cells.is_text(column):
        found |= cells.on_distinct(column, lambda t: t.str.to_lowercase().is_in(words.implode()))
    return found.fill_null(False)


def recoded(
    column: pl.Series, codes: Mapping[str, str], mark: DecimalMark
) -> tuple[pl.Series, pl.Series]:
    """The column under --map, and where it has a label that the map lacks."""
    labels = column.unique()
    exact = as_labels(labels).replace_strict(dict(codes), default=None)
    for label, code in codes.items():
        same = labels.is_null() if label in cells.MISSING else equals_any(labels, [label], mark)
        exact = exact.scatter((same & exact.is_null()).arg_true(), code)
    unknown = exact.is_null() & labels.is_not_null()
    values = cells.typed(cells.tidied(exact))
    position = column.replace_strict(labels, pl.int_range(labels.len(), eager=True))
    return values.gather(position).alias(column.name), unknown.gather(position)


def without_gap_words(column: pl.Series) -> pl.Series:
    """In a role that holds numbers, "none" is a gap however it is written."""
    return cells.on_distinct(
        column, lambda t: cells.blanked(t, t.str.to_lowercase().is_in(cells.MISSING_IN_ANY_CASE))
    )


def numbers(table: pl.DataFrame, column: pl.Series, mark: DecimalMark) -> pl.Series:
    name = column.name
    if column.dtype.is_nested():
        refuse_cells(table, column, column.is_not_null(), "it must be one number")
    values = cells.as_numbers(column, mark)
    if values.null_count() > column.null_count():
        bad = values.is_null() & column.is_not_null()
        either_way = bad & cells.as_numbers(column, ".").is_not_null()
        problem = "its mark could be for decimals or thousands. Say which is the decimal mark: "
        refuse_cells(table, column, either_way, problem + "--decimal . or --decimal ,")
        labels = format_label_counts(count_labels(column.filter(bad)).items())
        problem = (
            f"it must be a number. Its values that are not numbers are {labels}. Declare those "
            f"that mean no response with --missing {name}=CODE, recode labels with --map "
            f"{name}=A:1,B:0, or leave rows that are not trials out with --where"
        )
        refuse_cells(table, column, bad, problem)
    return values


def decode_binary(
    column: pl.Series, mark: DecimalMark, labels: Mapping[str, int] | None = None
) -> pl.Series | None:
    """Return the column as 0 and 1, if it is coded in a way that has only one reading."""
    if column.dtype.is_nested():
        return None
    if column.dtype == pl.Boolean or (
        column.dtype == pl.Int64 and {column.min(), column.max()} <= {0, 1}
    ):
        return column.cast(pl.Int8)
    values = cells.as_numbers(column, mark)
    if values.null_count() > column.null_count():
        words = {**TRUTH_LABELS, **(labels or {})}
        worded = cells.on_distinct(
            column, lambda text: text.str.to_lowercase().replace_strict(words, default=None)
        )
        values = values.fill_null(worded)
        if values.null_count() > column.null_count():
            return None
    if ((values == 0) | (values == 1)).all():
        return values
    return (values > 0).cast(pl.Float64) if (values.abs() == 1).all() else None
