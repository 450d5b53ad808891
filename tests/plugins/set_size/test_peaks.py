from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import deciban
from deciban.loading.config import read_config
from deciban.loading.load import load
from deciban.registry.discovery import discover

CONFIG = Path(__file__).resolve().parents[3] / "examples" / "public-data.toml"


def test_the_constant_law_finds_the_peak_at_which_skew_mimics_a_rise(shared):
    """In this subject, the peak beside the plain guess is 172 lower."""
    source, registry = read_config(CONFIG).datasets["rouder-lines"], discover()
    source = source.model_copy(update={"file": [str(shared / "data/hick/rouder_lines.csv")]})
    table = load(source, registry.tasks, registry.readers).frame().filter(subject="C1CS49")
    data = deciban.Dataset(name="one", task="set-size", table=table)
    free, skewed = (
        deciban.fit(data, models=spec).fits["loglik"][0]
        for spec in ("constant", "constant[sigma_growth=-1.3]")
    )
    assert free > skewed - 1e-3


def rising_times(seed):
    """A linear law with lognormal noise and 2% lapses."""
    rng, n = np.random.default_rng(seed), np.repeat([1, 2, 4, 8, 16], 80)
    delay = 0.1 + 0.0375 * (n - 1)
    variance = np.log1p((0.05 * n**0.3 / delay) ** 2)
    rt = 0.15 + rng.lognormal(np.log(delay) - variance / 2, np.sqrt(variance))
    return n, np.where(rng.random(len(n)) < 0.02, rng.uniform(0, 3, len(n)), rt)


def highest_in_gaps(n, rt):
    """The constant law's maximum by SciPy, with the shift held in each gap in turn."""

    def cost(point, edge):
        delay, sigma, clearance, lapse = np.exp(point[1:])
        variance = np.log1p((sigma * n ** point[0] / delay) ** 2)
        late = np.where(rt >= edge, rt - edge + clearance, 1)
        own = norm.pdf((np.log(late / delay) + variance / 2) / variance**0.5) / variance**0.5
        return -np.log((1 - lapse) * (rt >= edge) * own / late + lapse / rt.max()).sum()

    edges, heights = np.sort(rt)[:10], []
    for edge, width in zip(edges, np.diff(edges, prepend=0), strict=True):
        bounds = [(-4, 2), (-3, 1), (-3, 4), (-14, np.log(width)), (-12, -1)]
        start = [-1.2, -0.7, 1.2, np.log(min(3e-4, width / 2)), -4]
        heights.append(-minimize(cost, start, args=(edge,), bounds=bounds).fun)
    return max(heights)


@pytest.mark.parametrize("seed", [2, 3, 6, 8, 17])
def test_the_constant_law_finds_the_best_gap_between_the_fastest_times(seed):
    n, rt = rising_times(seed)
    data = deciban.Dataset(name="one", task="set-size", table={"alternatives": n, "rt": rt})
    found = deciban.fit(data, models="constant").fits["loglik"][0]
    assert found == pytest.approx(highest_in_gaps(n, rt), abs=0.01)
