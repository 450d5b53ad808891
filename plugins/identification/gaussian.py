"""Models in which normal noise blurs the stimulus, and criteria turn it into a response."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from deciban import Array, Criteria, LogChoiceModel, NonNegative, Positive, Real, Values
from deciban.core.maths.categories import normal_category_slopes
from deciban.core.maths.normal import log_normal_bins, normal_bins
from deciban.plugins.identification.ladder import (
    BY_SET,
    IdentificationModel,
    distances,
    per_trial,
    rungs,
    shown,
    spacing,
)

Limits = Mapping[str, tuple[ArrayLike, ArrayLike]]
TORGERSON = "Torgerson (1958), Theory and Methods of Scaling"
FARTHEST_START = 25  # SDs; a start must give the grossest error a probability above 0


def midpoints(x: Values) -> Array:
    halfway: Array = (x.outcomes[:-1] + x.outcomes[1:]) / 2
    return halfway


def closed(criteria: Array, x: Values) -> Array:
    """The criteria, with no room above the top of a shorter ladder."""
    return np.where(rungs(x)[1:], criteria, np.inf)


def rough_sigma(x: Values) -> Array:
    errors = distances(x)
    grossest = (errors * (x.counts > 0)).max(axis=0).max(axis=-1, keepdims=True)
    least = np.maximum(grossest / FARTHEST_START, per_trial(spacing(x), x) / 5)
    sigma: Array = np.maximum(np.sqrt(per_trial(errors**2, x)), least)
    return sigma


def sigma_limits(x: Values) -> Limits:
    sigma = rough_sigma(x)
    return {"sigma": (sigma / 3, sigma * 3)}


class NormalNoiseModel(IdentificationModel, LogChoiceModel):
    """A response's probability is the normal mass between its two criteria."""

    @abstractmethod
    def get_deviates(self, p: Values, x: Values) -> Array:
        """The criteria, in SDs from the stimulus's mean."""

    def probabilities(self, p: Values, x: Values) -> Array:
        return normal_bins(self.get_deviates(p, x))

    def log_probabilities(self, p: Values, x: Values) -> Array:
        return log_normal_bins(self.get_deviates(p, x))


class Midpoint(NormalNoiseModel):
    """Normal noise about the stimulus values, with criteria halfway between them."""

    name = "midpoint"
    citation = "Laming (2010), Entropy 12, 720, section 5.4"
    parameters = {"sigma": Positive(0.1, 10)}
    starts = 1  # The log-likelihood is concave in 1/sigma.

    def get_deviates(self, p: Values, x: Values) -> Array:
        return np.asarray((midpoints(x) - x.stimulus) / p.sigma)

    def limits(self, x: Values) -> Limits:
        return sigma_limits(x)

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"sigma": rough_sigma(x)}


class Ordinal(NormalNoiseModel):
    """Like midpoint, but the noise grows with the spacing: resolution is tied to the ladder."""

    name = "ordinal"
    citation = Midpoint.citation
    parameters = {"sensory_variance": NonNegative(10), "ordinal_variance": NonNegative(3)}
    nests = {"midpoint": lambda p, x: {"sensory_variance": p.sigma**2, "ordinal_variance": 0.0}}

    def get_deviates(self, p: Values, x: Values) -> Array:
        variance = p.sensory_variance + p.ordinal_variance * x.ladder_spacing**2
        return np.asarray((midpoints(x) - x.stimulus) / np.sqrt(variance))

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"ladder_spacing": spacing(x)}

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        gaps = spacing(x)
        even = np.ptp(gaps, axis=-1, keepdims=True) <= 1e-6 * gaps
        return {**super().declines(x), "needs two different spacings of the stimuli": even}

    def limits(self, x: Values) -> Limits:
        return {name: (0, 6 * value) for name, value in self.guess(x).items()}

    def guess(self, x: Values) -> Mapping[str, Array]:
        half = rough_sigma(x) ** 2 / 2
        squared_spacing = per_trial(x.ladder_spacing**2, x)
        return {"sensory_variance": half, "ordinal_variance": half / squared_spacing}


class Thurstone(NormalNoiseModel):
    """Normal noise about the stimulus values, with free ordered criteria (class 1C)."""

    name = "thurstone"
    citation = TORGERSON
    parameters = {"sigma": Positive(0.1, 10), "criteria": Criteria(-10, 10, by=BY_SET)}
    nests = {"midpoint": lambda p, x: {"criteria": midpoints(x)}}
    starts = 1  # The log-likelihood is concave in 1/sigma and criteria/sigma (Pratt, 1981).

    def get_deviates(self, p: Values, x: Values) -> Array:
        return np.asarray((closed(p.criteria, x) - x.stimulus) / p.sigma)

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Mapping[str, Array]]:
        slopes = normal_category_slopes(closed(p.criteria, x), x.stimulus, p.sigma)
        return slopes.mass, {"sigma": slopes.by_sd, "criteria": slopes.by_criteria}

    def limits(self, x: Values) -> Limits:
        return {**sigma_limits(x), "criteria": (x.stimulus, x.stimulus)}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"sigma": rough_sigma(x), "criteria": midpoints(x)}


def _in_sigmas(sigma: Array, criteria: Array, x: Values) -> dict[str, Array]:
    """The stimulus values and the criteria, from the foot of the ladder."""
    foot = x.outcomes[0]
    means = np.where(rungs(x), x.outcomes - foot, 0)
    return {"means": means / sigma, "criteria": (criteria - foot) / sigma}


def _from_independence(p: Values, x: Values) -> dict[str, ArrayLike]:
    below = np.cumsum(p.shares * rungs(x), axis=0)
    return {"means": 0.0, "criteria": ndtri(below[:-1] / below[-1])}


class ThurstoneFree(IdentificationModel):
    """Unit normal noise about a free mean for each stimulus, with free ordered criteria.

    It has no log probabilities: probing its many diverging means would take ten times as long.
    """

    name = "thurstone-free"
    citation = TORGERSON
    parameters = {
        "means": Real(-2, 15, size="outcomes", first=0, by=BY_SET),
        "criteria": Criteria(-2, 15, by=BY_SET),
    }
    nests = {
        "thurstone": lambda p, x: _in_sigmas(p.sigma, p.criteria, x),
        "independence": _from_independence,
    }
    starts = 1  # The log-likelihood is concave (Pratt, 1981).

    def probabilities(self, p: Values, x: Values) -> Array:
        return normal_bins(closed(p.criteria, x) - (p.means * shown(x)).sum(axis=0))

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Mapping[str, Array]]:
        here = shown(x)
        slopes = normal_category_slopes(closed(p.criteria, x), (p.means * here).sum(axis=0))
        by_means = here[:, np.newaxis] * slopes.by_mean
        return slopes.mass, {"means": by_means, "criteria": slopes.by_criteria}

    def limits(self, x: Values) -> Limits:
        top = np.ptp(x.stimulus, axis=-1, keepdims=True) / rough_sigma(x) + 2
        return {"means": (-2, top), "criteria": (-2, top)}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return _in_sigmas(rough_sigma(x), midpoints(x), x)
