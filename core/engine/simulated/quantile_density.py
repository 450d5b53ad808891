"""A density from a sample, which integrates to 1 and adapts to skew, edges and several modes.

The normal deviate z of the sample's distribution function is interpolated between quantiles, the
knots, which gives φ(z)·dz/dx. The two tails beyond them are exponential.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from deciban.core.arrays import Array
from deciban.core.errors import ModelError

MIN_BIN_COUNT = 8  # draws in a tail, and between two knots
MIN_SAMPLE_SIZE = 4 * MIN_BIN_COUNT
SPLIT_CHI_SQUARE = 11.3  # the 99th percentile on 3 degrees of freedom
QUARTILES = np.linspace(0, 1, 5)


class RepeatedDrawsError(ModelError):
    """The draws at some parameter values are discrete, and so have no density."""


def choose_levels(sample: Array, part_count: int = 1) -> Array:
    """Quantile levels for the knots of a sorted ``sample``, or of ``part_count`` equal parts of it.

    A smooth density needs few. An interval whose draws do not follow the curve is halved.
    """
    size = len(sample)
    min_count = min(MIN_BIN_COUNT * part_count, size // 4)
    # Knots lie further apart in the tails, where draws are few.
    z = np.sinh(np.linspace(-2, 2, max(3, int(0.55 * size ** (1 / 3)))))
    ranks = np.unique(np.rint(ndtr(z * ndtri(min_count / size) / z[0]) * size).astype(np.intp))
    while (curve := _fit_curve(sample, ranks)) is not None:
        counts = np.diff(ranks)
        edges = ranks[:-1, None] + np.rint(counts[:, None] * QUARTILES).astype(np.intp)
        expected = size * np.diff(ndtr(curve(_get_quantiles(sample, edges))))
        chi_square = ((np.diff(edges) - expected) ** 2 / np.maximum(expected, 1e-9)).sum(axis=1)
        needs_split = (chi_square > SPLIT_CHI_SQUARE) & (counts >= 2 * min_count)
        refined = np.union1d(ranks, edges[needs_split, 2])
        if len(refined) == len(ranks) or not _are_distinct(_get_quantiles(sample, refined)):
            break
        ranks = refined
    levels: Array = ranks / size
    return levels


def estimate_log_density(sample: Array, levels: Array, points: Array) -> Array:
    """At ``points``, from a sorted ``sample`` with knots at these quantile ``levels``."""
    size = len(sample)
    ranks = np.unique(np.rint(levels * size).astype(np.intp).clip(1, size - 1))
    curve, knots = _fit_curve(sample, ranks), _get_quantiles(sample, ranks)
    if curve is None:
        if knots[0] < knots[-1] and len(np.unique(sample)) < size / 10:
            raise RepeatedDrawsError(
                "sample repeats its values, so they have no density. Add continuous noise, such "
                "as a uniform draw over one time step"
            )
        return np.full(len(points), -np.inf)
    inside = points.clip(knots[0], knots[-1])
    slope = np.maximum(curve(inside, 1), 1e-300)
    logs: Array = np.log(slope / np.sqrt(2 * np.pi)) - curve(inside) ** 2 / 2
    for excess, beyond in (
        (knots[0] - sample[: ranks[0]], knots[0] - points),
        (sample[ranks[-1] :] - knots[-1], points - knots[-1]),
    ):
        scale = excess.mean()
        logs = np.where(beyond > 0, np.log(len(excess) / size / scale) - beyond / scale, logs)
    return logs


def _fit_curve(sample: Array, ranks: Array) -> Any:
    """z as a function of x, or None if the knots coincide or overflow."""
    from scipy.interpolate import PchipInterpolator

    knots = _get_quantiles(sample, ranks)
    return PchipInterpolator(knots, ndtri(ranks / len(sample))) if _are_distinct(knots) else None


def _get_quantiles(sample: Array, ranks: Array) -> Array:
    quantiles: Array = (sample[ranks - 1] + sample[ranks]) / 2
    return quantiles


def _are_distinct(knots: Array) -> bool:
    return bool(len(knots) > 1 and np.isfinite(knots).all() and (np.diff(knots) > 0).all())
