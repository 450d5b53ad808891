"""Time `deciban run` on many simulated subjects: growth, memory, storing, a rerun, two workers.

python -m benchmarks.nightly scale      10,000 and 100,000 units, each with a no-change rerun
python -m benchmarks.nightly bundled    every bundled dataset
python -m benchmarks.nightly reuse      the bundled datasets again, in another environment
python -m benchmarks.nightly workers    one worker against two; needs a quiet machine
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil
from scipy.special import ndtr

import deciban

TRIALS = 100


def write_subjects(path: Path, n: int) -> None:
    """Yes/no counts from equal-variance observers, at three prior probabilities."""
    rng = np.random.default_rng(0)
    subject, prior, stimulus = (
        grid.ravel() for grid in np.meshgrid(np.arange(n), [0.25, 0.5, 0.75], [0, 1], indexing="ij")
    )
    d = rng.uniform(0.8, 1.6, n)[subject]
    yes = rng.binomial(TRIALS, ndtr(d * (stimulus - 0.5) + prior - 0.5))
    design = pl.DataFrame({"subject": subject, "prior": prior, "stimulus": stimulus})
    halves = (design.with_columns(response=r, count=c) for r, c in ((1, yes), (0, TRIALS - yes)))
    pl.concat(halves).sort("subject").write_csv(path)


def write_response_times(path: Path, n: int) -> None:
    design = pl.DataFrame({"strength": [0.5, 1.0, 2.0], "count": [100] * 3})
    truth = {"drift": 1.0, "bound": 1.5, "t0": 0.3, "lapse": 0.0}
    deciban.simulate(design, task="choice-rt", model="ddm", parameters=truth, copies=n, out=path)


def timed_run(folder: Path, *flags: str) -> dict[str, float]:
    """Memory is the peak of the sum over the program and its workers."""
    command = [sys.executable, "-m", "benchmarks.nightly", "program", str(folder), *flags]
    began, before, peak = time.monotonic(), os.times(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
            time.sleep(0.05)
        assert process.returncode == 0
        storing = json.load(process.stdout)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return {"wall": time.monotonic() - began, "cpu": cpu, "GB": peak / 1e9, "storing": storing}


def program(folder: str, flags: list[str]) -> None:
    """The real program, with a clock on everything that reads or writes the database."""
    from deciban.cli.main import main as command_line
    from deciban.runner import run
    from deciban.runner.stored import StoredLedger
    from deciban.storage import summaries

    spent = [0.0]

    def clocked(function: Callable[..., Any], sign: int = 1) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            began = time.process_time()
            result = function(*arguments)
            spent[0] += sign * (time.process_time() - began)
            return result

        return call

    for name in ("add_fits", "add_checks", "stored", "finish"):
        setattr(StoredLedger, name, clocked(getattr(StoredLedger, name)))
    run.open_ledger = clocked(run.open_ledger)
    for name in ("rank", "with_group_rows"):  # These are statistics, done between reads and writes.
        setattr(summaries, name, clocked(getattr(summaries, name), -1))
    os.chdir(folder)
    sys.argv = ["deciban", "run", *flags]
    report, sys.stdout = sys.stdout, sys.stderr
    try:
        command_line()
    finally:
        json.dump(spent[0], report)


def scale(folder: Path, sizes: list[int], flags: list[str]) -> None:
    for n in sizes:
        write_subjects(folder / "subjects.csv", n)
        first, again = (timed_run(folder, "--db", f"{n}.db", *flags) for _ in range(2))
        print(
            f"{n:,} units: {first['wall']:.1f} s, {first['cpu']:.1f} s of CPU "
            f"({1000 * first['cpu'] / n:.2f} ms a unit), {first['GB']:.2f} GB; "
            f"storing {first['storing'] / first['cpu']:.0%} of the CPU time; "
            f"{(folder / f'{n}.db').stat().st_size / 1e6:.0f} MB on disk. "
            f"Rerun: {again['wall']:.1f} s, {again['cpu']:.1f} s of CPU",
            flush=True,
        )


def bundled(folder: Path) -> None:
    run = timed_run(folder)
    share = run["storing"] / run["cpu"]
    print(f"{run['wall']:.1f} s, {run['cpu']:.1f} s of CPU; storing {share:.0%} of the CPU time")


def check_reuse(directory: Path, other_python: str | None) -> None:
    """Every rerun must fit nothing, whatever its directory, hash seed, worker count or Python."""
    working_directory = directory / "first"
    working_directory.mkdir()
    runs = [(sys.executable, "1"), (sys.executable, "2")]
    if other_python:
        runs.append((other_python, "1"))
    for index, (python, job_count) in enumerate(runs):
        working_directory = working_directory.rename(directory / str(index))
        command = [python, "-m", "deciban", "run", "--quiet", "--jobs", job_count]
        environment, before = {**os.environ, "PYTHONHASHSEED": str(index)}, os.times()
        subprocess.run(command, cwd=working_directory, env=environment, check=True)
        cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
        with closing(sqlite3.connect(working_directory / "deciban.db")) as connection:
            query = "SELECT n_fitted, n_reused FROM runs ORDER BY run_id DESC"
            fitted_count, reused_count = connection.execute(query).fetchone()
        print(f"{python}: {fitted_count} fitted, {reused_count} reused, {cpu_seconds:.1f} s of CPU")
        assert index == 0 or fitted_count == 0


def workers(folder: Path, n: int, flags: list[str]) -> None:
    write_subjects(folder / "subjects.csv", n)
    write_response_times(folder / "times.csv", 1500)
    diffusion = ["times.csv", "--task=choice-rt", "--model=ddm", "--model=wald-race"]
    for label, job in ((f"{n:,} yes/no units", flags), ("1,500 response-time units", diffusion)):
        one, two = (timed_run(folder, "--db", f"{j}.db", "--jobs", j, *job)["wall"] for j in "12")
        print(f"{label}: one worker {one:.1f} s, two workers {two:.1f} s, {one / two:.2f} times")


def main() -> None:
    if sys.argv[1:2] == ["program"]:
        return program(sys.argv[2], sys.argv[3:])
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["scale", "bundled", "reuse", "workers"])
    parser.add_argument("--other-python", help="for reuse: another interpreter with this deciban")
    parser.add_argument("--units", type=int, nargs="+")
    parser.add_argument("--models", nargs="+", help="specs, or all")
    options = parser.parse_args()
    models = options.models or ["sdt", "free-criterion"][: 1 + (options.what == "workers")]
    flags = ["subjects.csv", "--task=detection", *(f"--model={m}" for m in models if m != "all")]
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "bundled":
            return bundled(Path(folder))
        if options.what == "reuse":
            return check_reuse(Path(folder), options.other_python)
        if options.what == "scale":
            return scale(Path(folder), options.units or [10_000, 100_000], flags)
        return workers(Path(folder), (options.units or [20_000])[0], flags)


if __name__ == "__main__":
    main()
