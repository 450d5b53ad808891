"""Which column plays which role: the user's options first, then the headers and their values."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import polars as pl

from deciban.core.errors import InputError
from deciban.core.spec import Spec, Vary, parse_clause, suggestion
from deciban.core.task import STANDARD_ROLES, Task
from deciban.core.validation import missing_roles, observation_roles
from deciban.loading import candidates, cells, sql
from deciban.loading.advice import (
    MAX_LISTED_LABELS,
    count_labels,
    format_column_option,
    format_label_counts,
)
from deciban.loading.coding import decode_binary
from deciban.loading.headers import PLACE, find, key, listed, quoted
from deciban.loading.source import Source, Unstated
from deciban.loading.vocabulary import IDENTIFIERS, Vocabulary, matches_any

Origin = str | list[str] | sql.Expression
"""A header, the headers of a vector's elements, or an expression."""


@dataclass
class Assignment:
    origins: dict[str, Origin] = field(default_factory=dict)
    """For roles, and for the extra columns that the user defined."""
    questions: dict[str, Unstated] = field(default_factory=dict)
    """For each role that was not mapped because the user must decide, the refusal."""
    likely_headers: dict[str, str] = field(default_factory=dict)
    """For each of those roles, its best candidate."""


def inputs(origin: Origin) -> list[str]:
    if isinstance(origin, sql.Expression):
        return list(origin.inputs)
    return [origin] if isinstance(origin, str) else origin


def described(origin: Origin) -> str:
    if isinstance(origin, list):
        return f"{origin[0]} to {origin[-1]} ({len(origin)} columns)"
    return origin if isinstance(origin, str) else origin.text


def get_spec_columns(source: Source) -> set[str]:
    clauses = [parse_clause(text)[1] for text in source.vary]
    varied = {column for c in clauses if isinstance(c, Vary) for column in c.columns}
    return varied | {column for text in source.model for column in Spec.parse(text).columns}


def get_factor_keys(source: Source) -> set[str]:
    """Return the keys of the columns that define units or occur in a model spec."""
    return {key(name) for name in (*(source.by or ()), *get_spec_columns(source))}


def in_task_spelling(source: Source, task: Task) -> Source:
    """With the roles in the options spelled as the task spells them."""
    changes = {}
    for option in ("column", "map", "set"):
        given = getattr(source, option)
        changes[option] = {find(name, task.all_roles) or name: v for name, v in given.items()}
    return source.model_copy(update=changes)


def named_task(name: str, tasks: Mapping[str, Task]) -> Task:
    if name not in tasks:
        raise InputError(f"there is no task '{name}'. {suggestion(name, tasks)}")
    return tasks[name]


def refuse_misspelled(names: Collection[str], task: Task) -> None:
    """A slip in a role's name would make a new column, and leave the role unmapped."""
    for name in sorted(names):
        if any(role in name for role in task.all_roles if role == name or len(role) > 2):
            continue
        if similar := get_close_matches(name, task.all_roles, 1, cutoff=0.8):
            raise InputError(
                f"--column {name}: the {task.name} task has no such role. Did you mean "
                f"'{similar[0]}'? A new column needs a name that is less like a role's"
            )


def assign_roles(
    source: Source, task: Task, table: pl.DataFrame, vocabulary: Vocabulary
) -> Assignment:
    return _RoleAssigner(source, task, table, vocabulary).assign()


def _parse_stated_origins(source: Source, task: Task, headers: list[str]) -> dict[str, Origin]:
    roles = task.all_roles
    for name in source.set:
        if name not in roles:
            raise InputError(f"--set: {task.name} has no role '{name}'. {suggestion(name, roles)}")
        if source.column.get(name):
            raise InputError(f"{name} is given by both --column and --set. Keep one")
    origins = {}
    for name, text in source.column.items():
        if name.startswith("_") or name == "unit":
            raise InputError(f"--column cannot define '{name}', which is reserved. Rename it")
        if text:
            is_vector = name in roles and roles[name].kind == "vector"
            origins[name] = _parse_origin(name, text, headers, is_vector)
    return origins


def _parse_origin(name: str, text: str, headers: Collection[str], is_vector: bool) -> Origin:
    if header := find(text, headers):
        return header
    if is_vector and "*" in text:
        matches = [h for h in headers if fnmatchcase(h.casefold(), text.casefold())]
        if matches := [header for header in matches if header not in PLACE]:
            return matches
    return sql.parse(text, headers, f"--column {name}")


class _RoleAssigner:
    def __init__(
        self, source: Source, task: Task, table: pl.DataFrame, vocabulary: Vocabulary
    ) -> None:
        self.source, self.task, self.table, self.vocabulary = source, task, table, vocabulary
        self.roles = task.all_roles
        self.origins = _parse_stated_origins(source, task, table.columns)
        self.result = Assignment(self.origins)
        stated = {role: origin for role, origin in self.origins.items() if role in self.roles}
        self.stated_inputs = {header for origin in stated.values() for header in inputs(origin)}
        taken = {origin for origin in stated.values() if isinstance(origin, str)}
        # Programs write columns that the experiment never used. Only an empty role is an error.
        self.free_headers = [
            header
            for header in vocabulary.headers
            if header not in taken
            and (table[header].count() or key(header) in {*task.roles, "subject", "count"})
        ]
        names = {name for h in vocabulary.headers for name in (key(h), h.lower())}
        names |= {role for h in vocabulary.headers if (role := vocabulary.get_role(h))}
        self.doubts = task.doubts(names | stated.keys())

    @cached_property
    def sample(self) -> pl.DataFrame:
        return candidates.sample_rows(self.table)

    @property
    def settled_roles(self) -> set[str]:
        return {*self.origins, *self.source.set, *self.result.questions}

    def is_open(self, role: str) -> bool:
        return role in self.roles and role not in {*self.settled_roles, *self.source.column}

    def assign(self) -> Assignment:
        for role in filter(self.is_open, self.roles):
            self._choose(role, [header for header in self.free_headers if key(header) == role])
        # Another name is taken only for a role that is needed, lest it change the model unasked.
        required = [name for name, role in self.roles.items() if role.required]
        for role in filter(self.is_open, (*IDENTIFIERS, *required, *self.source.map)):
            self._choose_by_alias(role)
        if self.task.form(self.settled_roles) is None:
            for role in self._find_nearest_form():
                self._choose_by_alias(role)
        displayed = self.origins.pop("stimulus") if self._is_stimulus_displayed() else None
        for role in filter(self.is_open, self.roles):
            self._find_unused_column(role)
        if displayed and not self.settled_roles & {"correct", "stimulus"}:
            self.origins["stimulus"] = displayed
        if self.source.by is not None and "subject" not in map(key, self.source.by):
            self.result.questions.pop("subject", None)
        for name in self.source.map:
            if name not in self.settled_roles - self.source.set.keys():
                hint = "" if name in self.roles else suggestion(name, self.roles)
                raise InputError(
                    f"--map recodes '{name}', which is not mapped. Name its column with --column "
                    f"{name}=NAME. {hint}".strip()
                )
        return self.result

    def _ask(self, role: str, header: str, message: str, **likely: Any) -> None:
        self.result.questions[role] = Unstated(message, likely)
        self.result.likely_headers[role] = header

    def _choose(self, role: str, headers: list[str]) -> None:
        if len(headers) > 1:
            counts, is_clear = candidates.rank_candidates(
                headers, self.roles[role], self.table, self.vocabulary
            )
            best = next(iter(counts))
            sizes = ", ".join(f"{count:,}" for count in list(counts.values())[:MAX_LISTED_LABELS])
            message = (
                f"{role} could be {listed(counts, MAX_LISTED_LABELS)} (with {sizes} values). "
                f"Choose with {format_column_option(role, best if is_clear else 'NAME')}"
            )
            self._ask(role, best, message, **({"column": {role: best}} if is_clear else {}))
        elif headers and (role not in self.doubts or role in self.source.map):
            self.origins[role] = headers[0]
        elif headers and headers[0] not in self.stated_inputs:
            message = (
                f"the column '{headers[0]}' is in doubt: {self.doubts[role].rstrip('.')}. State "
                f"its meaning with --column {role}=... ({format_column_option(role, headers[0])} "
                f"takes it as it is, and --column {role}= leaves it out)"
            )
            self._ask(role, headers[0], message)
        elif headers and self._completes_form(role):
            self.origins[role] = headers[0]

    def _completes_form(self, role: str) -> bool:
        named = {*self.settled_roles, *map(key, self.free_headers)} - {role}
        return self.task.form(named) is None and self.task.form({*named, role}) is not None

    def _narrow(self, role: str, headers: list[str]) -> list[str]:
        mapped = {origin for origin in self.origins.values() if isinstance(origin, str)}
        headers = [h for h in headers if key(h) not in self.roles and h not in mapped]
        if not headers or role in IDENTIFIERS:
            return headers
        observed = [self.origins.get(name, []) for name in sorted(observation_roles(self.task))]
        observed_headers = [names[0] for names in map(inputs, observed) if len(names) == 1]
        return candidates.narrow_candidates(headers, observed_headers, self.table, self.vocabulary)

    def _find_usual_headers(self, role: str) -> list[str]:
        """Return the headers that the standard roles or a program give this role."""
        headers = [h for h in self.free_headers if self.vocabulary.get_role(h) == role]
        return self._narrow(role, headers)

    def _find_alias_headers(self, role: str) -> list[str]:
        """Return the headers that match the task's own aliases, and whose values suit the role."""
        patterns = [*self.roles[role].aliases]
        if role not in IDENTIFIERS:
            standard = STANDARD_ROLES[role].aliases if role in STANDARD_ROLES else ()
            patterns += [f"*.{name}" for name in (role, *standard)]
        matches = set(self.vocabulary.find_headers(patterns))
        matches.update(
            h for name in self.roles[role].aliases for h in self.vocabulary.get_headers(name)
        )
        headers = [
            header
            for header in self.free_headers
            if header in matches and candidates.fits_role(self.sample[header], self.roles[role])
        ]
        return self._narrow(role, headers)

    def _is_exact_alias(self, role: str, header: str) -> bool:
        names = [alias for alias in self.roles[role].aliases if "*" not in alias]
        return self.vocabulary.get_role(header) in names or matches_any(names, header)

    def _find_negated_headers(self, role: str) -> list[str]:
        patterns = STANDARD_ROLES[role].negated_aliases if role in STANDARD_ROLES else ()
        headers = [
            header
            for header in self.vocabulary.find_headers(patterns)
            if header in self.free_headers
            and self.table[header].dtype in (pl.Boolean, pl.Int64)
            and set(self.sample[header].drop_nulls().cast(pl.Int64).unique()) == {0, 1}
        ]
        return self._narrow(role, headers)

    def _choose_by_alias(self, role: str) -> None:
        if usual := self._find_usual_headers(role):
            if role != "session" or len(usual) == 1:
                self._choose(role, usual)
        elif aliased := self._find_alias_headers(role):
            if len(aliased) > 1 or self._is_exact_alias(role, aliased[0]):
                self._choose(role, aliased)
            else:
                self._ask_about_column(role, aliased[0], aliased[0])
        elif negated := self._find_negated_headers(role):
            self._ask_about_column(role, negated[0], f"NOT {quoted(negated[0])}")

    def _ask_about_column(self, role: str, header: str, text: str) -> None:
        message = (
            f"the column '{header}' may give {role} ({self.roles[role].about}). If it does, add "
            f"{format_column_option(role, text)}. Otherwise name another with --column {role}=NAME"
        )
        if self.task.form(self.settled_roles) is not None and not self.roles[role].required:
            message += f", or fit without it by adding --column {role}="
        self._ask(role, header, message, column={role: text})

    def _find_nearest_form(self) -> list[str]:
        """Return the roles that would complete a form with the fewest decisions."""
        options = []
        for form in self.task.forms or [self.task.observed]:
            lacking = [role for role in form if role not in self.settled_roles]
            if not all(map(self.is_open, lacking)):
                continue
            usual = {role: self._find_usual_headers(role) for role in lacking}
            aliased = [
                self._find_alias_headers(role) or self._find_negated_headers(role)
                for role in lacking
                if not usual[role]
            ]
            if all(aliased):
                # Accuracy is preferred to keys, which may need a map.
                cost = (len(aliased), sum(map(len, usual.values())), "response" in lacking)
                options.append((cost, lacking))
        return min(options, key=lambda option: option[0])[1] if options else []

    def _find_unused_column(self, role: str) -> None:
        """Map or question a column that the task does not require, but that changes its meaning."""
        alternatives = self.roles[role].needed_without
        if not alternatives or self.settled_roles & set(alternatives):
            return
        if missing_roles(self.task, [*self.origins, *self.source.set]):
            return
        if any(self.vocabulary.get_role(header) == "correct" for header in self.stated_inputs):
            return
        in_use = get_factor_keys(self.source) | set(map(key, self.stated_inputs))
        usual = [h for h in self._find_usual_headers(role) if key(h) not in in_use]
        aliased = [h for h in self._find_alias_headers(role) if key(h) not in in_use]
        if self.roles[role].symmetric and "response" in self.origins:
            self._choose_side_column(role, usual, aliased)
        elif usual or (aliased and role in self.doubts):
            self._choose(role, usual or aliased)
        elif aliased:
            self._ask_about_column(role, aliased[0], aliased[0])
        elif negated := self._find_negated_headers(role):
            self._ask_about_column(role, negated[0], f"NOT {quoted(negated[0])}")
        elif role == "correct" and "stimulus" not in self.roles:
            self._ask_about_comparison()

    def _choose_side_column(self, role: str, usual: list[str], aliased: list[str]) -> None:
        """A column such as HDDM's stim may be the right response, or only a condition."""
        if not usual and not aliased:
            return
        origin = self.origins["response"]
        if isinstance(origin, sql.Expression):
            response = origin.evaluate(self.sample)
        else:
            response = self.sample[inputs(origin)[0]]
        predictive = [
            header
            for header in (*usual, *aliased)
            if candidates.predicts_response(self.sample[header], response)
            or (header in usual and candidates.has_same_words(self.sample[header], response))
        ]
        if not predictive and not usual:
            return
        header = (predictive or usual)[0]
        column = self.sample[header]
        if predictive and not candidates.is_reversed(column, response):
            if header in usual:
                self.origins[role] = header
            else:
                self._ask_about_column(role, header, header)
            return
        values = (
            "lists"
            if column.dtype.is_nested()
            else format_label_counts(count_labels(column).items())
        )
        message = (
            f"the column '{header}' may give {role} ({self.roles[role].about}), but the responses "
            f"do not clearly agree with its values: {values}. If it does, add "
            f"{format_column_option(role, header)}, with --map if it is coded otherwise than the "
            "response. If the response is really accuracy, add "
            f"{format_column_option('correct', described(origin))} --column response=. To fit "
            f"the responses alone, add --column {role}="
        )
        self._ask(role, header, message)

    def _ask_about_comparison(self) -> None:
        """Columns of stimuli and responses hold accuracy between them."""
        stimuli, responses = map(self._find_usual_headers, ("stimulus", "response"))
        if not stimuli or not responses:
            return
        stimulus, response = self.sample[stimuli[0]], self.sample[responses[0]]
        if stimulus.dtype.is_nested() or response.dtype.is_nested():
            return
        is_same = stimulus.cast(pl.String) == response.cast(pl.String)
        if is_same.count() / 2 < is_same.sum() < is_same.count():
            text = f"{quoted(stimulus.name)} = {quoted(response.name)}"
            self._ask_about_column("correct", response.name, text)

    def _is_stimulus_displayed(self) -> bool:
        """Whether an optional stimulus holds what was shown, such as HTML or images' names."""
        header, response = self.origins.get("stimulus"), self.origins.get("response")
        if not isinstance(header, str) or "stimulus" in {*self.source.column, *self.source.map}:
            return False
        role = self.roles["stimulus"]
        if role.kind != "binary" or role.required or "correct" not in self.roles:
            return False
        shown = self.table[header]
        if shown.dtype.is_nested():
            return True
        if not cells.is_text(shown) or cells.as_numbers(shown).count() > shown.count() / 2:
            return False
        if decode_binary(shown, None, role.labels) is not None:
            return False
        labels = set(cells.distinct(shown).str.to_lowercase())
        if isinstance(response, str) and not self.table[response].dtype.is_nested():
            return not labels & set(cells.distinct(self.table[response]).str.to_lowercase())
        return len(labels) > 2
