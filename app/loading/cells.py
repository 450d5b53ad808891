"""What a cell's text means: nothing, a number, true or false, or a label."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import polars as pl

from deciban.core.rows import as_labels, may_hold_nan, numbered, refuse_lists, take

DecimalMark = Literal[".", ","] | None

MISSING = ["", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"]
MISSING += ["None", "NULL", "null", "undefined"]
# In any case, these are gaps among numbers. Among labels, "none" or "Na" may be meant.
MISSING_IN_ANY_CASE = sorted({word.lower() for word in MISSING})

LONG = 20_000
_ONE_ITEM_LIST = r"""^\[\s*(?:np\.float\d+\()?['"]?([^,\[\]'"()]*)['"]?\)?\s*\]$"""
_IDENTIFIER = r"^0\d+$|^\d{16,}$"
_WHOLE = r"^-?(?:0|[1-9]\d{0,14})(?:[.,]0+)?$|^\d(?:\.\d+)?[eE]\+\d\d$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d*)?$"
_EITHER_WAY = r"^[-+]?[1-9]\d{{0,2}}[{0}]\d{{3}}$"
_FRACTION = r"^[-+−]?[\d\s'{1}]*[{0}]\d+(?:[eE][-+]?\d+)?\s*%?$"
_WORD = r"(?i)^[a-z<\[{]"
_TYPED_WORDS = [*MISSING_IN_ANY_CASE, "true", "false", "inf", "infinity"]
_TEXT = pl.col("text")


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def on_distinct(column: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a change of text to each distinct value once. Long columns have few."""
    if not isinstance(column.dtype, pl.Enum):
        return change(column.cast(pl.String)).alias(column.name)
    codes = column.to_physical()
    present = _present(codes)
    text = column.dtype.categories.gather(present)
    changed = change(text)
    if changed.dtype == pl.String:
        if changed.equals(text):
            return column
        changed = changed.cast(pl.Enum(changed.drop_nulls().unique(maintain_order=True)))
    if present.len() and present[-1] >= present.len():
        slots = pl.zeros(present[-1] + 1, pl.UInt32, eager=True)
        changed = changed.gather(slots.scatter(present, pl.int_range(present.len(), eager=True)))
    return changed.gather(codes).alias(column.name)


def _present(codes: pl.Series) -> pl.Series:
    values = codes.drop_nulls().to_numpy()
    return pl.Series(np.unique(np.append(values[:1], values[1:][values[1:] != values[:-1]])))


def _compacted(text: pl.Series) -> pl.Series:
    """As codes, if the column is long and its values repeat."""
    probe = text.head(LONG)
    if text.len() <= LONG or probe.n_unique() > LONG / 4:
        return text
    if probe.rle().len() > LONG / 10:
        return text.cast(pl.Enum(text.unique().drop_nulls().sort()))
    lengths, values = text.rle().struct.unnest()
    kind = pl.Enum(values.unique().drop_nulls().sort())
    runs = np.repeat(np.arange(len(values), dtype=np.uint32), lengths.to_numpy())
    return values.cast(kind).gather(runs).alias(text.name)


def tidied(column: pl.Series) -> pl.Series:
    """Text without padding, gaps as nulls, and numbers at full width."""
    kind = column.dtype
    if kind == pl.Duration:
        return column.dt.total_nanoseconds() / 1e9
    if kind == pl.Float32:
        # Through text, so that 0.1 stays the 0.1 that a filter names.
        column = column.cast(pl.String).cast(pl.Float64)
    if kind.is_float() or kind.is_decimal():
        column = column.cast(pl.Float64)
        return column.fill_nan(None) if may_hold_nan(column) else column
    if kind.is_integer():
        return column.cast(pl.String if kind == pl.UInt64 else pl.Int64)
    if kind in (pl.Boolean, pl.Binary) or kind.is_nested():
        return column
    if kind == pl.Object:
        column = pl.Series(column.name, [None if v is None else str(v) for v in column], pl.String)
    return on_distinct(_compacted(column.cast(pl.String)), tidied_text)


def tidied_text(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars().str.normalize("NFC")
    if text.str.starts_with("[").any():
        text = text.str.replace(_ONE_ITEM_LIST, "${1}")
    return blanked(text, text.is_in(MISSING))


def nowhere(height: int) -> pl.Series:
    return pl.Series(np.zeros(height, bool))


def blanked(column: pl.Series, where: pl.Series) -> pl.Series:
    where = where.fill_null(False)
    return column.zip_with(~where, column.clear(1)) if where.any() else column


def distinct(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Enum):
        return column.dtype.categories.gather(_present(column.to_physical()))
    return column.unique().drop_nulls().cast(pl.String)


def _stack_texts(texts: Sequence[pl.Series]) -> pl.DataFrame:
    """Columns end to end, as ``text`` and ``column_index``.

    One Polars call costs as much as a thousand cells, so all columns share each call.
    """
    indices = np.repeat(np.arange(len(texts), dtype=np.uint32), [text.len() for text in texts])
    return pl.DataFrame({"text": pl.concat(texts, rechunk=True), "column_index": indices})


def _get_texts(column: pl.Series) -> pl.Series:
    """The values that `on_distinct` passes to its function."""
    return distinct(column) if isinstance(column.dtype, pl.Enum) else column.cast(pl.String)


def _is_word(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_WORD) & ~text.str.to_lowercase().is_in(_TYPED_WORDS)


def _stack_wordless(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """As `_stack_texts`, without the columns that a word shows to be labels."""
    texts = [_get_texts(column) for column in columns]
    # The first value settles most label columns, however long their other cells are.
    first_values = pl.Series("text", [text[0] if text.len() else None for text in texts], pl.String)
    starts_with_word = first_values.to_frame().select(_is_word(_TEXT)).to_series()
    stacked = _stack_texts(
        [
            text.clear() if is_label else text
            for text, is_label in zip(texts, starts_with_word, strict=True)
        ]
    )
    words = stacked.filter(_TEXT.str.contains(_WORD)).filter(_is_word(_TEXT))
    return stacked.filter(~pl.col("column_index").is_in(words["column_index"].unique().implode()))


def _get_other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def _find_columns_with_mark(stacked: pl.DataFrame, mark: str) -> set[int]:
    """The indices of the columns in which ``mark`` can only be a decimal mark."""
    is_fraction = _TEXT.str.contains(_FRACTION.format(mark, _get_other_mark(mark)))
    marked = stacked.filter(_TEXT.str.contains(mark, literal=True))
    if marked.height:
        marked = marked.filter(is_fraction & ~_TEXT.str.contains(_EITHER_WAY.format(mark)))
    return set(marked["column_index"].unique())


def detect_decimal_mark(columns: Sequence[pl.Series]) -> DecimalMark:
    """The mark that these columns use, if some number shows it and none contradicts it."""
    texts = [column for column in columns if is_text(column)]
    if not texts:
        return None
    stacked = _stack_wordless(texts)
    has_point, has_comma = (bool(_find_columns_with_mark(stacked, mark)) for mark in ".,")
    if has_point == has_comma:
        return None
    return "." if has_point else ","


def _choose_marks(stacked: pl.DataFrame, default: DecimalMark) -> dict[int, DecimalMark]:
    """The mark of each column that has a point or comma. None: 1,250 could be either number."""
    marked = stacked.filter(_TEXT.str.contains("[.,]"))
    if marked.is_empty():
        return {}
    with_point, with_comma = (_find_columns_with_mark(marked, mark) for mark in ".,")
    marks: dict[int, DecimalMark] = dict.fromkeys(marked["column_index"].unique(), default)
    marks.update(dict.fromkeys(with_point - with_comma, "."))
    marks.update(dict.fromkeys(with_comma - with_point, ","))
    if undecided := [index for index, mark in marks.items() if mark is None]:
        # Times like 640, 851 and 1.259 are milliseconds with a mark for thousands.
        integers = _TEXT.filter(~_TEXT.str.contains(".", literal=True))
        integers = integers.cast(pl.Float64, strict=False).drop_nulls()
        is_milliseconds = (integers.n_unique() > 2) & (integers >= 100).all()
        columns = stacked.filter(pl.col("column_index").is_in(undecided)).group_by("column_index")
        ambiguity = columns.agg(is_milliseconds | _TEXT.str.contains(",", literal=True).any())
        marks.update({index: "." for index, is_ambiguous in ambiguity.rows() if not is_ambiguous})
    return marks


def _parse_formatted(mark: str) -> pl.Expr:
    """Numbers with a decimal ``mark``, thousands separators, a Unicode minus or a percent sign."""
    cell = _TEXT.str.normalize("NFKC").str.replace_all("−", "-", literal=True)
    percent = cell.str.ends_with("%")
    cell = cell.str.strip_suffix("%").str.strip_chars()
    thousands = rf"\s'’{_get_other_mark(mark)}"
    grouped = cell.str.contains(_GROUPED.format(thousands, mark))
    cell = pl.when(grouped).then(cell.str.replace_all(f"[{thousands}]", "")).otherwise(cell)
    cell = cell.str.replace(mark, ".", literal=True)
    return pl.when(percent).then(cell + "e-2").otherwise(cell).cast(pl.Float64, strict=False)


def _parse_numbers(stacked: pl.DataFrame, default: DecimalMark) -> pl.Series:
    """Each cell as a float under its column's decimal mark, or null."""
    marks = _choose_marks(stacked, default)
    text, indices = stacked["text"], stacked["column_index"]
    if ambiguous := [index for index, mark in marks.items() if mark is None]:
        text = blanked(text, indices.is_in(ambiguous) & text.str.contains(_EITHER_WAY.format(".,")))
    numbers = text.cast(pl.Float64, strict=False)
    uses_comma = indices.is_in([index for index, mark in marks.items() if mark == ","])
    is_unparsed = numbers.is_null() & text.is_not_null()
    for mark, selected in ((",", uses_comma), (".", is_unparsed & ~uses_comma)):
        if selected.any():
            parsed = text.filter(selected).to_frame().select(_parse_formatted(mark))
            numbers = numbers.scatter(selected.arg_true(), parsed.to_series())
    return numbers.fill_nan(None) if may_hold_nan(numbers) else numbers


def as_numbers(column: pl.Series, mark: DecimalMark = None) -> pl.Series:
    """Floats, with null wherever a cell is not a number."""
    if is_text(column):
        return on_distinct(column, lambda text: _parse_numbers(_stack_texts([text]), mark))
    return column.cast(pl.Float64)


def as_identifiers(column: pl.Series, compact: bool) -> pl.Series:
    """Labels, stored as codes if ``compact``."""
    if not compact:
        return as_labels(column)
    if column.dtype == pl.Enum:
        return column
    refuse_lists(column)
    values, places = numbered(column)
    labels = as_labels(values)
    return take(labels.cast(pl.Enum(labels.drop_nulls() if labels.has_nulls() else labels)), places)


def typed(column: pl.Series, mark: DecimalMark = None, identifier: bool = False) -> pl.Series:
    """`infer_types` for one column."""
    return infer_types([column], mark, [identifier])[0]


def infer_types(
    columns: Sequence[pl.Series], mark: DecimalMark, is_identifier: Sequence[bool]
) -> list[pl.Series]:
    """Each text column as numbers or booleans if every cell is one. Codes like "001" stay text.

    An identifier is converted only if it holds nothing but integers, since 1.1 and 1.10 differ.
    """
    result = list(columns)
    indices = [index for index, column in enumerate(columns) if is_text(column)]
    if not indices:
        return result
    texts = [
        _compacted(columns[i]) if columns[i].dtype == pl.String else columns[i] for i in indices
    ]
    converted = _convert_texts(_stack_wordless(texts), mark, [is_identifier[i] for i in indices])
    for text_index, values in converted.items():
        result[indices[text_index]] = _replace_texts(texts[text_index], values)
    return result


def _replace_texts(column: pl.Series, values: pl.Series) -> pl.Series:
    return on_distinct(column, lambda _: values)


def _convert_texts(
    stacked: pl.DataFrame, mark: DecimalMark, is_identifier: Sequence[bool]
) -> dict[int, pl.Series]:
    """The values of each column that is numeric or boolean, by ``column_index``."""
    if stacked.is_empty():
        return {}
    identifier = pl.Series(is_identifier, dtype=pl.Boolean).gather(stacked["column_index"])
    lowercase = stacked["text"].str.to_lowercase()
    text = blanked(stacked["text"], lowercase.is_in(MISSING_IN_ANY_CASE) & ~identifier)
    stacked = stacked.with_columns(text)
    numbers = _parse_numbers(stacked, mark)
    is_code = text.str.contains(_IDENTIFIER)
    if identifier.any():
        is_code |= identifier & ~text.str.contains(_WHOLE)
    flags = stacked.with_columns(
        is_boolean=lowercase.is_in(["true", "false"]) | text.is_null(),
        is_number=(numbers.is_not_null() & ~is_code) | text.is_null(),
        is_integer=(numbers == numbers.round()) & (numbers.abs() < 1e15),
    )
    summaries = flags.group_by("column_index", maintain_order=True).agg(
        pl.len(), _TEXT.count(), pl.col("is_boolean", "is_number", "is_integer").all()
    )
    converted, offset = {}, 0
    for index, length, value_count, is_boolean, is_number, is_integer in summaries.rows():
        if value_count and is_boolean:
            truth = lowercase.slice(offset, length) == "true"
            converted[index] = blanked(truth, text.slice(offset, length).is_null())
        elif value_count and is_number:
            values = numbers.slice(offset, length)
            converted[index] = values.cast(pl.Int64) if is_integer else values
        offset += length
    return converted
