"""The coordinates in which the search runs: each coefficient's declared range becomes 0 to 1.

Positive coefficients are on a log scale. The others turn logarithmic far outside their range, which
straightens the ridges along which two parameters run off together. An even coefficient is squared
first: its own slope at 0 is 0 whether or not 0 is best, so a search that touched 0 could not leave.
"""

from collections.abc import Sequence

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.blocks import Block
from deciban.core.parameters import Edge, Integer

LINEAR_REACH = 1.5  # in ranges, from the middle of the range
FAR_RATE = 5.0
BESIDE_ZERO = 1e-5  # in ranges: where the slope of an even coefficient at 0 is taken
WIDEST = 1e13  # how many ranges, or what factor, a search limit may be exceeded by


class Box:
    """Per-unit arrays are (units, coefficients); the others are (coefficients,)."""

    def __init__(self, blocks: Sequence[Block], n_units: int) -> None:
        def join(arrays: list[Array]) -> Array:
            flat = [array.reshape(n_units, -1) for array in arrays]
            return np.concatenate([np.empty((n_units, 0), bool), *flat], axis=1)

        kinds = [(b.parameter, e) for b in blocks for e in b.low_edges for _ in range(b.n_levels)]
        self.size = len(kinds)
        self.logarithmic = np.array([kind.logarithmic for kind, _ in kinds], bool)
        self.integer = np.array([isinstance(kind, Integer) for kind, _ in kinds], bool)
        self.open_below = np.array([edge is Edge.SEARCH for _, edge in kinds], bool)
        self.open_above = np.array([kind.high_edge is Edge.SEARCH for kind, _ in kinds], bool)
        self.floor = np.array([edge is Edge.FLOOR for _, edge in kinds], bool)
        self.in_vector = np.array(
            [b.is_vector for b in blocks for _ in range(b.n_slots * b.n_levels)], bool
        )
        self.squared = np.array(
            [b.is_squared for b in blocks for _ in range(b.n_slots * b.n_levels)], bool
        )
        self.join = join
        self.low = low = join([b.low for b in blocks]).astype(np.float64)
        high = join([b.high for b in blocks]).astype(np.float64)
        self.held, self.held_at = join([b.held for b in blocks]), join([b.held_at for b in blocks])
        self._has_logs, self._has_integers = self.logarithmic.any(), self.integer.any()
        self._has_held, self._has_squares = self.held.any(), self.squared.any()
        self.width = np.where(self.logarithmic, np.log(high / low), high - low)

        # A range with one sign keeps it.
        one_signed = np.array([kind.low > 0 or kind.high < 0 for kind, _ in kinds], bool)
        reach = WIDEST * (high - low)
        lowest = np.where((one_signed | self.logarithmic) & (low > 0), low / WIDEST, low - reach)
        highest = np.where(one_signed & (high < 0), high / WIDEST, high + reach)
        everyone = np.arange(n_units)
        self.lower = np.where(self.open_below, self.position(lowest, everyone), 0.0)
        self.upper = np.where(self.open_above, self.position(highest, everyone), 1.0)
        self.lower[self.held] = self.upper[self.held] = 0

    def position(self, values: Array, units: Array) -> Array:
        low = self.low[units]
        z = np.where(self.logarithmic, np.log(values / low), values - low) / self.width[units]
        if self._has_squares:
            z = np.where(self.squared, z * np.abs(z), z)
        beyond = np.where(self.logarithmic, 0, np.maximum(np.abs(z - 0.5) - LINEAR_REACH, 0))
        far = 0.5 + np.sign(z - 0.5) * (LINEAR_REACH + np.log1p(FAR_RATE * beyond) / FAR_RATE)
        return np.where(beyond > 0, far, z)

    def inside(self, values: Array, units: Array) -> Array:
        """The nearest allowed position."""
        z = self.position(np.where(self.logarithmic, np.maximum(values, 0), values), units)
        allowed: Array = np.clip(np.nan_to_num(z, nan=0.5), self.lower[units], self.upper[units])
        return allowed

    def straight(self, z: Array, steps: Array, units: Array) -> Array:
        """Where steps end if straight in the coefficients, shrinking none by over 90%."""
        values, rates = self.values_and_rates(z, units)
        shrinkage = (-steps * self.width[units] * self.logarithmic).max(axis=-1, keepdims=True)
        ended = self.position(values + rates * steps * (0.9 / np.maximum(shrinkage, 0.9)), units)
        return np.where(self.held[units], z, ended)

    def values(self, z: Array, units: Array) -> Array:
        return self.values_and_rates(z, units)[0]

    def values_and_rates(self, z: Array, units: Array) -> tuple[Array, Array]:
        """The coefficients at these positions, and their derivatives by position."""
        low, width = self.low.take(units, axis=0), self.width.take(units, axis=0)
        along, rate = z, width
        off_centre = np.abs(z - 0.5)
        if np.count_nonzero(off_centre > LINEAR_REACH):
            beyond = np.maximum(off_centre - LINEAR_REACH, 0) * ~self.logarithmic
            growth = np.expm1(FAR_RATE * beyond)
            along, rate = z + np.sign(z) * (growth / FAR_RATE - beyond), width * (1 + growth)
        if self._has_squares:
            root = np.sqrt(np.maximum(along, 0))
            along = np.where(self.squared, root, along)
            rate = np.where(self.squared, rate / (2 * np.maximum(root, BESIDE_ZERO)), rate)
        distance = width * along
        values = low + distance
        if self._has_logs:
            np.copyto(values, low * np.exp(distance * self.logarithmic), where=self.logarithmic)
            rate = np.where(self.logarithmic, values * width, rate)
        if self._has_integers:
            # A whole number must survive the trip through its logarithm.
            whole = self.integer & (np.abs(values - np.rint(values)) < 1e-12 * values)
            values = np.where(whole, np.rint(values), values)
        if not self._has_held:
            return values, rate
        held = self.held.take(units, axis=0)
        return np.where(held, self.held_at[units], values), np.where(held, 0, rate)
