"""A file at a URL: downloaded once, checked, and cached under a name that gives its format."""

import hashlib
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from deciban.core.errors import InputError
from deciban.core.reader import MAX_BYTES
from deciban.loading.fetching import refuse_checksum, refuse_size
from deciban.loading.foreign_formats import describe_foreign_format

_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**20
_MAX_NAME_LENGTH = 60


def fetch_url(url: str, sha256: str | None, suffixes: Sequence[str]) -> Path:
    """The cached copy of a URL's file, downloaded first if it is absent or damaged.

    ``suffixes`` are the endings that select a reader.
    """
    if not sha256:
        raise InputError(f"{url} needs a checksum, so that its data cannot change. Give --sha256")
    from platformdirs import user_cache_path

    cache = Path(os.environ.get("DECIBAN_CACHE") or user_cache_path("deciban"))
    directory = cache / "data" / sha256.lower()
    endings = (*suffixes, ".zip", ".gz")
    for path in [directory / _get_url_name(url), *sorted(directory.glob("*"))]:
        is_candidate = path.name.lower().endswith(endings) and path.is_file()
        if is_candidate and _compute_sha256(path) == sha256.lower():
            return path

    from http.client import HTTPException

    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
            partial = Path(temporary_directory, "partial")
            names = _download(url, partial)
            _verify_checksum(partial, sha256)
            # A file with no known ending is read as text.
            default_name = f"{next(filter(None, names), 'data')}.txt"
            name = next((n for n in names if n.lower().endswith(endings)), default_name)
            return partial.replace(directory / name)
    except InputError as error:
        raise InputError(f"{url}: {error}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot download {url}: {error}. Check the address") from None


def _download(url: str, target: Path) -> list[str]:
    """Write ``target``. Return its names in Content-Disposition, the final URL and ``url``."""
    from http.client import IncompleteRead
    from urllib.request import urlopen

    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, target.open("wb") as file:
        expected_size = response.length
        refuse_size(expected_size or 0, MAX_BYTES)
        try:
            while chunk := response.read1(_CHUNK_BYTES):
                refuse_size(file.tell() + len(chunk), MAX_BYTES)
                file.write(chunk)
            is_short = file.tell() < (expected_size or 0)
        except (IncompleteRead, ConnectionError, TimeoutError):
            is_short = True
        if is_short:
            total = f" of {expected_size:,}" if expected_size else ""
            raise InputError(
                f"the download was cut short after {file.tell():,}{total} bytes. Run it again"
            )
        stated_name = _sanitize_name(response.headers.get_filename(""))
        return [stated_name, _get_url_name(response.url), _get_url_name(url)]


def _verify_checksum(path: Path, sha256: str) -> None:
    checksum = _compute_sha256(path)
    if checksum != sha256.lower():
        with path.open("rb") as file:
            prefix = file.read(_CHUNK_BYTES)
        if cause := describe_foreign_format("", prefix, include_misnamed=False):
            raise InputError(f"the server sent something other than the data: {cause}")
    refuse_checksum(checksum, sha256)


def _get_url_name(url: str) -> str:
    return _sanitize_name(unquote(urlsplit(url).path))


def _sanitize_name(path: str) -> str:
    """The last component of a server's ``path``, valid as a file name on every system."""
    name = re.split(r"[/\\]", path)[-1]
    return re.sub(r'[\x00-\x1f<>:"|?*]', "_", name)[-_MAX_NAME_LENGTH:].strip(". ")


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
