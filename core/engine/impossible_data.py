"""Name the row that gives a unit zero likelihood."""

import numpy as np
import polars as pl

from deciban.core.engine.diagnosis import ordinary_points
from deciban.core.engine.likelihood import log_probabilities
from deciban.core.engine.pooling import get_trial_order
from deciban.core.engine.problem import Problem
from deciban.core.trials import Trials

PROBE_COUNT = 8
MAX_SHOWN_COLUMNS = 4


def describe_impossible_data(trials: Trials, problem: Problem, unit_index: int) -> str:
    """The message for a unit whose log-likelihood was not finite at any start."""
    members = np.full(PROBE_COUNT, unit_index)
    values = problem.coefficients({})[members]
    if problem.size:
        values = problem.box.values(ordinary_points(problem, members[:1], PROBE_COUNT)[0], members)
    logs = log_probabilities(problem, members, values)
    is_observed = problem.counts[:, unit_index] > 0
    failure_count = (~np.isfinite(logs)).sum(axis=1) * is_observed
    if problem.is_simulated:
        # A simulated probability is never exactly 0, so the least likely observation is named.
        best_logs = np.where(is_observed, np.fmax.reduce(logs, axis=1), np.inf)
        failure_count = best_logs == best_logs.min()
    if not failure_count.any():
        return (
            "the log-likelihood is not finite at any start, though each observation is possible. "
            "Check that the model's probabilities are not negative, and check its guess()"
        )
    row_indices, outcome_indices = np.nonzero(failure_count.max() == failure_count.T)
    row_index, outcome_index = int(row_indices[0]), int(outcome_indices[0])
    source = _find_source_row(trials, problem, unit_index, row_index, outcome_index)

    observed = problem.batch.task.observed
    design = [n for n in trials.columns if n in trials.task.roles and n not in observed]
    shown = [name for name in (*observed, *design) if isinstance(source.get(name), float | int)]
    cell = ", ".join(f"{name} {source[name]:g}" for name in shown[:MAX_SHOWN_COLUMNS])
    others = f" and {len(row_indices) - 1:,} more" if len(row_indices) > 1 else ""
    quantity = "probability" if problem.is_choice else "density"
    is_zero = (logs[outcome_index, :, row_index] == -np.inf).any()
    verdict = f"has {quantity} 0" if is_zero else f"has an undefined {quantity}"
    if problem.is_simulated:
        verdict = "is never drawn"
    return (
        f"the data are impossible under this model: {source['_file']}, row {source['_row']} "
        f"({cell}){others} {verdict} at every start. Check that row, or use a model or spec "
        "that allows it"
    )


def _find_source_row(
    trials: Trials, problem: Problem, unit_index: int, row_index: int, outcome_index: int
) -> dict[str, object]:
    """The first row of the trials table that was counted in this cell of the batch."""
    batch = problem.batch
    cell_index = int(batch.cell_index[unit_index, row_index])
    if "first" in batch.arrays:
        return trials.table.row(int(get_trial_order(trials)[0][cell_index]), named=True)
    cell = batch.cells[cell_index].drop("count")
    if problem.is_choice:
        outcome = problem.x.outcomes[outcome_index, 0, unit_index, row_index]
        name = batch.task.observed[0]
        cell = cell.with_columns(pl.lit(outcome).cast(trials.table[name].dtype).alias(name))
    matches = pl.all_horizontal(pl.col(c.name).eq_missing(pl.lit(c).first()) for c in cell)
    return trials.table.filter(matches).row(0, named=True)
