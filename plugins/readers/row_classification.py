"""Whether a row is a header or data, judged by how each cell compares with the column below it."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise

Cells = Mapping[int, str]
"""A row's non-empty cells, by column index."""

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d(?:[eE][-+]?\d+)?\s?%?")
_MISSING = re.compile(r"(?i)#?n/?a|nan|none|null|undefined|\.|\[\]")
_DIGITS = re.compile(r"[-+]?\d+")
_MIN_VALUES = 3
_MAX_COLUMNS = 200
_SAMPLED_VALUES = 40


class RowKind(Enum):
    HEADER = auto()
    DATA = auto()
    AMBIGUOUS = auto()


class _Evidence(Enum):
    WORD_ABOVE_NUMBERS = auto()
    UNIQUE_WORD = auto()
    """A word unlike the labels below it, which recur or share a pattern."""
    ATYPICAL_NUMBER = auto()
    TYPICAL_NUMBER = auto()
    SAME_PATTERN = auto()
    """As s01 above s02, or the value of a constant column."""
    RECURRING_WORD = auto()
    """Weak evidence of data: a column named correct may hold the label correct."""
    NONE = auto()


_NAME_EVIDENCE = (_Evidence.WORD_ABOVE_NUMBERS, _Evidence.UNIQUE_WORD)
_DATA_EVIDENCE = (_Evidence.TYPICAL_NUMBER, _Evidence.SAME_PATTERN, _Evidence.RECURRING_WORD)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def get_pattern(cell: str) -> str:
    """``cell`` with each run of digits replaced by 0."""
    return _DIGITS.sub("0", cell)


def classify_row(row: Cells, rows_below: Sequence[Cells]) -> RowKind:
    evidence = _collect_evidence(row, rows_below)
    counts = Counter(evidence.values())
    name_count = sum(counts[kind] for kind in _NAME_EVIDENCE)
    data_count = sum(counts[kind] for kind in _DATA_EVIDENCE)
    if counts[_Evidence.WORD_ABOVE_NUMBERS] and name_count > data_count:
        return RowKind.HEADER
    if any(map(is_number, row.values())):
        return _classify_row_with_numbers(row, rows_below, evidence)
    if name_count >= data_count:
        return RowKind.HEADER
    if counts[_Evidence.WORD_ABOVE_NUMBERS] > counts[_Evidence.SAME_PATTERN]:
        return RowKind.HEADER
    is_data = counts[_Evidence.SAME_PATTERN] > name_count or (
        not name_count and data_count > len(evidence) / 2
    )
    return RowKind.DATA if is_data else RowKind.AMBIGUOUS


def is_header_of_numbers(row: Cells, rows_below: Sequence[Cells]) -> bool:
    """Whether ``row`` holds only distinct words, of which several stand above numbers."""
    if any(map(is_number, row.values())) or len(set(row.values())) < 0.9 * len(row):
        return False
    counts = Counter(_collect_evidence(row, rows_below).values())
    data_count = sum(counts[kind] for kind in _DATA_EVIDENCE)
    return counts[_Evidence.WORD_ABOVE_NUMBERS] >= 2 + data_count


def _classify_row_with_numbers(
    row: Cells, rows_below: Sequence[Cells], evidence: Mapping[int, _Evidence]
) -> RowKind:
    """Data, or the header of a wide table, whose numbers are responses, levels or subjects."""
    counts = Counter(evidence.values())
    numeric_columns = [column for column, cell in row.items() if is_number(cell)]
    numbers = [_to_float(row[column]) for column in numeric_columns]
    first_column = min(column for cells in (row, *rows_below) for column in cells)
    corner = evidence.get(first_column, _Evidence.NONE)
    has_corner = first_column not in numeric_columns and corner not in _DATA_EVIDENCE
    has_corner &= not _MISSING.fullmatch(row.get(first_column, ""))
    numbers_below = [
        [_to_float(cells.get(column, "")) for column in numeric_columns]
        for cells in rows_below
        if cells
    ]
    numbers_recur = numbers in numbers_below
    if counts[_Evidence.WORD_ABOVE_NUMBERS]:
        is_header = has_corner and first_column in row and not numbers_recur
        return RowKind.HEADER if is_header else RowKind.AMBIGUOUS
    if len(numbers) < 2 or len({row[column] for column in numeric_columns}) < len(numbers):
        return RowKind.DATA
    if counts[_Evidence.SAME_PATTERN] or counts[_Evidence.RECURRING_WORD]:
        return RowKind.DATA
    if numbers_recur:
        is_long_row = len(numbers) >= 5 and _is_progression(numbers)
        could_be_header = is_long_row or corner is _Evidence.UNIQUE_WORD
        return RowKind.AMBIGUOUS if could_be_header else RowKind.DATA

    is_rarely_sorted = sum(map(_is_sorted, numbers_below)) <= len(numbers_below) / 2
    is_sorted = _is_sorted(numbers) and is_rarely_sorted
    is_atypical = counts[_Evidence.ATYPICAL_NUMBER] > len(numbers) / 2
    is_progression = _is_progression(numbers) and not any(map(_is_progression, numbers_below))
    if not has_corner:
        if is_atypical and (is_progression or len(numbers) >= 5):
            return RowKind.HEADER
        is_long_sequence = is_sorted and len(numbers) >= 5
        could_be_header = is_atypical or is_long_sequence or (is_progression and len(numbers) > 2)
        return RowKind.AMBIGUOUS if could_be_header else RowKind.DATA
    row_labels = {_to_float(cells.get(first_column, "")) for cells in rows_below}
    is_named = corner is _Evidence.UNIQUE_WORD or first_column not in row
    if is_atypical or is_progression or row_labels >= set(numbers):
        return RowKind.HEADER
    if is_sorted and (is_named or len(numbers) >= 5):
        return RowKind.HEADER
    return RowKind.AMBIGUOUS if is_named or is_sorted else RowKind.DATA


def _collect_evidence(row: Cells, rows_below: Sequence[Cells]) -> dict[int, _Evidence]:
    # A few copies of the row may be a repeated header. Many are data.
    other_rows = [cells for cells in rows_below if cells != row]
    if len(rows_below) - len(other_rows) > max(1, len(rows_below) / 4):
        is_text_only = not any(is_number(cell) for cells in other_rows for cell in cells.values())
        if is_text_only or any(map(is_number, row.values())):
            other_rows = list(rows_below)
    evidence = {}
    for column, cell in list(row.items())[:_MAX_COLUMNS]:
        values = [cells[column] for cells in other_rows if column in cells]
        evidence[column] = _compare_cell(cell, values)
    return evidence


def _compare_cell(cell: str, values: list[str]) -> _Evidence:
    recurs = cell in values
    sample = values[:: len(values) // _SAMPLED_VALUES + 1]
    sample = [value for value in sample if not _MISSING.fullmatch(value)]
    if not sample or _MISSING.fullmatch(cell):
        return _Evidence.NONE
    numbers = [value for value in sample if is_number(value)]
    if is_number(cell):
        is_typical = recurs or (numbers and _is_typical_number(cell, numbers))
        return _Evidence.TYPICAL_NUMBER if is_typical else _Evidence.ATYPICAL_NUMBER
    if len(numbers) == len(sample) and not recurs:
        return _Evidence.WORD_ABOVE_NUMBERS
    pattern = get_pattern(cell)
    patterns = Counter(map(get_pattern, sample))
    if patterns[pattern] == len(sample) or (pattern != cell and patterns[pattern]):
        return _Evidence.SAME_PATTERN
    if recurs:
        return _Evidence.RECURRING_WORD
    if len(numbers) >= len(sample) / 2:
        return _Evidence.WORD_ABOVE_NUMBERS
    singleton_count = sum(count == 1 for count in patterns.values())
    return _Evidence.UNIQUE_WORD if singleton_count <= len(sample) / 5 else _Evidence.NONE


def _is_typical_number(cell: str, values: list[str]) -> bool:
    """Whether ``cell`` lies within one range's width of ``values``, and is written like them."""
    if _is_zero_padded(cell) and not any(len(value) == len(cell) for value in values):
        return False
    if len(values) < _MIN_VALUES:
        return True
    number, numbers = _to_float(cell), [_to_float(value) for value in values]
    if not number.is_integer() and all(other.is_integer() for other in numbers):
        return False
    low, high = min(numbers), max(numbers)
    return not (number < low - (high - low) or number > high + (high - low))


def _is_zero_padded(cell: str) -> bool:
    return len(cell) > 1 and cell.startswith("0") and cell.isdecimal()


def _to_float(cell: str) -> float:
    """An approximate value for comparisons, or NaN."""
    try:
        return float(cell.replace(",", ".").replace("−", "-").removesuffix("%"))
    except ValueError:
        return math.nan


def _is_sorted(numbers: list[float]) -> bool:
    steps = [second - first for first, second in pairwise(numbers)]
    return all(step > 0 for step in steps) or all(step < 0 for step in steps)


def _is_progression(numbers: list[float]) -> bool:
    """Whether the numbers count up from 0 or 1, or are three or more with a constant step."""
    steps = [second - first for first, second in pairwise(numbers)]
    if len(steps) == 1:
        return numbers in ([0, 1], [1, 2])
    return steps[0] != 0 and all(math.isclose(step, steps[0]) for step in steps)
