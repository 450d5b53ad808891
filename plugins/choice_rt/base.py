"""What every model of the task shares: a non-decision time, guesses, and deadlines."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from deciban import (
    Array,
    Bounded,
    DensityModel,
    Fixed,
    MixtureWeight,
    NonNegative,
    Parameter,
    Quantity,
    Values,
)
from deciban.core.maths.wiener import Slopes
from deciban.plugins.choice_rt.moments import summaries
from deciban.plugins.choice_rt.task import ACCURACY_CODED

START = Bounded(0.01, 0.99, by="prior")
FEWEST_RESPONSES = 12  # With fewer, a spike on one trial can outscore every sound fit.
COMMON = {"t0": NonNegative(1), "lapse": MixtureWeight(0.5)}


class TimedChoice(DensityModel):
    """A decision process, of which a share ``lapse`` of the trials are replaced by guesses."""

    task = "choice-rt"
    unbiased: Mapping[str, float] = {"start": 0.5}
    """Parameters that favour one response, with their values where only accuracy is known."""

    @abstractmethod
    def log_decision(self, p: Values, x: Values) -> Array:
        """The log density of the process giving ``x.response`` at ``x.rt``."""

    @abstractmethod
    def log_undecided(self, p: Values, x: Values) -> Array:
        """The log probability that the process gives no response by ``x.deadline``."""

    @abstractmethod
    def decide(self, p: Values, x: Values, rng: np.random.Generator) -> tuple[Array, Array]:
        """Response times and responses drawn from the process."""

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        if ACCURACY_CODED not in columns:
            return self.parameters
        return {**self.parameters, **{name: Fixed(at) for name, at in self.unbiased.items()}}

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        answered = (x.count * np.isfinite(x.rt)).sum(axis=-1, keepdims=True)
        reason = f"needs at least {FEWEST_RESPONSES} trials with a response"
        return {reason: answered < FEWEST_RESPONSES}

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        # A bootstrap replicate may be slower than any guess.
        return {"guess_density": (x.rt <= x.guess_range) / (2 * x.guess_range), **summaries(x)}

    def rugged(self, fixed: Mapping[str, float]) -> Sequence[str]:
        """Each fast response is either a guess or a decision."""
        return () if fixed.get("lapse") == 0 else ("t0",)

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        return {"guess_range": Quantity(x.guess_range, by=("deadline",))}

    def log_density(self, p: Values, x: Values) -> Array:
        decided = self.log_decision(p, x)
        if "deadline" in x and (missed := np.isnan(x.rt)).any():
            shape = np.broadcast_shapes(decided.shape, x.deadline.shape)
            missed = np.broadcast_to(missed, shape)

            def pick(array: Array) -> Array:
                return np.broadcast_to(array, shape)[missed]

            decided = np.broadcast_to(decided, shape).copy()
            decided[missed] = self.log_undecided(p.view(pick), x.view(pick)).ravel()
        return with_guesses(decided, p.lapse, x.guess_density)

    def mix_derivatives(
        self, p: Values, x: Values, decided: Array, by: Slopes
    ) -> tuple[Array, Slopes]:
        """Return the mixture's log density and derivatives, from those of `log_decision`."""
        mixed = with_guesses(decided, p.lapse, x.guess_density)
        # At a lapse of 0 one stray trial has a slope of 1e25, which would freeze the search. The
        # cap cannot act at an optimum, where that trial alone holds the lapse near 1/n or above.
        guessing = np.minimum(x.guess_density * np.exp(np.minimum(-mixed, 300)), 10 * x.n_answered)
        if mixed is decided:
            return mixed, by | {"lapse": guessing - 1}
        ratio = np.exp(np.maximum(decided - mixed, -700))
        share, impossible = ratio * (1 - p.lapse), np.isinf(decided)
        by = {name: by[name] * share for name in self.parameters if name != "lapse"}
        if impossible.any():
            for slope in by.values():
                np.copyto(slope, 0, where=impossible)
        return mixed, by | {"lapse": guessing - ratio}

    def sample(self, p: Values, x: Values, rng: np.random.Generator) -> Mapping[str, ArrayLike]:
        rt, response = self.decide(p, x, rng)
        chance, moment, side = rng.random((3, *rt.shape))
        guessed = chance < p.lapse
        rt = np.where(guessed, (1 - moment) * x.guess_range, rt)
        response = np.where(guessed, side < 0.5, response)
        if "deadline" in x:
            rt, response = (np.where(rt > x.deadline, np.nan, drawn) for drawn in (rt, response))
        return {"rt": rt, "response": response}


def with_guesses(decided: Array, lapse: Array, guess_density: Array) -> Array:
    """The log density of the mixture, from that of the decision process."""
    if lapse.size == 1 and not lapse.any():
        return decided
    own, guess = decided + np.log1p(-lapse), np.log(lapse * guess_density)
    # As np.logaddexp, which is not vectorised and takes five times as long.
    larger = np.maximum(own, guess)
    return np.asarray(larger + np.log1p(np.exp(np.fmax(-np.abs(own - guess), -700))))
