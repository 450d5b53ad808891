"""Columns that depend on the trial's own response, such as a bandit's reward.

They are not part of the design: a check of fit must not group by them, and a simulation must draw
them anew.
"""

from collections.abc import Sequence

import numpy as np

from deciban.core.arrays import Array, Values
from deciban.core.engine.blocks import as_rows
from deciban.core.engine.calling import predict
from deciban.core.engine.diagnosis import ordinary_points
from deciban.core.engine.problem import Problem
from deciban.core.errors import InputError, ModelError
from deciban.core.task import Task

PROBE_ROW_COUNT = 24
BOOKKEEPING_COLUMNS = ("count", "counts", "outcomes", "first")


def get_consequences(problem: Problem) -> Sequence[str]:
    """The task's declared consequences in these data; if it is silent, those that may be."""
    declared = problem.batch.task.consequences
    if declared is not None:
        return [name for name in declared if name in problem.source.arrays]
    return _find_feedback_columns(problem) if problem.model.needs_order else ()


def can_sample_consequences(task: Task) -> bool:
    return type(task).sample_consequences is not Task.sample_consequences


def explain_simulation_failure(*problems: Problem) -> str | None:
    """Why no data can be simulated for these models, or None if they can."""
    for problem in problems:
        task, names = problem.batch.task, get_consequences(problem)
        if not names or (task.consequences and can_sample_consequences(task)):
            continue
        listed = " and ".join(names)
        if task.consequences:
            return (
                f"nothing can be simulated, because {listed} depends on the response and the "
                f"{task.name} task cannot draw it. Give the task a sample_consequences method"
            )
        return (
            f"nothing can be simulated, because {problem.model.name} uses {listed} only after "
            f"responding, so it may depend on the response. If it does, give the {task.name} task "
            f"consequences = {list(names)} and a sample_consequences method; if not, give it "
            "consequences = []"
        )
    return None


def require_simulation(*problems: Problem) -> None:
    """Refuse to simulate where recorded consequences would follow simulated responses."""
    if reason := explain_simulation_failure(*problems):
        raise InputError(reason)


def sample_consequences(task: Task, x: Values, rng: np.random.Generator) -> dict[str, Array]:
    """Draws for the responses in ``x``, in the shape of ``x.count``. Empty if the task has none."""
    names = [name for name in task.consequences or () if name in x]
    if not names or not can_sample_consequences(task):
        return {}
    shape = np.broadcast_shapes(x.count.shape, *(x[name].shape for name in task.observed))
    full = x.view(lambda array: np.broadcast_to(array, (*array.shape[:-3], *shape)))
    drawn = task.sample_consequences(full, rng)
    try:
        return {name: np.broadcast_to(np.asarray(drawn[name], float), shape) for name in names}
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ModelError(
            f"{task.name}.sample_consequences must return a dict with {' and '.join(names)}, each "
            "in the shape of x.count"
        ) from error


def _find_feedback_columns(problem: Problem) -> list[str]:
    """Columns whose value in a trial changes later predictions, and never that trial's own."""
    row_count = min(PROBE_ROW_COUNT, problem.batch.n_rows)
    members = np.zeros(row_count, np.intp)
    values = np.zeros((1, 0))
    if problem.size:
        values = problem.box.values(ordinary_points(problem, members[:1], 1)[0], members[:1])
    p = problem.arguments(values, members[:1])[0].view(lambda array: array[..., :row_count])
    # Member i repeats the first unit's first trials, and has trial i perturbed.
    source = problem.source.arrays
    arrays = {name: array[..., members, :row_count] for name, array in source.items()}
    is_perturbed = np.eye(row_count, dtype=bool)

    def predict_with(**changes: Array) -> Array:
        x = Values(arrays | changes)
        extra = {name: as_rows(value, name) for name, value in problem.model.precompute(x).items()}
        return predict(problem.model, p, x.replace(**extra))

    skipped = {*problem.batch.task.observed, *BOOKKEEPING_COLUMNS, *problem.candidate.spec.columns}
    names, baseline = [], predict_with()
    for name in (name for name in source if name not in skipped):
        low, high = np.nanmin(source[name][..., 0, :]), np.nanmax(source[name][..., 0, :])
        other = np.where(arrays[name] == low, high, low) if high > low else float(low == 0)
        predicted = predict_with(**{name: np.where(is_perturbed, other, arrays[name])})
        has_changed = ~np.isclose(predicted, baseline, 1e-9, 0, equal_nan=True).all(axis=(0, 1))
        if has_changed.any() and not (has_changed & is_perturbed).any():
            names.append(name)
    return names
