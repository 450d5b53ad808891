"""Detect that a model behaves differently from when a stored fit was made.

A fit's signature is a few checksums of everything that the model returns for its unit, at the
optimum and at one interior point. It covers inputs that no digest of code can see, such as a file
or an environment variable that a method reads.
"""

import math
import zlib
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deciban.core.arrays import Array, Values
from deciban.core.engine.blocks import as_rows, as_vector
from deciban.core.engine.diagnosis import ordinary_points
from deciban.core.engine.isolation import isolating
from deciban.core.engine.likelihood import log_probabilities, predictions
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.sampling import replicate
from deciban.core.engine.scan import with_states
from deciban.core.engine.seeds import uniforms
from deciban.core.model import Learner, Model, Quantity
from deciban.core.results import Fitted
from deciban.core.task import DensityTask
from deciban.core.trials import Trials

SIGNATURES = pl.Schema({"unit": pl.String, "signature": pl.Binary})
CHECKSUM_TOLERANCE = 1e-7  # rounding differs between CPUs and between library versions
LOGLIK_TOLERANCE = 1e-3  # the search may have used `derivatives` in place of the main function
MAX_LOG_DENSITY = 50.0  # in absolute value; further out, rounding error exceeds the tolerance
# `sample` needs a call for each unit, so it is run only on the first few of each job.
STORED_SAMPLE_UNITS = 8
VERIFIED_SAMPLE_UNITS = 2
MIN_DRAW_COUNT = 256
PLACEHOLDER_VALUE = 0.37
_BYTE_ORDER = "<f8"


class Change(Enum):
    """What differs. All but the last correspond, in order, to a signature's checksums."""

    DECLARATIONS = "its parameters, limits or starting values"
    LIKELIHOOD = "its likelihood"
    QUANTITIES = "its derived quantities"
    SIMULATION = "its simulated data or nesting maps"
    APPLICABILITY = "the set of units that it applies to"


_CHECKSUMS = list(Change)[:-1]
_SIMULATION_INDEX = _CHECKSUMS.index(Change.SIMULATION)


class _Evaluation(NamedTuple):
    """Arrays over the units of a `Trials`. Units without a matching optimum have NaN."""

    is_declined: Array
    loglik: Array
    checksums: Array


def compute_signatures(trials: Trials, fitted: Fitted) -> pl.DataFrame:
    """Return the signature of each fit that has an optimum, unless the model raises on its unit."""
    units = fitted.fits.filter(pl.col("loglik").is_not_null())["unit"].to_list()
    if not units:
        return SIGNATURES.to_frame()
    # A learner is simulated trial by trial, which can take longer than its fit.
    sample_size = 1 if isinstance(fitted.candidate.model, Learner) else STORED_SAMPLE_UNITS

    def compute(subset: Trials) -> list[pl.DataFrame]:
        fits = _align_fits(subset, fitted)
        is_sampled = subset.units.is_in(units[:sample_size]).to_numpy()
        checksums = _evaluate_model(subset, fitted, fits, is_sampled).checksums
        packed = [row.tobytes() for row in checksums.astype(_BYTE_ORDER)]
        return [pl.DataFrame({"unit": subset.units, "signature": packed}, SIGNATURES)]

    return pl.concat(isolating(trials.select(units), compute, lambda *_: SIGNATURES.to_frame()))


def detect_change(trials: Trials, fitted: Fitted) -> Change | None:
    """Evaluate the model again for every unit of `trials`, and compare with the stored fits.

    `fitted.fits` has a row for each unit, with its loglik, optimum and signature. All three are
    null for a unit that the model did not apply to.
    """
    fits = _align_fits(trials, fitted)
    missing = np.full(len(_CHECKSUMS), np.nan, _BYTE_ORDER).tobytes()
    packed = b"".join(fits["signature"].fill_null(missing).to_list())
    expected = np.frombuffer(packed, _BYTE_ORDER).reshape(fits.height, -1)
    is_sampled = ~np.isnan(expected[:, _SIMULATION_INDEX])
    is_sampled &= is_sampled.cumsum() <= VERIFIED_SAMPLE_UNITS
    actual = _evaluate_model(trials, fitted, fits, is_sampled)

    if (actual.is_declined != fits["loglik"].is_null().to_numpy()).any():
        return Change.APPLICABILITY
    stored_loglik = fits["loglik"].to_numpy()
    tolerance = LOGLIK_TOLERANCE + CHECKSUM_TOLERANCE * np.abs(stored_loglik)
    if (np.abs(actual.loglik - stored_loglik) > tolerance).any():
        return Change.LIKELIHOOD
    differs = ~(np.abs(actual.checksums - expected) <= CHECKSUM_TOLERANCE)
    differs[:, _SIMULATION_INDEX] &= is_sampled
    differs_anywhere = differs[~actual.is_declined].any(axis=0)
    return _CHECKSUMS[differs_anywhere.argmax()] if differs_anywhere.any() else None


def _align_fits(trials: Trials, fitted: Fitted) -> pl.DataFrame:
    if fitted.fits["unit"].equals(trials.units):
        return fitted.fits
    return trials.units.to_frame("unit").join(fitted.fits, "unit", "left", maintain_order="left")


def _evaluate_model(
    trials: Trials, fitted: Fitted, fits: pl.DataFrame, is_sampled: Array
) -> _Evaluation:
    unit_count = len(trials.units)
    result = _Evaluation(
        np.zeros(unit_count, bool),
        np.full(unit_count, np.nan),
        np.full((unit_count, len(_CHECKSUMS)), np.nan),
    )
    with np.errstate(all="ignore"):
        binding = bind(trials, fitted.candidate)
        result.is_declined[list(binding.declined)] = True
        for (problem,) in binding.groups:
            units = problem.batch.units
            stored = fits["optimum"].gather(units)
            if not (stored.list.len() == problem.size).fill_null(False).all():
                continue
            optimum = np.array(stored.to_list(), np.float64).reshape(len(units), problem.size)
            interior = _get_interior_point(problem)
            result.loglik[units], likelihood = _digest_likelihood(problem, optimum, interior)
            result.checksums[units, :_SIMULATION_INDEX] = np.column_stack(
                [
                    _digest_declarations(problem, interior),
                    likelihood,
                    _digest_quantities(problem, np.stack([optimum, interior])),
                ]
            )
            for index in np.flatnonzero(is_sampled[units]).tolist():
                checksum = _digest_simulation(problem, index, interior[index])
                result.checksums[units[index], _SIMULATION_INDEX] = checksum
    return result


def _get_interior_point(problem: Problem) -> Array:
    """A change can vanish at the optimum, for example where a mixture weight is 0."""
    if not problem.size:
        return np.empty((len(problem), 0))
    position = ordinary_points(problem, problem.everyone, 1)[:, 0]
    return problem.box.values(position, problem.everyone)


def _digest_declarations(problem: Problem, interior: Array) -> Array:
    """`interior` stands for the model's first guess, from which it is derived."""
    model, fixed, box = problem.model, problem.candidate.spec.fixed, problem.box
    declared = (
        [(block.name, type(block.parameter).__name__) for block in problem.blocks],
        int(model.starts),
        bool(model.is_unimodal(fixed)),
        sorted(model.rugged(fixed)),
    )
    per_coefficient = np.stack([box.low, box.width, interior])
    return _compute_checksum(
        repr(declared), np.concatenate([per_coefficient, box.held[np.newaxis]])
    )


def _digest_likelihood(problem: Problem, optimum: Array, interior: Array) -> tuple[Array, Array]:
    """Return the log-likelihood at `optimum`, and a checksum of the predictions at both points."""
    logs = log_probabilities(problem, problem.everyone, optimum)
    loglik = np.where(problem.counts > 0, problem.counts * logs, 0).sum(axis=(0, 2))
    loglik[np.isnan(loglik)] = -np.inf
    if problem.is_simulated:  # The stored value comes from other random numbers than these.
        loglik[:] = np.nan
    at_optimum = np.exp(logs) if problem.is_choice else logs
    both = np.stack([at_optimum, predictions(problem, problem.everyone, interior)])
    return loglik, _sum_weighted("predictions", both.clip(-MAX_LOG_DENSITY, MAX_LOG_DENSITY))


def _digest_quantities(problem: Problem, points: Array) -> Array:
    total = np.zeros(len(problem))
    for values in points:
        for name, value in _iterate_quantities(problem, values):
            total += _compute_checksum(name, as_vector(value, name), problem.batch.n_rows)
    return total


def _iterate_quantities(problem: Problem, values: Array) -> Iterator[tuple[str, ArrayLike]]:
    model = problem.model
    p, x = problem.arguments(values, problem.everyone)
    yield from model.limiting(p, x).items()
    for name, denominator in model.denominators(p, x).items():
        yield f"denominator of {name}", denominator
    if type(model).quantities is Model.quantities:
        return
    for name, quantity in model.quantities(p, with_states(model, p, x)).items():
        if not isinstance(quantity, Quantity):
            yield name, quantity
            continue
        yield f"{name} by {sorted(quantity.by)}", quantity.value
        if quantity.denominator is not None:
            yield f"denominator of {name}", quantity.denominator
            yield f"denominator_se of {name}", quantity.denominator_se


def _digest_simulation(problem: Problem, unit_index: int, values: Array) -> float:
    """Cover the functions that only tests call. A fit does not fail because one of them raises."""
    total = 0.0
    for evaluate in (_evaluate_nesting_maps, _draw_observations):
        try:
            arrays = evaluate(problem, np.array([unit_index]), values[np.newaxis])
        except Exception as error:  # A plugin may raise anything.
            arrays = {type(error).__name__: np.ones(1)}
        total += sum(
            _compute_checksum(name, array.reshape(1, -1))[0] for name, array in arrays.items()
        )
    return total


class _PlaceholderParameters(dict[str, Array]):
    """Stands for a nested model's parameters, so that its plugin need not be loaded."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Array:
        return np.full((1, 1, 1), PLACEHOLDER_VALUE)


def _evaluate_nesting_maps(problem: Problem, units: Array, values: Array) -> Mapping[str, Array]:
    p, x = problem.arguments(values, units)
    parameters = Values(_PlaceholderParameters({name: p[name] for name in p}))
    arrays = {}
    for nested_model, embedding in problem.model.nests.items():
        arrays[nested_model] = np.ones(1)
        for name, value in embedding(parameters, x).items():
            array = as_vector(value, name)
            shape = (len(array), 1, 1, problem.batch.n_rows)
            arrays[f"{name} from {nested_model}"] = np.broadcast_to(array, shape)
    return arrays


def _draw_observations(problem: Problem, units: Array, values: Array) -> Mapping[str, Array]:
    if problem.is_choice and not isinstance(problem.model, Learner):
        return {}  # These draws depend only on the predictions.
    copy_count = -(-MIN_DRAW_COUNT // problem.batch.n_rows)
    batch = replicate(problem, units, values, np.zeros(1, np.int64), copy_count)
    x = Values(batch.arrays)
    drawn_columns = (*batch.task.observed, *(batch.task.consequences or ()))
    arrays = {name: x[name] for name in drawn_columns if name in x}
    if isinstance(batch.task, DensityTask):
        arrays["summary"] = as_rows(batch.task.summary(x), "the summary")
    return {**arrays, **batch.task.reassessed(x)}


def _compute_checksum(name: str, array: Array, row_count: int | None = None) -> Array:
    """The arcsinh makes the tolerance relative for large values, and absolute for small ones."""
    return _sum_weighted(name, np.arcsinh(array, dtype=np.float64), row_count)


def _sum_weighted(name: str, array: Array, row_count: int | None = None) -> Array:
    """Reduce (..., units, n) to (units,), with pseudo-random weights that depend on `name`.

    With `row_count`, the last axis counts as broadcast to that length.
    Independent errors of one size in all elements change the result by about that size.
    """
    if not np.isfinite(array).all():
        array = np.nan_to_num(array, nan=777.0, posinf=999.0, neginf=-999.0)
    *leading, unit_count, length = array.shape
    stack_size = math.prod(leading)
    shape = (stack_size, row_count or length)
    uniform = uniforms(np.array([zlib.crc32(name.encode())]), math.prod(shape)).reshape(shape) - 0.5
    weights = (uniform + np.copysign(0.5, uniform)) / math.sqrt(max(uniform.size, 1))
    if length == 1:
        weights = weights.sum(axis=1, keepdims=True)
    stacked = array.reshape(stack_size, unit_count, length)
    total: Array = np.einsum("sun,sn->u", stacked, weights)
    return total
