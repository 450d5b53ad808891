import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

from deciban import InputError
from deciban.plugins import time_allocation
from deciban.plugins.time_allocation.models import best_share
from tests.fitting import fit_spec, trials_of
from tests.plugins import observers

TASK, MODELS = time_allocation.TimeAllocation(), observers.models_of(time_allocation)
ROW = {"first_time": 0.3, "total_time": 0.6, "half_time_first": 0.15, "half_time_second": 0.2}
ROW |= {"gain_first": 1.0, "gain_second": 5.0}
OWN = {
    "fixed-split": {"share": 0.55},
    "maximum-gain": {},
    "partial-adjustment": {"adjustment": 0.5, "bias": 0.2},
}


def searched_share():
    """Reaches whose SD falls as 1/time, at a circle that half of them hit in the half time."""
    misses = np.sort(np.hypot(*np.random.default_rng(0).normal(size=(2, 1_000_000))))
    shares = np.linspace(0.25, 0.5, 251)

    def hits(time, half_time):
        return np.searchsorted(misses, np.median(misses) * time / half_time)

    gain = hits(0.6 * shares, 0.15) + 5 * hits(0.6 * (1 - shares), 0.2)
    return max(shares, key=np.polynomial.Polynomial.fit(shares, gain, 4))


@pytest.mark.parametrize("name", MODELS)
def test_the_density_is_that_of_splits_planned_by_counting_hits(name):
    own, rng = OWN[name], np.random.default_rng(0)
    best = logit(own.get("share") or searched_share())
    plan = own.get("bias", 0) + own.get("adjustment", 1) * best
    draws = 0.6 * expit(rng.normal(plan, 0.4, observers.DRAWS))
    draws[: len(draws) // 20] = rng.uniform(0, 0.6, len(draws) // 20)
    p, x = observers.arguments(TASK, MODELS[name], [ROW], sigma=0.4, lapse=0.05, **own)
    observers.assert_follows(draws, MODELS[name], p, x)


@pytest.mark.parametrize(
    ("change", "share"),
    [
        ({"gain_second": 1.0, "half_time_second": 0.15}, 0.5),
        ({"gain_first": 0.0}, 0.05),
        ({"half_time_first": 0.5, "half_time_second": 0.5}, 0.05),
    ],
)
def test_equal_stages_share_equally_and_a_hopeless_one_is_given_up(change, share):
    _, x = observers.arguments(TASK, MODELS["fixed-split"], [ROW | change])
    assert best_share(x).item() == pytest.approx(share)


@pytest.mark.parametrize("name", MODELS)
def test_parameters_are_recovered(name):
    design = pl.DataFrame(ROW | {"gain_second": [0.2, 5.0], "count": 1000}).drop("first_time")
    truth = {"sigma": 0.2, "lapse": 0.05, **OWN[name]}
    observers.assert_recovered(TASK, MODELS[name], design, truth)


def test_a_first_stage_that_takes_all_the_time_is_refused():
    with pytest.raises(InputError, match=r"first_time is 0\.7, but it must be below total_time"):
        trials_of(TASK, pl.DataFrame([ROW | {"first_time": 0.7}]))


def test_one_condition_cannot_show_an_adjustment():
    trials = trials_of(TASK, pl.DataFrame(ROW | {"first_time": np.linspace(0.2, 0.4, 20)}))
    fits = fit_spec(trials, MODELS.values(), "partial-adjustment").fits
    assert fits["status"][0] == "not_applicable"


def test_the_figure_shows_shares():
    data = observers.figure_data(time_allocation, "fixed-split", "s1")
    (points,) = observers.drawn_points(time_allocation.figure.TimeSplit(), data)
    mean = data.table.filter(gain_second=5)["first_time"].mean()
    np.testing.assert_allclose(points[0], [1 / 6, mean / 0.6])


@pytest.mark.parametrize("half_times", [(0.003, 0.3), (0.3, 0.003), (0.0001, 0.4)])
def test_best_share_with_a_very_quick_stage_matches_a_grid_search(half_times):
    first, second = half_times
    row = ROW | {"half_time_first": first, "half_time_second": second}
    _, x = observers.arguments(TASK, MODELS["fixed-split"], [row])
    shares = expit(np.linspace(-12, 12, 48_001))
    loss = 2 ** -((0.6 * shares / first) ** 2) + 5 * 2 ** -((0.6 * (1 - shares) / second) ** 2)
    assert logit(best_share(x).item()) == pytest.approx(logit(shares[loss.argmin()]), abs=1e-3)


def test_fixed_split_with_an_extreme_share_is_recovered():
    times = 0.6 * expit(np.random.default_rng(0).normal(logit(2e-4), 0.3, 400))
    trials = trials_of(TASK, {"first_time": times, "total_time": 0.6})
    estimates = fit_spec(trials, MODELS.values(), "fixed-split").estimates
    assert estimates.filter(parameter="share")["value"].item() == pytest.approx(2e-4, rel=0.05)
