"""Tail probabilities as natural logarithms, which stay finite where the probability underflows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, log_ndtr

from deciban.core.arrays import Array
from deciban.core.maths.poisson import compute_log_upper_gamma

TINY = 1e-280


def log_chi2_sf(statistic: ArrayLike, df: ArrayLike) -> Array:
    """ln P(χ² ≥ statistic). With no degrees of freedom, all the mass is at 0."""
    x, a = np.broadcast_arrays(np.maximum(statistic, 0) / 2, np.asarray(df, float) / 2)
    with np.errstate(all="ignore"):
        return np.where(x == 0, 0.0, np.where(a == 0, -np.inf, compute_log_upper_gamma(a, x)))


def log_f_sf(ratio: float, df_above: float, df_below: float) -> float:
    """ln P(F ≥ ratio)."""
    a, b = df_below / 2, df_above / 2
    x = df_below / (df_below + df_above * max(ratio, 0))
    tail = betainc(a, b, x)
    if tail >= TINY:
        return float(np.log(tail))
    fraction = 1.0  # DLMF 8.17.22
    for m in range(40, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        odd = (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1))
        fraction = 1 - odd / fraction
    return float(a * np.log(x) + b * np.log1p(-x) - np.log(a * fraction) - betaln(a, b))


def log_two_sided(z: ArrayLike) -> Array:
    logs: Array = np.log(2) + log_ndtr(-np.abs(z))
    return logs


def p_columns(log_p: Array) -> dict[str, Array]:
    log_p = np.minimum(log_p, 0) + 0.0
    return {"p_value": np.exp(log_p), "log10_p": log_p / np.log(10)}


def make_exact_p_columns(p_value: Array) -> dict[str, Array]:
    """For a ratio of counts, which exp(log(p)) would move off the significance level."""
    return {"p_value": p_value, "log10_p": np.log10(p_value)}


def decibans(statistic: ArrayLike) -> Array:
    """10·log10 of the likelihood ratio whose doubled logarithm is the statistic."""
    return np.asarray(np.multiply(statistic, 5 / np.log(10)))
