"""A dataset: a table whose columns are named after one task's roles."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

Table = pl.DataFrame | Mapping[str, Any]


class RowCounts(BaseModel):
    """Rows of the source that were read but are not fitted."""

    not_a_trial: int = 0
    no_response: int = 0
    excluded: int = 0
    filter_null: int = 0


class Dataset(BaseModel):
    """Columns that are not roles may be used in model specs and in ``by``.

    Optional columns ``_file`` and ``_row`` say where each row came from, for messages.
    """

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, extra="forbid")

    name: str = Field(min_length=1)
    task: str
    table: SkipValidation[Table | Callable[[], Table]] = Field(repr=False)
    """A Polars frame, a dict of columns, or a function that makes one when it is needed."""
    constants: Mapping[str, float | str] = {}
    """Roles that have one value throughout."""
    by: Sequence[str] | None = None
    """The columns that define a unit. By default the subject, else there is one unit."""
    description: str = ""
    citation: str = ""
    mapping: Mapping[str, str] = {}
    """For each role, the source column or expression that it was read from."""
    rows: RowCounts = RowCounts()
    notes: Sequence[str] = ()
    """Sentences on what was decided while the source was read, for the summary of a run."""

    def frame(self) -> pl.DataFrame:
        table = self.table() if callable(self.table) else self.table
        frame = table if isinstance(table, pl.DataFrame) else pl.DataFrame(table, strict=False)
        constants = [pl.lit(value).alias(role) for role, value in self.constants.items()]
        return frame.with_columns(constants) if constants else frame
