"""Jaynes's hypotheses about a run of guesses."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from deciban import Array, BinaryModel, Learner, MixtureWeight, Probability, Values
from deciban.core.maths.scatter import trial_mean

JAYNES = "Jaynes (2003), Probability Theory: The Logic of Science, chapter 5"


def _success_rate(x: Values) -> Array:
    """Kept off 0 and 1, to start from."""
    return trial_mean(x.counts[1] / x.count.clip(1), x).clip(0.001, 0.999)


class Chance(BinaryModel):
    """Pure guessing: every trial succeeds at the chance rate."""

    name, task, citation = "chance", "guessing", JAYNES

    def probability(self, p: Values, x: Values) -> Array:
        return x.chance


class FreeRate(BinaryModel):
    """Independent trials with any success rate: Jaynes's hypothesis of telepathy."""

    name, task, citation = "free-rate", "guessing", JAYNES
    parameters = {"rate": Probability(by="chance")}
    nests = {"chance": lambda p, x: {"rate": x.chance}}
    starts = 1

    def probability(self, p: Values, x: Values) -> Array:
        return p.rate

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"rate": _success_rate(x)}

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"excess": p.rate - x.chance}


class Deception(BinaryModel):
    """Pure guessing, but a share of the trials is made a success by a leak or a false record."""

    name, task, citation = "deception", "guessing", JAYNES
    parameters = {"rigged": MixtureWeight()}
    nests = {"chance": lambda p, x: {"rigged": 0}}
    starts = 1

    def probability(self, p: Values, x: Values) -> Array:
        success: Array = p.rigged + (1 - p.rigged) * x.chance
        return success

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"rigged": ((_success_rate(x) - x.chance) / (1 - x.chance)).clip(0)}


class Overdispersed(Learner, FreeRate):
    """Each session has its own rate, drawn from a beta distribution.

    The beta-binomial likelihood is written trial by trial, as Pólya's urn. The state is the number
    of successes and of trials so far in the session.
    """

    name, citation = "overdispersed", "Skellam (1948)"
    parameters = {**FreeRate.parameters, "correlation": Probability()}
    nests = {"free-rate": lambda p, x: {"correlation": np.zeros(())}}
    starts = 2

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        continues = (x.count > 0) & (x.first == 0)
        changes = continues[..., 1:] & (np.diff(x.chance, axis=-1) != 0)
        return {
            "needs two or more sessions": x.first.sum(axis=-1, keepdims=True) < 2,
            "needs sessions of more than one trial": ~continues.any(axis=-1, keepdims=True),
            "needs one chance rate within each session": changes.any(axis=-1, keepdims=True),
        }

    def initial_state(self, p: Values, x: Values) -> ArrayLike:
        return np.zeros((2, *x.count.shape))

    def next_state(self, p: Values, x: Values) -> ArrayLike:
        return np.stack(np.broadcast_arrays(x.state[0] + x.correct, x.state[1] + 1))

    def states(self, p: Values, x: Values) -> Array:
        steps = np.stack([x.correct, np.ones_like(x.correct)])
        before = np.cumsum(steps, axis=-1) - steps
        so_far: Array = before - np.maximum.accumulate(before * x.first, axis=-1)
        return so_far

    def probability(self, p: Values, x: Values) -> Array:
        successes, trials = x.state
        fresh, carried = 1 - p.correlation, p.correlation
        urn = (fresh * p.rate + carried * successes) / (fresh + carried * np.maximum(trials, 1))
        return np.where(trials > 0, urn, p.rate)

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"rate": _success_rate(x), "correlation": 0.02}

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        spread = np.sqrt(p.correlation * p.rate * (1 - p.rate))
        return {**super().quantities(p, x), "session_sd": spread}
