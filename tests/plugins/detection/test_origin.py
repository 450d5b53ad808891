import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import deciban
from deciban import InputError
from deciban.plugins import detection
from deciban.plugins.detection.origin import suggests_fixed_noise
from tests.fitting import fit_spec, trials_of

D_VALUES = np.array([0.3, 0.8, 1.5, 2.5])
(TASK,) = detection.deciban_tasks()


def make_counts(discrimination, criterion, d=D_VALUES, trial_count=100_000, rng=None, subjects=1):
    """A fifth of the trials are signals. Without ``rng`` the counts are their expected values."""
    subject, level, stimulus = (index.ravel() for index in np.indices((subjects, 4, 2)))
    total = np.where(stimulus, trial_count // 5, 4 * trial_count // 5)
    rate = ndtr(d[level] * (stimulus - discrimination / 2) - np.resize(criterion, 4)[level])
    yes = np.rint(total * rate) if rng is None else rng.binomial(total, rate)
    design = pl.DataFrame({"subject": subject, "level": level, "stimulus": stimulus})
    return pl.concat(
        design.with_columns(response=response, count=count)
        for response, count in ((1, yes), (0, total - yes))
    )


def fit_d(table, spec):
    fitted = fit_spec(trials_of(TASK, table), detection.deciban_models(), spec)
    return fitted.estimates.filter(parameter="d")["value"]


@pytest.mark.parametrize("discrimination", [0, 1])
def test_sdt_with_stated_origin_recovers_d(discrimination):
    table = make_counts(discrimination, 1.0).with_columns(discrimination=discrimination)
    np.testing.assert_allclose(fit_d(table, "sdt[d~level]"), D_VALUES, atol=2e-3)


@pytest.mark.parametrize("model", ["bayes-criterion", "matching-criterion", "minimax-criterion"])
def test_decision_rule_under_either_origin_gives_the_same_d(model):
    table = make_counts(0, 1.0).with_columns(prior=0.2)
    default, stated = (
        fit_d(t, f"{model}[d~level]") for t in (table, table.with_columns(discrimination=0))
    )
    np.testing.assert_allclose(stated, default, atol=1e-4)


@pytest.mark.parametrize("spec", ["sdt[d~level]", "free-criterion[d~linear(level)]"])
def test_constant_false_alarms_without_setting_are_refused(spec):
    with pytest.raises(InputError, match=r"--set discrimination=1.*--set discrimination=0"):
        deciban.fit(make_counts(0, 1.0), task="detection", models=spec)


def test_noise_at_one_level_without_setting_is_refused():
    table = make_counts(0, 1.0).filter((pl.col("stimulus") == 1) | (pl.col("level") == 0))
    with pytest.raises(InputError, match="discrimination=0"):
        deciban.fit(table, task="detection", models="sdt[d~level]")


def test_criterion_for_each_level_is_not_refused():
    results = deciban.fit(
        make_counts(0, 1.0), task="detection", models="sdt[d~level,criterion~level]"
    )
    np.testing.assert_allclose(
        results.estimates.filter(parameter="d")["value"], D_VALUES, atol=2e-3
    )


@pytest.mark.parametrize(
    ("discrimination", "criterion", "d", "expected"),
    [
        (0, 1.0, D_VALUES, True),
        (1, 0.3, D_VALUES, False),
        (1, 0.3, np.ones(4), False),
        (1, [-0.5, 0, 0.3, 0.8], np.ones(4), False),
    ],
)
def test_fixed_noise_check_on_simulated_groups_matches_the_design(
    discrimination, criterion, d, expected
):
    rng = np.random.default_rng(0)
    for _ in range(5):
        table = make_counts(discrimination, criterion, d, 200, rng, subjects=10)
        assert suggests_fixed_noise(trials_of(TASK, table).table, ["level"], []) == expected


def test_d_with_evidence_is_bounded_by_the_ideal_of_its_own_level():
    rng = np.random.default_rng(0)
    ideal, stimulus = np.repeat([1.0, 3.0], 2000), np.tile([0, 1], 2000)
    evidence = ideal * (stimulus - 0.5) + rng.normal(size=4000)
    response = 0.8 * evidence + 0.6 * rng.normal(size=4000) > 0
    table = {
        "ideal_dprime": ideal,
        "stimulus": stimulus,
        "evidence": evidence,
        "response": response,
    }
    np.testing.assert_allclose(fit_d(table, "sdt[d~ideal_dprime]"), [0.8, 2.4], atol=0.1)
