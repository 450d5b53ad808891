import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import entropy

import deciban
from deciban import Values
from deciban.plugins.selection.reasoners import (
    Divergence,
    OptimalDataSelection,
    get_hidden_side_probabilities,
)
from deciban.plugins.selection.task import CARDS
from tests.plugins.judgment import (
    assert_draws,
    assert_recovers,
    assert_refused,
    assert_search_is_wide_enough,
    loglik,
)


def worth(model, p_rate, q_ratio, exceptions):
    p = Values({"p_rate": np.array(p_rate), "q_ratio": np.array(q_ratio)})
    x = Values({"exceptions": np.array(exceptions)})
    with np.errstate(divide="ignore"):
        return model.get_worth(*get_hidden_side_probabilities(p, x))


def dealt_worth(p_rate, q_ratio, n=1_000_000):
    """Deal a pack that obeys the rule, shuffle its backs for the rival, and turn cards over."""
    rng = np.random.default_rng(0)
    p = rng.random(n) < p_rate
    q = rng.random(n) < np.where(p, 0.9, 0.9 * q_ratio)
    seen = [[q[p].mean(), q[~p].mean(), p[q].mean(), p[~q].mean()] for q in (q, rng.permutation(q))]
    hidden = np.array([seen, 1 - np.array(seen)])
    gain = np.log(2) - (hidden.mean(axis=1) * entropy(hidden, axis=1)).sum(axis=0)
    return gain, entropy(hidden[:, 0], hidden[:, 1]) + entropy(hidden[:, 1], hidden[:, 0])


def test_cards_worth_matches_a_dealt_pack():
    gain, divergence = dealt_worth(0.3, 0.2)
    assert worth(OptimalDataSelection(), 0.3, 0.2, 0.1) == pytest.approx(gain, rel=0.02)
    assert worth(Divergence(), 0.3, 0.2, 0.1) == pytest.approx(divergence, rel=0.02)


def test_rare_properties_rank_the_cards_as_people_do():
    p, not_p, q, not_q = worth(OptimalDataSelection(), 0.1, 0.1, 0)
    assert p > q > not_q > not_p


def test_without_exceptions_only_the_logical_cards_have_infinite_divergence():
    assert np.isinf(worth(Divergence(), 0.25, 0.5, 0)).tolist() == [True, False, False, True]


def people(tendencies, n=5000):
    return pl.DataFrame(np.random.default_rng(1).random((n, 4)) < tendencies, list(CARDS))


@pytest.mark.parametrize(
    ("model", "tendencies", "truth"),
    [
        ("logic", [0.8, 0.2, 0.2, 0.8], {"error": 0.2}),
        ("matching-bias", [0.9, 0.1, 0.9, 0.1], {"error": 0.1}),
        ("independent-cards", [0.2, 0.7, 0.9, 0.6], {"turn_not_p": 0.7, "turn_not_q": 0.6}),
    ],
)
def test_simple_accounts_are_recovered(model, tendencies, truth):
    assert_recovers(deciban.fit(people(tendencies), task="selection"), model, **truth)


@pytest.mark.parametrize(
    ("index", "model", "intercept", "slope"),
    [
        (0, "optimal-data-selection", -4.75, 17.9),
        (1, "divergence", -4.47, 16.77),
        (0, "optimal-data-selection[intercept=-2,slope=9]", -2, 9),
    ],
)
def test_informed_accounts_are_recovered(index, model, intercept, slope):
    value = dealt_worth(0.3, 0.2)[index]
    table = people(expit(intercept + slope * value / value.sum())).with_columns(exceptions=0.1)
    results = deciban.fit(table, task="selection", models=[model, "independent-cards"])
    assert_recovers(results, model, p_rate=0.3, q_ratio=0.2)


@pytest.mark.parametrize("patterns", [["1001", "0010"], [1001, 10]])
def test_patterns_are_read_in_order_with_or_without_leading_zeros(patterns):
    exact = 3 * np.log(0.9**4) + np.log(0.9 * 0.1**3)
    table = {"pattern": patterns, "count": [3, 1]}
    assert loglik(table, "selection", "logic[error=0.1]") == pytest.approx(exact)


def test_unanimous_logicians_are_fitted():
    fits = deciban.fit(pl.DataFrame({"pattern": ["1001"], "count": [20]}), task="selection").fits
    assert set(fits["status"]) == {"converged"}
    assert fits.filter(model="logic")["loglik"].item() == 0


@pytest.mark.parametrize("pattern", ["1020", "pq", "10010"])
def test_other_patterns_are_refused(pattern):
    assert_refused({"pattern": ["1000", pattern]}, "selection", "four digits")


def test_the_meta_analysis(shared):
    results = assert_search_is_wide_enough(
        shared / "data/wason/ragni_16pattern.csv",
        task="selection",
        unpivot="{pattern:d}",
        column={"subject": "_row"},
    )
    assert results.fits.filter(model="logic")["n_obs"].sum() == 7991
    assert results.rankings["model"][0] == "independent-cards"


@pytest.mark.parametrize("model", [OptimalDataSelection(), Divergence()], ids=lambda m: m.name)
def test_default_line_on_the_meta_analysis_beats_its_neighbours(shared, model):
    def compute_loglik(shift, factor):
        intercept, slope = (factor * value for value in model.default_line.values())
        return (
            deciban.fit(
                shared / "data/wason/ragni_16pattern.csv",
                task="selection",
                unpivot="{pattern:d}",
                column={"subject": "_row"},
                set={"exceptions": 0.25},
                models=f"{model.name}[intercept={intercept + shift},slope={slope}]",
            )
            .fits["loglik"]
            .sum()
        )

    neighbours = [(0.05, 1), (-0.05, 1), (0, 0.9), (0, 1.1)]
    assert compute_loglik(0, 1) > max(compute_loglik(*neighbour) for neighbour in neighbours)


def test_the_figure():
    assert_draws(deciban.fit("simulated-selection"))
