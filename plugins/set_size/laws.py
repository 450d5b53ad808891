"""Hick's law and its rivals."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, exprel

from deciban import Array, Quantity, Real, Values
from deciban.plugins.set_size.gaps import best_gaps
from deciban.plugins.set_size.noise import NOISE, MeanLaw, average, regression

Named = Mapping[str, ArrayLike]
INTERCEPT, SLOPE = Real(-0.5, 1.5), Real(-0.1, 0.6)
LAMING = "Laming (2010), Entropy 12, 720, section 3.1"


def _set_sizes(x: Values) -> Array:
    steps = np.diff(np.sort(x.alternatives, axis=-1), axis=-1) > 0
    distinct: Array = 1 + steps.sum(axis=-1, keepdims=True)
    return distinct


class Constant(MeanLaw):
    """The mean does not depend on the number of alternatives."""

    name = "constant"
    citation = "Leonard (1959), Quarterly Journal of Experimental Psychology 11, 76"
    parameters = {"intercept": INTERCEPT, **NOISE}

    def mean(self, p: Values, x: Values) -> Array:
        return p.intercept

    def mean_slopes(self, p: Values, x: Values) -> Named:
        return {"intercept": 1.0}

    def guess_mean(self, x: Values, rt: Array, weights: Array) -> dict[str, Array]:
        return {"intercept": average(rt, weights)}

    def guess(self, x: Values) -> Iterator[Named]:
        """Where times do rise, a wide, skewed law at small set sizes can mimic a lower mean."""
        yield from super().guess(x)
        if "rt_error" not in x:
            yield from best_gaps(self, x)


class Line(MeanLaw):
    """The mean is intercept + slope × some measure of how hard the choice is."""

    parameters = {"intercept": INTERCEPT, "slope": SLOPE, **NOISE}
    nests = {"constant": lambda p, x: {"slope": 0.0}}
    varied = "numbers of alternatives"

    @abstractmethod
    def load(self, x: Values) -> Array:
        """The measure, which depends on the design alone."""

    def mean(self, p: Values, x: Values) -> Array:
        line: Array = p.intercept + p.slope * x.choice_load
        return line

    def mean_slopes(self, p: Values, x: Values) -> Named:
        return {"intercept": 1.0, "slope": x.choice_load}

    def precompute(self, x: Values) -> Named:
        return {**super().precompute(x), "choice_load": self.load(x)}

    def declines(self, x: Values) -> Named:
        flat = np.ptp(self.load(x), axis=-1, keepdims=True) == 0
        return {f"needs two different {self.varied}": flat, **super().declines(x)}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        steepest = average(x.rt, x.count) / np.ptp(x.choice_load, axis=-1, keepdims=True)
        return {**super().limits(x), "slope": (-steepest / 4, steepest)}

    def guess_mean(self, x: Values, rt: Array, weights: Array) -> dict[str, Array]:
        return dict(
            zip(("intercept", "slope"), regression(x.choice_load, rt, weights), strict=True)
        )


class Channel(Line):
    """A line whose load is in bits, so that its slope is in seconds a bit."""

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        capacity = np.where(p.slope > 0, 1 / p.slope, np.nan)
        why = "the mean does not rise with information"
        return {"capacity": Quantity(capacity, denominator=p.slope, why_missing=why)}


class Hick(Channel):
    """The mean is linear in log₂(n + 1), where "no signal" is one more alternative."""

    name = "hick"
    citation = "Hick (1952), Quarterly Journal of Experimental Psychology 4, 11"

    def load(self, x: Values) -> Array:
        bits: Array = np.log2(x.alternatives + 1)
        return bits


class HickHyman(Channel):
    """The mean is linear in the stimulus's surprisal: log₂ n if all are equally likely."""

    name = "hick-hyman"
    citation = "Hyman (1953), Journal of Experimental Psychology 45, 188"
    varied = "probabilities or numbers of alternatives"

    def load(self, x: Values) -> Array:
        return -np.log2(x.probability) if "probability" in x else np.log2(x.alternatives)


class HickTransmitted(Channel):
    """Hick's law for 2^T error-free alternatives, where T is the information transmitted."""

    name = "hick-transmitted"
    citation = Hick.citation
    varied = "amounts of information transmitted"

    def load(self, x: Values) -> Array:
        bits: Array = np.log2(2**x.bits_transmitted + 1)
        return bits

    def declines(self, x: Values) -> Named:
        if "bits_transmitted" not in x:
            return {"needs correct or accuracy, which the data do not have": True}
        return super().declines(x)


class SlowestExponential(Line):
    """The mean is linear in 1 + ½ + … + 1/(n + 1), the slowest of n + 1 exponential latencies."""

    name = "slowest-exponential"
    citation = f"Christie & Luce (1956), as given in {LAMING}"

    def load(self, x: Values) -> Array:
        harmonic: Array = digamma(x.alternatives + 2) + np.euler_gamma
        return harmonic


class Linear(Line):
    """The mean is linear in n, as in a serial search."""

    name = "linear"
    citation = "after Sternberg (1966), Science 153, 652"

    def load(self, x: Values) -> Array:
        return x.alternatives


def power_curve(x: Values, exponent: Array) -> Array:
    """n^exponent, scaled to run from 0 at the smallest n to 1 at the largest. At 0 it is ln n."""
    here, last, falling = x.log_set_size, x.log_largest_set, -np.abs(exponent)
    # Written with falling exponentials only, so that nothing overflows.
    share = here * exprel(falling * here) / (last * exprel(falling * last))
    curve: Array = share * np.exp(np.maximum(exponent, 0) * (here - last))
    return curve


def _log_growth(log_size: Array, exponent: Array) -> Array:
    """The derivative of ln((n^exponent − 1) / exponent) by the exponent."""
    u = exponent * log_size
    rate: Array = log_size * np.where(np.abs(u) < 1e-2, 0.5 + u / 12, -1 / np.expm1(-u) - 1 / u)
    return rate


def _from_line(p: Values, at_smallest: Array, change: Array, exponent: float) -> Named:
    return {
        "base": p.intercept + p.slope * at_smallest,
        "rise": p.slope * change,
        "exponent": exponent,
    }


def _from_linear(p: Values, x: Values) -> Named:
    return _from_line(p, x.smallest_set, x.smallest_set * np.expm1(x.log_largest_set), 1.0)


def _from_hyman(p: Values, x: Values) -> Named:
    return _from_line(p, np.log2(x.smallest_set), x.log_largest_set / np.log(2), 0.0)


class Power(MeanLaw):
    """The mean is linear in n^exponent: `base` at the smallest n, `rise` more at the largest."""

    name = "power"
    citation = "the curve of Box & Cox (1964), Journal of the Royal Statistical Society B 26, 211"
    parameters = {"base": INTERCEPT, "rise": Real(-0.3, 1.5), "exponent": Real(-2, 3), **NOISE}
    nests = {"linear": _from_linear, "hick-hyman": _from_hyman}
    starts = 1  # the guesses cover the peaks

    def mean(self, p: Values, x: Values) -> Array:
        curve: Array = p.base + p.rise * power_curve(x, p.exponent)
        return curve

    def mean_slopes(self, p: Values, x: Values) -> Named:
        curve = power_curve(x, p.exponent)
        here, last = (_log_growth(n, p.exponent) for n in (x.log_set_size, x.log_largest_set))
        return {"base": 1.0, "rise": curve, "exponent": p.rise * curve * (here - last)}

    def precompute(self, x: Values) -> Named:
        smallest = x.alternatives.min(axis=-1, keepdims=True)
        largest = np.log(x.alternatives.max(axis=-1, keepdims=True) / smallest)
        return {**super().precompute(x), "smallest_set": smallest, "log_largest_set": largest}

    def declines(self, x: Values) -> Named:
        few = {"needs three different numbers of alternatives": _set_sizes(x) < 3}
        return {**few, **super().declines(x)}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        typical = average(x.rt, x.count)
        return {**super().limits(x), "base": (0, 1.5 * typical), "rise": (-typical / 4, typical)}

    def guess_mean(self, x: Values, rt: Array, weights: Array) -> dict[str, Array]:
        exponents = np.linspace(-3, 3, 13).reshape(-1, 1, 1)
        curves = power_curve(x, exponents)
        bases, rises = regression(curves, rt, weights)
        best = average((rt - bases - rises * curves) ** 2, weights).argmin(axis=0, keepdims=True)
        tried = {"base": bases, "rise": rises, "exponent": exponents}
        return {name: np.take_along_axis(values, best, 0) for name, values in tried.items()}

    def guess(self, x: Values) -> Iterator[Named]:
        """Where the mean hardly changes, a step at either end of the range has a peak too."""
        usual = list(super().guess(x))
        yield from usual
        last, mean = usual[-1], average(x.rt, x.count)
        flat = np.abs(last["rise"]) < mean / 2
        line = {"base": np.where(flat, mean, last["base"]), "rise": np.where(flat, 0, last["rise"])}
        for side in (-1, 1):
            exponent = np.where(flat, 8 * side, np.add(last["exponent"], side))
            yield {**last, **line, "exponent": exponent}
