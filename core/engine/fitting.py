"""Fit one candidate to every unit of a dataset, and put the outcome in tables."""

import time
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.diagnosis import Diagnosis, diagnose
from deciban.core.engine.estimates import estimates
from deciban.core.engine.impossible_data import describe_impossible_data
from deciban.core.engine.isolation import isolating
from deciban.core.engine.likelihood import predictions
from deciban.core.engine.nesting import embed, route
from deciban.core.engine.problem import Problem, bind, check_spec_columns
from deciban.core.engine.search import FIRST_ORDER, Found, round_integers, search
from deciban.core.engine.seeds import unit_seeds
from deciban.core.engine.simulated.fitting import fit_by_simulation
from deciban.core.engine.vetting import is_slow
from deciban.core.engine.vetting.rowwise import ADVICE
from deciban.core.errors import ModelError
from deciban.core.results import ESTIMATES, FITS, Columns, Fitted, conform, stacked
from deciban.core.rows import take
from deciban.core.settings import Settings
from deciban.core.spec import Candidate
from deciban.core.trials import Trials


def fit(
    trials: Trials, candidate: Candidate, settings: Settings, nested: Sequence[Fitted] = ()
) -> Fitted:
    """One row for every unit, whatever the model does.

    The optima of ``nested`` are further starts. They replace the model's own result only where
    that falls short, so a fit does not depend on which other models are in the run.
    """
    check_spec_columns(trials, candidate)

    def attempt(some: Trials) -> list[Fitted]:
        with np.errstate(all="ignore"):
            return list(_fit_all(some, candidate, settings, nested))

    parts = list(
        isolating(trials, attempt, lambda one, why: unfitted(one, candidate, "failed", why))
    )
    if len(parts) == 1:
        return parts[0]
    place = pl.col("unit").cast(pl.Enum(trials.units))
    fits = pl.concat([part.fits for part in parts]).sort(place)
    table = pl.concat([part.estimates for part in parts]).sort(place, maintain_order=True)
    return Fitted(candidate, fits, table)


def unfitted(
    trials: Trials, candidate: Candidate, status: str, message: str | Sequence[str]
) -> Fitted:
    """Rows that say why there is no fit for any of these units."""
    n = len(trials.units)
    columns = _identity(trials, candidate, np.arange(n)) | {
        "status": status,
        "message": message,
    }
    return Fitted(candidate, conform(columns, FITS), ESTIMATES.to_frame())


def rows_for(fitted: Fitted, trials: Trials, problem: Problem) -> Array:
    """For each of the problem's units, the row of its usable fit, or −1."""
    return fitted.rows_of(map(trials.names.__getitem__, problem.batch.units.tolist()))


def optima(fitted: Fitted, trials: Trials, problem: Problem) -> tuple[Array, Array]:
    """Which of the problem's units have a usable fit, and (units, size) coefficients."""
    rows = rows_for(fitted, trials, problem)
    known, values = rows >= 0, problem.coefficients({})
    if known.any():
        stored = take(fitted.fits["optimum"], rows[known]).to_list()
        known[known] = fitting = [len(optimum or ()) == problem.size for optimum in stored]
        if problem.size and known.any():
            values[known] = list(compress(stored, fitting))
    return known, values


def _fit_all(
    trials: Trials, candidate: Candidate, settings: Settings, nested: Sequence[Fitted]
) -> Iterator[Fitted]:
    binding = bind(trials, candidate)
    if binding.declined:
        left_out = sorted(binding.declined)
        declined = trials.select(trials.units.gather(left_out).to_list())
        reasons = [binding.declined[unit] for unit in left_out]
        yield unfitted(declined, candidate, "not_applicable", reasons)
    seeds = unit_seeds(trials, settings.seed, candidate.name)
    inherited = _nested_optima(trials, candidate, nested) if binding.groups else []
    fits, tables = [], []
    for (problem,) in binding.groups:
        began = time.process_time()
        units = problem.batch.units
        columns: Columns = {"unit": units}
        if problem.is_simulated:
            found, diagnosis, columns["loglik_se"] = fit_by_simulation(
                problem, seeds[units], settings.effort, inherited
            )
        else:
            found = search(problem, seeds[units], settings.effort)
            round_integers(problem, found.summit, problem.everyone)
            _inherit(problem, found, inherited)
            diagnosis = diagnose(problem, found)
        columns |= _outcome(trials, problem, found, diagnosis)
        if table := estimates(problem, found.summit.z, diagnosis):
            owners = np.where(np.isfinite(found.summit.loglik), units, -1)
            tables.append(table | {"unit": owners[table["unit"]]})
        columns["seconds"] = np.full(len(units), (time.process_time() - began) / len(units))
        fits.append(columns)
    if fits:
        columns = _by_unit(fits)
        columns |= {"seed": seeds[columns["unit"]], **_identity(trials, candidate, columns["unit"])}
        if table := _by_unit(tables):
            table |= {"unit": take(trials.units, table["unit"]), "model": candidate.name}
        yield Fitted(candidate, conform(columns, FITS), conform(table, ESTIMATES))


def _by_unit(parts: list[Columns]) -> Columns:
    """The batches' rows in the order of their units, without those whose unit is −1."""
    if not parts:
        return {}
    unit = np.concatenate([part["unit"] for part in parts])
    order = np.argsort(unit, kind="stable")[np.count_nonzero(unit < 0) :]
    return stacked(parts, order)


def _nested_optima(
    trials: Trials, candidate: Candidate, nested: Sequence[Fitted]
) -> list[tuple[Array, Array, Array]]:
    """Units, the smaller models' optima there as this model's coefficients, and their heights."""
    starts = []
    for fitted in nested:
        path = route(fitted.candidate, candidate)
        if path is None or not fitted.any_usable:
            continue
        for small, large in bind(trials, fitted.candidate, candidate).groups:
            known, values = optima(fitted, trials, small)
            mapped = large.box.values(embed(small, values, large, path), large.everyone)
            heights = fitted.numbers("loglik", rows_for(fitted, trials, small))
            starts.append((large.batch.units[known], mapped[known], heights[known]))
    return starts


def _inherit(problem: Problem, found: Found, inherited: list[tuple[Array, Array, Array]]) -> None:
    for units, values, heights in inherited:
        _, here, there = np.intersect1d(problem.batch.units, units, return_indices=True)
        if not len(here) or not problem.size:
            continue
        margin = np.where(found.summit.loglik[here] < heights[there] - 1e-6, 0, FIRST_ORDER)
        found.improve(problem, here, problem.box.inside(values[there], here), margin)


def _identity(trials: Trials, candidate: Candidate, units: Array) -> Columns:
    hashes = trials.hashes(candidate.spec.columns)
    return {
        "unit": take(trials.units, units),
        "model": candidate.name,
        "n_obs": trials.n_obs[units],
        "data_hash": [hashes[unit] for unit in units.tolist()],
    }


def _outcome(trials: Trials, problem: Problem, found: Found, diagnosis: Diagnosis) -> Columns:
    summit = found.summit
    values = problem.box.values(summit.z, problem.everyone)
    finite = np.isfinite(summit.loglik)
    if problem.is_choice:
        total = predictions(problem, problem.everyone, values).sum(axis=0)[finite]
        if (np.abs(total - 1) > 1e-6).any():
            worst = total.flat[np.abs(total - 1).argmax()]
            raise ModelError(f"the probabilities sum to {worst:.6g}. They must sum to 1")
    status = finite * np.where(diagnosis.converged, 3 - diagnosis.unbounded, 1)
    noteworthy = (status < 3) | diagnosis.undetermined.any(axis=1)
    message = [ADVICE if is_slow(problem.candidate.model) else None] * len(problem)
    for unit in np.flatnonzero(noteworthy).tolist():
        message[unit] = _explain(trials, problem, found, diagnosis, unit)
    loglik = np.where(finite, summit.loglik, np.nan)
    k, n = diagnosis.n_params, problem.counts.sum(axis=(0, 2))
    aic = 2 * k - 2 * loglik
    return {
        "status": take(pl.Series(["failed", "not_converged", "unbounded", "converged"]), status),
        "message": pl.Series(message, dtype=pl.String),
        "loglik": loglik,
        "n_params": k,
        "aic": aic,
        "aicc": np.where(n > k + 1, aic + 2 * k * (k + 1) / (n - k - 1), np.nan),
        "bic": k * np.log(n) - 2 * loglik,
        "remaining_gain": np.where(np.isfinite(summit.gain), summit.gain, np.nan),
        "n_starts": found.n_starts,
        "n_starts_at_best": found.n_at_best,
        "information_rank": diagnosis.rank,
        "evaluations": summit.evaluations,
        "optimum": pl.Series(values if problem.size else [[]] * len(problem)).cast(FITS["optimum"]),
    }


def _explain(
    trials: Trials, problem: Problem, found: Found, diagnosis: Diagnosis, unit: int
) -> str:
    if not np.isfinite(found.summit.loglik[unit]):
        if found.degenerate[unit]:
            return "every solution was degenerate: a spread collapsed to its floor"
        return describe_impossible_data(trials, problem, unit)
    if not diagnosis.converged[unit]:
        return "the search stopped while the likelihood was still rising"
    notes = [diagnosis.limits[unit]] if unit in diagnosis.limits else []
    loose = []
    for block, span in zip(problem.blocks, problem.spans, strict=True):
        directions = set(diagnosis.runaway[unit, span].tolist()) - {0}
        for direction in sorted(directions):
            low = "0" if block.parameter.logarithmic else "-infinity"
            notes.append(f"{block.name} runs to {'infinity' if direction > 0 else low}")
        if diagnosis.undetermined[unit, span].any():
            loose.append(block.name)
    if loose:
        notes.append(f"the data do not determine {', '.join(loose)}")
    return ("no finite maximum: " if diagnosis.unbounded[unit] else "") + "; ".join(notes)
