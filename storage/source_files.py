"""Record the data files that results were made from, and detect later changes to them."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from deciban.storage.sqlite_files import get_file_signature

_DESCRIPTOR_DIRECTORIES = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
"""A path such as /dev/stdin names another file in each process."""


class FileChange(NamedTuple):
    description: str
    is_certain: bool = True
    """False if the file could not be compared, and so may be unchanged."""


@dataclass
class FileSet:
    """The regular files under `root` that match the glob `pattern`."""

    root: str
    relative_root: str
    """`root` relative to the project directory, which it may move with."""
    pattern: str
    signatures: dict[str, list[int]] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)


class SourceFiles:
    """Create it before the files are read, so that a change during reading is detected later."""

    def __init__(self, patterns: Iterable[str], database: Path | None) -> None:
        self._directory = _get_project_directory(database)
        self._file_sets = [_list_file_set(pattern, self._directory) for pattern in patterns]

    def to_json(self) -> str:
        """Checksums are computed here, so that none is computed for a file that is refused."""
        for file_set in self._file_sets:
            for name, signature in file_set.signatures.items():
                path = Path(file_set.root, name)
                with suppress(OSError):
                    checksum = _compute_checksum(path, tuple(signature))
                    if list(get_file_signature(path)) == signature:
                        file_set.checksums[name] = checksum
        file_sets = [asdict(file_set) for file_set in self._file_sets]
        return json.dumps({"directory": str(self._directory), "file_sets": file_sets})


def find_file_change(record: str, database: Path | None) -> FileChange | None:
    """Return the first difference between the files and a `record` from `SourceFiles.to_json`."""
    content = json.loads(record)
    if "origin" in content:
        return _find_change_by_time(content["origin"]["files"], content["last_run_at"], database)
    changes = []
    for fields in content["file_sets"]:
        file_set = FileSet(**fields)
        if not file_set.signatures:  # It was a pipe or a file descriptor.
            continue
        try:
            change = _compare_file_set(file_set, Path(content["directory"]), database)
        except OSError as error:
            change = FileChange(f"{file_set.pattern} cannot be read ({error.strerror})", False)
        if change:
            changes.append(change)
    return max(changes, key=lambda change: change.is_certain, default=None)


def _find_change_by_time(
    files: list[str], last_run_at: str, database: Path | None
) -> FileChange | None:
    """Format 0001 has only the paths, each absolute and relative to the database.

    Moving or copying a project may change the time stamps, so only an unmoved file is judged.
    """
    paths = {Path(file) for file in files if Path(file).is_absolute()}
    if database:
        relative_files = [file for file in files if not Path(file).is_absolute()]
        paths &= {Path(os.path.normpath(database.parent / file)) for file in relative_files}
    latest_read_time = datetime.fromisoformat(last_run_at).timestamp() + 1  # It was rounded down.
    for path in sorted(paths):
        with suppress(PermissionError):
            if database and not path.exists():
                return FileChange(f"{path.name} has been removed")
            if path.is_file() and path.stat().st_mtime > latest_read_time:
                return FileChange(f"{path.name} was modified after the last run", False)
    return None


def _get_project_directory(database: Path | None) -> Path:
    """A PostgreSQL database has no directory, so the working directory stands in for it."""
    return database.parent if database else Path.cwd()


def _list_file_set(pattern: str, project_directory: Path) -> FileSet:
    path = Path(pattern).expanduser().absolute()
    root = next((parent for parent in path.parents if os.path.lexists(parent)), path.parent)
    name = path.relative_to(root).as_posix()
    glob_pattern = glob.escape(name) if os.path.lexists(path) else re.sub(r"\{\w+\}", "*", name)
    root = root.resolve()
    is_same_drive = root.drive == project_directory.drive
    relative_root = os.path.relpath(root, project_directory) if is_same_drive else str(root)
    file_set = FileSet(str(root), relative_root, glob_pattern)
    if path.parent in _DESCRIPTOR_DIRECTORIES:
        return file_set
    for match in _match_files(root, glob_pattern):
        with suppress(OSError):
            file_set.signatures[match] = list(get_file_signature(root / match))
    return file_set


def _match_files(root: Path, pattern: str) -> list[str]:
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(Path(name).as_posix() for name in names if os.path.isfile(root / name))  # noqa: PTH113


def _compare_file_set(
    file_set: FileSet, original_directory: Path, database: Path | None
) -> FileChange | None:
    directory = _get_project_directory(database)
    roots = [directory / file_set.relative_root, Path(file_set.root)]
    has_moved = directory != original_directory if database else not original_directory.is_dir()
    if not has_moved:
        del roots[0]
    for root in roots:
        if names := _match_files(root, file_set.pattern):
            return _compare_files(file_set, root, names)
    name = min(file_set.signatures)
    if has_moved:
        return FileChange(f"{name} was not found at its recorded path", False)
    with suppress(FileNotFoundError, NotADirectoryError):
        Path(file_set.root, name).stat()  # `glob` hides a permission error, which this raises.
    return FileChange(f"{name} has been removed")


def _compare_files(file_set: FileSet, root: Path, names: list[str]) -> FileChange | None:
    if removed := file_set.signatures.keys() - set(names):
        return FileChange(f"{min(removed)} has been removed")
    for name in names:
        if name not in file_set.signatures:
            return FileChange(f"{name} has been added")
        signature, recorded = get_file_signature(root / name), tuple(file_set.signatures[name])
        if signature == recorded:
            continue
        checksum = file_set.checksums.get(name)
        if signature[0] != recorded[0] or _compute_checksum(root / name, signature) != checksum:
            return FileChange(f"{name} has changed")
    return None


@lru_cache(maxsize=100_000)
def _compute_checksum(path: Path, signature: tuple[int, ...]) -> str:
    """`signature` is only the cache key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
