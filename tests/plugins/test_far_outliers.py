"""One response whose probability underflows at the optimum, against SciPy's log probabilities."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import norm

from deciban.core.maths.normal import log_normal_bins, normal_bins
from deciban.plugins import detection, identification
from tests.fitting import fit_spec, trials_of


def fit_table(plugin, table, spec):
    return fit_spec(trials_of(plugin.deciban_tasks()[0], table), plugin.deciban_models(), spec).fits


def get_maximum(loglik, low, high):
    return -minimize_scalar(lambda value: -loglik(value), bounds=(low, high)).fun


def test_log_normal_bins_within_range_match_normal_bins():
    edges = np.sort(np.random.default_rng(0).normal(0, 8, (5, 200)), axis=0)
    edges[0, :20], edges[-2:, 20:40] = -np.inf, np.inf
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(np.exp(log_normal_bins(edges)), normal_bins(edges), rtol=1e-9)


def test_midpoint_with_one_gross_error_reaches_the_maximum():
    table = {"stimulus": [*range(20), 0], "response": [*range(20), 19], "count": [5000] * 20 + [1]}

    def compute_loglik(sigma):
        error = norm.sf(0.5 / sigma)
        return 5000 * (18 * np.log1p(-2 * error) + 2 * np.log1p(-error)) + norm.logsf(18.5 / sigma)

    midpoint, thurstone = (fit_table(identification, table, m) for m in ("midpoint", "thurstone"))
    assert [midpoint["status"].item(), thurstone["status"].item()] == ["converged"] * 2
    assert midpoint["loglik"].item() == pytest.approx(get_maximum(compute_loglik, 0.1, 1), abs=1e-3)
    assert thurstone["loglik"].item() >= midpoint["loglik"].item()


def test_sdt_with_one_miss_at_a_high_strength_reaches_the_maximum():
    table = {"stimulus": 1, "strength": [1, 1, 50], "response": [1, 0, 0]}
    table["count"] = [84_000, 16_000, 1]

    def compute_loglik(d):
        return 84_000 * norm.logcdf(d) + 16_000 * norm.logsf(d) + norm.logsf(50 * d)

    fits = fit_table(detection, table, "sdt[criterion=0]")
    assert fits["status"].item() == "converged"
    assert fits["loglik"].item() == pytest.approx(get_maximum(compute_loglik, 0.1, 2), abs=1e-3)
