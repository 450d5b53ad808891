"""A dataset's name belongs to one source and task, so that no run overwrites another's results."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from deciban.core.dataset import Dataset
from deciban.loading.files import is_url
from deciban.runner.contest import Request
from deciban.storage.runs import as_json


@dataclass(frozen=True)
class Origin:
    """Each path is kept both whole and relative to the database, which it may move with."""

    label: str
    files: list[str] = field(default_factory=list)
    config: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request, database: Path | None) -> "Origin":
        source, config = request.source, spellings(filter(None, [request.config]), database)
        if request.data is None and source.file:
            urls = [_without_secrets(file) for file in source.file if is_url(file)]
            files = [*urls, *spellings(source.paths, database)]
            label = files[0] if files else source.file[0]
        else:
            is_frame = request.data is not None and not isinstance(request.data, Dataset)
            name = request.data.name if isinstance(request.data, Dataset) else source.name
            label = "a data frame" if is_frame else f"a Dataset named {name}"
            files = [label]
        return cls(label, files, config, source.mapping_options())

    @classmethod
    def parse(cls, text: str) -> "Origin":
        return cls(**json.loads(text))

    def __str__(self) -> str:
        return as_json(asdict(self))

    def conflict(self, stored: "Origin") -> str | None:
        """Why this may not take over the stored one's name."""
        if set(self.config) & set(stored.config):
            return None
        if not set(self.files) & set(stored.files):
            return f"comes from {stored.label}"
        adopted = self.config and not stored.config
        if self.options != stored.options and not adopted:
            keys = sorted(self.options.keys() | stored.options.keys())
            key = next(key for key in keys if self.options.get(key) != stored.options.get(key))
            was = as_json(stored.options[key]) if key in stored.options else "not given"
            return f"was mapped with other options (--{key.replace('_', '-')} was {was})"
        return None


def spellings(paths: Iterable[Path], database: Path | None) -> list[str]:
    whole = [path.resolve() for path in paths]
    near = [
        os.path.relpath(p, database.parent) for p in whole if database and p.drive == database.drive
    ]
    return [*map(str, whole), *near]


def _without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
