"""The direction that each unit's responses suggest, and whether the other one needs trying."""

import numpy as np
import polars as pl

from deciban import Array

MIN_ROWS_TO_POOL = 50_000
CLEAR_FALL_Z = 3
CLEAR_TREND_Z = 5
MAX_OPPOSITE_RATIO = 1 / 3  # of the best opposite step's z to the trend's z


def estimate_direction(table: pl.DataFrame) -> list[pl.Series]:
    """The columns ``slope_sign`` and ``is_direction_uncertain``, constant within a unit.

    ``slope_sign`` is the sign of the covariance of intensity and response, except that
    forced-choice accuracy is taken to rise unless it clearly falls. Skipping the opposite
    direction saves time where it cannot win: no step that way fits better than a constant, or the
    trend is overwhelming beside the best such step.
    """
    cells = table["unit", "intensity", "count"].hstack([table["response"] * table["count"]])
    if table.height > MIN_ROWS_TO_POOL:
        cells = cells.group_by("unit", "intensity").sum()
    unit, intensity, count, yes = (column.to_numpy() for column in cells)
    order = np.lexsort((intensity, unit))
    unit, intensity, count, yes = unit[order], intensity[order], count[order], yes[order]

    trial_count = np.maximum(np.bincount(unit, count), 1)
    rate = np.bincount(unit, yes) / trial_count
    centred = intensity - (np.bincount(unit, count * intensity) / trial_count)[unit]
    trend_z = _divide(
        np.bincount(unit, centred * (yes - count * rate[unit])),
        np.sqrt(np.bincount(unit, count * centred**2) * rate * (1 - rate)),
    )
    # The small margin keeps rounding from deciding a tie.
    margin = CLEAR_FALL_Z if "alternatives" in table else 1e-6
    slope_sign = np.where(trend_z < -margin, -1.0, 1.0)

    # A step after each intensity: the two-sample z of the trials above it against the rest.
    count_below, yes_below = _accumulate(count, unit), _accumulate(yes, unit)
    variance = count_below * (1 - count_below / trial_count[unit]) * (rate * (1 - rate))[unit]
    step_z = _divide(count_below * rate[unit] - yes_below, np.sqrt(variance))
    is_step = np.diff(intensity, append=np.inf) != 0
    opposite_z = np.zeros(len(rate))
    np.maximum.at(opposite_z, unit, np.where(is_step, -slope_sign[unit] * step_z, 0))

    trend_z *= slope_sign
    is_overwhelming = (trend_z > CLEAR_TREND_Z) & (opposite_z < MAX_OPPOSITE_RATIO * trend_z)
    is_uncertain = (opposite_z > 1e-9) & ~is_overwhelming
    columns = {"slope_sign": slope_sign, "is_direction_uncertain": is_uncertain.astype(np.float64)}
    return [pl.Series(name, values)[table["unit"]] for name, values in columns.items()]


def _accumulate(counts: Array, unit: Array) -> Array:
    """Running totals within each unit, for rows that are sorted by unit."""
    totals = np.bincount(unit, counts)
    return np.asarray(counts.cumsum() - (totals.cumsum() - totals)[unit])


def _divide(numerator: Array, denominator: Array) -> Array:
    """0 where the denominator is 0."""
    quotient: Array = numerator / np.where(denominator > 0, denominator, np.inf)
    return quotient
