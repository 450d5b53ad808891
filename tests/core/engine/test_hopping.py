import numpy as np
import pytest

from deciban import DensityModel, Real
from tests.core.toys import Measure
from tests.fitting import fit_spec, trials_of

SCALE = 0.01
READINGS = np.repeat([0, 0.2], [3, 5])


class Needle(DensityModel):
    """A narrow Cauchy density has a peak on each cluster of readings. It starts on the lesser."""

    name, task = "needle", "measure"
    parameters = {"centre": Real(-1, 1)}
    starts = 1

    def log_density(self, p, x):
        return -np.log(np.pi * SCALE * (1 + ((x.y - p.centre) / SCALE) ** 2))

    def guess(self, x):
        return {"centre": 0}

    def sample(self, p, x, rng):
        return {"y": p.centre + SCALE * rng.standard_cauchy(x.count.shape)}


class RuggedNeedle(Needle):
    def rugged(self, fixed):
        return ["centre"]


def test_a_rugged_parameter_reaches_the_higher_peak():
    trials = trials_of(Measure(), {"y": READINGS})
    plain, hopped = (fit_spec(trials, [m], "needle").fits for m in (Needle(), RuggedNeedle()))
    grid = np.linspace(-1, 1, 200_001)[:, None]
    best = -np.log(np.pi * SCALE * (1 + ((READINGS - grid) / SCALE) ** 2)).sum(axis=1).min()
    assert plain["loglik"][0] < best - 1
    assert hopped["loglik"][0] == pytest.approx(best, abs=1e-4)
    assert hopped["n_starts", "n_starts_at_best"].row(0) == (2, 1)
