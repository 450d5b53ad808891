"""How people split their time."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from deciban import Array, Probability, Quantity, Real, Scale, Values
from deciban.core.maths.cells import per_cell
from deciban.core.maths.decision import best_action, expected_gain
from deciban.core.maths.scatter import (
    LAPSE,
    ScatterModel,
    gain_summary,
    is_constant,
    robust_sd,
    trial_mean,
)

Named = Mapping[str, ArrayLike]
NOISE = {"sigma": Scale(1e-3, 2), "lapse": LAPSE}
REVIEW = "Maloney & Zhang (2010), Vision Research 50, 2362, section 3.3"
LEAST_SHARE = 0.05  # Even a stage that is given up takes some time.
EXTREME_LOG_ODDS = (2.0, 14.0)  # the range searched for a stage that needs less than LEAST_SHARE


def _design(x: Values) -> tuple[Array, ...]:
    halves = x.half_time_first / x.total_time, x.half_time_second / x.total_time
    return x.gain_first, x.gain_second, *halves, x.steepness


def _forgone(share: Array, *design: Array) -> Array:
    """The gain that misses are expected to cost. A stage is missed with 2^−(t/half time)^k."""
    *gains, half_first, half_second, steepness = design
    times = share / half_first, (1 - share) / half_second
    return expected_gain(gains, [np.exp2(-(time**steepness)) for time in times])


def _best_share(*design: Array) -> Array:
    """A share beyond `LEAST_SHARE` is chosen only at a true maximum, where no stage is given up."""

    def get_gain(share: Array) -> Array:
        return -_forgone(share, *design)

    best = best_action(get_gain, LEAST_SHARE, 1 - LEAST_SHARE)
    for low, high in (EXTREME_LOG_ODDS, np.negative(EXTREME_LOG_ODDS[::-1])):
        log_odds = best_action(lambda value: get_gain(expit(value)), low, high)
        share, limit = expit(log_odds), np.heaviside(log_odds, 0)
        is_better = get_gain(share) > np.maximum(get_gain(best), get_gain(limit)) + 1e-12
        best = np.where(is_better, share, best)
    return best


def best_share(x: Values) -> Array:
    """The first stage's share of the time that has the highest expected gain."""
    return per_cell(_best_share, *_design(x))


class Splitter(ScatterModel):
    """The log odds of the first stage's share are normal about a plan, with SD ``sigma``."""

    task, observed = "time-allocation", "first_time"

    @abstractmethod
    def plan(self, p: Values, x: Values) -> Array:
        """The log odds of the share that is intended."""

    def normal(self, p: Values, x: Values) -> tuple[Array, Array]:
        return self.plan(p, x), p.sigma

    def to_scale(self, value: Array, x: Values) -> tuple[Array, Array]:
        inside = value < x.total_time
        share = np.where(inside & (value > 0), value / x.total_time, 0.5)
        log_slope = -np.log(share * (1 - share) * x.total_time)
        return logit(share), np.where(inside & (value > 0), log_slope, -np.inf)

    def from_scale(self, value: Array, x: Values) -> Array:
        return np.asarray(x.total_time * expit(value))

    def lapse_range(self, x: Values) -> tuple[Array, Array]:
        return np.zeros_like(x.total_time), x.total_time

    def precompute(self, x: Values) -> Named:
        return {"best_log_odds": logit(best_share(x))} if "half_time_first" in x else {}

    def guess(self, x: Values) -> Named | Sequence[Named]:
        seen = logit(x.first_time / x.total_time)
        centre = trial_mean(seen, x)
        rough: dict[str, ArrayLike] = {"share": expit(centre), "bias": centre, "adjustment": 0.0}
        rough |= {"sigma": robust_sd(seen - centre, x), "lapse": 0.01}
        return {name: rough[name] for name in self.parameters}

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        if "half_time_first" not in x:
            return {}
        plans, offered = (self.plan(p, x), x.best_log_odds), x.gain_first + x.gain_second
        won, best = (offered - _forgone(expit(plan), *_design(x)) for plan in plans)
        return gain_summary(won, best, x)


class FixedSplit(Splitter):
    """Gives the first stage the same `share` of the time, whatever the rewards."""

    name = "fixed-split"
    citation = f"Zhang, Wu & Maloney (2010); {REVIEW}"
    parameters = {"share": Probability(), **NOISE}

    def plan(self, p: Values, x: Values) -> Array:
        return np.asarray(logit(p.share))


class MaximumGain(Splitter):
    """Splits the time so that the expected gain is highest."""

    name = "maximum-gain"
    citation = f"Wu, Dal Martello & Maloney (2009); {REVIEW}"
    requires = ("half_time_first",)
    parameters = NOISE

    def plan(self, p: Values, x: Values) -> Array:
        return x.best_log_odds


class PartialAdjustment(Splitter):
    """Follows the best split, in log odds, by the factor `adjustment`, with a `bias`."""

    name = "partial-adjustment"
    citation = f"after {REVIEW}"
    requires = ("half_time_first",)
    parameters = {"adjustment": Real(-0.5, 1.5), "bias": Real(-1, 1), **NOISE}
    nests = {
        "maximum-gain": lambda p, x: {"adjustment": 1.0, "bias": 0.0},
        "fixed-split": lambda p, x: {"adjustment": 0.0, "bias": logit(p.share)},
    }

    def plan(self, p: Values, x: Values) -> Array:
        plan: Array = p.bias + p.adjustment * x.best_log_odds
        return plan

    def declines(self, x: Values) -> Named:
        same = is_constant(best_share(x).round(9))
        return {"needs conditions whose best splits differ": same, **super().declines(x)}
