"""A dataset once it has been checked against its task and split into units."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.dataset import Dataset
from deciban.core.errors import InputError
from deciban.core.outcome_scales import (
    OutcomeScales,
    find_incomplete_units,
    get_outcome_scales,
    hash_outcome_scales,
)
from deciban.core.rows import (
    as_labels,
    holds_labels,
    joined_labels,
    numbered,
    refuse_lists,
    take,
    without,
)
from deciban.core.spec import suggestion
from deciban.core.task import COMMON_ROLES, ChoiceTask, Task
from deciban.core.validation import checked_roles, refuse_empty

SINGLE_UNIT = "all"
BLOCK = 2**15


@dataclass(frozen=True)
class Trials:
    name: str
    task: Task
    table: pl.DataFrame
    """Rows in the source's order within each unit. ``unit`` is an index into ``units``."""
    units: pl.Series
    columns: tuple[str, ...]
    """The columns that every model gets."""
    by: tuple[str, ...]
    outcome_scales: OutcomeScales = field(default_factory=dict, repr=False, compare=False)
    """Those of the whole dataset, which `select` keeps."""
    cache: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "cache": {}}

    @cached_property
    def edges(self) -> Array:
        """Unit ``i`` has the rows from ``edges[i]`` up to ``edges[i + 1]``."""
        return _edges(self.table, len(self.units))

    @cached_property
    def names(self) -> list[str]:
        return self.units.to_list()

    @cached_property
    def n_obs(self) -> Array:
        return np.add.reduceat(self.table["count"].to_numpy(), self.edges[:-1]).astype(np.int64)

    def select(self, units: Collection[str]) -> "Trials":
        """Only the named units, in their present order."""
        keep = self.units.is_in(list(units)).to_numpy()
        if keep.all():
            return self
        lengths = np.diff(self.edges)[keep]
        starts = self.edges[:-1][keep] - (np.cumsum(lengths) - lengths)
        index = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
        table = self.table[starts[index] + np.arange(len(index))].with_columns(unit=index)
        return replace(self, table=table, units=self.units.filter(keep), cache={})

    def require(self, column: str, wanted_by: str) -> None:
        """Refuse a column that is absent or has gaps."""
        _require(self.table, self.name, column, wanted_by)

    def hashes(self, extra_columns: Sequence[str] = ()) -> list[str]:
        """For each unit, a digest of all that a model with these extra columns can see.

        The outcome scale is included for a unit that lacks part of it, whose labels depend on it.
        """
        order = [name for name in ("session", "trial") if name in self.table]
        names = tuple(sorted({*self.columns, *extra_columns, *order, "count"}))
        if ("hashes", names) not in self.cache:
            header = hashlib.sha256("\0".join([self.task.name, *names]).encode()).digest()
            arrays = [self._hashable(name) for name in names]
            digests = list(_digests(arrays, self.edges, header[:16]))
            salt = hash_outcome_scales(self.outcome_scales)
            for unit in self._incomplete_units:
                data = digests[unit].encode()
                digests[unit] = hashlib.blake2b(data, digest_size=16, salt=salt).hexdigest()
            self.cache["hashes", names] = digests
        return list(self.cache["hashes", names])

    @cached_property
    def _incomplete_units(self) -> list[int]:
        if not self.outcome_scales or not isinstance(self.task, ChoiceTask):
            return []
        return find_incomplete_units(self.table, self.task, self.outcome_scales)

    def get_numeric_scales(self) -> OutcomeScales:
        """`outcome_scales` as `numbers` codes them. Labels that these units lack are fractions."""
        if not self.outcome_scales or not holds_labels(self.table[self.task.observed[0]]):
            return self.outcome_scales
        present = np.sort(np.array(self._labels(self.task.observed[0])[0], object))
        return {
            scope: (present.searchsorted(scale) + present.searchsorted(scale, "right") - 1) / 2
            for scope, scale in self.outcome_scales.items()
        }

    def numbers(self, name: str) -> Array:
        """A column, with each label as its place in alphabetical order."""
        column = self.table[name]
        if holds_labels(column):
            labels, places = self._labels(name)
            ranks: Array = np.argsort(np.argsort(np.array(labels, object)))[places]
            return ranks
        return (column.cast(pl.Float64) if column.dtype == pl.Boolean else column).to_numpy()

    def _labels(self, name: str) -> tuple[list[str], Array]:
        if ("labels", name) not in self.cache:
            values, places = numbered(self.table[name])
            self.cache["labels", name] = [text or "" for text in values.cast(pl.String)], places
        labels, places = self.cache["labels", name]
        return labels, places

    def _hashable(self, name: str) -> Array:
        column = self.table[name]
        if column.dtype.is_numeric() or column.dtype == pl.Array:
            return np.ascontiguousarray(column.to_numpy(), dtype=np.float64).view(np.uint64)
        labels, places = self._labels(name)
        digests = b"".join(hashlib.sha256(label.encode()).digest()[:8] for label in labels)
        return np.frombuffer(digests, np.uint64).take(places)


def _edges(table: pl.DataFrame, n_units: int) -> Array:
    unit = table["unit"].to_numpy()
    return np.searchsorted(unit, np.arange(n_units + 1, dtype=unit.dtype))


def in_blocks(edges: Array) -> Iterator[tuple[slice, Array]]:
    """The rows of a few whole units at a time, which fit the cache, and their edges within it."""
    cuts = {*edges.searchsorted(np.arange(0, edges[-1], BLOCK)).tolist(), len(edges) - 1}
    for first, last in pairwise(sorted(cuts)):
        yield slice(edges[first], edges[last]), edges[first : last + 1] - edges[first]


def _digests(arrays: list[Array], edges: Array, salt: bytes) -> Iterator[str]:
    """Of each unit's rows."""
    for block, places in in_blocks(edges):
        rows = np.column_stack([array[block] for array in arrays])
        data = rows.data.cast("B")
        for start, stop in pairwise((places * rows.strides[0]).tolist()):
            yield hashlib.blake2b(data[start:stop], digest_size=16, salt=salt).hexdigest()


def _require(table: pl.DataFrame, dataset: str, column: str, wanted_by: str) -> None:
    if column not in table:
        known = [name for name in table.columns if not name.startswith("_") and name != "unit"]
        raise InputError(
            f"{dataset} has no column '{column}' for {wanted_by}. {suggestion(column, known)}"
        )
    refuse_lists(table[column])
    refuse_empty(table, column, wanted_by)


def prepare(dataset: Dataset, task: Task) -> Trials:
    """Check a dataset, name its units, and let the task put it in the form that models expect."""
    table = dataset.frame()
    if table.is_empty():
        raise InputError(f"{dataset.name} has no trials. Check the file and any --where filter")
    if "_file" not in table:
        table = table.with_columns(_file=pl.lit(dataset.name, pl.Enum([dataset.name])))
    if "_row" not in table:
        table = table.with_row_index("_row", offset=1)
    table = checked_roles(table, task)
    by = tuple(dataset.by) if dataset.by is not None else ("subject",) * ("subject" in table)
    units, index = _units(table, dataset.name, by)

    roles = [role for role in task.all_roles if role in table]
    extras = without(table, (*roles, "_file", "_row"))
    table = pl.DataFrame([*(table[name] for name in (*roles, "_file", "_row")), index])
    table = table.with_row_index("_source")
    table = task.prepare(table)
    # Rows without trials carry nothing, and must not make count rows differ from trial rows.
    if table["count"].min() == 0:
        table = table.filter(table["count"] > 0)
    if table.is_empty():
        raise InputError(f"{dataset.name} has no trials: every count is 0")
    unit = table["unit"].to_numpy()
    if (unit[1:] < unit[:-1]).any():
        table = table.sort("unit", maintain_order=True)
    present = np.diff(_edges(table, len(units))) > 0
    if not present.all():
        units = units.filter(present)
        table = table.with_columns(unit=pl.col("unit").rank("dense").cast(pl.UInt32) - 1)

    skipped = {*COMMON_ROLES, "unit"}
    columns = tuple(c for c in table.columns if c not in skipped and not c.startswith("_"))
    extras = [c.alias(f"file_{c.name}") if c.name in table else c for c in extras]
    source = table["_source"]
    if extras and not source.equals(pl.Series(np.arange(len(extras[0]), dtype=np.uint32))):
        extras = [column[source] for column in extras]
    table = pl.DataFrame([*without(table, ["_source"]), *extras])
    return Trials(dataset.name, task, table, units, columns, by, get_outcome_scales(table, task))


def _units(table: pl.DataFrame, dataset: str, by: tuple[str, ...]) -> tuple[pl.Series, pl.Series]:
    """The units' names, in order of appearance, and each row's index into them."""
    if not by:
        return pl.Series("unit", [SINGLE_UNIT]), pl.Series(
            "unit", np.zeros(table.height, np.uint32)
        )
    for column in by:
        _require(table, dataset, column, "--by")
    names, index = numbered(table[by[0]])
    for column in by[1:]:
        values, places = numbered(table[column])
        pairs, index = numbered(pl.Series(index.astype(np.int64) * len(values) + places))
        left, right = np.divmod(pairs.to_numpy(), len(values))
        names = joined_labels([take(names, left), take(values, right)])
    names = as_labels(names).alias("unit")
    if names.n_unique() < len(names):
        raise InputError(
            f"{dataset}: two units would both be named '{names.filter(names.is_duplicated())[0]}'. "
            "Remove the '/' from the values of the --by columns"
        )
    return names, pl.Series("unit", index)
