"""What several readers share: building a table, choosing one, and importing a library."""

import importlib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from deciban import InputError, ReadOptions, refuse_oversize

SEQUENCE_COLUMN = "sequence_id"
"""Numbers the runs of trials that were joined into one table. They may be different people."""


def make_text_table(numbered_rows: Sequence[tuple[int, Mapping[str, str | None]]]) -> pl.DataFrame:
    """A column for each key of any row, and the rows' numbers as ``_row``."""
    names = dict.fromkeys(name for _, row in numbered_rows for name in row)
    refuse_oversize(len(numbered_rows), len(names))
    columns = {name: [row.get(name) for _, row in numbered_rows] for name in names}
    table = pl.DataFrame(columns, dict.fromkeys(names, pl.String))
    return table.with_columns(_row=pl.Series([number for number, _ in numbered_rows]))


def is_requested(name: str, options: ReadOptions) -> bool:
    """Whether ``--column`` uses the variable ``name``, or its matrix column ``name_N``."""
    pattern = re.compile(rf"(?<![\w.']){re.escape(name)}(?:_\d+)?(?![\w.'])", re.IGNORECASE)
    return any(pattern.search(expression) for expression in options.column_expressions)


def format_names(names: Collection[str], limit: int = 12) -> str:
    shown = ", ".join(list(names)[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def make_unpacked_size_error(max_bytes: int, remedy: str) -> InputError:
    return InputError(f"it unpacks beyond the limit of {max_bytes / 2**20:,.0f} MiB. {remedy}")


def import_library(name: str, format_name: str) -> Any:
    """The optional library ``name``, or an `InputError` that says how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"reading {format_name} needs the library {name}. Install it: pip install {name}"
        ) from None
