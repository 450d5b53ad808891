"""Files or a data frame, as one table of typed columns."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from deciban.core.errors import InputError
from deciban.core.reader import Reader, ReadOptions, refuse_oversize
from deciban.core.rows import as_labels, without
from deciban.loading import cells, columns
from deciban.loading.archives import Archive
from deciban.loading.cells import DecimalMark
from deciban.loading.downloading import fetch_url
from deciban.loading.duplicate_files import check_duplicate_files
from deciban.loading.fetching import read_bytes
from deciban.loading.files import Found, find_files, is_url
from deciban.loading.foreign_formats import describe_foreign_format
from deciban.loading.furniture import furniture_rows
from deciban.loading.headers import PLACE, key, listed
from deciban.loading.source import Source


@dataclass
class Contents:
    """The source's own columns, with ``_file`` and ``_row``."""

    table: pl.DataFrame
    mark: DecimalMark = None
    not_a_trial: int = 0
    headers: dict[str, list[str]] = field(default_factory=dict)
    """The columns that each file has."""
    found: dict[str, Found] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Sentences on what the readers decided, such as a missing header or data left out."""


def read_files(
    source: Source, readers: Sequence[Reader], identifiers: Mapping[str, str]
) -> Contents:
    """``identifiers`` maps the key of each column of names, not quantities, to its role or ""."""
    found, archives = _locate_files(source, readers)
    notes = [f"{path.name}: {note}." for path, one in archives.items() for note in one.notes]
    code_columns = {*identifiers, *map(key, source.by or ())}
    options = ReadOptions(
        sheet=source.sheet,
        encoding=source.encoding,
        header_row=source.header_row,
        column_expressions=tuple(source.column.values()),
        infer_schema=partial(
            columns.infer_schema, stated_mark=source.decimal, identifiers=code_columns
        ),
    )
    parts, spelling, height = {}, dict[str, str](), 0
    files_by_note = defaultdict(list)
    for name, file in found.items():
        file_notes: list[str] = []
        try:
            reader = _choose_reader(file.full_path.name, readers)
            if file.member is None:
                data = read_bytes(file.path, reader.max_bytes, source.sha256)
            else:
                data = archives[file.path].read_member(file.member, reader.max_bytes)
            table = _run_reader(reader, name, data, replace(options, add_note=file_notes.append))
            del data  # Release the bytes before the columns are converted.
            height += table.height
            refuse_oversize(height, table.width)
            parts[name] = part = _cleaned(table, source.decimal, identifiers)
        except InputError as error:
            raise InputError(f"{file.full_path}: {error}") from None
        for note in file_notes:
            files_by_note[note].append(name)
        keys = [key(header) for header in part.table.columns]
        uses = Counter(keys)
        part.table.columns = [
            spelling.setdefault(k, header) if uses[k] == 1 else header
            for k, header in zip(keys, part.table.columns, strict=True)
        ]
    notes += [f"{listed(names, 3)}: {note}." for note, names in files_by_note.items()]
    notes += check_duplicate_files({name: part.table for name, part in parts.items()})
    # A column in the files outranks the path, unless the user's pattern names it.
    stated = "".join(source.file)
    for name, part in parts.items():
        for column, value in found[name].parts.items():
            header = spelling.get(key(column), column)
            roles = {identifiers.get(key(own_header)) for own_header in part.table.columns}
            has_own = header in part.table or column in roles
            if not has_own or f"{{{column}}}" in stated:
                part.table = part.table.with_columns(pl.lit(value).alias(header))
    contents = _joined(parts, identifiers)
    for column in {column for file in found.values() for column in file.parts}:
        if (header := spelling.get(key(column), column)) in contents.table:
            typed = cells.typed(contents.table[header], identifier=key(column) in identifiers)
            contents.table = contents.table.with_columns(typed)
    contents.found, contents.notes = found, notes
    return contents


def read_frame(frame: Any, source: Source, identifiers: Collection[str]) -> Contents:
    table = _as_polars(frame)
    refuse_oversize(table.height, table.width)
    try:
        return _joined({source.dataset_name: _cleaned(table, source.decimal, identifiers)}, ())
    except InputError as error:
        raise InputError(f"{source.dataset_name}: {error}") from None


def _locate_files(
    source: Source, readers: Sequence[Reader]
) -> tuple[dict[str, Found], dict[Path, Archive]]:
    """The files, each under the shortest name that tells it from the others, and their archives."""
    if not source.file:
        raise InputError(f'{source.dataset_name} names no file. Give it file = "trials.csv"')
    suffixes = [suffix for reader in readers for suffix in reader.suffixes]
    patterns = [str(fetch_url(f, source.sha256, suffixes)) if is_url(f) else f for f in source.file]
    for pattern in patterns:
        if not find_files([pattern]):
            raise InputError(f"no file matches '{pattern}'. Check the path")
    matches = find_files(patterns)
    path_count = len({file.path for file in matches})
    if source.sha256 and path_count > 1:
        raise InputError(f"sha256 is the checksum of one file, but there are {path_count}")
    found, archives = [], dict[Path, Archive]()
    for file in matches:
        if not file.is_archive:
            found.append(file)
            continue
        try:
            if file.path not in archives:
                archives[file.path] = Archive(file.path, source.sha256)
            found += archives[file.path].find_members(file, readers)
        except InputError as error:
            raise InputError(f"{file.path}: {error}") from None
    paths = [os.path.abspath(file.full_path) for file in found]  # noqa: PTH100
    root = os.path.commonpath([Path(path).parent for path in paths])
    names = [Path(path).relative_to(root).as_posix() for path in paths]
    return dict(zip(names, found, strict=True)), archives


def _choose_reader(file_name: str, readers: Sequence[Reader]) -> Reader:
    """The one with the longest matching suffix."""
    name = file_name.lower().removesuffix(".gz")
    claims = [
        (len(suffix), reader)
        for reader in readers
        for suffix in reader.suffixes
        if suffix == "*" or name.endswith(suffix)
    ]
    if not claims:
        raise InputError("no reader takes this kind of file. Export it as CSV")
    return max(claims, key=lambda claim: claim[0])[1]


def _run_reader(reader: Reader, file_name: str, data: bytes, options: ReadOptions) -> pl.DataFrame:
    foreign_format = describe_foreign_format(file_name, data)
    # The catch-all reader would make a table of any text. Another reader is tried first.
    if foreign_format and "*" in reader.suffixes:
        raise InputError(foreign_format)
    try:
        return reader.read(data, options)
    except InputError:
        if content_mismatch := describe_foreign_format("", data, include_misnamed=False):
            raise InputError(content_mismatch) from None
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # Each format's library has errors of its own for a damaged file.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            foreign_format
            or f"the {reader.name} reader cannot read it ({cause}). "
            "Check that it is whole, and that its ending fits its format"
        ) from error


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame if isinstance(frame, pl.DataFrame) else frame.collect()
    if isinstance(frame, dict):
        try:
            return pl.DataFrame(frame, strict=False)
        except pl.exceptions.ShapeError:
            raise InputError("the columns differ in length. Give each a value per row") from None
    import narwhals
    from narwhals.dependencies import is_pandas_dataframe

    if is_pandas_dataframe(frame):
        return _from_pandas(frame)
    try:
        return pl.DataFrame(narwhals.from_native(frame, eager_only=True).to_polars())
    except TypeError:
        raise InputError(
            f"the data must be a path or a data frame, not {type(frame).__name__}"
        ) from None


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, because pyarrow may be absent, and refuses mixed types."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    names = [str(name) for name in frame.columns]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"the data frame has two columns named '{min(repeated)}'. Rename one")
    columns = []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        values = series.to_numpy()
        if values.dtype.kind in "mM":
            # pandas may count whole seconds, and Polars cannot.
            values = values.astype(f"{values.dtype.kind}8[us]")
        if values.dtype.kind in "Oc":
            plain = (value.tolist() if hasattr(value, "tolist") else value for value in values)
            gaps = series.isna().tolist()
            values = [None if gap else str(value) for value, gap in zip(plain, gaps, strict=True)]
        columns.append(pl.Series(name, values))
    return pl.DataFrame(columns)


def _cleaned(table: pl.DataFrame, stated: DecimalMark, identifiers: Collection[str]) -> Contents:
    if "_row" in table and table["_row"].dtype.is_integer():
        rows = table["_row"].cast(pl.UInt32)
    else:
        rows = pl.Series(np.arange(1, table.height + 1, dtype=np.uint32))
    named: dict[str, pl.Series] = {}
    for column in without(table, PLACE):
        # Polars takes * and ^...$ for patterns of names.
        name = re.sub(r"^(\*|\^.*\$)$", r"(\1)", column.name.strip())
        name = f"{name}#{len(named)}" if name in named else name
        named[name] = column.alias(name)
    tidy = columns.normalize_columns(list(named.values()))
    table = pl.DataFrame([c for c in tidy if c.count() or not c.name.startswith("column_")])
    if table.is_empty():
        raise InputError("it has no rows of data below a header")
    furniture = furniture_rows(table)
    table = table.hstack([rows.alias("_row")])
    if furniture.any():
        table = table.filter(~furniture)
    typed, mark = columns.typed(table.get_columns(), stated, identifiers)
    return Contents(pl.DataFrame(typed), mark, int(furniture.sum()))


def _joined(parts: dict[str, Contents], identifiers: Collection[str]) -> Contents:
    names = pl.Series("_file", list(parts), pl.Enum(list(parts)))
    tables = [
        part.table.hstack([names.new_from_index(index, part.table.height)])
        for index, part in enumerate(parts.values())
    ]
    marks = {part.mark for part in parts.values()} - {None}
    return Contents(
        _stacked(tables, identifiers) if len(tables) > 1 else tables[0],
        marks.pop() if len(marks) == 1 else None,
        sum(part.not_a_trial for part in parts.values()),
        {name: part.table.columns for name, part in parts.items()},
    )


def _stacked(tables: list[pl.DataFrame], identifiers: Collection[str]) -> pl.DataFrame:
    # A column that is empty in one file takes the type that it has in the others.
    tables = [t.cast({c.name: pl.Null for c in t if not c.count()}) for t in tables]
    kinds: dict[str, set[pl.DataType]] = {}
    for table in tables:
        for column, kind in table.schema.items():
            kinds.setdefault(column, set()).update({kind} - {pl.Null()})
    # A column that is text in one file and numbers in another is judged again, as a whole.
    mixed = {
        c for c, seen in kinds.items() if len(seen) > 1 and not all(k.is_numeric() for k in seen)
    }
    tables = [t.with_columns(as_labels(c) for c in t if c.name in mixed) for t in tables]
    table = pl.concat(tables, how="diagonal_relaxed").cast({pl.Null: pl.String})
    return table.with_columns(cells.typed(table[c], None, key(c) in identifiers) for c in mixed)
