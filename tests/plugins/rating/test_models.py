import numpy as np
import polars as pl
import pytest

import deciban
from deciban import Values
from deciban.core.engine.nesting import examine, route
from deciban.core.engine.problem import bind
from deciban.core.spec import Candidate
from deciban.plugins import rating
from tests.fitting import trials_of
from tests.plugins.rating.helpers import MODELS, TASK, counted, fit, values

CRITERIA = np.array([-0.6, 0.1, 0.6, 1.2, 1.9])
GUESS = np.array([0.1, 0.15, 0.25, 0.25, 0.15, 0.1])
N = 500_000
TRUTHS = {
    "equal-variance": {"d": 1.3},
    "unequal-variance": {"d": 1.3, "sigma": 1.4},
    "chi-square": {"d": 1.8, "skew": np.sqrt(2)},
    "dual-process": {"d": 0.9, "recollection": 0.3},
    "mixture": {"d": 1.9, "inattention": 0.25},
    "two-high-threshold": {"detect_old": 0.4, "detect_new": 0.2},
    "meta-d": {"d": 1.5, "m_ratio": 0.6},
}


def evidence(name, signal, rng):
    """The evidence on each trial, drawn as the model's own account has it."""
    p, noise, luck = TRUTHS[name], rng.normal(size=N), rng.random(N)
    if name == "chi-square":
        # The energy in four normal components, one of which carries the signal.
        components = rng.normal(size=(4, N))
        components[0] += signal * np.sqrt(p["d"] * np.sqrt(8))
        return (components**2).sum(axis=0)
    if name == "two-high-threshold":
        detected = luck < p["detect_old" if signal else "detect_new"]
        return np.where(detected, 2 if signal else -1, rng.random(N))
    if not signal:
        return noise
    if name == "dual-process":
        return np.where(luck < p["recollection"], np.inf, noise + p["d"])
    return noise * p.get("sigma", 1) + p["d"] * (luck >= p.get("inattention", 0))


def ratings(name, signal, rng):
    drawn = evidence(name, signal, rng)
    if name == "chi-square":
        from scipy.stats import chi2, norm

        return np.searchsorted(chi2.ppf(norm.cdf(CRITERIA), 4), drawn)
    if name == "two-high-threshold":
        return np.searchsorted(np.cumsum(GUESS)[:-1], drawn)
    if name == "meta-d":
        # Maniscalco and Lau's second observer, centred on 0, given that it answers the same.
        d, meta_d = TRUTHS[name]["d"], TRUTHS[name]["d"] * TRUTHS[name]["m_ratio"]
        criteria = (CRITERIA[2] - d / 2) * meta_d / d + CRITERIA - CRITERIA[2]
        second = np.searchsorted(criteria, rng.normal(meta_d * (signal - 0.5), 1, 4 * N))
        yes = (drawn > CRITERIA[2]).sum()
        return np.concatenate([second[second > 2][:yes], second[second <= 2][: N - yes]])
    return np.searchsorted(CRITERIA, drawn)


@pytest.mark.parametrize("name", MODELS)
def test_a_simulation_of_the_process_is_predicted_and_recovered(name):
    rng = np.random.default_rng(1)
    counts = np.array([np.bincount(ratings(name, s, rng), minlength=6) for s in (0, 1)])
    p = {**TRUTHS[name], "criteria": CRITERIA, "guess": GUESS}
    p = {key: np.reshape(value, (*np.shape(value), 1, 1, 1)) for key, value in p.items()}
    x = {
        "stimulus": np.array([[[0.0, 1.0]]]),
        "outcomes": np.array([-3.0, -2, -1, 1, 2, 3]).reshape(6, 1, 1, 1),
    }
    predicted = MODELS[name].probabilities(Values(p), Values(x))[:, 0, 0].T
    assert (np.abs(counts - N * predicted) < 4 * np.sqrt(N * predicted)).all()

    fitted = fit(counted(*counts.tolist()), name)
    for parameter, truth in TRUTHS[name].items():
        value, se = fitted.estimates.filter(parameter=parameter).select("value", "se").row(0)
        assert abs(value - truth) < 4 * se < 0.15
    if name != "meta-d":
        area = (evidence(name, 1, rng) > evidence(name, 0, rng)).mean()
        assert values(fitted, "auc") == pytest.approx(area, abs=0.005)


def test_summaries_of_the_binormal_roc():
    counts = [[40, 30, 20, 10], [8, 17, 30, 45]]
    equal = fit(counted(*counts), "equal-variance")
    assert values(equal, "divergence") == pytest.approx(values(equal, "d") ** 2)
    assert 0 < values(equal, "rating_divergence") < values(equal, "divergence")
    # Two criteria leave nothing to spare, so the line passes through both points.
    exact = fit(counted([50_000, 34_134, 15_866], [15_866, 14_988, 69_146]), "unequal-variance")
    found = [values(exact, name).item() for name in ("d", "sigma", "zroc_slope", "d_a")]
    assert found == pytest.approx([2, 2, 0.5, 2 / np.sqrt(2.5)], abs=1e-3)


def test_a_reversed_scale_only_changes_the_sign_of_d():
    noise, signal = [90, 60, 30, 20], [30, 30, 40, 100]
    up, down = (fit(counted(noise[::s], signal[::s]), "chi-square") for s in (1, -1))
    assert values(down, "d") == pytest.approx(-values(up, "d"), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "irregular", "on_bound"),
    [
        ("unequal-variance", False, 0),
        ("meta-d", False, 0),
        ("chi-square", False, 1),
        ("mixture", True, 1),
        ("dual-process", True, 1),
    ],
)
def test_equal_variance_is_nested(name, irregular, on_bound):
    pair = [Candidate.parse(spec, MODELS) for spec in ("equal-variance", name)]
    trials = trials_of(TASK, rating.simulated_rating())
    with np.errstate(all="ignore"):
        (problems,) = bind(trials, *pair, drop_unused=False).groups
        nesting = examine(*problems, route(*pair))
    assert nesting.holds.all()
    assert (nesting.df == 1).all()
    assert (nesting.irregular == irregular).all()
    assert (nesting.on_bound.sum(axis=1) == on_bound).all()


def test_equal_variance_against_mixture_is_bootstrapped():
    table = counted([90, 60, 40, 30, 20, 10], [30, 25, 25, 30, 50, 90])
    models = ["equal-variance", "mixture"]
    tests = deciban.compare(
        deciban.Dataset(name="one", task="rating", table=table), models=models, intervals="wald"
    ).lr_tests
    assert tests.filter(unit="a", alt_model="mixture")["method"].to_list() == ["bootstrap"]


@pytest.mark.parametrize("name", MODELS)
def test_odd_subjects_get_an_honest_status_and_disturb_nobody(name):
    usual = counted([40, 30, 20, 10], [8, 17, 30, 45], "usual")
    stuck = counted([0, 0, 0, 50], [0, 0, 0, 50], "stuck")
    right = counted([30, 20, 0, 0], [0, 0, 20, 30], "right")
    fits = fit(pl.concat([usual, stuck, right]), name).fits
    assert fits["status"].to_list() == ["converged", "not_applicable", "unbounded"]
    assert fits["loglik"][0] == fit(usual, name).fits["loglik"].item()


def test_the_generating_model_is_within_two_bic_for_ninety_seeds_of_a_hundred():
    tables = (
        rating.simulated_rating(seed).frame().with_columns(subject=f"{seed} " + pl.col("subject"))
        for seed in range(100)
    )
    table = pl.concat(tables)
    bic = {name: fit(table, name).fits["bic"].to_numpy().reshape(100, -1).sum(1) for name in MODELS}
    assert (bic["unequal-variance"] < np.min(list(bic.values()), axis=0) + 2).sum() >= 90


def test_the_reference_fits_and_tests_of_roc6(shared):
    wide = pl.read_csv(shared / "data/rating/roc6.csv").drop("exp").unpivot(index="id")
    scale = {name: i for i, name in enumerate(["3new", "2new", "1new", "1old", "2old", "3old"])}
    table = wide.select(
        subject="id",
        stimulus=pl.col("variable").str.starts_with("OLD"),
        rating=pl.col("variable").str.slice(4).replace_strict(scale),
        count="value",
    )
    reference = pl.read_csv(shared / "reference/rating.csv")
    logliks = []
    for ours, theirs in (("equal-variance", "evsd"), ("unequal-variance", "uvsd")):
        fits, expected = fit(table, ours).fits, reference.filter(model=theirs)
        assert fits["unit"].to_list() == expected["subject"].to_list()
        assert fits["status"].is_in(["converged", "unbounded"]).all()
        np.testing.assert_allclose(fits["loglik"], expected["loglik"], rtol=0, atol=0.01)
        logliks.append(fits["loglik"])
    tests = pl.read_csv(shared / "reference/likelihood_ratio_tests.csv", infer_schema=False)
    statistics = tests.filter(dataset="roc6")["statistic"].cast(float)
    np.testing.assert_allclose(2 * (logliks[1] - logliks[0]), statistics, rtol=0, atol=0.02)
    unbounded = fits.filter(status="unbounded")["unit"].to_list()
    assert unbounded == ["17:Dube_2012-P", "35:Jaeger_2012", "39:Jaeger_2012"]


def test_removing_a_detection_state_is_bootstrapped():
    table = counted([9, 30, 44, 32, 20, 15], [1, 9, 13, 10, 7, 110])
    models = ["two-high-threshold[detect_new=0]", "two-high-threshold"]
    data = deciban.Dataset(name="one", task="rating", table=table)
    tests = deciban.compare(data, models=models).lr_tests
    assert tests.filter(alt_model=models[1])["method"].to_list() == ["bootstrap"]


def test_m_ratio_is_withheld_where_d_is_compatible_with_zero():
    blind = counted([20, 25, 32, 28, 26, 19], [18, 26, 29, 30, 25, 22], "blind")
    keen = counted([50, 40, 25, 18, 11, 6], [6, 12, 19, 24, 41, 48], "keen")
    ratios = fit(pl.concat([blind, keen]), "meta-d").estimates.filter(parameter="m_ratio")
    assert ratios["value"].is_null().to_list() == [True, False]
    assert ratios["message"][0] == "its denominator is compatible with zero"


@pytest.mark.parametrize(
    ("spec", "held", "noise", "signal"),
    [
        ("chi-square", "d=-0.064", [3, 12, 37, 45, 42, 101], [11, 12, 23, 46, 41, 105]),
        ("mixture", "d=-9", [0, 22, 60, 70, 25, 3], [3, 17, 58, 70, 27, 5]),
    ],
)
def test_near_chance_the_peak_may_have_a_negative_d(spec, held, noise, signal):
    table = counted(noise, signal)
    free, fixed = (fit(table, text).fits["loglik"][0] for text in (spec, f"{spec}[{held}]"))
    assert free > fixed - 1e-3


def test_meta_d_near_chance_with_a_diverging_m_ratio_is_unbounded():
    table = counted([5, 4, 70, 64, 9, 8], [0, 2, 84, 68, 2, 8])
    free, fixed = (fit(table, spec) for spec in ("meta-d", "meta-d[m_ratio=20]"))
    assert free.fits["status"].item() == "unbounded"
    assert free.fits["loglik"].item() >= fixed.fits["loglik"].item()
    assert np.isfinite(values(free, "meta_d")).all()
