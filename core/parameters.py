"""Kinds of parameter. The kind says what it means when a fit ends on an edge of the range."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal, TypedDict, Unpack

from deciban.core.errors import ModelError


class Edge(Enum):
    SEARCH = "search limit"  # Only says where to look. The search may go far beyond it.
    NATURAL = "natural bound"  # An ordinary estimate, such as a lapse rate of 0.
    FLOOR = "floor"  # Keeps a density from collapsing. A solution on it is discarded.


class Shape(TypedDict, total=False):
    """Options that every kind of parameter takes."""

    by: str | Sequence[str]
    """Columns that it varies by unless a spec says otherwise. Absent ones are ignored."""
    size: int | Literal["outcomes"] | str
    """Makes it a vector: a length, "outcomes", or the name of a vector column to match."""
    first: float
    """Holds the first element of a vector, else the first level, at this value."""
    even: bool
    """The likelihood depends on its square, as on an SD that may be 0. That square is searched."""


@dataclass(frozen=True)
class Fixed:
    """Not estimated: a number, or the name of the column that holds the value."""

    value: float | str


class Parameter:
    """A quantity to estimate. Use one of the subclasses."""

    low_edge = Edge.SEARCH
    high_edge = Edge.SEARCH
    logarithmic = False

    def __init__(self, low: float, high: float, **shape: Unpack[Shape]) -> None:
        if not -float("inf") < low < high < float("inf"):
            raise ModelError(f"a parameter's range must be finite and rising, not {low} to {high}")
        if self.logarithmic and low <= 0:
            raise ModelError(f"{type(self).__name__} needs a lower limit above 0, not {low}")
        self.low, self.high = low, high
        by = shape.get("by", ())
        self.by = (by,) if isinstance(by, str) else tuple(by)
        self.size = shape.get("size")
        self.first = shape.get("first")
        self.even = shape.get("even", False)
        if self.even and low != 0:
            raise ModelError(f"an even parameter needs a lower limit of 0, not {low}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.low:g}, {self.high:g})"


class Real(Parameter):
    """Any number, probably between ``low`` and ``high``.

    The search never changes the sign of a range that has only one, so a limit of exactly 0 is a
    natural bound. ``Real(0, 1)`` is taken to be a probability.
    """

    def __init__(self, low: float, high: float, **shape: Unpack[Shape]) -> None:
        super().__init__(low, high, **shape)
        if low == 0:
            self.low_edge = Edge.NATURAL
        if high == 0 or (low, high) == (0, 1):
            self.high_edge = Edge.NATURAL


class NonNegative(Parameter):
    """Zero or more, probably below ``high``."""

    low_edge = Edge.NATURAL

    def __init__(self, high: float, **shape: Unpack[Shape]) -> None:
        super().__init__(0, high, **shape)


class Positive(Parameter):
    """Above zero, probably between ``low`` and ``high``. Searched on a log scale."""

    logarithmic = True


class Scale(Positive):
    """A spread that must stay above the floor ``low``, or the density could spike on one trial."""

    low_edge = Edge.FLOOR


class Bounded(Parameter):
    """Between two natural bounds, both included."""

    low_edge = high_edge = Edge.NATURAL


class Probability(Bounded):
    """From 0 to ``high``."""

    def __init__(self, high: float = 1, **shape: Unpack[Shape]) -> None:
        super().__init__(0, high, **shape)


class MixtureWeight(Probability):
    """The share of a mixture component, such as lapses. Testing it against 0 needs a bootstrap."""


class Integer(Positive):
    """A whole number from ``low`` (1 or more) up, probably below ``high``.

    The model must accept fractions too: the search is continuous, then tries both neighbours.
    """

    low_edge = Edge.NATURAL


class Criteria(Parameter):
    """A rising vector with one element between each pair of neighbouring outcomes.

    A criterion beside an outcome that was never chosen is not estimated: it coincides with its
    neighbour, or is infinite at the ends.
    """


class Shares(Positive):
    """A vector that sums to 1, with one element for each outcome, such as response biases.

    The share of an outcome that was never chosen is 0, and is not estimated.
    """

    def __init__(self, by: str | Sequence[str] = ()) -> None:
        super().__init__(0.02, 2, by=by, size="outcomes")
