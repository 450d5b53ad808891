"""The one noise law around which every law of the mean is compared."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from deciban import (
    Array,
    DensityModel,
    Fixed,
    MixtureWeight,
    NonNegative,
    Parameter,
    Real,
    Scale,
    Values,
)
from deciban.core.maths.scatter import LOG_ROOT_TWO_PI

LEAST_DELAY = 1e-4  # seconds from the shift to the mean, where a law puts the mean lower
TRIAL_FLOOR, MEAN_FLOOR = 1e-3, 1e-6  # of sigma
LARGEST_LOG = 300  # of a derivative, whose square must stay finite

NOISE: dict[str, Parameter | Fixed] = {
    "sigma": Scale(TRIAL_FLOOR, 2),
    "sigma_growth": Real(-1, 1.5),
    "shift": NonNegative(1),
    "lapse": MixtureWeight(0.5),
}


def average(values: Array, weights: Array) -> Array:
    total = (values * weights).sum(axis=-1, keepdims=True)
    mean: Array = total / weights.sum(axis=-1, keepdims=True)
    return mean


def regression(predictor: Array, values: Array, weights: Array) -> tuple[Array, Array]:
    """The intercept and slope of the weighted least-squares line."""
    centre = average(predictor, weights)
    offset = predictor - centre
    slope = average(offset * values, weights) / (average(offset**2, weights) + 1e-12)
    return average(values, weights) - slope * centre, slope


def quantiles(x: Values, shares: Sequence[float]) -> list[Array]:
    """The times below which these shares of each unit's trials lie."""
    order = np.argsort(x.rt, axis=-1)
    rt, count = (np.take_along_axis(values, order, -1) for values in (x.rt, x.count))
    below = np.cumsum(count, axis=-1) / count.sum(axis=-1, keepdims=True)
    return [np.where(below >= share, rt, np.inf).min(axis=-1, keepdims=True) for share in shares]


def _lognormal(mean: Array, p: Values, x: Values) -> tuple[Array, Array]:
    """The mean and variance of ln(rt − shift)."""
    delay = np.maximum(mean - p.shift, LEAST_DELAY)
    sd = p.sigma * np.exp(p.sigma_growth * x.log_set_size)
    variance = np.log1p((sd / delay) ** 2)
    return np.log(delay) - variance / 2, variance


class _Trial:
    """The terms of a trial's log density, which its derivatives need too."""

    def __init__(self, mean: Array, p: Values, x: Values) -> None:
        centre, self.variance = _lognormal(mean, p, x)
        started = x.rt > p.shift
        self.delay = np.where(started, x.rt - p.shift, 1)
        log_delay = np.log(self.delay)
        self.miss = log_delay - centre
        own = -0.5 * (self.miss**2 / self.variance + np.log(self.variance)) - log_delay
        self.attended = np.where(started, own + (np.log1p(-p.lapse) - LOG_ROOT_TWO_PI), -np.inf)
        self.log_uniform = np.where(x.rt <= x.lapse_window, -np.log(x.lapse_window), -np.inf)
        self.log_density: Array = np.logaddexp(self.attended, np.log(p.lapse) + self.log_uniform)


class MeanLaw(DensityModel):
    """A law of the mean response time. Subclass it, with ``parameters = {..., **NOISE}``.

    Trials are shifted lognormal, with that mean and an SD of sigma·(n/n₀)^sigma_growth, where n₀ is
    the unit's smallest set size. A share ``lapse`` is uniform instead. Means are normal.
    """

    task = "set-size"

    @abstractmethod
    def mean(self, p: Values, x: Values) -> Array:
        """In seconds."""

    def mean_slopes(self, p: Values, x: Values) -> Mapping[str, ArrayLike] | None:
        """Optional, for speed: the mean's derivative by each of the law's own parameters."""
        return None

    @abstractmethod
    def guess_mean(self, x: Values, rt: Array, weights: Array) -> dict[str, Array]:
        """The law's own parameters, from times whose extremes have been pulled in."""

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        if "rt_error" not in columns:
            return self.parameters
        unused = dict.fromkeys(("sigma_growth", "shift", "lapse"), Fixed(0))
        return {
            **self.parameters,
            **unused,
            **({"sigma": Fixed(1)} if "error_known" in columns else {}),
        }

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        if "error_known" in x:
            return {}
        own = len(self.parameters) - len(NOISE)
        rows = (x.count > 0).sum(axis=-1, keepdims=True)
        if "rt_error" in x:
            return {
                f"needs over {own} means to estimate their error, or sd_rt and count": rows <= own
            }
        needed = len(self.parameters)
        return {f"needs over {needed} different response times": rows <= needed}

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        smallest = x.alternatives.min(axis=-1, keepdims=True)
        return {"log_set_size": np.log(x.alternatives / smallest)}

    def log_density(self, p: Values, x: Values) -> Array:
        mean = self.mean(p, x)
        if "rt_error" in x:
            sd = p.sigma * x.rt_error
            normal: Array = -0.5 * ((x.rt - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_TWO_PI
            return normal
        return _Trial(mean, p, x).log_density

    def derivatives(self, p: Values, x: Values) -> tuple[Array, dict[str, Array]] | None:
        if "rt_error" in x or (slopes := self.mean_slopes(p, x)) is None:
            return None
        mean = self.mean(p, x)
        trial = _Trial(mean, p, x)
        share, pull = np.exp(trial.attended - trial.log_density), trial.miss / trial.variance
        by_log_sd = share * (1 / trial.variance + pull - pull**2) * np.expm1(-trial.variance)
        delay = mean - p.shift
        by_mean = np.where(delay > LEAST_DELAY, (share * pull - by_log_sd) / delay, 0)
        uniform = np.exp(np.minimum(trial.log_uniform - trial.log_density, LARGEST_LOG))
        return trial.log_density, {
            **{name: by_mean * slope for name, slope in slopes.items()},
            "sigma": by_log_sd / p.sigma,
            "sigma_growth": by_log_sd * x.log_set_size,
            "shift": share * (pull + 1) / trial.delay - by_mean,
            "lapse": uniform - share / (1 - p.lapse),
        }

    def sample(self, p: Values, x: Values, rng: np.random.Generator) -> Mapping[str, ArrayLike]:
        mean = self.mean(p, x)
        if "rt_error" in x:
            return {"rt": rng.normal(mean, p.sigma * x.rt_error)}
        centre, variance = _lognormal(mean, p, x)
        attended = p.shift + rng.lognormal(centre, np.sqrt(variance))
        lapsed = x.lapse_window * (1 - rng.random(attended.shape))
        return {"rt": np.where(rng.random(attended.shape) < p.lapse, lapsed, attended)}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        typical = np.exp(average(np.log(np.abs(x.rt)), x.count))
        sigma = (MEAN_FLOOR, typical / x.rt_error) if "rt_error" in x else (TRIAL_FLOOR, typical)
        return {"sigma": sigma, "shift": (0, typical / 2), "intercept": (0, 1.5 * typical)}

    def guess(self, x: Values) -> Iterable[Mapping[str, ArrayLike]]:
        if "rt_error" in x:
            law = self.guess_mean(x, x.rt, x.count / x.rt_error**2)
            misses = (x.rt - self.mean(Values(law), x)) / x.rt_error
            return [{**law, "sigma": np.sqrt(average(misses**2, x.count))}]
        logs = np.log(x.rt)
        centre = average(logs, x.count)
        reach = 3 * np.sqrt(average((logs - centre) ** 2, x.count))
        rt = np.exp(np.clip(logs, centre - reach, centre + reach))
        rough = self.guess_mean(x, rt, x.count)
        misses = np.abs(rt - self.mean(Values(rough), x))
        _, growth = regression(x.log_set_size, np.log(misses + TRIAL_FLOOR), x.count)
        widening = np.exp(growth * x.log_set_size)
        sigma = 1.3 * average(misses / widening, x.count) + 2 * TRIAL_FLOOR
        law = self.guess_mean(x, rt, x.count / widening**2)
        fastest = self.mean(Values(law), x).min(axis=-1, keepdims=True)
        shift = np.maximum(fastest - 2.5 * sigma, 0.3 * fastest)
        usual = {**law, "sigma": sigma, "sigma_growth": growth, "shift": shift, "lapse": 0.01}
        # The lapses may also take the slow tail, and leave a narrow, symmetric law.
        narrow = {**usual, "sigma": sigma / 2, "sigma_growth": growth + 0.2, "lapse": 0.05}
        # Or the law itself may take it, from a shift just below the fastest times.
        edge, past_lapses = quantiles(x, [0.005, 0.02])
        skewed = {**usual, "sigma": 2 * sigma, "sigma_growth": 0, "shift": 0.9 * edge}
        # The very fastest may themselves be lapses.
        later = {**usual, "sigma": 1.5 * sigma, "sigma_growth": growth / 2, "lapse": 0.02}
        later["shift"] = 0.93 * past_lapses
        return [usual, {**narrow, "shift": 0}, narrow, skewed, later]
