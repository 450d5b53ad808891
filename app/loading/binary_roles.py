"""Two-valued roles: decode them, or say what their other values appear to be."""

from collections.abc import Mapping, Sequence

import polars as pl

from deciban.core.errors import InputError
from deciban.core.rows import as_labels
from deciban.core.task import STANDARD_ROLES, Task
from deciban.loading import cells
from deciban.loading.advice import count_labels, format_label_counts, format_options
from deciban.loading.cells import DecimalMark
from deciban.loading.coding import TRUTH_LABELS, decode_binary
from deciban.loading.headers import quoted
from deciban.loading.role_column import RoleColumn
from deciban.loading.vocabulary import NO_RESPONSE_WORDS

MISSING_CODES = {"-99999", "-9999", "-999", "-99", "-10", "-9", "9", "99", "999", "9999", "99999"}
MAX_EXAMINED_LABELS = 10
MIN_RESPONSE_SHARE = 0.2
MAX_CODE_RATIO = 0.25
"""A label is rare if it has at most this fraction of the rows of the rarer response."""


def get_labels(column: RoleColumn) -> dict[str, int]:
    standard = STANDARD_ROLES[column.name].labels if column.name in STANDARD_ROLES else {}
    return {**standard, **column.role.labels}


def decode_binary_roles(
    columns: Sequence[RoleColumn],
    task: Task,
    mark: DecimalMark,
    program_codes: Mapping[str, Mapping[str, str]],
) -> tuple[list[pl.Series], dict[str, dict[str, int]]]:
    """Return the roles as 0 and 1, and the recodings that were chosen for them."""
    for column in columns:
        if column.values.dtype.is_nested():
            raise InputError(f"{column.name} must be 0 or 1, but its column holds lists")
    decoded = {c.name: decode_binary(c.values, mark, get_labels(c)) for c in columns}
    undecoded = [column for column in columns if decoded[column.name] is None]
    chosen = {}
    if undecoded:
        # The roles that name a side must all be coded in the same direction.
        sided = [column for column in columns if column.role.symmetric]
        texts = {c.name: as_labels(c.values).str.to_lowercase() for c in (*undecoded, *sided)}
        labels = sorted({label for c in sided for label in cells.distinct(texts[c.name])})
        for column in sorted(undecoded, key=lambda c: -texts[c.name].drop_nulls().n_unique()):
            if not column.role.symmetric or len(labels) != 2 or _has_side(column.table, task):
                _refuse_coding(column, task, program_codes.get(column.header or ""))
        for column in sided:
            chosen[column.name] = dict(zip(labels, (0, 1), strict=True))
            decoded[column.name] = texts[column.name].replace_strict(chosen[column.name])
    return [values.alias(name) for name, values in decoded.items() if values is not None], chosen


def _has_side(table: pl.DataFrame, task: Task) -> bool:
    """Whether another role says which side is which: a prior, or a signed quantity."""
    kinds = {name: role.kind for name, role in task.roles.items() if name in table}
    signed = (
        (cells.as_numbers(table[n]) < 0).any() for n, kind in kinds.items() if kind == "number"
    )
    return "probability" in kinds.values() or any(signed)


def _format_map(column: RoleColumn, codes: Mapping[str, object]) -> dict[str, str]:
    return {column.name: ",".join(f"{label}:{code}" for label, code in codes.items())}


def _refuse_coding(column: RoleColumn, task: Task, program_codes: Mapping[str, str] | None) -> None:
    text = as_labels(column.values)
    # Case is ignored, as it is by --map and --missing. Messages show the file's first spelling.
    spellings = {label.lower(): label for label in reversed(text.drop_nulls().unique().sort())}
    text = text.str.to_lowercase().replace_strict(spellings, default=None)
    weights = cells.as_numbers(column.table["count"]) if "count" in column.table else None
    counts = count_labels(text, weights)
    finding = (
        f"it must have two values ({column.role.about}), and it has "
        f"{format_label_counts(counts.items())}"
    )
    is_other = text.is_not_null() & ~text.is_in(["0", "1"])
    if program_codes:
        recoding = _format_map(column, program_codes)
        problem = f"it must be 0 or 1. For its program's codes, add {format_options(map=recoding)}"
        column.refuse(is_other, problem, map=recoding)
    _refuse_proportions(column, task, is_other)
    codes = _find_missing_codes(column, text, counts)
    if codes and column.header:
        alternative = "Otherwise recode it with --map, or leave such rows out with --where"
        column.refuse_codes(text.is_in(codes), codes, finding, alternative)
    if len(counts) <= 2:
        labels = sorted(counts)
        one_way, other_way = (
            format_options(map=_format_map(column, dict(zip(labels, codes, strict=False))))
            for codes in ((0, 1), (1, 0))
        )
        problem = (
            f"it must be 0 or 1 ({column.role.about}), and the direction matters. "
            f"State it with {one_way} or {other_way}"
        )
        column.refuse(is_other, problem)
    name = column.name
    problem = (
        f"{finding}. The data do not say which two are meant. Declare a code for no response with "
        f"--missing {name}=CODE, recode with --map {name}=A:1,B:0, or name another column with "
        f"--column {name}=NAME"
    )
    if not column.role.required and not column.is_observed:
        problem += f". To fit without it, add --column {name}="
    column.refuse(is_other, problem)


def _refuse_proportions(column: RoleColumn, task: Task, rows: pl.Series) -> None:
    if not column.is_observed or not column.values.dtype.is_float():
        return
    if not column.values.is_between(0, 1).all():
        return
    problem = f"it must be 0 or 1 ({column.role.about}). The values look like proportions"
    tallies = [(name, role.out_of) for name, role in task.roles.items() if role.out_of]
    if not tallies or not column.header:
        column.refuse(rows, f"{problem}, but a fit needs the trials or their counts")
    name, total = tallies[0]
    assert column.header and total
    if total_text := column.role_sql.get(total):
        options = {name: f"ROUND({quoted(column.header)} * {total_text})", column.name: ""}
        column.refuse(rows, f"{problem}. Add {format_options(column=options)}", column=options)
    options = {name: f"ROUND({quoted(column.header)} * N)", total: "N", column.name: ""}
    problem += (
        ", and a fit needs the number of trials behind each. With that number, or the column that "
        f"holds it, in place of N, add {format_options(column=options)}"
    )
    column.refuse(rows, problem)


def _find_missing_codes(column: RoleColumn, text: pl.Series, counts: dict[str, int]) -> list[str]:
    """Return the labels that the data show to be codes for no response, leaving two others."""
    if any("," in label for label in counts):
        return []
    meaningful = {*TRUTH_LABELS, *get_labels(column)}
    conventional = [
        label
        for label in counts
        if label in MISSING_CODES
        or (NO_RESPONSE_WORDS.fullmatch(label) and label.lower() not in meaningful)
    ]
    others = [label for label in counts if label not in conventional]
    if len(others) == 2 or (conventional and others and set(others) <= {"0", "1"}):
        # Beside hit, miss is an outcome.
        return [] if "hit" in map(str.lower, others) else conventional
    if len(others) < 3 or not column.is_observed:
        return []
    if len(timed_out := _find_timeout_labels(column.table, text)) == len(others) - 2:
        return [*conventional, *timed_out] if set(timed_out) <= set(others) else []
    # Errors are rare too, so in accuracy the rarest label need not be the code.
    if column.name == "correct":
        return []
    first, second, *rest = others
    is_balanced = counts[second] >= MIN_RESPONSE_SHARE * sum(counts.values())
    is_rare = sum(counts[label] for label in rest) <= MAX_CODE_RATIO * counts[second]
    is_variant = any(_is_variant(label, main) for label in rest for main in (first, second))
    return [*conventional, *rest] if is_balanced and is_rare and not is_variant else []


def _is_variant(label: str, main: str) -> bool:
    """Whether a label may be another spelling of a response, such as l or lefft for left."""
    return label[0].isalpha() and label[0].lower() == main[0].lower()


def _find_timeout_labels(table: pl.DataFrame, text: pl.Series) -> list[str]:
    """Return the label whose rows all have no valid time, or all have the longest time."""
    if "rt" not in table or table["rt"].dtype.is_nested():
        return []
    times = cells.as_numbers(table["rt"]).fill_null(0)
    for label in cells.distinct(text).head(MAX_EXAMINED_LABELS):
        own, rest = times.filter(text == label).to_numpy(), times.filter(text != label).to_numpy()
        is_at_limit = len(own) > 2 and own.min() > max(rest.max(), 0.98 * own.max())
        if rest.min() > 0 and (is_at_limit or own.max() <= 0):
            return [label]
    return []
