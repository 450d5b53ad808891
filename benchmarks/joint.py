"""How often the joint test rejects a parameter that is truly shared: python -m benchmarks.joint"""

import time

import polars as pl

import deciban
from deciban.core.stats.group import with_group_rows
from deciban.core.stats.significance import is_significant

GROUP_SIZE = 10
TRUTH = {
    "sdt": {"d": 1.5, "criterion": 0.2},
    "unequal-variance": {"d": 1.5, "sigma": 1.3, "criteria": (-0.6, 0.1, 0.7, 1.3, 2.0)},
}
CASES = ((300, 2000), (60, 500))  # trials in each dataset, and subjects
CRITICAL = 3.841458820694124  # of χ² with one degree of freedom


def main() -> None:
    print(f"| Trials | Subjects | Rejected | By plain χ² | Groups of {GROUP_SIZE} rejected | CPU |")
    print("|---" * 6 + "|")
    design = pl.DataFrame({"stimulus": [0, 1], "count": 6})
    for trials, n in CASES:
        data = [
            deciban.simulate(design, None, model, truth, trials=trials, copies=n)
            for model, truth in TRUTH.items()
        ]
        began = time.process_time()
        tests = deciban.fit_jointly(data, None, list(TRUTH), "d").lr_tests.head(-1)
        seconds = time.process_time() - began
        groups = [with_group_rows(part)["p_value"][-1] for part in tests.iter_slices(GROUP_SIZE)]
        print(
            f"| {trials} | {n:,} | {is_significant(tests['p_value']).sum() / n:.1%} "
            f"| {(tests['statistic'] > CRITICAL).sum() / n:.1%} "
            f"| {sum(map(is_significant, groups))} of {len(groups)} | {seconds:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
