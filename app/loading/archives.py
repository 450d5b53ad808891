"""Zip archives, whose members are read as separate files. Nothing is unpacked to disk."""

import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from deciban.core.errors import InputError
from deciban.core.reader import MAX_BYTES, Reader
from deciban.loading.fetching import decompress_gzip, read_bytes, refuse_size
from deciban.loading.files import Found, match_members
from deciban.loading.foreign_formats import describe_foreign_format
from deciban.loading.headers import listed

MAX_MEMBERS = 100_000
_SYSTEM_FILE = re.compile(r"(?i)(?:^|/)(?:__MACOSX/|\.[^./]|~\$|Thumbs\.db$|desktop\.ini$)")
_DOCUMENTATION = re.compile(
    r"(?i)(?:^|[\W_])(?:read[\W_]?me|licen[cs]e|codebook|data[\W_]?dictionary)(?![a-z])"
    r"|^(?:changes|changelog|citation|copying|manifest|metadata|notes|requirements"
    r"|dataset_description|participants)(?:\.\w+)?$|\.md$"
)
_ZIP_ERRORS = (zipfile.BadZipFile, EOFError, OSError, ValueError, zlib.error, lzma.LZMAError)


class Archive:
    """Messages leave the archive's name to the caller."""

    def __init__(self, path: Path, sha256: str | None) -> None:
        self.path = path
        self.notes: list[str] = []
        data = read_bytes(path, MAX_BYTES, sha256)
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _ZIP_ERRORS:
            cause = describe_foreign_format(path.name, data)
            raise InputError(cause or "it is not a whole zip archive. Copy it again") from None
        if len(self._zip.infolist()) > MAX_MEMBERS:
            raise InputError(f"it is over the limit of {MAX_MEMBERS:,} members. Unpack it first")
        self._members = {
            info.filename.replace("\\", "/").lstrip("/"): info for info in self._zip.infolist()
        }

    def find_members(self, file: Found, readers: Sequence[Reader]) -> list[Found]:
        """The members that the file's pattern matches, or without one, all the data files."""
        names = [n for n in self._members if not n.endswith("/") and not _SYSTEM_FILE.search(n)]
        if file.member is None:
            members = match_members(file, self._choose_data_files(names, readers))
        else:
            members = match_members(file, names)
            if not members:
                raise InputError(f"no member matches '{file.member}'. It holds {listed(names)}")
        size = sum(self._members[str(found.member)].file_size for found in members)
        if size > MAX_BYTES:
            raise InputError(
                f"it unpacks to {size / 2**20:,.0f} MiB, over the limit of "
                f"{MAX_BYTES / 2**20:,.0f} MiB. Split it into several datasets"
            )
        return members

    def _choose_data_files(self, names: list[str], readers: Sequence[Reader]) -> list[str]:
        known_suffixes = tuple(suffix for reader in readers for suffix in reader.suffixes)
        candidates = [n for n in names if not _DOCUMENTATION.search(PurePosixPath(n).name)]
        chosen = [n for n in candidates if n.lower().removesuffix(".gz").endswith(known_suffixes)]
        chosen = chosen or [n for n in candidates if not describe_foreign_format(n, b"")]
        if not chosen:
            raise InputError(
                f"it holds no data file that can be read. It holds {listed(names) or 'nothing'}"
            )
        suffixes = Counter(PurePosixPath(n.lower().removesuffix(".gz")).suffix for n in chosen)
        pattern = f"/**/*{suffixes.most_common(1)[0][0]}"
        if len(suffixes) > 1:
            # They may be the same trials in two formats.
            counts = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common())
            raise InputError(
                f"it holds data files of several formats ({counts}). Choose with a pattern, such "
                f"as '{self.path.as_posix()}{pattern}'"
            )
        if skipped := sorted(set(names) - set(chosen)):
            self.notes.append(f"these members are not read as data: {listed(skipped, 6)}")
        if len(chosen) > 1:
            self.notes.append(
                f"{len(chosen):,} members are read. To choose among them, continue the path with "
                f"a pattern, as in {self.path.name}{pattern}"
            )
        return chosen

    def read_member(self, name: str, max_bytes: int) -> bytes:
        """The member's content, gunzipped if its name ends in ".gz"."""
        info = self._members[name]
        refuse_size(info.file_size, max_bytes)
        try:
            with self._zip.open(info) as member:
                data = member.read(info.file_size + 1)
        except RuntimeError:
            raise InputError(
                "it is encrypted, or compressed by an unsupported method. Unpack the archive first"
            ) from None
        except _ZIP_ERRORS as error:
            raise InputError(f"it is damaged ({error}). Copy the archive again") from None
        return decompress_gzip(data, max_bytes) if name.lower().endswith(".gz") else data
