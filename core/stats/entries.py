"""Connect the rows of an estimates table to a problem's coefficients and quantities."""

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.estimates import STEP
from deciban.core.engine.problem import Problem
from deciban.core.engine.reporting import Entries, report
from deciban.core.engine.search import space_filling

KEY = ("member", "parameter", "level", "derived")


def locate(problem: Problem, z: Array, wanted: pl.DataFrame) -> tuple[Array, Array]:
    """At positions (P, units, size): each wanted row's values, (P, rows), and its coefficient.

    ``wanted`` has the columns `KEY`, where ``member`` is a unit of the problem. A row that is not
    itself a coefficient has −1 for that.
    """
    box = problem.box
    # Levels that happen to have one value are reported as one, unless some point parts them.
    nudge = STEP * (1 + space_filling(np.zeros(1, np.int64), problem.size, 1))
    nudged = z[:1] + np.where(z[:1] + nudge > box.upper, -nudge, nudge)
    entries, indices = match_entries(problem, np.concatenate([z, nudged]), wanted)
    values, coefficient = entries.values[:-1, indices], entries.coefficient[indices]
    return np.where(indices < 0, np.nan, values), np.where(indices < 0, -1, coefficient)


def match_entries(problem: Problem, z: Array, rows: pl.DataFrame) -> tuple[Entries, Array]:
    """The entries at positions (P, units, size), and the index of each row's entry, or −1."""
    entries = Entries(report(problem, problem.box.values(z, problem.everyone)))
    keys = {"member": entries.unit.astype(np.int64), "index": np.arange(len(entries.unit))}
    available = pl.DataFrame(entries.names() | keys)
    matched = rows[list(KEY)].join(available, KEY, "left", nulls_equal=True, maintain_order="left")
    return entries, np.nan_to_num(matched["index"].to_numpy(), nan=-1).astype(np.intp)
