"""The columns that could play a role, ranked by their values."""

import math
from collections.abc import Collection, Sequence

import polars as pl

from deciban.core.rows import as_labels
from deciban.core.task import Role
from deciban.loading import cells
from deciban.loading.advice import count_labels
from deciban.loading.coding import decode_binary
from deciban.loading.vocabulary import Vocabulary

SAMPLE_SIZE = 100_000
DOMINANCE_RATIO = 5
MIN_AGREEMENT_Z = 2


def sample_rows(table: pl.DataFrame) -> pl.DataFrame:
    # A random sample, because a fixed stride could coincide with the design's period.
    return table if table.height <= SAMPLE_SIZE else table.sample(SAMPLE_SIZE, seed=0)


def fits_role(column: pl.Series, role: Role) -> bool:
    """Whether the values vary, and are of the role's kind apart from a few codes."""
    if column.dtype.is_nested():
        return role.kind == "vector"
    level_count = column.drop_nulls().n_unique()
    if role.kind == "binary":
        return 2 <= level_count <= 3
    is_numeric = cells.as_numbers(column).count() > column.count() / 2
    return level_count > 1 and (is_numeric or role.kind in ("label", "vector"))


def narrow_candidates(
    headers: Sequence[str], mapped: Collection[str], table: pl.DataFrame, vocabulary: Vocabulary
) -> list[str]:
    """Keep the distinct columns that share their rows and component with the ``mapped`` ones."""
    for other in mapped:
        if table[other].has_nulls() or any(table[header].has_nulls() for header in headers):
            is_filled = table[other].is_not_null()
            headers = [h for h in headers if (table[h].is_not_null() & is_filled).any()]
    components = {vocabulary.get_component(other) for other in mapped} - {""}
    headers = [h for h in headers if vocabulary.get_component(h) in components] or headers
    distinct: list[str] = []
    for header in headers:
        if not any(table[header].equals(table[other], check_dtypes=True) for other in distinct):
            distinct.append(header)
    return distinct


def rank_candidates(
    headers: Sequence[str], role: Role, table: pl.DataFrame, vocabulary: Vocabulary
) -> tuple[dict[str, int], bool]:
    """Return the headers' value counts, best first, and whether the first clearly leads."""
    counts = {header: _count_values(table[header], role) for header in headers}
    varying = [h for h in headers if table[h].drop_nulls().n_unique() > 1]
    largest = max((counts[header] for header in varying), default=0)
    # Of the large components, the one whose responses were scored is the main task.
    scored = [
        header
        for header in varying
        if counts[header] >= largest / 2 and _has_scored_responses(header, table, vocabulary)
    ]
    ranked = sorted(headers, key=lambda h: (h not in scored, h not in varying, -counts[h]))
    first, *others = ranked
    is_dominant = first in varying and all(
        other not in varying or counts[first] >= DOMINANCE_RATIO * counts[other] for other in others
    )
    return {header: counts[header] for header in ranked}, is_dominant or len(scored) == 1


def _count_values(column: pl.Series, role: Role) -> int:
    # E-Prime writes a time of 0 for every screen that took no input.
    if role.kind == "seconds" and column.dtype.is_numeric():
        return int((column != 0).sum())
    return column.count()


def _has_scored_responses(header: str, table: pl.DataFrame, vocabulary: Vocabulary) -> bool:
    accuracy = vocabulary.get_sibling(header, "correct")
    if not accuracy or not vocabulary.get_component(header):
        return False
    return bool((cells.as_numbers(table[accuracy]) == 1).any())


def get_lowercase_labels(column: pl.Series) -> pl.Series:
    return as_labels(column).str.to_lowercase()


def predicts_response(column: pl.Series, response: pl.Series) -> bool:
    """Whether each of the two main responses is the significant majority for one main value.

    That holds for the stimulus, and not for a condition beside accuracy-coded responses.
    """
    if column.dtype.is_nested() or response.dtype.is_nested():
        return False
    values, responses = get_lowercase_labels(column), get_lowercase_labels(response)
    main_values = list(count_labels(values.filter(responses.is_not_null())))[:2]
    main_responses = list(count_labels(responses.filter(values.is_not_null())))[:2]
    if len(main_values) < 2 or len(main_responses) < 2:
        return False
    z_scores = []
    for value in main_values:
        first, second = (int(((values == value) & (responses == r)).sum()) for r in main_responses)
        z_scores.append((first - second) / math.sqrt(max(first + second, 1)))
    return min(z_scores) < -MIN_AGREEMENT_Z and max(z_scores) > MIN_AGREEMENT_Z


def has_same_words(column: pl.Series, response: pl.Series) -> bool:
    """Whether both hold the same labels, such as the names of keys, which cannot be accuracy."""
    if not cells.is_text(column) or not cells.is_text(response):
        return False
    first, second = (set(cells.distinct(c).str.to_lowercase()) for c in (column, response))
    return first == second and decode_binary(response, None) is None


def is_reversed(column: pl.Series, response: pl.Series) -> bool:
    """Whether two columns with the same coding disagree in most rows."""
    first, second = decode_binary(column, None), decode_binary(response, None)
    if first is None or second is None:
        first, second = get_lowercase_labels(column), get_lowercase_labels(response)
        if not first.is_in(second.drop_nulls().implode()).any():
            return False
    return bool((first != second).sum() > (first == second).sum())
