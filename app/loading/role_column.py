"""One role's values, with what a suggested option needs to refer to them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from deciban.core.task import Role
from deciban.loading.advice import format_options, refuse_cells


@dataclass(frozen=True)
class RoleColumn:
    table: pl.DataFrame
    """The table that holds the column under the role's name, beside the other roles."""
    name: str
    role: Role
    is_observed: bool
    header: str | None
    """The header whose values the role has unchanged. None after an expression or a map."""
    role_sql: Mapping[str, str]
    """Each mapped role as an expression of the file's own columns."""

    @property
    def values(self) -> pl.Series:
        return self.table[self.name]

    def refuse(self, bad: pl.Series, problem: str, **likely: Any) -> None:
        refuse_cells(self.table, self.values, bad, problem, **likely)

    def refuse_codes(
        self, bad: pl.Series, codes: Iterable[str], finding: str, alternative: str = ""
    ) -> None:
        """Refuse the ``bad`` rows, and suggest ``--missing`` for their ``codes``."""
        assert self.header
        # The role's name is shorter, but --missing prefers a header of that name.
        is_shadowed = any(
            name.lower().removeprefix("file_") == self.name and name not in (self.name, self.header)
            for name in self.table.columns
        )
        missing = {self.header if is_shadowed else self.name: ",".join(codes)}
        problem = f"{finding}. If it means no response, add {format_options(missing=missing)}"
        self.refuse(bad, f"{problem}. {alternative}" if alternative else problem, missing=missing)
