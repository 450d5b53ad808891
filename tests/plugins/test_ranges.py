"""No built-in parameter has a hidden cap. benchmarks/ranges.py simulates beyond every range."""

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.ranges import check_problem, iterate_problems
from deciban.core.parameters import Edge
from tests.plugins.rating.helpers import counted, fit, values

# Closed bounds at values other than 0 and 1. An estimate on one has at_bound set.
BOUND_REASONS = {
    "lapse": "at most half of the trials, or a spike on one trial has infinite likelihood",
    "guess": "at most 0.5 like lapse, so that the two asymptotes cannot cross",
    "error": "above 0.5 the intended pattern of cards is its opposite",
    "skew": "a χ² has at least one degree of freedom",
    "capacity": "log₂ of the number of stimuli",
    "p_rate": "0 and 1, less a numerical margin",
    "q_ratio": "0 and 1, less a numerical margin",
    "start": "the two bounds of the walk, less a margin",
    "asymmetry": "the same as start",
    "start_range": "the separation of the bounds, less a margin",
    "bound": "0, or a margin above it in lba",
}


@pytest.fixture(scope="module")
def problems():
    with np.errstate(all="ignore"):
        return list(iterate_problems())


def test_natural_bounds_other_than_0_and_1_all_have_a_reason(problems):
    unexplained = {
        (problem.model.name, block.name)
        for problem in problems
        for block in problem.blocks
        for edge, limit in (
            (block.parameter.low_edge, block.low),
            (block.parameter.high_edge, block.high),
        )
        if edge is Edge.NATURAL and not np.isin(limit, (0, 1)).all()
        if block.name not in BOUND_REASONS
    }
    assert not unexplained


@pytest.mark.parametrize("name", ["meta-d", "capacity-limited", "conservative-criterion"])
def test_simulation_beyond_each_search_limit_is_fitted(problems, name):
    (problem,) = (problem for problem in problems if problem.model.name == name)
    assert set(check_problem(problem).values()) == {""}


def test_m_ratio_of_eight_is_recovered():
    """Maniscalco and Lau's model for an unbiased observer, from its definition."""
    d, edges = 0.25, np.array([-np.inf, -1.5, -0.7, 0, 0.7, 1.5, np.inf])
    second = np.diff(norm.cdf(edges - 8 * d / 2)).reshape(2, 3)
    answers = norm.cdf([[-d / 2], [d / 2]])
    signal = np.rint(1e5 * answers * second / second.sum(axis=1, keepdims=True)).ravel().tolist()
    assert values(fit(counted(signal[::-1], signal), "meta-d"), "m_ratio") == pytest.approx(
        8, abs=0.02
    )
