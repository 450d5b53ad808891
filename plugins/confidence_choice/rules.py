"""Barthelmé and Mamassian's rules for judging which stimulus is less uncertain."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_ndtr

from deciban import Array, LogChoiceModel, Real, Values
from deciban.core.maths.scatter import trial_mean

SOURCE = "Barthelmé & Mamassian (2009), PLoS Computational Biology 5, e1000504, supplement"


def _cauchy(z: Array) -> Array:
    chance: Array = np.arctan2(1, -z) / np.pi
    return chance


def _get_log_choices(z: Array, x: Values) -> Array:
    """The log probabilities of choosing the first and the second."""
    both = np.stack([-z, z])
    logs: Array = np.log(_cauchy(both))
    for number, log_link in enumerate((log_ndtr, log_expit), start=1):
        if (x.link_number == number).any():
            logs = np.where(x.link_number == number, log_link(both), logs)
    return logs


def log_entropy(log_odds: Array) -> Array:
    """ln H of a two-way posterior, with H in nats. It stays finite where H underflows."""
    size = np.abs(log_odds)
    odds_against = np.exp(-np.minimum(size, 700))
    scaled = np.log1p(odds_against) / odds_against + size / (1 + odds_against)
    result: Array = np.log(scaled) - size
    return result


class BiasOnly(LogChoiceModel):
    """A preference for one position, whatever the stimuli."""

    name, task, citation = "bias-only", "confidence-choice", SOURCE
    parameters = {"bias": Real(-3, 3)}
    starts = 1

    def log_probabilities(self, p: Values, x: Values) -> Array:
        return _get_log_choices(p.bias, x)


class Comparison(LogChoiceModel):
    """The choice is a regression on how much surer the second stimulus makes the observer."""

    task, citation = "confidence-choice", SOURCE
    parameters = {**BiasOnly.parameters, "slope": Real(-1, 5)}
    nests = {"bias-only": lambda p, x: {"slope": 0}}

    @abstractmethod
    def confidence(self, a: Array, b: Array, x: Values) -> Array:
        """From one stimulus's responses to the two templates."""

    def advantage(self, x: Values) -> Array:
        first = self.confidence(x.first_a, x.first_b, x)
        advantage: Array = self.confidence(x.second_a, x.second_b, x) - first
        return advantage

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        advantage = self.advantage(x)
        typical = trial_mean(np.abs(advantage), x)
        return {"advantage": advantage, "typical": np.where(typical > 0, typical, 1)}

    def log_probabilities(self, p: Values, x: Values) -> Array:
        return _get_log_choices(p.bias + p.slope * x.advantage, x)

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        return {"slope": (-1 / x.typical, 5 / x.typical)}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"bias": 0, "slope": 0.7 / x.typical}


class AbsoluteDifference(Comparison):
    """The ideal rule: prefer the stimulus whose two template responses differ more."""

    name = "absolute-difference"

    def confidence(self, a: Array, b: Array, x: Values) -> Array:
        difference: Array = np.abs(a - b)
        return difference


class MaximumResponse(Comparison):
    """Prefer the stimulus that matches either template best, ignoring the other template."""

    name = "maximum-response"

    def confidence(self, a: Array, b: Array, x: Values) -> Array:
        best: Array = np.maximum(a, b)
        return best


class EntropyDifference(Comparison):
    """Prefer the stimulus whose posterior has the lower log entropy."""

    name = "entropy-difference"
    requires = ("noise_sd",)

    def confidence(self, a: Array, b: Array, x: Values) -> Array:
        return -log_entropy((a - b) / x.noise_sd**2)
