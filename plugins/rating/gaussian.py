"""Normal evidence, cut into ratings by ordered criteria."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from deciban import Array, Criteria, Positive, Real, Values
from deciban.core.maths.categories import normal_categories, normal_category_slopes
from deciban.plugins.rating.roc import (
    RatingModel,
    get_mean_per_d,
    observed_roc,
    separation,
    shift_to_origin,
    spread,
)

D = Real(-1, 4)
CRITERIA = Criteria(-3, 4)
GREEN_SWETS = "Green & Swets (1966), Signal Detection Theory and Psychophysics"


def binormal_summaries(d: Array, sigma: Array | float) -> dict[str, Array]:
    variance = np.square(sigma)
    return {
        "auc": ndtr(d / np.sqrt(1 + variance)),
        "d_a": d * np.sqrt(2 / (1 + variance)),
        "divergence": (variance + 1 / variance - 2 + d**2 * (1 + 1 / variance)) / 2,
    }


class EqualVariance(RatingModel):
    """Evidence is N(0, 1) for noise and N(d, 1) for the signal, or N(±d/2, 1)."""

    name = "equal-variance"
    citation = GREEN_SWETS
    parameters = {"d": D, "criteria": CRITERIA}
    starts = 1  # The log-likelihood is concave (Pratt, 1981).

    def probabilities(self, p: Values, x: Values) -> Array:
        return normal_categories(p.criteria, p.d * get_mean_per_d(x))

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Mapping[str, Array]]:
        mean_per_d = get_mean_per_d(x)
        slopes = normal_category_slopes(p.criteria, p.d * mean_per_d)
        return slopes.mass, {"d": slopes.by_mean * mean_per_d, "criteria": slopes.by_criteria}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return shift_to_origin(separation(*observed_roc(x)), x)

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return binormal_summaries(p.d, 1.0)


class UnequalVariance(RatingModel):
    """Evidence is N(0, 1) for noise and N(d, sigma²) for the signal, or has the means ±d/2."""

    name = "unequal-variance"
    citation = GREEN_SWETS
    parameters = {"d": D, "sigma": Positive(0.4, 3), "criteria": CRITERIA}
    nests = {"equal-variance": lambda p, x: {"sigma": 1.0}}
    starts = 2

    def probabilities(self, p: Values, x: Values) -> Array:
        return normal_categories(p.criteria, *self._evidence(p, x))

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Mapping[str, Array]]:
        slopes = normal_category_slopes(p.criteria, *self._evidence(p, x))
        return slopes.mass, {
            "d": slopes.by_mean * get_mean_per_d(x),
            "sigma": slopes.by_sd * x.stimulus,
            "criteria": slopes.by_criteria,
        }

    def _evidence(self, p: Values, x: Values) -> tuple[Array, Array]:
        return p.d * get_mean_per_d(x), np.where(x.stimulus == 1, p.sigma, 1)

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        roc = observed_roc(x)
        sigma = spread(*roc)
        return {"sigma": sigma, **shift_to_origin(separation(*roc, sigma), x)}

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {**binormal_summaries(p.d, p.sigma), "zroc_slope": 1 / p.sigma}
