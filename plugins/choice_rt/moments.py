"""Rough diffusion parameters from accuracy and response times, in the manner of EZ-diffusion.

EZ-diffusion takes the bound from the variance, which a few slow trials ruin. Here it comes from how
far the mean lies behind the leading edge.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deciban import Array, Values
from deciban.core.maths.units import total

STRAY_SHARES = (0, 0.01, 0.04, 0.12)
"""Each fast response is either a guess or a decision, so the likelihood has several peaks in t0."""
EDGE_SHARES = (*STRAY_SHARES, 0.015, 0.03, 0.05, 0.1)
"""All the shares that `rough_fits` can be asked for."""


class Rough(NamedTuple):
    """One value for each unit."""

    drift: Array
    bound: Array
    t0: Array
    decision_time: Array
    edge: Array
    """The fastest response that is not put down to guessing."""
    lapse: float


def fastest(x: Values) -> Array:
    return np.fmin.reduce(x.rt, axis=-1, keepdims=True)


def strongest(x: Values) -> Array:
    largest = np.abs(x.signed_strength).max(axis=-1, keepdims=True)
    return np.where(largest > 0, largest, 1)


def summaries(x: Values) -> dict[str, Array]:
    """The columns that `rough_fits` needs. Each has one value for each unit."""
    weight = x.count * np.isfinite(x.rt)
    n = total(weight)
    units = np.arange(n.shape[1])[:, np.newaxis]
    order = units, np.argsort(x.rt[0], axis=-1)
    shares = np.array([*EDGE_SHARES, 0.98]).reshape(-1, 1, 1, 1)
    places = (np.cumsum(weight[0][order], axis=-1) > shares * n).argmax(axis=-1, keepdims=True)
    quantiles = x.rt[0][order][units, places]
    slope = _log_odds_slope(x, weight)
    half = np.maximum(np.abs(slope * x.signed_strength) / 2, 1e-6)
    return {
        "n_answered": n,
        "leading_edges": quantiles[:-1],
        "trimmed_mean_rt": total(weight * np.fmin(x.rt, quantiles[-1])) / n,
        "log_odds_slope": slope,
        # Mean decision time is bound² × tanh(h)/4h, where 2h = drift × bound.
        "time_per_area": total(weight * np.tanh(half) / (4 * half)) / n,
    }


def rough_fits(x: Values, *stray_shares: float) -> Iterator[Rough]:
    """One estimate for each share of the fastest responses that is put down to guessing."""
    n, mean, slope, per_area = x.n_answered, x.trimmed_mean_rt, x.log_odds_slope, x.time_per_area
    for share in stray_shares:
        edge = x.leading_edges[EDGE_SHARES.index(share)]
        # About this far into the decision, in bound², the first of 1/share responses comes.
        onset = np.minimum(1 / (8 * np.log(np.minimum(n, 1 / max(share, 1e-9)) + 2)), per_area / 2)
        area = np.maximum(mean - edge, mean / 20) / (per_area - onset)
        t0 = np.maximum(edge - area * onset, edge / 4)
        decision_time = np.maximum(mean - t0, mean / 20)
        bound = np.sqrt(decision_time / per_area)
        yield Rough(slope / bound, bound, t0, decision_time, edge, 0.01 + share)


def _log_odds_slope(x: Values, weight: Array) -> Array:
    """drift × bound, by logistic regression of the response on the strength, kept finite."""
    scale = strongest(x)
    strength, side = x.signed_strength / scale, 2 * (x.response == 1) - 1
    weighted = weight * strength
    pull, ridge = total(weighted * side), 0.02
    half = np.zeros_like(scale)
    for _ in range(5):
        mean = np.tanh(half * strength)
        curvature = total(weighted * strength * (1 - mean * mean)) + ridge
        half = half + (pull - total(weighted * mean) - ridge * half) / curvature
    return np.asarray(2 * half / scale)
