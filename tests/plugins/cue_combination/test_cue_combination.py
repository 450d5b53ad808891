import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import deciban
from deciban import InputError
from deciban.plugins import cue_combination
from tests.fitting import fit_spec, trials_of
from tests.plugins import observers

TASK, MODELS = cue_combination.CueCombination(), observers.models_of(cue_combination)
NAMES = ["has_a", "has_b", "cue_a", "cue_b"]
ROWS = [(1, 0, 2.0, 9.0), (0, 1, 9.0, -1.0), (1, 1, 2.0, 2.0), (1, 1, 4.0, -3.0), (1, 1, -5.0, 6.0)]
SENSES = {"sigma_a": 3.0, "sigma_b": 2.0, "bias": 0.5, "lapse": 0.06}
OWN = {"free-weights": {"weight": 0.6}, "causal-inference": {"p_common": 0.6, "conflict_sd": 8.0}}


def inferred(a, b):
    """The posterior mean of a's source, under a very wide prior, by the algebra of covariances."""
    measured, evidence, means = np.stack([a, b]), [], []
    for chance, conflict in ((0.6, 0), (0.4, 8)):
        covariance = 1e7 + np.diag([3**2, 2**2 + conflict**2])
        solved = np.linalg.solve(covariance, measured)
        density = np.exp(-(measured * solved).sum(axis=0) / 2) / np.linalg.det(covariance) ** 0.5
        evidence.append(chance * density)
        means.append(1e7 * solved.sum(axis=0))
    return np.average(means, axis=0, weights=evidence)


PROCESSES = {
    "optimal": lambda a, b, luck: (a / 9 + b / 4) / (1 / 9 + 1 / 4),
    "free-weights": lambda a, b, luck: 0.6 * a + 0.4 * b,
    "best-cue": lambda a, b, luck: b,
    "cue-switching": lambda a, b, luck: np.where(luck < (1 / 9) / (1 / 9 + 1 / 4), a, b),
    "causal-inference": lambda a, b, luck: inferred(a, b),
}


def predicted(name, rows, **parameters):
    table = pl.DataFrame(rows, NAMES, orient="row").with_columns(response=1)
    return MODELS[name].probabilities(*observers.arguments(TASK, MODELS[name], table, **parameters))


@pytest.mark.parametrize("name", MODELS)
def test_the_probabilities_are_those_of_the_simulated_observer(name):
    rng, n, shares = np.random.default_rng(0), observers.DRAWS, []
    for has_a, has_b, cue_a, cue_b in ROWS:
        a, b = rng.normal(cue_a, 3, n), rng.normal(cue_b, 2, n)
        estimate = PROCESSES[name](a, b, rng.random(n)) if has_a and has_b else a if has_a else b
        shares.append(np.where(rng.random(n) < 0.06, rng.random(n) < 0.5, estimate > 0.5).mean())
    chances = predicted(name, ROWS, **SENSES, **OWN.get(name, {}))
    np.testing.assert_allclose(chances[1].ravel(), shares, atol=4 * 0.5 / np.sqrt(n))


def test_precisions_add_as_in_laming_s_equation_34():
    both = (3.0**-2 + 2.0**-2) ** -0.5
    chances = predicted("optimal", [(1, 1, both, both)], **SENSES | {"bias": 0, "lapse": 0})
    assert chances[1].item() == pytest.approx(norm.cdf(1))


@pytest.mark.parametrize(("sigma_b", "error"), [(6, 1e-4), (1.5, 1e-3), (0.75, 3e-3), (0.03, 5e-3)])
def test_causal_inference_s_short_sum_agrees_with_a_long_one(sigma_b, error, monkeypatch):
    rows = [(1, 1, a, b) for a in (-9.0, -2.0, 1.0, 5.0) for b in (-8.0, 0.0, 3.0, 12.0)]
    parameters = SENSES | OWN["causal-inference"] | {"sigma_b": sigma_b}
    short, nodes = predicted("causal-inference", rows, **parameters), np.linspace(-7, 7, 2801)
    monkeypatch.setattr(cue_combination.quadrature, "NODES", nodes)
    np.testing.assert_allclose(short, predicted("causal-inference", rows, **parameters), atol=error)


@pytest.mark.parametrize("sigma_b", [6, 0.75, 0.03])
@pytest.mark.parametrize(("p_common", "conflict_sd"), [(0.6, 8), (0.999, 0.5), (0.05, 300)])
def test_causal_inference_derivatives_match_central_differences(sigma_b, p_common, conflict_sd):
    table = pl.DataFrame(ROWS, NAMES, orient="row").with_columns(response=1)
    values = SENSES | {"sigma_b": sigma_b, "p_common": p_common, "conflict_sd": conflict_sd}
    model = MODELS["causal-inference"]
    p, x = observers.arguments(TASK, model, table, **values)
    probabilities, derivatives = model.derivatives(p, x)
    np.testing.assert_allclose(probabilities, model.probabilities(p, x), rtol=1e-12)
    for name in values:
        up, down = (model.probabilities(p.replace(**{name: p[name] + h}), x) for h in (1e-7, -1e-7))
        np.testing.assert_allclose(derivatives[name], (up - down) / 2e-7, rtol=1e-4, atol=1e-6)


def test_causal_inference_has_no_ripples_where_one_cue_is_far_sharper():
    """With two sources for certain, cue b is ignored, so the answer is a plain normal ogive."""
    cues = np.linspace(-6, 6, 97)
    parameters = {"sigma_a": 3, "sigma_b": 0.03, "bias": 0, "lapse": 0, "conflict_sd": 1e6}
    chances = predicted(
        "causal-inference", [(1, 1, a, 1.0) for a in cues], p_common=0, **parameters
    )
    np.testing.assert_allclose(chances[1].ravel()[: len(cues)], norm.cdf(cues / 3), atol=3e-3)


@pytest.mark.parametrize("name", MODELS)
def test_parameters_are_recovered(name):
    kinds = [(1, 0, 0), (0, 1, 0), *((1, 1, conflict) for conflict in (-16, -6, 0, 6, 16))]
    rows = [(a, b, s, s + conflict) for a, b, conflict in kinds for s in (-9, -4, -1, 1, 4, 9)]
    design = pl.DataFrame(rows, NAMES, orient="row").with_columns(count=2000)
    observers.assert_recovered(TASK, MODELS[name], design, SENSES | OWN.get(name, {}))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["none", "low"])])
def test_what_stands_in_for_an_absent_cue_is_ignored(kind):
    table = pl.DataFrame(ROWS[:3], NAMES, orient="row").with_columns(
        response=1, noise_b=pl.Series(["none", "low", "low"], dtype=kind)
    )
    prepared = trials_of(TASK, table).table
    assert prepared["noise_b"].to_list() == ["low"] * 3
    assert prepared["cue_b"].to_list() == [0, -1, 2]


def test_a_trial_without_a_cue_is_refused():
    with pytest.raises(InputError, match="needs a cue"):
        predicted("optimal", [(0, 0, 1.0, 1.0)])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("response", [pl.lit(1), pl.col("cue_a") > 0])
def test_a_subject_who_never_varies_or_never_errs_has_no_finite_maximum(name, response):
    rows = [(a, b, s, 1.5 * s) for a, b in ((1, 0), (0, 1), (1, 1)) for s in (-3, -1, 1, 3)]
    table = pl.DataFrame(rows, NAMES, orient="row").with_columns(response=response, count=10)
    fits = fit_spec(trials_of(TASK, table), MODELS.values(), name).fits
    assert fits["status"][0] == "unbounded"
    assert fits["loglik"][0] > -0.01


def test_the_figure_shows_each_kind_of_trial_at_each_level():
    data = observers.figure_data(cue_combination, "optimal", "s1")
    panels = observers.drawn_points(cue_combination.figure.CueCurves(), data)
    cell = data.table.filter(noise_b="noisy", has_a=0, cue_b=6, response=1)
    assert len(panels) == 8
    np.testing.assert_allclose(panels[5][-1], [6, cell["count"].item() / 30])


def fit_acerbi_subjects(shared, subjects, **options):
    return deciban.fit(
        shared / "data/cue_combination/acerbi_heading.csv.gz",
        "cue-combination",
        where=f"file = 'leftright' AND response IN (1, 2) AND subject IN ({subjects})",
        map={"response": "1:0,2:1"},
        column={
            "cue_a": "COALESCE(vestibular_heading, 0)",
            "cue_b": "COALESCE(visual_heading, 0)",
            "has_a": "trial_type <> 2",
            "has_b": "trial_type <> 1",
            "noise_b": "COALESCE(visual_noise_level, 0)",
            "session": "",
        },
        **options,
    )


def test_acerbi_s_subjects_do_not_fuse_conflicting_headings(shared):
    result = fit_acerbi_subjects(shared, "1, 6, 10")
    bic = observers.summed_bic(result)
    assert bic["causal-inference"] < bic["optimal"]
    # These have lesser maxima close by. The values are from a search twenty times as wide.
    widest = {("1", "best-cue"): -625.158, ("6", "free-weights"): -651.288}
    for (unit, model), loglik in (widest | {("10", "free-weights"): -698.410}).items():
        assert result.fits.filter(unit=unit, model=model)["loglik"].item() > loglik - 0.01


def test_causal_inference_fit_of_acerbi_subject_11_reaches_the_supremum(shared):
    result = fit_acerbi_subjects(shared, "11", models=["causal-inference"])
    # A finite local maximum has -601.482. This value is from a search with 28 starts.
    assert result.fits["loglik"].item() > -601.199 - 0.01


def test_removing_the_lapses_is_not_referred_to_a_chi_squared_law():
    pair = ["optimal", "optimal[lapse=0]"]
    tests = deciban.compare("simulated-cue-combination", models=pair, bootstrap=0).lr_tests
    assert set(tests.filter(alt_model="optimal")["method"]) == {"bootstrap"}
