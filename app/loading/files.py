"""Finding the files of a dataset, and what their paths say about them."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from deciban.core.errors import InputError

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_INSIDE_ARCHIVE = re.compile(r"(?i)(.+?\.zip)/(.+)")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
_BIDS_ENTITIES = {"sub": "subject", "ses": "session", "run": "run"}


@dataclass(frozen=True)
class Found:
    path: Path
    parts: dict[str, str] = field(default_factory=dict)
    """Columns that the path supplies."""
    study: str | None = None
    """Files with the same value here, if not None, use one set of subject codes."""
    member: str | None = None
    """If ``path`` is a zip archive, a member's name, or a pattern that `match_members` expands."""

    @property
    def full_path(self) -> Path:
        """As if an archive were a directory."""
        return self.path / (self.member or "")

    @property
    def is_archive(self) -> bool:
        return self.path.suffix.lower() == ".zip" and not self.path.is_dir()


def is_url(file: str) -> bool:
    return file.lower().startswith(("http://", "https://"))


def find_files(patterns: Sequence[str]) -> list[Found]:
    """Each file once. A plain path is returned even if nothing is there."""
    found: dict[tuple[Path, str | None], Found] = {}
    for pattern in patterns:
        for one in _matches(Path(pattern).expanduser().as_posix()):
            found.setdefault((one.path.resolve(), one.member), one)
    return list(found.values())


def match_members(archive: Found, names: Sequence[str]) -> list[Found]:
    """Those of an archive's member ``names`` that its pattern matches. With no pattern, all."""
    pattern = archive.member or "**/*"
    matcher = _matcher(pattern)
    members = []
    for name in [pattern] if pattern in names else sorted(names, key=_natural):
        match = matcher.fullmatch(name)
        if not match and name != pattern:
            continue
        if match and match.groupdict():
            parts, study = match.groupdict(), _study(archive.path, match)
        else:
            found = _with_bids_parts(archive.path / name)
            parts, study = found.parts, found.study
        members.append(Found(archive.path, archive.parts | parts, archive.study or study, name))
    return members


def _matches(pattern: str) -> list[Found]:
    if (inside := _INSIDE_ARCHIVE.fullmatch(pattern)) and not os.path.lexists(pattern):
        archives = [file for file in _matches(inside[1]) if file.is_archive]
        if archives:
            return [replace(archive, member=inside[2]) for archive in archives]
    if os.path.lexists(pattern) or not re.search(r"[*?{\[]", pattern):
        return [_with_bids_parts(Path(pattern))]
    # Folders that exist are meant literally, whatever brackets their names hold.
    root = next(folder for folder in Path(pattern).parents if os.path.lexists(folder))
    rest = Path(pattern).relative_to(root).as_posix()
    names = glob.glob(_PLACEHOLDER.sub("*", rest), root_dir=root, recursive=True)  # noqa: PTH207
    names = sorted((Path(n).as_posix() for n in names if (root / n).is_file()), key=_natural)
    if not _PLACEHOLDER.search(rest):
        return [_with_bids_parts(root / name) for name in names]
    matcher = _matcher(rest)
    matches = filter(None, map(matcher.fullmatch, names))
    return [Found(root / m[0], m.groupdict(), _study(root, m)) for m in matches]


def _natural(name: str) -> list[str]:
    """Session 10 comes after session 9."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _matcher(pattern: str) -> re.Pattern[str]:
    regex = ""
    for piece in re.split(r"(\{\w+\}|\*\*/|[*?]|\[[^]]+\])", pattern):
        if name := _PLACEHOLDER.fullmatch(piece):
            seen = f"(?P<{name[1]}>" in regex
            regex += f"(?P={name[1]})" if seen else f"(?P<{name[1]}>[^/]+?)"
        else:
            is_class = re.fullmatch(r"\[[^]]+\]", piece)
            regex += (
                _translate_class(piece) if is_class else _WILDCARDS.get(piece, re.escape(piece))
            )
    try:
        return re.compile(regex)
    except re.error as error:
        raise InputError(f"cannot read the pattern '{pattern}': {error.msg}") from None


def _translate_class(piece: str) -> str:
    """A glob's [a-c] or [!a-c] as a regular expression."""
    negation, characters = ("^/", piece[2:-1]) if piece[1] == "!" else ("", piece[1:-1])
    return f"[{negation}{'-'.join(map(re.escape, characters.split('-')))}]"


def _study(root: Path, match: re.Match[str]) -> str | None:
    """What is left of the path without its subject, session and run."""
    parts = match.groupdict()
    if "subject" not in parts:
        return None
    rest = match[0]
    for name in sorted(parts.keys() & _BIDS_ENTITIES.values(), key=match.start, reverse=True):
        rest = rest[: match.start(name)] + rest[match.end(name) :]
    return f"{root}/{rest}"


def _with_bids_parts(path: Path) -> Found:
    whole = path.absolute().as_posix()
    subject = re.search(r"/sub-[A-Za-z0-9]+(?=[_/.])", whole)
    if not subject or not path.name.startswith("sub-"):
        return Found(path)
    entities = re.findall(r"[/_](sub|ses|run)-([A-Za-z0-9]+)(?=[_/.])", whole[subject.start() :])
    parts = {_BIDS_ENTITIES[entity]: label for entity, label in entities}
    return Found(path, parts, whole[: subject.start()])
