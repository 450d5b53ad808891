"""Units on which starts from inside the declared ranges all end below the maximum.

The files in ``local_maxima`` are simulated, by `benchmarks.peak_samples` with seed 1.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import differential_evolution, minimize
from scipy.special import expit, log_expit, ndtr
from scipy.stats import norm

from deciban.plugins import choice_rt, cue_combination, gamble
from tests.fitting import fit_spec, trials_of
from tests.plugins.observers import arguments, models_of

DATA_DIRECTORY = Path(__file__).with_name("local_maxima")
LOGLIK_TOLERANCE = 0.01


def fit_table(plugin, table, model):
    (task,) = plugin.deciban_tasks()
    return fit_spec(trials_of(task, table), plugin.deciban_models(), model).fits


@pytest.fixture(scope="module")
def gambles():
    table = pl.read_csv(DATA_DIRECTORY / "gamble.csv")
    columns = {}
    for side in "ab":
        probability = pl.col(f"{side}_probability")
        columns[f"{side}_payoffs"] = pl.concat_arr(f"{side}_first", f"{side}_second")
        columns[f"{side}_probabilities"] = pl.concat_arr(probability, 1 - probability)
    return table.select("subject", "response", **columns)


@pytest.fixture(scope="module")
def gamble_fits(gambles):
    return fit_table(gamble, gambles, "expected-utility")


def maximize_expected_utility(table):
    payoffs = np.hstack([table["a_payoffs"].to_numpy(), table["b_payoffs"].to_numpy()])
    weights = np.hstack([-table["a_probabilities"].to_numpy(), table["b_probabilities"].to_numpy()])
    weights *= 2 * table["response"].to_numpy()[:, None] - 1
    scale = np.abs(payoffs).max()

    def compute_cost(log_parameters):
        sensitivity, curvature, loss_aversion = np.exp(log_parameters)[..., None, None]
        utility = np.where(payoffs < 0, -loss_aversion, 1) * np.abs(payoffs / scale) ** curvature
        return -log_expit((sensitivity * scale * weights * utility).sum(axis=-1)).sum(axis=-1)

    options = {"vectorized": True, "updating": "deferred", "strategy": "rand1bin", "tol": 1e-5}
    return -differential_evolution(compute_cost, [(-8, 2), (-3, 8), (-12, 4)], rng=0, **options).fun


@pytest.mark.parametrize("unit", ["1-0016", "1-0129", "1-0270"])
def test_gamble_fit_near_chance_matches_differential_evolution(gambles, gamble_fits, unit):
    expected = maximize_expected_utility(gambles.filter(subject=unit))
    loglik = gamble_fits.filter(unit=unit)["loglik"].item()
    assert loglik == pytest.approx(expected, abs=LOGLIK_TOLERANCE)


def test_extended_search_without_other_units_returns_the_same_optimum(gambles, gamble_fits):
    alone = fit_table(gamble, gambles.filter(subject="1-0016"), "expected-utility")
    columns = "loglik", "optimum", "evaluations"
    assert alone[columns].rows() == gamble_fits.filter(unit="1-0016")[columns].rows()


def test_causal_inference_fit_with_p_common_near_1_matches_scipy():
    table = pl.read_csv(DATA_DIRECTORY / "cue_combination.csv")
    model = models_of(cue_combination)["causal-inference"]
    p, x = arguments(cue_combination.CueCombination(), model, table.drop("count"))
    response, count = table["response"].to_numpy().astype(int), table["count"].to_numpy()

    def compute_cost(point):
        values = [expit(point[0]), *np.exp(point[1:4]), *point[4:]]
        named = {k: np.full((1, 1, 1), v) for k, v in zip(model.parameters, values, strict=True)}
        probabilities = model.probabilities(p.replace(**named), x).reshape(2, -1)
        return -count @ np.log(probabilities[response, np.arange(len(response))])

    expected = -minimize(compute_cost, [7, 0.8, 0.9, 0, -0.7, 0.25], tol=1e-3).fun
    fits = fit_table(cue_combination, table, model.name)
    assert fits["loglik"].item() == pytest.approx(expected, abs=LOGLIK_TOLERANCE)


def compute_lba_loglik(table, drift, mean_drift, bound, start, start_range, t0, lapse):
    """Brown & Heathcote's density and distribution function, for rates far above 0."""
    rt, side = table["rt"].to_numpy(), 2 * table["response"].to_numpy() - 1
    strength = (table["strength"] * (2 * table["stimulus"] - 1)).to_numpy()
    t = np.maximum(rt - t0, 1e-9)
    sides = np.stack([side, -side])
    rate = mean_drift + drift * sides * strength / 2
    low = bound * (0.5 + sides * (0.5 - start)) / t - rate
    z = np.stack([low, low + start_range / t])
    cdf, pdf = ndtr(z), norm.pdf(z)
    density = np.diff(rate * cdf - pdf, axis=0)[0, 0] / start_range
    survival = np.diff(z * cdf + pdf, axis=0)[0, 1] * t / start_range
    return np.log((1 - lapse) * density * survival + lapse / (2 * rt.max())).sum()


def test_lba_fit_with_supremum_at_zero_rate_sd_is_unbounded_and_exceeds_scipy():
    table = pl.read_csv(DATA_DIRECTORY / "lba.csv")
    fit = fit_table(choice_rt, table, "lba").row(0, named=True)

    def compute_cost(point):
        drift, bound, start_range, t0, lapse = point
        return -compute_lba_loglik(table, drift, 2000, bound, 0.01, start_range, t0, lapse)

    lower_bound = -minimize(compute_cost, [688, 12, 790, 0.2756, 0.08], method="Nelder-Mead").fun
    assert fit["status"] == "unbounded"
    assert fit["loglik"] == pytest.approx(compute_lba_loglik(table, *fit["optimum"]), abs=1e-5)
    assert lower_bound < fit["loglik"] < lower_bound + 0.1
