"""Rating models in which some trials are in a different state from the rest."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from deciban import Array, MixtureWeight, Shares, Values
from deciban.core.maths.categories import normal_categories
from deciban.plugins.rating.gaussian import CRITERIA, D
from deciban.plugins.rating.roc import (
    EMPTY_CELL,
    RatingModel,
    deviates,
    get_mean_per_d,
    get_origin,
    rating_counts,
    separation,
    shift_to_origin,
)


def _only(place: int, x: Values) -> Array:
    """All probability on the lowest rating (0) or the highest (−1)."""
    certain: Array = np.eye(len(x.outcomes))[place].reshape(-1, 1, 1, 1)
    return certain


def _without(signal: Array, part: Array) -> Array:
    """The signal's counts, less a part of them."""
    rest: Array = np.maximum(signal - part, EMPTY_CELL)
    return rest


class DualProcess(RatingModel):
    """A share of signals is recollected and gets the top rating; the rest are equal-variance."""

    name = "dual-process"
    citation = "Yonelinas (1994), J. Exp. Psychol.: Learning, Memory, and Cognition 20, 1341"
    parameters = {"d": D, "recollection": MixtureWeight(), "criteria": CRITERIA}
    nests = {"equal-variance": lambda p, x: {"recollection": 0.0}}

    def probabilities(self, p: Values, x: Values) -> Array:
        recollected = p.recollection * x.stimulus
        familiar = normal_categories(p.criteria, p.d * get_mean_per_d(x))
        mixed: Array = recollected * _only(-1, x) + (1 - recollected) * familiar
        return mixed

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        noise, signal = rating_counts(x, 0), rating_counts(x, 1)
        recollected = signal[-1] / 2
        familiar = deviates(_without(signal, recollected * _only(-1, x)))
        recollection = recollected / signal.sum(axis=0)
        return shift_to_origin(
            {"recollection": recollection, **separation(deviates(noise), familiar)}, x
        )

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"auc": p.recollection + (1 - p.recollection) * ndtr(p.d / np.sqrt(2))}


class Mixture(RatingModel):
    """A share of signals goes unattended and looks like noise; the rest are equal-variance."""

    name = "mixture"
    citation = "DeCarlo (2002), Psychological Review 109, 710"
    parameters = {"d": D, "inattention": MixtureWeight(), "criteria": CRITERIA}
    nests = {"equal-variance": lambda p, x: {"inattention": 0.0}}

    def probabilities(self, p: Values, x: Values) -> Array:
        attended = (1 - p.inattention) * x.stimulus
        criteria = p.criteria + p.d * get_origin(x)
        noise, signal = normal_categories(criteria, 0.0), normal_categories(criteria, p.d)
        mixed: Array = attended * signal + (1 - attended) * noise
        return mixed

    def guess(self, x: Values) -> list[Mapping[str, ArrayLike]]:
        noise, signal = rating_counts(x, 0), rating_counts(x, 1)
        like_noise = noise * signal.sum(axis=0) / noise.sum(axis=0)
        inattention = 0.6 * (signal / like_noise).min(axis=0)
        attended = deviates(_without(signal, inattention * like_noise))
        graded = {"inattention": inattention, **separation(deviates(noise), attended)}
        # The other summit: attended signals are so strong that they nearly all get the top rating.
        # Near chance, they may as well get the bottom one.
        criteria, excess = deviates(noise).z, signal - like_noise
        top = excess[-1] >= excess[0]
        missed = 1 - np.where(top, signal[-1], signal[0]) / signal.sum(axis=0)
        d = np.where(top, criteria[-1] + 2, criteria[0] - 2)
        extreme = {"inattention": missed, "d": d, "criteria": criteria}
        return [shift_to_origin(start, x) for start in (graded, extreme)]

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"auc": p.inattention / 2 + (1 - p.inattention) * ndtr(p.d / np.sqrt(2))}


class TwoHighThreshold(RatingModel):
    """A detected stimulus gets the extreme rating on its side; otherwise the rating is a guess."""

    name = "two-high-threshold"
    citation = "after Snodgrass & Corwin (1988), J. Exp. Psychol.: General 117, 34"
    parameters = {"detect_old": MixtureWeight(), "detect_new": MixtureWeight(), "guess": Shares()}
    starts = 2
    has_sliding_criteria = False

    def probabilities(self, p: Values, x: Values) -> Array:
        old, new = p.detect_old * x.stimulus, p.detect_new * (1 - x.stimulus)
        mixed: Array = old * _only(-1, x) + new * _only(0, x) + (1 - old - new) * p.guess
        return mixed

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        noise, signal = (
            counts / counts.sum(axis=0) for counts in (rating_counts(x, 0), rating_counts(x, 1))
        )
        old, new = (
            np.clip(gap, 0.01, 0.99) for gap in (signal[-1] - noise[-1], noise[0] - signal[0])
        )
        guessed = np.maximum(noise + signal - old * _only(-1, x) - new * _only(0, x), 1e-3)
        return {"detect_old": old, "detect_new": new, "guess": guessed}

    def summaries(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"auc": 1 - (1 - p.detect_old) * (1 - p.detect_new) / 2}
