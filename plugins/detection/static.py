"""Observers whose criterion stays put within a block."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.special import ndtri

from deciban import (
    Array,
    Bounded,
    ChoiceModel,
    Fixed,
    MixtureWeight,
    Parameter,
    Positive,
    Probability,
    Real,
    Values,
)
from deciban.core.maths.units import total

from .observer import GaussianObserver, Named, Quantities, by_block, chance_error, yes_rate
from .task import BLOCK, payoffs

GREEN_SWETS = "Green & Swets (1966), Signal Detection Theory and Psychophysics"
MALONEY_ZHANG = "Maloney & Zhang (2010), Vision Research 50, 2362"
MAX_LEVELS = 100


def certain_prior(x: Values) -> Named:
    return {"needs priors between 0 and 1, since it never errs at 0 or 1": x.prior % 1 == 0}


def too_many_blocks(x: Values) -> Named:
    reason = f"has a parameter for each prior and payoff, and there are over {MAX_LEVELS}"
    return {reason: x.block_number > MAX_LEVELS}


def block_yes_rate(x: Values) -> Array:
    """In each row, the share of yes in its block."""
    blocks = np.arange(1, x.block_number.max() + 1).reshape(-1, 1, 1, 1) == x.block_number
    return np.asarray((yes_rate(x, blocks) * blocks).sum(axis=0))


class Sdt(GaussianObserver):
    """Equal-variance signal detection with one criterion for all blocks."""

    name = "sdt"
    parameters = {"d": Real(-1, 5), "criterion": Real(-3, 3)}
    citation = GREEN_SWETS
    criterion_parameter = "criterion"
    starts = 1  # a probit regression, whose likelihood is log-concave

    def criterion(self, p: Values, x: Values) -> Array:
        return p.criterion


class BayesCriterion(GaussianObserver):
    """The criterion that maximises expected gain, given the block's prior and payoffs."""

    name = "bayes-criterion"
    parameters: Mapping[str, Parameter | Fixed] = {"d": Positive(0.2, 5)}
    requires: tuple[str, ...] = ("prior",)
    citation = GREEN_SWETS
    nests = {"ideal-observer": lambda p, x: {"d": np.sqrt(p.efficiency) * x.ideal_dprime}}

    def criterion(self, p: Values, x: Values) -> Array:
        return self.sensations(p, x).bayes(payoffs(x).log_beta(x.prior))

    def declines(self, x: Values) -> Named:
        return certain_prior(x)


class IdealObserver(BayesCriterion):
    """The Bayes criterion, with a share of the ideal observer's squared sensitivity."""

    name = "ideal-observer"
    parameters = {"efficiency": Positive(0.01, 1)}
    requires = ("prior", "ideal_dprime")
    citation = "Tanner & Birdsall (1958), Journal of the Acoustical Society of America 30(10)"
    nests = {}

    def sensitivity(self, p: Values, x: Values) -> Array:
        return np.asarray(np.sqrt(p.efficiency) * x.ideal_dprime)

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        return {"efficiency": Bounded(1e-6, 1)} if "evidence" in columns else self.parameters

    def declines(self, x: Values) -> Named:
        hidden = x.ideal_dprime.max(axis=-1, keepdims=True) < 1.96 * chance_error(x)
        reason = "needs enough trials to tell the ideal observer itself from chance"
        return {**certain_prior(x), reason: hidden}

    def guess(self, x: Values) -> Named:
        return {"efficiency": (self.rough(x)["d"] / x.ideal_dprime) ** 2}


class ConservativeCriterion(GaussianObserver):
    """A criterion that moves a share gamma of the way that Bayes' rule asks, plus a bias."""

    name = "conservative-criterion"
    parameters = {"d": Real(-1, 5), "gamma": Real(-0.5, 2), "bias": Real(-3, 3)}
    criterion_parameter = "bias"
    requires = ("prior",)
    citation = GREEN_SWETS
    nests = {
        "bayes-criterion": lambda p, x: {"gamma": 1, "bias": 0},
        "sdt": lambda p, x: {"gamma": 0, "bias": p.criterion},
    }

    def criterion(self, p: Values, x: Values) -> Array:
        return np.asarray(p.gamma * BayesCriterion().criterion(p, x) + p.bias)

    def declines(self, x: Values) -> Named:
        spread = np.ptp(payoffs(x).log_beta(x.prior), axis=-1, keepdims=True)
        reason = "needs blocks with two different optimal criteria (priors or payoffs)"
        return {**certain_prior(x), reason: spread < 1e-9}

    def guess(self, x: Values) -> list[Named]:
        rough = self.rough(x)
        # The criterion is singular at d = 0, so the search cannot cross it: start on both sides.
        d = np.where(rough["d"] == 0, 0.01, rough["d"])
        return [
            {"d": d, "gamma": np.minimum(np.abs(d), 1) / 2, "bias": rough["criterion"]},
            {"d": -d / 4, "gamma": 0, "bias": rough["criterion"]},
        ]


class MatchingCriterion(GaussianObserver):
    """Probability matching: the criterion at which yes is as frequent as the signal."""

    name = "matching-criterion"
    parameters = {"d": Positive(0.2, 5)}
    requires = ("prior",)
    citation = "Thomas & Legge (1970), Psychological Review 77, 65"

    def criterion(self, p: Values, x: Values) -> Array:
        return self.sensations(p, x).matching(x.prior)

    def declines(self, x: Values) -> Named:
        return certain_prior(x)


class MinimaxCriterion(GaussianObserver):
    """The criterion with the best worst case, whatever the prior."""

    name = "minimax-criterion"
    parameters = {"d": Positive(0.2, 5)}
    citation = MALONEY_ZHANG

    def criterion(self, p: Values, x: Values) -> Array:
        return self.sensations(p, x).minimax(payoffs(x))

    def declines(self, x: Values) -> Named:
        gains = payoffs(x)
        one_sided = (gains.hit <= gains.false_alarm) | (gains.correct_rejection <= gains.miss)
        return {"would always give the same response under these payoffs": one_sided}


def _as_free(model: GaussianObserver, p: Values, x: Values) -> Named:
    return {"criterion": model.criterion(p, x)}


class FreeCriterion(Sdt):
    """Equal-variance signal detection with a free criterion in each block."""

    name = "free-criterion"
    parameters = {"d": Real(-1, 5), "criterion": Real(-3, 3, by=BLOCK)}
    nests = {
        "sdt": lambda p, x: {},
        "bayes-criterion": lambda p, x: _as_free(BayesCriterion(), p, x),
        "conservative-criterion": lambda p, x: _as_free(ConservativeCriterion(), p, x),
        "matching-criterion": lambda p, x: _as_free(MatchingCriterion(), p, x),
        "minimax-criterion": lambda p, x: _as_free(MinimaxCriterion(), p, x),
    }

    def declines(self, x: Values) -> Named:
        return too_many_blocks(x)

    def guess(self, x: Values) -> Named:
        rough = self.rough(x)
        shift = ndtri(yes_rate(x, np.ones(1))) - ndtri(block_yes_rate(x))
        return {"d": rough["d"], "criterion": rough["criterion"] + shift / 2}


class TwoHighThreshold(ChoiceModel):
    """Either stimulus is recognised for certain, or else the observer guesses."""

    name, task = "two-high-threshold", "detection"
    parameters = {
        "detect_old": MixtureWeight(by="strength"),
        "detect_new": MixtureWeight(by="strength"),
        "guess": Probability(by=BLOCK),
    }
    citation = "Snodgrass & Corwin (1988), Journal of Experimental Psychology: General 117, 34"

    def probabilities(self, p: Values, x: Values) -> list[Array]:
        detected = np.where(x.stimulus == 1, p.detect_old, p.detect_new)
        return [
            detected * (1 - x.stimulus) + (1 - detected) * (1 - p.guess),
            detected * x.stimulus + (1 - detected) * p.guess,
        ]

    def declines(self, x: Values) -> Named:
        if "strength" not in x:
            return too_many_blocks(x)
        n_strengths = 1 + total(np.diff(np.sort(x.strength)) > 0)
        reason = "has parameters for each strength, and there are over 20"
        return {**too_many_blocks(x), reason: n_strengths > 20}

    def guess(self, x: Values) -> list[Named]:
        hits, false_alarms = yes_rate(x, x.stimulus), yes_rate(x, 1 - x.stimulus)
        detected = np.clip(hits - false_alarms, 0.05, 0.9)
        usual = {"detect_old": detected, "detect_new": detected, "guess": block_yes_rate(x)}
        # Where several blocks' rates lie close together, each one-threshold model has a peak too.
        several = x.block_number.max(axis=-1, keepdims=True) > 1
        ends: list[Named] = [
            {"detect_old": detected / (1 - false_alarms), "detect_new": 0, "guess": false_alarms},
            {"detect_old": 0, "detect_new": detected / hits, "guess": hits},
        ]
        return [usual, *({k: np.where(several, end[k], usual[k]) for k in usual} for end in ends)]

    def quantities(self, p: Values, x: Values) -> Quantities:
        if "prior" not in x or "strength" in x:
            return {}
        rates = (1 - p.detect_new) * p.guess, p.detect_old + (1 - p.detect_old) * p.guess
        return {"expected_gain": by_block(payoffs(x).bayes_gain(*rates, x.prior))}
