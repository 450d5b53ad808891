"""What all psychometric functions share: P = guess + (1 − guess − lapse)·F(intensity)."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, Fixed, LogChoiceModel, MixtureWeight, Parameter, Quantity, Values
from deciban.core.maths.units import total

from .steps import best_step, binomial_loglik

Named = Mapping[str, ArrayLike]
Limits = Mapping[str, tuple[ArrayLike, ArrayLike]]
Quantities = dict[str, ArrayLike | Quantity]

ASYMPTOTES = {"guess": MixtureWeight(0.5), "lapse": MixtureWeight(0.5)}
DEFAULT_TARGET = 0.75
FLAT = 1e-3  # a χ² against a constant
STEP_MARGIN = 2.0  # in log-likelihood
OUT_OF_REACH = "no intensity gives that performance: it is beyond the function's floor or ceiling"


def extent(values: Array) -> tuple[Array, Array]:
    """Each unit's least and greatest finite value, set 1 apart if they are equal."""
    finite = np.isfinite(values)
    low = values.min(axis=-1, keepdims=True, where=finite, initial=np.inf)
    high = values.max(axis=-1, keepdims=True, where=finite, initial=-np.inf)
    low = np.where(np.isfinite(low), low, 0)
    return low, np.where(high > low, high, low + 1)


def regress(y: Array, on: Array, weight: Array) -> tuple[Array, Array, Array]:
    """A weighted line through the finite points: its slope, and the means of ``on`` and ``y``."""
    usable = np.isfinite(on) & np.isfinite(y)
    y, on, weight = (np.where(usable, values, 0) for values in (y, on, weight))
    weight = weight / total(weight)
    centre = total(weight * on)
    deviation = weight * (on - centre)
    return total(deviation * y) / total(deviation * (on - centre)), centre, total(weight * y)


def observed_shares(x: Values) -> Array:
    """F in each row if there were no lapses, kept off 0 and 1. For starting values only."""
    floor = x.chance_rate if "chance_rate" in x else 0
    margin = 0.4 / (x.count + 1)
    return np.asarray(np.clip((x.counts[1] / x.count - floor) / (1 - floor), margin, 1 - margin))


def needs_magnitudes(x: Values) -> Named:
    return {"needs intensities of 0 or more, on a linear scale": x.intensity < 0}


def needs_rise(x: Values) -> Named:
    return {"only rises with intensity, and these responses fall": x.slope_sign < 0}


class PsychometricFunction(LogChoiceModel):
    task = "psychometric"

    @abstractmethod
    def tails(self, p: Values, x: Values) -> Array | tuple[Array, Array]:
        """1 − F and F, each precise when it is small."""

    def log_tails(self, p: Values, x: Values) -> tuple[Array, Array]:
        """ln(1 − F) and ln F. Override it if `tails` can underflow."""
        below, above = self.tails(p, x)
        return np.log(below), np.log(above)

    @abstractmethod
    def intensity_at(self, share: Array, p: Values, x: Values) -> Array:
        """The inverse of F."""

    @abstractmethod
    def smooth_guess(self, x: Values) -> dict[str, Array]:
        """F's parameters, from all the data."""

    def steep_guess(self, place: Array, share: Array, spread: Array, x: Values) -> dict[str, Array]:
        """F's parameters if it passes ``share`` at this place on the axis, with about this SD."""
        return {}

    def to_axis(self, intensity: Array) -> Array:
        """The scale along which the function shifts and stretches."""
        return np.asarray(np.log(intensity))

    def guess(self, x: Values) -> Iterator[Named]:
        """A smooth curve; and where a step fits about as well, a steep curve and that step.

        Free asymptotes give sparse data such further peaks, too narrow for scattered starts.
        """
        lapse = np.full((1, 1, 1), 0.005)
        floor = x.chance_rate if "chance_rate" in x else lapse
        smooth = {**self.smooth_guess(x), "guess": floor, "lapse": lapse}
        yield smooth
        _, chance = self.probabilities(Values(smooth), x)
        step = best_step(self.to_axis(x.intensity) * x.slope_sign, x)
        rival = step.loglik > total(binomial_loglik(x.counts[1], x.count, chance)) - STEP_MARGIN
        rival &= np.isfinite(step.gap) & np.isfinite(step.place)
        share = np.nan_to_num(step.share).clip(0.02, 0.98)
        for spread in (step.gap / 3, step.gap / 12):
            if steep := self.steep_guess(step.place, share, spread, x):
                steep |= {"guess": step.guess, "lapse": step.lapse}
                yield {n: np.where(rival, steep[n], smooth[n]) for n in smooth}

    def probabilities(self, p: Values, x: Values) -> list[Array]:
        below, above = self.tails(p, x)
        span = 1 - p.guess - p.lapse
        return [p.lapse + span * below, p.guess + span * above]

    def log_probabilities(self, p: Values, x: Values) -> list[Array]:
        log_below, log_above = self.log_tails(p, x)
        log_span = np.log(1 - p.guess - p.lapse)
        return [
            np.logaddexp(np.log(p.lapse), log_span + log_below),
            np.logaddexp(np.log(p.guess), log_span + log_above),
        ]

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        if "alternatives" in columns:
            return {**self.parameters, "guess": Fixed("chance_rate")}
        return self.parameters

    def limiting(self, p: Values, x: Values) -> Named:
        """Asymptotes that meet give, at a finite point, the flat line that is else only a limit."""
        no, yes = self.probabilities(p, x)
        rise = yes - p.guess
        departure = rise - total(x.count * rise) / total(x.count)
        flat = total(x.count * departure**2) <= FLAT * total(x.count * no * yes) / total(x.count)
        varied = np.ptp(x.intensity, axis=-1, keepdims=True) > 0
        return {"the best function is a flat line": flat & varied}

    def target_share(self, p: Values, x: Values) -> Array:
        """F at the target performance, or NaN where the asymptotes exclude it."""
        target = x.target_performance if "target_performance" in x else DEFAULT_TARGET
        share = (target - p.guess) / (1 - p.guess - p.lapse)
        return np.where((share > 0) & (share < 1), share, np.nan)

    def quantities(self, p: Values, x: Values) -> Quantities:
        by = ("target_performance", "alternatives", "decreasing")
        intensity = self.intensity_at(self.target_share(p, x), p, x)
        return {"intensity_at_target": Quantity(intensity, by, why_missing=OUT_OF_REACH)}
