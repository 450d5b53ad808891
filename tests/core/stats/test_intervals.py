import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.special import logit, ndtr, xlogy
from scipy.stats import chi2

from deciban import InputError
from deciban.core.settings import Settings
from deciban.core.stats.assessment import assess
from deciban.core.stats.intervals import profile_curve
from tests.core.toys import Ladder, Measure, coin_trials, estimate, fit_toy
from tests.fitting import trials_of

DROP = chi2.ppf(0.95, 1) / 2
LEVELS = np.linspace(-2, 2, 7)


def assessed(trials, spec, **settings):
    errors = {}
    fitted, _ = assess(trials, fit_toy(trials, spec), Settings(**settings), errors)
    assert not errors
    return fitted


def interval(fitted, parameter, **where):
    return fitted.estimates.filter(parameter=parameter, **where)["lower", "upper"].row(0)


def binomial_interval(yes, n, drop=DROP):
    def excess(p):
        return xlogy(yes, p * n / yes) + xlogy(n - yes, (1 - p) * n / (n - yes)) + drop

    return brentq(excess, 1e-12, yes / n), brentq(excess, yes / n, 1 - 1e-12)


def test_wald_is_kept_where_the_likelihood_is_normal_and_replaced_where_it_is_not():
    trials = coin_trials([[250], [3]], 500)
    fitted = assessed(trials, "rate")
    assert estimate(fitted, "rate", "interval") == ["wald", "profile"]
    variance = 3 / 500 * (1 - 3 / 500)
    bartlett_factor = 1 + (1 - variance) / (6 * 500 * variance)
    expected = binomial_interval(3, 500, DROP * bartlett_factor)
    assert interval(fitted, "rate", unit="1") == pytest.approx(expected, rel=2e-3)
    assert set(assessed(trials, "rate", intervals="wald").estimates["interval"]) == {"wald"}


def test_an_estimate_on_a_bound_gets_a_one_sided_interval():
    fitted = assessed(coin_trials([0], 40), "rate")
    assert interval(fitted, "rate") == pytest.approx((0, 1 - np.exp(-DROP / 40)), rel=2e-3)


def test_an_unbounded_estimate_gets_a_one_sided_interval():
    fitted = assessed(coin_trials([0, 20], 20, [-1, 1]), "line[a=0]")
    lower, upper = interval(fitted, "b")
    assert upper == np.inf
    assert 40 * np.log(ndtr(lower)) == pytest.approx(-DROP, abs=0.01)


def test_a_step_is_located_between_its_levels():
    fitted = assessed(coin_trials([0, 0, 0, 15, 15], 15), "curve")
    assert interval(fitted, "middle") == pytest.approx((0, 1), abs=0.005)
    assert interval(fitted, "width")[0] == 0


@pytest.mark.parametrize("seed", range(4))
def test_fixing_a_parameter_at_an_end_loses_the_critical_amount(seed):
    yes = np.random.default_rng(seed).binomial(40, 0.02 + 0.96 * ndtr(LEVELS / 0.8))
    trials = coin_trials(yes, 40)
    fitted = assessed(trials, "curve", intervals="profile")
    for name, *ends in fitted.estimates["parameter", "lower", "upper"].rows():
        for end in filter(None, ends):
            held = fit_toy(trials, f"curve[{name}={end}]")
            loss = fitted.fits["loglik"].item() - held.fits["loglik"].item()
            assert loss == pytest.approx(DROP, abs=0.02)


def test_the_width_of_a_curve_with_lapses_is_profiled_however_many_the_trials():
    yes = np.rint(20_000 * (0.05 + 0.9 * ndtr(LEVELS / 0.5)))
    fitted = assessed(coin_trials(yes, 20_000), "curve")
    assert fitted.estimates["interval"].to_list() == ["wald", "profile", "wald"]


def test_the_profile_of_a_normal_mean_has_its_closed_form():
    y = np.random.default_rng(0).normal(size=8)
    fitted = assessed(trials_of(Measure(), {"y": y, "level": 0 * y}), "normal[gain=0]")
    radius = y.std() * np.sqrt(np.expm1(2 * DROP / len(y)))
    assert interval(fitted, "mean") == pytest.approx((y.mean() - radius, y.mean() + radius), 3e-3)


def test_a_derived_quantity_is_profiled_on_request():
    fitted = assessed(coin_trials([4], 50), "rate", intervals="profile")
    assert interval(fitted, "log_odds") == pytest.approx(logit(binomial_interval(4, 50)), abs=2e-3)


def test_criteria_are_profiled_on_request():
    table = {"level": [0] * 4, "response": [1, 2, 3, 4], "count": [3, 10, 20, 7]}
    fitted = assessed(trials_of(Ladder(), table), "rungs[d=0]", intervals="profile")
    for level, below in (("1", 3), ("2", 13), ("3", 33)):
        ends = ndtr(interval(fitted, "criteria", level=level))
        assert ends == pytest.approx(binomial_interval(below, 40), abs=1e-3)


def test_bootstrap_intervals_are_the_binomial_percentiles_also_for_derived_quantities():
    fitted = assessed(coin_trials([[100], [0]], 200), "rate", intervals="bootstrap", bootstrap=3999)
    # Replicates of an estimate on a bound would all be the same.
    assert estimate(fitted, "rate", "interval") == ["bootstrap", "profile"]
    assert interval(fitted, "rate") == pytest.approx((0.43, 0.57), abs=0.0051)
    assert interval(fitted, "log_odds") == pytest.approx(logit(interval(fitted, "rate")))


def test_bootstrap_intervals_by_level_in_a_density():
    level = np.resize([0.0, 1.0], 400)
    trials = trials_of(Measure(), {"level": level, "y": np.random.default_rng(1).normal(3 * level)})
    fitted = assessed(trials, "normal[gain=0,mean~level]", intervals="bootstrap")
    wald = fit_toy(trials, "normal[gain=0,mean~level]")
    assert set(fitted.estimates["interval"]) == {"bootstrap"}
    for end in ("lower", "upper"):
        np.testing.assert_allclose(fitted.estimates[end], wald.estimates[end], atol=0.03)


def test_coverage_with_few_trials():
    yes = np.random.default_rng(2).binomial(20, 0.01 + 0.98 * ndtr(LEVELS / 0.8), (1500, 7))
    table = assessed(coin_trials(yes, 20), "curve", bootstrap=0).estimates
    for name, truth in (("middle", 0), ("width", 0.8)):
        covers = (pl.col("lower") <= truth) & (pl.col("upper") >= truth)
        assert 0.93 <= table.filter(covers, parameter=name).height / 1500 <= 0.97


def test_a_profile_curve_is_the_likelihood_of_a_single_parameter():
    trials = coin_trials([[9], [4]], 30)
    fitted = fit_toy(trials, "rate")
    curve = profile_curve(trials, fitted, "1", "rate")
    rate = curve["value"].to_numpy()
    np.testing.assert_allclose(curve["loglik"], 4 * np.log(rate) + 26 * np.log1p(-rate))
    assert curve["drop"].gather([0, -1]).to_list() == pytest.approx([4.5, 4.5], abs=0.02)
    for name in ("log_odds", "absent"):
        with pytest.raises(InputError, match="no profile"):
            profile_curve(trials, fitted, "1", name)
