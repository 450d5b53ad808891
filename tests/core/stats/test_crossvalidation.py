import numpy as np
import pytest
from scipy.stats import norm

from deciban.core.settings import Settings
from deciban.core.stats.assessment import assess
from tests.core.toys import Coin, Measure, coin_trials, fit_toy
from tests.fitting import trials_of


def scores(trials, spec, folds):
    errors, settings = {}, Settings(folds=folds, intervals="wald", bootstrap=0)
    fits = assess(trials, fit_toy(trials, spec), settings, errors)[0].fits
    assert not errors
    return fits["cv_loglik"].to_numpy(), fits["loglik"].to_numpy()


def test_leaving_one_out_of_counts():
    held_out, _ = scores(coin_trials([7], 20), "rate", 20)
    assert held_out == pytest.approx([7 * np.log(6 / 19) + 13 * np.log(12 / 19)], abs=0.01)


def test_leaving_one_out_of_a_density():
    y = np.random.default_rng(0).normal(size=12)
    rests = [np.delete(y, i) for i in range(12)]
    wanted = sum(norm.logpdf(v, rest.mean(), rest.std()) for v, rest in zip(y, rests, strict=True))
    held_out, _ = scores(trials_of(Measure(), {"y": y, "level": 0 * y}), "normal[gain=0]", 12)
    assert held_out == pytest.approx([wanted], abs=0.01)


def test_each_parameter_costs_about_one_unit_of_log_likelihood():
    trials = coin_trials(np.random.default_rng(1).binomial(100, 0.4, (300, 4)), 100)
    for spec, k in (("rate", 1), ("rate[rate~level]", 4)):
        held_out, fitted = scores(trials, spec, 5)
        assert (fitted - held_out).mean() == pytest.approx(k * (1 + 1 / 8), rel=0.12)


def test_specs_that_pool_differently_get_the_same_folds():
    trials = coin_trials([3, 8, 12, 17], 20, [-1, -1, 1, 1], side=[0, 1, 0, 1], room=[1] * 4)
    assert scores(trials, "line", 4)[0] == pytest.approx(scores(trials, "line[a~room]", 4)[0], 1e-4)


def test_a_learner_predicts_each_block_from_the_past_and_scores_every_trial():
    response = np.cumsum(np.random.default_rng(2).random(90) < 0.3) % 2
    trials = trials_of(Coin(), {"response": response, "level": 0 * response})
    stays, block = response[1:] == response[:-1], np.arange(1, 90) // 30
    wanted = np.log(0.5)
    for current, training in enumerate([block > 0, block < 1, block < 2]):
        stay = stays[training].mean()
        wanted += np.log(np.where(stays[block == current], stay, 1 - stay)).sum()
    assert scores(trials, "copier", 3)[0] == pytest.approx([wanted], abs=0.01)
    for spec in ("copier[stay=0.5]", "rate[rate=0.5]"):
        assert scores(trials, spec, 3)[0] == pytest.approx([90 * np.log(0.5)])


def test_a_response_that_only_its_own_fold_holds_is_impossible():
    assert scores(coin_trials([1], 30), "rate", 5)[0] == [-np.inf]


@pytest.mark.parametrize("trial_count", [10**9 - 1, 10**9, 10**11])
def test_cross_validation_with_huge_counts_scores_every_trial_once(trial_count):
    successes = 3 * trial_count // 10
    held_out, _ = scores(coin_trials([successes], trial_count), "rate", 5)
    rate = successes / trial_count
    maximum = successes * np.log(rate) + (trial_count - successes) * np.log1p(-rate)
    assert -10 < held_out[0] - maximum < 0.01
