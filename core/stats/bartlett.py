"""Bartlett factors: the mean of the likelihood-ratio statistic for one entry, to order 1/n.

With few trials that mean exceeds 1, so that a χ² cut-off covers too seldom. Multinomial rows are a
curved exponential family, for which the mean needs only two derivatives of the log probabilities.
In coordinates of unit information, a model's statistic against the true point has the mean

    size + κᵢⱼₖκᵢⱼₖ/6 + κᵢᵢₖκⱼⱼₖ/4 − κᵢᵢⱼⱼ/4 + Hᵢⱼ·Hᵢⱼ/2 − Hᵢᵢ·Hⱼⱼ/4 − κ(i, i, Hⱼⱼ)/2,

summed over repeated indices. κ are cumulants of the scores, and H is the part of the second
derivatives that is uncorrelated with them. An entry's factor is the difference between that mean in
the model and in the submodel that holds the entry fixed.
"""

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.likelihood import log_probabilities
from deciban.core.engine.reporting import Entries
from deciban.core.stats.profiles import Profiler

MAX_FACTOR = 1.5  # beyond it, the terms of higher order are no smaller than this one
MAX_EVENTS = 40  # for each coefficient: with more, a limit would move by under 1% of its distance
# Limits on size² × cells, which sets the cost of one entry. A large model has many parameters, each
# with little bias, and few derived quantities, in which the biases of all of them add up.
MAX_PARAMETER_ELEMENTS, MAX_QUANTITY_ELEMENTS = 2**12, 2**16
CHUNK_ELEMENTS = 2**18
DIFFERENCE_STEP = 1e-4
MIN_INFORMATION = 1e-6


def compute_bartlett_factors(profiler: Profiler, entries: Entries, indices: Array) -> Array:
    """Each entry's factor, from 1 to `MAX_FACTOR`. It is 1 where the expansion does not apply."""
    problem, factors = profiler.side.problem, np.ones(len(indices))
    element_count = problem.size**2 * problem.counts[:, 0].size
    is_derived = entries.source[indices] >= len(problem.blocks)
    is_cheap = element_count <= np.where(is_derived, MAX_QUANTITY_ELEMENTS, MAX_PARAMETER_ELEMENTS)
    if not problem.is_choice or problem.model.needs_order or not is_cheap.any():
        return factors
    logs = log_probabilities(problem, problem.everyone, profiler.side.values)
    # An event is a response other than its row's likeliest.
    events = np.vecdot(problem.counts.sum(axis=0), 1 - np.exp(logs.max(axis=0)))
    applies = (events < MAX_EVENTS * problem.size) & ~profiler.rough
    selected = np.flatnonzero(applies[entries.unit[indices]] & is_cheap)
    chunk_length = CHUNK_ELEMENTS // element_count
    for first in range(0, len(selected), chunk_length):
        chunk = selected[first : first + chunk_length]
        factors[chunk] += _compute_entry_excess(profiler, entries, indices[chunk])
    return np.nan_to_num(factors, nan=1).clip(1, MAX_FACTOR)


def _compute_entry_excess(profiler: Profiler, entries: Entries, indices: Array) -> Array:
    problem, box = profiler.side.problem, profiler.side.problem.box
    units, columns = np.unique(entries.unit[indices], return_inverse=True)
    z, is_free = profiler.summit[units], ~box.held[units] & ~profiler.on_bound[units]
    steps = np.where(z + 2 * DIFFERENCE_STEP > box.upper[units], -1, 1) * DIFFERENCE_STEP
    points = z + _make_stencil(problem.size)[:, np.newaxis] * steps * is_free
    members = np.tile(units, len(points))
    logs = log_probabilities(problem, members, box.values(np.vstack(points), members))
    logs = logs.transpose(1, 2, 0).reshape(len(points), len(units), problem.batch.n_rows, -1)
    probabilities, trial_counts = np.exp(logs[0]), problem.counts.sum(axis=0)[units]

    # Derivatives are by multiples of the steps, which the change of coordinates below absorbs.
    scores, hessians = _differentiate(np.where(probabilities > 0, logs, 0), problem.size)
    scores -= np.vecdot(scores, probabilities[:, np.newaxis])[..., np.newaxis]
    hessians -= np.vecdot(hessians, probabilities[:, np.newaxis, np.newaxis])[..., np.newaxis]
    scores = scores.reshape(len(units), problem.size, -1)
    weights = (probabilities * trial_counts[..., np.newaxis]).reshape(len(units), 1, -1)
    eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(scores * weights @ scores.mT))
    is_informed = eigenvalues > MIN_INFORMATION * DIFFERENCE_STEP**2
    basis = vectors.mT * np.where(is_informed, eigenvalues**-0.5, 0)[..., np.newaxis]
    hessians = hessians.reshape(len(units), problem.size, problem.size, -1)
    scores, hessians = _change_basis(basis, scores, hessians)
    full_excess = _compute_model_excess(scores, hessians, probabilities, trial_counts)

    values = entries.evaluate(problem, indices, points, columns)[..., np.newaxis]
    gradient, curvature = _change_basis(basis[columns], *_differentiate(values, problem.size))
    direction = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
    # A path that holds the entry fixed bends along ``direction`` to offset the entry's curvature.
    offset = direction.mT @ scores[columns] / np.linalg.norm(gradient, axis=1, keepdims=True)
    hessians = hessians[columns] - curvature * offset[:, np.newaxis]
    projector = np.eye(problem.size) - direction * direction.mT
    submodel = _change_basis(projector, scores[columns], hessians)
    excess: Array = full_excess[columns]
    return excess - _compute_model_excess(*submodel, probabilities[columns], trial_counts[columns])


def _make_stencil(size: int) -> Array:
    """Multiples of the steps: none, one along each coefficient, and one along each pair."""
    first, second = np.triu_indices(size)
    identity = np.eye(size)
    return np.vstack([np.zeros(size), identity, identity[first] + identity[second]])


def _differentiate(values: Array, size: int) -> tuple[Array, Array]:
    """From (stencil, members, ...) to (members, size, ...) and (members, size, size, ...)."""
    first, second = np.triu_indices(size)
    singles, pairs = np.split(values[1:] - values[0], [size])
    hessians = np.empty((size, *singles.shape))
    hessians[first, second] = hessians[second, first] = pairs - singles[first] - singles[second]
    gradients = singles - np.einsum("ii...->i...", hessians) / 2
    return np.moveaxis(gradients, 1, 0), np.moveaxis(hessians, 2, 0)


def _change_basis(basis: Array, gradients: Array, hessians: Array) -> tuple[Array, Array]:
    """Derivatives along the rows of ``basis``. Their last axis holds cells."""
    flat = (basis[:, np.newaxis] @ hessians).reshape(*hessians.shape[:2], -1)
    return basis @ gradients, (basis @ flat).reshape(hessians.shape)


def _compute_model_excess(
    scores: Array, hessians: Array, probabilities: Array, trial_counts: Array
) -> Array:
    """The mean in the module's docstring, less ``size``. ``probabilities`` has outcomes last."""
    count, size, cell_count = scores.shape
    weights = (probabilities * trial_counts[..., np.newaxis]).reshape(count, cell_count)
    weighted_scores = (scores * weights[:, np.newaxis]).mT
    leverage = np.square(scores).sum(axis=1)
    products = (scores[:, :, np.newaxis] * scores[:, np.newaxis]).reshape(count, size**2, -1)
    third_cumulants = products @ weighted_scores
    contracted_third = np.matvec(weighted_scores.mT, leverage)

    by_row = scores.reshape(count, size, *probabilities.shape[1:]).transpose(0, 2, 1, 3)
    row_information = by_row * probabilities[:, :, np.newaxis] @ by_row.mT
    normal_part = np.einsum("mrii->mr", row_information) ** 2
    normal_part += 2 * np.einsum("mrij,mrij->mr", row_information, row_information)
    contracted_fourth = np.vecdot(weights, leverage**2) - np.vecdot(trial_counts, normal_part)

    flat = hessians.reshape(count, size**2, cell_count)
    residuals = flat - flat @ weighted_scores @ scores
    trace = residuals[:, :: size + 1].sum(axis=1)
    curvature_terms = np.einsum("mic,mic->mc", residuals, residuals) / 2
    curvature_terms -= trace**2 / 4 + leverage * trace / 2
    excess: Array = (
        np.einsum("mij,mij->m", third_cumulants, third_cumulants) / 6
        + np.vecdot(contracted_third, contracted_third) / 4
        - contracted_fourth / 4
        + np.vecdot(weights, curvature_terms)
    )
    return excess
