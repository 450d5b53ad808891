"""Where a dataset comes from and how it maps onto a task: the flags, as one validated value."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)

from deciban.core.errors import InputError
from deciban.core.spec import suggestion
from deciban.loading.files import find_files, is_url

_NOT_MAPPING = {"file", "sha256", "name", "task", "model", "vary", "description", "citation"}
_FOLDER_WORDS = re.compile(r"[*?{]")


class Unstated(InputError):
    """A refusal that one more option would lift. `deciban init` proposes the likely one."""

    def __init__(self, message: str, likely: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.likely = likely or {}


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, int | float) else value


def _many(value: Any) -> list[Any]:
    many = isinstance(value, list | tuple | set | frozenset)
    return [_text(item) for item in (value if many else [value])]


def _comma_separated(value: Any) -> list[str]:
    parts = (part.strip() for item in _many(value) for part in str(item).split(","))
    return list(dict.fromkeys(filter(None, parts)))


def _pairs(value: Any, separator: str = "=") -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(str(_text(key)).strip(), item) for key, item in value.items()]
    pairs = []
    for text in map(str, _many(value)):
        # A label may hold a colon, and an expression an equals sign.
        key, found, item = text.rpartition(":") if separator == ":" else text.partition("=")
        if not found or not (key.strip() or separator == ":"):
            shape = "LABEL:VALUE, as in A:1,B:0" if separator == ":" else "NAME=VALUE"
            raise ValueError(f"'{text}' must be written {shape}")
        pairs.append((key.strip(), item.strip()))
    return pairs


def _assignments(value: Any, separator: str = "=") -> dict[str, Any]:
    assigned: dict[str, Any] = {}
    for key, item in _pairs(value, separator):
        text = "" if item is None else _text(item)
        if assigned.setdefault(key, text) != text:
            raise ValueError(f"'{key}' is given twice. Keep one")
    return assigned


def _codes(value: Any) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for column, item in _pairs(value):
        codes[column] = sorted({*codes.get(column, ()), *_comma_separated(item)})
    return codes


def _recodings(value: Any) -> dict[str, dict[str, Any]]:
    labels: dict[str, list[str]] = {}
    for role, item in _pairs(value):
        if isinstance(item, Mapping):
            parts = [f"{key}:{code}" for key, code in _assignments(item).items()]
        else:
            parts = _comma_separated(item)
        labels.setdefault(role, []).extend(parts)
    return {role: _assignments(parts, ":") for role, parts in labels.items()}


def _conjunction(value: Any) -> Any:
    filters = _many(value)
    return filters[0] if len(filters) == 1 else " AND ".join(f"({one})" for one in filters)


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_many)]
Names = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]
Assignments = Annotated[dict[str, str], BeforeValidator(_assignments)]


def readable(error: ValidationError, known: list[str]) -> str:
    """The first of pydantic's complaints, as a sentence."""
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        return f"there is no option '{place}'. {suggestion(str(first['loc'][-1]), known)}"
    if first["type"] == "value_error":
        return f"{place}: {first['ctx']['error']}".removeprefix(": ")
    return f"{place}: {first['msg']}" + f", not {first['input']!r}" * (first["type"] != "missing")


class Options(BaseModel):
    """Keys take a hyphen or an underscore, None means "not given", and errors are readable."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InputError(readable(error, list(type(self).model_fields))) from None

    @model_validator(mode="wrap")
    @classmethod
    def _given(cls, options: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(options, Mapping):
            options = {k.replace("-", "_"): v for k, v in options.items() if v is not None}
        return handler(options)


class Lookup(Options):
    """Summaries of a second file, added to each row that agrees with them in the ``on`` columns."""

    file: Text
    on: Names = Field(min_length=1)
    where: Annotated[str, BeforeValidator(_conjunction)] = ""
    column: Assignments = Field(min_length=1)


class Source(Options):
    """Each field takes its flag's text, a TOML value, or the natural Python value."""

    file: Texts = ()
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")] | None = None
    name: Text | None = None
    task: str | None = None
    sheet: Text | None = None
    header_row: Annotated[int, Field(ge=0)] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    subjects: Literal["same", "separate"] | None = None
    unpivot: str | None = None
    missing: Annotated[dict[str, tuple[str, ...]], BeforeValidator(_codes)] = {}
    lookup: Lookup | None = None
    where: Annotated[str, BeforeValidator(_conjunction)] = ""
    column: Assignments = {}
    map: Annotated[dict[str, dict[str, str]], BeforeValidator(_recodings)] = {}
    set: Assignments = {}
    rt_unit: Literal["s", "ms"] | None = None
    stack: Text | None = None
    by: Names | None = None
    """None: the subject, if there is one. Empty: everything is one unit."""
    model: Texts = ()
    vary: Texts = ()
    description: str = ""
    citation: str = ""

    @property
    def paths(self) -> list[Path]:
        """The local files, with patterns expanded. A URL has none."""
        return [found.path for found in find_files([f for f in self.file if not is_url(f)])]

    @property
    def dataset_name(self) -> str:
        """The given name, else one file's stem, else the folder that holds the files."""
        if self.name or not self.file:
            return self.name or "data"
        first = self.file[0]
        if is_url(first):
            return stem(unquote(urlsplit(first).path)) or "data"
        if len(self.file) == 1 and (Path(first).exists() or not _FOLDER_WORDS.search(first)):
            return stem(first)
        folders = [Path(_FOLDER_WORDS.split(file)[0] + "x").absolute().parent for file in self.file]
        return Path(os.path.commonpath(folders)).resolve().name or "data"

    def mapping_options(self) -> dict[str, Any]:
        """The options that change the data, in one spelling, fit for JSON."""
        options = self.model_dump(mode="json", exclude=_NOT_MAPPING, exclude_defaults=True)
        if self.lookup:
            # The study's folder may move.
            options["lookup"]["file"] = Path(self.lookup.file).name
        return {
            key: dict(sorted(value.items())) if isinstance(value, dict) else value
            for key, value in sorted(options.items())
        }

    def relative_to(self, folder: Path) -> Self:
        """With its relative paths read from this folder."""

        def placed(file: str) -> str:
            return file if is_url(file) else str(folder / Path(file).expanduser())

        changes: dict[str, Any] = {"file": tuple(placed(file) for file in self.file)}
        if self.lookup:
            changes["lookup"] = self.lookup.model_copy(update={"file": placed(self.lookup.file)})
        return self.model_copy(update=changes)


def stem(file: str) -> str:
    """A file's name without its folder, its format's ending and ".gz"."""
    return PurePosixPath(re.sub(r"(?i)\.gz$", "", Path(file).name)).stem
