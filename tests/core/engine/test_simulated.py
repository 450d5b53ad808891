"""Models that can only be simulated, against twins whose likelihood is known."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import log_ndtr, ndtr

from deciban import (
    BinaryModel,
    ChoiceTask,
    DensityModel,
    DensityTask,
    Integer,
    Learner,
    Probability,
    Real,
    Role,
    Scale,
    SimulatorModel,
    Values,
)
from deciban.core.engine.simulated import choices, densities, draws
from deciban.core.engine.simulated.draws import Designs
from deciban.core.engine.simulated.quantile_density import choose_levels, estimate_log_density
from deciban.core.engine.simulated.surface import Peak, refine_optimum
from deciban.core.results import FITS, TESTS, conform
from deciban.core.settings import Settings
from deciban.core.stats.pairs import compare_pair
from deciban.core.stats.ranking import rank
from tests.fitting import fit_spec, trials_of


class Choice(ChoiceTask):
    name = "choice"
    roles = {"s": Role("number", ""), "response": Role("binary", "")}


class Timed(DensityTask):
    name, observed = "timed", ("response", "rt")
    roles = {**Choice.roles, "rt": Role("seconds", "")}


class Probit(BinaryModel):
    name, task = "exact", "choice"
    parameters = {"d": Real(-4, 4), "c": Real(-4, 4)}

    def probability(self, p, x):
        return ndtr(p.d * x.s - p.c)


class Noisy(SimulatorModel):
    name, task, parameters, simulations = "noisy", "choice", Probit.parameters, 20_000

    def sample(self, p, x, rng):
        return {"response": p.d * x.s + rng.normal(size=x.count.shape) > p.c}


class Lognormal(DensityModel):
    name, task = "exact", "timed"
    parameters = {"d": Real(-3, 3), "mu": Real(-2, 2), "sd": Scale(0.05, 2)}

    def log_density(self, p, x):
        z = (np.log(x.rt) - p.mu - 0.2 * x.response) / p.sd
        choice = log_ndtr((2 * x.response - 1) * p.d * x.s)
        return choice - z**2 / 2 - np.log(x.rt * p.sd * np.sqrt(2 * np.pi))

    def sample(self, p, x, rng):
        response = rng.normal(p.d * x.s) > 0
        return {"response": response, "rt": rng.lognormal(p.mu + 0.2 * response, p.sd)}


class NoisyTimes(SimulatorModel):
    name, task, parameters, sample = "noisy", "timed", Lognormal.parameters, Lognormal.sample


def yes_no(n=400, subjects=2):
    rng = np.random.default_rng(1)
    s = rng.integers(-1, 2, n * subjects)
    table = {"s": s, "response": rng.normal(s) > 0.3, "subject": np.arange(len(s)) // n}
    return trials_of(Choice(), table)


def assert_twins(trials, exact, simulator, largest_error):
    want, got = (fit_spec(trials, [m], m.name) for m in (exact, simulator))
    assert set(got.fits["status"]) == {"converged"}
    assert want.fits["loglik_se"].is_null().all()
    assert got.fits["loglik_se"].is_between(1e-3, largest_error).all()
    assert ((got.fits["loglik"] - want.fits["loglik"]).abs() < 4 * got.fits["loglik_se"]).all()
    se = want.estimates["se"]
    assert ((got.estimates["value"] - want.estimates["value"]).abs() < 0.6 * se).all()
    np.testing.assert_allclose(got.estimates["se"], se, rtol=0.3)
    return want, got


def test_choices_match_the_exact_fit_and_are_not_told_apart_from_it():
    want, got = assert_twins(yes_no(), Probit(), Noisy(), 0.15)
    assert compare_pair(yes_no(), want, got, Settings())["favoured"].is_null().all()


def test_designs_can_be_taken_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(draws, "HELD", 14_000)
    assert_twins(yes_no(subjects=1), Probit(), Noisy(), 0.15)


def test_a_choice_with_its_time_matches_the_exact_fit():
    rng = np.random.default_rng(2)
    s = rng.choice([-1.0, 1.0], 200)
    drawn = Lognormal().sample(Values({"d": 0.6, "mu": -0.7, "sd": 0.4}), Values({"s": s}), rng)
    assert_twins(trials_of(Timed(), {"s": s, **drawn}), Lognormal(), NoisyTimes(), 0.5)


def test_a_unit_does_not_depend_on_the_others_and_nested_specs_get_a_nested_test():
    both, alone = (fit_spec(t, [Noisy()], "noisy") for t in (yes_no(), yes_no().select(["1"])))
    assert both.fits["loglik"][1] == alone.fits["loglik"][0]
    null = fit_spec(yes_no(), [Noisy()], "noisy[c=0]")
    tests = compare_pair(yes_no(), null, both, Settings())
    exact = [fit_spec(yes_no(), [Probit()], spec) for spec in ("exact[c=0]", "exact")]
    expected = compare_pair(yes_no(), *exact, Settings(bootstrap=0))
    assert tests.select("method", "df").rows() == [("chi2", 1)] * 2
    np.testing.assert_allclose(tests["statistic"], expected["statistic"], atol=1)


def test_inverse_binomial_sampling_is_unbiased_for_a_rare_response_and_knows_its_error():
    def column(*values):
        return np.reshape(values, (-1, 1, 1, 1)).astype(float)

    model = Noisy()
    model.simulations = 200  # The rare response comes about once in 740 draws.
    p = Values({"d": column(0)[0], "c": column(3)[0]})
    x = {"s": column(0)[0], "count": column(10)[0], "counts": column(9, 1)}
    designs = Designs(model, ["response"], p, Values(x | {"outcomes": column(0, 1)}))
    rng = np.random.default_rng(0)
    estimates, errors = np.transpose([choices.loglik(designs, rng) for _ in range(60)])
    assert abs(estimates.mean() - 9 * log_ndtr(3) - log_ndtr(-3)) < 3 * estimates.std() / 60**0.5
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.3)


@pytest.mark.parametrize("kind", ["normal", "exponential", "uniform", "two peaks"])
def test_the_estimated_density_integrates_to_one(kind):
    rng = np.random.default_rng(0)
    if kind == "two peaks":
        sample = rng.normal(6 * rng.integers(2, size=20_000))
    else:
        sample = getattr(rng, kind)(size=20_000)
    grid = np.linspace(-15, 25, 400_001)
    sample.sort()
    density = np.exp(estimate_log_density(sample, choose_levels(sample), grid))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=2e-3)


def simulator(sample, parameters=Probit.parameters, *bases, **members):
    members |= {"sample": staticmethod(sample), "parameters": parameters}
    return type("M", (*bases, Noisy), members)()


def one_fit(model, trials=None):
    return fit_spec(trials or yes_no(subjects=1), [model], "noisy")


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda p, x, rng: {"response": rng.normal(p.d * (x.s - x.s.mean())) > p.c}, "mixes rows"),
        (lambda p, x, rng: {"response": 2.0 * (rng.normal(p.d * x.s) > p.c)}, "drew 2"),
        (lambda p, x, rng: rng.normal(p.d * x.s) > p.c, "must return a dict with response"),
        (lambda p, x, rng: {"response": np.random.default_rng().normal(x.s) > p.c}, "its rng"),
        (lambda p, x, rng: {"response": 0 * x.s}, "impossible"),
    ],
)
def test_a_faulty_simulator_fails_with_the_reason(sample, message):
    status, text = one_fit(simulator(sample)).fits.select("status", "message").row(0)
    assert status == "failed"
    assert message in text


def test_a_sampler_of_one_trial_at_a_time():
    def sample(p, x, rng):
        return {"response": 1 if rng.random() < p.yes else 0}

    trials = trials_of(Choice(), {"s": [0, 0], "response": [0, 1], "count": [30, 70]})
    fitted = one_fit(simulator(sample, {"yes": Probability()}, simulations=2000), trials)
    assert fitted.estimates["value"][0] == pytest.approx(0.7, abs=0.03)
    assert "size=x.count.shape" in fitted.fits["message"][0]


def test_an_optimum_on_a_natural_bound():
    def sample(p, x, rng):
        return {"response": rng.random(x.count.shape) < 0.8 + 0.1 * p.extra}

    estimates = one_fit(simulator(sample, {"extra": Probability()})).estimates
    assert estimates.select("value", "at_bound").row(0) == (0, True)


def test_perfect_separation_is_unbounded():
    trials = trials_of(Choice(), {"s": [-1, 1], "response": [0, 1], "count": [50, 50]})
    fits = fit_spec(trials, [Noisy()], "noisy[c=0]").fits
    assert fits["status"][0] == "unbounded"
    assert fits["loglik"][0] == pytest.approx(0, abs=0.05)


def test_a_whole_number_stays_whole():
    def sample(p, x, rng):
        return {"response": rng.random(x.count.shape) < 1 / p.n}

    trials = trials_of(Choice(), {"s": [0, 0], "response": [0, 1], "count": [690, 310]})
    assert one_fit(simulator(sample, {"n": Integer(1, 10)}), trials).estimates["value"][0] == 3


def test_a_simulated_learner_matches_the_exact_fit():
    class Sticky(Learner):
        def initial_state(self, p, x):
            return 0.0

        def next_state(self, p, x):
            return x.response - 0.5

    class Exact(Sticky, Probit):
        def probability(self, p, x):
            return ndtr(p.d * x.s - p.c + x.state)

    def sample(p, x, rng):
        return {"response": rng.normal(p.d * x.s + x.state) > p.c}

    noisy = simulator(sample, Probit.parameters, Sticky, starts=1)
    assert_twins(yes_no(50, 1), Exact(), noisy, 0.4)


def test_sampler_that_overflows_far_from_the_data_is_fitted():
    class Overflowing(NoisyTimes):
        parameters, simulations = {"d": Real(-5, 5), "mu": Real(-3, 2), "sd": Scale(0.02, 2)}, 4000

        def sample(self, p, x, rng):
            noise = rng.normal(size=x.count.shape)
            response = rng.normal(p.d * x.s) > 0
            return {"response": response, "rt": np.exp(p.mu + 0.2 * response + p.sd * noise)}

    rng = np.random.default_rng(3)
    s = rng.choice([-1.0, 1.0], 100)
    drawn = Lognormal().sample(Values({"d": 0.6, "mu": -0.7, "sd": 0.4}), Values({"s": s}), rng)
    assert_twins(trials_of(Timed(), {"s": s, **drawn}), Lognormal(), Overflowing(), 0.5)


def test_sampler_with_discrete_times_fails_with_reason():
    class Rounded(NoisyTimes):
        simulations = 2000

        def sample(self, p, x, rng):
            return {"response": rng.normal(p.d * x.s) > 0, "rt": 1.0 + (rng.normal(p.mu, p.sd) > 0)}

    trials = trials_of(Timed(), {"s": [1.0, 1.0], "response": [0, 1], "rt": [1.0, 2.0]})
    assert "repeats its values" in fit_spec(trials, [Rounded()], "noisy").fits["message"][0]


def test_density_loglik_from_few_draws_is_unbiased():
    observations = np.random.default_rng(0).lognormal(size=(1, 1, 2000))
    columns = {"rt": observations, "count": np.ones(observations.shape)}
    model = simulator(lambda p, x, rng: {"rt": rng.lognormal(size=x.count.shape)}, {})
    designs = Designs(model, ["rt"], Values({}), Values(columns))
    designs.usual = 500
    rng = np.random.default_rng(1)
    estimates, errors = np.transpose([densities.loglik(designs, "rt", rng) for _ in range(150)])
    expected = stats.lognorm.logpdf(observations, 1).sum()
    assert abs(estimates.mean() - expected) < 3 * estimates.std() / np.sqrt(150)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(estimates.std(), rel=0.3)


def test_refine_optimum_reports_its_expected_deficit():
    rng, deficits, reported = np.random.default_rng(0), [], []
    top = Peak(np.array([0.503, 0.496]), 1e4 * np.eye(2), 0, 0, True)
    for _ in range(400):
        centres = rng.normal(0.5, 0.004, (6, 2))
        objectives = [lambda z, centre=c: -5e3 * ((z - centre) ** 2).sum() for c in centres]
        z, deficit, _ = refine_optimum(objectives, top, np.zeros(2) - 1, np.ones(2))
        deficits.append(5e3 * ((z - 0.5) ** 2).sum())
        reported.append(deficit)
    assert np.mean(reported) == pytest.approx(0.4**2 / 6, rel=0.1)
    assert np.mean(deficits) == pytest.approx(0.4**2 / 6, rel=0.2)


@pytest.mark.parametrize(("offset", "ranks"), [(0, [1, 1]), (0.3, [1, 2])])
def test_rank_of_simulator_ties_only_within_its_error(offset, ranks):
    rng, units = np.random.default_rng(0), pl.Series(np.arange(400)).cast(pl.String)
    tables = []
    for name, error in ("exact", np.nan), ("noisy", 0.15):
        loglik = np.full(400, -300.0) + (name == "noisy") * rng.normal(-offset, 0.15, 400)
        columns = {"unit": units, "model": name, "status": "converged", "n_params": 2}
        columns |= {"loglik": loglik, "loglik_se": np.full(400, error)}
        tables.append(conform(columns | dict.fromkeys(("aic", "aicc", "bic"), -2 * loglik), FITS))
    rankings = rank(pl.concat(tables), TESTS.to_frame(), Settings())
    assert rankings["rank"].to_list() == ranks
    assert rankings["bic_weight"][0] == pytest.approx(1 if offset else 0.5)
