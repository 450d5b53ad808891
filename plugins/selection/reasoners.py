"""Accounts of the selection task. Each gives every card a probability of being turned."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, xlog1py

from deciban import Array, Bounded, ChoiceModel, Fixed, Parameter, Probability, Real, Values
from deciban.plugins.selection.task import CARDS, TURNED

LAMING = "Laming (2010), Entropy 12, 720, section 3.3"


class LogBounded(Bounded):
    """Searched on a log scale: where p and q are both rare, only their ratio matters."""

    logarithmic = True


RATE = LogBounded(1e-5, 1 - 1e-5)  # at exactly 0 or 1, the shares of worth are 0/0


def _turned_shares(x: Values) -> list[Array]:
    """How often each card was turned."""
    counts = x.counts.sum(axis=-1, keepdims=True)
    return [counts[turned].sum(axis=0) / counts.sum(axis=0) for turned in TURNED.T]


class Reasoner(ChoiceModel):
    """Each card is turned or left independently of the others."""

    task, citation = "selection", LAMING

    @abstractmethod
    def tendencies(self, p: Values, x: Values) -> Sequence[Array]:
        """The probabilities of turning p, not-p, q and not-q."""

    def probabilities(self, p: Values, x: Values) -> Array:
        cards = np.broadcast_arrays(*self.tendencies(p, x))
        patterns = np.ones((1, *cards[0].shape))
        for turned in reversed(cards):
            patterns = np.concatenate([(1 - turned) * patterns, turned * patterns])
        return patterns


class Logic(Reasoner):
    """Turn p and not-q, the two cards that could refute the rule, and slip on each at one rate."""

    name = "logic"
    parameters = {"error": Probability(0.5)}
    starts = 1
    intended = (1, 0, 0, 1)

    def tendencies(self, p: Values, x: Values) -> Sequence[Array]:
        return [1 - p.error if turn else p.error for turn in self.intended]

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        slips = [np.abs(t - s) for t, s in zip(self.intended, _turned_shares(x), strict=True)]
        return {"error": np.mean(slips, axis=0).clip(0, 0.5)}


class Matching(Logic):
    """Matching bias: turn p and q, the two cards that the rule names, with slips."""

    name, citation = "matching-bias", "Evans & Lynch (1973)"
    intended = (1, 0, 1, 0)


def get_hidden_side_probabilities(p: Values, x: Values) -> tuple[Array, Array]:
    """For each card, P(q or p on its hidden side) under independence, and the rule's excess.

    The two hypotheses agree on P(p) and P(q). The excess is written out, not found by subtraction,
    because it vanishes as ``q_ratio`` tends to 1.
    """
    p_rate, q_given_p = p.p_rate, 1 - x.exceptions
    q_rate = q_given_p * (p_rate + (1 - p_rate) * p.q_ratio)
    covariance = p_rate * (1 - p_rate) * q_given_p * (1 - p.q_ratio)
    visible = np.stack(np.broadcast_arrays(p_rate, p_rate - 1, q_rate, q_rate - 1))
    return np.stack(np.broadcast_arrays(q_rate, q_rate, p_rate, p_rate)), covariance / visible


def _get_information(probability: Array, half_difference: Array) -> Array:
    """In nats, one outcome's part of the information about two equally likely hypotheses."""
    ratio = np.clip(half_difference / probability, -1, 1)
    nats: Array = probability * (xlog1py(1 + ratio, ratio) + xlog1py(1 - ratio, -ratio)) / 2
    return nats


class OptimalDataSelection(Reasoner):
    """Turn the cards that are expected to tell most about the rule, as against independence.

    A card's share of the four cards' worth gives its log odds of being turned, by a line whose
    ``intercept`` and ``slope`` are fixed unless a spec names them.
    """

    name = "optimal-data-selection"
    citation = "after Oaksford & Chater (1994, 2003) and Hattori (2002)"
    parameters = {"p_rate": RATE, "q_ratio": RATE, "intercept": Real(-8, 0), "slope": Real(1, 30)}
    default_line = {"intercept": -4.75, "slope": 17.9}
    """Estimated from 99 experiments by benchmarks/selection.py."""

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        return {**self.parameters, **{name: Fixed(v) for name, v in self.default_line.items()}}

    def get_worth(self, independent: Array, excess: Array) -> Array:
        """Of each card: the expected information gain, with both hypotheses equally likely."""
        mean = independent + excess / 2
        nats: Array = _get_information(mean, excess / 2) + _get_information(1 - mean, excess / 2)
        return nats

    def tendencies(self, p: Values, x: Values) -> Sequence[Array]:
        worth = self.get_worth(*get_hidden_side_probabilities(p, x))
        return list(expit(p.intercept + p.slope * worth / worth.sum(axis=0)))

    def guess(self, x: Values) -> Sequence[Mapping[str, ArrayLike]]:
        corners = ((0.25, 0.15), (0.1, 0.85), (0.8, 0.2))
        return [{"p_rate": rate, "q_ratio": ratio, **self.default_line} for rate, ratio in corners]

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike]:
        return {"q_rate": get_hidden_side_probabilities(p, x)[0][0]}


class Divergence(OptimalDataSelection):
    """As optimal data selection, but a card is worth the divergence between the hypotheses.

    Laming's rule has no exceptions and is silent about not-p and q, so it predicts logic.
    """

    name, citation = "divergence", f"after {LAMING}"
    default_line = {"intercept": -4.47, "slope": 16.77}

    def declines(self, x: Values) -> Mapping[str, ArrayLike]:
        reason = "needs exceptions above 0: without any, it turns p and not-q, as logic does"
        return {reason: x.exceptions == 0}

    def get_worth(self, independent: Array, excess: Array) -> Array:
        log_odds_ratio = np.log1p(excess / independent) - np.log1p(-excess / (1 - independent))
        nats: Array = excess * log_odds_ratio
        return nats


class IndependentCards(Reasoner):
    """Each card has its own probability of being turned."""

    name, citation = "independent-cards", "Evans (1977)"
    parameters = {f"turn_{card}": Probability() for card in CARDS}
    nests = {
        model.name: lambda p, x, model=model: dict(
            zip(IndependentCards.parameters, model.tendencies(p, x), strict=True)
        )
        for model in (Logic(), Matching(), OptimalDataSelection(), Divergence())
    }
    starts = 1

    def tendencies(self, p: Values, x: Values) -> Sequence[Array]:
        return [p[name] for name in self.parameters]

    def guess(self, x: Values) -> Mapping[str, ArrayLike]:
        return dict(zip(self.parameters, _turned_shares(x), strict=True))
