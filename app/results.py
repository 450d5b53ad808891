"""What `fit`, `compare` and `open` return."""

from collections.abc import Callable, Sequence
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import polars as pl

from deciban.core.results import Fitted
from deciban.core.trials import Trials

if TYPE_CHECKING:
    from deciban.storage.database import Database

SHOWN_DATASETS = 20


class Results:
    """Frames with the columns of the SQL views: pandas if pandas went in, otherwise Polars."""

    def __init__(
        self,
        read: Callable[[str], pl.DataFrame],
        *,
        pandas: bool = False,
        trials: Trials | None = None,
        fitted: Sequence[Fitted] = (),
        database: "Database | None" = None,
        warnings: Sequence[str] = (),
    ) -> None:
        self._read, self._pandas = read, pandas
        self._frames: dict[str, pl.DataFrame] = {}
        self.trials, self.fitted = trials, fitted
        """The data and each model's fits, where the results are not in a database."""
        self.database = database
        self.warnings = warnings
        """Why stored results are old or partial. It can grow when a table is first read."""

    def polars(self, view: str) -> pl.DataFrame:
        """One of the four tables as a Polars frame, whatever went in."""
        if view not in self._frames:
            self._frames[view] = self._read(view)
        return self._frames[view]

    @cached_property
    def fits(self) -> Any:
        """A row for each unit and model."""
        return self._native("fits")

    @cached_property
    def estimates(self) -> Any:
        """A row for each parameter and derived quantity of each fit."""
        return self._native("estimates")

    @cached_property
    def lr_tests(self) -> Any:
        """Comparisons and adequacy checks. A null ``unit`` stands for the whole group."""
        return self._native("lr_tests")

    @cached_property
    def rankings(self) -> Any:
        """A row for each model, best first."""
        return self._native("rankings")

    def __repr__(self) -> str:
        from rich.console import Console

        from deciban.display import print_dataset
        from deciban.serialising import printable

        console = Console(width=100, color_system=None, force_jupyter=False)
        shown, rest = self._shown()
        with console.capture() as captured:
            for name, rankings, fits in shown:
                print_dataset(console, name, rankings, fits, pl.DataFrame(), task=fits["task"][0])
        warnings = "".join(f"Warning: {printable(warning)}\n" for warning in self.warnings)
        return (warnings + captured.get() + rest).rstrip()

    def _repr_html_(self) -> str:
        from deciban import tables
        from deciban.core.stats.ranking import verdict
        from deciban.serialising import printable

        shown, rest = self._shown()
        parts = [f"<p><b>Warning:</b> {escape(printable(text))}</p>" for text in self.warnings]
        for name, rankings, fits in shown:
            parts += [f"<h4>{escape(name)}</h4>", _html(tables.ranking(rankings))]
            parts += [f"<p>{escape(verdict(rankings))}</p>", _html(tables.troubles(fits))]
        return f"<div>{''.join(parts)}{escape(rest)}</div>"

    def _shown(self) -> tuple[list[tuple[str, pl.DataFrame, pl.DataFrame]], str]:
        rankings = self.polars("rankings")
        names = rankings["dataset"].unique(maintain_order=True)
        shown = [
            (name, rankings.filter(dataset=name), self.polars("fits").filter(dataset=name))
            for name in names[:SHOWN_DATASETS]
        ]
        if len(names) > SHOWN_DATASETS:
            return shown, f"… and {len(names) - SHOWN_DATASETS:,} more datasets."
        return shown, "" if shown else "No ranked results."

    def _native(self, view: str) -> Any:
        frame = self.polars(view)
        if not self._pandas:
            return frame
        import narwhals

        # By way of NumPy, since Polars' own conversion needs PyArrow.
        columns = {column.name: column.to_numpy() for column in frame}
        return narwhals.from_dict(columns, backend="pandas").to_native()


def _html(table: Any) -> str:
    if not table.rows:
        return ""
    lines = ["".join(f"<th>{escape(column.header)}</th>" for column in table.columns)]
    for row in table.rows:
        lines.append("".join(f"<td>{escape(column.text(row))}</td>" for column in table.columns))
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
