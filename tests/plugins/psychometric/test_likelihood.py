"""Far outliers, the direction, the dark count and impossible data."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import log_expit, log_ndtr, logsumexp

import deciban
from deciban import FigureData, LogChoiceModel, Real
from deciban.core.maths.forced_choice import compute_log_error_rate
from deciban.core.maths.poisson import compute_log_lower_gamma, compute_log_upper_gamma

CASES = Path(__file__).parents[2] / "cases/numbers"
LOG_TAILS = {
    "probit": lambda z: (log_ndtr(-z), log_ndtr(z)),
    "logit": lambda z: (log_expit(-z), log_expit(z)),
    "gumbel": lambda z: (stats.gumbel_l.logsf(z), np.where(z < -40, z, stats.gumbel_l.logcdf(z))),
}


def get_estimates(result):
    return {row["parameter"]: row for row in result.estimates.rows(named=True)}


def maximize_with_scipy(table, link):
    intensity, successes, trials = (
        table[name].to_numpy() for name in ("intensity", "successes", "trials")
    )

    def compute_cost(point):
        log_no, log_yes = LOG_TAILS[link]((intensity - point[0]) / np.exp(point[1]))
        return -(successes @ log_yes + (trials - successes) @ log_no)

    options = {"xatol": 1e-7, "fatol": 1e-7}
    return -minimize(compute_cost, [0, 3], method="Nelder-Mead", options=options).fun


def test_probit_with_far_outlier_reaches_reference():
    result = deciban.compare(CASES / "far-outlier.csv", "psychometric", "probit[guess=0,lapse=0]")
    assert result.fits["status"][0] == "converged"
    assert result.fits["loglik"][0] == pytest.approx(-10289.75, abs=0.01)
    assert get_estimates(result)["width"]["value"] == pytest.approx(1.305, abs=0.001)
    assert result.rankings["adequate"][0] is False


@pytest.mark.parametrize("link", LOG_TAILS)
@pytest.mark.parametrize(("intensity", "successes"), [(-80, 1), (80, 0), (-900, 1)])
def test_sigmoid_with_far_outlier_matches_scipy(link, intensity, successes):
    outlier = pl.DataFrame({"intensity": [intensity], "successes": [successes], "trials": [1]})
    table = pl.concat([pl.read_csv(CASES / "far-outlier.csv").head(5), outlier])
    fits = deciban.fit(table, "psychometric", f"{link}[guess=0,lapse=0]").fits
    assert fits["status"][0] == "converged"
    assert fits["loglik"][0] == pytest.approx(maximize_with_scipy(table, link), abs=0.01)


def test_model_with_only_log_probabilities_fits_far_outlier():
    class LogProbit(LogChoiceModel):
        name, task = "log-probit", "psychometric"
        parameters = {"intercept": Real(-3, 3), "slope": Real(-3, 3)}

        def log_probabilities(self, p, x):
            z = p.intercept + p.slope * x.intensity
            return [log_ndtr(-z), log_ndtr(z)]

    result = deciban.fit(CASES / "far-outlier.csv", models=[LogProbit()])
    assert result.fits["loglik"][0] == pytest.approx(-10289.75, abs=0.01)
    table = pl.read_csv(CASES / "far-outlier.csv")
    point = result.estimates["value"].to_numpy()
    design = np.stack([np.ones(table.height), table["intensity"].to_numpy()])
    information = np.zeros((2, 2))
    for sign, count in (1, table["successes"]), (-1, table["trials"] - table["successes"]):
        z = sign * point @ design
        mills = np.exp(stats.norm.logpdf(z) - log_ndtr(z))
        information += (design * count.to_numpy() * mills * (mills + z)) @ design.T
    expected = np.sqrt(np.linalg.inv(information).diagonal())
    assert result.estimates["se"].to_numpy() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("criterion", "mean"), [(5, 3.0), (5, 900.0), (400, 3.0), (3000, 1200.0)])
def test_log_poisson_tails_match_sum(criterion, mean):
    terms = stats.poisson.logpmf(np.arange(20_000), mean)
    arguments = np.array([criterion], float), np.array([mean])
    with np.errstate(divide="ignore"):
        assert compute_log_upper_gamma(*arguments) == pytest.approx(
            logsumexp(terms[:criterion]), abs=1e-8
        )
        assert compute_log_lower_gamma(*arguments) == pytest.approx(
            logsumexp(terms[criterion:]), abs=1e-8
        )


@pytest.mark.parametrize("dprime", [2.0, 12.0, 14.0, 70.0])
def test_log_error_rate_matches_quadrature(dprime):
    rival, step = np.linspace(-10, 60, 70_001, retstep=True)
    log_density = np.log(3) + 2 * log_ndtr(rival) + stats.norm.logpdf(rival)
    expected = logsumexp(log_density + log_ndtr(rival - dprime)) + np.log(step)
    with np.errstate(divide="ignore"):
        assert compute_log_error_rate(np.array([dprime]), np.array([4])) == pytest.approx(
            expected, abs=1e-4
        )


def test_falling_forced_choice_reaches_reference():
    path, options = CASES / "falling-2afc/noise.csv", {"set": {"alternatives": 2}}
    result = deciban.fit(path, "psychometric", "probit", **options)
    estimates = get_estimates(result)
    assert result.fits.select("status", "n_params").row(0) == ("converged", 3)
    assert result.fits["loglik"][0] == pytest.approx(-24.557, abs=0.001)
    assert estimates["threshold"]["value"] == pytest.approx(3.681, abs=0.002)
    assert estimates["width"]["value"] == pytest.approx(1.476, abs=0.002)
    assert estimates["slope"]["value"] < 0
    (model,) = FigureData(result.trials, result.fitted).models
    curve = model.curve({"intensity": np.array([1.0, 5.0])}).filter(response=1)
    assert curve["p"].to_list() == pytest.approx([0.983, 0.593], abs=0.002)


@pytest.mark.parametrize("spec", ["probit", "weibull", "logit[guess=0,lapse=0]"])
@pytest.mark.parametrize("design", [{}, {"alternatives": 2}])
def test_direction_of_noisy_units_has_higher_likelihood(spec, design):
    successes = np.random.default_rng(0).binomial(12, 0.62, (25, 6))
    subject, level = np.divmod(np.arange(successes.size), 6)
    table = pl.DataFrame(
        {"subject": subject, "intensity": level + 1, "successes": successes.ravel()}
    )
    table = table.with_columns(trials=12, **design)
    free, rising, falling = (
        deciban.fit(table.with_columns(**direction), "psychometric", spec).fits["loglik"].to_numpy()
        for direction in ({}, {"decreasing": 0}, {"decreasing": 1})
    )
    assert (falling > rising + 0.1).any()
    assert (free > np.maximum(rising, falling) - 0.01).all()


def test_photon_counter_with_large_dark_count_covers_truth():
    result = deciban.compare(CASES / "photon-counter.csv", "psychometric", "photon-counter")
    estimates = get_estimates(result)
    for name, truth in {"quantum_efficiency": 0.1, "dark": 200, "count_criterion": 220}.items():
        assert estimates[name]["lower"] < truth < estimates[name]["upper"]


def test_impossible_data_message_names_row():
    path = CASES / "impossible-data-message/catch.csv"
    status, message = (
        deciban.fit(path, "psychometric", "weibull[guess=0]")
        .fits.select("status", "message")
        .row(0)
    )
    assert status == "failed"
    assert "catch.csv, row 2 (response 1, intensity 0) has probability 0" in message


def test_impossible_trial_message_names_its_own_row():
    table = {"subject": [1, 1, 1, 2, 2, 2, 2], "intensity": [0, 1, 2, 1, 0, 0, 2]}
    table["response"] = [0, 0, 1, 0, 0, 1, 1]
    fits = deciban.fit(table, "psychometric", "weibull[guess=0]").fits
    assert "row 6 (response 1, intensity 0)" in fits.filter(status="failed")["message"].item()
