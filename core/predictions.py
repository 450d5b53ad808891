"""Observations and a fit's predictions as tables of one shape, so that one summary serves both."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from deciban.core.arrays import Array, Values
from deciban.core.engine.blocks import as_rows
from deciban.core.engine.calling import predict
from deciban.core.engine.consequences import explain_simulation_failure
from deciban.core.engine.design import Batch, batches
from deciban.core.engine.fitting import optima
from deciban.core.engine.likelihood import log_probabilities, predictions
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.sampling import replicate
from deciban.core.engine.seeds import unit_seeds
from deciban.core.results import USABLE, Fitted
from deciban.core.task import ChoiceTask
from deciban.core.trials import Trials

SAME_LOGLIK = 1e-3
SIMULATED_TRIALS = 40_000
TEMPLATE_ROWS = 2_000
"""A curve averages over at most about this many design rows; beyond that they are sampled."""


def observed_table(trials: Trials, extra: Sequence[str], by_trial: bool) -> pl.DataFrame:
    pooled = isinstance(trials.task, ChoiceTask) and not by_trial
    return pl.concat(_rows(batch, batch.counts) for batch in batches(trials, extra, pooled))


def expected_table(
    trials: Trials, fitted: Fitted, extra: Sequence[str], by_trial: bool
) -> pl.DataFrame:
    """Expected counts for choices. For densities, seeded draws with the same total count."""
    choices = isinstance(trials.task, ChoiceTask)
    n = 1 if choices else -(-SIMULATED_TRIALS // int(trials.n_obs.sum()))
    seeds = unit_seeds(trials, 0, "figure", fitted.candidate.name)
    tables = []
    with np.errstate(all="ignore"):
        for problem, values in _bound(trials, fitted, extra, choices and not by_trial):
            batch, everyone = problem.source, problem.everyone
            if choices:
                counts = predictions(problem, everyone, values) * problem.x.count[0]
            else:
                is_conditional = bool(explain_simulation_failure(problem))
                batch = replicate(
                    problem, everyone, values, seeds[batch.units], n, is_conditional=is_conditional
                )
                counts = batch.counts / n
            tables.append(_rows(batch, counts))
    return pl.concat(tables)


def reproduces(trials: Trials, fitted: Fitted) -> bool:
    """Whether the model, as it is now, still gives the stored log-likelihoods at the optima."""
    usable = fitted.fits.filter(pl.col("status").is_in(USABLE))
    usable = trials.units.to_frame("unit").join(usable, on="unit", maintain_order="left")
    if usable.is_empty():
        return True
    trials = trials.select(usable["unit"].to_list())
    stored, noise = usable["loglik"].to_numpy(), usable["loglik_se"].fill_null(0).to_numpy()
    found = np.full(len(stored), np.nan)
    try:
        with np.errstate(all="ignore"):
            for problem, values in _bound(trials, fitted, (), pooled=True):
                logs = log_probabilities(problem, problem.everyone, values)
                terms = np.where(problem.counts > 0, problem.counts * logs, 0)
                found[problem.batch.units] = terms.sum(axis=(0, 2))
    except Exception:  # A plugin may raise anything.
        return False
    return bool((np.abs(found - stored) <= SAME_LOGLIK + 6 * noise).all())


def _bound(
    trials: Trials, fitted: Fitted, extra: Sequence[str], pooled: bool
) -> Iterator[tuple[Problem, Array]]:
    for (problem,) in bind(trials, fitted.candidate, pooled=pooled, extra=extra).groups:
        known, values = optima(fitted, trials, problem)
        if not known.all():
            raise ValueError(f"{fitted.candidate.name} has changed since it was fitted")
        yield problem, values


def _rows(batch: Batch, counts: Array) -> pl.DataFrame:
    """A row for each cell and possible outcome."""
    real = np.broadcast_to(batch.arrays["count"] > 0, counts.shape)
    choices = isinstance(batch.task, ChoiceTask)
    if choices:
        real = real & np.isfinite(batch.arrays["outcomes"][:, 0])
    unit, row, outcome = np.nonzero(real.transpose(1, 2, 0))
    columns = {"count": counts[outcome, unit, row]}
    for name in batch.task.observed:
        values = batch.arrays["outcomes"][:, 0] if choices else batch.arrays[name]
        columns[name] = values[outcome, unit, row]
    cells = batch.cells
    if "first" in cells:
        place = pl.int_range(pl.len()).over(pl.col("first").cum_sum()) + 1
        cells = cells.with_columns(position=place).drop("first")
    cells = cells[batch.cell_index[unit, row]].drop(columns, strict=False)
    return cells.with_columns(pl.Series(n, v, nan_to_null=True) for n, v in columns.items())


def curve_table(
    trials: Trials, fitted: Fitted, design: pl.DataFrame, by: Sequence[str]
) -> pl.DataFrame | None:
    """Predictions with the design's columns put in place of the data's, averaged over the rest.

    None if the fit says nothing about new values: it learns, or has parameters for each level.
    """
    choices = isinstance(trials.task, ChoiceTask)
    parts = []
    with np.errstate(all="ignore"):
        for problem, values in _bound(trials, fitted, by, pooled=True):
            varied = {name for block in problem.blocks for name in block.vary.columns}
            if problem.model.needs_order or varied & set(design.columns):
                return None
            limit = max(4, TEMPLATE_ROWS // len(trials.units))
            parts.append(_on_design(problem, values, design, by, limit))
    keys = [*by, "_point", *(trials.task.observed if choices else ())]
    table = pl.concat(parts).group_by(keys).agg(pl.col("p", "_weight").sum())
    # A unit that lacks an outcome gives it probability 0, and still counts in the total.
    total = pl.col("p").sum().over(*by, "_point") if choices else pl.col("_weight")
    table = table.with_columns(pl.col("p") / total).sort(keys)
    return design[table["_point"]].hstack(table.drop("_point", "_weight"))


def _on_design(
    problem: Problem, values: Array, design: pl.DataFrame, by: Sequence[str], limit: int
) -> pl.DataFrame:
    batch = problem.source
    template, weight = _templates(batch, design.columns, limit)
    n_units, n_templates = template.shape
    rows = np.repeat(template, design.height, axis=1)

    def at_rows(array: Array) -> Array:
        full = np.broadcast_to(array, (*array.shape[:-2], n_units, batch.n_rows))
        return full[..., np.arange(n_units)[:, None], rows]

    new = {name: at_rows(array) for name, array in batch.arrays.items()}
    for column in design:
        grid = np.tile(np.asarray(column.to_numpy(), np.float64).T, n_templates)
        new[column.name] = np.broadcast_to(grid[..., None, None, :], new[column.name].shape)
    for name in {"count", "counts"} & set(new):
        new[name] = new[name] * 0
    # The new rows follow the real ones with no trials, so summaries of the data stay as they were.
    both = {name: np.concatenate([batch.arrays[name], new[name]], axis=-1) for name in new}
    for name, value in problem.model.precompute(Values(both)).items():
        array, fitted = as_rows(value, name), problem.x[name]
        new[name] = fitted if array.shape[-1] == 1 else array[..., batch.n_rows :]
    p, x = problem.arguments(values, problem.everyone)
    new |= {name: at_rows(x[name]) for variant in problem.variants for name in variant}
    p = p.view(lambda array: array if array.shape[-1] == 1 else at_rows(array))
    p = p.replace(**{name: new[column] for name, column in problem.from_columns.items()})
    predicted = predict(problem.model, p, Values(new))[:, 0]
    predicted = np.broadcast_to(predicted, (len(predicted), *rows.shape))

    outcome, unit, row = (index.ravel() for index in np.indices(predicted.shape))
    weights = weight[unit, row // design.height]
    chances = predicted.ravel() if problem.is_choice else np.exp(predicted.ravel())
    table = pl.DataFrame(
        {"_point": row % design.height, "_weight": weights, "p": chances * weights}
    )
    if by:
        table = table.hstack(batch.cells.select(by)[batch.cell_index[unit, rows[unit, row]]])
    if problem.is_choice:
        outcomes = pl.Series(batch.task.observed[0], new["outcomes"][outcome, 0, unit, row])
        table = table.with_columns(outcomes).filter(outcomes.is_finite())
    return table.filter(pl.col("_weight") > 0)


def _templates(batch: Batch, replaced: Sequence[str], limit: int) -> tuple[Array, Array]:
    """(units, templates): rows that stand for all that differ only in the replaced columns."""
    kept = batch.cells.drop(*replaced, "count", strict=False)
    first_alike = pl.col("_cell").min().over(kept.columns)
    kinds = kept.with_row_index("_cell").select(first_alike).to_series().to_numpy()
    found = []
    for cells, counts in zip(batch.cell_index, batch.arrays["count"][0], strict=True):
        _, first, which = np.unique(kinds[cells], return_index=True, return_inverse=True)
        weight = np.bincount(which, counts)
        if len(first) > limit:
            marks = (np.arange(limit) + 0.5) / limit * weight.sum()
            first = first[np.searchsorted(np.cumsum(weight), marks)]
            weight = np.full(limit, weight.sum() / limit)
        found.append((first, weight))
    width = max(len(first) for first, _ in found)
    rows, weights = (
        [np.pad(a, (0, width - len(a))) for a in part] for part in zip(*found, strict=True)
    )
    return np.stack(rows), np.stack(weights)
