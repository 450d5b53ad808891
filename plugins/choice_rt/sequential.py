"""Wald's sequential probability ratio test, as a model of the observer (Stone; Laming).

With drifts of ±μ, a step of x adds 2μx to the log odds. So bounds that are ``bound`` apart span
2·μ·bound of log odds, and the prior sets the start.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from deciban import Array, Bounded, Quantity, Values
from deciban.core.maths.wiener import Slopes, Walk
from deciban.plugins.choice_rt.base import START
from deciban.plugins.choice_rt.diffusion import WALK, Diffusion, bayesian_start, prior_lean
from deciban.plugins.choice_rt.task import ACCURACY_CODED


class SequentialTest(Diffusion):
    """Wald's test: sample from the prior odds until either response is wrong with chance ε."""

    name = "sprt"
    parameters = WALK
    unbiased = {}
    citation = "Stone (1960), Psychometrika 25, 251; Laming (2010), Entropy 12, 720"

    def start(self, p: Values, x: Values) -> Array:
        return bayesian_start(p, x)

    def error_rates(self, p: Values, span: Array) -> Mapping[str, Array]:
        return {"epsilon": expit(-span / 2)}

    def walk(self, p: Values, x: Values) -> Walk:
        return Walk(p.drift * x.signed_strength, p.bound, self.start(p, x))

    def chain(self, p: Values, x: Values, by: Slopes) -> Slopes:
        by = super().chain(p, x, by)
        if "prior" not in x:
            return by
        start = self.start(p, x)
        moves = (start > START.low) & (start < START.high)
        through_start = by["start"] * np.where(moves, prior_lean(p, x), 0)
        return by | {
            "start": by["start"] * moves,
            "drift": by["drift"] - through_start / np.where(p.drift == 0, 1, p.drift),
            "bound": by["bound"] - through_start / p.bound,
        }

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        reasons = dict(super().declines(x))
        if "prior" in x:
            uneven = x.prior != 0.5
            reasons["needs priors strictly between 0 and 1"] = (x.prior == 0) | (x.prior == 1)
            reasons["needs response or stimulus, to tell which way the prior leans"] = uneven & (
                ACCURACY_CODED in x
            )
            reasons["needs some strength above 0 at each prior"] = uneven & (x.block_strength == 0)
        return reasons

    def guess(self, x: Values) -> Iterable[Mapping[str, ArrayLike]]:
        guesses = super().guess(x)
        if "prior" not in x:
            return guesses
        # The start must lie well between the bounds, or the observer would not sample at all.
        lean = np.nan_to_num(np.abs(np.log(x.prior / (1 - x.prior))) / x.block_strength)
        least = 1.5 * lean.max(axis=-1, keepdims=True)
        return [
            {
                **g,
                "drift": np.copysign(
                    np.maximum(np.abs(g["drift"]), least / g["bound"]), g["drift"]
                ),
            }
            for g in guesses
        ]

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        mean_drift = p.drift * x.block_strength
        derived = {
            **self.error_rates(p, 2 * mean_drift * p.bound),
            "information_rate": 2 * np.square(mean_drift) / np.log(2),
            **({"start": self.start(p, x)} if "prior" in x else {}),
        }
        by_prior = {name: Quantity(value, by=("prior",)) for name, value in derived.items()}
        return {**super().quantities(p, x), **by_prior}


class AsymmetricTest(SequentialTest):
    """Wald's test with its own chance of error for each response."""

    name = "sprt-asymmetric"
    parameters = {**WALK, "asymmetry": Bounded(START.low - 0.5, START.high - 0.5)}
    citation = "Laming (2010), Entropy 12, 720"
    nests = {"sprt": lambda p, x: {"asymmetry": 0}}

    def start(self, p: Values, x: Values) -> Array:
        return bayesian_start(p, x, p.asymmetry)

    def error_rates(self, p: Values, span: Array) -> Mapping[str, Array]:
        return {
            "epsilon_0": expit(-span * (0.5 + p.asymmetry)),
            "epsilon_1": expit(-span * (0.5 - p.asymmetry)),
        }

    def chain(self, p: Values, x: Values, by: Slopes) -> Slopes:
        by = super().chain(p, x, by)
        return by | {"asymmetry": by["start"]}

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        reason = "needs response or stimulus, to tell the two responses apart"
        return {reason: ACCURACY_CODED in x, **super().declines(x)}
