"""Detecting a delimited file that ends in the middle of a row."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from statistics import median

from deciban.plugins.readers.row_classification import get_pattern

_MAX_COMPARED_ROWS = 2000
_MIN_COMPARED_CELLS = 20
_DECIMAL = re.compile(r"[-+]?\d*(?:[.,](\d*))?")
_INCOMPLETE_NUMBER = re.compile(r"[-+]|[-+]?\d+(?:[.,]|(?:[.,]\d+)?[eE][-+]?)")


def describe_truncation(
    numbered_rows: Iterable[tuple[int, list[str]]], ends_with_newline: bool
) -> str | None:
    """An error message if the last of the data rows is incomplete, else None."""
    widths, recent_rows = Counter[int](), deque[list[str]](maxlen=_MAX_COMPARED_ROWS)
    last_number = previous_number = 0
    for number, row in numbered_rows:
        if len(row) > 1 or "".join(row).strip():
            widths[len(row)] += 1
            recent_rows.append(row)
            previous_number, last_number = last_number, number
    if len(recent_rows) < 2:
        return None
    last_row = recent_rows.pop()
    widths -= Counter([len(last_row)])
    width = widths.most_common(1)[0][0]
    full_rows = [row for row in recent_rows if len(row) == width]
    if not full_rows or _is_footer(last_row, full_rows):
        return None

    remedy = "Copy the file again. Only if the rest cannot be recovered, delete that row"
    if len(last_row) < width:
        is_ragged = any(1 < other < width for other in widths)
        is_double_spaced = last_number > 1.5 * widths.total()
        follows_blank_row = last_number > previous_number + 1 and not is_double_spaced
        could_be_footer = ends_with_newline and (len(last_row) == 1 or follows_blank_row)
        if is_ragged or could_be_footer:
            return None
        return (
            f"row {last_number} is cut short: it has {len(last_row)} of {width} cells, and the "
            f"file ends there. {remedy}"
        )
    # Several empty cells at the end are a trial without a response.
    if ends_with_newline or len(last_row) > width or not any(last_row[-2:]):
        return None
    if _is_incomplete_cell(last_row[-1].strip(), [row[-1].strip() for row in full_rows]):
        return (
            f"row {last_number} is cut short: the file ends in its last cell, {last_row[-1][:40]!r}"
            f", which is shorter than those above it. {remedy}. If the row is complete, end it "
            "with a line break"
        )
    return None


def _is_footer(row: list[str], data_rows: Sequence[list[str]]) -> bool:
    """Whether ``row`` is a remark or a total, rather than the beginning of a row of data."""

    def starts_like_data(index: int) -> bool:
        pattern = get_pattern(row[index].strip().rstrip("+-"))
        return any(get_pattern(other[index].strip()).startswith(pattern) for other in data_rows)

    if row[0].startswith("# "):
        return True
    if starts_like_data(0):
        return False
    # The first cell may be a new label, such as the next subject's name.
    compared = range(1, min(len(row), len(data_rows[0])))
    is_total = re.match(r"(?i)(grand )?total|sum|mean|average", row[0])
    return bool(is_total) or not compared or not all(map(starts_like_data, compared))


def _is_incomplete_cell(cell: str, values: list[str]) -> bool:
    """Whether ``cell`` is better explained as the beginning of a value than as a new value."""
    if cell in values:
        return False
    if _INCOMPLETE_NUMBER.fullmatch(cell) and not any(map(_INCOMPLETE_NUMBER.fullmatch, values)):
        return any(value.startswith(cell) for value in values) or cell not in "+-"
    if len(values) < _MIN_COMPARED_CELLS:
        return False
    counts = Counter(values)
    is_categorical = len(counts) <= len(values) / 5
    if not cell or (is_categorical and any(value.startswith(cell) for value in counts)):
        return True
    numbers = [match for value in values if value and (match := _DECIMAL.fullmatch(value))]
    number = _DECIMAL.fullmatch(cell)
    if not number or len(numbers) < _MIN_COMPARED_CELLS:
        return False
    digit_count, digit_counts = len(number[1] or ""), [len(match[1] or "") for match in numbers]
    if digit_count < min(digit_counts):
        # A trailing zero shows that the writer always gives the same number of decimals.
        is_fixed = len(set(digit_counts)) == 1 and any(m[1].endswith("0") for m in numbers)
        return is_fixed or digit_count <= min(3, median(digit_counts) - 3)
    # An integer that has lost a digit is a tenth of its value. 0 is a code for no response.
    positive = [int(match[0]) for match in numbers if match[0].isdecimal() and int(match[0])]
    is_integer_column = max(digit_counts) == 0 and bool(positive)
    return is_integer_column and cell.isdecimal() and 0 < 3 * int(cell) < min(positive)
