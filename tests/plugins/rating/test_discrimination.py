from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import deciban
from deciban import InputError
from tests.plugins.rating.helpers import MODELS, counted, fit, values

CASE = Path(__file__).parents[2] / "cases/numbers/discrimination-ratings.csv"
CRITERIA = np.array([-1.4, -0.6, 0.1, 0.7, 1.5])
D_VALUES = (0.3, 0.8, 1.5, 2.5)
MODELS_WITH_D = [name for name, model in MODELS.items() if "d" in model.parameters]


def make_expected_counts(discrimination):
    def get_counts(mean):
        return np.rint(1e5 * np.diff(ndtr(CRITERIA - mean), prepend=0, append=1)).tolist()

    return pl.concat(
        counted(*(get_counts(d * (s - discrimination / 2)) for s in (0, 1))).with_columns(level=d)
        for d in D_VALUES
    )


def test_discrimination_case_with_setting_recovers_d():
    results = deciban.fit(
        CASE, task="rating", models="equal-variance", vary="d~level", set={"discrimination": 1}
    )
    means = results.estimates.filter(parameter="d").group_by("level").agg(pl.mean("value"))
    np.testing.assert_allclose(means.sort("level")["value"], D_VALUES, atol=0.06)


def test_discrimination_case_without_setting_names_both_settings():
    with pytest.raises(InputError, match=r"--set discrimination=1.*--set discrimination=0"):
        deciban.fit(CASE, task="rating", models="equal-variance", vary="d~level")


@pytest.mark.parametrize("discrimination", [0, 1])
@pytest.mark.parametrize("name", MODELS_WITH_D)
def test_varied_d_on_expected_counts_is_exact(name, discrimination):
    table = make_expected_counts(discrimination).with_columns(discrimination=discrimination)
    fitted = fit(table, f"{name}[d~level]")
    np.testing.assert_allclose(values(fitted, "d"), D_VALUES, atol=2e-3)
    np.testing.assert_allclose(values(fitted, "criteria"), CRITERIA, atol=2e-3)


@pytest.mark.parametrize("name", MODELS_WITH_D)
def test_discrimination_with_one_d_only_shifts_the_criteria(name):
    table = counted([82, 80, 65, 44, 22, 7], [17, 26, 35, 47, 59, 116])
    default, centred = fit(table, name), fit(table.with_columns(discrimination=1), name)
    assert centred.fits["loglik"][0] == pytest.approx(default.fits["loglik"][0], abs=1e-5)
    shift = (pl.col("parameter") == "criteria") * values(default, "d").item() / 2
    expected = default.estimates.select(pl.col("value") - shift).to_series()
    np.testing.assert_allclose(centred.estimates["value"], expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"models": "equal-variance[d~level,criteria~level]"},
        {"models": "unequal-variance[sigma~level]"},
        {"models": "two-high-threshold[detect_old~level]"},
        {"models": "equal-variance[d~level]", "by": "level"},
    ],
)
def test_spec_independent_of_origin_is_not_refused(options):
    results = deciban.fit(make_expected_counts(1).drop("response"), task="rating", **options)
    assert set(results.fits["status"]) == {"converged"}


@pytest.mark.parametrize(
    "spec", ["mixture[d~linear(level)]", "unequal-variance[d=sigma,sigma~level]"]
)
def test_slope_or_tie_on_d_without_setting_is_refused(spec):
    with pytest.raises(InputError, match="discrimination=1"):
        deciban.fit(make_expected_counts(1).drop("response"), task="rating", models=spec)


def test_noise_at_one_level_is_fitted_as_detection():
    table = make_expected_counts(0).filter((pl.col("stimulus") == 1) | (pl.col("level") == 0.3))
    results = deciban.fit(table.drop("response"), task="rating", models="equal-variance[d~level]")
    np.testing.assert_allclose(values(results, "d"), D_VALUES, atol=2e-3)


def test_discrimination_that_differs_within_a_unit_is_refused():
    table = make_expected_counts(1).with_columns(discrimination=pl.col("level") > 1)
    with pytest.raises(InputError, match="Separate the two designs"):
        fit(table, "equal-variance")
