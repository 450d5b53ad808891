"""What a file reader is: bytes in, a table out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from deciban.core.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_ROWS = 50_000_000
MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about the file. A reader ignores what does not apply to it."""

    sheet: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    """The row of the column names, counted from 1. 0: there is none. None: detect it."""
    column_expressions: Sequence[str] = ()
    """The right-hand sides of ``--column``, for a file whose variables make several tables."""
    infer_schema: Callable[[pl.DataFrame], pl.Schema] = lambda sample: sample.schema
    """The types that the loader gives to a sample of text columns, for a faster typed parse."""
    add_note: Callable[[str], None] = lambda sentence: None
    """Report a decision, such as data left out. The file's name is added for you."""


class Reader:
    """One file format. Return instances from the ``deciban_readers`` hook."""

    name: str
    suffixes: Sequence[str]
    """Lower-case endings, such as ".csv". "*" takes the files that no other reader claims."""
    max_bytes: int = MAX_BYTES
    """Larger files are refused before `read`. A gzipped file counts at its unpacked size."""

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        """The table in ``data``, which is already gunzipped.

        Leave text as text: numbers, missing values and blank rows are recognised afterwards, in
        the same way for every format. An optional column ``_row`` holds the row numbers that the
        user sees. Raise `InputError` with the cause and remedy; the file's name is added for you.
        """
        raise NotImplementedError


def refuse_oversize(rows: int, columns: int) -> None:
    """Call this before building a table whose size is known."""
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"the table is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
            "Split it into several datasets, or give counts instead of single trials"
        )
