"""What a table's headers mean, according to the standard roles and the registered programs."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import polars as pl

from deciban.core.program import Program
from deciban.core.task import STANDARD_ROLES
from deciban.loading import cells
from deciban.loading.headers import PLACE, key
from deciban.loading.source import Source

IDENTIFIERS = ("subject", "session")
NO_RESPONSE_WORDS = re.compile(
    r"(?i)(?<![a-z])(?:time[d ]?[_ -]?out|miss(?:ed|ing)?|(?:too[_ -]?)?(?:slow|late)"
    r"|omi(?:ssion|tted)|no[_ -]?(?:resp(?:onse)?|answer|key|press)|none|nr)(?![a-z])"
)


@lru_cache(maxsize=2**16)
def _remove_separators(text: str) -> str:
    return re.sub(r"[_.]", "", key(text))


@lru_cache(maxsize=2**10)
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile("(.*)".join(map(re.escape, key(pattern).split("*"))))


def match_pattern(pattern: str, text: str) -> str | None:
    """Return the text that the first ``*`` matches ("" without one), or None for no match."""
    if "*" not in pattern:
        return "" if _remove_separators(pattern) == _remove_separators(text) else None
    match = _compile_pattern(pattern).fullmatch(key(text))
    return match[1] if match else None


def matches_any(patterns: Iterable[str], text: str) -> bool:
    return any(match_pattern(pattern, text) is not None for pattern in patterns)


def get_identifier_keys(source: Source, programs: Sequence[Program]) -> dict[str, str]:
    """Map each header key that names people or sessions to its role, or to "" if it has none."""
    keys = {"id": ""}
    keys |= {key(name): "" for role, name in source.column.items() if role in IDENTIFIERS}
    for role in IDENTIFIERS:
        program_headers = [name for program in programs for name in program.columns.get(role, ())]
        for name in (role, *STANDARD_ROLES[role].aliases, *program_headers):
            keys[key(name)] = role
    return keys


class Vocabulary:
    """The conventions that apply to one table."""

    def __init__(self, programs: Sequence[Program], table: pl.DataFrame) -> None:
        self.headers = [header for header in table.columns if header not in PLACE]
        self._headers_by_name: dict[str, list[str]] = {}
        for header in self.headers:
            self._headers_by_name.setdefault(_remove_separators(header), []).append(header)
        self._headers_by_pattern: dict[str, list[str]] = {}
        self.programs = [
            program
            for program in programs
            if not program.signature or self.find_headers(program.signature)
        ]
        self._roles = {
            header: name
            for name, role in STANDARD_ROLES.items()
            for header in self.find_headers((name, *role.aliases))
            # A near match such as SubjID is questioned instead, because it decides the units.
            if name not in IDENTIFIERS or key(header) in (name, *role.aliases)
        }
        self._components: dict[str, str] = {}
        self.codes: dict[str, dict[str, str]] = {}
        """For each header that holds a program's codes, the ``--map`` that decodes it."""
        for program in self.programs:
            self._add_columns(program, table)

    def _add_columns(self, program: Program, table: pl.DataFrame) -> None:
        for role, patterns in program.columns.items():
            for pattern in patterns:
                for header in self.find_headers([pattern]):
                    if codes := program.codes.get(pattern):
                        labels = set(cells.distinct(table[header]))
                        if len(labels) < 2 or not labels <= codes.keys():
                            continue
                        self.codes[header] = dict(codes)
                    self._roles[header] = role
                    self._components[header] = match_pattern(pattern, header) or ""

    def find_headers(self, patterns: Collection[str]) -> list[str]:
        return list(dict.fromkeys(h for pattern in patterns for h in self._match_headers(pattern)))

    def _match_headers(self, pattern: str) -> list[str]:
        if "*" not in pattern:
            return self._headers_by_name.get(_remove_separators(pattern), [])
        if pattern not in self._headers_by_pattern:
            regex = _compile_pattern(pattern)
            self._headers_by_pattern[pattern] = [h for h in self.headers if regex.fullmatch(key(h))]
        return self._headers_by_pattern[pattern]

    def get_role(self, header: str) -> str | None:
        return self._roles.get(header)

    def get_headers(self, role: str) -> list[str]:
        return [header for header, name in self._roles.items() if name == role]

    def get_component(self, header: str) -> str:
        """Return the input device or screen that wrote a column: key_resp for key_resp.rt."""
        return self._components.get(header) or key(header).rpartition(".")[0]

    def get_sibling(self, header: str, role: str) -> str | None:
        """Return the header with this role in the same component."""
        component = self.get_component(header)
        siblings = (h for h in self.get_headers(role) if self.get_component(h) == component)
        return next(siblings, None)

    def get_trial_counters(self) -> list[str]:
        patterns = [pattern for program in self.programs for pattern in program.trial_counters]
        return [*self.get_headers("trial"), *self.find_headers(patterns)]

    def get_event_columns(self) -> dict[str, Program]:
        """Map each header that gives a row's event type to the first program that declares it."""
        columns: dict[str, Program] = {}
        for program in self.programs:
            for header in self.find_headers(program.event_columns):
                columns.setdefault(header, program)
        return columns

    def get_timeout_values(self) -> dict[str, Sequence[str]]:
        return {
            header: values
            for program in self.programs
            for pattern, values in program.timeouts.items()
            for header in self.find_headers([pattern])
        }

    def is_press_list(self, header: str) -> bool:
        return any(matches_any(program.press_lists, header) for program in self.programs)
