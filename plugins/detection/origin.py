"""Whether a dataset contradicts the default origin: a criterion measured from the midpoint."""

from collections.abc import Collection

import polars as pl
from scipy.special import chdtrc, ndtri

from deciban.core.maths.discrimination import count_levels
from deciban.core.maths.normal import normal_density

from .task import BLOCK

MAX_NUMERIC_LEVELS = 8  # a numeric column with more values is binned into this many
REJECTION_P = 0.001
# A shift of the criterion alone leaves the false alarms half of the midpoint's excess χ².
MAX_EXCESS_RATIO = 0.25


def suggests_fixed_noise(
    table: pl.DataFrame, d_columns: Collection[str], criterion_columns: Collection[str]
) -> bool:
    """Whether the design or the responses indicate one noise mean for all levels of ``d``."""
    blocks = [name for name in BLOCK if name in table and name not in d_columns]
    strata = list(dict.fromkeys(["unit", *criterion_columns, *blocks]))
    levels = [name for name in d_columns if name not in strata]
    if count_levels(table, 1, levels, strata) < 2:
        return False
    if count_levels(table, 0, levels, strata) == 1:
        return True
    rates = _get_rate_deviates(table, strata, levels)
    noise, signal = rates.filter(stimulus=0), rates.filter(stimulus=1)
    pairs = noise.join(signal, [*strata, *levels], suffix="_signal")
    df = pairs.height - pairs.n_unique(strata)
    z, variance = pl.col("_z"), pl.col("_variance")
    noise_chi2 = _sum_heterogeneity(pairs, z, variance, strata)
    midpoint_chi2 = _sum_heterogeneity(
        pairs, z + pl.col("_z_signal"), variance + pl.col("_variance_signal"), strata
    )
    is_rejected = df > 0 and chdtrc(df, midpoint_chi2) < REJECTION_P
    return bool(is_rejected and noise_chi2 - df < MAX_EXCESS_RATIO * (midpoint_chi2 - df))


def _get_rate_deviates(table: pl.DataFrame, strata: list[str], levels: list[str]) -> pl.DataFrame:
    """``_z``, the normal deviate of the yes rate, and its ``_variance``, by stimulus and level."""
    for name in levels:
        if table[name].dtype.is_numeric() and table[name].n_unique() > MAX_NUMERIC_LEVELS:
            quantile = (pl.col(name).rank() / (pl.len() + 1)).over("unit")
            table = table.with_columns((quantile * MAX_NUMERIC_LEVELS).floor())
    count = pl.col("count")
    cells = table.group_by(*strata, *levels, "stimulus").agg(
        _total=count.sum() + 1, _yes=(count * pl.col("response")).sum() + 0.5
    )
    total = cells["_total"].to_numpy()
    rate = cells["_yes"].to_numpy() / total
    z = ndtri(rate)
    return cells.with_columns(_z=z, _variance=rate * (1 - rate) / (total * normal_density(z) ** 2))


def _sum_heterogeneity(
    table: pl.DataFrame, value: pl.Expr, variance: pl.Expr, strata: list[str]
) -> float:
    """χ² of the values about their precision-weighted mean in each stratum."""
    mean = ((value / variance).sum() / (1 / variance).sum()).over(strata)
    return float(table.select(((value - mean) ** 2 / variance).sum()).item())
