"""Recognise a deciban database, without importing anything heavy."""

import sqlite3
from contextlib import closing
from pathlib import Path

from deciban.core.errors import InputError
from deciban.storage.location import Location

REVISIONS = ["0001", "0002"]
"""Every format that this release knows, oldest first."""
VERSION_TABLE = "deciban_version"
APPLICATION_ID = int.from_bytes(b"dban")


def is_blank(path: Path) -> bool:
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def refuse_foreign_file(location: Location) -> None:
    """Read the file's header in a way that locks, recovers and creates nothing."""
    if location.path is None or is_blank(location.path):
        return
    try:
        with closing(location.sqlite("immutable=1")) as connection:
            # Without this, a header that is ahead of a running checkpoint counts as damage.
            connection.execute("PRAGMA writable_schema = ON")
            ours = connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    except sqlite3.OperationalError as error:
        raise InputError(f"cannot open {location.label}: {error}. Check --db") from None
    except sqlite3.DatabaseError:
        ours = False
    if not ours:
        raise InputError(
            f"{location.label} is not a deciban database, and was left as it is. "
            "Choose another file with --db"
        )
