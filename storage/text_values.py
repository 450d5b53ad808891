"""Text that both databases can store: PostgreSQL refuses NUL, and neither takes a surrogate."""

from typing import Any

ESCAPED_NUL = r"\x00"


def escape_unstorable(value: Any) -> Any:
    """Spell out those characters in a string, and return any other value as it is."""
    if not isinstance(value, str):
        return value
    return value.replace("\0", ESCAPED_NUL).encode(errors="backslashreplace").decode()
