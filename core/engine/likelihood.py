"""The log-likelihood of many solutions at once, with its gradient and curvature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.differences import (
    Changes,
    chunk_size,
    first_derivatives,
    predict_at,
    second_derivatives,
)
from deciban.core.engine.levels import is_sparse, sparse_sums
from deciban.core.engine.problem import Problem
from deciban.core.engine.steps import absolute
from deciban.core.model import LogChoiceModel

OUTLYING = 2.0  # in log density, below the unit's mean
TAIL_PROBABILITY = 1e-30  # below this, differences of probabilities misjudge the curvature
MAX_CURVATURE = 1e150  # so that products of two stay finite


class Slope(NamedTuple):
    """Derivatives are by position in the box."""

    loglik: Array
    gradient: Array
    information: Array


def predictions(problem: Problem, units: Array, values: Array) -> Array:
    """(outcomes, members, rows): probabilities or log densities at these coefficients."""
    return _predict_in_chunks(problem, units, values, log_scale=False)


def log_probabilities(problem: Problem, units: Array, values: Array) -> Array:
    """(outcomes, members, rows): the log-likelihood of one trial in each cell."""
    return _predict_in_chunks(problem, units, values, log_scale=True)


def _predict_in_chunks(problem: Problem, units: Array, values: Array, log_scale: bool) -> Array:
    def evaluate(units: Array, values: Array) -> tuple[Array]:
        predicted = predict_at(problem, units, problem.slots(values, units), 1, log_scale)
        return (predicted[:, 0].transpose(1, 0, 2),)

    return _in_chunks(problem, evaluate, units, values, 1)[0].transpose(1, 0, 2)


def loglik(problem: Problem, units: Array, z: Array) -> Array:
    def evaluate(units: Array, z: Array) -> tuple[Array]:
        slots = problem.slots(problem.box.values(z, units), units)
        predicted = predict_at(problem, units, slots, 1)[:, 0]
        counts = problem.counts.take(units, axis=1)
        total = _total(problem, predicted, counts)
        if len(far := _find_tail_members(problem, predicted, counts)):
            logs = log_probabilities(problem, units[far], problem.box.values(z[far], units[far]))
            total[far] = _sum_logs(logs, counts[:, far])
        return (total,)

    return _in_chunks(problem, evaluate, units, z, 1)[0]


def scoring(problem: Problem, units: Array, z: Array) -> Slope:
    """With the expected information for choices, and the scores' outer product for densities."""

    def evaluate(units: Array, z: Array) -> tuple[Array, ...]:
        values, rates = problem.box.values_and_rates(z, units)
        counts = problem.counts.take(units, axis=1)
        predicted, changes = first_derivatives(problem, units, problem.slots(values, units))
        if problem.is_choice:
            trials = counts.sum(axis=0)
            expected = trials * predicted
            # Expected information vanishes in a cell that the model nearly rules out but the data
            # fill, and explodes in an empty one beside a bound. Either would wreck the steps.
            root = np.sqrt(np.where(counts > 0, np.maximum(expected, counts / 10), expected + 0.01))
            weight, residual = np.where(counts > 0, root / predicted, trials / root), counts / root
        else:
            # A trial far out in a tail has a huge score, which overstates its curvature in
            # proportion to how far its log density lies below the others'.
            logs = np.where(counts > 0, predicted, 0)
            typical = np.vecdot(counts, logs) / counts.sum(axis=-1)
            excess = np.sqrt(np.maximum((typical[..., np.newaxis] - logs) / OUTLYING, 1))
            root = np.sqrt(counts)
            weight, residual = root / excess, root * excess
        gradient, information = _sums(problem, units, changes, weight, residual)
        total = _total(problem, predicted, counts)
        if len(far := _find_tail_members(problem, predicted, counts)):
            total[far], gradient[far], observed = _evaluate_on_log_scale(
                problem, units[far], values[far]
            )
            information[far] = absolute(np.nan_to_num(observed.clip(-MAX_CURVATURE, MAX_CURVATURE)))
        return total, gradient, information, rates

    return _by_position(*_in_chunks(problem, evaluate, units, z, problem.n_slots + 1))


def scores(problem: Problem, units: Array, z: Array) -> Array:
    """(members, coefficients, cells): each cell's score by position, times √count."""

    def evaluate(units: Array, z: Array) -> tuple[Array]:
        values, rates = problem.box.values_and_rates(z, units)
        counts = problem.counts.take(units, axis=1)
        predicted, changes = first_derivatives(problem, units, problem.slots(values, units))
        weight = np.where(counts > 0, np.sqrt(counts) / (predicted if problem.is_choice else 1), 0)
        jacobian = _jacobian(problem, units, changes, weight)
        if len(far := _find_tail_members(problem, predicted, counts)):
            slots, own = problem.slots(values[far], units[far]), counts[:, far]
            changes = second_derivatives(problem, units[far], slots, own, log_scale=True)[1]
            jacobian[far] = _jacobian(problem, units[far], changes, np.sqrt(own))
        return (np.where(rates[..., None] != 0, jacobian * rates[..., None], 0),)

    return _in_chunks(problem, evaluate, units, z, problem.n_slots + 1)[0]


def newton(problem: Problem, units: Array, z: Array) -> Slope:
    """With the observed information."""
    if problem.is_simulated:  # Second differences of draws are all noise.
        return scoring(problem, units, z)

    def evaluate(units: Array, z: Array) -> tuple[Array, ...]:
        values, rates = problem.box.values_and_rates(z, units)
        counts, slots = problem.counts.take(units, axis=1), problem.slots(values, units)
        predicted, changes, bend = second_derivatives(problem, units, slots, counts)
        root = np.sqrt(counts)
        gradient, products = _sums(problem, units, changes, root, root)
        information = products - _bend_by_coefficient(problem, units, bend)
        total = _total(problem, predicted, counts)
        if len(far := _find_tail_members(problem, predicted, counts)):
            total[far], gradient[far], information[far] = _evaluate_on_log_scale(
                problem, units[far], values[far]
            )
        return total, gradient, information, rates

    depth = _count_curvature_points(problem)
    return _by_position(*_in_chunks(problem, evaluate, units, z, depth))


def _find_tail_members(problem: Problem, predicted: Array, counts: Array) -> Array:
    """Indices of the members to evaluate again on the log scale, which is slower."""
    if not isinstance(problem.model, LogChoiceModel):
        return np.empty(0, np.intp)
    return np.flatnonzero(((predicted < TAIL_PROBABILITY) & (counts > 0)).any(axis=(0, 2)))


def _evaluate_on_log_scale(
    problem: Problem, units: Array, values: Array
) -> tuple[Array, Array, Array]:
    """The log-likelihood, gradient and observed information, by coefficient."""

    def evaluate(units: Array, values: Array) -> tuple[Array, ...]:
        counts, slots = problem.counts.take(units, axis=1), problem.slots(values, units)
        logs, changes, hessian = second_derivatives(problem, units, slots, counts, log_scale=True)
        root = np.sqrt(counts)
        gradient, _ = _sums(problem, units, changes, root, root)
        return _sum_logs(logs, counts), gradient, -_bend_by_coefficient(problem, units, hessian)

    total, gradient, information = _in_chunks(
        problem, evaluate, units, values, _count_curvature_points(problem)
    )
    return total, gradient, information


def _count_curvature_points(problem: Problem) -> int:
    return (problem.n_slots + 1) * (problem.n_slots + 2) // 2


def _sums(
    problem: Problem, units: Array, changes: Changes, weight: Array, residual: Array
) -> tuple[Array, Array]:
    if is_sparse(problem):
        return sparse_sums(problem, units, changes, weight, residual)
    jacobian = _jacobian(problem, units, changes, weight)
    return np.matvec(jacobian, _by_member(residual)), jacobian @ jacobian.transpose(0, 2, 1)


def _by_position(total: Array, gradient: Array, information: Array, rates: Array) -> Slope:
    # A held coefficient has rate 0, and its derivatives may be undefined.
    moving = rates != 0
    gradient = np.where(moving, gradient * rates, 0)
    information *= rates[:, :, None] * rates[:, None, :]
    if not np.isfinite(information).all():
        information = np.where(moving[:, :, None] & moving[:, None, :], information, 0)
        gradient[~np.isfinite(information).all(axis=(1, 2))] = np.nan
        information = np.nan_to_num(information, posinf=0, neginf=0)
    return Slope(total, gradient, information)


def _in_chunks(
    problem: Problem,
    evaluate: Callable[[Array, Array], tuple[Array, ...]],
    units: Array,
    points: Array,
    depth: int,
) -> tuple[Array, ...]:
    size = max(1, chunk_size(problem) // (depth * problem.counts[:, 0].size))
    if len(units) <= size:
        return evaluate(units, points)
    parts = [
        evaluate(units[i : i + size], points[i : i + size]) for i in range(0, len(units), size)
    ]
    return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _by_member(cells: Array) -> Array:
    """From (outcomes, members, rows) to (members, outcomes × rows)."""
    return cells.transpose(1, 0, 2).reshape(cells.shape[1], -1)


def _total(problem: Problem, predicted: Array, counts: Array) -> Array:
    total = _sum_logs(np.log(predicted) if problem.is_choice else predicted, counts)
    if problem.is_choice and not predicted.min() >= -1e-12:
        total[~(predicted >= -1e-12).all(axis=(0, 2))] = -np.inf
    return total


def _sum_logs(logs: Array, counts: Array) -> Array:
    total = _by_member(np.where(counts > 0, counts * logs, 0)).sum(axis=-1)
    return np.where(np.isfinite(total), total, -np.inf)


def _jacobian(problem: Problem, units: Array, changes: Changes, weight: Array) -> Array:
    """(members, coefficients, cells): each cell's weighted derivative by each coefficient."""
    n_outcomes, n_members, n_rows = weight.shape
    jacobian = np.empty((n_members, problem.size, n_outcomes, n_rows))
    for block, span, change in zip(problem.blocks, problem.spans, changes, strict=True):
        weighted = (change * weight).transpose(2, 0, 1, 3)
        if block.weights is not None:
            levels = block.weights[units][:, np.newaxis, :, np.newaxis]
            weighted = (weighted[:, :, np.newaxis] * levels).reshape(jacobian[:, span].shape)
        jacobian[:, span] = weighted
    if not np.isfinite(jacobian).all():
        np.copyto(jacobian, 0, where=weight.transpose(1, 0, 2)[:, np.newaxis] == 0)
    return jacobian.reshape(n_members, problem.size, -1)


def _bend_by_coefficient(problem: Problem, units: Array, bend: Array) -> Array:
    """Sum second derivatives by slot, (slots, slots, members, rows), into coefficients."""
    n_members, n_rows = bend.shape[2:]
    bend = bend.transpose(2, 0, 1, 3)
    if problem.size == problem.n_slots:
        plain: Array = np.ascontiguousarray(bend).sum(axis=-1)
        return plain
    ones = np.ones((n_members, 1, n_rows))
    weights = [ones if b.weights is None else b.weights[units] for b in problem.blocks]
    parts = list(zip(problem.slot_spans, problem.spans, weights, strict=True))
    summed = np.empty((n_members, problem.size, problem.size))
    for slots_a, span_a, weights_a in parts:
        for slots_b, span_b, weights_b in parts:
            left = bend[:, slots_a, slots_b, np.newaxis] * weights_a[:, np.newaxis, np.newaxis]
            both = left @ weights_b.transpose(0, 2, 1)[:, np.newaxis, np.newaxis]
            target = summed[:, span_a, span_b]
            target[:] = both.transpose(0, 1, 3, 2, 4).reshape(target.shape)
    return summed
