"""Read the views for `deciban.open`, and warn of old or partial results."""

import polars as pl
from sqlalchemy import Connection, text

from deciban.python_warnings import warn_caller
from deciban.storage.catalogue import find_dataset
from deciban.storage.database import Database
from deciban.storage.freshness import get_freshness_warnings
from deciban.storage.queries import connected
from deciban.storage.reading import read_view, unknown_dataset

_LAST_RUN = text("SELECT MAX(run_id) FROM runs")


class ViewReader:
    """Views are read on demand, so the state is checked again with each."""

    def __init__(self, database: Database, dataset: str | None) -> None:
        self._database, self._dataset = database, dataset
        self._first_read_run: int | None = None
        self.warnings: list[str] = []
        with connected(database) as connection:
            if dataset is not None and find_dataset(connection, dataset) is None:
                raise unknown_dataset(connection, dataset)
            self._check_freshness(connection)

    def read(self, view: str) -> pl.DataFrame:
        with connected(self._database) as connection:
            self._check_freshness(connection)
            last_run = connection.scalar(_LAST_RUN)
            filters = {"dataset": self._dataset} if self._dataset else {}
            frame = read_view(connection, view, (), **filters)
        self._first_read_run = self._first_read_run or last_run
        if last_run != self._first_read_run:
            self._add_warning(
                f"the tables may disagree, because some were read after run {self._first_read_run} "
                f"and others after run {last_run}. Call deciban.open again"
            )
        order = ["dataset", "rank", "model"] if view == "rankings" else ["dataset"]
        return frame.sort(order, nulls_last=True, maintain_order=True)

    def _check_freshness(self, connection: Connection) -> None:
        for warning in get_freshness_warnings(connection, [self._dataset] if self._dataset else ()):
            self._add_warning(warning)

    def _add_warning(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            warn_caller(warning)
