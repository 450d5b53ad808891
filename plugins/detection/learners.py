"""Observers whose criterion moves from trial to trial."""

from abc import abstractmethod

import numpy as np

from deciban import Array, Learner, NonNegative, Positive, Probability, Real, Values
from deciban.core.maths.recurrence import leaky_sum
from deciban.core.maths.units import total

from .observer import GaussianObserver, Named, Quantities
from .task import payoffs


def had_feedback(x: Values) -> Array:
    return x.feedback if "feedback" in x else np.ones((1, 1, 1))


class LinearLearner(Learner, GaussianObserver):
    """Its state starts at 0 in each session. After a trial, a share is kept and some is added."""

    @abstractmethod
    def update(self, p: Values, x: Values) -> tuple[Array, Array]:
        """The share kept and the amount added."""

    def initial_state(self, p: Values, x: Values) -> float:
        return 0.0

    def next_state(self, p: Values, x: Values) -> Array:
        kept, added = self.update(p, x)
        return np.asarray(kept * x.state + added)

    def states(self, p: Values, x: Values) -> Array:
        return leaky_sum(*self.update(p, x), x.first)

    def quantities(self, p: Values, x: Values) -> Quantities:
        return self.efficiency(p, x)


class ErrorCorrecting(LinearLearner):
    """The criterion steps away from each known error, and leaks back to its resting place."""

    name = "error-correcting"
    parameters = {
        "d": Real(-1, 5),
        "criterion": Real(-3, 3),
        "step_false_alarm": NonNegative(1),
        "step_miss": NonNegative(1),
        "leak": Probability(),
    }
    nests = {"sdt": lambda p, x: {"step_false_alarm": 0, "step_miss": 0, "leak": 0.1}}
    citation = "after Tanner, Rauk & Atkinson (1970), Journal of Mathematical Psychology 7, 259"
    criterion_parameter = "criterion"
    starts = 1  # the guesses cover the peaks

    def criterion(self, p: Values, x: Values) -> Array:
        return np.asarray(p.criterion + x.state)

    def update(self, p: Values, x: Values) -> tuple[Array, Array]:
        error = (x.response - x.stimulus) * had_feedback(x)
        return 1 - p.leak, error * np.where(error > 0, p.step_false_alarm, p.step_miss)

    def declines(self, x: Values) -> Named:
        return {"needs trials with feedback": total(x.count * had_feedback(x)) == 0}

    def guess(self, x: Values) -> list[Named]:
        rough = self.rough(x)
        # Further peaks lie at a slow or a fast leak, and where one step alone offsets a bias.
        kinds = [
            (0, 0.02, 0.02, 0.002),
            (0, 0.15, 0.15, 0.4),
            (-1, 0.1, 0, 0.01),
            (1, 0, 0.1, 0.01),
        ]
        return [
            {
                "d": rough["d"],
                "criterion": rough["criterion"] + bias,
                "step_false_alarm": up,
                "step_miss": down,
                "leak": leak,
            }
            for bias, up, down, leak in kinds
        ]


class Fraction(Positive):
    """Above 0 and at most 1, searched on a log scale.

    For an observer at chance, d and the learning shrink together, which is straight only in logs.
    """

    high_edge = Probability.high_edge


class PriorLearner(LinearLearner):
    """The Bayes criterion for a leaky running estimate of the signal's probability."""

    name = "prior-learner"
    parameters = {"d": Positive(0.2, 5), "rate": Fraction(0.003, 1), "weight": Fraction(0.02, 1)}
    citation = "Norton, Acerbi, Ma & Landy (2019), PLoS Computational Biology 15, e1006681"

    def criterion(self, p: Values, x: Values) -> Array:
        prior = np.clip(0.5 + p.weight * x.state, 0, 1)  # rounding can pass the ends
        return self.sensations(p, x).bayes(payoffs(x).log_beta(prior))

    def update(self, p: Values, x: Values) -> tuple[Array, Array]:
        believed = np.where(had_feedback(x) == 1, x.stimulus, x.response)
        return 1 - p.rate, p.rate * (believed - 0.5)

    def guess(self, x: Values) -> list[Named]:
        d = self.rough(x)["d"]
        return [{"d": d, "rate": rate, "weight": 0.5} for rate in (0.1, 0.005, 0.7)]
