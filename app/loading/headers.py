"""Column names, matched whatever their case or stray spaces."""

import re
from collections.abc import Collection
from functools import lru_cache

from deciban.core.errors import InputError
from deciban.core.spec import suggestion

PLACE = ("_file", "_row")
SQL_KEYWORDS = {
    *("and", "or", "not", "case", "when", "then", "else", "end", "in", "is", "null", "true"),
    *("false", "as", "by", "between", "like", "ilike", "over", "distinct", "from", "select"),
}


@lru_cache(maxsize=2**16)
def key(name: str) -> str:
    """What two spellings of one name share. Readers number repeated names as NAME#1, NAME#2."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=\w)", "_", re.sub(r"#\d+$", "", name).strip().casefold())


def find(name: str, headers: Collection[str]) -> str | None:
    """The header that a name means, if any."""
    if name in headers:
        return name
    matches = [header for header in headers if key(header) == key(name)]
    if len(matches) > 1:
        raise InputError(f"'{name}' could mean {listed(matches)}. Spell it as one of them")
    return matches[0] if matches else None


def require(name: str, headers: Collection[str], wanted_by: str) -> str:
    if (header := find(name, headers)) is None:
        raise no_column(name, headers, wanted_by)
    return header


def no_column(name: str, headers: Collection[str], wanted_by: str) -> InputError:
    known = [header for header in headers if header not in PLACE][:60]
    return InputError(f"there is no column '{name}' for {wanted_by}. {suggestion(name, known)}")


def listed(names: Collection[object], limit: int = 12) -> str:
    shown = [repr(name) for name in list(names)[:limit]]
    return ", ".join(shown) + f" and {len(names) - limit:,} more" * (len(names) > limit)


def quoted(header: str) -> str:
    """As it is written in an expression."""
    is_plain = header.isidentifier() and header.lower() not in SQL_KEYWORDS
    return header if is_plain else '"' + header.replace('"', '""') + '"'
