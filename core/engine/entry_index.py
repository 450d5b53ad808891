"""Which elements of a parameter are reported, and under which labels.

A vector with one element for each outcome, or for each boundary between two, is labelled by index
on the dataset's outcome scale, whichever outcomes the unit itself has.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.blocks import Block, CriteriaBlock, SharesBlock
from deciban.core.engine.design import Batch
from deciban.core.engine.pooling import MAX_OUTCOMES
from deciban.core.rows import take
from deciban.core.task import ChoiceTask

ONE_SIDED = "the data do not determine it: every response lies on one side of this boundary"
COINCIDENT = "equals the adjacent criterion, as the category between them was never chosen"
NEVER_CHOSEN = "this category was never chosen"


@dataclass(frozen=True)
class EntryIndex:
    """A parameter's rows in the estimates table. Every array has one element for each row."""

    unit: Array
    level: Array
    slot: Array
    """The slot that holds the value, or −1 where the value is ``fill_value``."""
    label: pl.Series | None = None
    """The element's label, for a vector."""
    fill_value: float = np.nan
    note: pl.Series | None = None

    def get_values(self, elements: Array) -> Array:
        """(P, rows), from elements of shape (P, units, levels, slots)."""
        padded = np.concatenate([elements, np.full((*elements.shape[:-1], 1), self.fill_value)], -1)
        values: Array = padded[:, self.unit, self.level, self.slot]
        return values


def build_entry_index(block: Block, batch: Batch) -> EntryIndex:
    task = batch.task
    is_criteria = isinstance(block, CriteriaBlock)
    if not isinstance(task, ChoiceTask) or not (is_criteria or block.parameter.size == "outcomes"):
        shape = (len(batch), block.n_levels, block.n_slots)
        unit, level, slot = (index.ravel() for index in np.indices(shape))
        return EntryIndex(unit, level, slot, pl.Series(slot + 1) if block.is_vector else None)
    positions, scale_size = _locate_outcomes(block, batch, task)
    # Outcomes that come from the design, such as a set of stimuli, may be absent by design.
    is_shared_scale = not task.outcome_sources and scale_size.max() <= MAX_OUTCOMES
    is_own = positions < scale_size[..., np.newaxis]
    is_chosen = is_own & block.is_chosen.transpose(0, 2, 1)
    if is_shared_scale:
        on_scale = np.arange(scale_size.max() - is_criteria) < scale_size[..., None] - is_criteria
        unit, level, first = np.nonzero(on_scale)
        last = first
        slot = (positions[unit, level] <= first[:, np.newaxis]).sum(axis=1) - 1
    else:
        unit, level, slot = np.nonzero(is_own[..., 1:] if is_criteria else is_own)
        first = positions[unit, level, slot]
        last = positions[unit, level, slot + 1] - 1 if is_criteria else first
    label = pl.Series(first + 1).cast(pl.String)
    if (last > first).any():
        spans = label + "-" + pl.Series(last + 1).cast(pl.String)
        label = spans.zip_with(pl.Series(last > first), label)

    # Each entry's offset from every outcome that its unit chose at its level; NaN for the others.
    offsets = np.where(is_chosen, positions, np.nan)[unit, level] - first[:, np.newaxis]
    is_first_chosen = (offsets == 0).any(axis=1)
    if is_criteria:
        is_finite = (offsets <= 0).any(axis=1) & (offsets > 0).any(axis=1)
        is_distinct = is_first_chosen & (offsets == (last + 1 - first)[:, np.newaxis]).any(axis=1)
        notes = pl.Series([ONE_SIDED, COINCIDENT, None])
        note = take(notes, np.where(is_finite, np.where(is_distinct, 2, 1), 0))
        return EntryIndex(unit, level, np.where(is_finite, slot, -1), label, note=note)
    fill_value = 0.0 if isinstance(block, SharesBlock) else np.nan
    note = take(pl.Series([NEVER_CHOSEN, None]), is_first_chosen)
    return EntryIndex(unit, level, np.where(is_first_chosen, slot, -1), label, fill_value, note)


def _locate_outcomes(block: Block, batch: Batch, task: ChoiceTask) -> tuple[Array, Array]:
    """Each outcome's index on its scale, (units, levels, outcomes), and the scale's size.

    Padding has that size as its index. A level that spans several scopes takes its longest one.
    """
    outcomes = batch.arrays["outcomes"][:, 0]
    unit = np.arange(len(batch))[:, np.newaxis]
    level_count = block.level_rows.shape[1]
    in_level = batch.levels(block.vary.factors)[:, np.newaxis] == np.arange(level_count)[:, None]
    row = (in_level * np.isfinite(outcomes).sum(axis=0)[:, np.newaxis]).argmax(axis=-1)
    row = row[:, np.arange(block.n_levels) % level_count]
    values = outcomes[:, unit, row].transpose(1, 2, 0)

    scope = [name for name in task.outcome_scope if name in batch.cells]
    scope_labels = np.full(row.shape, "")
    if scope and batch.outcome_scales:
        units = np.broadcast_to(unit, row.shape).ravel()
        scope_labels = batch.labels(scope, units, row.ravel()).to_numpy().reshape(row.shape)
    positions, scale_size = np.empty(values.shape, np.intp), np.empty(row.shape, np.intp)
    for label in np.unique(scope_labels):
        scale = batch.outcome_scales[label] if task.outcomes is None else np.array(task.outcomes)
        in_scope = scope_labels == label
        positions[in_scope], scale_size[in_scope] = scale.searchsorted(values[in_scope]), len(scale)
    return positions, scale_size
