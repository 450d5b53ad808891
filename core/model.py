"""What a model is: named parameters, and pure element-wise functions of them and the data.

``p`` holds the parameters and ``x`` the columns; see `deciban.core.arrays` for their shapes.
Beside the task's columns, ``x.count`` is the number of trials in each row. It is 0 in padding rows,
which repeat a real one. For a `ChoiceTask`, ``x.counts`` and ``x.outcomes`` are vectors with each
outcome's count and value.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deciban.core.arrays import Array, Values
from deciban.core.parameters import Fixed, Parameter

Named: TypeAlias = Mapping[str, ArrayLike]
Embedding: TypeAlias = Callable[[Values, Values], Named]


@dataclass(frozen=True)
class Quantity:
    """A derived quantity that needs more than its value."""

    value: ArrayLike
    by: tuple[str, ...] = ()
    """Columns that it differs by, beyond those that the parameters vary by."""
    denominator: ArrayLike | None = None
    """For a ratio: it is withheld where this is compatible with zero."""
    denominator_se: ArrayLike = 0.0
    """The denominator's error from sources other than the parameters."""
    why_missing: str = ""
    """Shown where the value is NaN."""


class Model:
    """The base of all models. Subclass `BinaryModel`, `ChoiceModel` or `DensityModel`."""

    name: str
    task: str
    parameters: Mapping[str, Parameter | Fixed] = {}
    requires: Sequence[str] = ()
    """Optional roles without which the model does not apply."""
    nests: Mapping[str, Embedding] = {}
    """For each smaller model, a function from its ``(p, x)`` to this model's parameters.

    A parameter that the function leaves out keeps the smaller model's value of the same name.
    """
    citation = ""
    starts = 3
    """How many starts the first round of the search climbs from."""
    needs_order = False
    """Whether rows must arrive one per trial, in order. ``x.first`` marks each session's first."""

    def parameters_for(self, columns: Collection[str]) -> Mapping[str, Parameter | Fixed]:
        """The parameters, where they depend on which columns the data have."""
        return self.parameters

    def check_varied(self, varied: Mapping[str, Collection[str]], table: pl.DataFrame) -> None:
        """Raise `InputError` if the spec needs a setting that the dataset does not state.

        ``varied`` maps each estimated parameter to the columns that it varies by. ``table`` is the
        whole prepared dataset, with ``unit`` and ``count``.
        """

    def declines(self, x: Values) -> Named:
        """Reasons not to fit, each with a mask that is true in the units it concerns."""
        return {}

    def precompute(self, x: Values) -> Named:
        """Extra columns, made once before a fit. They may reduce over rows (the last axis)."""
        return {}

    def limits(self, x: Values) -> Mapping[str, tuple[ArrayLike, ArrayLike]]:
        """Ranges that suit each unit's data, in place of the declared ``low`` and ``high``."""
        return {}

    def guess(self, x: Values) -> Named | Iterable[Named]:
        """Rough values from the data, per unit or per row, to start from. One set or several."""
        return {}

    def variants(self, x: Values) -> Sequence[Named]:
        """Alternative values of task columns, for a discrete choice such as a direction.

        Each unit takes ``x`` or the variant with the highest likelihood. The choice is not counted
        in ``n_params``. `guess` should offer a start for each.
        """
        return ()

    def is_unimodal(self, fixed: Mapping[str, float]) -> bool:
        """Whether the first guess is start enough, once a spec has fixed these parameters."""
        return False

    def rugged(self, fixed: Mapping[str, float]) -> Sequence[str]:
        """Parameters along which the likelihood has narrow peaks, once a spec has fixed these."""
        return ()

    def limiting(self, p: Values, x: Values) -> Named:
        """Reasons to call an optimum `unbounded` although a finite point mimics it, with masks."""
        return {}

    def denominators(self, p: Values, x: Values) -> Named:
        """For parameters that are ratios: each is withheld where this is compatible with zero."""
        return {}

    def quantities(self, p: Values, x: Values) -> Mapping[str, ArrayLike | Quantity]:
        """Derived quantities, NaN where undefined. They get standard errors and intervals."""
        return {}

    def derivatives(self, p: Values, x: Values) -> tuple[ArrayLike, Named] | None:
        """Optional, for speed: the model's main function and its derivative by each parameter.

        The main function is `ChoiceModel.probabilities` or `DensityModel.log_density`. For a vector
        parameter the derivative has one more first axis, over its elements.
        """
        return None


class ChoiceModel(Model, ABC):
    """A model of which of a few outcomes occurs."""

    @abstractmethod
    def probabilities(self, p: Values, x: Values) -> Array | Sequence[ArrayLike]:
        """The probability of each of ``x.outcomes``: a list, or an array with them first."""


class LogChoiceModel(ChoiceModel):
    """A choice model on the log scale, where a response far in a tail does not underflow to 0.

    Overriding `probabilities` as well is optional, for speed.
    """

    @abstractmethod
    def log_probabilities(self, p: Values, x: Values) -> Array | Sequence[ArrayLike]:
        """The log probability of each of ``x.outcomes``: a list, or an array with them first."""

    def probabilities(self, p: Values, x: Values) -> Array | Sequence[ArrayLike]:
        logs = self.log_probabilities(p, x)
        if isinstance(logs, Sequence):
            return [np.exp(log) for log in logs]
        return np.asarray(np.exp(logs))


class BinaryModel(ChoiceModel):
    """A model of a response that is 0 or 1."""

    @abstractmethod
    def probability(self, p: Values, x: Values) -> Array:
        """The probability that the response is 1."""

    def probabilities(self, p: Values, x: Values) -> Array | Sequence[ArrayLike]:
        yes = np.asarray(self.probability(p, x))
        return [1 - yes, yes]


class DensityModel(Model, ABC):
    """A model of a continuous observation."""

    @abstractmethod
    def log_density(self, p: Values, x: Values) -> Array:
        """The log density of each row's observation, with time in seconds."""

    @abstractmethod
    def sample(self, p: Values, x: Values, rng: np.random.Generator) -> Named:
        """One draw for each row, of each of the task's ``observed`` columns.

        Here every parameter and column has the full shape, that of ``x.count``.
        """


class Learner(Model, ABC):
    """Mix this into a model whose behaviour depends on earlier trials; it then reads ``x.state``.

    The state is an array, or a vector, and starts afresh in each session.
    """

    needs_order = True

    @abstractmethod
    def initial_state(self, p: Values, x: Values) -> ArrayLike:
        """The state before a session's first trial, which is ``x``."""

    @abstractmethod
    def next_state(self, p: Values, x: Values) -> ArrayLike:
        """The state after the one trial ``x``, which has ``x.state`` and the response."""

    def states(self, p: Values, x: Values) -> Array | None:
        """Optional, for speed: the state before every trial at once, given the responses."""
        return None
