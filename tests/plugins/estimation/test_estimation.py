import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp
from scipy.stats import lognorm, norm

import deciban
from deciban import InputError
from deciban.plugins import estimation
from tests.fitting import fit_spec, trials_of
from tests.plugins import observers

TASK, MODELS = estimation.Estimation(), observers.models_of(estimation)
VALUES, COUNTS = np.array([13.0, 8, 9, 10, 11]), np.array([1, 1, 5, 2, 1])
STIMULI = np.repeat(VALUES, COUNTS)
ROWS = {"stimulus": STIMULI, "response": np.linspace(5, 15, 10)}
NOISE = {"sensory_sd": 1.2, "motor_variance": 0.16}
OWN = {
    "ignores-prior": {"sigma": 1.0},
    "bayes": NOISE,
    "bayes-discrete": NOISE,
    "own-prior": NOISE | {"prior_shift": -0.5, "prior_scale": 1.5},
    "own-likelihood": NOISE | {"likelihood_scale": 0.6},
    "posterior-sampling": NOISE,
    "scalar-bayes": {"sensory_sd": 0.12, "motor_variance": 0.0025},
}


def posteriors(name, measured):
    """A grid of stimuli, and by Bayes' theorem the posterior on it after each measurement."""
    own, mean, sd = OWN[name], STIMULI.mean(), STIMULI.std()
    grid = np.linspace(1, 22, 700)
    prior = norm.pdf(grid, mean + own.get("prior_shift", 0), sd * own.get("prior_scale", 1))
    if name == "bayes-discrete":
        grid, prior = VALUES, COUNTS
    if name == "scalar-bayes":
        law = lognorm(np.sqrt(np.log(1 + (sd / mean) ** 2)), scale=mean**2 / np.hypot(mean, sd))
        assert (law.mean(), law.std()) == pytest.approx((mean, sd))
        grid, prior = np.log(grid), law.pdf(grid)
    width = own["sensory_sd"] * own.get("likelihood_scale", 1)
    joint = prior * norm.pdf(measured[:, None], grid, width)
    return grid, joint / joint.sum(axis=1, keepdims=True)


def responses(name, rng):
    own, n = OWN[name], observers.DRAWS
    if name == "ignores-prior":
        return 13 + rng.normal(0, 0.6, n) + rng.normal(0, 0.8, n)
    shown = np.log(13) if name == "scalar-bayes" else 13
    measured = np.sort(rng.normal(shown, own["sensory_sd"], n))
    knots = np.linspace(measured[0], measured[-1], 500)
    grid, posterior = posteriors(name, knots)
    estimates = np.interp(measured, knots, posterior @ grid)
    if name == "posterior-sampling":
        nearest = np.bincount(np.interp(measured, knots, range(500)).round().astype(int))
        estimates = np.concatenate(
            [rng.choice(grid, k, p=posterior[i]) for i, k in enumerate(nearest)]
        )
    said = rng.normal(estimates, np.sqrt(own["motor_variance"]))
    return rng.permutation(np.exp(said) if name == "scalar-bayes" else said)


@pytest.mark.parametrize("name", MODELS)
def test_the_density_is_that_of_an_observer_who_works_out_the_posterior(name):
    rng = np.random.default_rng(0)
    draws = responses(name, rng)
    draws[: len(draws) // 20] = rng.uniform(5, 15, len(draws) // 20)
    p, x = observers.arguments(TASK, MODELS[name], ROWS, lapse=0.05, **OWN[name])
    observers.assert_follows(draws, MODELS[name], p, x)


def test_the_discrete_prior_s_short_sum_agrees_with_a_long_one():
    measured = np.linspace(6, 20, 4001)
    grid, posterior = posteriors("bayes-discrete", measured)
    said = np.linspace(9, 13.5, 10)
    terms = norm.logpdf(measured, 13, 1.2) + norm.logpdf(said[:, None], posterior @ grid, 0.4)
    model = MODELS["bayes-discrete"]
    p, x = observers.arguments(TASK, model, ROWS, lapse=0, **NOISE)
    x = x.view(lambda array: array[..., :1]).replace(response=said.reshape(1, 1, -1))
    wanted = logsumexp(terms, axis=1) + np.log(measured[1] - measured[0])
    np.testing.assert_allclose(model.log_density(p, x).ravel(), wanted, atol=0.005)


@pytest.mark.parametrize("name", MODELS)
def test_parameters_are_recovered(name):
    rows = [(w, 10 + w * z, 400) for w in (0.4, 3.0) for z in (-1.4, -0.5, 0, 0.5, 1.4)]
    design = pl.DataFrame(rows, ["context", "stimulus", "count"], orient="row")
    observers.assert_recovered(TASK, MODELS[name], design, {"lapse": 0.05, **OWN[name]})


def test_each_context_has_its_own_prior_weighted_by_count():
    rows = {"context": list("aabb"), "stimulus": [0, 4, 1, 3], "count": [3, 1, 1, 1]}
    table = trials_of(TASK, rows | {"response": [1, 2, 3, 4]}).table
    assert table["prior_mean"].to_list() == [1, 1, 2, 2]
    np.testing.assert_allclose(table["prior_sd"], [3**0.5, 3**0.5, 1, 1])
    assert table["prior_mass"].to_list() == [0.75, 0.25, 0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "stimulus", "reason"),
    [
        ("bayes", np.full(20, 0.1), "stimuli that vary"),
        ("bayes-discrete", np.arange(1.0, 21), "at most 12"),
        ("scalar-bayes", np.arange(-1.0, 19), "above 0"),
    ],
)
def test_models_decline_what_they_cannot_describe(name, stimulus, reason):
    trials = trials_of(TASK, {"stimulus": stimulus, "response": np.linspace(1, 9, 20)})
    status, message = fit_spec(trials, MODELS.values(), name).fits["status", "message"].row(0)
    assert status == "not_applicable"
    assert reason in message


@pytest.mark.parametrize(
    ("prior", "message"),
    [({"prior_mean": 10.0}, "only one of"), ({"prior_mean": 0.01, "prior_sd": 0.001}, "one unit")],
)
def test_a_prior_that_cannot_be_meant_is_refused(prior, message):
    with pytest.raises(InputError, match=message):
        trials_of(TASK, pl.DataFrame(ROWS | prior))


def test_the_figure_has_a_panel_of_mean_errors_for_each_prior_and_noise_level():
    data = observers.figure_data(estimation, "bayes", "s1")
    panels = observers.drawn_points(estimation.figure.CentralTendency(), data)
    said = data.table.filter(context="wide", noise_level="clear", stimulus=10)["response"]
    assert len(panels) == 4
    np.testing.assert_allclose(panels[-1][3], [10, said.mean() - 10])


def test_acerbi_s_subjects_use_a_prior_but_not_quite_the_true_one(shared):
    result = deciban.fit(
        shared / "data/estimation/acerbi_timing.csv.gz",
        "estimation",
        ["ignores-prior", "bayes", "own-prior"],
        where='"Stimulus number" IS NOT NULL',
        column={"stimulus": "Interval (s)", "response": "Response (s)", "context": "block"},
    )
    bic = observers.summed_bic(result)
    assert bic["own-prior"] < bic["bayes"] < bic["ignores-prior"]


@pytest.mark.parametrize("name", ["own-prior", "own-likelihood"])
def test_the_search_is_wide_enough_for_subjects_who_ignore_the_prior(name):
    (bundled,) = estimation.deciban_datasets()
    one = bundled.frame().filter(subject="s1").drop("subject")
    table = pl.DataFrame({"subject": range(20)}).join(one, how="cross")
    sd = np.where(table["noise_level"] == "clear", 0.5, 1)
    table = table.with_columns(response=np.random.default_rng(0).normal(table["stimulus"], sd))
    trials = trials_of(TASK, table)
    usual, wide = (fit_spec(trials, MODELS.values(), name, effort=e).fits for e in (1, 10))
    assert (wide["loglik"] - usual["loglik"]).max() < 0.01
