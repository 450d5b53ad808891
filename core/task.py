"""What a task is: the column roles of one kind of experiment, and what one observation is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from deciban.core.arrays import Array, Values
from deciban.core.errors import InputError

RoleKind = Literal["number", "binary", "probability", "count", "seconds", "label", "vector"]


@dataclass(frozen=True)
class Role:
    """What one column means."""

    kind: RoleKind
    about: str
    required: bool = False
    minimum: float | None = None
    symmetric: bool = False
    """For a binary role: any two labels will do, since the likelihood is the same either way."""
    aliases: Sequence[str] = ()
    """Other headers for this role, as patterns with ``*``. They are tried where it is needed.

    The name of a standard role, such as "correct", stands for all of that role's headers.
    """
    labels: Mapping[str, int] = field(default_factory=dict, hash=False)
    """For a binary role: lower-case words that mean 0 or 1, besides yes/no and true/false."""
    needed_without: Sequence[str] = ()
    """For an optional role: unless one of these is mapped, omitting it changes the data's meaning.

    A column that holds it under another name is then mapped or questioned, never ignored.
    """
    out_of: str | None = None
    """For a count: the role that holds its total."""


@dataclass(frozen=True)
class StandardRole:
    """What all tasks' roles of one name share."""

    aliases: Sequence[str] = ()
    negated_aliases: Sequence[str] = ()
    """Headers of columns that hold the opposite of a binary role."""
    labels: Mapping[str, int] = field(default_factory=dict)
    follows_response: bool = False
    """Whether it is recorded with or after the response, so that a missed trial may lack it."""


STANDARD_ROLES = {
    "subject": StandardRole(
        aliases=(
            *("participant", "participant_id", "participantid", "observer"),
            *("sub", "subj", "subj_id", "subject_id", "subjectid"),
        )
    ),
    "session": StandardRole(aliases=("ses", "session_nr", "session_num")),
    "trial": StandardRole(
        aliases=("trial_number", "trial_num", "trial_nr", "trial_no", "trial_n", "trial_idx", "trl")
    ),
    "stimulus": StandardRole(aliases=("stim",)),
    "response": StandardRole(aliases=("resp", "choice"), follows_response=True),
    "rt": StandardRole(
        aliases=("response_time", "reaction_time", "rt_ms", "rt_s"), follows_response=True
    ),
    "correct": StandardRole(
        aliases=(
            *("acc", "accuracy", "accurate", "corr", "cor", "correctness", "is_correct"),
            *("was_correct", "trial_correct", "response_correct", "resp_correct"),
        ),
        negated_aliases=("error", "err", "is_error", "incorrect", "wrong"),
        labels={"correct": 1, "incorrect": 0, "error": 0, "wrong": 0},
        follows_response=True,
    ),
    "confidence": StandardRole(aliases=("conf",), follows_response=True),
    "feedback": StandardRole(follows_response=True),
}

COMMON_ROLES = {
    "subject": Role("label", "who responded"),
    "count": Role("count", "how many trials the row stands for (default 1)"),
    "session": Role("label", "the session; learners start afresh in each"),
    "trial": Role("number", "the trial's place in its session"),
}


class Task:
    """The base of all tasks. Subclass `ChoiceTask` or `DensityTask`."""

    name: str
    roles: Mapping[str, Role]
    observed: Sequence[str]
    """The columns that models predict, as `prepare` leaves them."""
    forms: Sequence[Sequence[str]] = ()
    """Sets of roles that can record the observation. The data need one set whole.

    By default there is one, ``observed``. A row that is empty in one of its set's roles is a trial
    without a response.
    """
    consequences: Sequence[str] | None = None
    """Columns that depend on the trial's own response, such as a bandit's reward.

    None leaves it unstated: a column that a learner uses only after its response then counts.
    """

    @property
    def all_roles(self) -> dict[str, Role]:
        return {**COMMON_ROLES, **self.roles}

    def form(self, columns: Collection[str]) -> Sequence[str] | None:
        """The first of the forms that these columns hold."""
        forms = self.forms or [self.observed]
        return next((form for form in forms if all(role in columns for role in form)), None)

    def doubts(self, headers: Collection[str]) -> Mapping[str, str]:
        """Roles that must not map themselves beside these (lower-case) headers, with the reason."""
        return {}

    def find_data_doubts(self, table: pl.DataFrame) -> Mapping[str, str]:
        """Roles that these values make doubtful, with the reason. A stated role is not doubted.

        Called only if the data hold accuracy and the task has no role ``correct``. The table has
        the roles, and the accuracy as ``correct``.
        """
        return {}

    def scores_no_response(self, columns: Collection[str]) -> bool:
        """Whether trials without a response reach `prepare`, as nulls, to be scored."""
        return False

    def prepare(self, table: pl.DataFrame) -> pl.DataFrame:
        """Check the roles together, put the observation in one form, and add design columns.

        The table has the roles, ``count`` and ``unit``. Keep the columns whose names start with
        "_", and compute over one unit at a time, with ``.over("unit")``. Models get every other
        column that is left, and rows that agree in all of them are pooled.
        """
        return table

    def blank(self, design: pl.DataFrame) -> pl.DataFrame:
        """Give a design without observations placeholder ones, for a simulation to replace."""
        absent = [name for name in self.consequences or () if name not in design]
        return design.with_columns(pl.lit(1.0).alias(name) for name in (*self.observed, *absent))

    def sample_consequences(self, x: Values, rng: np.random.Generator) -> Mapping[str, ArrayLike]:
        """One draw for each row, of each of ``consequences``, given the response in ``x``.

        Every column has the full shape, that of ``x.count``.
        """
        raise NotImplementedError

    def reassessed(self, x: Values) -> Mapping[str, Array]:
        """Columns that `prepare` takes from the observations, for a simulated replicate ``x``.

        A bootstrap test is calibrated only if each replicate is analysed as the real data were.
        """
        return {}

    def restore(self, table: pl.DataFrame) -> pl.DataFrame:
        """Turn a prepared table, whose observations are simulated, back into roles."""
        return table


class ChoiceTask(Task):
    """Each trial ends in one of a few outcomes: the values of the one ``observed`` column."""

    observed: Sequence[str] = ("response",)
    outcomes: Sequence[float] | None = (0, 1)
    """The possible values, rising. None: those that occur in the unit's ``outcome_sources``."""
    outcome_sources: Sequence[str] = ()
    """By default, the observed column."""
    outcome_scope: Sequence[str] = ()
    """Columns within whose levels the outcomes are collected. Shorter lists are padded with inf."""


class DensityTask(Task):
    """Each trial ends in a continuous observation."""

    def summary(self, x: Values) -> Array:
        """One number for each observation, whose distribution the adequacy test examines."""
        return x[self.observed[0]]


def refuse_rows(table: pl.DataFrame, bad: pl.Expr | Array, column: str, problem: str) -> None:
    """Raise an error that names the file, row and value of the first row where ``bad`` holds.

    ``problem`` continues the sentence "COLUMN is VALUE, but ...", and ends with the remedy.
    """
    if not (table.select(bad.any()).item() if isinstance(bad, pl.Expr) else bad.any()):
        return
    rows = table.filter(bad)
    first = rows.row(0, named=True)
    value = first[column]
    shown = "empty" if value is None else f"{value:.10g}" if type(value) is float else repr(value)
    others = f" ({rows.height - 1:,} more like it)" if rows.height > 1 else ""
    raise InputError(
        f"{first['_file']}, row {first['_row']}{others}: {column} is {shown}, but {problem}"
    )
