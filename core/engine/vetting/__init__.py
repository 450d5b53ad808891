"""Try a model on a few cells before it is used, and adapt it to the engine's way of calling.

A function that cannot take arrays is run row by row. One whose result for a row depends on the
other rows is refused, since the engine stacks rows, units and starts as it pleases.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from deciban.core.arrays import Values
from deciban.core.engine.blocks import as_vector
from deciban.core.engine.calling import stack_outcomes
from deciban.core.engine.simulated.likelihood import with_likelihood
from deciban.core.engine.vetting.cells import (
    Cell,
    agree,
    at_cell,
    few_cells,
    full_shape,
    read_only,
    reshaped,
    varies,
    whole_unit,
    written_for_numbers,
)
from deciban.core.engine.vetting.records import (
    MIXES,
    VARIES,
    MixesRows,
    NotRepeatable,
    Record,
    record_of,
    refuse,
)
from deciban.core.engine.vetting.rowwise import NowhereDefined, row_by_row
from deciban.core.engine.vetting.samplers import compare_draws, sample
from deciban.core.engine.vetting.summaries import faulty_summary
from deciban.core.errors import ModelError
from deciban.core.model import (
    BinaryModel,
    ChoiceModel,
    DensityModel,
    Learner,
    LogChoiceModel,
    Model,
)
from deciban.core.simulator import SimulatorModel

if TYPE_CHECKING:
    from deciban.core.engine.problem import Problem


def vetted(problem: "Problem") -> Model:
    """The model for the engine to call. It is tried once for each spec and kind of design."""
    model = problem.candidate.model
    record = record_of(model)
    if record.fault:
        raise record.fault[0](record.fault[1])
    arrays = problem.batch.arrays
    varying = [name for name, a in arrays.items() if varies(a).any()]
    several = problem.batch.units[0] != problem.batch.units[-1]
    design = (problem.candidate.name, bool(several), tuple(arrays), tuple(varying))
    if design not in record.passed:
        with np.errstate(all="ignore"):
            if _try_out(problem, record, varying):
                record.passed.add(design)
    adapted = _adapted(model, record)
    if isinstance(model, SimulatorModel):
        return with_likelihood(adapted, problem.batch.task)
    return adapted


def is_slow(model: Model) -> bool:
    """Whether its likelihood has been found to need row-by-row calls."""
    return bool(
        record_of(model).scalar
        - ({"quantities", "sample"} if _main_method(model) else {"quantities"})
    )


def _adapted(model: Model, record: Record) -> Model:
    changes = {name: _over_arrays(model, name) for name in record.scalar - {"sample"}}
    if hasattr(model, "sample"):
        # Samplers may be slow to start, so they are tried only when first needed.
        changes["sample"] = partial(sample, model)
    if not changes:
        return model
    adapted = copy.copy(model)
    vars(adapted).update(changes)
    return adapted


def _over_arrays(model: Model, method: str) -> Callable[[Values, Values], Any]:
    function = row_by_row(getattr(model, method))

    def call(p: Values, x: Values) -> Any:
        try:
            return function(p, x)
        except NowhereDefined:
            if method in ("probabilities", "log_probabilities"):
                return [np.nan] * len(x.outcomes)
            if method == "next_state":
                return x.state * np.nan
            return {} if method == "quantities" else np.nan

    return call


def _try_out(problem: "Problem", record: Record, varying: list[str]) -> bool:
    """False if the results were not finite, and so showed nothing."""
    model = problem.candidate.model
    if fault := faulty_summary(model, problem.source, problem.batch):
        refuse(model, MixesRows, fault)
    p, x, cells = few_cells(problem, varying)
    run = partial(_run, model, record, cells)
    if isinstance(model, Learner):
        # A scan passes sessions in place of units, and one row.
        shape = full_shape(p, x)
        p, x = (values.view(partial(reshaped, shape, (shape[0], -1, 1))) for values in (p, x))
        step = partial(_run, model, record, [(i, j * shape[2] + k, 0) for i, j, k in cells])
        for method in ("initial_state", "next_state"):
            given = step(method, p, x)
            state = as_vector(given, "the state") if isinstance(given, list | tuple) else given
            x = x.replace(state=np.asarray(state, np.float64) * np.ones((1, 1, 1)))
        p, x = (values.view(partial(reshaped, full_shape(p, x), shape)) for values in (p, x))
    informative = True
    if main := _main_method(model):
        informative = bool(np.isfinite(stack_outcomes(run(main, p, x))).any())
        if isinstance(model, LogChoiceModel) and main != "log_probabilities":
            run("log_probabilities", p, x)
    elif isinstance(model, SimulatorModel):
        compare_draws(model, cells, problem.batch.task.observed, p, x)
    if type(model).quantities is not Model.quantities and not record.passed:
        _call(model, record, "quantities", *whole_unit(problem, _adapted(model, record)))
    return informative


def _main_method(model: Model) -> str | None:
    """The one that gives the likelihood."""
    if isinstance(model, BinaryModel) and type(model).probabilities is BinaryModel.probabilities:
        return "probability"
    if isinstance(model, ChoiceModel):
        only_logs = type(model).probabilities is LogChoiceModel.probabilities
        return "log_probabilities" if only_logs else "probabilities"
    return "log_density" if isinstance(model, DensityModel) else None


def _call(model: Model, record: Record, method: str, p: Values, x: Values) -> Any:
    if method not in record.scalar:
        try:
            return getattr(model, method)(p.view(read_only), x.view(read_only))
        except Exception as error:
            if not written_for_numbers(model, method, error, p, x):
                raise
    result = _over_arrays(model, method)(p, x)
    record.scalar.add(method)
    return result


def _run(model: Model, record: Record, cells: list[Cell], method: str, p: Values, x: Values) -> Any:
    """The method's result for the whole stack, once it agrees with that for single cells."""
    result = _call(model, record, method, p, x)
    if result is None:
        raise ModelError(f"{model.name}.{method} returned None. Make it return its result")
    if method in record.scalar:
        return result
    together = stack_outcomes(result)
    for cell in cells:
        pick = partial(at_cell, cell)
        try:
            alone = stack_outcomes(getattr(model, method)(p.view(pick), x.view(pick)))
        except IndexError:  # It reads some other row by its number.
            alone = np.empty(0)
        among = pick(together)
        if alone.shape != among.shape or not agree(alone, among, method.startswith("log_")):
            again = stack_outcomes(getattr(model, method)(p, x))
            if not np.array_equal(again, together, equal_nan=True):
                refuse(model, NotRepeatable, f"{method} {VARIES}")
            refuse(model, MixesRows, f"{method} {MIXES}")
    return result
