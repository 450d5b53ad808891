"""The columns of every result table. Frames here cover one dataset, and so do not name it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.rows import may_hold_nan, take
from deciban.core.spec import Candidate

USABLE = ("converged", "unbounded")
STATUSES = (*USABLE, "not_converged", "failed", "timed_out", "not_applicable")
SATURATED = "saturated"
Columns: TypeAlias = dict[str, Any]
"""Part of a table: arrays, and a Polars series for each column of text."""
_VECTOR: Any = pl.List(pl.Float64)

FITS = pl.Schema(
    {
        "unit": pl.String,
        "model": pl.String,
        "status": pl.String,
        "message": pl.String,
        "loglik": pl.Float64,
        "loglik_se": pl.Float64,  # Monte Carlo error, for a model that can only be simulated
        "n_params": pl.Int64,
        "n_obs": pl.Int64,
        "aic": pl.Float64,
        "aicc": pl.Float64,
        "bic": pl.Float64,
        "cv_loglik": pl.Float64,
        "remaining_gain": pl.Float64,
        "n_starts": pl.Int64,
        "n_starts_at_best": pl.Int64,
        "information_rank": pl.Int64,
        "evaluations": pl.Int64,
        "seconds": pl.Float64,
        "data_hash": pl.String,
        "seed": pl.Int64,
        "optimum": _VECTOR,  # in the engine's own coordinates
    }
)

ESTIMATES = pl.Schema(
    {
        "unit": pl.String,
        "model": pl.String,
        "parameter": pl.String,
        "level": pl.String,  # NULL where the parameter has a single value
        "value": pl.Float64,  # NULL if undetermined; infinite if it grows without limit
        "se": pl.Float64,
        "lower": pl.Float64,
        "upper": pl.Float64,
        "at_bound": pl.Boolean,
        "derived": pl.Boolean,
        "interval": pl.String,  # wald, profile or bootstrap
        "message": pl.String,
    }
)

TESTS = pl.Schema(
    {
        "unit": pl.String,  # NULL for the whole group
        "null_model": pl.String,
        "alt_model": pl.String,
        "statistic": pl.Float64,
        "df": pl.Int64,
        "method": pl.String,
        "p_value": pl.Float64,
        "log10_p": pl.Float64,
        "decibans": pl.Float64,
        "n_units": pl.Int64,
        "message": pl.String,
        "p_holm": pl.Float64,
        "favoured": pl.String,  # for models that are not nested, the better one if either is
        "p_se": pl.Float64,  # Monte Carlo error
        "n_replicates": pl.Int64,
        "n_failed_refits": pl.Int64,
        # The statistic's mean and variance under the null, from which group rows are made.
        "null_mean": pl.Float64,
        "null_variance": pl.Float64,
    }
)

RANKINGS = pl.Schema(
    {
        "model": pl.String,
        "rank": pl.Int64,  # by summed BIC; tied models share one; NULL if it could not be ranked
        "n_units": pl.Int64,
        "n_units_excluded": pl.Int64,
        "loglik": pl.Float64,
        "n_params": pl.Int64,
        "aic": pl.Float64,
        "aicc": pl.Float64,
        "bic": pl.Float64,
        "delta_bic": pl.Float64,
        "adequate": pl.Boolean,  # NULL if it could not be checked
        "aic_weight": pl.Float64,
        "aicc_weight": pl.Float64,
        "bic_weight": pl.Float64,
        "n_units_won": pl.Int64,
        "posterior": pl.Float64,
        "posterior_decibans": pl.Float64,
        "frequency": pl.Float64,
        "exceedance": pl.Float64,
        "protected_exceedance": pl.Float64,
        "cv_loglik": pl.Float64,
        "message": pl.String,
    }
)


def conform(frame: pl.DataFrame | Mapping[str, Any], schema: pl.Schema) -> pl.DataFrame:
    """Exactly the schema's columns, with NULL for those left out and for NaN. Scalars repeat."""
    if isinstance(frame, pl.DataFrame):
        given = frame.to_dict()
    else:
        given = {name: as_series(name, value, schema.get(name)) for name, value in frame.items()}
    height = next((n for n in map(len, given.values()) if n != 1), min(len(given), 1))
    if not height:
        return schema.to_frame()
    columns = []
    for name, kind in schema.items():
        column = given.get(name)
        if column is None:
            column = _null(name, kind)
        elif column.dtype != kind:
            column = column.cast(kind)
        if isinstance(frame, pl.DataFrame) and may_hold_nan(column):
            column = as_series(name, column.to_numpy())
        columns.append(column if len(column) == height else column.new_from_index(0, height))
    return pl.DataFrame(columns)


def as_series(name: str, value: Any, kind: Any = None) -> pl.Series:
    """With NULL for NaN."""
    if isinstance(value, np.ndarray):
        return pl.Series(name, value, nan_to_null=True)
    if value is None or np.isscalar(value):
        value = [value]
    column = (
        value.alias(name)
        if isinstance(value, pl.Series)
        else pl.Series(name, value, kind, strict=False)
    )
    return column.fill_nan(None) if may_hold_nan(column) else column


def stacked(parts: Sequence[Columns], order: Array) -> Columns:
    """The parts' columns end to end, then these rows of them."""
    columns: Columns = {}
    for name, first in parts[0].items():
        pieces: list[Any] = [part[name] for part in parts]
        if isinstance(first, pl.Series):
            columns[name] = take(pl.concat(pieces), order)
        else:
            columns[name] = np.concatenate(pieces)[order]
    return columns


@cache
def _null(name: str, kind: Any) -> pl.Series:
    return pl.Series(name, [None], kind)


@dataclass(frozen=True)
class Fitted:
    """One model's results for some units. It can be rebuilt from stored rows."""

    candidate: Candidate
    fits: pl.DataFrame
    estimates: pl.DataFrame

    @cached_property
    def _usable_rows(self) -> dict[str, int]:
        pairs = zip(self.fits["unit"].to_list(), self.fits["status"].to_list(), strict=True)
        return {unit: row for row, (unit, status) in enumerate(pairs) if status in USABLE}

    @property
    def any_usable(self) -> bool:
        return bool(self._usable_rows)

    def only(self, units: Sequence[str]) -> "Fitted":
        wanted = pl.col("unit").is_in(list(units))
        return Fitted(self.candidate, self.fits.filter(wanted), self.estimates.filter(wanted))

    def rows_of(self, units: Iterable[str]) -> Array:
        """Each unit's row in ``fits``, or −1 if it has no usable fit."""
        rows = self._usable_rows
        return np.array([rows.get(unit, -1) for unit in units], np.intp)

    def numbers(self, column: str, rows: Array, otherwise: float = np.nan) -> Array:
        """A column at rows from `rows_of`."""
        values = np.append(self.fits[column].to_numpy(), np.nan)[rows]
        return np.where(np.isnan(values), otherwise, values)
