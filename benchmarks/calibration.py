"""How often each default test rejects a true null: python -m benchmarks.calibration [CASE ...]."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import chi2

from deciban import simulated_dataset
from deciban.core.engine.fitting import fit
from deciban.core.settings import Settings
from deciban.core.simulation import Truth
from deciban.core.spec import Candidate
from deciban.core.stats.group import with_group_rows
from deciban.core.stats.pairs import compare_pair
from deciban.core.stats.significance import is_significant
from deciban.core.trials import prepare
from deciban.registry.discovery import discover

UNITS = 2000
GROUPS, GROUP_SIZE = 1000, 40


class Case(NamedTuple):
    label: str
    n_simulated: int
    tests: pl.DataFrame


def tests_under_null(
    task_name: str, null: str, alt: str, design: pl.DataFrame, truth: Truth, **settings: int
) -> pl.DataFrame:
    registry, chosen = discover(), Settings.model_validate(settings)
    task, models = registry.tasks[task_name], registry.models[task_name]
    small, large = Candidate.parse(null, models), Candidate.parse(alt, models)
    data = simulated_dataset("null", task, small.model, design, truth, spec=null, seed=chosen.seed)
    trials = prepare(data, task)
    fitted = fit(trials, small, chosen)
    return compare_pair(trials, fitted, fit(trials, large, chosen, [fitted]), chosen)


def for_subjects(n: int, **columns: object) -> pl.DataFrame:
    return pl.DataFrame({"subject": range(n)}).join(pl.DataFrame(columns), how="cross")


def rating(alt: str) -> Iterator[Case]:
    design = for_subjects(UNITS, stimulus=[0, 1], count=[150, 150])
    truth: Truth = {"d": 1.2, "criteria": (-0.6, 0.1, 0.6, 1.1, 1.8)}
    tests = tests_under_null("rating", "equal-variance", alt, design, truth)
    yield Case(f"`equal-variance` against `{alt}`", UNITS, tests)


def forced_choice() -> Iterator[Case]:
    for span in (2, 3, 4):
        levels = np.linspace(-span, span, 7)
        design = for_subjects(UNITS, intensity=levels, trials=[40] * 7, alternatives=[2] * 7)
        truth = {"threshold": 0, "width": 1}
        tests = tests_under_null("psychometric", "probit[lapse=0]", "probit", design, truth)
        yield Case(f"`lapse=0` in 2AFC, ±{span} SD", UNITS, tests)


def diffusion() -> Iterator[Case]:
    design = for_subjects(500, strength=[1.0], count=[100], correct=[1], rt=[1.0])
    truth = {"drift": 1.2, "bound": 1.4, "t0": 0.3}
    pair = "ddm[lapse=0]", "ddm"
    sets = [
        tests_under_null("choice-rt", *pair, design, truth, bootstrap=99, seed=seed)
        for seed in range(6)
    ]
    yield Case("`lapse=0` in `ddm`, `--bootstrap 99`", 3000, pl.concat(sets))
    yield Case("the same, first 500 units", 500, sets[0])


def criteria() -> Iterator[Case]:
    """Bröder and Schütz's design, with d spread as in their subjects."""
    prior = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
    old = np.rint(60 * prior)
    blocks = {"prior": np.r_[prior, prior], "stimulus": [1] * 5 + [0] * 5}
    design = for_subjects(50 * GROUP_SIZE, **blocks, count=np.r_[old, 60 - old])
    units, groups = [], []
    for seed in range(GROUPS // 50):
        d = np.random.default_rng(seed).normal(2, 0.4, 50 * GROUP_SIZE).clip(1, 3.5)
        varied = design.with_columns(true_d=d.repeat(10))
        pair = "bayes-criterion", "free-criterion"
        tests = tests_under_null("detection", *pair, varied, {"d": "true_d"}, seed=seed)
        units.append(tests)
        for group in tests.with_columns(group=pl.col("unit").cast(int) // GROUP_SIZE).partition_by(
            "group"
        ):
            groups.append(with_group_rows(group).filter(pl.col("unit").is_null()))
    yield Case("Bayes against free criteria, per subject", GROUPS * GROUP_SIZE, pl.concat(units))
    yield Case(f"the same, groups of {GROUP_SIZE}", GROUPS, pl.concat(groups))


def on_bundled_design(task_name: str, n: int) -> pl.DataFrame:
    table = discover().datasets[f"simulated-{task_name}"].frame()
    one = table.filter(subject="s1").drop("subject")
    return pl.DataFrame({"subject": range(n)}).join(one, how="cross")


def weights() -> Iterator[Case]:
    """Mixture weights other than lapses."""
    model = "two-high-threshold"
    design = for_subjects(UNITS, stimulus=[0, 1], count=[150, 150])
    truth: Truth = {"detect_old": 0.7, "guess": (0.03, 0.2, 0.3, 0.22, 0.15, 0.1)}
    tests = tests_under_null("rating", f"{model}[detect_new=0]", model, design, truth)
    yield Case(f"`detect_new=0` in `{model}`", UNITS, tests)
    design = for_subjects(UNITS, trials=[24], chance=[0.5])
    tests = tests_under_null("guessing", "chance", "deception", design, {})
    yield Case("`chance` against `deception`", UNITS, tests)


def beliefs() -> Iterator[Case]:
    """Probabilities on a bound that weigh the observer's hypotheses, not kinds of trial."""
    design = on_bundled_design("testimony", UNITS)
    pairs = ("bayes", "fallible-source"), ("unmoved", "fallible-source"), ("bayes", "jeffrey")
    for null, alt in pairs:
        tests = tests_under_null("testimony", null, alt, design, {"sigma": 0.3})
        yield Case(f"`{null}` against `{alt}`", UNITS, tests)
    design = on_bundled_design("cue-combination", UNITS)
    truth = {"sigma_a": 3, "sigma_b": 2.5, "bias": 0, "lapse": 0.02}
    pair = "causal-inference[conflict_sd=6,p_common=1]", "causal-inference[conflict_sd=6]"
    tests = tests_under_null("cue-combination", *pair, design, truth)
    yield Case("`p_common=1`, with `conflict_sd` fixed", UNITS, tests)


CASES: dict[str, Callable[[], Iterator[Case]]] = {
    "variance": lambda: rating("unequal-variance"),
    "lapse": forced_choice,
    "mixture": lambda: rating("mixture"),
    "diffusion": diffusion,
    "group": criteria,
    "weights": weights,
    "beliefs": beliefs,
}


def main() -> None:
    print("| Null | Tested | Method | Rejected | Naive χ² | CPU s |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        began = time.process_time()
        for label, n, tests in CASES[name]():
            tests = tests.filter(pl.col("p_value").is_not_null())
            rejected = is_significant(tests["p_value"].to_numpy()).mean()
            naive = is_significant(chi2.sf(tests["statistic"], tests["df"])).mean()
            shares = tests["method"].value_counts(sort=True, normalize=True).rows()
            methods = ", ".join(f"`{method}` {share:.0%}" for method, share in shares)
            print(
                f"| {label} | {tests.height:,} of {n:,} | {methods} | {rejected:.1%} | {naive:.1%} "
                f"| {time.process_time() - began:.0f} |",
                flush=True,
            )
            began = time.process_time()


if __name__ == "__main__":
    main()
