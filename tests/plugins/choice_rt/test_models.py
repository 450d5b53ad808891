import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad
from scipy.special import log_ndtr

from deciban import Values
from deciban.core.engine.nesting import examine, route
from deciban.core.engine.problem import bind
from deciban.core.spec import Candidate
from deciban.plugins.choice_rt import ballistic
from deciban.plugins.choice_rt.datasets import simulated
from tests.plugins.choice_rt.lab import MODELS, TRUTHS, estimates, fit, prepared, simulate

DEADLINE, PRIOR, STRENGTH = 0.9, 0.7, 0.8


def arguments(name, shape=(1, 1, 1), **columns):
    """Trials that follow a wrong response 1."""
    columns = {
        "signed_strength": STRENGTH,
        "block_strength": 1,
        "prior": PRIOR,
        "deadline": DEADLINE,
        "guess_range": DEADLINE,
        "guess_density": 0.5 / DEADLINE,
        "n_answered": 1000,
        "state": 1,
    } | columns
    return (
        Values({key: np.full(shape, value, float) for key, value in named.items()})
        for named in (TRUTHS[name], columns)
    )


def chances(name, edges):
    """Of response 0 and of response 1 in each bin, then of a miss, from the density."""
    steps = (np.arange(400) + 0.5) / 400
    rt = (edges[:-1, None] + np.diff(edges)[:, None] * steps).ravel()
    found = []
    for response in (0, 1):
        p, x = arguments(name, (1, 1, len(rt)), rt=rt, response=response)
        density = np.exp(MODELS[name].log_density(p, x)).reshape(-1, len(steps))
        found += list(density.mean(axis=1) * np.diff(edges))
    p, x = arguments(name, rt=np.nan, response=np.nan, guess_density=0)
    return np.array([*found, np.exp(MODELS[name].log_density(p, x)).item()])


def stepped_diffusion(name, n, rng, dt=1e-3):
    p = {"start": 0.5} | TRUTHS[name]
    bound, start = p["bound"], p["start"]
    if name.startswith("sprt"):
        start += p.get("asymmetry", 0) + np.log(PRIOR / (1 - PRIOR)) / (2 * p["drift"] * bound)
    if name == "post-error":
        bound *= np.exp(p["bound_shift"])
        start = 1 / (1 + (1 - start) / start * np.exp(p["start_shift"]))
    drift = rng.normal(p["drift"] * STRENGTH, p.get("drift_sd", 0), n)
    position = bound * (start - 0.5 + p.get("start_range", 0) * (rng.random(n) - 0.5))
    time, live = np.full(n, np.inf), np.arange(n)
    for t in np.arange(dt, DEADLINE, dt):
        position[live] += rng.normal(drift[live] * dt, np.sqrt(dt))
        # Siegmund's correction for crossings between the steps.
        edge = bound / 2 * (1 - p.get("collapse", 0) * t) - 0.5826 * np.sqrt(dt)
        ended = np.abs(position[live]) > edge
        time[live[ended]], live = t - dt / 2, live[~ended]
    return time + p["t0"] + p.get("t0_range", 0) * (rng.random(n) - 0.5), position > 0


def stepped_race(name, n, rng, dt=1e-3):
    p, times = TRUTHS[name], []
    for sign, share in ((-1, p["start"]), (1, 1 - p["start"])):
        rate, left = p["mean_drift"] + sign * p["drift"] * STRENGTH / 2, p["bound"] * share
        if name == "lba":
            rates = rng.normal(rate, 1, 3 * n)
            times.append((left + p["start_range"] * rng.random(n)) / rates[rates > 0][:n])
            continue
        position, time = np.zeros(n), np.full(n, np.inf)
        for t in np.arange(dt, DEADLINE - p["t0"] + dt, dt):
            position += rng.normal(rate * dt, np.sqrt(dt), n)
            time[(position > left - 0.5826 * np.sqrt(dt)) & (time > t)] = t - dt / 2
        times.append(time)
    return p["t0"] + np.minimum(*times), times[1] < times[0]


@pytest.mark.parametrize("name", MODELS)
def test_density_and_sampler_agree_with_the_process_step_by_step(name):
    rng, n = np.random.default_rng(5), 12_000
    edges = np.array([0, 0.3, 0.36, 0.42, 0.5, 0.6, 0.75, DEADLINE])
    with np.errstate(all="ignore"):
        expected = chances(name, edges)
    assert expected.sum() == pytest.approx(1, abs=1e-4)

    rt, response = (stepped_race if name in ("lba", "wald-race") else stepped_diffusion)(
        name, n, rng
    )
    guessed = rng.random(n) < TRUTHS[name]["lapse"]
    rt[guessed] = rng.uniform(0, DEADLINE, guessed.sum())
    response[guessed] = rng.random(guessed.sum()) < 0.5
    drawn = MODELS[name].sample(*arguments(name, (1, 1, 10 * n)), rng)
    for times, responses in ((rt, response), (drawn["rt"], drawn["response"])):
        counts = [np.histogram(times[responses == side], edges)[0] for side in (0, 1)]
        counts = np.append(counts, times.size - np.sum(counts))
        chi_square = (np.square(counts - times.size * expected) / (times.size * expected)).sum()
        assert chi_square < 36.1  # the 0.999 quantile on 14 degrees of freedom


@pytest.mark.parametrize("name", [name for name in MODELS if name != "wald-race"])
def test_derivatives_match_differences(name):
    rt = np.linspace(0.25, 1.5, 40)
    p, x = arguments(
        name, (1, 1, 40), rt=rt, response=np.arange(40) % 2, state=np.arange(40) % 3 - 1
    )
    x = Values({key: x[key] for key in x if key != "deadline"})
    with np.errstate(all="ignore"):
        _, slopes = MODELS[name].derivatives(p, x)
        for key in p:
            up, down = (
                MODELS[name].log_density(p.replace(**{key: p[key] + h}), x) for h in (1e-6, -1e-6)
            )
            np.testing.assert_allclose(slopes[key], (up - down) / 2e-6, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_parameters_are_recovered(name):
    fitted = fit(simulate(name, TRUTHS[name], 2000, prior=PRIOR), name)
    assert fitted.fits["status"].to_list() == ["converged"]
    values, errors = estimates(fitted), estimates(fitted, "se")
    for parameter, truth in TRUTHS[name].items():
        assert abs(values[parameter] - truth) < 3.5 * errors[parameter], parameter
        assert errors[parameter] < 0.4


@pytest.mark.parametrize(
    ("small", "large"), [(small, large.name) for large in MODELS.values() for small in large.nests]
)
def test_declared_nestings_hold(small, large):
    pair = Candidate.parse(small, MODELS), Candidate.parse(large, MODELS)
    with np.errstate(all="ignore"):
        (problems,) = bind(prepared(simulated()), *pair, drop_unused=False).groups
        assert examine(*problems, route(*pair)).holds.all()


def test_the_sequential_test_errs_as_lamings_equation_46_says():
    truth = TRUTHS["sprt-asymmetric"] | {"lapse": 0}
    table = simulate("sprt-asymmetric", truth, 60_000, strength=1.0, prior=PRIOR)
    derived = estimates(fit(table.with_columns(pl.col("rt").round(3)), "sprt-asymmetric[lapse=0]"))
    odds = PRIOR / (1 - PRIOR)
    low, high = derived["epsilon_0"] / (1 - derived["epsilon_0"]), 1 / derived["epsilon_1"] - 1
    alpha, beta = (odds - low) / (high - low), (1 / odds - 1 / high) / (1 / low - 1 / high)
    assert table.filter(stimulus=0)["response"].mean() == pytest.approx(alpha, abs=0.01)
    assert 1 - table.filter(stimulus=1)["response"].mean() == pytest.approx(beta, abs=0.005)
    assert derived["information_rate"] == pytest.approx(2 * 1.5**2 / np.log(2), rel=0.05)


def test_at_an_even_prior_the_sequential_test_is_the_unbiased_diffusion():
    table = simulate("ddm", TRUTHS["ddm"], 300, prior=0.5)
    one, other = (fit(table, spec).fits["loglik"][0] for spec in ("sprt", "ddm[start=0.5]"))
    assert one == pytest.approx(other, abs=1e-5)


@pytest.mark.parametrize("rate", [-45, -3, 0, 0.7, 9])
@pytest.mark.parametrize("spread", [0, 1e-5, 0.02, 1.5])
def test_the_ballistic_accumulator_keeps_its_precision(rate, spread):
    for t in (0.08, 0.5, 6.0):

        def mean(logs, t=t):
            top = max(logs((0.4 + spread * u) / t) for u in (0, 0.5, 1))
            area = quad(lambda u: np.exp(logs((0.4 + spread * u) / t) - top), 0, 1, epsabs=0)[0]
            return np.log(area) + top

        def density(speed, t=t):
            return np.log(speed / t / np.sqrt(2 * np.pi)) - (speed - rate) ** 2 / 2 - log_ndtr(rate)

        def survival(speed):
            return np.log(-np.expm1(log_ndtr(rate - speed) - log_ndtr(rate)))

        given = [np.array([value], float) for value in (t, 0.4, spread, rate)]
        with np.errstate(all="ignore"):
            assert ballistic.Density(*given).compute_log() == pytest.approx(mean(density), abs=1e-7)
            assert ballistic.Survival(*given).compute_log() == pytest.approx(
                mean(survival), abs=1e-7
            )


@pytest.mark.parametrize("function", [ballistic.Density, ballistic.Survival])
@pytest.mark.parametrize("rate", [-20, -3, 0.7, 9])
@pytest.mark.parametrize("spread", [1e-4, 0.02, 1.5])
def test_ballistic_derivatives_at_extreme_values_match_central_differences(function, rate, spread):
    point = {"t": np.array([0.08, 0.5, 6.0]), "gap": 0.4, "spread": spread, "rate": rate}
    with np.errstate(all="ignore"):
        for name, slope in function(**point).differentiate_log().items():
            up, down = (
                function(**point | {name: point[name] + step}).compute_log()
                for step in (1e-5, -1e-5)
            )
            np.testing.assert_allclose(slope, (up - down) / 2e-5, rtol=1e-4, atol=1e-4)
