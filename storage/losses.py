"""Find the units and trials that one version of a dataset has lost against an earlier one."""

import json
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection, select

from deciban.core.rows import joined_labels
from deciban.core.trials import SINGLE_UNIT
from deciban.storage.tables import data_versions


@dataclass(frozen=True)
class DataLoss:
    lost_units: list[str]
    shortened_units: list[str]
    """The units that remain, with fewer trials."""
    n_trials_lost: int
    """Summed over both kinds of unit, so that a gain elsewhere does not offset it."""
    n_units_before: int
    n_trials_before: int


def find_data_loss(
    connection: Connection, old_version_id: int | None, new_version_id: int | None
) -> DataLoss | None:
    """A version of None stands for a dataset that is not stored, or is retired."""
    if old_version_id is None or old_version_id == new_version_id:
        return None
    old = connection.execute(select(data_versions).filter_by(version_id=old_version_id)).one()
    new = connection.execute(select(data_versions).filter_by(version_id=new_version_id)).first()
    old_counts = _count_trials(old.parquet, old.unit_columns)
    new_counts = _count_trials(new.parquet, new.unit_columns) if new else old_counts.clear()
    lost_units: list[str] = []
    shortened_units: list[str] = []
    # A task may derive its trials from the rows, so the totals are compared as well.
    trial_loss = old.n_obs - (new.n_obs if new else 0)
    if new is None or new.unit_columns == old.unit_columns:
        counts = old_counts.join(new_counts, "unit", "left", suffix="_new", maintain_order="left")
        remaining = pl.col("count_new").fill_null(0)
        reduced = counts.filter(remaining < pl.col("count"))
        lost_units = reduced.filter(remaining == 0)["unit"].to_list()
        shortened_units = reduced.filter(remaining > 0)["unit"].to_list()
        unit_loss = reduced.select((pl.col("count") - remaining).sum()).item()
        trial_loss = max(trial_loss, round(unit_loss))
    if trial_loss <= 0:
        return None
    return DataLoss(lost_units, shortened_units, trial_loss, old.n_units, old.n_obs)


def _count_trials(parquet: bytes, unit_columns: str) -> pl.DataFrame:
    table, names = pl.read_parquet(parquet), json.loads(unit_columns)
    unit = joined_labels([table[name] for name in names]) if names else pl.lit(SINGLE_UNIT)
    count = pl.col("count") if "count" in table else pl.lit(1)
    rows = table.with_columns(unit=unit, count=count.cast(pl.Float64))
    return rows.group_by("unit", maintain_order=True).agg(pl.col("count").sum())
