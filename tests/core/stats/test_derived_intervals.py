"""Intervals of derived quantities, criteria, shares and covariate slopes."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import expit, ndtr, ndtri, xlogy
from scipy.stats import binom, chi2

import deciban
from deciban.core.settings import Settings
from deciban.core.stats.bartlett import compute_bartlett_factors
from deciban.core.stats.intervals import _profilers, with_intervals
from tests.core.toys import Coin, Curve, Ladder, Line, Rate, coin_trials, fit_toy
from tests.fitting import trials_of

DROP = chi2.ppf(0.95, 1) / 2
LEVELS = np.linspace(-2, 2, 7)
WEIBULL_CASE = Path(__file__).parents[2] / "cases" / "numbers" / "weibull-2afc.csv.gz"


class TransformedLine(Line):
    """A third party's model, which declares no range for its quantities."""

    name = "transformed"

    def quantities(self, p, x):
        return {
            "area": ndtr(p.b),
            "ratio": np.exp(3 * p.a * p.b),
            "power": p.a**2,
            "match": 1 - p.a**2 / (p.a**2 + p.b**2),
            "high_rate": ndtr(p.a + p.b),
            "low_odds": expit(p.a - p.b) / expit(p.b - p.a),
            "constant": 2.0,
        }


class TargetCurve(Curve):
    name = "target"

    def quantities(self, p, x):
        share = (0.9 - p.lapse / 2) / (1 - p.lapse)
        return {"level_at_90": p.middle + p.width * ndtri(share), "slope": 1 / p.width}


class RootRate(Rate):
    name = "root"

    def quantities(self, p, x):
        return {"root": np.sqrt(p.rate)}


class ScalarRate(Rate):
    """Written for single numbers, so that it raises where its quantity is undefined."""

    name = "scalar"

    def probability(self, p, x):
        return math.fabs(p.rate)

    def quantities(self, p, x):
        return {"log_excess": math.log(p.rate - 0.5)}


def estimate_intervals(trials, spec, intervals):
    fitted = fit_toy(trials, spec, TransformedLine(), TargetCurve(), RootRate(), ScalarRate())
    with np.errstate(all="ignore"):
        return with_intervals(trials, fitted, Settings(intervals=intervals))


def get_limits(table, parameter, **where):
    return table.filter(parameter=parameter, **where)["lower", "upper"].row(0)


def compute_binomial_loglik(successes, trial_count, rate):
    return np.sum(xlogy(successes, rate) + xlogy(trial_count - successes, 1 - rate))


def find_binomial_limits(successes, trial_count):
    rate = successes / trial_count

    def compute_slack(value):
        loglik = compute_binomial_loglik(successes, trial_count, value)
        return loglik - compute_binomial_loglik(successes, trial_count, rate) + DROP

    lower = brentq(compute_slack, 1e-12, rate) if successes else 0
    return lower, brentq(compute_slack, rate, 1 - 1e-12) if rate < 1 else 1


def find_constrained_limits(quantity, loglik, start, bounds):
    """The extremes of ``quantity`` over the 95% likelihood region, by SciPy's SLSQP."""
    options = {"method": "SLSQP", "bounds": bounds, "tol": 1e-12}
    optimum = minimize(lambda point: -loglik(point), start, **options)
    region = {"type": "ineq", "fun": lambda point: loglik(point) + optimum.fun + DROP}
    lower = minimize(quantity, optimum.x, constraints=region, **options)
    upper = minimize(lambda point: -quantity(point), optimum.x, constraints=region, **options)
    return lower.fun, -upper.fun


@pytest.mark.parametrize("intervals", ["wald", "auto", "profile"])
def test_limits_without_declared_range_stay_in_range(intervals):
    successes = np.random.default_rng(0).binomial(8, [0.15, 0.85], (60, 2))
    table = estimate_intervals(coin_trials(successes, 8, [-1, 1]), "transformed", intervals)
    derived = table.filter("derived", pl.col("lower").is_not_null())
    assert derived.height > 150
    assert derived["lower"].min() >= 0
    assert derived.filter(pl.col("parameter").is_in(["area", "match"]))["upper"].max() <= 1
    assert derived.select(pl.col("value").is_between("lower", "upper").all()).item()
    assert derived.filter(parameter="constant").is_empty()


def test_wald_limits_of_monotone_quantity_equal_transformed_parameter_limits():
    table = estimate_intervals(coin_trials([1, 11], 12, [-1, 1]), "transformed", "wald")
    assert get_limits(table, "area") == pytest.approx(ndtr(get_limits(table, "b")))


def test_wald_limits_of_square_include_its_minimum():
    table = estimate_intervals(coin_trials([3, 10], 12, [-1, 1]), "transformed", "wald")
    lower, upper = get_limits(table, "a")
    assert lower < 0 < upper
    assert get_limits(table, "power") == pytest.approx((0, upper**2), abs=1e-9)


def test_profile_limits_at_interior_extremes_are_exact():
    table = estimate_intervals(coin_trials([3, 10], 12, [-1, 1]), "transformed", "auto")
    assert get_limits(table, "power")[0] == 0
    assert get_limits(table, "match")[1] == 1


def test_auto_intervals_with_normal_likelihood_keep_wald():
    table = estimate_intervals(coin_trials([3000, 8000], 10_000, [-1, 1]), "transformed", "auto")
    assert set(table["interval"].drop_nulls()) == {"wald"}


@pytest.mark.parametrize("seed", range(4))
def test_profile_limits_of_target_level_match_slsqp(seed):
    successes = np.random.default_rng(seed).binomial(80, 0.01 + 0.98 * ndtr(LEVELS / 0.8))

    def compute_loglik(point):
        middle, width, lapse = point
        rates = lapse / 2 + (1 - lapse) * ndtr((LEVELS - middle) / width)
        return compute_binomial_loglik(successes, 80, rates.clip(1e-15, 1 - 1e-15))

    def compute_level(point):
        middle, width, lapse = point
        return middle + width * ndtri((0.9 - lapse / 2) / (1 - lapse))

    bounds = [(-1, 1), (0.3, 2), (0, 0.19)]
    expected = find_constrained_limits(compute_level, compute_loglik, [0, 0.8, 0.02], bounds)
    table = estimate_intervals(coin_trials(successes, 80), "target", "profile")
    assert get_limits(table, "level_at_90") == pytest.approx(expected, abs=2e-3)


def test_profile_limit_with_unreachable_target_in_region_is_infinite():
    table = estimate_intervals(coin_trials([1, 2, 5, 10, 15, 18, 19], 20), "target", "auto")
    assert get_limits(table, "lapse")[1] > 0.2  # The ceiling may lie below 90%.
    lower, upper = get_limits(table, "level_at_90")
    assert 0 < lower < 2
    assert upper == np.inf


def test_profile_limits_in_unbounded_fit_match_binomial_limits():
    table = estimate_intervals(coin_trials([6, 20], 20, [-1, 1]), "transformed", "auto")
    assert get_limits(table, "high_rate") == pytest.approx(find_binomial_limits(20, 20), abs=1e-3)
    assert get_limits(table, "high_rate")[1] == 1
    assert get_limits(table, "ratio")[1] == np.inf
    expected = np.exp(ndtri(find_binomial_limits(6, 20)))
    assert get_limits(table, "low_odds") == pytest.approx(expected, rel=5e-3)


def test_profile_limits_of_step_span_its_levels():
    table = estimate_intervals(coin_trials([0, 0, 0, 15, 15], 15), "target[lapse=0]", "auto")
    # The step may lie anywhere from level 0 to level 1, where 15 of 15 still allow a rate of 0.88.
    middle, width = np.meshgrid(np.linspace(0, 1, 501), np.linspace(0.1, 0.5, 201))
    rates = ndtr((np.arange(-2, 3)[:, None, None] - middle) / width)
    is_inside = 15 * (np.log1p(-rates[:3]).sum(axis=0) + np.log(rates[3:]).sum(axis=0)) > -DROP
    upper = (middle + width * ndtri(0.9))[is_inside].max()
    assert get_limits(table, "level_at_90") == pytest.approx((0, upper), abs=2e-3)
    assert get_limits(table, "slope")[1] == np.inf


def test_profile_limits_with_infinite_gradient_at_bound_match_closed_form():
    table = estimate_intervals(coin_trials([0], 40), "root", "auto")
    expected = np.sqrt(find_binomial_limits(0, 40))
    assert get_limits(table, "root") == pytest.approx(expected, rel=2e-3)


def test_limits_of_scalar_model_equal_those_of_array_model():
    trials = coin_trials([13], 20)
    table = estimate_intervals(trials, "scalar", "auto")
    lower, upper = get_limits(estimate_intervals(trials, "rate", "auto"), "rate")
    assert get_limits(table, "rate") == pytest.approx((lower, upper))
    assert lower < 0.5
    expected = (-np.inf, np.log(upper - 0.5))
    assert get_limits(table, "log_excess") == pytest.approx(expected, rel=2e-3)


def test_limits_of_shares_match_binomial_limits():
    counts = [1, 4, 15, 20]
    trials = trials_of(Ladder(), {"level": [0] * 4, "response": [1, 2, 3, 4], "count": counts})
    table = estimate_intervals(trials, "habit", "profile")
    for level, count in enumerate(counts, 1):
        expected = find_binomial_limits(count, 40)
        assert get_limits(table, "shares", level=str(level)) == pytest.approx(expected, rel=1e-2)
    assert estimate_intervals(trials, "habit", "wald")["lower"].min() > 0


def test_profile_limits_of_covariate_slope_at_bound_match_slsqp():
    columns = {"level": [1, 3, 3], "response": [0, 0, 1], "count": [20, 12, 8]}
    table = estimate_intervals(trials_of(Coin(), columns), "rate[rate~linear(level)]", "profile")
    expected = find_constrained_limits(
        lambda rates: (rates[1] - rates[0]) / 2,
        lambda rates: compute_binomial_loglik(np.array([0, 8]), 20, rates),
        [0.1, 0.4],
        [(0, 0.9), (0.01, 0.9)],
    )
    assert get_limits(table, "rate", level="level") == pytest.approx(expected, abs=1e-3)


@np.errstate(all="ignore")
def test_bartlett_factor_matches_exact_mean_of_statistic():
    """The mean is summed over every possible sample, for the difference between two probits."""
    trial_count, successes = 100, np.array([20, 70])
    samples = np.indices((trial_count + 1, trial_count + 1)).reshape(2, -1, 1)
    true_deviates = ndtri(successes / trial_count)
    shifts = np.linspace(-1, 1, 401)
    rates = ndtr(true_deviates[:, None, None] + shifts)  # Each shift leaves ``b`` as it is.

    def compute_logliks(rates):
        return (xlogy(samples, rates) + xlogy(trial_count - samples, 1 - rates)).sum(axis=0)

    probabilities = binom.pmf(samples[..., 0], trial_count, successes[:, None] / trial_count).prod(
        axis=0
    )
    samples, probabilities = samples[:, probabilities > 1e-12], probabilities[probabilities > 1e-12]
    statistics = 2 * (compute_logliks(samples / trial_count) - compute_logliks(rates)).min(axis=1)
    expected_excess = probabilities @ statistics - 1

    trials = coin_trials(successes, trial_count, [-1, 1])
    ((profiler, entries, rows),) = _profilers(
        trials, fit_toy(trials, "transformed", TransformedLine())
    )
    indices = rows.filter(pl.col("parameter").is_in(["b", "area"]))["entry_index"].to_numpy()
    factors = compute_bartlett_factors(profiler, entries, indices)
    assert factors - 1 == pytest.approx([expected_excess] * 2, rel=0.06)


def test_weibull_threshold_at_target_covers_truth():
    result = deciban.compare(
        WEIBULL_CASE, "psychometric", ["weibull"], set={"alternatives": 2}, bootstrap=0
    )
    rows = result.estimates.filter(parameter="intensity_at_target")
    assert rows.height == 600
    assert rows["lower"].null_count() == 0
    assert 0.93 <= ((rows["lower"] <= 0.012639) & (rows["upper"] >= 0.012639)).mean() <= 0.97
