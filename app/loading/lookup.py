"""Columns summarised from a second file."""

from collections.abc import Sequence

import polars as pl

from deciban.core.errors import InputError
from deciban.core.reader import Reader
from deciban.core.rows import as_labels
from deciban.loading import sql
from deciban.loading.headers import find, key, require
from deciban.loading.reading import read_files
from deciban.loading.source import Lookup, Source


def with_lookup(table: pl.DataFrame, lookup: Lookup, readers: Sequence[Reader]) -> pl.DataFrame:
    other = read_files(Source(file=lookup.file), readers, {key(n): "" for n in lookup.on}).table
    if lookup.where:
        other = other.filter(sql.condition(lookup.where, other, "lookup.where"))
    for name in lookup.column:
        if clash := find(name, table.columns):
            raise InputError(f"lookup would make a second column '{clash}'. Use another name")

    def keys(frame: pl.DataFrame, wanted_by: str) -> list[pl.Series]:
        headers = [require(name, frame.columns, wanted_by) for name in lookup.on]
        return [as_labels(frame[h]).alias(f"_key{i}") for i, h in enumerate(headers)]

    ours, theirs = keys(table, "lookup.on"), keys(other, f"lookup.on in {lookup.file}")
    on = [column.name for column in ours]
    summary = pl.DataFrame(theirs).with_columns(
        sql.parse(text, other.columns, f"lookup.column {name}").evaluate(other, theirs).alias(name)
        for name, text in lookup.column.items()
    )
    summary = summary.drop_nulls(on).unique(maintain_order=True)
    if summary.select(on).is_duplicated().any():
        raise InputError(
            f"{lookup.file} gives several values for one {', '.join(lookup.on)}. "
            "Summarise them in lookup.column, as in AVG(x) or STDDEV(x)"
        )
    return table.with_columns(ours).join(summary, on, "left", maintain_order="left").drop(on)
