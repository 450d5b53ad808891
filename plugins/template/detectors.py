"""Observers who compare one number from the stimulus, plus internal noise, with a criterion.

The stimulus is in units of the external noise's SD, and the internal noise has an SD of 1.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, Fixed, LogChoiceModel, Parameter, Quantity, Real, Values
from deciban.core.maths.normal import log_normal_split, normal_split
from deciban.core.maths.scatter import trial_mean

KERSTEN = "Kersten, Computational Vision, lecture 4: Ideal Observer Analysis"
COMMON = {"criterion": Real(-2, 4), "ideal_dprime": Real(-1, 6)}
NOT_WHITE = "the noise is not white, so the cross-correlator is not the ideal observer"


def _regression(predictor: Array, x: Values) -> Array:
    """Roughly the probit slope of the response on a predictor with mean 0 and variance 1."""
    return 3 * trial_mean(predictor * (x.counts[1] / x.count.clip(1) - 0.5), x)


class Detector(LogChoiceModel):
    """``ideal_dprime`` is the signal's length over the noise's SD, if need be estimated."""

    task, citation = "template", KERSTEN

    @abstractmethod
    def evidence(self, p: Values, x: Values) -> Array:
        """The decision variable, before the internal noise."""

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        if "known_dprime" in columns:
            return {**self.parameters, "ideal_dprime": Fixed("known_dprime")}
        return self.parameters

    def probabilities(self, p: Values, x: Values) -> Array:
        return normal_split(self.evidence(p, x) - p.criterion)

    def log_probabilities(self, p: Values, x: Values) -> Array:
        return log_normal_split(self.evidence(p, x) - p.criterion)


def _linear_quantities(matched: Array, power: Array, x: Values) -> dict[str, ArrayLike | Quantity]:
    """From the template's weight on the signal, and its squared length."""
    length = np.sqrt(power)
    efficiency = np.where(x.noise_is_white > 0, matched**2 / (1 + power), np.nan)
    return {
        "efficiency": Quantity(efficiency, why_missing=NOT_WHITE),
        "internal_noise": Quantity(1 / length, denominator=length),
    }


class CrossCorrelator(Detector):
    """The ideal observer of a signal that is known exactly, with internal noise."""

    name = "cross-correlator"
    parameters = {"gain": Real(-1, 3), **COMMON}
    starts = 2

    def evidence(self, p: Values, x: Values) -> Array:
        match: Array = p.gain * (x.noise_components[0] + x.stimulus * p.ideal_dprime)
        return match

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        gain = _regression(x.noise_components[0], x)
        return {"gain": gain, "criterion": np.abs(gain), "ideal_dprime": 2 * np.sign(gain)}

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        return _linear_quantities(p.gain, p.gain**2, x)


def _signal_alone(p: Values, x: Values) -> Mapping[str, ArrayLike]:
    return {"weights": [p.gain, *[0 * p.gain] * (len(x.noise_components) - 1)]}


class FreeTemplate(Detector):
    """A cross-correlator with any smooth template: the classification image, as a model."""

    name, citation = "free-template", "Ahumada & Lovell (1971); Knoblauch & Maloney (2008)"
    parameters = {"weights": Real(-2, 2, size="noise_components"), **COMMON}
    nests = {"cross-correlator": _signal_alone}
    starts = 1  # It is a probit regression in all but the names of its coefficients.

    def evidence(self, p: Values, x: Values) -> Array:
        match: Array = p.weights[0] * x.stimulus * p.ideal_dprime
        for weight, component in zip(p.weights, x.noise_components, strict=True):
            match = match + weight * component
        return match

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        rough = dict(CrossCorrelator().guess(x))
        return {**rough, "weights": _regression(x.noise_components, x)}

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        matched, power = p.weights[0], (p.weights**2).sum(axis=0)
        return {**_linear_quantities(matched, power, x), "template_match": matched**2 / power}


class EnergyDetector(Detector):
    """Says yes when the stimulus has much energy, knowing nothing of the signal's shape."""

    name, citation = "energy-detector", "Green & Swets (1966)"
    parameters = CrossCorrelator.parameters

    def evidence(self, p: Values, x: Values) -> Array:
        signal = x.stimulus * p.ideal_dprime
        energy = x.noise_energy + 2 * signal * x.noise_components[0] + signal**2
        evidence: Array = p.gain * energy / x.energy_sd
        return evidence

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"gain": 0.7, "criterion": 0.5, "ideal_dprime": 2.5}
