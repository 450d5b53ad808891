"""Confidence that may know more or less than the answer did."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr

from deciban import Array, Real, Values
from deciban.plugins.rating.gaussian import CRITERIA, D
from deciban.plugins.rating.roc import (
    RatingModel,
    get_mean_per_d,
    get_origin,
    observed_roc,
    separation,
    shift_to_origin,
)
from deciban.plugins.rating.task import HIGHEST_NO, SIGNED

MAX_PLAIN_BIAS = 5.0  # SDs beyond both means; one answer then has a probability under 1e-6
MAX_PLAIN_RATIO = 200.0  # beyond it, d is too near 0 for finite differences


def saturate(value: Array, start: Array | float, width: float) -> Array:
    """The identity within ±``start``, which then levels off smoothly at ±(start + width)."""
    excess = np.maximum(np.abs(value) - start, 0)
    return np.asarray(value - np.sign(value) * (excess - width * np.tanh(excess / width)))


def get_m_ratio(p: Values) -> Array:
    """Constant far out, so that a fit whose ``m_ratio`` diverges ends, and is `unbounded`."""
    return saturate(p.m_ratio, MAX_PLAIN_RATIO, MAX_PLAIN_RATIO)


def stretch_offsets(offsets: Array, bias: Array, meta_d: Array) -> Array:
    """The second observer's criteria, as distances from its answer criterion ``bias``.

    They are ``offsets`` up to `MAX_PLAIN_BIAS`. Near chance the likelihood can rise as ``bias``
    diverges, with distances that grow with it on one side and shrink as 1/``bias`` on the other.
    Factoring that out keeps the criteria finite.
    """
    limited = saturate(bias, MAX_PLAIN_BIAS + np.abs(meta_d) / 2, 1)
    sides = [offsets * bias > 0, offsets != 0]
    return np.asarray(np.select(sides, [offsets * (limited / bias), offsets + (limited - bias)]))


def is_yes(x: Values) -> Array:
    """For each of ``x.outcomes``, whether its response is "yes"."""
    return np.asarray(x.outcomes > (x.highest_no if HIGHEST_NO in x else 0))


class MetaD(RatingModel):
    """Answers follow d; confidence follows an observer of m_ratio·d with the same relative bias.

    The criterion between "no" and "yes" is that of the answer. The others keep their distances from
    it on the evidence axis of the second observer.
    """

    name = "meta-d"
    citation = "Maniscalco & Lau (2012), Consciousness and Cognition 21, 422"
    parameters = {"d": D, "m_ratio": Real(-5, 5), "criteria": CRITERIA}
    nests = {"equal-variance": lambda p, x: {"m_ratio": 1.0}}
    starts = 2
    has_sliding_criteria = False

    def probabilities(self, p: Values, x: Values) -> Array:
        yes = is_yes(x)
        answer = np.where(yes[1:] & ~yes[:-1], p.criteria, 0).sum(axis=0)
        z = answer - p.d * get_mean_per_d(x)
        m_ratio = get_m_ratio(p)
        meta_z, meta_bias = z * m_ratio, (answer - p.d * (0.5 - get_origin(x))) * m_ratio
        # Of the trials with that answer, the share that lies further out than each criterion.
        offset = stretch_offsets(p.criteria - answer, meta_bias, m_ratio * p.d)
        surer = np.where(offset > 0, -1, 1)
        beyond = np.exp(log_ndtr(surer * (meta_z + offset)) - log_ndtr(surer * meta_z))
        none = np.zeros_like(beyond[:1])
        step = np.diff(np.concatenate([none, beyond, none]), axis=0)
        ratings: Array = np.where(yes, -step * ndtr(-z), step * ndtr(z))
        return ratings

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        if SIGNED not in x and HIGHEST_NO not in x:
            return {"needs response, which the data do not have": True}
        return {
            **super().declines(x),
            "needs both answers, and only one was given": is_yes(x)[0] | ~is_yes(x)[-1],
            "needs two levels of confidence": len(x.outcomes) < 3,
        }

    def guess(self, x: Values) -> list[Mapping[str, ArrayLike]]:
        noise, signal = observed_roc(x)
        line = separation(noise, signal)
        yes = is_yes(x)[..., :1]
        at_answer = yes[1:] & ~yes[:-1]
        d = ((noise.z - signal.z) * at_answer).sum(axis=0)
        criteria = line["criteria"] + ((noise.z - line["criteria"]) * at_answer).sum(axis=0)
        # Near chance there is also a maximum at a large m_ratio of either sign.
        return [
            {**shift_to_origin({"d": d / abs(ratio), "criteria": criteria}, x), "m_ratio": ratio}
            for ratio in (1.0, -15.0, 15.0)
        ]

    def denominators(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"m_ratio": p.d}

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"meta_d": get_m_ratio(p) * p.d}
