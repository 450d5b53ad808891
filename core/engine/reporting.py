"""What is reported of a fit: each parameter by level, and the model's derived quantities."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deciban.core.arrays import Array
from deciban.core.engine.blocks import Block, as_rows
from deciban.core.engine.design import Batch
from deciban.core.engine.problem import Problem
from deciban.core.engine.scan import with_states
from deciban.core.errors import ModelError
from deciban.core.model import Model, Quantity
from deciban.core.results import Columns
from deciban.core.rows import joined_labels, take

QUANTITY_CELLS = 2**19  # cells × sets of coefficients, in one call of the model


@dataclass
class Reported:
    """Some entries of the estimates table: one parameter or quantity, for all units and levels."""

    name: str
    unit: Array
    level: pl.Series | None
    values: Array
    """(P, entries), for each of the P sets of coefficients."""
    coefficient: Array
    """The index of the coefficient that the entry equals, or −1."""
    source_index: Array
    """A quantity's row in the batch, or an element's index in its block; −1 for a constant."""
    derived: bool = False
    denominator: Array | None = None
    denominator_se: Array | float = 0.0
    why_missing: str = ""
    note: pl.Series | None = None
    """For each entry, a message to show where it has no other."""


def report(problem: Problem, values: Array) -> list[Reported]:
    """Everything that is reported, at coefficients of shape (P, units, size)."""
    parts = zip(problem.blocks, problem.spans, problem.split(values), strict=True)
    entries = [_report_block(problem, block, span, part) for block, span, part in parts]
    if type(problem.model).denominators is not Model.denominators:
        below = problem.model.denominators(*problem.arguments(values, problem.everyone))
        for block, entry in zip(problem.blocks, entries, strict=True):
            if block.name in below:
                entry.denominator = _largest_in_level(
                    problem, block, below[block.name], len(values)
                )
    return [*entries, *_report_quantities(problem, values)]


class Entries:
    """Reported entries, end to end."""

    def __init__(self, entries: list[Reported]) -> None:
        self.entries = entries
        self.source = np.repeat(np.arange(len(entries)), [len(entry.unit) for entry in entries])
        self.unit = np.concatenate([entry.unit for entry in entries])
        self.coefficient = np.concatenate([entry.coefficient for entry in entries])
        self.source_index = np.concatenate([entry.source_index for entry in entries])
        self.values = np.concatenate([entry.values for entry in entries], axis=1)

    def evaluate(
        self, problem: Problem, indices: Array, z: Array, columns: Array | None = None
    ) -> Array:
        """(P, len(indices)): the entry ``indices[i]`` at the positions ``z[:, columns[i]]``.

        By default each entry has its own column. Entries of one unit may share one.
        """
        columns = np.arange(len(indices)) if columns is None else columns
        sources, source_index = self.source[indices], self.source_index[indices]
        units = np.zeros(z.shape[1], np.intp)
        units[columns] = self.unit[indices]
        values, result = problem.box.values(z, units), np.empty((len(z), len(indices)))
        # `report` lists the blocks first, so a block's entries have its index as their source.
        is_derived = sources >= len(problem.blocks)
        for source in np.unique(sources[~is_derived]):
            members = np.flatnonzero(sources == source)
            part = problem.split(values[:, columns[members]])[source]
            elements = _assemble_elements(problem.blocks[source], part, units[columns[members]])
            elements = elements.reshape(len(z), len(members), -1)
            result[:, members] = elements[:, np.arange(len(members)), source_index[members]]
        used = np.flatnonzero(np.bincount(columns[is_derived]))
        chunk_length = max(1, QUANTITY_CELLS // (len(z) * problem.counts[:, 0].size))
        for start in range(0, len(used), chunk_length):
            chunk = used[start : start + chunk_length]
            quantities = _call_quantities(problem, values.take(chunk, axis=1), units[chunk])
            in_chunk = is_derived & (columns >= chunk[0]) & (columns <= chunk[-1])
            shape = (len(z), len(chunk), problem.batch.n_rows)
            for source in np.flatnonzero(np.bincount(sources[in_chunk])):
                members = np.flatnonzero(in_chunk & (sources == source))
                # A model that is called row by row returns nothing if every row raises.
                _, value = quantities.get(self.entries[source].name, (None, np.nan))
                rows = np.broadcast_to(value, shape)
                at = chunk.searchsorted(columns[members]), source_index[members]
                result[:, members] = rows[:, at[0], at[1]]
        return result

    def names(self) -> Columns:
        blank = pl.Series([None], dtype=pl.String)
        levels = [
            blank.new_from_index(0, len(entry.unit)) if entry.level is None else entry.level
            for entry in self.entries
        ]
        return {
            "parameter": take(pl.Series([entry.name for entry in self.entries]), self.source),
            "level": pl.concat(levels),
            "derived": np.array([entry.derived for entry in self.entries])[self.source],
        }


def _largest_in_level(problem: Problem, block: Block, given: ArrayLike, depth: int) -> Array:
    """(P, entries). One row with a sound denominator is enough to determine a shared ratio."""
    rows = np.broadcast_to(given, (depth, len(problem), problem.batch.n_rows))
    weights = 1 if block.weights is None else block.weights
    largest = (np.abs(rows[0])[:, None] * weights).argmax(axis=-1)
    index = problem.entry_indices[block.name]
    denominators: Array = rows[:, index.unit, largest[index.unit, index.level]]
    return denominators


def _assemble_elements(block: Block, part: Array, units: Array) -> Array:
    """(P, members, levels, slots). With a covariate, the levels are intercepts and then slopes."""
    elements = block.assemble(part.transpose(2, 0, 1, 3), units, rows=False)
    values = elements.transpose(1, 2, 3, 0).copy()
    if block.vary.covariate:
        intercepts, slopes = np.split(values, 2, axis=2)
        slopes[:] = (slopes - intercepts) / block.covariate_span[units, :, None]
        intercepts -= slopes * block.covariate_low[units, :, None]
    return values


def _report_block(problem: Problem, block: Block, span: slice, part: Array) -> Reported:
    values = _assemble_elements(block, part, problem.everyone)
    index = problem.entry_indices[block.name]
    unit, level, slot = index.unit, index.level, index.slot
    vary, n_levels = block.vary, block.level_rows.shape[1]
    labels = []
    if vary.factors:
        row = block.level_rows[unit, level % n_levels]
        labels.append(problem.batch.labels(vary.factors, unit, row))
    if vary.covariate:
        labels.append(take(pl.Series(["intercept", vary.covariate]), level // n_levels))
    if index.label is not None:
        labels.append(index.label)
    direct = (slot >= 0) & (type(block) is Block and not vary.covariate)
    coefficient = np.where(direct, span.start + slot * block.n_levels + level, -1)
    label = joined_labels(labels) if labels else None
    source_index = np.where(slot >= 0, level * values.shape[-1] + slot, -1)
    values = index.get_values(values)
    return Reported(block.name, unit, label, values, coefficient, source_index, note=index.note)


def _call_quantities(
    problem: Problem, values: Array, units: Array
) -> dict[str, tuple[Quantity, Array]]:
    """Each derived quantity, and its value as an array that broadcasts to (P, members, rows)."""
    p, x = problem.arguments(values, units)
    quantities = {}
    for name, given in problem.model.quantities(p, with_states(problem.model, p, x)).items():
        quantity = given if isinstance(given, Quantity) else Quantity(given)
        value = as_rows(quantity.value, f"the quantity '{name}'")
        if value.ndim > 3:
            raise ModelError(f"the quantity '{name}' is a vector. Give each element its own name")
        quantities[name] = quantity, value
    return quantities


def _report_quantities(problem: Problem, values: Array) -> Iterator[Reported]:
    batch, step = problem.batch, max(1, QUANTITY_CELLS // problem.counts.size)
    varied = tuple(dict.fromkeys(name for block in problem.blocks for name in block.vary.factors))
    grouping = cache(partial(_Grouping.of, batch))
    found: dict[str, dict[tuple[str, ...], list[_Picked]]] = {}
    reasons = {}
    for start in range(0, len(values), step):
        some = values[start : start + step]
        for name, (quantity, value) in _call_quantities(problem, some, problem.everyone).items():
            own = tuple(column for column in quantity.by if column in batch.cells)
            options = [(), *((c,) for c in (*own, *varied)), tuple(dict.fromkeys((*own, *varied)))]
            reasons[name] = quantity.why_missing
            for factors in dict.fromkeys(options):
                picked = grouping(factors).pick(quantity, value, len(some))
                found.setdefault(name, {}).setdefault(factors, []).append(picked)
                if step >= len(values) and picked.suffices.all():
                    break
    for name, by_factors in found.items():
        # A quantity is reported by the fewest columns that it differs by.
        waiting = np.ones(len(batch), bool)
        for factors, parts in by_factors.items():
            fits = waiting & np.all([part.suffices for part in parts], axis=0)
            waiting &= ~fits
            if fits.any():
                yield grouping(factors).entry(name, reasons[name], parts, fits)


class _Picked(NamedTuple):
    """A quantity in the first row of each level: (P, units, levels)."""

    suffices: Array
    """For each unit, whether the other rows agree."""
    values: Array
    denominator: Array | None
    denominator_se: Array


@dataclass(frozen=True)
class _Grouping:
    batch: Batch
    factors: tuple[str, ...]
    codes: Array
    first: Array
    """(units, levels): each level's first row."""

    @classmethod
    def of(cls, batch: Batch, factors: tuple[str, ...]) -> "_Grouping":
        codes = batch.levels(factors)
        if not factors:
            return cls(batch, factors, codes, codes[:, :1])
        first = np.full((len(batch), codes.max() + 1), batch.n_rows - 1)
        np.minimum.at(first, (np.arange(len(batch))[:, None], codes), np.arange(batch.n_rows))
        return cls(batch, factors, codes, first)

    def pick(self, quantity: Quantity, value: Array, depth: int) -> _Picked:
        units = np.arange(len(self.batch))[:, None]

        def at_first(array: ArrayLike) -> Array:
            return np.broadcast_to(array, (depth, *self.codes.shape))[:, units, self.first]

        values, suffices = at_first(value), np.ones(len(units), bool)
        if value.shape[-1] > 1:
            typical = values[:, units, self.codes] if self.factors else values
            if (value != typical).any():
                suffices &= np.isclose(value, typical, 1e-10, 1e-13, True).all(axis=(0, 2))
        below = None if quantity.denominator is None else at_first(quantity.denominator)
        return _Picked(suffices, values, below, at_first(quantity.denominator_se))

    def entry(self, name: str, why_missing: str, parts: list[_Picked], fits: Array) -> Reported:
        exists = np.arange(self.first.shape[1]) <= self.codes.max(axis=1, keepdims=True)
        unit, level = np.nonzero(fits[:, None] & exists)
        rows = self.first[unit, level]
        labels = self.batch.labels(self.factors, unit, rows) if self.factors else None
        values = np.concatenate([part.values for part in parts])[:, unit, level]
        entry = Reported(name, unit, labels, values, np.full(len(unit), -1), rows, derived=True)
        entry.why_missing = why_missing
        if below := [part.denominator for part in parts if part.denominator is not None]:
            entry.denominator = np.concatenate(below)[:, unit, level]
            entry.denominator_se = parts[0].denominator_se[0, unit, level]
        return entry
