"""The descriptive functions: F = G((intensity − threshold) / width), for five choices of G."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, logit, ndtri

from deciban import Array, Positive, Quantity, Real, Values
from deciban.core.maths.normal import normal_density, normal_split

from .function import (
    ASYMPTOTES,
    Limits,
    Named,
    PsychometricFunction,
    Quantities,
    extent,
    needs_magnitudes,
    observed_shares,
    regress,
)


class Sigmoid(PsychometricFunction):
    """A link gives its distribution function G, with that function's density and inverse."""

    parameters = {"threshold": Real(-10, 10), "width": Positive(0.1, 10), **ASYMPTOTES}
    citation = "Wichmann & Hill (2001), Perception & Psychophysics 63, 1293"
    is_log_concave = True
    starts = 1  # the other peaks are steep ones, which have their own guesses

    @abstractmethod
    def split(self, z: Array) -> Array | tuple[Array, Array]:
        """1 − G(z) and G(z)."""

    def log_split(self, z: Array) -> tuple[Array, Array]:
        """ln[1 − G(z)] and ln G(z). Override it if G's tails can underflow."""
        below, above = self.split(z)
        return np.log(below), np.log(above)

    @abstractmethod
    def density(self, z: Array) -> Array: ...

    @abstractmethod
    def quantile(self, share: Array) -> Array: ...

    def to_axis(self, intensity: Array) -> Array:
        return intensity

    def from_axis(self, place: Array) -> Array:
        return place

    def axis_slope(self, intensity: Array) -> Array | float:
        return 1.0

    def standardised(self, p: Values, x: Values) -> Array:
        distance = self.to_axis(x.intensity) - self.to_axis(p.threshold)
        return np.asarray(distance * x.slope_sign / p.width)

    def tails(self, p: Values, x: Values) -> Array | tuple[Array, Array]:
        return self.split(self.standardised(p, x))

    def log_tails(self, p: Values, x: Values) -> tuple[Array, Array]:
        return self.log_split(self.standardised(p, x))

    def variants(self, x: Values) -> list[Named]:
        """The mirror image, wherever the data leave the direction in doubt."""
        return [{"slope_sign": np.where(x.is_direction_uncertain, -x.slope_sign, x.slope_sign)}]

    def guess(self, x: Values) -> Iterator[Named]:
        yield from super().guess(x)
        if x.is_direction_uncertain.any():
            yield from super().guess(x.replace(slope_sign=-x.slope_sign))

    def intensity_at(self, share: Array, p: Values, x: Values) -> Array:
        distance = x.slope_sign * p.width * self.quantile(share)
        return self.from_axis(self.to_axis(p.threshold) + distance)

    def derivatives(self, p: Values, x: Values) -> tuple[list[Array], Named]:
        z = self.standardised(p, x).clip(-1e100, 1e100)
        below, above = self.split(z)
        span = 1 - p.guess - p.lapse
        rise = span / p.width * self.density(z)
        by_threshold, by_width = rise * x.slope_sign * self.axis_slope(p.threshold), rise * z
        return [p.lapse + span * below, p.guess + span * above], {
            "threshold": [by_threshold, -by_threshold],
            "width": [by_width, -by_width],
            "guess": [-below, below],
            "lapse": [above, -above],
        }

    def limits(self, x: Values) -> Limits:
        low, high = extent(self.to_axis(x.intensity))
        return {
            "threshold": (self.from_axis(low), self.from_axis(high)),
            "width": ((high - low) / 100, high - low),
        }

    def is_unimodal(self, fixed: Mapping[str, float]) -> bool:
        return self.is_log_concave and fixed.get("guess") == fixed.get("lapse") == 0

    def smooth_guess(self, x: Values) -> dict[str, Array]:
        """Berkson's minimum chi-square line through the transformed shares."""
        place, share = self.to_axis(x.intensity), observed_shares(x)
        low, high = extent(place)
        z = self.quantile(share)
        weight = x.count * self.density(z) ** 2 / (share * (1 - share))
        slope, centre, height = regress(z * x.slope_sign, place, weight)
        width = 1 / np.fmax(slope, 0.5 / (high - low))
        threshold = self.from_axis(np.clip(centre - height * width, low, high))
        return {"threshold": threshold, "width": width}

    def steep_guess(self, place: Array, share: Array, spread: Array, x: Values) -> dict[str, Array]:
        threshold = (place - spread * self.quantile(share)) * x.slope_sign[..., :1]
        return {"threshold": self.from_axis(threshold), "width": spread}

    def quantities(self, p: Values, x: Values) -> Quantities:
        steepness = self.density(np.zeros(1)) * self.axis_slope(p.threshold) / p.width
        slope = x.slope_sign * (1 - p.guess - p.lapse) * steepness
        return {
            **super().quantities(p, x),
            "slope": Quantity(slope, ("alternatives", "decreasing")),
        }


class Probit(Sigmoid):
    """The cumulative normal, whose mean is the threshold and whose SD is the width."""

    name = "probit"

    def split(self, z: Array) -> Array:
        return normal_split(z)

    def log_split(self, z: Array) -> tuple[Array, Array]:
        return log_ndtr(-z), log_ndtr(z)

    def density(self, z: Array) -> Array:
        return normal_density(z)

    def quantile(self, share: Array) -> Array:
        return np.asarray(ndtri(share))


class Logit(Sigmoid):
    """The logistic function."""

    name = "logit"

    def split(self, z: Array) -> tuple[Array, Array]:
        return expit(-z), expit(z)

    def log_split(self, z: Array) -> tuple[Array, Array]:
        return log_expit(-z), log_expit(z)

    def density(self, z: Array) -> Array:
        return np.asarray(0.25 / np.cosh(z / 2) ** 2)

    def quantile(self, share: Array) -> Array:
        return np.asarray(logit(share))


class Cauchit(Sigmoid):
    """The cumulative Cauchy distribution, whose heavy tails tolerate stray responses."""

    name = "cauchit"
    is_log_concave = False

    def split(self, z: Array) -> tuple[Array, Array]:
        return np.arctan2(1, z) / np.pi, np.arctan2(1, -z) / np.pi

    def density(self, z: Array) -> Array:
        return np.asarray(1 / (np.pi * (1 + z**2)))

    def quantile(self, share: Array) -> Array:
        return np.asarray(np.tan(np.pi * (share - 0.5)))


class Gumbel(Sigmoid):
    """The complementary log-log function: a Weibull, for intensities that are logarithms."""

    name = "gumbel"
    starts = 3

    def split(self, z: Array) -> tuple[Array, Array]:
        hazard = np.exp(z)
        return np.exp(-hazard), -np.expm1(-hazard)

    def log_split(self, z: Array) -> tuple[Array, Array]:
        hazard = np.exp(z)
        # Far below the threshold G(z) = e^z, which underflows.
        return -hazard, np.where(z < -40, z, np.log(-np.expm1(-hazard)))

    def density(self, z: Array) -> Array:
        return np.asarray(np.exp(z - np.exp(z)))

    def quantile(self, share: Array) -> Array:
        return np.asarray(np.log(-np.log1p(-share)))


class Weibull(Gumbel):
    """The Weibull function, whose shape (its usual β) is 1/width."""

    name = "weibull"
    parameters = {**Sigmoid.parameters, "threshold": Positive(0.1, 10)}

    to_axis = PsychometricFunction.to_axis

    def from_axis(self, place: Array) -> Array:
        return np.asarray(np.exp(place))

    def axis_slope(self, intensity: Array) -> Array:
        return 1 / intensity

    def declines(self, x: Values) -> Named:
        return needs_magnitudes(x)
