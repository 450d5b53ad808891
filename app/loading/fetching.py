"""A file's bytes, within the size limit."""

import gzip
import hashlib
import io
import zlib
from pathlib import Path

from deciban.core.errors import InputError
from deciban.loading.foreign_formats import describe_foreign_format

_SMALL = 2**26


def read_bytes(path: Path, limit: int, sha256: str | None = None) -> bytes:
    """The content, gunzipped if need be. Messages leave the file's name to the caller."""
    try:
        if path.is_dir():
            raise InputError(f"it is a folder. Name its files with a pattern: '{path / '*.csv'}'")
        refuse_size(path.stat().st_size, limit)
        with path.open("rb") as file:
            # A pipe or device has no size to check beforehand.
            data = file.read(-1 if path.is_file() else limit + 1)
        refuse_size(len(data), limit)
        if sha256:
            refuse_checksum(hashlib.sha256(data).hexdigest(), sha256)
        return decompress_gzip(data, limit) if path.suffix.lower() == ".gz" else data
    except FileNotFoundError:
        raise InputError("there is no such file. Check the path") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None


def decompress_gzip(data: bytes, limit: int) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            content = file.read(min(_SMALL, limit) + 1)
            if len(content) > min(_SMALL, limit):
                # Seeking measures the content without keeping it.
                refuse_size(file.seek(limit + 1), limit)
                file.seek(0)
                content = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        cause = describe_foreign_format("", data, include_misnamed=False)
        raise InputError(
            cause or "it is not whole gzip data. Copy it again, or correct its ending"
        ) from None
    return content


def refuse_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"its content is over the limit of {limit / 2**20:,.0f} MiB. Leave out the columns "
            "that are not needed, or give counts instead of single trials"
        )


def refuse_checksum(actual: str, expected: str) -> None:
    if actual != expected.lower():
        raise InputError(
            f"its SHA-256 is {actual}, not {expected}. "
            "If the file was meant to change, update sha256"
        )
