"""Read the rows and columns of a view that an export holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection, text

from deciban.core.errors import InputError
from deciban.core.spec import suggestion
from deciban.storage.queries import dataset_row
from deciban.storage.reading import TYPES, read_view

SORT_COLUMNS = {
    "rankings": ["dataset", "rank", "model"],
    "fits": ["dataset", "unit", "model"],
    "estimates": ["dataset", "unit", "model"],
    "lr_tests": ["dataset", "unit", "null_model", "alt_model"],
    "runs": ["run_id"],
}
PRINTED_COLUMNS = {
    "rankings": "dataset model rank n_units n_params loglik aic bic delta_bic bic_weight adequate",
    "fits": "dataset unit model status n_params n_obs loglik aic bic",
    "estimates": "dataset unit model parameter level value se lower upper",
    "lr_tests": "dataset unit null_model alt_model statistic df method p_value",
    "runs": "run_id started_at finished_at status n_fitted n_reused n_failed",
}
"""The columns that fit a page, for LaTeX and Markdown."""

VIEWS = tuple(SORT_COLUMNS)


@dataclass(frozen=True)
class Selection:
    view: str
    columns: list[str]
    datasets: list[str]
    """Empty for all datasets."""
    file_format: str

    @classmethod
    def from_options(
        cls,
        connection: Connection,
        view: str,
        columns: Sequence[str],
        datasets: Sequence[str],
        file_format: str,
    ) -> "Selection":
        """Validate the names and fill in the default columns, without reading any result."""
        if view not in VIEWS:
            raise InputError(f"there is no view '{view}' to export. {suggestion(view, VIEWS)}")
        names = [dataset_row(connection, name)["dataset"] for name in dict.fromkeys(datasets)]
        available = get_view_columns(connection, view)
        for name in columns:
            if name not in available:
                raise InputError(f"{view} has no column '{name}'. {suggestion(name, available)}")
        default = PRINTED_COLUMNS[view].split() if file_format in ("tex", "md") else available
        return cls(view, list(dict.fromkeys(columns)) or default, names, file_format)

    def read_frame(self, connection: Connection) -> pl.DataFrame:
        view = self.view
        filters = [{"dataset": name} for name in self.datasets if view != "runs"] or [{}]
        frame = pl.concat(read_view(connection, view, (), **equal) for equal in filters)
        frame = frame.sort(SORT_COLUMNS[view], nulls_last=view == "rankings", maintain_order=True)
        frame = frame.select(self.columns)
        if self.file_format == "parquet":
            return frame
        lists = [name for name in frame.columns if TYPES[view][name] == pl.List]
        return frame.with_columns(pl.col(lists).cast(pl.List(pl.String)).list.join(" "))


def get_view_columns(connection: Connection, view: str) -> list[str]:
    with connection.execute(text(f"SELECT * FROM {view} WHERE 1 = 0")) as result:
        return list(result.keys())
