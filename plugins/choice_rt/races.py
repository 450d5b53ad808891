"""Races between two independent accumulators, one for each response.

Their rates are ``mean_drift`` ± ``drift`` × strength / 2. As in the diffusion model, ``bound`` is
the sum of the two distances to go, and ``start`` is the share of it that response 0 has to cover.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri_exp

from deciban import Array, NonNegative, Real, Scale, Values
from deciban.core.maths.wiener import Slopes
from deciban.core.maths.wiener_sampling import chance_of_arrival, sample_wald
from deciban.plugins.choice_rt import ballistic
from deciban.plugins.choice_rt.base import COMMON, START, TimedChoice
from deciban.plugins.choice_rt.moments import STRAY_SHARES, fastest, rough_fits, strongest

BOUND_FLOOR = 0.05
MAX_FINITE_RATE = 1000  # in SDs. Beyond it a finishing time varies by under 0.1% with the rate.


class Race(TimedChoice):
    """The first accumulator to finish gives the response."""

    @abstractmethod
    def log_finishing(self, p: Values, t: Array, distance: Array, rate: Array) -> Array:
        """One accumulator's log density at times above 0."""

    @abstractmethod
    def log_running(self, p: Values, t: Array, distance: Array, rate: Array) -> Array:
        """Its log survival probability."""

    @abstractmethod
    def run(self, p: Values, distance: Array, rate: Array, rng: np.random.Generator) -> Array:
        """A draw of its finishing time, which may be infinite."""

    def log_decision(self, p: Values, x: Values) -> Array:
        t, side = x.rt - p.t0, 2 * x.response - 1
        winner = self.log_finishing(p, t, *_accumulator(p, x, side))
        loser = self.log_running(p, t, *_accumulator(p, x, -side))
        return _join_accumulators(t, winner, loser)

    def log_undecided(self, p: Values, x: Values) -> Array:
        t = x.deadline - p.t0
        one, other = (self.log_running(p, t, *_accumulator(p, x, side)) for side in (1, -1))
        return np.where(t > 0, one + other, 0)

    def decide(self, p: Values, x: Values, rng: np.random.Generator) -> tuple[Array, Array]:
        upper, lower = (self.run(p, *_accumulator(p, x, side), rng) for side in (1, -1))
        return p.t0 + np.minimum(upper, lower), upper < lower

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        guess = {name: np.asarray(value) for name, value in self.guess(x)[2].items()}
        reach = 2 * np.abs(guess["drift"]) + 1 / strongest(x)
        return {
            "drift": (-reach, reach),
            "mean_drift": (0, 3 * guess["mean_drift"]),
            "bound": (BOUND_FLOOR, np.maximum(3 * guess["bound"], 1)),
            "t0": (0, fastest(x)),
        }

    @abstractmethod
    def guess(self, x: Values) -> Sequence[Mapping[str, ArrayLike]]: ...


def _accumulator(p: Values, x: Values, side: Array | int) -> tuple[Array, Array]:
    """The distance and rate for response 1 (side +1) or 0 (side −1)."""
    distance = p.bound * (0.5 + side * (0.5 - p.start))
    return distance, p.mean_drift + p.drift * (side * x.signed_strength / 2)


def _join_accumulators(t: Array, log_density: Array, log_survival: Array) -> Array:
    return np.where(t > 0, np.fmax(log_density + log_survival, -np.inf), -np.inf)


class WaldRace(Race):
    """A race between two diffusions, each with one bound."""

    name = "wald-race"
    parameters = {
        "drift": Real(-5, 5),
        "mean_drift": NonNegative(5),
        "bound": Scale(BOUND_FLOOR, 5),
        "start": START,
        **COMMON,
    }
    citation = "Tillman, Van Zandt & Logan (2020), Psychonomic Bulletin & Review 27, 911"
    starts = 1  # Beside the four guesses. Scattered starts follow where these disagree.

    def log_finishing(self, p: Values, t: Array, distance: Array, rate: Array) -> Array:
        exponent = np.square(distance - rate * t) / t
        return np.asarray((np.log(np.square(distance / t) / (2 * np.pi * t)) - exponent) / 2)

    def log_running(self, p: Values, t: Array, distance: Array, rate: Array) -> Array:
        root = np.sqrt(t)
        short = log_ndtr((distance - rate * t) / root)
        came_back = 2 * rate * distance + log_ndtr(-(distance + rate * t) / root)
        return np.asarray(short + np.log(-np.expm1(came_back - short)))

    def run(self, p: Values, distance: Array, rate: Array, rng: np.random.Generator) -> Array:
        arrives = rng.random(rate.shape) < chance_of_arrival(distance, rate)
        return np.where(arrives, sample_wald(distance, rate, rng), np.inf)

    def guess(self, x: Values) -> Sequence[Mapping[str, ArrayLike]]:
        return [
            {
                "drift": 1.3 * rough.drift,
                "mean_drift": 0.4 * rough.bound / rough.decision_time,
                "bound": 1.3 * rough.bound,
                "t0": 0.9 * rough.t0,
                "lapse": rough.lapse,
            }
            for rough in rough_fits(x, *STRAY_SHARES)
        ]


class LinearBallistic(Race):
    """A race between two straight lines, with normal rates above 0 and uniform head starts."""

    name = "lba"
    parameters = {
        "drift": Real(-5, 5),
        "mean_drift": Real(-5, 5),
        # The head starts keep the density spread out, so the least bound is an ordinary estimate.
        "bound": NonNegative(5),
        "start": START,
        "start_range": NonNegative(2),
        **COMMON,
    }
    citation = "Brown & Heathcote (2008), Cognitive Psychology 57, 153"
    starts = 2

    def log_finishing(self, p: Values, t: Array, distance: Array, rate: Array) -> Array:
        return ballistic.Density(t, distance, p.start_range, rate).compute_log()

    def log_running(self, p: Values, t: Array, distance: Array, rate: Array) -> Array:
        return ballistic.Survival(t, distance, p.start_range, rate).compute_log()

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Slopes] | None:
        if "deadline" in x:
            return None
        t, side = x.rt - p.t0, 2 * x.response - 1
        (own_gap, own_rate), (other_gap, other_rate) = (
            _accumulator(p, x, s) for s in (side, -side)
        )
        density = ballistic.Density(t, own_gap, p.start_range, own_rate)
        survival = ballistic.Survival(t, other_gap, p.start_range, other_rate)
        decided = _join_accumulators(t, density.compute_log(), survival.compute_log())
        winner, loser = density.differentiate_log(), survival.differentiate_log()
        gap_contrast = side * (winner["gap"] - loser["gap"])
        by = {
            "drift": side * x.signed_strength / 2 * (winner["rate"] - loser["rate"]),
            "mean_drift": winner["rate"] + loser["rate"],
            "bound": (winner["gap"] + loser["gap"]) / 2 + (0.5 - p.start) * gap_contrast,
            "start": -p.bound * gap_contrast,
            "start_range": winner["spread"] + loser["spread"],
            "t0": -winner["t"] - loser["t"],
        }
        return self.mix_derivatives(p, x, decided, by)

    def run(self, p: Values, distance: Array, rate: Array, rng: np.random.Generator) -> Array:
        positive = rate - ndtri_exp(log_ndtr(rate) - rng.standard_exponential(rate.shape))
        return (distance + p.start_range * rng.random(rate.shape)) / positive

    def limiting(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"the rates' SD runs to 0 relative to their mean": p.mean_drift > MAX_FINITE_RATE}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        (rough,) = rough_fits(x, 0.03)
        return {**super().limits(x), "start_range": (0, 4 * rough.decision_time)}

    def guess(self, x: Values) -> Sequence[Mapping[str, ArrayLike]]:
        return [
            {
                "drift": rough.drift * rough.bound,
                "mean_drift": 1.8,
                "bound": bound * rough.decision_time,
                "start_range": start_range * rough.decision_time,
                "t0": np.maximum(rough.t0 + delay * rough.decision_time, rough.t0 / 4),
                "lapse": rough.lapse,
            }
            # The onset is gradual and early with long gaps, and abrupt and late with short ones.
            for bound, start_range, delay in ((3.5, 1.8, -0.2), (0.8, 3, 0.12))
            for rough in rough_fits(x, *STRAY_SHARES)
        ]
