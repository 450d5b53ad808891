"""A model's predictions, and their derivatives by slot, in every cell.

Differences move one slot in all rows together, so they cost one evaluation per slot, however many
levels it varies over. They are differences of probabilities, not of their logarithms: the error
then has mean zero under the model, and does not displace the optimum.
"""

from functools import cache

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.box import BESIDE_ZERO
from deciban.core.engine.calling import predict, predict_logs, stack_outcomes
from deciban.core.engine.problem import Problem
from deciban.core.engine.scan import with_states
from deciban.core.errors import ModelError
from deciban.core.model import Learner
from deciban.core.parameters import Edge

CHUNK = 2**16  # array elements per model call: small enough to stay in the cache
LEARNER_CHUNK = 2**21  # a scan pays per call, not per element
HELD = 2**20  # predictions that are kept at once for second differences
GRADIENT_STEP = 1e-7
SIMULATED_STEP = 0.01
CURVATURE_STEP = 1e-5

# Freeing one large block makes glibc keep its heap, where it would otherwise hand each chunk's
# temporaries back to the system and fault them in again (see M_MMAP_THRESHOLD in mallopt(3)).
np.empty(30 << 20, np.uint8)

Changes = list[Array]
"""For each block, derivatives of shape (slots, outcomes, members, rows)."""


def chunk_size(problem: Problem) -> int:
    model = problem.model
    scans = isinstance(model, Learner) and type(model).states is Learner.states
    return LEARNER_CHUNK if scans else CHUNK


def _full(problem: Problem, result: Array, depth: int, n_members: int) -> Array:
    n_outcomes, _, n_rows = problem.counts.shape
    if result.ndim != 4 or len(result) != n_outcomes:
        raise ModelError(
            f"{problem.model.name} returned an array of shape {result.shape} for {n_outcomes} "
            "outcomes. Return one element-wise result for each of x.outcomes"
        )
    shape = (n_outcomes, depth, n_members, n_rows)
    return result if result.shape == shape else np.broadcast_to(result, shape)


def predict_at(
    problem: Problem, units: Array, slots: list[Array], depth: int, log_scale: bool = False
) -> Array:
    p, x = problem.make_arguments(slots, units)
    predicted = (predict_logs if log_scale else predict)(problem.model, p, x)
    return _full(problem, predicted, depth, len(units))


def _steps(problem: Problem, units: Array, slots: list[Array], size: float) -> list[Array]:
    """For each block, steps in the shape of its slots. They point away from a natural bound."""
    steps = []
    size = SIMULATED_STEP if problem.is_simulated else size
    for block, value in zip(problem.blocks, slots, strict=True):
        low, high = _like_slots(block.low, units), _like_slots(block.high, units)
        step = size * np.maximum(np.abs(value), 0 if block.parameter.logarithmic else high - low)
        if block.parameter.high_edge is Edge.NATURAL:
            step = np.where(value + 2 * step > high, -step, step)
        steps.append(step)
    return steps


def _like_slots(edge: Array, units: Array) -> Array:
    return edge[units, :, 0].T[:, np.newaxis, :, np.newaxis]


def _off_zero(problem: Problem, units: Array, slots: list[Array]) -> list[Array]:
    """The slots, with even ones where the box takes their slope."""
    return [
        np.maximum(value, BESIDE_ZERO * _like_slots(b.high, units)) if b.is_squared else value
        for b, value in zip(problem.blocks, slots, strict=True)
    ]


def _predict_moved(
    problem: Problem,
    units: Array,
    slots: list[Array],
    steps: list[Array],
    moves: Array,
    log_scale: bool = False,
) -> Array:
    """Predictions after each move, which gives a number of steps for every slot."""
    per_call = max(1, 4 * chunk_size(problem) // (len(units) * problem.counts[:, 0].size))
    parts = []
    for start in range(0, len(moves), per_call):
        some = moves[start : start + per_call]
        moved = _moved(problem, slots, steps, some)
        parts.append(predict_at(problem, units, moved, len(some), log_scale))
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def first_derivatives(problem: Problem, units: Array, slots: list[Array]) -> tuple[Array, Changes]:
    """Predictions, and their derivatives."""
    slots = _off_zero(problem, units, slots)
    exact = _exact_derivatives(problem, units, slots)
    if exact is not None:
        return exact[0][:, 0], [change[:, :, 0] for change in exact[1]]
    steps = _steps(problem, units, slots, GRADIENT_STEP)
    runs = steps.copy()
    for i, (block, value) in enumerate(zip(problem.blocks, slots, strict=True)):
        if block.is_squared:  # The step is taken in the square, where it does not vanish near 0.
            rise = steps[i] * np.maximum(2 * value, _like_slots(block.high, units))
            steps[i], runs[i] = np.sqrt(value**2 + rise) - value, rise / (2 * value)
    moves = np.eye(problem.n_slots + 1)[:, 1:]
    moved = _predict_moved(problem, units, slots, steps, moves)
    change = (moved[:, 1:] - moved[:, :1]).transpose(1, 0, 2, 3)
    if not problem.is_choice:
        change = np.expm1(change)
    spans = problem.slot_spans
    return moved[:, 0], [change[span] / run for span, run in zip(spans, runs, strict=True)]


def _exact_derivatives(
    problem: Problem, units: Array, slots: list[Array]
) -> tuple[Array, list[Array]] | None:
    if not problem.has_derivatives:
        return None
    p, x = problem.make_arguments(slots, units)
    supplied = problem.model.derivatives(p, with_states(problem.model, p, x))
    if supplied is None:
        return None
    changes = []
    for block, block_slots in zip(problem.blocks, slots, strict=True):
        names = [block.name, *(name for name, other in problem.ties.items() if other == block.name)]
        parts = [supplied[1][name] for name in names]
        if block.is_vector:
            first, *others = map(np.asarray, parts)
            by_element = sum(others, first)
            by_element = by_element if problem.is_choice else by_element[:, np.newaxis]
        else:
            first, *others = map(stack_outcomes, parts)
            by_element = sum(others, first)[np.newaxis]
        changes.append(block.chain(by_element, block_slots, units))
    return _full(problem, stack_outcomes(supplied[0]), slots[0].shape[1], len(units)), changes


@cache
def _pairs(n: int) -> tuple[Array, Array, Array, Array]:
    """The moves for second differences, each pair's two slots, and the pairs as a matrix.

    The moves are none, one step in each slot, two steps in each, and then the mixed pairs.
    """
    first, second = (np.concatenate([np.arange(n), mixed]) for mixed in np.triu_indices(n, 1))
    single = np.eye(n)
    pair = np.zeros((n, n), np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    moves = np.concatenate([np.zeros((1, n)), single, single[first] + single[second]])
    return moves, first, second, pair


def second_derivatives(
    problem: Problem, units: Array, slots: list[Array], counts: Array, log_scale: bool = False
) -> tuple[Array, Changes, Array]:
    """Predictions P, the scores P′/P, and Σ count·P″/P as (slots, slots, members, rows).

    Where no parameter has levels, the last may come already summed over rows.
    With ``log_scale``, the three are ln P, (ln P)′ and Σ count·(ln P)″.
    """
    slots = _off_zero(problem, units, slots)
    has_vectors = any(block.is_vector for block in problem.blocks)
    if problem.has_derivatives and not has_vectors and not log_scale:
        result = _from_exact_derivatives(problem, units, slots, counts)
        if result is not None:
            return result
    n = problem.n_slots
    moves, first, second, pair = _pairs(n)
    steps = _steps(problem, units, slots, CURVATURE_STEP)
    at_once = max(2 * n + 1, HELD // counts.size)
    moved = _predict_moved(problem, units, slots, steps, moves[:at_once], log_scale)
    base = moved[:, :1]

    def change_to(moved: Array) -> tuple[Array, Array]:
        if log_scale:
            relative = moved - base
        else:
            relative = moved / base - 1 if problem.is_choice else np.expm1(moved - base)
        np.copyto(relative, 0, where=counts[:, np.newaxis] == 0)
        return relative, (relative * counts[:, np.newaxis]).sum(axis=0)

    relative, summed = change_to(moved[:, 1:])
    once, twice = relative[:, :n], relative[:, n : 2 * n]
    score = (2 * once - twice / 2).transpose(1, 0, 2, 3)
    changes = [score[span] / step for span, step in zip(problem.slot_spans, steps, strict=True)]
    step = _by_slot(steps, counts)

    def bend(both: Array, start: int) -> Array:
        a, b = (slot[start : start + len(both)] for slot in (first, second))
        rows: Array = (both - summed[a] - summed[b]) / (step[a] * step[b])
        return np.ascontiguousarray(rows).sum(-1, keepdims=True) if problem.size == n else rows

    bends = [bend(summed[n:], 0)]
    for start in range(at_once, len(moves), at_once):
        moved = _predict_moved(
            problem, units, slots, steps, moves[start : start + at_once], log_scale
        )
        bends.append(bend(change_to(moved)[1], start - n - 1))
    return base[:, 0], changes, np.concatenate(bends)[pair]


def _from_exact_derivatives(
    problem: Problem, units: Array, slots: list[Array], counts: Array
) -> tuple[Array, Changes, Array] | None:
    steps = _steps(problem, units, slots, GRADIENT_STEP)
    moved = _moved(problem, slots, steps, np.eye(problem.n_slots + 1)[:, 1:])
    exact = _exact_derivatives(problem, units, moved)
    if exact is None:
        return None
    predicted, base = exact[0], exact[0][:, :1]
    scale = 1 / base if problem.is_choice else np.exp(predicted - base)
    relative = np.concatenate(
        [np.broadcast_to(change * scale, (1, *predicted.shape)) for change in exact[1]]
    )
    np.copyto(relative, 0, where=counts[:, np.newaxis] == 0)
    summed = (relative * counts[:, np.newaxis]).sum(axis=1)
    bend = (summed[:, 1:] - summed[:, :1]) / _by_slot(steps, counts)
    changes = [relative[span, :, 0] for span in problem.slot_spans]
    return base[:, 0], changes, (bend + bend.transpose(1, 0, 2, 3)) / 2


def _by_slot(steps: list[Array], counts: Array) -> Array:
    """(slots, members, rows)."""
    return np.concatenate([np.broadcast_to(h[:, 0], (len(h), *counts.shape[1:])) for h in steps])


def _moved(problem: Problem, slots: list[Array], steps: list[Array], moves: Array) -> list[Array]:
    multiples = moves.T[:, :, np.newaxis, np.newaxis]
    spans = problem.slot_spans
    return [v + h * multiples[span] for v, h, span in zip(slots, steps, spans, strict=True)]
