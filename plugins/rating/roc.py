"""The observed ROC curve, and what all rating models share."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import ndtri

from deciban import Array, ChoiceModel, Quantity, Values
from deciban.core.maths.discrimination import count_levels, make_discrimination_error
from deciban.core.maths.information import divergence
from deciban.core.maths.normal import normal_density

EMPTY_CELL = 0.2  # trials lent to each cell for a starting value, never for the likelihood


class Deviates(NamedTuple):
    """For one stimulus, z of the share of ratings below each criterion, and its variance."""

    z: Array
    variance: Array


def rating_counts(x: Values, stimulus: int) -> Array:
    counts: Array = (x.counts * (x.stimulus == stimulus)).sum(axis=-1, keepdims=True)
    return counts + EMPTY_CELL


def deviates(counts: Array) -> Deviates:
    total = counts.sum(axis=0)
    below = np.cumsum(counts[:-1], axis=0) / total
    z = ndtri(below)
    return Deviates(z, below * (1 - below) / (total * normal_density(z) ** 2))


def observed_roc(x: Values) -> tuple[Deviates, Deviates]:
    """The z-ROC points: noise, then signal."""
    return deviates(rating_counts(x, 0)), deviates(rating_counts(x, 1))


def get_origin(x: Values) -> Array | float:
    """The distance from the noise mean to the origin of the criteria, in units of ``d``."""
    return x.discrimination / 2 if "discrimination" in x else 0.0


def get_mean_per_d(x: Values) -> Array:
    """The stimulus's mean in units of ``d``: 0 and 1, or ±½ in a discrimination task."""
    return x.stimulus - x.discrimination / 2 if "discrimination" in x else x.stimulus


def shift_to_origin(start: Mapping[str, Array], x: Values) -> dict[str, Array]:
    """A start whose criteria are measured from the noise mean, in the task's coordinates."""
    return {**start, "criteria": start["criteria"] - start["d"] * get_origin(x)}


def separation(noise: Deviates, signal: Deviates, sigma: ArrayLike = 1.0) -> dict[str, Array]:
    """``d``, and ``criteria`` from the noise mean, by the line z_noise = d + sigma·z_signal."""
    scaled, scaled_variance = sigma * signal.z, np.square(sigma) * signal.variance
    weight = 1 / (noise.variance + scaled_variance)
    d = (weight * (noise.z - scaled)).sum(axis=0) / weight.sum(axis=0)
    # Both stimuli say where each criterion lies. One share for all of them keeps their order.
    share = (weight * weight * noise.variance).sum(axis=0) / weight.sum(axis=0)
    rough = noise.z + share * (d + scaled - noise.z)
    best = noise.z + weight * noise.variance * (d + scaled - noise.z)
    ordered = (np.diff(best, axis=0) > np.diff(rough, axis=0) / 3).all(axis=0)
    return {"d": d, "criteria": np.where(ordered, best, rough)}


def spread(noise: Deviates, signal: Deviates) -> Array:
    """``sigma``: the ratio of the weighted spreads of the two sets of deviates."""
    weight = 1 / (noise.variance + signal.variance)

    def scatter(z: Array) -> Array:
        centre = (weight * z).sum(axis=0) / weight.sum(axis=0)
        squares: Array = (weight * (z - centre) ** 2).sum(axis=0)
        return squares + 1e-9  # A single point says nothing, and gives 1.

    return np.sqrt(scatter(noise.z) / scatter(signal.z))


class RatingModel(ChoiceModel):
    """The base of the built-in rating models."""

    task = "rating"
    has_sliding_criteria = True
    """Whether one ROC curve holds wherever the criteria are."""

    def check_varied(self, varied: Mapping[str, Collection[str]], table: pl.DataFrame) -> None:
        if "discrimination" in table or not varied.get("d"):
            return
        # Noise trials at a single level of d are the common noise of a detection task.
        if count_levels(table, 0, varied["d"], ["unit", *varied.get("criteria", ())]) > 1:
            raise make_discrimination_error(self.name, varied["d"])

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        one_kind = np.ptp(x.stimulus, axis=-1, keepdims=True) == 0
        return {
            "needs both signal and noise trials": one_kind,
            "needs two rating categories, and only one was used": len(x.outcomes) < 2,
        }

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        """The model's own derived quantities."""
        return {}

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        noise, signal = (
            np.asarray(self.probabilities(p, x.replace(stimulus=np.full((1, 1, 1), stimulus))))
            for stimulus in (0.0, 1.0)
        )
        return {**self.summaries(p, x), "rating_divergence": divergence(signal, noise)}
