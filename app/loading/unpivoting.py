"""Wide tables to long ones."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from deciban.core.errors import InputError
from deciban.core.reader import refuse_oversize
from deciban.core.rows import as_labels
from deciban.loading import cells
from deciban.loading.headers import PLACE, find, key, listed

_PART = re.compile(r"\{([^\W\d]\w*)(?::([^{}]+))?\}")
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]\d+)?"


@dataclass(frozen=True)
class Unpivoted:
    table: pl.DataFrame
    headers: list[str]
    parts: list[str]
    value: str


def is_number(header: str) -> bool:
    return bool(re.fullmatch(_NUMBER, header))


def unpivot(table: pl.DataFrame, pattern: str, spared: Collection[str]) -> Unpivoted:
    """``spared`` holds the keys of headers that stay columns even if they match."""
    matcher, value = _parsed(pattern)
    parts = list(matcher.groupindex)
    candidates = [h for h in table.columns if h not in PLACE]
    matches = {h: m.groups() for h in candidates if (m := matcher.fullmatch(h))}
    if ".+?" in matcher.pattern:
        loose = {h: m for h, m in matches.items() if key(h) not in spared}
        matches = _without_strays(loose)
        if len(parts) == 1 and value == "count" and matches:
            _refuse_lost_counts(table, list(matches), loose.keys() - matches.keys(), parts[0])
    if not matches:
        raise InputError(f"--unpivot '{pattern}' matches none of {listed(candidates)}")
    kept = table.drop(pl.selectors.by_name(matches))
    for name in (*parts, value):
        if clash := find(name, kept.columns):
            raise InputError(
                f"--unpivot '{pattern}' would make a second column '{clash}'. Use another name"
            )
    refuse_oversize(table.height * len(matches), kept.width + len(parts) + 1)

    wide = [table[header] for header in matches]
    if any(cells.is_text(column) and column.count() for column in wide):
        wide = [as_labels(column) for column in wide]
    else:
        wide = [column.cast(pl.Float64) for column in wide]
    cell = pl.int_range(table.height * len(wide), eager=True)
    row, header = cell // len(wide), cell % len(wide)
    labels = pl.DataFrame(list(matches.values()), parts, orient="row")
    long = kept[row].with_columns(
        *(cells.typed(part, identifier=part.name == "subject")[header] for part in labels),
        cells.typed(pl.concat(wide)[header * table.height + row]).alias(value),
    )
    if value == "count":
        long = long.filter(pl.col("count").is_not_null())
    return Unpivoted(long, list(matches), parts, value)


def _parsed(pattern: str) -> tuple[re.Pattern[str], str]:
    split = re.fullmatch(r"(.*?)(?:\s*=\s*([^\W\d]\w*))?", pattern.strip(), re.DOTALL)
    assert split
    pieces = _PART.split(split[1])
    literals, names, kinds = pieces[::3], pieces[1::3], pieces[2::3]
    value = split[2] or "count"
    if not names or len({*names, value}) <= len(names) or re.search("[{}]", "".join(literals)):
        raise InputError(
            f"cannot read --unpivot '{pattern}'. Name each part of the headers once, in braces: "
            "'{outcome}_{percent}' or '{subject:d}=response'"
        )
    regex = re.escape(literals[0])
    for name, kind, literal in zip(names, kinds, literals[1:], strict=True):
        words = "|".join(re.escape(word) for word in (kind or "").split("|"))
        part = _NUMBER if kind == "d" else words or ".+?"
        regex += f"(?P<{name}>{part}){re.escape(literal)}"
    return re.compile(regex, re.IGNORECASE), value


def _without_strays(matches: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Leave out a header like age_group among hit_10 and miss_10, or total among 1, 2 and 3."""
    numbered = [h for h, parts in matches.items() if len(parts) == 1 and is_number(parts[0])]
    if len(numbered) > len(matches) / 2:
        return {header: matches[header] for header in numbered}
    uses = Counter(use for parts in matches.values() for use in enumerate(parts))
    related = {h: m for h, m in matches.items() if any(uses[use] > 1 for use in enumerate(m))}
    return related or matches


def _refuse_lost_counts(
    table: pl.DataFrame, used: list[str], strays: Collection[str], part: str
) -> None:
    """Whole numbers right beside the counts may be counts too, under a mistyped header."""
    places = {table.get_column_index(header) for header in used}
    totals = pl.select(pl.sum_horizontal(cells.as_numbers(table[h]) for h in used)).to_series()
    for header in sorted(strays):
        place, column = table.get_column_index(header), table[header]
        is_beside = bool({place - 1, place + 1} & places)
        if is_beside and column.dtype == pl.Int64 and not (column == totals).all():
            raise InputError(
                f"the column '{header}' stands beside the counts, but its header is not a number. "
                f"Correct the header, or leave it aside with --unpivot '{{{part}:d}}'"
            )
