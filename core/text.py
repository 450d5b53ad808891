"""Text from data, made safe for pages and figures."""

import re

# C0 and C1 controls except tab and newline, bidirectional overrides, and what XML forbids.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_control_characters(text: str) -> str:
    """Spell control characters as Python does. Joiners and special spaces are left as they are."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)
