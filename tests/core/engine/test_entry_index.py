import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri

import deciban
from deciban.plugins import identification
from tests.core.toys import Ladder, fit_toy
from tests.fitting import fit_spec, trials_of
from tests.plugins.rating.helpers import MODELS, TASK, counted, fit

NOISE, SIGNAL = np.array([82, 80, 65, 44, 22, 7]), np.array([17, 26, 35, 47, 59, 116])
COMPLETE = counted(NOISE.tolist(), SIGNAL.tolist(), "complete")


class OpenLadder(Ladder):
    outcomes = None


def make_skipping_subject(skipped):
    table = counted(NOISE.tolist(), SIGNAL.tolist(), "skipping")
    return table.filter(~pl.col("rating").is_in(skipped))


def get_elements(fitted, unit, parameter):
    rows = fitted.estimates.filter(unit=unit, parameter=parameter)
    return dict(rows.select("level", "value").rows())


@pytest.mark.parametrize("seed", range(8))
def test_criteria_with_random_skipped_categories_match_the_cumulative_rates(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(5, 50, (5, 7)) * (rng.random((5, 7)) < 0.7)
    counts[0], counts[:, [2, 4]] = 20, 9
    subject, response = (index.ravel() for index in np.indices(counts.shape))
    table = {"subject": subject, "level": 0, "response": 10 * response, "count": counts.ravel()}
    trials = trials_of(OpenLadder(), table)
    criteria = fit_toy(trials, "rungs[d=0]")
    shares = fit_toy(trials, "habit").estimates
    assert criteria.estimates["level"].to_list() == list("123456") * 5
    assert criteria.fits["n_params"].to_list() == ((counts > 0).sum(axis=1) - 1).tolist()
    expected = ndtri(counts.cumsum(axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True)).ravel()
    expected[np.isinf(expected)] = np.nan
    np.testing.assert_allclose(criteria.estimates["value"], expected, atol=1e-3)
    is_ordinary = ((counts[:, :-1] > 0) & (counts[:, 1:] > 0)).ravel()
    assert criteria.estimates["message"].is_null().to_list() == is_ordinary.tolist()
    expected = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares["value"], expected.ravel(), atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_fit_with_skipped_categories_is_independent_of_other_subjects(name):
    skipping = make_skipping_subject([0, 3])
    alone, together = fit(skipping, name), fit(pl.concat([skipping, COMPLETE]), name)
    columns = ["loglik", "n_params", "optimum"]
    assert together.fits.select(columns).row(0) == alone.fits.select(columns).row(0)
    if name == "two-high-threshold":
        first, second, third, fourth = get_elements(alone, "skipping", "guess").values()
        expected = [0, first, second, 0, third, fourth]
        assert list(get_elements(together, "skipping", "guess").values()) == expected
    else:
        first, second, third = get_elements(alone, "skipping", "criteria").values()
        expected = {"1": None, "2": first, "3": second, "4": second, "5": third}
        assert get_elements(together, "skipping", "criteria") == expected


def test_criteria_from_response_and_confidence_keep_the_answer_boundary():
    table = pl.concat([make_skipping_subject([0]), COMPLETE])
    signed = table.with_columns(confidence=(pl.col("rating") - 2.5).abs()).drop("rating")
    expected, actual = (
        get_elements(fit(t, "meta-d"), "skipping", "criteria") for t in (table, signed)
    )
    assert actual == pytest.approx(expected)
    assert actual["1"] is None


def test_stored_labels_after_a_new_category_match_a_fresh_run(tmp_path):
    def run(table, database):
        dataset = deciban.Dataset(name="ratings", task="rating", table=table)
        results = deciban.compare(dataset, models="equal-variance", db=tmp_path / database)
        return get_elements(results, "skipping", "criteria")

    skipping = make_skipping_subject([0])
    before = run(skipping, "nightly.db")
    after = run(pl.concat([skipping, COMPLETE]), "nightly.db")
    assert after == run(pl.concat([skipping, COMPLETE]), "fresh.db")
    assert list(after.values()) == [None, *before.values()]


def test_hash_of_a_unit_changes_only_with_a_scale_that_it_lacks():
    skipping = make_skipping_subject([0])
    together = trials_of(TASK, pl.concat([skipping, COMPLETE]))
    assert together.hashes()[0] != trials_of(TASK, skipping).hashes()[0]
    assert together.hashes()[1] == trials_of(TASK, COMPLETE).hashes()[0]
    assert together.select(["skipping"]).hashes() == together.hashes()[:1]


def test_text_outcomes_in_a_selection_keep_their_labels():
    class Naming(OpenLadder):
        roles = {**Ladder.roles, "response": deciban.Role("label", "a name")}

    table = {"subject": [*"aaabb"], "level": 0, "response": [*"xyzxz"], "count": [1, 1, 1, 1, 3]}
    fitted = fit_toy(trials_of(Naming(), table).select(["b"]), "habit")
    assert get_elements(fitted, "b", "shares") == pytest.approx(
        {"1": 0.25, "2": 0, "3": 0.75}, abs=1e-3
    )


def test_scale_of_over_200_ratings_reports_only_the_units_own_boundaries():
    ratings = np.arange(300)
    table = {"subject": ratings % 100, "stimulus": ratings // 100 % 2, "rating": ratings}
    fitted = fit(table, "equal-variance[d=0]")
    assert list(get_elements(fitted, "4", "criteria")) == ["5-104", "105-204"]


@pytest.mark.parametrize(
    ("model", "parameter", "expected"),
    [
        ("thurstone", "criteria", ["a/2-3", "a/4", "b/1"]),
        ("thurstone-free", "means", ["a/2", "a/4", "a/5", "b/1", "b/2"]),
        ("luce-choice", "bias", ["a/2", "a/4", "a/5", "b/1", "b/2"]),
    ],
)
def test_identification_with_a_subset_of_stimuli_labels_by_the_whole_set(
    model, parameter, expected
):
    sets = {("all", "a"): [1, 2, 3, 4, 5], ("some", "a"): [2, 4, 5], ("some", "b"): [3, 9]}
    rows = [
        (subject, name, stimulus, response, 30 // (1 + abs(stimulus - response)) ** 2 + 1)
        for (subject, name), stimuli in sets.items()
        for stimulus in stimuli
        for response in stimuli
    ]
    table = pl.DataFrame(
        rows, ["subject", "stimulus_set", "stimulus", "response", "count"], orient="row"
    )
    trials = trials_of(identification.deciban_tasks()[0], table)
    fitted = fit_spec(trials, identification.deciban_models(), model)
    assert list(get_elements(fitted, "some", parameter)) == expected
    assert list(get_elements(fitted, "all", parameter))[:4] == ["a/1", "a/2", "a/3", "a/4"]
