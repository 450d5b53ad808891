"""Turn trials into dense arrays: units of like size are stacked in batches, with a row per cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.pooling import MAX_OUTCOMES, cells_of
from deciban.core.outcome_scales import OutcomeScales
from deciban.core.rows import holds_labels, joined_labels, take
from deciban.core.task import ChoiceTask, Task
from deciban.core.trials import Trials

BATCH_CELLS = 2**19


@dataclass(frozen=True)
class Batch:
    task: Task
    units: Array
    """Indices into `Trials.units`. Replicates of a unit repeat its index."""
    arrays: Mapping[str, Array]
    """Columns of shape (1, units, rows), or with a vector's elements before that."""
    cells: pl.DataFrame
    cell_index: Array
    """(units, rows): the row of ``cells`` that each entry came from."""
    outcome_scales: OutcomeScales

    def __len__(self) -> int:
        return len(self.units)

    @property
    def n_rows(self) -> int:
        return int(self.cell_index.shape[1])

    @property
    def counts(self) -> Array:
        """(outcomes, units, rows). A density has one outcome."""
        return self.arrays["counts"][:, 0] if "counts" in self.arrays else self.arrays["count"]

    def take(self, index: Array) -> "Batch":
        arrays = {name: array.take(index, axis=-2) for name, array in self.arrays.items()}
        return replace(
            self, units=self.units[index], arrays=arrays, cell_index=self.cell_index[index]
        )

    def with_arrays(self, arrays: Mapping[str, Array]) -> "Batch":
        return replace(self, arrays={**self.arrays, **arrays})

    def levels(self, factors: Sequence[str]) -> Array:
        """(units, rows): each row's combination of the factors, numbered within its unit."""
        if not factors:
            return np.zeros(self.cell_index.shape, np.intp)
        codes = _dense_rank(self.arrays[factors[0]][0])
        for factor in factors[1:]:
            codes = _dense_rank(codes * self.n_rows + _dense_rank(self.arrays[factor][0]))
        return codes

    def labels(self, factors: Sequence[str], unit: Array, row: Array) -> pl.Series:
        """The names of the levels at these entries."""
        cell = self.cell_index[unit, row]
        return joined_labels([take(self.cells[factor], cell) for factor in factors])


def batches(trials: Trials, extra: Sequence[str] = (), pooled: bool = True) -> list[Batch]:
    """Unless ``pooled``, each trial has its own row, in the order in which they were run."""
    keys = tuple(dict.fromkeys([*trials.columns, *sorted(extra)]))
    if ("batches", keys, pooled) not in trials.cache:
        trials.cache["batches", keys, pooled] = list(_batches(trials, keys, pooled))
    return list(trials.cache["batches", keys, pooled])


def _batches(trials: Trials, keys: tuple[str, ...], pooled: bool) -> Iterator[Batch]:
    cells, columns = cells_of(trials, keys, pooled)
    text = {column.name for column in cells.get_columns() if holds_labels(column)}
    scales = trials.get_numeric_scales()
    unit = columns.pop("unit")
    n_outcomes = np.ones(len(trials.units), np.intp)
    if isinstance(trials.task, ChoiceTask):
        np.maximum.at(n_outcomes, unit, np.isfinite(columns["outcomes"]).sum(axis=0))
    lengths = np.bincount(unit, minlength=len(trials.units))
    starts = np.cumsum(lengths) - lengths
    shapes = _padded(lengths) * (MAX_OUTCOMES + 1) + n_outcomes
    for shape in np.unique(shapes):
        n_rows, size = divmod(int(shape), MAX_OUTCOMES + 1)
        alike = np.flatnonzero(shapes == shape)
        step = max(1, BATCH_CELLS // (n_rows * size))
        for units in np.split(alike, np.arange(step, len(alike), step)):
            place, length = np.arange(n_rows), lengths[units, None]
            index = starts[units, None] + np.minimum(place, length - 1)
            arrays = {}
            for name, values in columns.items():
                kept = values[:size] if name in ("counts", "outcomes") else values
                array = kept.take(index, axis=-1).astype(np.float64, copy=False)
                if name in ("count", "counts", "first"):
                    array = array * (place < length)
                elif name in text:
                    array = _dense_rank(array).astype(np.float64)
                arrays[name] = array[..., np.newaxis, :, :]
            yield Batch(trials.task, units, arrays, cells, index, scales)


def _padded(lengths: Array) -> Array:
    """At most a quarter more. It depends on the unit alone, so batch-mates cannot alter a sum."""
    grain = 2 ** np.where(lengths > 16, np.log2(lengths).astype(int) - 2, 0)
    padded: Array = -(-lengths // grain) * grain
    return padded


def _dense_rank(values: Array) -> Array:
    order = np.arange(len(values))[:, None], np.argsort(values, axis=-1)
    rising = values[order]
    steps = np.zeros(values.shape, np.intp)
    np.cumsum(rising[..., 1:] != rising[..., :-1], axis=-1, out=steps[..., 1:])
    ranks = np.empty_like(steps)
    ranks[order] = steps
    return ranks
