"""For text files and spreadsheets: locating the header and the data, and naming columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from deciban import InputError, ReadOptions
from deciban.plugins.readers.row_classification import (
    Cells,
    RowKind,
    classify_row,
    is_header_of_numbers,
    is_number,
)

SAMPLE_ROWS = 500
_MAX_PREAMBLE_ROWS = 10

Row = Sequence[str | None]


@dataclass(frozen=True)
class Layout:
    header: Row
    """Empty if the table has none."""
    data_index: int
    """The index of the first row of data."""


def get_sample_row_count(options: ReadOptions) -> int:
    """How many leading rows `find_layout` needs."""
    return SAMPLE_ROWS + (options.header_row or 0)


def find_layout(rows: Sequence[Row], options: ReadOptions) -> Layout:
    """The layout that ``options.header_row`` states, or else the one that ``rows`` show."""
    cells = [{i: c.strip() for i, c in enumerate(row) if c and c.strip()} for row in rows]
    if not any(cells):
        raise InputError("there is no data in it")
    if options.header_row:
        if options.header_row > len(rows) or not cells[options.header_row - 1]:
            raise InputError(
                f"--header-row is {options.header_row}, but that row is empty or past the end. "
                "Give the row of the column names, counted from 1"
            )
        return _make_layout(rows, options.header_row - 1)
    used = _get_used_columns(cells)
    wide_indices = _find_wide_rows(cells, used)
    if options.header_row == 0:
        return Layout((), _find_data_start(cells, wide_indices[0]))
    header_index = _find_header(cells, used, wide_indices)
    if header_index is not None:
        return _make_layout(rows, header_index)
    options.add_note(
        "there is no header row, so the columns are named column_1, column_2 and so on. "
        f"If row {wide_indices[0] + 1} is a header, add --header-row {wide_indices[0] + 1}"
    )
    return Layout((), _find_data_start(cells, wide_indices[0]))


def _find_data_start(cells: Sequence[Cells], first_wide: int) -> int:
    """Above the first wide row there may be titles, but also trials without a response."""
    index = first_wide
    while index and len(cells[index - 1]) > 1:
        if classify_row(cells[index - 1], cells[first_wide:]) is not RowKind.DATA:
            break
        index -= 1
    return index


def _make_layout(rows: Sequence[Row], header_index: int) -> Layout:
    """numpy.savetxt and many lab scripts write the header as a comment."""
    first, *others = rows[header_index]
    mark, _, name = (first or "").partition(" ")
    if mark == "#" and name.strip().isidentifier():
        first = name
    return Layout([first, *others], header_index + 1)


def _get_used_columns(cells: Sequence[Cells]) -> set[int]:
    uses = Counter(chain.from_iterable(cells))
    threshold = max(uses.values()) / 3
    return {column for column, count in uses.items() if count >= threshold}


def _is_remark(row: Cells) -> bool:
    first = row.get(0, "")
    return first.startswith("# ") or (len(row) == 2 and first.endswith((":", "=")))


def _find_wide_rows(cells: Sequence[Cells], used: set[int]) -> list[int]:
    """The indices of the rows that fill most of the table's columns, unlike a title."""
    minimum = max(min(2, len(used)), min(len(used) - 1, 0.7 * len(used)))
    filled = [index for index, row in enumerate(cells) if row]
    wide = [i for i in filled if len(used & cells[i].keys()) >= minimum]
    return [index for index in wide if not _is_remark(cells[index])] or filled


def _find_header(cells: Sequence[Cells], used: set[int], wide_indices: list[int]) -> int | None:
    """The header's index, or None if the table starts with data."""
    complete = [index for index in wide_indices if used <= cells[index].keys()]
    index = _choose_first_row(cells, wide_indices[0], complete)
    row = cells[index]
    kind = classify_row(row, cells[index + 1 :])

    # Rows of settings or of type names (E-Prime's STRING, INTEGER) may precede the header.
    has_numbers = any(map(is_number, row.values()))
    if has_numbers or len(set(row.values())) <= 2 / 3 * len(row):
        later = _find_later_header(cells, index, complete)
        if later is not None and kind is RowKind.DATA and has_numbers:
            raise InputError(
                f"row {later + 1} looks like a header, but row {index + 1} looks like data. Add "
                f"--header-row {later + 1} to skip the rows above it, or move the header to the top"
            )
        if later is not None:
            return later
    if kind is RowKind.HEADER:
        return index

    previous = cells[index - 1] if index else {}
    is_comment = previous.get(0, "").startswith("# ") and previous.keys() == used
    if is_comment and is_header_of_numbers(previous, cells[index:]):
        return index - 1
    if kind is RowKind.AMBIGUOUS:
        shown = ", ".join(repr(cell[:20]) for cell in list(row.values())[:6])
        raise InputError(
            f"row {index + 1} ({shown}) could be a header or data. Add --header-row {index + 1} "
            "if it names the columns, or --header-row 0 if there is no header"
        )
    return None


def _find_later_header(cells: Sequence[Cells], first_index: int, complete: list[int]) -> int | None:
    """The first of the last run of rows that could be names. A row of units may follow it."""
    indices = [
        index
        for index in complete
        if first_index < index <= first_index + _MAX_PREAMBLE_ROWS
        and cells[index] not in cells[first_index:index]
        and is_header_of_numbers(cells[index], cells[index + 1 :])
    ]
    return max((index for index in indices if index - 1 not in indices), default=None)


def _choose_first_row(cells: Sequence[Cells], first_wide: int, complete: list[int]) -> int:
    """The index of the table's first row, below any notes and any row of group names."""

    def has_only_names(index: int) -> bool:
        row = cells[index]
        below = [other for other in cells[index + 1 :] if other != row]
        recurs = any(other.get(i) == name for other in below for i, name in row.items())
        return any(below) and not recurs and not any(map(is_number, row.values()))

    # A block of notes as wide as the table is told from it by the blank row that follows.
    after_gap = (i for i in complete[1:20] if not cells[i - 1] and has_only_names(i))
    later = next(after_gap, None)
    if later is not None and cells[later] != cells[complete[0]] and later < len(cells) / 2:
        return later
    if complete and complete[0] != first_wide and has_only_names(complete[0]):
        return complete[0]
    return first_wide


def make_column_names(header: Row, width: int) -> list[str]:
    """Nameless columns become column_N, and repeated names NAME#1, NAME#2."""
    padded = [*header, *[None] * (width - len(header))][:width]
    names = [(name or "").strip() or f"column_{i}" for i, name in enumerate(padded, start=1)]
    total, seen = Counter([*names, "_row"]), Counter[str]()
    for index, name in enumerate(names):
        if total[name] > 1:
            seen[name] += 1
            names[index] = f"{name}#{seen[name]}"
    return names
