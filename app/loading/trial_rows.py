"""Which rows without a response are missed trials, and which are other screens."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.task import COMMON_ROLES, STANDARD_ROLES, Task
from deciban.core.validation import observation_roles
from deciban.loading import cells
from deciban.loading.advice import count_labels, format_options, refuse_cells
from deciban.loading.coding import equals_any
from deciban.loading.headers import PLACE, key, quoted
from deciban.loading.vocabulary import NO_RESPONSE_WORDS, Vocabulary

MAX_EVENT_TYPES = 10
MIN_RECURRENCES = 5
_RESPONSE_HEADER = re.compile(
    r"(?<![a-z])(?:keys?|resp[a-z]*|rts?|latency|choice|button|press(?:ed)?|answer|conf[a-z]*"
    r"|rating|feedback|correct|acc[a-z]*|error|score|points|reward|outcome)(?![a-z])"
)
_SCREEN_LABEL = re.compile(
    r"(?i)(?<![a-z])(?:fixation|instructions?|welcome|consent|debrief)(?![a-z])|^\+$|>\s*\+\s*<"
)


@dataclass(frozen=True)
class RowContext:
    """What is known about a table's columns."""

    task: Task
    vocabulary: Vocabulary
    role_headers: Mapping[str, Collection[str]]
    """For each mapped role, the headers that it is read from."""
    declared_headers: Sequence[str]
    """The headers that ``--missing`` names."""
    filter_keys: Collection[str]
    """The keys of the headers that ``--where`` names."""


def find_unanswered(roles: pl.DataFrame, form: Collection[str]) -> pl.Series:
    gaps = [roles[role].is_null() for role in form if role in roles and roles[role].has_nulls()]
    if not gaps:
        return cells.nowhere(roles.height)
    return pl.select(pl.any_horizontal(gaps)).to_series()


def find_timeouts(table: pl.DataFrame, vocabulary: Vocabulary) -> pl.Series | None:
    """Return the rows that the program marks as timed out, if it marks any."""
    masks = []
    for header, values in vocabulary.get_timeout_values().items():
        if header not in table:
            continue
        column = table[header]
        # Where the response has been recoded as 0 and 1, its 0 is a response.
        if vocabulary.get_role(header) != "response" or column.n_unique() > 2:
            masks.append(equals_any(column, values, None))
        if "" in values and column.count():
            masks.append(column.is_null())
    return pl.select(pl.any_horizontal(masks)).to_series() if masks else None


def is_event_column(column: pl.Series) -> bool:
    """A column such as trial_id may hold a different label in each row, instead of a type."""
    return cells.is_text(column) and cells.distinct(column).len() <= max(5, column.len() / 4)


class RowClassifier:
    """Compares each row without a response with the rows that have one.

    Masks are over the rows without a response. A row is another screen if it lacks what every
    trial has, or has an event type that no trial has. It is a missed trial if the program scored
    it, or if it differs from the answered rows only in what follows from the response.
    """

    def __init__(
        self, roles: pl.DataFrame, others: pl.DataFrame, unanswered: pl.Series, context: RowContext
    ) -> None:
        self._roles, self._others, self._context = roles, others, context
        self._unanswered, self._vocabulary = unanswered, context.vocabulary
        self._row_count = int(unanswered.sum())
        self._ambiguities: list[tuple[str, Array]] = []
        self.is_other_screen = cells.nowhere(unanswered.len())
        """Over all rows."""
        if self._row_count:
            self.is_other_screen.scatter(unanswered.arg_true().filter(self._classify()), True)

    def refuse_ambiguous_rows(self) -> None:
        """Call this where missed trials are scored, so that the difference changes the fit."""
        for header, mask in self._ambiguities:
            rows = self._others.select(*PLACE, header).filter(self._unanswered)
            column = rows[header]
            value = column.filter(mask)[0]
            if value is None:
                finding, test = "it is filled in every row with a response", "IS NOT NULL"
            elif self._get_answered(self._others[header]).count():
                literal = str(value).replace("'", "''")
                finding, test = "no row with a response has it", f"IS DISTINCT FROM '{literal}'"
            else:
                finding, test = "it is empty in every row with a response", "IS NULL"
            code = "NA" if value is None else str(value)
            problem = (
                f"{finding}, so this row may be another screen instead of a missed trial. Leave "
                f"such rows out with {format_options(where=f'{quoted(header)} {test}')}, or score "
                f"them as missed with {format_options(missing={header: code})}"
            )
            refuse_cells(rows, column, pl.Series(mask), problem)

    def _get_answered(self, column: pl.Series) -> pl.Series:
        return column.filter(~self._unanswered)

    def _select(self, mask: pl.Series) -> Array:
        return mask.filter(self._unanswered).fill_null(False).to_numpy()

    def _combine(self, masks: Iterable[Array]) -> Array:
        combined: Array = np.logical_or.reduce([np.zeros(self._row_count, bool), *masks])
        return combined

    def _classify(self) -> Array:
        task = self._context.task
        outcomes = {name for name, role in STANDARD_ROLES.items() if role.follows_response}
        design_roles = task.roles.keys() - outcomes - observation_roles(task) - set(COMMON_ROLES)
        design = [column for column in self._roles if column.name in design_roles]
        masks = [self._select(_find_design_gaps(column, task)) for column in design]
        if "subject" in self._roles:
            masks.append(self._select(self._roles["subject"].is_null()))
        is_other = self._combine(
            [*masks, self._find_other_events(), self._find_rows_outside_loops()]
        )
        is_undecided = ~is_other
        if (accuracy := self._get_accuracy()) is not None and accuracy.has_nulls():
            is_scored = self._select(accuracy.is_not_null()) & is_undecided
            # A program that scores one missed trial scores them all.
            if (
                is_scored.any()
                and self._is_program_output()
                and not self._get_answered(accuracy).has_nulls()
            ):
                return ~is_scored
            is_undecided &= ~is_scored
        if is_undecided.any():
            has_design = any(column.drop_nulls().n_unique() > 1 for column in design)
            is_other |= self._compare_other_columns(is_undecided, has_design)
        return is_other

    def _is_program_output(self) -> bool:
        headers = [header for names in self._context.role_headers.values() for header in names]
        has_component = any(map(self._vocabulary.get_component, headers))
        return has_component or bool(self._vocabulary.get_event_columns())

    def _get_accuracy(self) -> pl.Series | None:
        if "correct" in self._roles:
            declared = set(self._context.declared_headers)
            is_declared = declared.intersection(self._context.role_headers["correct"])
            return None if is_declared else self._roles["correct"]
        for role in sorted(observation_roles(self._context.task)):
            for header in self._context.role_headers.get(role, ()):
                sibling = self._vocabulary.get_sibling(header, "correct")
                if sibling and sibling in self._others:
                    return self._others[sibling]
        return None

    def _find_other_events(self) -> Array:
        masks = []
        timeouts = find_timeouts(self._others, self._vocabulary)
        for header, program in self._vocabulary.get_event_columns().items():
            if header not in self._others:
                continue
            column = self._others[header]
            if not is_event_column(self._get_answered(column)):
                continue
            answered_types = set(cells.distinct(self._get_answered(column)))
            types = set(cells.distinct(column)) - answered_types
            types = {label for label in types if not NO_RESPONSE_WORDS.search(label)}
            is_other = column.cast(pl.String).is_in(list(types))
            is_chosen = key(header) in self._context.filter_keys
            if timeouts is not None and program.trial_events and is_chosen:
                is_other &= ~timeouts
            masks.append(self._select(is_other))
        return self._combine(masks)

    def _find_rows_outside_loops(self) -> Array:
        """Return the rows that lack a counter of every loop in which responses were given."""
        headers = [h for h in self._vocabulary.get_trial_counters() if h in self._others]
        counters = [self._others[header] for header in dict.fromkeys(headers)]
        counters += [column for column in self._roles if column.name == "trial"]
        is_filled = pl.DataFrame(
            {str(i): c.is_not_null() for i, c in enumerate(counters) if c.has_nulls()}
        )
        if is_filled.is_empty():
            return self._combine([])
        patterns = is_filled.filter(~self._unanswered).unique().to_numpy()
        rows = is_filled.filter(self._unanswered).to_numpy()
        return ~self._combine(np.asarray(rows[:, pattern].all(axis=1)) for pattern in patterns)

    def _compare_other_columns(self, is_undecided: Array, has_design: bool) -> Array:
        """Return the rows that are clearly other screens, and record the ambiguous ones."""
        lacking: dict[str, Array] = {}
        foreign: dict[str, Array] = {}
        relabelled: dict[str, Array] = {}
        is_other = self._combine([])
        varying_count = 0
        for column in self._get_informative_columns():
            header, answered = column.name, self._get_answered(column)
            if not answered.count():
                foreign[header] = self._select(column.is_not_null())
            elif not answered.has_nulls() and not self._follows_response(header):
                if column.has_nulls():
                    lacking[header] = self._select(column.is_null())
                elif not cells.is_text(column):
                    varying_count += column.n_unique() > 1
            if cells.is_text(column):
                labels = _find_unanswered_labels(column.filter(self._unanswered), answered)
                screens = [label for label in labels if _SCREEN_LABEL.search(label)]
                missed = [label for label in labels if NO_RESPONSE_WORDS.search(label)]
                text = column.filter(self._unanswered).cast(pl.String)
                is_other |= text.is_in(screens).fill_null(False).to_numpy()
                is_undecided = is_undecided & ~text.is_in(missed).fill_null(False).to_numpy()
                if answered.count() and labels:
                    relabelled[header] = text.is_in(labels).fill_null(False).to_numpy()
        is_other |= self._combine(
            mask for header, mask in foreign.items() if self._is_other_component(header)
        )
        is_other |= self._combine(lacking.values()) & self._combine(foreign.values())
        if len(lacking) > max(1, varying_count) and not has_design:
            is_other |= np.logical_and.reduce(list(lacking.values()))
        is_other &= is_undecided
        evidence = [*relabelled.items(), *foreign.items(), *(() if has_design else lacking.items())]
        for header, mask in evidence:
            if (is_ambiguous := mask & is_undecided & ~is_other).any():
                self._ambiguities.append((header, is_ambiguous))
        return is_other

    def _get_informative_columns(self) -> list[pl.Series]:
        context = self._context
        ignored = {*PLACE, *context.declared_headers, *self._vocabulary.get_timeout_values()}
        ignored |= {header for headers in context.role_headers.values() for header in headers}
        known = set(self._vocabulary.headers)
        return [
            column
            for column in self._others
            if column.name in known
            and column.name not in ignored
            and key(column.name) not in context.filter_keys
            and column.count()
            and not NO_RESPONSE_WORDS.search(column.name)
        ]

    def _follows_response(self, header: str) -> bool:
        if role := STANDARD_ROLES.get(self._vocabulary.get_role(header) or ""):
            return role.follows_response
        return bool(_RESPONSE_HEADER.search(key(header)))

    def _is_other_component(self, header: str) -> bool:
        """Whether a column records input to a screen other than the trial's."""
        is_input = self._vocabulary.get_role(header) in ("response", "rt")
        return is_input and bool(self._vocabulary.get_component(header))


def _find_unanswered_labels(unanswered: pl.Series, answered: pl.Series) -> list[str]:
    """Return the labels that only rows without a response have, unless that may be chance."""
    answered_counts = count_labels(answered)
    has_few_labels = len(answered_counts) <= min(MAX_EVENT_TYPES, max(1, answered.len() / 4))
    return [
        label
        for label, count in count_labels(unanswered).items()
        if label not in answered_counts
        and (has_few_labels or count >= MIN_RECURRENCES or _SCREEN_LABEL.search(label))
    ]


def _find_design_gaps(column: pl.Series, task: Task) -> pl.Series:
    """Return the empty cells, and the words in a column of numbers."""
    if cells.is_text(column) and task.roles[column.name].kind not in ("label", "vector"):
        numbers = cells.as_numbers(column)
        if numbers.count() > column.count() / 2:
            return numbers.is_null()
    return column.is_null()
