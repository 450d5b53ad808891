"""Values that are possible, but far more likely to be a code or another unit."""

from typing import cast
from unicodedata import normalize

import numpy as np
import polars as pl
from scipy.special import pdtrc

from deciban.core.arrays import Array
from deciban.core.errors import InputError
from deciban.loading import cells
from deciban.loading.advice import (
    count_labels,
    format_column_option,
    format_options,
    refuse_cells,
)
from deciban.loading.coding import decode_binary
from deciban.loading.headers import quoted
from deciban.loading.role_column import RoleColumn
from deciban.loading.source import Unstated
from deciban.loading.vocabulary import NO_RESPONSE_WORDS

_CODES = (-99999, -9999, -999, -99, -10, -9, -1, 99, 999, 9999, 99999)
_DESIGN_CODES = (-99999, -9999, -999)
_SLOWEST_MEDIAN_SECONDS = 40
_QUICKEST_MEDIAN_MS = 10
_SAMPLE = 100_000
_NEIGHBOURHOOD_MS = 100
_MAX_CHANCE = 1e-3
_MIN_DISTINCT_TIMES = 20


def refuse_no_response_words(column: RoleColumn) -> None:
    """Refuse words such as "timeout" among the numbers of an observation."""
    if not column.is_observed or not cells.is_text(column.values):
        return
    is_word = cells.as_numbers(column.values).is_null() & column.values.is_not_null()
    words = list(count_labels(column.values.filter(is_word)))
    if words and all(
        NO_RESPONSE_WORDS.fullmatch(word) or set(word) <= {"-", "?"} for word in words
    ):
        column.refuse_codes(is_word, words, "it must be a number")


def refuse_likely_codes(column: RoleColumn) -> None:
    numbers, is_time = column.values, column.role.kind == "seconds"
    if column.role.kind not in ("seconds", "number") or not numbers.count():
        return
    low, high = cast(float, numbers.min()), cast(float, numbers.max())
    if is_time and column.is_observed and low <= 0:
        _refuse_nonpositive_times(column)
    for code in _CODES if column.is_observed else _DESIGN_CODES:
        occurs = low <= code <= high and (numbers == code).any()
        if occurs and _stands_out(numbers.drop_nulls().to_numpy(), code, is_time):
            _refuse_code(column, code, "that looks like a code for a missing value")
    if is_time and column.is_observed and _is_time_limit(numbers, high):
        _refuse_code(column, high, "that longest time recurs, like the limit of timed-out trials")


def _refuse_code(column: RoleColumn, code: float, finding: str) -> None:
    is_code = column.values == code
    confirmation = format_column_option(column.name, f"({quoted(column.header or '')})")
    column.refuse_codes(
        is_code,
        [f"{code:.15g}"],
        f"{finding} ({is_code.sum():,} of {column.values.count():,} rows)",
        f"If it is real, say so with {confirmation}",
    )


def _stands_out(values: Array, code: int, is_time: bool) -> bool:
    is_code = values == code
    count, others = int(is_code.sum()), values[~is_code]
    if np.isin(others, _CODES).all():
        return False
    largest = np.abs(others[~np.isin(others, _CODES)]).max()
    if np.abs(others - code).min() > 2 * largest:
        return True
    if not is_time:
        # One negative value below a scale of whole numbers, unless -1 simply continues it.
        is_scale = len(np.unique(others)) > 2 and (others == others.round()).all()
        return bool(code < 0 and is_scale and others.min() >= (code == -1))
    if code > 20 * np.median(others):
        return True
    # Among milliseconds 999 is a real time, unless it is isolated or far commoner than its
    # neighbours.
    if len(others) >= _MIN_DISTINCT_TIMES and code > 1.25 * largest:
        return True
    near = others[np.abs(others - code) <= _NEIGHBOURHOOD_MS]
    _, neighbour_counts = np.unique(near, return_counts=True)
    if count <= neighbour_counts.max(initial=1):
        return False
    chance = pdtrc(count - 1, (len(near) + 1) / (2 * _NEIGHBOURHOOD_MS))
    if chance < _MAX_CHANCE and neighbour_counts.max(initial=1) == 1:
        return True
    return _is_spike(count, neighbour_counts)


def _is_spike(count: int, neighbour_counts: Array) -> bool:
    """Whether a value is five SDs commoner than the neighbouring values that occur."""
    usual = neighbour_counts.mean() if len(neighbour_counts) else 1.0
    return bool(count > max(2, usual + 5 * np.sqrt(usual - 0.9)))


def _is_time_limit(times: pl.Series, longest: float) -> bool:
    count = int((times == longest).sum())
    if count < 3:
        return False
    _, counts = np.unique(times.drop_nulls().to_numpy(), return_counts=True)
    neighbours = counts[-_MIN_DISTINCT_TIMES - 1 : -1]
    is_commonest = len(neighbours) == _MIN_DISTINCT_TIMES and count > neighbours.max()
    return bool(is_commonest) and _is_spike(count, neighbours)


def _refuse_nonpositive_times(column: RoleColumn) -> None:
    """Tell codes for no response from a sign that gives the response, as in HDDM."""
    times = column.values
    counts = count_labels(times.filter(times <= 0))
    values = sorted(map(float, counts))
    finding = "a time must be above 0"
    magnitudes = times.abs().filter(~times.abs().is_in([0.0, *map(abs, map(float, _CODES))]))
    codes = [value for value in values if value == 0 or value in _CODES]
    if len(codes) < len(values) and magnitudes.len():
        # Among signed times, -1 s and -999 ms may be real.
        low, high = cast(float, magnitudes.min()), cast(float, magnitudes.max())
        codes = [code for code in codes if not low / 2 <= -code <= high * 1.25]
    if len(values) == 1 and sum(counts.values()) > 2:
        codes = values
    if codes:
        column.refuse_codes(times.is_in(codes), [f"{code:.15g}" for code in codes], finding)
    negative, positive = -times.filter(times < 0), times.filter(times > 0)
    typical_positive = cast(float, positive.median() or 0)
    if cast(float, negative.median()) < typical_positive / 2:
        test = f"{quoted(column.header or '')} > 0 OR {quoted(column.header or '')} IS NULL"
        problem = (
            f"{finding}. The negative times are small. If they are responses made before the "
            f"stimulus, leave them out with {format_options(where=test)}"
        )
        column.refuse(times < 0, problem)
    for code in _CODES:
        if (times == code).any() and _stands_out(times.abs().drop_nulls().to_numpy(), code, True):
            _refuse_code(column, code, "that looks like a code for a missing value")
    options = {column.name: f"ABS({quoted(column.header or '')})"}
    for name in ("response", "correct"):
        if name in column.table and _is_determined_by_sign(column.table[name], times):
            problem = f"{finding}. Its sign repeats {name}, so add {format_options(column=options)}"
            column.refuse(times < 0, problem, column=options)
    problem = (
        f"{finding}. The negative times are as long as the others, but no mapped role explains "
        f"their sign. If it codes something else, add {format_options(column=options)}"
    )
    column.refuse(times < 0, problem)


def _is_determined_by_sign(values: pl.Series, times: pl.Series) -> bool:
    if values.dtype.is_nested():
        return False
    decoded = decode_binary(values, None)
    values = values if decoded is None else decoded
    negative, positive = (set(values.filter(rows).drop_nulls()) for rows in (times < 0, times > 0))
    return len(negative) == 1 and len(positive) <= 1 and negative != positive


def is_signed_time(times: pl.Series) -> bool:
    """Whether there are negative times that vary, and are about as long as the positive ones."""
    if not times.dtype.is_numeric():
        return False
    negative, positive = -times.filter(times < 0), times.filter(times > 0)
    if negative.n_unique() < 3 or positive.is_empty():
        return False
    return 0.5 < cast(float, negative.median()) / cast(float, positive.median()) < 3


def refuse_percentages(column: RoleColumn) -> None:
    values = column.values
    is_percentage = values.count() and cast(float, values.median()) > 1 and (values > 10).any()
    if is_percentage and values.is_between(0, 100).all():
        options = {column.name: f"{quoted(column.header or '')} / 100.0"}
        problem = (
            "a probability lies between 0 and 1. If these are percentages, write "
            f"{format_options(column=options)}"
        )
        column.refuse(values > 1, problem, column=options)


def refuse_proportions(column: RoleColumn) -> None:
    """Refuse shares in place of counts."""
    values, total = column.values, column.role.out_of
    total_text = column.role_sql.get(total or "")
    is_fraction = values != values.round()
    totals = None
    if total_text and total and not column.table[total].dtype.is_nested():
        totals = cells.as_numbers(column.table[total])
    is_impossible = is_fraction if totals is None else is_fraction | (values > totals)
    if not is_impossible.any() or not values.is_between(0, 100).all():
        return
    scale, kind = (1, "proportions") if (values <= 1).all() else (100, "percentages")
    divisor = " / 100.0" if scale == 100 else ""
    text = f"ROUND({quoted(column.header or '')} * {total_text or 'N'}{divisor})"
    finding = f"a count must be a whole number, up to its {total}"
    if totals is None:
        if scale == 1:
            options = format_options(column={column.name: text, total or "": "N"})
            problem = (
                f"{finding}. The values look like proportions. With the number of trials, or the "
                f"column that holds it, in place of N, add {options}"
            )
            column.refuse(is_impossible, problem)
        return
    counts = values * totals / scale
    # A share written with two decimals is within 0.005 of a true ratio of counts.
    is_ratio = ((counts - counts.round()).abs() <= 0.005 * totals + 1e-9).all()
    if is_ratio and (scale == 1 or is_impossible.sum() > values.count() / 2):
        problem = (
            f"{finding}. The values look like {kind}: add {format_column_option(column.name, text)}"
        )
        column.refuse(is_impossible, problem, column={column.name: text})
    if scale == 1:
        problem = (
            f"{finding}. The values look like proportions, but times {total} they are not whole "
            f"numbers. Check that {total} is the number of trials behind each"
        )
        column.refuse(is_impossible, problem)


def refuse_counter(column: RoleColumn) -> None:
    counts = column.values.head(_SAMPLE).to_numpy()
    steps = np.diff(counts[~np.isnan(counts)])
    if len(steps) >= 8 and (steps == 1).sum() > 0.8 * len(steps):
        problem = (
            "it rises by 1 with each row, like a trial number. If it is one, add --column count=. "
            "If it says how many trials a row stands for, add "
            f"{format_column_option('count', column.header or '')}"
        )
        column.refuse(column.values.is_not_null(), problem, column={"count": ""})


def in_seconds(table: pl.DataFrame, column: pl.Series, unit: str | None) -> pl.Series:
    if unit == "ms" or (unit is None and (column > _SLOWEST_MEDIAN_SECONDS).any()):
        _refuse_other_unit(table, column, unit)
    if unit != "ms":
        return column
    # NumPy divides exactly, so that 429 ms is the same number as 0.429 s.
    return pl.Series(column.name, column.to_numpy() / 1000, nan_to_null=True)


def _refuse_other_unit(table: pl.DataFrame, column: pl.Series, unit: str | None) -> None:
    """Each file, and each subject in it, is judged alone: they may come from different programs."""
    groups = [name for name in ("_file", "subject") if name in table]
    sample = table.select(*groups, time=column).gather_every(max(1, table.height // _SAMPLE))
    medians = (
        sample.filter(pl.col("time") > 0, pl.col("time").is_finite())
        .group_by(groups, maintain_order=True)
        .median()
    )
    for group in medians.iter_rows(named=True):
        whose = f" of subject {group['subject']}" if "subject" in group else ""
        found = f"{group['_file']}: the median {column.name}{whose} is {group['time']:.4g}"
        if unit is None and group["time"] > _SLOWEST_MEDIAN_SECONDS:
            raise Unstated(
                f"{found}, which looks like milliseconds. State the unit with --rt-unit ms "
                "or --rt-unit s",
                {"rt-unit": "ms"},
            )
        if unit == "ms" and group["time"] < _QUICKEST_MEDIAN_MS:
            raise InputError(
                f"{found}, which looks like seconds, but --rt-unit ms applies to every time. "
                "Give them all in one unit"
            )


def refuse_misspellings(table: pl.DataFrame, name: str, header: str) -> None:
    """Labels that differ only in case or a final stop would split one person or level in two."""
    labels, operand = cells.distinct(table[name]).sort(), quoted(header)
    first_spelling: dict[str, str] = {}
    for label in labels:
        first = first_spelling.setdefault(normalize("NFKC", label).lower().rstrip("."), label)
        if first != label:
            merged = f"LOWER({operand})"
            if first.lower() != label.lower():
                merged = f"RTRIM(LOWER(NORMALIZE({operand}, NFKC)), '.')"
            problem = (
                f"other rows have {first!r}. If that is the same, correct it or use "
                f"{format_column_option(name, merged)}. If not, use "
                f"{format_column_option(name, f'({operand})')}"
            )
            refuse_cells(table, table[name], table[name] == label, problem)
