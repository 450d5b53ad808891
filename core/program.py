"""What an experiment program writes: its column names, and how it marks trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Program:
    """The conventions of one program. Return instances from the ``deciban_programs`` hook.

    Headers and cell values are given as patterns, in which ``*`` stands for any text. Case is
    ignored, and spaces, hyphens and underscores are equivalent.
    """

    name: str
    signature: Sequence[str] = ()
    """The conventions apply to files with one of these headers. If empty, to every file."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each role, its headers. Headers that agree in the ``*`` belong to one component."""
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a header, the ``--map`` from its codes to the values of its role."""
    trial_counters: Sequence[str] = ()
    """Columns that number the trials. They are filled whether or not there was a response."""
    event_columns: Sequence[str] = ()
    """Columns that say which type of screen or event a row records."""
    trial_events: Sequence[str] = ()
    """If given, the only values of ``event_columns`` that can be trials."""
    other_events: Sequence[str] = ()
    """Values of ``event_columns`` that are never trials."""
    timeouts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a header, the values that mark a trial without a response. "" is an empty cell."""
    press_lists: Sequence[str] = ()
    """Columns that hold a list where several keys were pressed in one trial."""
