"""Refusals that suggest options, written so that they can be pasted into a shell."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from deciban.core.errors import InputError
from deciban.core.task import refuse_rows
from deciban.loading.headers import PLACE
from deciban.loading.source import Unstated

MAX_LISTED_LABELS = 8


def format_options(**options: str | Mapping[str, str]) -> str:
    """Return the flags for options in their TOML form, such as ``missing={"rt": "0"}``."""
    flags = []
    for option, value in options.items():
        texts = [value] if isinstance(value, str) else [f"{k}={v}" for k, v in value.items()]
        flags += [f"--{option.replace('_', '-')} {shlex.quote(text)}" for text in texts]
    return " ".join(flags)


def format_column_option(role: str, text: str = "") -> str:
    return format_options(column={role: text})


def format_label_counts(counts: Iterable[tuple[str | None, int]]) -> str:
    parts = [f"{'empty' if label is None else repr(label)} ({count:,})" for label, count in counts]
    hidden_count = len(parts) - MAX_LISTED_LABELS
    suffix = f" and {hidden_count:,} more" if hidden_count > 0 else ""
    return ", ".join(parts[:MAX_LISTED_LABELS]) + suffix


def count_labels(labels: pl.Series, weights: pl.Series | None = None) -> dict[str, int]:
    """Return the number of rows with each label, or their total weight, largest first."""
    frame = pl.DataFrame({"label": labels.cast(pl.String)})
    frame = frame.with_columns(count=1 if weights is None else weights).drop_nulls()
    totals = frame.group_by("label").agg(pl.col("count").sum().cast(pl.Int64))
    return dict(totals.sort("count", "label", descending=[True, False]).iter_rows())


def refuse_cells(
    table: pl.DataFrame, column: pl.Series, bad: pl.Series, problem: str, /, **likely: Any
) -> None:
    """``likely`` holds options that the data support. `deciban init` applies them."""
    if bad.any():
        try:
            refuse_rows(
                table.select(*PLACE, column, _bad=bad), pl.col("_bad"), column.name, problem
            )
        except InputError as error:
            raise Unstated(str(error), likely) from None
