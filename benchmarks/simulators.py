"""Fit simulated subjects with a simulator and with its exact twin, and compare the two."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import log_ndtr, ndtr

import deciban
from deciban import Array, BinaryModel, DensityModel, Real, Scale, SimulatorModel, Values
from deciban.core.results import TESTS
from deciban.core.settings import Settings
from deciban.core.stats.ranking import rank

SMALL_GROUP = 40


class Probit(BinaryModel):
    name, task = "exact", "psychometric"
    parameters = {"slope": Real(-4, 4), "bias": Real(-4, 4)}

    def probability(self, p: Values, x: Values) -> Array:
        return ndtr(p.slope * x.intensity - p.bias)

    def sample(self, p: Values, x: Values, rng: np.random.Generator) -> dict[str, Array]:
        return {"response": rng.normal(p.slope * x.intensity) > p.bias}


class Lognormal(DensityModel):
    name, task = "exact", "choice-rt"
    parameters = {"slope": Real(-3, 3), "mu": Real(-2, 2), "sd": Scale(0.05, 2)}

    def log_density(self, p: Values, x: Values) -> Array:
        z = (np.log(x.rt) - p.mu) / p.sd
        choice = log_ndtr((2 * x.response - 1) * p.slope * x.signed_strength)
        return choice - z**2 / 2 - np.log(x.rt * p.sd * np.sqrt(2 * np.pi))

    def sample(self, p: Values, x: Values, rng: np.random.Generator) -> dict[str, Array]:
        response = rng.normal(p.slope * x.signed_strength) > 0
        return {"response": response, "rt": rng.lognormal(p.mu, p.sd)}


def twin(exact: Any) -> SimulatorModel:
    members = {"task": exact.task, "parameters": exact.parameters, "sample": exact.sample}
    return type("Twin", (SimulatorModel,), {"name": "simulated", **members})()


def choices(rng: np.random.Generator, n: int) -> dict[str, Array]:
    intensity = rng.integers(-2, 3, n) / 2
    return {"intensity": intensity, "response": rng.normal(1.2 * intensity) > 0.3}


def times(rng: np.random.Generator, n: int) -> dict[str, Array]:
    stimulus = rng.integers(2, size=n)
    response = rng.normal(1.6 * (stimulus - 0.5)) > 0
    return {"stimulus": stimulus, "response": response, "rt": rng.lognormal(-0.7, 0.4, n)}


def compare(exact: Any, draw: Callable[..., dict[str, Array]], subjects: int, trials: int) -> None:
    columns = draw(np.random.default_rng(0), subjects * trials)
    table = pl.DataFrame({"subject": np.arange(subjects).repeat(trials), **columns})
    result = deciban.fit(table, models=[exact, twin(exact)])
    expected, fits = (result.fits.filter(model=name) for name in ("exact", "simulated"))
    expected_estimates, estimates = (
        result.estimates.filter(model=name) for name in ("exact", "simulated")
    )
    miss, error = fits["loglik"] - expected["loglik"], fits["loglik_se"]
    shift = (estimates["value"] - expected_estimates["value"]) / expected_estimates["se"]
    ratio = estimates["se"] / expected_estimates["se"]
    print(
        f"{exact.task}, {subjects} subjects of {trials} trials: "
        f"{(fits['status'] == 'converged').sum()} converged, "
        f"{fits['seconds'].mean():.2f} CPU s each\n"
        f"  loglik minus exact: mean {miss.mean():.3f}, RMS {np.sqrt((miss**2).mean()):.3f}; "
        f"mean loglik_se {error.mean():.3f}; {(miss.abs() < 2 * error).sum()} within twice it\n"
        f"  estimates: RMS {np.sqrt((shift**2).mean()):.2f} standard errors from exact; "
        f"standard errors {ratio.quantile(0.05):.2f} to {ratio.quantile(0.95):.2f} of exact"
    )
    for count in sorted({min(SMALL_GROUP, subjects), subjects}):
        group = result.fits.filter(pl.col("unit").is_in(fits["unit"].head(count).implode()))
        rankings = rank(group, TESTS.to_frame(), Settings())
        print(
            f"  first {count}: summed difference {miss.head(count).sum():.2f} "
            f"± {np.linalg.norm(error.head(count)):.2f}; ranks {rankings['rank'].to_list()}, "
            f"BIC weights {rankings['bic_weight'].round(2).to_list()}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=400)
    parser.add_argument("--trials", type=int, default=500)
    options = parser.parse_args()
    compare(Probit(), choices, options.subjects, options.trials)
    compare(Lognormal(), times, options.subjects, options.trials)


if __name__ == "__main__":
    main()
