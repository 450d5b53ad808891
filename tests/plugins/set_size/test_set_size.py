import numpy as np
import polars as pl
import pytest
from scipy import stats

from deciban import FigureData, InputError, simulated_dataset
from deciban.core.engine.nesting import examine, route
from deciban.core.engine.problem import bind
from deciban.core.spec import Candidate
from deciban.plugins import set_size
from tests.fitting import fit_spec, trials_of

TASK = set_size.SetSize()
MODELS = {model.name: model for model in set_size.deciban_models()}
SIZES = np.array([1, 2, 4, 8, 16])
RIGHT = np.array([1, 1, 0.9, 0.8, 0.75])
ERRORS = [
    0,
    0,
    *(
        stats.entropy([r, *[(1 - r) / (n - 1)] * (n - 1)], base=2)
        for n, r in zip(SIZES[2:], RIGHT[2:], strict=True)
    ),
]
LOADS = {
    "hick": np.log2(SIZES + 1),
    "hick-hyman": np.log2(SIZES),
    "hick-transmitted": np.log2(SIZES / np.exp2(ERRORS) + 1),
    "slowest-exponential": np.array([sum(1 / r for r in range(1, n + 2)) for n in SIZES]),
    "linear": SIZES,
}
LAWS = {name: (0.3 + 0.1 * load, {"intercept": 0.3, "slope": 0.1}) for name, load in LOADS.items()}
LAWS["constant"] = (np.full(5, 0.5), {"intercept": 0.5})
LAWS["power"] = (0.2 + 0.1 * np.sqrt(SIZES), {"base": 0.3, "rise": 0.3, "exponent": 0.5})
MEANS = {"alternatives": SIZES, "mean_rt": [0.21, 0.33, 0.44, 0.59, 0.70]}


def fit(table, spec):
    return fit_spec(trials_of(TASK, table), MODELS.values(), spec)


def estimate(fitted, parameter):
    return fitted.estimates.filter(parameter=parameter).select("value", "se").row(0)


def attended(mean, n):
    """A lognormal after 0.15 s, with this mean and an SD of 0.06·n^0.3."""
    ratio = 1 + (0.06 * n**0.3 / (mean - 0.15)) ** 2
    law = stats.lognorm(np.sqrt(np.log(ratio)), 0.15, (mean - 0.15) / np.sqrt(ratio))
    np.testing.assert_allclose([law.mean(), law.std()], [mean, 0.06 * n**0.3])
    return law


@pytest.mark.parametrize("name", MODELS)
def test_trials_are_scored_as_scipy_scores_them_and_recovered(name):
    rng, (means, truth) = np.random.default_rng(4), LAWS[name]
    n = SIZES.repeat(400)
    law = attended(means.repeat(400), n)
    rt = np.where(rng.random(2000) < 0.03, rng.uniform(0, 3, 2000), law.rvs(random_state=rng))
    correct = np.tile(np.arange(400), 5) < 400 * RIGHT.repeat(400)
    table = {"alternatives": n, "rt": rt, "correct": correct}
    truth = {**truth, "sigma": 0.06, "sigma_growth": 0.3, "shift": 0.15, "lapse": 0.03}

    fixed = fit(table, f"{name}[{','.join(f'{k}={v}' for k, v in truth.items())}]")
    expected = np.log(0.97 * law.pdf(rt) + 0.03 / rt.max()).sum()
    assert fixed.fits["loglik"].item() == pytest.approx(expected, abs=1e-5)
    fitted = fit(table, name)
    assert fitted.fits["status"].item() == "converged"
    for parameter, value in truth.items():
        found, se = estimate(fitted, parameter)
        assert abs(found - value) < 4 * se < 0.25


def test_the_slope_survives_noise_of_another_shape_and_stray_trials():
    rng, n = np.random.default_rng(5), SIZES.repeat(300)
    rt = 0.12 + 0.15 * np.log2(n + 1) + rng.normal(0, 0.03, n.size) + rng.exponential(0.08, n.size)
    rt[::150], rt[1::300] = 0.02, 9.0
    capacity, _ = estimate(fit({"alternatives": n, "rt": rt}, "hick"), "capacity")
    assert capacity == pytest.approx(1 / 0.15, rel=0.05)


def test_means_alone_are_fitted_by_least_squares():
    fitted = fit(MEANS, "hick")
    line = stats.linregress(LOADS["hick"], MEANS["mean_rt"])
    assert estimate(fitted, "slope")[0] == pytest.approx(line.slope, abs=1e-5)
    assert fitted.fits.select("n_params", "n_obs").row(0) == (3, 5)


def test_means_with_their_sd_and_count_have_a_known_error():
    sd, count = np.array([0.05, 0.06, 0.1, 0.1, 0.2]), np.array([40, 40, 20, 80, 50])
    fitted = fit({**MEANS, "sd_rt": sd, "count": count}, "hick")
    error = sd / np.sqrt(count)
    line, spread = np.polyfit(LOADS["hick"], MEANS["mean_rt"], 1, w=1 / error, cov="unscaled")
    assert estimate(fitted, "slope") == pytest.approx((line[0], np.sqrt(spread[0, 0])), rel=1e-3)
    expected = stats.norm(np.polyval(line, LOADS["hick"]), error).logpdf(MEANS["mean_rt"]).sum()
    assert fitted.fits.select("loglik", "n_params", "n_obs").row(0) == pytest.approx(
        (expected, 2, 5)
    )


@pytest.mark.parametrize("role", ["sd_rt", "count"])
def test_an_sd_or_a_count_alone_only_weights_the_means(role):
    given = np.array([1, 2, 3, 5, 4])
    fitted = fit({**MEANS, role: given}, "hick")
    weights = 1 / given if role == "sd_rt" else np.sqrt(given)
    slope, _ = np.polyfit(LOADS["hick"], MEANS["mean_rt"], 1, w=weights)
    assert estimate(fitted, "slope")[0] == pytest.approx(slope, abs=1e-5)
    assert fitted.fits["n_params"].item() == 3


def test_simulated_means_keep_their_errors():
    design = {"alternatives": SIZES, "sd_rt": [0.1] * 5, "count": [100] * 5}
    truth = {"intercept": 0.1, "slope": 0.2}
    dataset = simulated_dataset("means", TASK, MODELS["hick"], design, truth)
    assert trials_of(TASK, dataset).table["rt_error"].to_list() == pytest.approx([0.01] * 5)
    assert estimate(fit(dataset, "hick"), "slope")[0] == pytest.approx(0.2, abs=0.02)


def test_hyman_uses_each_stimulus_own_probability():
    probability = np.array([0.5, 0.25, 0.125, 0.125])
    table = {"alternatives": [4] * 4, "probability": probability, "sd_rt": [0.1] * 4}
    table |= {"count": [50] * 4, "mean_rt": 0.2 - 0.1 * np.log2(probability)}
    assert estimate(fit(table, "hick-hyman"), "capacity")[0] == pytest.approx(10, abs=1e-3)
    assert "two different numbers" in fit(table, "hick").fits["message"].item()
    with pytest.raises(InputError, match=r"row 1.*above 0"):
        trials_of(TASK, table | {"probability": [0.0] * 4})


def test_a_flat_line_has_no_capacity():
    table = {"alternatives": SIZES, "mean_rt": [0.40, 0.42, 0.39, 0.41, 0.41]}
    assert estimate(fit(table, "hick"), "capacity") == (None, None)


@pytest.mark.parametrize(
    ("name", "rows", "reason"),
    [
        ("hick", 2, "over 2 means"),
        ("power", 2, "three different"),
        ("hick-transmitted", 5, "correct"),
    ],
)
def test_a_law_that_cannot_apply_says_why(name, rows, reason):
    fits = fit(pl.DataFrame(MEANS).head(rows), name).fits
    assert fits["status"].item() == "not_applicable"
    assert reason in fits["message"].item()


def test_hick_transmitted_without_errors_ties_with_hick_at_five_bits_a_second():
    sizes = np.array([1, 2, 4, 8, 16])
    table = {"alternatives": sizes, "mean_rt": 0.2 * np.log2(sizes + 1), "accuracy": 1.0}
    table |= {"sd_rt": 0.05, "count": 100}
    hick, transmitted = (fit(table, name) for name in ("hick", "hick-transmitted"))
    assert transmitted.estimates.filter(parameter="capacity")["value"].item() == pytest.approx(5)
    assert transmitted.fits["bic"].item() == pytest.approx(hick.fits["bic"].item())


@pytest.mark.parametrize(
    ("small", "large"), [(small, name) for name, model in MODELS.items() for small in model.nests]
)
def test_declared_nestings_hold(small, large):
    pair = [Candidate.parse(spec, MODELS) for spec in (small, large)]
    table = set_size.simulated_set_size().frame().filter(pl.col("alternatives") > 1)
    with np.errstate(all="ignore"):
        for problems in bind(trials_of(TASK, table), *pair, drop_unused=False).groups:
            nesting = examine(*problems, route(*pair))
            assert nesting.holds.all()
            assert (nesting.df == 1).all()


def test_the_figure_shows_the_means_on_hicks_axis():
    trials = trials_of(TASK, MEANS)
    data = FigureData(trials, [fit_spec(trials, MODELS.values(), "hick")])
    seen, line = set_size.HicksLine().render(data).axes[0].lines
    np.testing.assert_allclose(seen.get_xydata().T, [LOADS["hick"], MEANS["mean_rt"]])
    np.testing.assert_allclose(line.get_ydata(), MEANS["mean_rt"], atol=0.02)
