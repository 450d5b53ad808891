"""The Wiener density and diffusion fits beside hddm-wfpt, for `benchmarks.speed`.

Ours goes through `deciban.fit` with default settings. The peer gets one start, bounds and SciPy's
SLSQP, and the coarsest quadrature that still reaches the optimum. A gap is the most by which our
log-likelihood falls short of the peer's (for the density, the largest difference).
"""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import minimize

import deciban
from benchmarks.timing import Absent, Workload, timed
from deciban import Array
from deciban.core.maths import wiener, wiener_sampling

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "choice_rt"
CLOSE_ENOUGH = 0.01
SERIES_ERROR = 1e-4  # The peer's default, and its fastest setting that reaches the optima.
SIMPSON_DEPTHS = (2, 4, 6, 8, 10)


def density(wfpt: Any) -> Workload:
    walk = wiener.Walk(drift=1.0, bound=1.5, start=0.45)
    t, upper = wiener_sampling.sample(walk.flat((200_000,)), np.random.default_rng(0))
    signed = np.where(upper, t, -t)
    ours, value = timed(lambda: wiener.log_density(t, upper, walk), 15)
    peer, expected = timed(
        lambda: wfpt.pdf_array(signed, 1.0, 0, 1.5, 0.45, 0, 0, 0, SERIES_ERROR, True), 15
    )
    gap = float(np.abs(value - expected).max())
    return Workload("Wiener log density, 200,000 times", "hddm-wfpt", peer, ours, 8, gap)


def peer_fit(wfpt: Any, trials: pl.DataFrame, depth: int | None) -> float:
    """One subject's maximum. ``depth`` is that of Simpson's rule, for the full model."""
    by = "strength" if "strength" in trials else "stim"
    groups: list[tuple[Any, Array]] = [
        (level, (rows["rt"] * (2 * rows["correct"] - 1)).to_numpy(writable=True))
        for (level,), rows in trials.sort(by).group_by(by, maintain_order=True)
    ]
    n_drifts, fastest = 1 if by == "strength" else len(groups), trials["rt"].to_numpy().min()

    def cost(values: Array) -> float:
        drifts, (bound, earliest, *spreads) = values[:n_drifts], values[n_drifts:]
        sv, sz, st = spreads or (0, 0, 0)
        shared = (sv, bound, 0.5, sz, earliest + st / 2, st, SERIES_ERROR, depth or 2, depth or 2)
        total = sum(
            wfpt.wiener_like(rts, drifts[0] * level if by == "strength" else drifts[i], *shared)
            for i, (level, rts) in enumerate(groups)
        )
        return float(min(-total, 1e7)) / trials.height

    start = [5.0 if by == "strength" else 0.5] * n_drifts + [1.8, 0.8 * fastest]
    bounds = [(-30.0, 30.0)] * n_drifts + [(0.3, 6), (0, fastest - 1e-3)]
    if depth:
        start, bounds = [*start, 0.8, 0.1, 0.6], [*bounds, (0, 5), (0, 0.9), (0, 2)]
    found = minimize(cost, start, method="SLSQP", bounds=bounds, options={"ftol": 1e-8})
    return float(-found.fun * trials.height)


def fits(wfpt: Any, name: str, trials: pl.DataFrame, spec: str, target: float) -> Workload:
    ours, results = timed(lambda: deciban.fit(trials, task="choice-rt", models=[spec]), 5)
    by_unit = dict(results.fits.select("unit", "loglik").rows())
    peer, gaps = 0.0, []
    for (subject,), rows in trials.group_by("subject", maintain_order=True):
        for depth in SIMPSON_DEPTHS if "full" in spec else (None,):
            seconds, loglik = timed(lambda r=rows, d=depth: peer_fit(wfpt, r, d), 1 if depth else 5)
            gap = loglik - by_unit[str(subject)]
            if abs(gap) < CLOSE_ENOUGH:
                break
        peer += seconds
        gaps.append(gap)
    if min(gaps) < -CLOSE_ENOUGH:
        name += " (the peer missed an optimum)"
    return Workload(name, "hddm-wfpt with SLSQP", peer, ours, target, max(gaps))


def workloads() -> Iterator[Workload]:
    if not find_spec("hddm_wfpt"):
        raise Absent("needs hddm-wfpt")
    from hddm_wfpt import wfpt

    yield density(wfpt)
    if not DATA.is_dir():
        raise Absent("the fits need the public data in ../shared")
    roitman = pl.read_csv(DATA / "roitman.csv").filter(pl.col("rt") > 0.1, pl.col("rt") < 1.65)
    roitman = roitman.select("rt", "correct", subject="monkey", strength="coh")
    cavanagh = pl.read_csv(DATA / "cavanagh.csv")
    cavanagh = cavanagh.select("rt", "stim", subject="subj_idx", correct="response")
    yield fits(wfpt, "ddm, roitman.csv, 2 monkeys", roitman, "ddm[lapse=0]", 5)
    yield fits(wfpt, "ddm, cavanagh.csv, 14 people", cavanagh, "ddm[drift~stim,lapse=0]", 5)
    # On some of the others the peer is slower still, or misses the optimum.
    three, full = cavanagh.filter(pl.col("subject") < 3), "ddm-full[drift~stim,lapse=0]"
    yield fits(wfpt, "ddm-full, cavanagh.csv, 3 people", three, full, 20)
