"""A first deciban.toml for some files: options are proposed, then tried."""

import json
import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from deciban.core.errors import InputError
from deciban.core.task import Task
from deciban.core.trials import prepare
from deciban.core.validation import observation_roles
from deciban.loading import roles
from deciban.loading.files import find_files
from deciban.loading.headers import PLACE, key, listed
from deciban.loading.load import load, reshaped
from deciban.loading.reading import Contents, read_files
from deciban.loading.source import Source, Unstated
from deciban.loading.task_selection import TaskMatch, choose_task, rank_tasks
from deciban.loading.unpivoting import is_number
from deciban.loading.vocabulary import Vocabulary, get_identifier_keys
from deciban.registry.discovery import Registry

_HEADING = (
    "# Proposed by `deciban init`. Check each line, settle any TO DO, then run `deciban run`.\n"
)
_OUTCOMES = {
    (1, 1): ("hit", "hits"),
    (1, 0): ("miss", "misses"),
    (0, 1): ("fa", "fas", "false_alarm", "false_alarms"),
    (0, 0): ("cr", "crs", "correct_rejection", "correct_rejections"),
}
_MAX_TRIES = 8


@dataclass
class Proposal:
    name: str
    options: dict[str, Any]
    reasons: list[str] = field(default_factory=list)
    unused_roles: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user should see at once: how the file was read, and which other tasks fit."""
    checked: str = ""
    to_do: str = ""

    @property
    def source(self) -> Source:
        return Source(**self.options)

    def add(self, options: Mapping[str, Any]) -> None:
        for option, value in options.items():
            if option == "where" and option in self.options:
                self.options[option] = f"({self.options[option]}) AND ({value})"
                continue
            if not isinstance(value, Mapping):
                self.options[option] = value
                continue
            table = self.options.setdefault(option, {})
            for name, item in value.items():
                adds_code = option == "missing" and name in table
                table[name] = f"{table[name]},{item}" if adds_code else item


def propose(files: Sequence[str], registry: Registry, stated: Mapping[str, Any]) -> list[Proposal]:
    """One dataset for each pattern, and one for each set of files that have the same columns.

    ``stated`` holds the options that the user gave, with None for the others.
    """
    if stated["task"]:
        roles.named_task(stated["task"], registry.tasks)
    groups: dict[object, tuple[list[str], Contents]] = {}
    for file in files:
        source = Source(file=file, **stated)
        identifiers = get_identifier_keys(source, registry.programs)
        contents = read_files(source, registry.readers, identifiers)
        is_pattern = [found.path for found in find_files([file])] != [Path(file)]
        alike = file if is_pattern else frozenset(map(key, contents.table.columns))
        groups.setdefault(alike, ([], contents))[0].append(file)
    proposals: dict[str, Proposal] = {}
    for members, contents in groups.values():
        name = first = Source(file=members).dataset_name
        while name in proposals:
            name = f"{first}-{len(proposals) + 1}" if name == first else f"{name}b"
        proposals[name] = proposal = Proposal(name, {"file": members, **stated})
        try:
            _propose_layout(proposal, contents.table, registry)
            _propose_mapping(proposal, contents.table, registry)
        except InputError as error:
            proposal.to_do = str(error)
        proposal.notes += [note for note in contents.notes if note not in proposal.to_do]
    return list(proposals.values())


def _propose_layout(proposal: Proposal, table: pl.DataFrame, registry: Registry) -> None:
    headers, tasks = table.drop(PLACE).columns, registry.tasks
    words = "|".join(word for names in _OUTCOMES.values() for word in names)
    matches = [m for h in headers if (m := re.fullmatch(rf"(?i)({words})(?:_(.+))?", h))]
    found = {m[1].lower() for m in matches}
    if all(found & set(names) for names in _OUTCOMES.values()):
        cell = {word: pair for pair, names in _OUTCOMES.items() for word in names if word in found}
        suffix = "_{condition}" if all(m[2] for m in matches) else ""
        proposal.add(
            {
                "task": proposal.options["task"] or ("detection" if "detection" in tasks else None),
                "unpivot": f"{{outcome:{'|'.join(cell)}}}{suffix}",
                "column": {"stimulus": "outcome", "response": "outcome"},
                "map": {
                    role: ",".join(f"{word}:{pair[side]}" for word, pair in cell.items())
                    for side, role in enumerate(("stimulus", "response"))
                },
            }
        )
        proposal.reasons.append("The headers look like counts of the four outcomes.")
        if suffix:
            proposal.reasons.append("If `condition` gives the signal's probability, map prior.")
    elif sum(map(is_number, headers)) > len(headers) / 2 and not reshaped(
        table, proposal.source, tasks, registry.programs
    ):
        wide = table.select(header for header in headers if is_number(header))
        if all(column.n_unique() <= 3 for column in wide):
            proposal.add({"unpivot": "{subject:d}=response"})
            proposal.reasons.append("The numbered columns look like one for each subject.")
        elif all(re.fullmatch("[01]{2,}", header) for header in wide.columns):
            proposal.add({"unpivot": "{pattern:d}"})
            proposal.reasons.append("The numbered columns look like counts of patterns.")
        elif not is_number(headers[0]) and all(map(_holds_counts, wide)):
            proposal.add({"unpivot": "{response}", "column": {"stimulus": headers[0]}})
            proposal.reasons.append(
                "It looks like a confusion matrix with a row for each stimulus."
            )
    elif _is_grid(
        [c.name.split("_") for c in table if c.name.count("_") == 1 and _holds_counts(c)], headers
    ):
        proposal.add({"unpivot": "{condition}_{level}"})
        proposal.reasons.append("The headers look like counts for each condition and level.")


def _holds_counts(column: pl.Series) -> bool:
    return not column.count() or (column.dtype == pl.Int64 and bool((column >= 0).all()))


def _is_grid(pairs: list[list[str]], headers: list[str]) -> bool:
    """Whether most headers are every combination of a few first and several second parts."""
    firsts, seconds = {first for first, _ in pairs}, {second for _, second in pairs}
    is_whole = len(pairs) == len(firsts) * len(seconds) > len(headers) / 2
    return is_whole and len(firsts) > 1 and len(seconds) > 2


def _propose_mapping(proposal: Proposal, table: pl.DataFrame, registry: Registry) -> None:
    if not proposal.options["task"]:
        _propose_task(proposal, table, registry)
    table = _reshape_table(table, proposal.source, registry)
    vocabulary = Vocabulary(registry.programs, table)
    task = choose_task(proposal.source, registry.tasks, table, vocabulary)
    proposal.add({"task": task.name})
    try:
        _apply_likely_options(proposal, registry)
    finally:
        # Only after the trial load, because stating a role turns off the checks on its meaning.
        _state_roles(proposal, task, table, vocabulary)


def _reshape_table(table: pl.DataFrame, source: Source, registry: Registry) -> pl.DataFrame:
    wide = reshaped(table, source, registry.tasks, registry.programs)
    return wide.table if wide else table


def _rank_layouts(source: Source, table: pl.DataFrame, registry: Registry) -> list[TaskMatch]:
    """Rank the tasks. In a confusion matrix, each task names the headers after its own outcome."""
    long = _reshape_table(table, source, registry)
    if long is table or source.unpivot:
        return rank_tasks(source, registry.tasks, long, Vocabulary(registry.programs, long))
    matches = []
    for name, task in registry.tasks.items():
        long = _reshape_table(table, source.model_copy(update={"task": name}), registry)
        matches += rank_tasks(source, {name: task}, long, Vocabulary(registry.programs, long))
    return sorted(matches, key=lambda match: match.score, reverse=True)


def _propose_task(proposal: Proposal, table: pl.DataFrame, registry: Registry) -> None:
    matches = _rank_layouts(proposal.source, table, registry)
    if len(matches) == 1:
        proposal.add({"task": matches[0].name})
    if len(matches) < 2:
        return
    best, *others = matches
    names = ", ".join(match.name for match in others)
    if best.score == others[0].score:
        raise InputError(f"the columns fit several tasks. Choose with --task: {best.name}, {names}")
    proposal.add({"task": best.name})
    proposal.notes.append(f"The columns fit {best.name} best. Other tasks that fit: {names}.")


def _state_roles(
    proposal: Proposal, task: Task, table: pl.DataFrame, vocabulary: Vocabulary
) -> None:
    origins = roles.assign_roles(proposal.source, task, table, vocabulary).origins
    # Stating count would turn off the check that it is not a trial number.
    unstated = {"count"}
    if not proposal.checked and "correct" not in task.roles and vocabulary.get_headers("correct"):
        unstated |= observation_roles(task)
    found = {role: roles.described(origin) for role, origin in origins.items()}
    proposal.add({"column": {role: text for role, text in found.items() if role not in unstated}})
    proposal.unused_roles = {n: role.about for n, role in task.all_roles.items() if n not in found}
    used = {header for origin in origins.values() for header in roles.inputs(origin)}
    if unused := [header for header in vocabulary.headers if header not in used]:
        unused.sort(key=lambda header: -table[header].count())
        proposal.reasons.append(f"Other columns: {listed(unused, 40)}.")


def _apply_likely_options(proposal: Proposal, registry: Registry) -> None:
    for tries_left in reversed(range(_MAX_TRIES)):
        try:
            dataset = load(
                proposal.source, registry.tasks, registry.readers, None, registry.programs
            )
            break
        except Unstated as error:
            if not error.likely or not tries_left:
                raise
            proposal.add(error.likely)
            proposal.reasons.append(f"{', '.join(error.likely)}: proposed to answer this. {error}.")
    trials = prepare(dataset, registry.tasks[dataset.task])
    units = "1 unit" if len(trials.units) == 1 else f"{len(trials.units):,} units"
    proposal.checked = f"{trials.n_obs.sum():,} trials in {units}"


def as_toml(proposals: Sequence[Proposal], folder: Path, plugins: Sequence[Path] = ()) -> str:
    """The config's text, for a file in ``folder``."""
    heading = _HEADING
    if plugins:
        heading += f"plugins = {_value(_relative(plugins, folder))}\n"
    return "\n".join([heading, *(_section(proposal, folder) for proposal in proposals)])


def _section(proposal: Proposal, folder: Path) -> str:
    heading = f"datasets.{_key(proposal.name)}"
    files = _relative(proposal.options["file"], folder)
    options = proposal.options | {"file": files if len(files) > 1 else files[0]}
    status = f"TO DO: {proposal.to_do}" if proposal.to_do else f"Reads as {proposal.checked}."
    lines = [f"[{heading}]", *map(_comment, [status, *proposal.notes, *proposal.reasons])]
    lines += [f"{k} = {_value(v)}" for k, v in options.items() if isinstance(v, str | int | list)]
    if not options["task"]:
        lines.append('# task = ""')
    if "where" not in options:
        lines.append('# where = ""  # a SQL test that the rows to keep must pass')
    for option, table in options.items():
        if isinstance(table, dict):
            lines += ["", f"[{heading}.{option}]"]
            roles_left = proposal.unused_roles if option == "column" else {}
            lines += [f"{_key(name)} = {_value(item)}" for name, item in table.items()]
            lines += [f'# {n} = ""  # {about}' for n, about in roles_left.items() if n not in table]
    return "\n".join(lines) + "\n"


def _relative(paths: Sequence[str | Path], folder: Path) -> list[str]:
    return [Path(os.path.relpath(path, folder)).as_posix() for path in paths]


def _comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(
        printable, 100, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
    )


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: str | int | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
