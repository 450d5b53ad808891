"""Theories of a gamble's worth. The log odds of choosing B rise with its lead over A."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, expit

from deciban import Array, ChoiceModel, NonNegative, Parameter, Positive, Quantity, Real, Values
from deciban.core.maths.scatter import trial_mean

LAMING = "Laming (2010), Entropy 12, 720, section 3.4"
Derivatives = dict[str, Array]


def ranked(payoffs: Array, probabilities: Array) -> tuple[Array, Array]:
    """Payoffs from worst to best. Equal ones are one outcome, held by the last of them."""
    order = np.argsort(payoffs, axis=0)
    payoffs = np.take_along_axis(payoffs, order, axis=0)
    chances = np.take_along_axis(probabilities, order, axis=0) / probabilities.sum(axis=0)
    for index in range(1, len(payoffs)):
        repeated = chances[index - 1] * (payoffs[index] == payoffs[index - 1])
        chances[index] += repeated
        chances[index - 1] -= repeated
    return payoffs, chances


def _gambles(x: Values) -> list[tuple[Array, Array]]:
    return [ranked(x[f"{side}_payoffs"], x[f"{side}_probabilities"]) for side in "ab"]


def _compute_utilities(p: Values, x: Values) -> Array:
    steepness = np.where(x.is_loss > 0, p.loss_aversion, 1)
    utilities: Array = steepness * x.sign * np.exp(p.curvature * x.log_size)
    return utilities


class ExpectedValue(ChoiceModel):
    """A gamble is worth its mean payoff."""

    name, task, citation = "expected-value", "gamble", LAMING
    parameters: Mapping[str, Parameter] = {"sensitivity": NonNegative(1)}
    starts = 1

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        """Both gambles' outcomes in one vector, with A's probabilities negative."""
        (a, a_chances), (b, b_chances) = _gambles(x)
        payoffs, signed = np.concatenate([a, b]), np.concatenate([-a_chances, b_chances])
        lead = (signed * payoffs).sum(axis=0)
        typical = trial_mean(np.abs(lead), x) + x.largest_payoff.max(-1, keepdims=True) / 200
        return {"payoffs": payoffs, "signed_chances": signed, "lead": lead, "typical_lead": typical}

    def log_odds(self, p: Values, x: Values) -> Array:
        """Of choosing B."""
        log_odds: Array = p.sensitivity * x.lead
        return log_odds

    def differentiate_log_odds(self, p: Values, x: Values) -> tuple[Array, Derivatives]:
        """Return `log_odds`, and its derivative by each parameter."""
        return self.log_odds(p, x), {"sensitivity": x.lead}

    def probabilities(self, p: Values, x: Values) -> list[Array]:
        log_odds = self.log_odds(p, x)
        return [expit(-log_odds), expit(log_odds)]

    def derivatives(self, p: Values, x: Values) -> tuple[ArrayLike, Mapping[str, ArrayLike]]:
        log_odds, by = self.differentiate_log_odds(p, x)
        a, b = expit(-log_odds), expit(log_odds)
        by_log_odds = np.stack([-a * b, a * b])
        return [a, b], {name: by_log_odds * derivative for name, derivative in by.items()}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        return {"sensitivity": (0, 5 / x.typical_lead)}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {"sensitivity": 1 / x.typical_lead}


class ExpectedUtility(ExpectedValue):
    """A gamble is worth its mean utility: a power of the payoff, steeper for losses."""

    name, citation = "expected-utility", f"von Neumann & Morgenstern (1944); {LAMING}"
    parameters = {
        **ExpectedValue.parameters,
        "curvature": Positive(0.2, 2.5),
        "loss_aversion": Positive(0.3, 4),
    }
    nests = {"expected-value": lambda p, x: {"curvature": 1, "loss_aversion": 1}}
    starts = 3

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        columns = super().precompute(x)
        payoffs = np.asarray(columns["payoffs"])
        size = np.log(np.where(payoffs == 0, 1, np.abs(payoffs) / x.largest_payoff))
        # With losses alone, loss aversion would only rescale the sensitivity.
        is_loss = (payoffs < 0) * x.gains_and_losses
        sign = np.sign(payoffs) * x.largest_payoff
        return {**columns, "log_size": size, "sign": sign, "is_loss": is_loss}

    def weights(self, p: Values, x: Values) -> Array:
        return x.signed_chances

    def differentiate_weights(self, p: Values, x: Values) -> tuple[Array, Derivatives]:
        return self.weights(p, x), {}

    def log_odds(self, p: Values, x: Values) -> Array:
        log_odds: Array = p.sensitivity * (self.weights(p, x) * _compute_utilities(p, x)).sum(
            axis=0
        )
        return log_odds

    def differentiate_log_odds(self, p: Values, x: Values) -> tuple[Array, Derivatives]:
        utilities, (weights, by_weight) = _compute_utilities(p, x), self.differentiate_weights(p, x)
        terms = weights * utilities
        by_term = {
            "curvature": terms * x.log_size,
            "loss_aversion": terms * x.is_loss / p.loss_aversion,
            **{name: derivative * utilities for name, derivative in by_weight.items()},
        }
        lead = terms.sum(axis=0)
        by = {name: p.sensitivity * term.sum(axis=0) for name, term in by_term.items()}
        return p.sensitivity * lead, by | {"sensitivity": lead}

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {**super().guess(x), "curvature": 0.9, "loss_aversion": 1}


class EntropyModified(ExpectedUtility):
    """Expected utility, plus a liking or dislike for the gamble's entropy."""

    name, citation = "entropy-modified", f"Luce, Ng, Marley & Aczél (2008); {LAMING}"
    parameters = {**ExpectedUtility.parameters, "entropy_weight": Real(-4, 4)}
    nests = {"expected-utility": lambda p, x: {"entropy_weight": 0}}

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        a, b = (entr(chances).sum(axis=0) for _, chances in _gambles(x))
        return {**super().precompute(x), "entropy_lead": b - a}

    def log_odds(self, p: Values, x: Values) -> Array:
        log_odds: Array = super().log_odds(p, x) + p.entropy_weight * x.entropy_lead
        return log_odds

    def differentiate_log_odds(self, p: Values, x: Values) -> tuple[Array, Derivatives]:
        log_odds, by = super().differentiate_log_odds(p, x)
        return log_odds + p.entropy_weight * x.entropy_lead, by | {"entropy_weight": x.entropy_lead}

    def quantities(self, p: Values, x: Values) -> Mapping[str, Quantity]:
        return {"alpha": Quantity(p.entropy_weight / p.sensitivity, denominator=p.sensitivity)}


class ProspectTheory(ExpectedUtility):
    """Cumulative prospect theory: utilities are weighted by distorted tail probabilities."""

    name, citation = "prospect-theory", "Tversky & Kahneman (1992); Prelec (1998)"
    parameters = {**ExpectedUtility.parameters, "gamma": Positive(0.25, 2)}
    nests = {"expected-utility": lambda p, x: {"gamma": 1}}

    def precompute(self, x: Values) -> Mapping[str, ArrayLike]:
        """For each outcome, ln(−ln P) of one at least as extreme, and of one more extreme."""
        sides, reaching, beyond = [], [], []
        for side, (payoffs, chances) in zip((-1, 1), _gambles(x), strict=True):
            better, worse = _before(chances[::-1])[::-1], _before(chances)
            further, nearer = np.where(payoffs < 0, [worse, better], [better, worse])
            sides.append(np.full(chances.shape, side))
            reaching.append(_log_surprisal(further + chances, nearer))
            beyond.append(_log_surprisal(further, nearer + chances))
        parts = {"side": sides, "reaching": reaching, "beyond": beyond}
        return {**super().precompute(x), **{k: np.concatenate(v) for k, v in parts.items()}}

    def weights(self, p: Values, x: Values) -> Array:
        reaching, beyond = (np.exp(-np.exp(p.gamma * tail)) for tail in (x.reaching, x.beyond))
        weights: Array = x.side * (reaching - beyond)
        return weights

    def differentiate_weights(self, p: Values, x: Values) -> tuple[Array, Derivatives]:
        tails = np.stack([x.reaching, x.beyond])
        power = np.exp(p.gamma * tails)
        distorted = np.exp(-power)
        # A probability of 0 or 1 has an infinite tail, and a weight that gamma does not change.
        by_gamma = np.where((distorted > 0) & (power > 0), -distorted * power * tails, 0)
        return x.side * (distorted[0] - distorted[1]), {
            "gamma": x.side * (by_gamma[0] - by_gamma[1])
        }

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return {**super().guess(x), "gamma": 0.8}


def _before(chances: Array) -> Array:
    return np.concatenate([np.zeros_like(chances[:1]), np.cumsum(chances[:-1], axis=0)])


def _log_surprisal(chance: Array, rest: Array) -> Array:
    """ln(−ln chance). The weighting is infinitely steep at 1, so that must be met exactly."""
    with np.errstate(divide="ignore"):
        result: Array = np.log(np.log1p(rest / chance))
    return result
