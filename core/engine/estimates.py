"""The estimates table, with standard errors from the observed information."""

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.engine.blocks import CriteriaBlock
from deciban.core.engine.diagnosis import WEAK, Diagnosis
from deciban.core.engine.problem import Problem
from deciban.core.engine.reporting import Entries, Reported, report
from deciban.core.engine.steps import covariance
from deciban.core.results import Columns
from deciban.core.rows import take

Z_95 = 1.959963984540054
STEP = 1e-6
# Where else an entry is evaluated if it is not monotone, or is undefined at a Wald limit.
SEGMENT_FRACTIONS = np.array([[-0.85], [-0.5], [0.5], [0.85]])
UNDETERMINED = "the data do not determine it"
UNBOUNDED = "the likelihood keeps rising towards this value"
WEAK_DENOMINATOR = "its denominator is compatible with zero"


def estimates(problem: Problem, z: Array, diagnosis: Diagnosis) -> Columns:
    """The table with Wald intervals, if it has any rows. ``unit`` indexes the batch."""
    box = problem.box
    moved, step = make_difference_points(z, box.upper)
    entries = report(problem, box.values(moved, problem.everyone))
    if not entries:
        return {}
    delta = _DeltaMethod(diagnosis, box.held, step)
    table = _Table(entries)
    table.se, undetermined, covariances = delta.errors(table.values, table.unit)
    table.lower, table.upper = table.value - Z_95 * table.se, table.value + Z_95 * table.se

    direct = np.flatnonzero(table.coefficient >= 0)
    at = table.unit[direct], table.coefficient[direct]
    radius = Z_95 * np.sqrt(delta.spread.diagonal(axis1=1, axis2=2))
    table.lower[direct], table.upper[direct] = (edge[at] for edge in _wald(problem, z, radius))
    table.se[direct[box.integer[at[1]]]] = np.nan
    undetermined[direct] = diagnosis.undetermined[at]
    table.at_bound[direct] = diagnosis.on_bound[at] & ~diagnosis.undetermined[at]
    table.replace(undetermined, np.nan, UNDETERMINED)
    way = diagnosis.runaway[at]
    limit = np.where(way > 0, np.inf, np.where(box.logarithmic[at[1]], 0, -np.inf))
    table.replace(direct[way != 0], limit[way != 0], UNBOUNDED)
    for index, entry in enumerate(entries):
        if entry.denominator is not None:
            doubt = np.hypot(delta.errors(entry.denominator, entry.unit)[0], entry.denominator_se)
            weak = np.abs(entry.denominator[0]) <= Z_95 * doubt
            withheld = np.flatnonzero(table.source == index)[weak]
            table.replace(withheld, np.nan, WEAK_DENOMINATOR)
            table.at_bound[withheld] = False

    # Criteria are sums of coefficients, with no range to leave.
    is_criterion = np.isin(
        table.source, [i for i, b in enumerate(problem.blocks) if isinstance(b, CriteriaBlock)]
    )
    mapped = np.flatnonzero((table.coefficient < 0) & ~is_criterion & table.has_error)
    offsets = Z_95 * covariances[mapped] / table.se[mapped, None]
    table.lower[mapped], table.upper[mapped] = map_wald_limits(problem, table, mapped, z, offsets)
    return table.columns()


def make_difference_points(z: Array, upper: Array) -> tuple[Array, Array]:
    """``z`` and one step along each coefficient, (size + 1, members, size), and those steps."""
    step = np.where(z + STEP > upper, -STEP, STEP)
    return z + np.eye(z.shape[-1] + 1)[:, None, 1:] * step, step


def map_wald_limits(
    problem: Problem, entries: Entries, indices: Array, z: Array, offsets: Array
) -> Array:
    """(2, len(indices)): the range of each entry on the segment ``z`` ± ``offsets``.

    An entry's offset leads to the point of the Wald ellipsoid that maximises its linearisation.
    Both limits are values that the entry takes within the box, so they cannot leave its range.
    """

    def evaluate(members: Array | slice, fractions: Array) -> Array:
        units = entries.unit[indices[members]]
        points = z[units] + fractions[..., None] * offsets[members]
        points = points.clip(problem.box.lower[units], problem.box.upper[units])
        return entries.evaluate(problem, indices[members], points)

    estimate = entries.values[0, indices]
    limits = evaluate(slice(None), np.array([[-1], [1]]))
    # The vertex of the parabola through the three values shows where an entry is not monotone.
    vertex = (limits[0] - limits[1]) / (2 * (limits[0] + limits[1] - 2 * estimate))
    curved = np.flatnonzero(~(np.abs(vertex) > 1))
    if len(curved):
        fractions = [SEGMENT_FRACTIONS.repeat(len(curved), axis=1), np.nan_to_num(vertex[curved])]
        values = np.vstack([limits[:, curved], evaluate(curved, np.vstack(fractions))])
        limits[:, curved] = np.fmin.reduce(values), np.fmax.reduce(values)
    return np.stack([np.fmin(limits[0], estimate), np.fmax(limits[1], estimate)])


class _Table(Entries):
    se: Array
    lower: Array
    upper: Array

    def __init__(self, entries: list[Reported]) -> None:
        super().__init__(entries)
        self.value, self.at_bound = self.values[0].copy(), np.zeros(len(self.unit), bool)
        self.messages = [None, *(entry.why_missing or UNDETERMINED for entry in entries)]
        blank = pl.Series([None], dtype=pl.String)
        self.notes = pl.concat(
            blank.new_from_index(0, len(entry.unit)) if entry.note is None else entry.note
            for entry in entries
        )
        unexplained = np.isnan(self.value) & self.notes.is_null().to_numpy()
        self.message = np.where(unexplained, 1 + self.source, 0)

    def replace(self, rows: Array, value: Array | float, reason: str) -> None:
        self.value[rows], self.message[rows] = value, len(self.messages)
        self.messages.append(reason)

    @property
    def has_error(self) -> Array:
        mask: Array = (self.message == 0) & ~self.at_bound & (self.se > 0) & np.isfinite(self.value)
        return mask

    def columns(self) -> Columns:
        no_error = ~self.has_error
        self.se[no_error] = self.lower[no_error] = self.upper[no_error] = np.nan
        messages = take(pl.Series(self.messages, dtype=pl.String), self.message)
        return {
            "unit": self.unit,
            **self.names(),
            "value": self.value,
            "se": self.se,
            "lower": self.lower,
            "upper": self.upper,
            "at_bound": self.at_bound,
            "interval": take(pl.Series(["wald", None]), no_error),
            "message": messages.zip_with(messages.is_not_null(), self.notes),
        }


class _DeltaMethod:
    def __init__(self, diagnosis: Diagnosis, held: Array, step: Array) -> None:
        self.spread, self.null_space = _spread(diagnosis, held)
        self.step = step

    def errors(self, values: Array, unit: Array) -> tuple[Array, Array, Array]:
        """Standard errors, which entries are undetermined, and covariances with the coefficients.

        ``values`` holds the entries at the optimum, then after a step in each coefficient.
        """
        gradient = np.nan_to_num((values[1:] - values[0]).T / self.step[unit])
        covariances = multiply_by_unit(self.spread, unit, gradient)
        se = np.sqrt(np.vecdot(gradient, covariances))
        drifts = np.zeros(len(unit), bool)
        shaky = np.flatnonzero(np.take(self.null_space.any(axis=(1, 2)), unit))
        null_part = multiply_by_unit(self.null_space, unit[shaky], gradient[shaky])
        drift = np.linalg.norm(null_part, axis=1)
        drifts[shaky] = drift > 1e-2 * np.linalg.norm(gradient[shaky], axis=1)
        # What has all but reached its limit, such as an area of 1, has a value but no error.
        se[drifts] = np.nan
        drifts[shaky] &= drift > 1e-3 * np.abs(values[0, shaky])
        return se, drifts, covariances


def multiply_by_unit(matrices: Array, unit: Array, vectors: Array) -> Array:
    """Each vector times its unit's matrix, without a copy of the matrix for every one at once."""
    result, size = np.empty(vectors.shape), max(1, 2**18 // max(matrices[0].size, 1))
    for start in range(0, len(unit), size):
        part = slice(start, start + size)
        result[part] = np.matvec(matrices[unit[part]], vectors[part])
    return result


def _wald(problem: Problem, z: Array, radius: Array) -> tuple[Array, Array]:
    """Symmetric on the scale of the search, and cut at natural bounds."""
    box = problem.box
    values, rates = box.values_and_rates(z, problem.everyone)
    least, most = (box.values(edge, problem.everyone) for edge in (box.lower, box.upper))
    factor = np.exp(radius * box.width)
    below = np.where(box.logarithmic, values / factor, values - radius * rates)
    above = np.where(box.logarithmic, values * factor, values + radius * rates)
    return np.maximum(below, least), np.minimum(above, most)


def _spread(diagnosis: Diagnosis, held: Array) -> tuple[Array, Array]:
    """The covariance of what is determined, and a basis (as rows) of what is not."""
    flat = diagnosis.undetermined | (diagnosis.runaway != 0)
    free = ~held & (~diagnosis.on_bound | flat)
    spread = covariance(diagnosis.information, free, ridge=1e-12)
    null_space = np.zeros(spread.shape)
    singular = np.flatnonzero(flat.any(axis=1))
    if len(singular):
        both = free[singular, :, None] & free[singular, None, :]
        largest = np.abs(diagnosis.information[singular]).max(axis=(1, 2), keepdims=True) + WEAK
        fixed = largest * (np.eye(held.shape[1]) * ~free[singular, None])
        roots, vectors = np.linalg.eigh(diagnosis.information[singular] * both + fixed)
        nullity = (~held[singular]).sum(axis=1) - diagnosis.rank[singular]
        null = np.abs(roots).argsort(axis=1).argsort(axis=1) < nullity[:, None]
        rows = vectors.transpose(0, 2, 1)
        spread[singular] = (vectors * np.where(null, 0, 1 / roots)[:, None]) @ rows * both
        null_space[singular] = rows * null[:, :, None]
    return spread, null_space
