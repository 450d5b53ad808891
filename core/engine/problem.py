"""A model spec bound to a batch of units that share one layout of coefficients."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from deciban.core.arrays import Array, Values
from deciban.core.engine.blocks import as_rows, as_vector, block_type
from deciban.core.engine.box import Box
from deciban.core.engine.design import Batch, batches
from deciban.core.engine.entry_index import EntryIndex, build_entry_index
from deciban.core.engine.variants import Variant, get_variants, has_distinct_variant, select_variant
from deciban.core.engine.vetting import vetted
from deciban.core.errors import InputError, ModelError
from deciban.core.model import ChoiceModel, Model, Named
from deciban.core.parameters import Fixed
from deciban.core.simulator import SimulatorModel
from deciban.core.spec import Candidate, Fix, Tie, Vary
from deciban.core.task import ChoiceTask
from deciban.core.trials import Trials

MAX_COEFFICIENTS = 500
MAX_JACOBIAN = 2**28
FEW_LEVELS = 20


class Problem:
    """Methods take ``units``: for each member of a stack of solutions, its index in the batch."""

    def __init__(self, batch: Batch, candidate: Candidate, drop_unused: bool = True) -> None:
        self.candidate, self.model = candidate, candidate.model
        self.source, self.everyone = batch, np.arange(len(batch))
        extra = {}
        for name, value in self.model.precompute(Values(batch.arrays)).items():
            array = as_rows(value, f"the precomputed '{name}'")
            extra[name] = np.broadcast_to(array, (*array.shape[:-2], len(batch), array.shape[-1]))
        self.batch = batch.with_arrays(extra)
        self.x = Values(self.batch.arrays)
        self.counts = batch.counts
        self.is_choice = isinstance(batch.task, ChoiceTask)
        self.is_simulated = isinstance(self.model, SimulatorModel)
        self.has_derivatives = type(self.model).derivatives is not Model.derivatives
        limits = self.model.limits(self.x)
        self.blocks = []
        self.constants: dict[str, Array] = {}
        self.from_columns: dict[str, str] = {}
        self.ties: dict[str, str] = {}
        for name, (parameter, clause) in candidate.rules(batch.arrays).items():
            if isinstance(clause, Tie):
                self.ties[name] = clause.to
            elif isinstance(parameter, Fixed):
                if isinstance(parameter.value, str):
                    self.from_columns[name] = parameter.value
                else:
                    self.constants[name] = np.full((1, 1, 1), float(parameter.value))
            elif isinstance(clause, Fix):
                size = parameter.size
                length = len(self.x[size]) if isinstance(size, str) else size
                shape = (1, 1, 1) if length is None else (length, 1, 1, 1)
                self.constants[name] = np.full(shape, clause.value)
            else:
                edges = limits.get(name, (parameter.low, parameter.high))
                kind = block_type(parameter)
                self.blocks.append(kind(name, parameter, clause, self.batch, edges, drop_unused))
        self.spans = _spans(block.n_slots * block.n_levels for block in self.blocks)
        self.slot_spans = _spans(block.n_slots for block in self.blocks)
        self.n_slots = sum(block.n_slots for block in self.blocks)
        self.box = Box(self.blocks, len(batch))
        self.size = self.box.size
        if self.size > MAX_COEFFICIENTS or self.size * self.counts[:, 0].size > MAX_JACOBIAN:
            raise InputError(
                f"{candidate.name} has {self.size:,} parameters for {batch.n_rows:,} distinct "
                "rows, which is too large. Split the units with --by, or vary less"
            )
        self.variants: list[Variant] = []  # Vetting calls the model without them.
        self.model = vetted(self)
        if has_distinct_variant(self.model, self.x).any():
            self.variants = get_variants(self.model, self.x)

    def __len__(self) -> int:
        return len(self.batch)

    @cached_property
    def entry_indices(self) -> dict[str, EntryIndex]:
        """For each block, its rows in the estimates table."""
        return {block.name: build_entry_index(block, self.source) for block in self.blocks}

    def columns(self, units: Array) -> Values:
        if units[0] == units[-1] and (units == units[0]).all():
            # One unit's columns broadcast over all its members.
            return Values(self.batch.arrays, lambda array: array[..., units[0], np.newaxis, :])
        return Values(self.batch.arrays, lambda array: array.take(units, axis=-2))

    def split(self, values: Array) -> list[Array]:
        """From (..., coefficients) to (..., slots, levels) for each block."""
        return [
            values[..., span].reshape(*values.shape[:-1], block.n_slots, block.n_levels)
            for block, span in zip(self.blocks, self.spans, strict=True)
        ]

    def slots(self, values: Array, units: Array) -> list[Array]:
        """Each block's slots, from coefficients of shape (members, size) or (P, members, size)."""
        parts = self.split(values if values.ndim == 3 else values[np.newaxis])
        return [block.spread(part, units) for block, part in zip(self.blocks, parts, strict=True)]

    def parameters(self, slots: Sequence[Array], units: Array, x: Values) -> Values:
        p = {**self.constants, **{name: x[column] for name, column in self.from_columns.items()}}
        for block, block_slots in zip(self.blocks, slots, strict=True):
            elements = block.assemble(block_slots, units)
            p[block.name] = elements if block.is_vector else elements[0]
        return Values({**p, **{name: p[other] for name, other in self.ties.items()}})

    def arguments(self, values: Array, units: Array) -> tuple[Values, Values]:
        """The ``p`` and ``x`` that the model is called with."""
        return self.make_arguments(self.slots(values, units), units)

    def make_arguments(self, slots: Sequence[Array], units: Array) -> tuple[Values, Values]:
        """`arguments`, from each block's slots."""
        x = self.columns(units)
        p = self.parameters(slots, units, x)
        if self.variants:
            variants = [
                {name: column.take(units, axis=-2) for name, column in variant.items()}
                for variant in self.variants
            ]
            x = select_variant(self.model, p, x, variants, self.counts.take(units, axis=1))
        return p, x

    def coefficients(self, named: Named) -> Array:
        """(units, size), from parameters' values per row. Those left out are in mid-range."""
        count = self.x.count[0]
        parts = [
            block.project(named[block.name], count) if block.name in named else block.middle()
            for block in self.blocks
        ]
        return np.where(self.box.held, self.box.held_at, self.box.join(parts))


def _spans(lengths: Iterable[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]


@dataclass(frozen=True)
class Binding:
    groups: list[tuple[Problem, ...]]
    """For each batch, one problem per candidate."""
    declined: dict[int, str]
    """The reason, for each unit that some candidate does not apply to."""


def units_of(mask: ArrayLike, n_units: int, reason: str) -> Array:
    """The units in any of whose rows a model's mask holds."""
    hit = as_vector(mask, f"the mask for '{reason}'").any(axis=(0, 1, 3))
    return np.flatnonzero(np.broadcast_to(hit, n_units))


def check_spec(trials: Trials, candidate: Candidate) -> None:
    """Refuse a spec that does not suit this dataset, which must be whole."""
    check_spec_columns(trials, candidate)
    clauses = {name: clause for name, (_, clause) in candidate.rules(trials.columns).items()}
    resolved = {name: clauses[c.to] if isinstance(c, Tie) else c for name, c in clauses.items()}
    varied = {name: c.columns for name, c in resolved.items() if isinstance(c, Vary)}
    candidate.model.check_varied(varied, trials.table)


def check_spec_columns(trials: Trials, candidate: Candidate) -> None:
    """Refuse a spec whose columns are absent or unsuitable."""
    for name, clause in candidate.spec.clauses.items():
        if not isinstance(clause, Vary):
            continue
        for column in clause.columns:
            trials.require(column, candidate.name)
            if column in (*trials.task.observed, "count"):
                raise InputError(f"{candidate.name}: {column} is what the model predicts")
        if clause.covariate and not trials.table[clause.covariate].dtype.is_numeric():
            raise InputError(f"{candidate.name}: linear() needs numbers, not {clause.covariate}")
        if math.prod(trials.table[name].n_unique() for name in clause.factors) > FEW_LEVELS:
            distinct = trials.table.select("unit", *clause.factors).unique()
            levels = np.bincount(distinct["unit"].to_numpy())
            if ((levels > FEW_LEVELS) & (2 * levels > trials.n_obs)).any():
                raise InputError(
                    f"{candidate.name}: {'*'.join(clause.factors)} has nearly one level per trial. "
                    f"Write {name}~linear({clause.factors[0]}), or group its values"
                )


def bind(
    trials: Trials,
    *candidates: Candidate,
    pooled: bool = True,
    extra: Sequence[str] = (),
    drop_unused: bool = True,
) -> Binding:
    """Bind candidates to the same rows, so that their likelihoods can be compared row by row."""
    for candidate in candidates:
        model = candidate.model
        suits = isinstance(model, ChoiceModel) == isinstance(trials.task, ChoiceTask)
        if not suits and not isinstance(model, SimulatorModel):
            wanted = "a DensityModel" if isinstance(model, ChoiceModel) else "a ChoiceModel"
            raise ModelError(f"the {trials.task.name} task needs {wanted}, unlike {model.name}")
        if absent := [role for role in model.requires if role not in trials.columns]:
            reason = f"needs {' and '.join(absent)}, which the data do not have"
            return Binding([], dict.fromkeys(range(len(trials.units)), reason))
    declined: dict[int, str] = {}
    unordered: dict[int, str] = {}
    if any(name in trials.columns for name in trials.task.consequences or ()):
        pooled = False  # A cell that a consequence defines would condition on its own response.
    if any(candidate.model.needs_order for candidate in candidates):
        pooled = False
        counted = np.flatnonzero(trials.n_obs > np.diff(trials.edges)).tolist()
        unordered = dict.fromkeys(counted, "needs one row per trial, in order, not counts")
        # Small data are unpooled all the same, since the model may have a better reason.
        if len(unordered) == len(trials.units) and trials.n_obs.sum() > 50_000:
            return Binding([], unordered)
    columns = {*extra, *(name for candidate in candidates for name in candidate.spec.columns)}
    groups = []
    for batch in batches(trials, tuple(columns), pooled):
        for array in batch.arrays.values():
            array.flags.writeable = False  # All models share them.
        for candidate in candidates:
            for reason, mask in candidate.model.declines(Values(batch.arrays)).items():
                for unit in batch.units[units_of(mask, len(batch), reason)].tolist():
                    declined.setdefault(unit, reason)
        for alike in _same_layout(batch, candidates, unordered | declined):
            groups.append(tuple(Problem(alike, c, drop_unused) for c in candidates))
    return Binding(groups, unordered | declined)


def _same_layout(
    batch: Batch, candidates: Sequence[Candidate], declined: dict[int, str]
) -> Iterator[Batch]:
    clauses = (clause for c in candidates for _, clause in c.rules(batch.arrays).values())
    factor_sets = {c.factors for c in clauses if isinstance(c, Vary) and c.factors}
    kept = ~np.isin(batch.units, list(declined)) if declined else np.ones(len(batch), bool)
    layout = np.zeros(len(batch), np.intp)
    for factors in sorted(factor_sets):
        n_levels = batch.levels(factors).max(axis=-1)
        layout = np.unique(layout * batch.n_rows + n_levels, return_inverse=True)[1]
    for candidate in candidates:
        if type(candidate.model).variants is not Model.variants:
            # Units without variants skip their cost, and their extra starts.
            layout = 2 * layout + has_distinct_variant(candidate.model, Values(batch.arrays))
    for kind in np.unique(layout[kept]):
        members = np.flatnonzero(kept & (layout == kind))
        yield batch if len(members) == len(batch) else batch.take(members)
