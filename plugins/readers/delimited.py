"""Text with commas, semicolons, tabs, bars or spaces between its cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

import polars as pl

from deciban import InputError, Reader, ReadOptions, refuse_oversize
from deciban.plugins.readers.eprime import is_eprime_log, read_eprime_log
from deciban.plugins.readers.layout import find_layout, get_sample_row_count, make_column_names
from deciban.plugins.readers.records import is_json, read_json
from deciban.plugins.readers.text import EncodedText, decode_text, make_not_text_error
from deciban.plugins.readers.truncation import describe_truncation

_SEPARATORS = "\t;|, "
_SAMPLE_SIZE = 2**20
_TAIL_SIZE = 2**16
_MANY_BYTES = 2**28
_MANY_COLUMNS = 50
_GAPS = ("NA", "n/a")


class DelimitedText(Reader):
    """A text file. JSON and E-Prime logs share its endings, and are told by their content."""

    name = "delimited"
    suffixes = (".csv", ".tsv", ".txt", ".dat", "*")

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        text = decode_text(data, options)
        sample = text.open().read(_SAMPLE_SIZE)
        if "\0" in sample:
            raise make_not_text_error()
        if is_json(sample):
            return read_json(text, options)
        if is_eprime_log(sample):
            return read_eprime_log(text.open(), options)
        return _read_delimited(text, sample, options)


def _read_delimited(text: EncodedText, sample: str, options: ReadOptions) -> pl.DataFrame:
    # jsPsych keeps whole mouse tracks and pages of HTML in single cells.
    csv.field_size_limit(2**31 - 1)
    row_count = get_sample_row_count(options)
    lines = list(islice(text.open(), row_count))
    separator = _separator(lines[max((options.header_row or 0) - 1, 0) :] or lines)
    rows = list(islice(_rows(text.open(), separator), row_count))
    if separator == " ":
        rows = _join_comment_marks(rows)
    layout = find_layout(rows, options)
    start, header = layout.data_index, [name or "" for name in layout.header]
    body = rows[start:]
    if not header:
        header = [""] * max(len(body[0]), _usual_width(body))
    elif separator != "," or lines[min(start, len(lines)) - 1].startswith('"'):
        header = _with_row_names(header, body)
    # With a comma, cells beyond the header may be halves of numbers with a decimal comma.
    width = len(header) if separator in ", " else max(len(header), _usual_width([header, *body]))
    refuse_oversize(1, width)
    if len(text.data) > _MANY_BYTES or width > _MANY_COLUMNS:
        refuse_oversize(text.data.count(b"\n"), width)
    names = make_column_names(header, width)

    utf8 = text.to_utf8()
    ends_with_newline = utf8[-_TAIL_SIZE:].rstrip(b" \x1a").endswith(b"\n")
    last_line = utf8[-_TAIL_SIZE:].rstrip(b"\n").rpartition(b"\n")[2].decode(errors="replace")
    is_long = len(utf8) > _SAMPLE_SIZE
    if not is_long or _may_be_truncated(last_line, separator, body, ends_with_newline):
        numbered_rows = islice(enumerate(_rows(text.open(), separator), 1), start, None)
        truncation = describe_truncation(numbered_rows, ends_with_newline)
    else:
        truncation = None

    # Polars is far quicker, but the csv module forgives more, and says where a fault is.
    has_odd_quotes = f'{separator} "' in sample or last_line.count('"') % 2 == 1
    if is_long and separator != " " and not has_odd_quotes and not truncation:
        for schema in _make_schemas(names, body, options):
            with suppress(pl.exceptions.PolarsError):
                return _read_quickly(utf8, separator, schema, start)
    # An unclosed quote also makes the last row short, and is the better explanation.
    table = _read_carefully(text.open(), separator, names, header, start)
    if truncation:
        raise InputError(truncation)
    return table


def _may_be_truncated(
    last_line: str, separator: str, first_rows: list[list[str]], ends_with_newline: bool
) -> bool:
    """A fast test of the last line against the first rows, to avoid comparing it with all."""
    last_row = next(_rows([last_line], separator))
    rows = enumerate([*first_rows[:-1], last_row], start=1)
    is_short = len(last_row) < _usual_width(first_rows)
    return is_short or describe_truncation(rows, ends_with_newline) is not None


def _join_comment_marks(rows: list[list[str]]) -> list[list[str]]:
    """In "# level response", the mark is not a cell, unless the data have a column for it."""
    width = _usual_width(rows)
    return [
        [f"# {row[1]}", *row[2:]] if len(row) == width + 1 and row[0] in ("#", "%") else row
        for row in rows
    ]


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    source = (line.strip() for line in lines) if separator == " " else lines
    return csv.reader(source, delimiter=separator, skipinitialspace=True)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _separator(lines: list[str]) -> str:
    """The one that splits most rows alike. A tie goes to the one that is rarer in plain text."""

    def agreement(separator: str) -> float:
        rows = list(_rows(lines, separator))
        width = _usual_width(rows)
        alike = sum(len(row) == width for row in rows) * (width > 1)
        return alike * {" ": 0.3, ",": 0.9}.get(separator, 1)

    return max(_SEPARATORS, key=agreement)


def _with_row_names(header: list[str], body: list[list[str]]) -> list[str]:
    """R's write.table numbers the rows in a column that the header leaves out."""
    body = [row for row in body if row]
    if not body or any(len(row) != len(header) + 1 for row in body):
        return header
    numbers = [int(row[0]) if row[0].isdecimal() else 0 for row in body]
    numbered = numbers[0] > 0 and numbers == sorted(set(numbers))
    if numbered and any(row[-1] for row in body):
        return ["", *header]
    return header


def _make_schemas(names: list[str], body: list[list[str]], options: ReadOptions) -> list[pl.Schema]:
    """Fastest first: the sample's types, then floats for its integers, then text."""
    text_schema = pl.Schema(dict.fromkeys(names, pl.String))
    padded_rows = [[*row, *[""] * (len(names) - len(row))][: len(names)] for row in body]
    inferred = options.infer_schema(pl.DataFrame(padded_rows, text_schema, orient="row"))
    floats = {name: pl.Float64 if dtype == pl.Int64 else dtype for name, dtype in inferred.items()}
    return [inferred, pl.Schema(floats), text_schema]


def _read_quickly(data: bytes, separator: str, schema: pl.Schema, start: int) -> pl.DataFrame:
    table = pl.read_csv(
        data,
        has_header=False,
        schema=schema,
        separator=separator,
        skip_rows=start,
        null_values=[gap for gap in _GAPS if gap.encode() in data[:_SAMPLE_SIZE]] or None,
    )
    return table.with_row_index("_row", offset=start + 1)


def _read_carefully(
    text: TextIO, separator: str, names: list[str], header: list[str], start: int
) -> pl.DataFrame:
    # The empty line at the end is a row of its own, unless a quote is still open.
    rows = islice(enumerate(_rows(chain(text, ["\n"]), separator), 1), start, None)
    chunks, schema, last = [], dict.fromkeys(names, pl.String), (start, [""])
    while chunk := list(islice(rows, 100_000)):
        refuse_oversize(chunk[-1][0], len(names))
        cells = [_fitted(row, number, header, len(names), separator) for number, row in chunk]
        chunks.append(pl.DataFrame(cells, schema, orient="row"))
        last = chunk[-1]
    if last[1]:
        raise InputError(
            f"row {last[0]} opens a quote that is never closed. If the file is cut short, copy it "
            "again. Otherwise close or remove the quote"
        )
    return pl.concat(chunks).head(-1).with_row_index("_row", offset=start + 1)


def _fitted(
    row: list[str], number: int, header: list[str], width: int, separator: str
) -> list[str]:
    """The row at the table's width."""
    if "\n" in "".join(row) and any(_holds_rows(cell, width, separator) for cell in row):
        raise InputError(f"row {number} opens a quote that swallows later rows. Close or remove it")
    if len(row) == width:
        return row
    if any(cell.strip() for cell in row[width:]):
        is_sentence = not any(cell[:1].isdigit() for cell in row[1:])
        if is_sentence and any(" " in cell for cell in row):
            return [separator.join(row), *[""] * (width - 1)]
        raise InputError(
            f"row {number} has {len(row)} cells, but the header has {len(header)}. "
            f"Put quotes round any cell that holds {separator!r}"
        )
    return [*row, *[""] * (width - len(row))][:width]


def _holds_rows(cell: str, width: int, separator: str) -> bool:
    inner = cell.split("\n")[1:-1]
    return bool(inner) and all(line.count(separator) == width - 1 > 0 for line in inner)
