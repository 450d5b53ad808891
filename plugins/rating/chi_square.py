"""Evidence that is an energy: central χ² for noise, and non-central χ² for the signal."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, chndtr, ndtr, ndtri

from deciban import Array, Bounded, Quantity, Values
from deciban.core.maths.normal import normal_bins
from deciban.plugins.rating.gaussian import CRITERIA, D
from deciban.plugins.rating.roc import (
    RatingModel,
    get_origin,
    observed_roc,
    separation,
    shift_to_origin,
)

LEAST_SKEW = 0.02  # 20,000 degrees of freedom; beyond, the series are slow and the law is linear
MOST_SHIFT = 300  # SDs, by which the signal has long left every criterion behind


def signal_deviates(criteria: Array, d: Array, skew: Array) -> Array:
    """z of the signal's share below each criterion, where noise has the share Φ(criterion)."""
    side = np.where(d < 0, -1, 1)
    exact = np.maximum(skew, LEAST_SKEW)
    freedom = 8 / exact**2
    energy = chdtri(freedom, ndtr(-side * criteria))
    non_centrality = np.minimum(np.abs(d), MOST_SHIFT) * np.sqrt(2 * freedom)
    z = side * ndtri(chndtr(energy, freedom, non_centrality))
    normal = criteria - d
    blended = np.where(np.isfinite(z), normal + (z - normal) * (skew / exact), z)
    return np.maximum.accumulate(np.where(skew > 0, blended, normal), axis=0)


class ChiSquare(RatingModel):
    """Noise is central χ² and the signal non-central χ², as for an energy detector.

    With ν degrees of freedom and non-centrality λ, ``skew`` = √(8/ν) and ``d`` = λ/√(2ν), the
    distance between the means in noise SDs. At no skew this is the equal-variance model.
    """

    name = "chi-square"
    citation = "Laming (1986), Sensory Analysis, pp. 256-259"
    parameters = {"d": D, "skew": Bounded(0, np.sqrt(8)), "criteria": CRITERIA}
    nests = {"equal-variance": lambda p, x: {"skew": 0.0}}
    starts = 2

    def probabilities(self, p: Values, x: Values) -> Array:
        noise = p.criteria + p.d * get_origin(x)
        signal = signal_deviates(noise, p.d, p.skew)
        return normal_bins(np.where(x.stimulus == 1, signal, noise))

    def guess(self, x: Values) -> list[Mapping[str, ArrayLike]]:
        """Near chance there is a peak for each sign of ``d``."""
        line = separation(*observed_roc(x), 1.3)
        d = line["d"] * (1 + np.abs(line["d"]) / 6)
        other = np.where(np.abs(d) < 0.3, -d, d)
        starts = {0.7: {**line, "d": d}, 2.5: {**line, "d": other}}
        return [{**shift_to_origin(start, x), "skew": skew} for skew, start in starts.items()]

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        why = "there is no skew, so the evidence is normal"
        skew = np.where(p.skew > 0, p.skew, np.nan)
        # The area is the mean, over noise, of the share of signals above it.
        nodes, weights = (a.reshape(-1, 1, 1, 1) for a in np.polynomial.hermite_e.hermegauss(20))
        above = ndtr(-signal_deviates(nodes, p.d, p.skew))
        return {
            "auc": (weights * above).sum(axis=0) / weights.sum(),
            "degrees_of_freedom": Quantity(8 / skew**2, denominator=p.skew, why_missing=why),
        }
