"""Every column of a table through `cells`, in bulk."""

from collections.abc import Collection

import polars as pl

from deciban.loading import cells
from deciban.loading.cells import DecimalMark
from deciban.loading.headers import key


def normalize_columns(columns: list[pl.Series]) -> list[pl.Series]:
    """`cells.tidied` for each column. Short text columns share one call, which is faster."""
    short = [c for c in columns if c.dtype == pl.String and 0 < c.len() <= cells.LONG]
    normalized = {}
    if short:
        joined, row_count = cells.tidied_text(pl.concat(short, rechunk=True)), short[0].len()
        for index, column in enumerate(short):
            normalized[column.name] = joined.slice(index * row_count, row_count).alias(column.name)
    return [normalized[c.name] if c.name in normalized else cells.tidied(c) for c in columns]


def typed(
    columns: list[pl.Series], stated_mark: DecimalMark, identifiers: Collection[str]
) -> tuple[list[pl.Series], DecimalMark]:
    """The typed columns, and the decimal mark that they use."""
    mark = stated_mark or cells.detect_decimal_mark(columns)
    is_identifier = [key(column.name) in identifiers for column in columns]
    return cells.infer_types(columns, mark, is_identifier), mark


def infer_schema(
    sample: pl.DataFrame, stated_mark: DecimalMark, identifiers: Collection[str]
) -> pl.Schema:
    """The numeric type of each text column that a plain parse reads correctly, else String."""
    texts = normalize_columns(sample.get_columns())
    inferred, _ = typed(texts, stated_mark, identifiers)
    schema = sample.schema
    for text, column in zip(texts, inferred, strict=True):
        # A later subject code such as 007 would lose its zeros.
        if column.dtype.is_numeric() and key(column.name) not in identifiers:
            for dtype in (column.dtype, pl.Float64()):
                if text.cast(pl.String).cast(dtype, strict=False).equals(column):
                    schema[column.name] = dtype
                    break
    return schema
