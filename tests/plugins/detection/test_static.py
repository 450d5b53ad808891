import numpy as np
import polars as pl
import pytest
from scipy.special import expit, ndtr

from deciban import BinaryModel, Real
from deciban.core.engine.nesting import examine, route
from deciban.core.engine.problem import bind
from deciban.core.spec import Candidate
from tests.fitting import fit_spec
from tests.plugins.detection.helpers import (
    MODELS,
    assert_recovered,
    fitted,
    prepared,
    tallied,
    values,
)
from tests.plugins.detection.public import broeder

GAINS = {"gain_hit": 2.0, "gain_miss": -1.0, "gain_false_alarm": -0.5, "gain_correct_rejection": 1}
CUTS = np.linspace(-3, 4, 7001)


def cut_by_search(rule, noise, signal, prior):
    """Try every criterion, on equal shares of these means."""
    false_alarms, hits = (ndtr(means[:, None] - CUTS).mean(axis=0) for means in (noise, signal))
    under_noise, under_signal = 1 - 1.5 * false_alarms, 3 * hits - 1
    bayes = CUTS[np.argmax((1 - prior) * under_noise + prior * under_signal)]
    return {
        "bayes": bayes,
        "conservative": 0.5 * bayes + 0.3,
        "matching": CUTS[np.argmin(abs((1 - prior) * false_alarms + prior * hits - prior))],
        "minimax": CUTS[np.argmax(np.minimum(under_noise, under_signal))],
    }[rule]


def acted_out(rule, discrimination, n=40_000):
    """Trials of an observer with d = 1.6 who compares a noisy sample with a criterion."""
    rng = np.random.default_rng(1)
    strengths = np.array([1.0] if discrimination is None else [0.4, 1, 1.8])
    noise = -0.8 * strengths * (discrimination != 0)
    signal = noise + 1.6 * strengths
    blocks, cuts = [], []
    for prior in (0.2, 0.6):
        stimulus, level = rng.random(n) < prior, np.arange(n) % len(strengths)
        cuts.append(cut_by_search(rule, noise, signal, prior))
        sample = np.where(stimulus, signal[level], noise[level]) + rng.normal(size=n)
        design = {"strength": strengths[level], "discrimination": discrimination}
        design = {} if discrimination is None else design
        response = sample > cuts[-1]
        blocks.append(tallied(stimulus=stimulus, response=response, prior=prior, **design, **GAINS))
    return pl.concat(blocks), cuts


@pytest.mark.parametrize("discrimination", [None, 0, 1])
@pytest.mark.parametrize("rule", ["bayes", "conservative", "matching", "minimax"])
def test_each_rule_is_recovered_from_an_observer_who_found_it_by_search(rule, discrimination):
    table, cuts = acted_out(rule, discrimination)
    fit, free = fitted(table, f"{rule}-criterion"), fitted(table, "free-criterion")
    assert_recovered(fit, {"d": 1.6} | ({"gamma": 0.5, "bias": 0.3} if "cons" in rule else {}))
    assert np.resize(values(fit, "criterion"), 2) == pytest.approx(cuts, abs=0.025)
    assert -1e-6 < free.fits["loglik"][0] - fit.fits["loglik"][0] < 6


@pytest.mark.parametrize("discrimination", [None, 0, 1])
def test_every_declared_nesting_holds(discrimination):
    trials = prepared(acted_out("bayes", discrimination, 600)[0].with_columns(ideal_dprime=2.5))
    named = {model.name: model for model in MODELS}
    for model in (model for model in MODELS if not model.needs_order):
        for name in model.nests:
            small, large = Candidate.parse(name, named), Candidate.parse(model.name, named)
            with np.errstate(all="ignore"):
                ((below, above),) = bind(trials, small, large, drop_unused=False).groups
                assert examine(below, above, route(small, large)).holds.all(), (name, model.name)


def cells(hits, misses, false_alarms, rejections, **design):
    counts = [hits, misses, false_alarms, rejections]
    table = {"stimulus": [1, 1, 0, 0], "response": [1, 0, 1, 0], "count": counts}
    return pl.DataFrame(table).with_columns(**design)


def test_textbook_quantities():
    fit = fitted(cells(8413, 1587, 3085, 6915, prior=0.5, ideal_dprime=3.0), "sdt")
    won, most = (0.8413 + 0.6915) / 2, ndtr(0.75)
    expected = {
        "d": 1.5,
        "criterion": -0.25,
        "beta": np.exp(-0.375),
        "efficiency": 0.25,
        "expected_gain": won,
        "gain_share": won / most,
        "gain_efficiency": (won - 0.5) / (most - 0.5),
    }
    assert {name: values(fit, name)[0] for name in expected} == pytest.approx(expected, abs=5e-4)


def test_twelve_trials_with_no_sensitivity_give_no_efficiency_ratio():
    table = cells(4, 2, 3, 3, prior=0.5, ideal_dprime=0.003)
    ratios = fitted(table, "sdt").estimates.filter(pl.col("parameter").str.ends_with("efficiency"))
    assert ratios["value"].to_list() == [None, None]
    assert ratios["message"].str.contains("compatible with zero").all()
    assert fitted(table, "ideal-observer").fits["status"][0] == "not_applicable"


@pytest.mark.parametrize("spec", ["sdt", "bayes-criterion", "matching-criterion"])
def test_extreme_subjects_are_unbounded_and_leave_the_others_alone(spec):
    usual = cells(40, 10, 15, 35, prior=0.5, subject=pl.lit("usual"))
    right = cells(50, 0, 0, 50, prior=0.5, subject=pl.lit("right"))
    yes = cells(50, 0, 50, 0, prior=0.5, subject=pl.lit("yes"))
    fits = fitted(pl.concat([usual, right, yes]), spec).fits
    assert fits["status"].to_list() == ["converged", "unbounded", "unbounded"]
    assert fits["loglik"][0] == fitted(usual, spec).fits["loglik"][0]


def test_two_high_threshold_is_recovered():
    rng = np.random.default_rng(2)
    prior = np.repeat([0.2, 0.5, 0.8], 10_000)
    old = rng.random(prior.size) < prior
    knows = rng.random(prior.size) < np.where(old, 0.6, 0.4)
    response = np.where(knows, old, rng.random(prior.size) < prior)
    fit = fitted(tallied(stimulus=old, response=response, prior=prior), "two-high-threshold")
    assert_recovered(fit, {"detect_old": 0.6, "detect_new": 0.4, "guess": 0.2})


@pytest.mark.parametrize("spec", ["sdt", "ideal-observer"])
def test_evidence_reveals_internal_noise(spec):
    rng = np.random.default_rng(3)
    stimulus = rng.random(4000) < 0.5
    evidence = 2 * (stimulus - 0.5) + rng.normal(size=4000)
    response = evidence + 0.75 * rng.normal(size=4000) > 0
    table = tallied(
        stimulus=stimulus, response=response, evidence=evidence, ideal_dprime=2, prior=0.5
    )
    assert_recovered(fitted(table, spec), {"d": 2 / 1.25, "efficiency": 0.64})


def test_a_third_party_model_needs_only_the_stimulus():
    class Logistic(BinaryModel):
        name, task = "logistic", "detection"
        parameters = {"d": Real(-10, 10), "criterion": Real(-10, 10)}

        def probability(self, p, x):
            return expit(p.d * (x.stimulus - 0.5) - p.criterion)

    fit = fit_spec(prepared(cells(80, 20, 20, 80)), [Logistic()], "logistic")
    assert values(fit, "d") == pytest.approx([np.log(16)], abs=1e-4)


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("free-criterion", "sdt_free"),
        ("bayes-criterion", "sdt_optimal"),
        ("matching-criterion", "sdt_matching"),
        ("two-high-threshold", "2ht"),
        ("two-high-threshold[detect_new=detect_old]", "2ht_equal"),
    ],
)
def test_reference_fits(shared, spec, name):
    reference = pl.read_csv(shared / "reference/detection.csv").filter(model=name).sort("subject")
    fits = fitted(broeder(shared), spec).fits
    assert fits["loglik"].to_numpy() == pytest.approx(reference["loglik"].to_numpy(), abs=0.01)
    infinite = reference["note"].str.contains("is infinite").fill_null(False)
    assert fits["status"].to_list() == ["unbounded" if i else "converged" for i in infinite]


def test_two_high_threshold_finds_its_peak_where_the_criterion_never_moved():
    """With detect_old at 0, these simulated counts fit 0.5 better than at the other peak."""
    counts = [60, 12, 3, 5, 53, 7, 1, 19, 35, 5, 6, 34, 15, 5, 6, 54, 7, 1, 10, 62]
    table = {"stimulus": [0, 0, 1, 1] * 5, "response": [0, 1] * 10, "count": counts}
    table["prior"] = np.repeat([0.1, 0.25, 0.5, 0.75, 0.9], 4)
    best = fitted(table, "two-high-threshold[detect_old=0]").fits["loglik"][0]
    for seed in range(8):
        free = fit_spec(prepared(table), MODELS, "two-high-threshold", seed=seed)
        assert free.fits["loglik"][0] > best - 1e-3


def test_two_rates_never_count_as_three_parameters():
    """The ridge of equally good fits may end on a bound, or shrink to a corner."""
    rng, n = np.random.default_rng(0), 2000
    trials = rng.choice([20, 100, 2000], n)
    hits, alarms = (rng.binomial(trials, rng.uniform(low, low + 0.4, n)) for low in (0.4, 0.1))
    table = {
        "subject": np.tile(np.arange(n), 4),
        "stimulus": np.repeat([1, 1, 0, 0], n),
        "response": np.repeat([1, 0, 1, 0], n),
        "count": np.concatenate([hits, trials - hits, alarms, trials - alarms]),
    }
    assert fitted(table, "two-high-threshold").fits["n_params"].max() == 2
