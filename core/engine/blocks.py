"""How one declared parameter is made from the numbers that are estimated.

A parameter has one *slot* per element. A slot's value in a row is a weighted sum of its
*coefficients*, one per level (two with a slope). `Block.assemble` turns slots into the parameter.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.design import Batch
from deciban.core.errors import ModelError
from deciban.core.parameters import Criteria, Edge, Parameter, Shares
from deciban.core.spec import Vary

FEW_TO_MULTIPLY = 8  # levels; with more, looking each row's up beats a matrix product


def as_rows(value: Any, what: str) -> Array:
    """A model's array with its three axes, after making sure that it has kept them."""
    array = np.asarray(value, np.float64)
    if array.size == 1 and array.ndim < 3:
        return array.reshape(1, 1, 1)
    if array.ndim < 3:
        raise ModelError(f"{what} lost an axis. Reduce over rows with axis=-1, keepdims=True")
    return array


def as_vector(value: Any, what: str) -> Array:
    """Like `as_rows`, with a first axis of elements. A list gives the elements."""
    if isinstance(value, list | tuple) or np.ndim(value) == 1:
        return np.stack(np.broadcast_arrays(*(as_rows(element, what) for element in value)))
    array = as_rows(value, what)
    return array if array.ndim > 3 else array[np.newaxis]


class Block:
    """Arrays named ``low``, ``high``, ``held`` and ``held_at`` are (units, slots, levels)."""

    def __init__(
        self,
        name: str,
        parameter: Parameter,
        vary: Vary,
        batch: Batch,
        limits: tuple[Any, Any],
        drop_unused: bool,
    ) -> None:
        self.name, self.parameter, self.vary = name, parameter, vary
        self.is_vector = parameter.size is not None or isinstance(parameter, Criteria)
        self.is_squared = parameter.even and not vary.covariate
        self.n_slots = self._length(batch)
        self._weigh(batch)
        shape = (len(batch), self.n_slots, self.n_levels)
        low, high = (as_rows(edge, f"the limit of {name}")[0] for edge in limits)
        self.low = np.broadcast_to(-self._reduce_limit(-low, parameter.low_edge), shape).copy()
        self.high = np.broadcast_to(self._reduce_limit(high, parameter.high_edge), shape).copy()
        # Data with no spread give an empty range, and any range serves as well there.
        self.high = np.where(self.high > self.low, self.high, self.low + 1)
        self.low_edges = [parameter.low_edge] * self.n_slots
        self.held: Array = np.zeros(shape, bool)
        self.held_at: Array = np.zeros(shape)
        if parameter.first is not None:
            first = np.s_[:, 0, :] if self.is_vector else np.s_[:, :, 0]
            self.held[first], self.held_at[first] = True, parameter.first
        self.is_chosen: Array = np.ones((1, 1, 1), bool)
        """(units, outcomes, levels): false for an outcome that costs this parameter no element."""
        if isinstance(parameter, Criteria | Shares):
            counts = batch.counts.transpose(1, 0, 2)
            if self.weights is None:
                chosen = counts.sum(axis=-1, keepdims=True)
            else:
                chosen = counts @ self.weights.transpose(0, 2, 1)
            self.is_chosen = chosen > 0 if drop_unused else np.ones(chosen.shape, bool)
            self._drop(self.is_chosen)

    def _reduce_limit(self, limit: Array, edge: Edge) -> Array:
        """The maximum of a (units, rows) limit: by level for a natural bound, else by unit."""
        is_by_level = edge is Edge.NATURAL and limit.shape[-1] > 1 and not self.vary.covariate
        if is_by_level and self.weights is not None:
            by_level: Array = np.where(self.weights > 0, limit[:, None], -np.inf).max(axis=-1)
            return by_level[:, None]
        by_unit: Array = limit.max(axis=-1)
        return by_unit[:, None, None]

    def _length(self, batch: Batch) -> int:
        size = self.parameter.size
        return len(batch.arrays[size]) if isinstance(size, str) else size or 1

    def _drop(self, used: Array) -> None:
        """Hold what only unused outcomes could determine. ``used`` is (units, outcomes, levels)."""

    def _weigh(self, batch: Batch) -> None:
        """Make ``weights``, (units, levels, rows), unless one value serves all rows.

        ``terms`` says the same without the zeros: each row's level, and its weight if not 1.
        """
        self.terms: list[tuple[Array, Array | None]] = [(np.zeros((len(batch), 1), np.intp), None)]
        self.weights: Array | None = None
        self.n_levels, self.level_rows = 1, np.zeros((len(batch), 1), np.intp)
        if not self.vary.columns:
            return
        codes = batch.levels(self.vary.factors)
        weights = (codes[:, None] == np.arange(codes.max() + 1)[:, None]).astype(np.float64)
        self.level_rows, self.terms = weights.argmax(axis=-1), [(codes, None)]
        if self.vary.covariate:
            # The coefficients are the values at the covariate's ends, so bounds hold in between.
            covariate = batch.arrays[self.vary.covariate][0]
            self.covariate_low = covariate.min(axis=-1, keepdims=True)
            span = np.ptp(covariate, axis=-1, keepdims=True)
            self.covariate_span = np.where(span > 0, span, 1)
            along = ((covariate - self.covariate_low) / self.covariate_span)[:, None]
            self.terms = [(codes, 1 - along[:, 0]), (codes + weights.shape[1], along[:, 0])]
            weights = np.concatenate([weights * (1 - along), weights * along], axis=1)
        self.n_levels = weights.shape[1]
        self.weights = weights if self.n_levels > 1 else None

    def spread(self, coefficients: Array, units: Array) -> Array:
        """From (P, members, slots, levels) to (slots, P, members, rows)."""
        if self.n_levels > FEW_TO_MULTIPLY:
            flat = coefficients.transpose(2, 0, 1, 3).reshape(self.n_slots, len(coefficients), -1)
            firsts = self.n_levels * np.arange(len(units))[:, np.newaxis]
            first, *others = (
                flat.take(firsts + level[units], axis=-1) * (1.0 if share is None else share[units])
                for level, share in self.terms
            )
            picked: Array = sum(others, first)
            return picked
        rows = coefficients if self.weights is None else coefficients @ self.weights[units]
        return rows.transpose(2, 0, 1, 3)

    def _spread_mask(self, mask: Array, units: Array, rows: bool) -> Array:
        chosen = mask[np.newaxis, units]
        return self.spread(chosen, units) > 0 if rows else chosen.transpose(2, 0, 1, 3)

    def assemble(self, slots: Array, units: Array, rows: bool = True) -> Array:
        """The parameter's elements from its slots. The last axis holds rows, or else levels."""
        return slots

    def chain(self, derivative: Array, slots: Array, units: Array) -> Array:
        """Derivatives by element, (elements, outcomes, 1, members, rows), as ones by slot."""
        return derivative

    def project(self, value: Any, count: Array) -> Array:
        """The coefficients, (units, slots, levels), that come closest to these values per row."""
        elements = as_vector(value, f"the value of {self.name}")[:, 0].transpose(1, 0, 2)
        if elements.shape[1] not in (1, self.n_slots):
            raise ModelError(f"{self.name} has {self.n_slots} elements, not {elements.shape[1]}")
        if elements.shape[-1] > 1:
            # Rows without trials may be all that a level has, in a fold or a resample.
            weight = count[:, None] + 1e-9
            rows = np.ones_like(weight) if self.weights is None else self.weights
            gram = (rows * weight) @ rows.transpose(0, 2, 1)
            finite = np.where(np.isfinite(elements), elements, 0)
            moments = (rows * weight) @ finite.transpose(0, 2, 1)
            ridge = 1e-300 * np.eye(self.n_levels)
            elements = np.linalg.solve(gram + ridge, moments).transpose(0, 2, 1)
        return self._disassemble(np.broadcast_to(elements, self.low.shape))

    def _disassemble(self, elements: Array) -> Array:
        return elements

    def middle(self) -> Array:
        """Coefficients to start from when the model offers no guess."""
        low, high = self.low, self.high
        middle: Array = np.sqrt(low * high) if self.parameter.logarithmic else (low + high) / 2
        return middle


def _running_sums(array: Array) -> Array:
    """As `np.cumsum`, which is several times slower along a short first axis."""
    sums = array.copy()
    for earlier, later in pairwise(sums):
        later += earlier
    return sums


class CriteriaBlock(Block):
    """The slots are the first criterion and the gaps, so that order is a matter of bounds."""

    def _length(self, batch: Batch) -> int:
        return len(batch.counts) - 1

    def _drop(self, used: Array) -> None:
        self.below_all = ~np.logical_or.accumulate(used, axis=1)[:, :-1]
        self.above_all = ~np.logical_or.accumulate(used[:, ::-1], axis=1)[:, -2::-1]
        self.any_infinite = bool(self.below_all.any() or self.above_all.any())
        self.held[:, 1:] = ~used[:, 1:-1] | self.below_all[:, :-1] | self.above_all[:, 1:]
        self.held[:, :1] = used.sum(axis=1, keepdims=True) < 2
        self.high[:, 1:] -= self.low[:, 1:]
        self.low[:, 1:] = 0
        self.low_edges[1:] = [Edge.NATURAL] * (self.n_slots - 1)

    def assemble(self, slots: Array, units: Array, rows: bool = True) -> Array:
        criteria = _running_sums(slots)
        if self.any_infinite:
            np.copyto(criteria, -np.inf, where=self._spread_mask(self.below_all, units, rows))
            np.copyto(criteria, np.inf, where=self._spread_mask(self.above_all, units, rows))
        return criteria

    def chain(self, derivative: Array, slots: Array, units: Array) -> Array:
        return _running_sums(derivative[::-1])[::-1]

    def _disassemble(self, elements: Array) -> Array:
        criteria = elements.copy()
        for index in range(self.n_slots - 2, -1, -1):
            np.copyto(criteria[:, index], criteria[:, index + 1], where=self.below_all[:, index])
        for index in range(1, self.n_slots):
            np.copyto(criteria[:, index], criteria[:, index - 1], where=self.held[:, index])
        return np.diff(criteria, axis=1, prepend=0)

    def middle(self) -> Array:
        span = self.high[:, :1] - self.low[:, :1]
        places = 0.25 + 0.5 * (np.arange(self.n_slots)[:, None] + 0.5) / max(self.n_slots, 1)
        return self._disassemble(self.low[:, :1] + span * places)


class SharesBlock(Block):
    """The slots are weights relative to that of the first outcome that was used."""

    def _drop(self, used: Array) -> None:
        self.reference = used & (np.cumsum(used, axis=1) == 1)
        self.held, self.held_at = ~used | self.reference, np.ones(used.shape)

    def assemble(self, slots: Array, units: Array, rows: bool = True) -> Array:
        weights = slots * self._spread_mask(self.is_chosen, units, rows)
        shares: Array = weights / weights.sum(axis=0)
        return shares

    def chain(self, derivative: Array, slots: Array, units: Array) -> Array:
        shares = self.assemble(slots, units)[:, np.newaxis]
        centred = derivative - (shares * derivative).sum(axis=0)
        by_slot: Array = centred * shares / slots[:, np.newaxis]
        return by_slot

    def _disassemble(self, elements: Array) -> Array:
        weights: Array = elements / (elements * self.reference).sum(axis=1, keepdims=True)
        return weights

    def middle(self) -> Array:
        return np.ones(self.low.shape)


def block_type(parameter: Parameter) -> type[Block]:
    if isinstance(parameter, Criteria):
        return CriteriaBlock
    return SharesBlock if isinstance(parameter, Shares) else Block
