"""Under a true model: how often intervals cover, and how often the model is called inadequate.

python -m benchmarks.coverage [CASE ...]
"""

import sys
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.calibration import for_subjects
from deciban import Dataset, Task, simulated_dataset
from deciban.core.engine.fitting import fit
from deciban.core.results import Fitted
from deciban.core.settings import Settings
from deciban.core.simulation import Sampler, prepare_design, true_coefficients
from deciban.core.spec import Candidate
from deciban.core.stats.assessment import assess
from deciban.core.stats.group import with_group_rows
from deciban.core.stats.recovery import true_values
from deciban.core.stats.significance import is_significant
from deciban.core.trials import prepare
from deciban.registry.discovery import discover

GROUP_SIZE = 40
PRIORS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
BLOCKS = {
    "prior": np.tile(PRIORS, 2),
    "stimulus": [1] * 5 + [0] * 5,
    "count": np.rint(60 * np.r_[PRIORS, 1 - PRIORS]),
}
LEVELS = np.linspace(-2.5, 2.5, 7)
FORCED_CHOICE = {"intensity": LEVELS, "trials": [40] * 7, "alternatives": [2] * 7}
CRITERIA = (-0.6, 0.1, 0.7, 1.3, 2.0)
WEIBULL_LEVELS = [0.004, 0.007, 0.01, 0.015, 0.02, 0.03, 0.05]
EIGHT_STIMULI = {"stimulus": range(8), "count": [30] * 8}
CURVE_QUANTITIES = ("intensity_at_target", "slope")
ROC_QUANTITIES = ("auc", "d_a", "zroc_slope", "criteria")
BITS = ("bits_transmitted",)  # the task's other quantities are monotone functions of it


class Case(NamedTuple):
    task: str
    model: str
    about: str
    design: dict[str, Any]
    main: dict[str, float]
    """The true values of the parameters whose coverage is reported."""
    others: dict[str, Any]
    n_units: int = 2000
    settings: Settings = Settings()
    derived: tuple[str, ...] = ()
    """Derived quantities, vectors and covariate slopes whose coverage is reported."""


def _sequence(n: int) -> dict[str, Any]:
    return {"stimulus": np.random.default_rng(0).integers(2, size=n), "trial": range(n)}


CASES = {
    "sdt": Case(
        "detection", "sdt", "100 + 100 trials", {"stimulus": [0, 1], "count": [100, 100]},
        {"d": 1.5, "criterion": 0.3}, {}, derived=("beta",),
    ),
    "gains": Case(
        "detection", "sdt", "prior 0.25, 400 trials",
        {"stimulus": [0, 1], "count": [300, 100], "prior": [0.25] * 2, "ideal_dprime": [2.5] * 2},
        {}, {"d": 1.5, "criterion": 0.3},
        derived=("beta", "efficiency", "expected_gain", "gain_share", "gain_efficiency"),
    ),
    "covariate": Case(
        "detection", "sdt[d~linear(level)]", "4 levels × 80",
        {"stimulus": [0, 1] * 4, "level": np.repeat([1, 2, 3, 4], 2), "count": [40] * 8,
         "true_d": np.repeat([0.6, 1.2, 1.8, 2.4], 2)},
        {}, {"d": "true_d", "criterion": 0.2}, derived=("d",),
    ),
    "ceiling": Case(
        "detection", "sdt", "40 + 40 trials", {"stimulus": [0, 1], "count": [40, 40]},
        {"d": 3.2, "criterion": 0.2}, {}, derived=("beta",),
    ),
    "blocks": Case(
        "detection", "conservative-criterion", "5 priors × 60", BLOCKS,
        {"d": 2.0, "gamma": 0.6}, {"bias": 0.1},
        derived=("criterion", "beta", "expected_gain"),
    ),
    "learner": Case(
        "detection", "error-correcting", "600 trials", _sequence(600), {"d": 1.5},
        {"criterion": 0.2, "step_false_alarm": 0.3, "step_miss": 0.3, "leak": 0.2}, 600,
    ),
    "yes-no": Case(
        "psychometric", "probit", "yes/no, 7 × 40", {"intensity": LEVELS, "trials": [40] * 7},
        {"threshold": 0, "width": 1}, {"guess": 0.02, "lapse": 0.02}, derived=CURVE_QUANTITIES,
    ),
    "2afc": Case(
        "psychometric", "probit", "2AFC, 7 × 40", FORCED_CHOICE,
        {"threshold": 0, "width": 1}, {"lapse": 0.02}, derived=CURVE_QUANTITIES,
    ),
    "weibull": Case(
        "psychometric", "weibull", "2AFC, 7 × 40", FORCED_CHOICE | {"intensity": WEIBULL_LEVELS},
        {"threshold": 0.014, "width": 1 / 3}, {"lapse": 0.02}, derived=CURVE_QUANTITIES,
    ),
    "sparse": Case(
        "psychometric", "probit[guess=0,lapse=0]", "yes/no, 7 × 8",
        {"intensity": LEVELS, "trials": [8] * 7}, {"threshold": 0, "width": 1}, {},
        derived=CURVE_QUANTITIES,
    ),
    "scattered": Case(
        "psychometric", "probit[guess=0,lapse=0]", "200 levels × 1",
        {"intensity": np.linspace(-2.5, 2.5, 200), "trials": [1] * 200},
        {"threshold": 0, "width": 1}, {},
        derived=CURVE_QUANTITIES,
    ),
    "rating": Case(
        "rating", "unequal-variance", "150 + 150 trials", {"stimulus": [0, 1], "count": [150, 150]},
        {"d": 1.6, "sigma": 1.3}, {"criteria": CRITERIA}, derived=ROC_QUANTITIES,
    ),
    "few-ratings": Case(
        "rating", "unequal-variance", "30 + 30 trials", {"stimulus": [0, 1], "count": [30, 30]},
        {"d": 1.6, "sigma": 1.3}, {"criteria": CRITERIA}, derived=ROC_QUANTITIES,
    ),
    "fewest-ratings": Case(
        "rating", "unequal-variance", "15 + 15 trials", {"stimulus": [0, 1], "count": [15, 15]},
        {"d": 1.6, "sigma": 1.3}, {"criteria": CRITERIA},
    ),
    "dual-process": Case(
        "rating", "dual-process", "150 + 150 trials", {"stimulus": [0, 1], "count": [150, 150]},
        {}, {"d": 1.0, "recollection": 0.25, "criteria": CRITERIA}, derived=("auc",),
    ),
    "meta-d": Case(
        "rating", "meta-d", "200 + 200 trials", {"stimulus": [0, 1], "count": [200, 200]},
        {}, {"d": 1.5, "m_ratio": 0.8, "criteria": CRITERIA}, derived=("meta_d",),
    ),
    "midpoint": Case(
        "identification", "midpoint", "8 stimuli × 30", EIGHT_STIMULI,
        {}, {"sigma": 0.9}, derived=BITS,
    ),
    "identification": Case(
        "identification", "thurstone", "8 stimuli × 30", EIGHT_STIMULI,
        {"sigma": 0.9}, {"criteria": np.arange(7) + 0.5}, derived=(*BITS, "criteria"),
    ),
    "free-means": Case(
        "identification", "thurstone-free", "8 stimuli × 30", EIGHT_STIMULI,
        {}, {"means": np.arange(8) / 0.9, "criteria": (np.arange(7) + 0.5) / 0.9}, derived=BITS,
    ),
    "ten-free-means": Case(
        "identification", "thurstone-free", "10 stimuli × 20",
        {"stimulus": range(10), "count": [20] * 10},
        {}, {"means": np.arange(10) / 0.9, "criteria": (np.arange(9) + 0.5) / 0.9}, 1000,
        derived=BITS,
    ),
    "luce": Case(
        "identification", "luce-choice", "8 stimuli × 30", EIGHT_STIMULI,
        {}, {"sensitivity": 1.2, "bias": np.array([2, 3, 3, 4, 4, 3, 3, 2]) / 24},
        derived=(*BITS, "bias"),
    ),
    "sprt": Case(
        "choice-rt", "sprt", "300 trials", {"strength": [0.5, 1, 1.5], "count": [100] * 3},
        {}, {"drift": 1.6, "bound": 1.4, "t0": 0.3, "lapse": 0.02}, 1000,
        derived=("epsilon", "information_rate"),
    ),
    "ddm": Case(
        "choice-rt", "ddm", "300 trials", {"strength": [0.5, 1, 1.5], "count": [100] * 3},
        {"drift": 1.2, "bound": 1.4, "t0": 0.3}, {"lapse": 0.02}, 1000,
    ),
    "hick": Case(
        "set-size", "hick", "4 sizes × 60", {"alternatives": [2, 4, 6, 8], "count": [60] * 4},
        {"intercept": 0.1, "slope": 0.15},
        {"sigma": 0.05, "sigma_growth": 0.3, "shift": 0.15, "lapse": 0.02}, 1000,
        derived=("capacity",),
    ),
    "means": Case(
        "set-size", "hick", "6 means",
        {"alternatives": [2, 3, 4, 6, 8, 10], "n_trials": [50] * 6, "sd_rt": [0.1] * 6},
        {"intercept": 0.1, "slope": 0.15}, {}, derived=("capacity",),
    ),
    "2afc-bootstrap": Case(
        "psychometric", "probit", "2AFC, 7 × 40, bootstrap intervals", FORCED_CHOICE,
        {"threshold": 0, "width": 1}, {"lapse": 0.02}, 400,
        Settings(intervals="bootstrap", bootstrap=199),
    ),
}  # fmt: skip


def get_true_values(case: Case, task: Task, candidate: Candidate) -> pl.DataFrame:
    """``parameter``, ``level`` and ``truth`` of everything that is reported for one unit."""
    truth = case.main | case.others
    design = Dataset(name="design", task=task.name, table=for_subjects(1, **case.design))
    columns = [value for value in truth.values() if isinstance(value, str)]
    coefficients = partial(true_coefficients, truth=truth)
    sampler = Sampler(prepare_design(design, task), candidate, coefficients, columns)
    return true_values(sampler).select("parameter", "level", "truth")


def format_coverage(fitted: Fitted, parameter: str, truth: pl.DataFrame) -> str:
    """The coverage, or its range over the levels. A unit with no interval counts as a miss."""
    rows = truth.filter(parameter=parameter).join(
        fitted.estimates, ["parameter", "level"], "left", nulls_equal=True
    )
    is_covered = pl.col("truth").is_between("lower", "upper")
    rates = rows.group_by("level").agg(is_covered.sum() / fitted.fits.height)["truth"].to_numpy()
    if len(rates) == 1:
        return f"{rates[0]:.1%}"
    return f"{100 * rates.min():.1f}–{rates.max():.1%}"


def group_p(checks: pl.DataFrame) -> float:
    p_values = with_group_rows(checks).filter(pl.col("unit").is_null())["p_value"]
    return float(p_values.to_numpy()[0])


def measure(case: Case) -> tuple[list[str], list[str], str]:
    """Rows of the coverage tables of parameters and derived quantities, and of adequacy."""
    registry, settings = discover(), case.settings
    task, candidate = (
        registry.tasks[case.task],
        Candidate.parse(case.model, registry.models[case.task]),
    )
    design, truth = for_subjects(case.n_units, **case.design), case.main | case.others
    data = simulated_dataset(
        "true", task, candidate.model, design, truth, spec=case.model, seed=settings.seed
    )
    trials = prepare(data, task)
    began = time.process_time()
    wald = fit(trials, candidate, settings)
    fit_seconds = time.process_time() - began
    fitted, checks = assess(trials, wald, settings)
    cost = (time.process_time() - began) / fit_seconds - 1
    label = f"| `{case.model}`, {case.about} | {case.n_units:,}"
    unbounded = (fitted.fits["status"] == "unbounded").to_numpy().mean()
    true_table = get_true_values(case, task, candidate)
    parameter_rows, derived_rows = (
        [
            f"{label} | {unbounded:.1%} | `{name}` | {format_coverage(fitted, name, true_table)} "
            f"| {format_coverage(wald, name, true_table)} |"
            for name in names
        ]
        for names in (case.main, case.derived)
    )
    if not case.main or checks["p_value"].is_null().all() or settings.intervals != "auto":
        return parameter_rows, derived_rows, ""
    groups = np.array([group_p(group) for group in checks.iter_slices(GROUP_SIZE)])
    adequacy_row = (
        f"{label} | {is_significant(checks['p_value'].to_numpy()).mean():.1%} "
        f"| {is_significant(groups).sum()} of {len(groups)} | {group_p(checks):.2g} | {cost:.1f} |"
    )
    return parameter_rows, derived_rows, adequacy_row


def main() -> None:
    results = [measure(CASES[name]) for name in sys.argv[1:] or CASES]
    parameter_rows, derived_rows, adequacy_rows = zip(*results, strict=True)
    for heading, tables in (("Parameter", parameter_rows), ("Quantity", derived_rows)):
        print(f"| Model and design | Units | `unbounded` | {heading} | Covered | By Wald |")
        print("|---" * 6 + "|", *(row for rows in tables for row in rows), "", sep="\n")
    print(
        f"| Model and design | Units | Units rejected | Groups of {GROUP_SIZE} rejected "
        "| p of all as one group | CPU, in fits |"
    )
    print("|---" * 6 + "|", *filter(None, adequacy_rows), sep="\n")


if __name__ == "__main__":
    main()
