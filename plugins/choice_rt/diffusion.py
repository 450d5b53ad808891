"""The drift-diffusion model, and its relative with converging bounds."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, Fixed, NonNegative, Parameter, Real, Scale, Values
from deciban.core.maths import wiener, wiener_sampling, wiener_survival
from deciban.core.maths.wiener import Slopes, Walk
from deciban.plugins.choice_rt.base import COMMON, START, TimedChoice
from deciban.plugins.choice_rt.moments import STRAY_SHARES, fastest, rough_fits, strongest

BOUND_FLOOR = 0.1  # Decisions would take 2.5 ms at most on average.
WALK: Mapping[str, Parameter | Fixed] = {
    "drift": Real(-5, 5),
    "bound": Scale(BOUND_FLOOR, 5),
    **COMMON,
}


class Diffusion(TimedChoice):
    """A model whose decision is a Wiener process between two bounds."""

    starts = 2

    def walk(self, p: Values, x: Values) -> Walk:
        return Walk(p.drift * x.signed_strength, p.bound, p.start)

    def chain(self, p: Values, x: Values, by: Slopes) -> Slopes:
        """Derivatives by the parameters, from those by the time and the fields of `walk`."""
        return by | {"drift": by["drift"] * x.signed_strength, "t0": -by["t"]}

    def log_decision(self, p: Values, x: Values) -> Array:
        return wiener.log_density(x.rt - p.t0, x.response, self.walk(p, x))

    def log_decision_slopes(self, p: Values, x: Values) -> tuple[Array, Slopes]:
        return wiener.log_density_slopes(x.rt - p.t0, x.response, self.walk(p, x))

    def log_undecided(self, p: Values, x: Values) -> Array:
        return wiener_survival.log_survival(x.deadline - p.t0, self.walk(p, x))

    def decide(self, p: Values, x: Values, rng: np.random.Generator) -> tuple[Array, Array]:
        time, upper = wiener_sampling.sample(self.walk(p, x), rng)
        return p.t0 + time, upper

    def derivatives(self, p: Values, x: Values) -> tuple[Array, Slopes] | None:
        if "deadline" in x:
            return None
        decided, by = self.log_decision_slopes(p, x)
        return self.mix_derivatives(p, x, decided, self.chain(p, x, by))

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        (rough,) = rough_fits(x, 0.05)
        reach = 2 * np.abs(rough.drift) + 1 / (rough.bound * strongest(x))
        return {
            "drift": (-reach, reach),
            "bound": (BOUND_FLOOR, np.maximum(3 * rough.bound, 1)),
            "t0": (0, fastest(x)),
        }

    def guess(self, x: Values) -> Iterable[Mapping[str, ArrayLike]]:
        for rough in rough_fits(x, *STRAY_SHARES):
            yield {"drift": rough.drift, "bound": rough.bound, "t0": rough.t0, "lapse": rough.lapse}


class DriftDiffusion(Diffusion):
    """Evidence drifts between two fixed bounds, from a start that is free for each prior."""

    name = "ddm"
    parameters = {**WALK, "start": START}
    citation = "Ratcliff (1978), Psychological Review 85, 59"
    nests = {
        "sprt": lambda p, x: {"start": bayesian_start(p, x)},
        "sprt-asymmetric": lambda p, x: {"start": bayesian_start(p, x, p.asymmetry)},
    }

    def is_unimodal(self, fixed: Mapping[str, float]) -> bool:
        """The further peaks come from calling some responses guesses. Observed, not proved."""
        return fixed.get("lapse") == 0


class CollapsingBound(Diffusion):
    """Diffusion between bounds that converge linearly, and meet after 1/collapse seconds."""

    name = "collapsing-bound"
    parameters = {**DriftDiffusion.parameters, "collapse": NonNegative(1)}
    citation = "Anderson (1960), Annals of Mathematical Statistics 31, 165"
    nests = {"ddm": lambda p, x: {"collapse": 0}}

    def walk(self, p: Values, x: Values) -> Walk:
        return super().walk(p, x)._replace(collapse=p.collapse)

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        return {**super().limits(x), "collapse": (0, 1 / x.guess_range.max(-1, keepdims=True))}

    def guess(self, x: Values) -> Iterable[Mapping[str, ArrayLike]]:
        slowest = x.guess_range.max(axis=-1, keepdims=True)
        return [{**guess, "collapse": 0.2 / slowest} for guess in super().guess(x)]


def prior_lean(p: Values, x: Values) -> Array:
    """logit(prior)/(2·drift·bound): the share of the separation that the prior log odds cover."""
    if "prior" not in x:
        return np.zeros((1, 1, 1))
    log_odds = np.log(x.prior / (1 - x.prior))
    return np.where(log_odds == 0, 0, log_odds / (2 * p.drift * x.block_strength * p.bound))


def bayesian_start(p: Values, x: Values, asymmetry: Array | float = 0) -> Array:
    """Where the walk stands for the prior odds, or beside a bound that these already exceed."""
    return np.clip(0.5 + asymmetry + prior_lean(p, x), START.low, START.high)
