"""Psychometric functions that follow from a theory of the observer."""

from abc import abstractmethod

import numpy as np
from scipy.special import gammainc, gammaincc, gammaincinv, ndtri

from deciban import Array, Integer, NonNegative, Positive, Quantity, Values
from deciban.core.maths.forced_choice import compute_log_error_rate, dprime_for, error_rate
from deciban.core.maths.normal import normal_density
from deciban.core.maths.poisson import compute_log_lower_gamma, compute_log_upper_gamma
from deciban.core.maths.units import total

from .function import (
    ASYMPTOTES,
    OUT_OF_REACH,
    Limits,
    Named,
    PsychometricFunction,
    Quantities,
    extent,
    needs_magnitudes,
    needs_rise,
    observed_shares,
    regress,
)

NORMAL_COUNT = 1e5  # its skewness, 0.003, is too small for any experiment to measure


class PhotonCounter(PsychometricFunction):
    """Sees a flash when a Poisson count of absorbed quanta and dark events reaches a criterion."""

    name = "photon-counter"
    parameters = {
        "quantum_efficiency": Positive(0.005, 1),
        "dark": NonNegative(50),
        "count_criterion": Integer(1, 300),
        **ASYMPTOTES,
    }
    citation = "Hecht, Shlaer & Pirenne (1942), Journal of General Physiology 25, 819"

    def tails(self, p: Values, x: Values) -> tuple[Array, Array]:
        mean = p.quantum_efficiency * x.intensity + p.dark
        return gammaincc(p.count_criterion, mean), gammainc(p.count_criterion, mean)

    def log_tails(self, p: Values, x: Values) -> tuple[Array, Array]:
        arguments = p.count_criterion, p.quantum_efficiency * x.intensity + p.dark
        return compute_log_upper_gamma(*arguments), compute_log_lower_gamma(*arguments)

    def intensity_at(self, share: Array, p: Values, x: Values) -> Array:
        absorbed = gammaincinv(p.count_criterion, share) - p.dark
        return np.where(absorbed >= 0, absorbed / p.quantum_efficiency, np.nan)

    def declines(self, x: Values) -> Named:
        return {**needs_magnitudes(x), **needs_rise(x)}

    def limiting(self, p: Values, x: Values) -> Named:
        is_normal = p.count_criterion > NORMAL_COUNT
        return {**super().limiting(p, x), "the count is normal, as in probit": is_normal}

    def limits(self, x: Values) -> Limits:
        _, brightest = extent(x.intensity)
        return {"quantum_efficiency": (1 / brightest, 100 / brightest)}

    def smooth_guess(self, x: Values) -> dict[str, Array]:
        """The square root of a Poisson count is nearly normal, with SD ½."""
        share = observed_shares(x)
        z, root = ndtri(share), np.sqrt(x.intensity)
        weight = x.count * normal_density(z) ** 2 / (share * (1 - share))
        slope, centre, height = regress(z, root, weight)
        slope = np.fmax(slope, 2 / extent(root)[1])
        return {
            "quantum_efficiency": (slope / 2) ** 2,
            "count_criterion": np.clip((slope * centre - height) / 2, 1, 30) ** 2 + 0.3,
            "dark": np.full((1, 1, 1), 0.05),
        }

    def steep_guess(self, place: Array, share: Array, spread: Array, x: Values) -> dict[str, Array]:
        criterion = np.ceil(spread**-2)
        return {
            "quantum_efficiency": gammaincinv(criterion, share) / np.exp(place),
            "count_criterion": criterion,
            "dark": np.zeros((1, 1, 1)),
        }


class ForcedChoice(PsychometricFunction):
    """Picks the largest of m normal samples, of which one is raised by d′."""

    requires: tuple[str, ...] = ("alternatives",)

    @abstractmethod
    def dprime(self, p: Values, x: Values) -> Array: ...

    def tails(self, p: Values, x: Values) -> tuple[Array, Array]:
        below = error_rate(self.dprime(p, x), x.alternatives) / (1 - x.chance_rate)
        return below, np.maximum(1 - below, 0)

    def log_tails(self, p: Values, x: Values) -> tuple[Array, Array]:
        log_error_rate = compute_log_error_rate(self.dprime(p, x), x.alternatives)
        log_below = np.minimum(log_error_rate - np.log1p(-x.chance_rate), 0)
        return log_below, np.log(-np.expm1(log_below))

    def dprime_at(self, share: Array, x: Values) -> Array:
        return dprime_for((1 - share) * (1 - x.chance_rate), x.alternatives)

    def observed_log_dprimes(self, x: Values) -> tuple[Array, Array]:
        """In each row, with a weight that favours the middle of the function."""
        share = observed_shares(x)
        return np.log(self.dprime_at(share, x)), x.count * share**2 * (1 - share)


def _ideal_power_law(x: Values) -> tuple[Array, Array]:
    """The threshold and exponent with which ideal d′ = (intensity/threshold)^exponent, or NaN."""
    log_ideal, log_intensity = np.log(x.ideal_dprime), np.log(x.intensity)
    exponent, centre, height = regress(log_ideal, log_intensity, np.ones(x.count.shape))
    threshold = np.exp(centre - height / exponent)
    close = np.isclose((x.intensity / threshold) ** exponent, x.ideal_dprime, rtol=1e-3)
    return np.where(close.all(axis=-1, keepdims=True), threshold, np.nan), exponent


class IdealObserver(ForcedChoice):
    """An observer with a constant share of the ideal observer's squared d′."""

    name = "ideal-observer"
    parameters = {"efficiency": Positive(0.005, 1), **ASYMPTOTES}
    requires = ("alternatives", "ideal_dprime")
    citation = "Tanner & Birdsall (1958), Journal of the Acoustical Society of America 30(10)"

    def dprime(self, p: Values, x: Values) -> Array:
        return np.asarray(np.sqrt(p.efficiency) * x.ideal_dprime)

    def intensity_at(self, share: Array, p: Values, x: Values) -> Array:
        threshold, exponent = _ideal_power_law(x)
        ideal = self.dprime_at(share, x) / np.sqrt(p.efficiency)
        return np.asarray(threshold * ideal ** (1 / exponent))

    def declines(self, x: Values) -> Named:
        # Near chance, accuracy rises with d′ by 0.28 at most, for any number of alternatives.
        lead = 0.3 * x.ideal_dprime
        z = np.sqrt(total(x.count * lead**2 / (x.chance_rate * (1 - x.chance_rate))))
        return {"needs enough trials to tell the ideal observer itself from chance": z < 1.96}

    def smooth_guess(self, x: Values) -> dict[str, Array]:
        log_dprime, weight = self.observed_log_dprimes(x)
        _, ideal, observed = regress(log_dprime, np.log(x.ideal_dprime), weight)
        return {"efficiency": np.exp(2 * (observed - ideal))}

    def quantities(self, p: Values, x: Values) -> Quantities:
        share, by = self.target_share(p, x), ("target_performance", "alternatives")
        ideal = self.dprime_at(share, x) / np.sqrt(p.efficiency)
        unknown = "that performance is out of reach, or ideal_dprime is no power of intensity"
        return {
            "ideal_dprime_at_target": Quantity(ideal, by, why_missing=OUT_OF_REACH),
            "intensity_at_target": Quantity(
                self.intensity_at(share, p, x), by, why_missing=unknown
            ),
        }


def _as_transducer(p: Values, x: Values) -> Named:
    threshold, exponent = _ideal_power_law(x)
    return {"threshold": threshold * p.efficiency ** (-0.5 / exponent), "exponent": exponent}


class Transducer(ForcedChoice):
    """d′ is a power of intensity: about 1 for discrimination, and 2 for detection."""

    name = "transducer"
    parameters = {"threshold": Positive(0.1, 10), "exponent": Positive(0.4, 6), **ASYMPTOTES}
    nests = {"ideal-observer": _as_transducer}
    citation = "Laming (2010), Entropy 12, 720"

    def dprime(self, p: Values, x: Values) -> Array:
        return np.asarray((x.intensity / p.threshold) ** p.exponent)

    def intensity_at(self, share: Array, p: Values, x: Values) -> Array:
        return np.asarray(p.threshold * self.dprime_at(share, x) ** (1 / p.exponent))

    def declines(self, x: Values) -> Named:
        return {**needs_magnitudes(x), **needs_rise(x)}

    def limits(self, x: Values) -> Limits:
        low, high = extent(np.log(x.intensity))
        return {"threshold": (np.exp(low), np.exp(high))}

    def smooth_guess(self, x: Values) -> dict[str, Array]:
        log_dprime, weight = self.observed_log_dprimes(x)
        slope, centre, height = regress(log_dprime, np.log(x.intensity), weight)
        exponent = np.fmax(slope, 0.5)
        threshold = np.exp(centre - height / exponent)
        return {"threshold": threshold, "exponent": exponent}

    def steep_guess(self, place: Array, share: Array, spread: Array, x: Values) -> dict[str, Array]:
        exponent = 0.8 / spread  # F has an SD of about 0.8 in ln d′
        threshold = np.exp(place) / self.dprime_at(share, x) ** (1 / exponent)
        return {"threshold": threshold, "exponent": exponent}
