"""Tell an earlier export from a user's own table.

A signature decides where there is one. CSV has no room for it, and neither redirected standard
output nor version 0.1.0 wrote one, so those files are judged by their content.
"""

import io
import re
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import polars as pl
from sqlalchemy import Connection, Executable, func, select, text

from deciban.export.formats import LATEX_PREAMBLE, WARNING_PREFIXES, escape_text, write_text
from deciban.export.selection import VIEWS, Selection, get_view_columns
from deciban.serialising import csv_value
from deciban.signatures import verify_signature
from deciban.storage.queries import dataset_names
from deciban.storage.reading import TYPES
from deciban.storage.tables import data_versions, dataset_records, entries

MIN_DISTINCTIVE_COLUMNS = 11
"""The width of the narrowest view. So many of one view's names are no coincidence."""
MAX_HEADER_BYTES = 4096
MIN_COMPUTED_FLOAT_LENGTH = 14
XLSXWRITER_TIMESTAMP = (1980, 1, 31, 0, 0, 0)

_REQUIRED_COLUMNS = ("dataset", "model", "null_model", "run_id")
_CSV_PATTERNS = {
    pl.Boolean: "TRUE|FALSE",
    pl.Int64: "0|-?[1-9][0-9]*",
    pl.Float64: r"-?([0-9]+\.(0|[0-9]*[1-9])|[1-9](\.[0-9]+)?e[+-][0-9]{2,3}|inf|nan)",
}
_PRINTED_NUMBER = r"[0-9.,e+−∞$\\<-]+|[$\\−-]*infty\$|\\textless\{\}1e-[0-9]+"
_PRINTED_PATTERNS = {pl.Boolean: "yes|no", pl.Int64: "-?[0-9]+", pl.Float64: _PRINTED_NUMBER}
_LATEX_TABLE = re.compile(
    re.escape(LATEX_PREAMBLE) + r"\n\\begin\{tabular\}\{[lr]+\}\n\\toprule\n(.*\n)\\midrule\n"
    r"((?:.* \\\\\n)*)\\bottomrule\n\\end\{tabular\}\n"
)
_MARKDOWN_TABLE = re.compile(r"(\| .* \|\n)\|(?: ---:? \|)+\n((?:\| .* \|\n)*)\n*")


def is_earlier_export(connection: Connection, selection: Selection, path: Path) -> bool:
    """Return whether the file at ``path``, which ``selection`` is to replace, is an export."""
    file_format = selection.file_format
    if file_format != "csv" and (is_valid := verify_signature(path)) is not None:
        return is_valid
    if file_format == "xlsx":
        return _is_unsigned_workbook(path)
    try:
        table = _read_table(path, file_format)
    except (ValueError, pl.exceptions.PolarsError):
        return False
    for view in VIEWS:
        is_subset = set(table.columns) <= set(get_view_columns(connection, view))
        if not is_subset or not _has_view_types(table, view, file_format):
            continue
        if file_format in ("csv", "parquet") and table.width >= MIN_DISTINCTIVE_COLUMNS:
            return True
        if table.columns == selection.columns and _has_stored_names(connection, table, file_format):
            return True
        earlier = replace(selection, view=view, columns=table.columns)
        if _is_reproducible(connection, earlier, table, path):
            return True
    return False


def _is_unsigned_workbook(path: Path) -> bool:
    """A program that saves the workbook again changes the timestamps or adds shared strings."""
    with ZipFile(path) as archive:
        members = archive.namelist()
        timestamps = {member.date_time for member in archive.infolist()}
        if timestamps != {XLSXWRITER_TIMESTAMP} or "xl/sharedStrings.xml" in members:
            return False
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        headers = {
            name: {column.name for column in book.load_sheet(name, n_rows=0).selected_columns}
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError:
        return False
    return all(name in VIEWS and header <= TYPES[name].keys() for name, header in headers.items())


def _read_table(path: Path, file_format: str) -> pl.DataFrame:
    """Return Parquet typed, and other formats as text. Raise ValueError for a foreign layout."""
    known_columns = {name for view in VIEWS for name in TYPES[view]}
    with path.open("rb") as file:
        if file_format == "parquet":
            if not pl.read_parquet_schema(file).keys() <= known_columns:
                raise ValueError("the schema has a column of no view")
            file.seek(0)
            return pl.read_parquet(file)
        if file_format == "csv":
            # Quotes, a carriage return or a byte order mark make a name unknown too.
            header = file.readline(MAX_HEADER_BYTES).decode().removesuffix("\n").split(",")
            if not set(header) <= known_columns:
                raise ValueError("the header has a column of no view")
            file.seek(0)
            return pl.read_csv(file, infer_schema=False)
    return _parse_printed_table(path.read_text(encoding="utf-8"), file_format)


def _parse_printed_table(content: str, file_format: str) -> pl.DataFrame:
    content = re.sub(f"(?m)^{re.escape(WARNING_PREFIXES[file_format])}.*\n", "", content)
    match = (_MARKDOWN_TABLE if file_format == "md" else _LATEX_TABLE).fullmatch(content)
    if match is None:
        raise ValueError("the file is not one table")
    header, *rows = (
        line[2:-2].split(" | ") if file_format == "md" else line.removesuffix(r" \\").split(" & ")
        for line in "".join(match.groups()).splitlines()
    )
    if any(len(row) != len(header) for row in rows):
        raise ValueError("the rows differ in length")
    schema = [(name.replace("\\_", "_"), pl.String) for name in header]
    return pl.DataFrame([[cell or None for cell in row] for row in rows], schema, orient="row")


def _has_view_types(table: pl.DataFrame, view: str, file_format: str) -> bool:
    """Return whether every cell is spelled as an export spells a value of its column's type."""
    if any(table[name].has_nulls() for name in _REQUIRED_COLUMNS if name in table.columns):
        return False
    if file_format == "parquet":
        return all(dtype == TYPES[view][name] for name, dtype in table.schema.items())
    patterns = _CSV_PATTERNS if file_format == "csv" else _PRINTED_PATTERNS
    return all(
        column.str.contains(f"^(?:{pattern})$").all()
        for column in table
        if (pattern := patterns.get(TYPES[view][column.name].base_type()))
    )


def _has_stored_names(connection: Connection, table: pl.DataFrame, file_format: str) -> bool:
    """Return whether the datasets, models and units of the table are those of this database."""

    def read_names(query: Executable) -> set[str]:
        return {_serialise_name(name, file_format) for name in connection.scalars(query)}

    models = read_names(select(entries.c.model).distinct())
    stored_names = {"dataset": read_names(select(dataset_records.c.name))}
    stored_names |= {"model": models, "null_model": models}
    for name in stored_names.keys() & set(table.columns):
        if not set(table[name].unique()) <= stored_names[name]:
            return False
    has_computed_floats = _has_computed_floats(table, file_format)
    if has_computed_floats is False:
        return False
    units = set(table["unit"].drop_nulls().unique()) if "unit" in table.columns else set()
    if not units:
        return True
    shared_count = len(units & read_names(text("SELECT DISTINCT unit FROM fit_spans")))
    if has_computed_floats:
        return shared_count > 0
    # With no number as evidence, a list of a few units is more likely the user's own.
    smallest_unit_count = connection.scalar(select(func.min(data_versions.c.n_units))) or 1
    return 2 * shared_count >= smallest_unit_count


def _has_computed_floats(table: pl.DataFrame, file_format: str) -> bool | None:
    """Return whether some fraction has full precision, or None if the table cannot show it."""
    if file_format not in ("csv", "parquet"):
        return None
    float_columns = {name for view in VIEWS for name, t in TYPES[view].items() if t == pl.Float64}
    lengths = [
        column.cast(pl.String).filter(column.cast(pl.Float64) % 1 > 0).str.len_bytes()
        for column in table
        if column.name in float_columns
    ]
    if not any(column.len() for column in lengths):
        return None
    return any((column >= MIN_COMPUTED_FLOAT_LENGTH).any() for column in lengths)


def _serialise_name(name: str, file_format: str) -> str:
    if file_format == "parquet":
        return name
    return str(csv_value(name)) if file_format == "csv" else escape_text(name, file_format)


def _is_reproducible(
    connection: Connection, selection: Selection, table: pl.DataFrame, path: Path
) -> bool:
    """Return whether exporting ``selection`` gives exactly this file, so that nothing is lost."""
    file_format = selection.file_format
    if "dataset" in table.columns:
        names = {_serialise_name(name, file_format): name for name in dataset_names(connection)}
        datasets = [names.get(name) for name in table["dataset"].unique(maintain_order=True)]
        selection = replace(selection, datasets=[name for name in datasets if name is not None])
    frame = selection.read_frame(connection)
    if frame.height != table.height:
        return False
    if file_format == "parquet":
        return frame.equals(table)
    content = io.StringIO()
    write_text(content, file_format, frame)
    return content.getvalue().encode() == path.read_bytes()
