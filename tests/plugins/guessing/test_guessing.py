import numpy as np
import polars as pl
import pytest
from scipy.special import betaln

import deciban
from tests.plugins.judgment import assert_draws, assert_recovers, assert_refused, estimate, loglik


def sessions(n, trials, a, b, seed=0):
    rng = np.random.default_rng(seed)
    successes = rng.binomial(trials, rng.beta(a, b, n))
    return pl.DataFrame({"successes": successes, "trials": trials, "chance": 0.2})


def test_mrs_stewart_has_the_figures_recomputed_from_jaynes():
    tests = deciban.compare("mrs-stewart").lr_tests
    test = tests.filter(null_model="chance", alt_model="free-rate").row(0, named=True)
    assert test["statistic"] / 2 == pytest.approx(314.015, abs=5e-4)
    assert test["decibans"] == pytest.approx(1363.75, abs=5e-3)
    assert test["log10_p"] == pytest.approx(-137.87, abs=5e-3)


def test_a_likelier_deception_keeps_telepathy_improbable():
    def telepathy(models):
        priors = {
            name: p for name, p in (("free-rate", 1e-10), ("deception", 1e-6)) if name in models
        }
        ranking = deciban.fit("mrs-stewart", models=models, priors=priors).rankings
        return ranking.filter(model="free-rate")["posterior"].item()

    assert telepathy(["chance", "free-rate"]) > 0.999999
    assert telepathy(["chance", "free-rate", "deception"]) == pytest.approx(1e-4, rel=1e-3)


def test_the_urn_is_the_beta_binomial_without_its_coefficient():
    table = sessions(12, 25, 2, 6)
    k = table["successes"].to_numpy()
    exact = (betaln(1 + k, 3 + 25 - k) - betaln(1, 3)).sum()
    assert loglik(table, "guessing", "overdispersed[rate=0.25,correlation=0.2]") == pytest.approx(
        exact
    )


@pytest.mark.parametrize(("n", "trials", "a", "b"), [(200, 25, 2, 6), (80, 800, 75, 225)])
def test_sessions_with_their_own_rates_are_recovered(n, trials, a, b):
    results = deciban.fit(sessions(n, trials, a, b), task="guessing")
    assert_recovers(results, "overdispersed", rate=0.25, correlation=1 / (a + b + 1))


def test_rigged_trials_are_recovered():
    rng = np.random.default_rng(1)
    correct = (rng.integers(5, size=20_000) == 0) | (rng.random(20_000) < 0.1)
    results = deciban.fit(pl.DataFrame({"correct": correct, "chance": 0.2}), task="guessing")
    assert_recovers(results, "deception", rigged=0.1)


def test_totals_a_frequency_table_and_trials_agree():
    totals = sessions(20, 6, 2, 6)
    frequencies = totals.group_by(pl.all()).len("count")
    trials = totals.with_row_index("session").join(pl.DataFrame({"n": range(6)}), how="cross")
    trials = trials.select("session", "chance", correct=pl.col("n") < pl.col("successes"))
    fits = [
        deciban.fit(t, task="guessing").fits.sort("model") for t in (totals, frequencies, trials)
    ]
    for other in fits[1:]:
        assert other["loglik"].to_list() == pytest.approx(fits[0]["loglik"].to_list())
        assert set(other["n_obs"]) == {120}


def test_deception_cannot_explain_a_score_below_chance():
    table = pl.DataFrame({"successes": [0], "trials": [50], "chance": [0.2]})
    results = deciban.fit(table, task="guessing")
    assert estimate(results, "deception", "rigged")["at_bound"]
    assert estimate(results, "free-rate", "rate")["value"] == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"successes": [11, 1]}, "cannot exceed trials"),
        ({"chance": 1.0}, "succeed and to fail"),
        ({"trials": 10**7}, "--set session=1"),
    ],
)
def test_bad_rows_are_refused(change, words):
    assert_refused({"successes": [3, 1], "trials": 10, "chance": 0.2} | change, "guessing", words)


@pytest.mark.parametrize("unit", [None, "s1"])
def test_the_figure(unit):
    assert_draws(deciban.fit("simulated-guessing"), unit=unit)


def test_sixteen_of_24_is_no_evidence_of_rigging():
    """The binomial tail is 0.076, where the chi-bar-squared law would give 0.0496."""
    table = pl.DataFrame({"successes": [16], "trials": [24], "chance": [0.5]})
    tests = deciban.compare(table, task="guessing", models=["chance", "deception"]).lr_tests
    row = tests.filter(alt_model="deception").row(0, named=True)
    assert row["method"] == "bootstrap"
    assert row["p_value"] == pytest.approx(0.076, abs=3 * row["p_se"])
