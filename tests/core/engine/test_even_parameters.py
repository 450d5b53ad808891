import numpy as np
import pytest

from deciban import DensityModel, NonNegative, Real
from deciban.core.errors import ModelError
from tests.core.toys import Measure
from tests.fitting import fit_spec, trials_of


class ExtraNoise(DensityModel):
    """Normal about 0, with variance 1 + sd². Its one start is at 0, where the slope is always 0."""

    name, task = "extra", "measure"
    parameters = {"sd": NonNegative(2, even=True)}
    starts = 1

    def log_density(self, p, x):
        variance = 1 + p.sd**2
        return -(np.log(2 * np.pi * variance) + x.y**2 / variance) / 2

    def guess(self, x):
        return {"sd": 0}

    def sample(self, p, x, rng):
        return {"y": rng.normal(0, np.sqrt(1 + p.sd**2))}


class ExactExtraNoise(ExtraNoise):
    def derivatives(self, p, x):
        variance = 1 + p.sd**2
        return self.log_density(p, x), {"sd": p.sd * (x.y**2 / variance - 1) / variance}


@pytest.mark.parametrize("model", [ExtraNoise(), ExactExtraNoise()])
@pytest.mark.parametrize("variance", [0.7, 0.999, 1.01, 2, 100])
def test_the_estimate_and_its_error_have_their_closed_forms(model, variance):
    n, y = 400, np.random.default_rng(0).normal(size=400)
    y *= np.sqrt(variance / np.mean(y**2))
    fitted = fit_spec(trials_of(Measure(), {"y": y}), [model], "extra")
    (row,) = fitted.estimates.to_dicts()
    sd = np.sqrt(max(variance - 1, 0))
    assert fitted.fits["status", "n_params"].row(0) == ("converged", 1)
    assert row["value"] == pytest.approx(sd, rel=1e-3)
    assert row["at_bound"] == (variance < 1)
    if sd:
        assert row["se"] == pytest.approx(variance / (sd * np.sqrt(2 * n)), rel=0.01)


def test_an_even_parameter_starts_at_zero():
    with pytest.raises(ModelError, match="lower limit of 0"):
        Real(-1, 1, even=True)
