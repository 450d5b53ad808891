"""Embed in an output file the SHA-256 of its other bytes, so that any later edit is detectable.

This guards against accidents. It is no authentication, since anyone can compute the digest.
"""

import hashlib
import io
import os
import re
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

PREFIX = b"deciban-sha256:"
DIGEST_LENGTH = 64
PLACEHOLDER = PREFIX + b"0" * DIGEST_LENGTH
"""A Parquet writer puts this in the key-value metadata, where `add_signature` fills it in."""
TAIL_LENGTH = 65_536
"""Every signature but a workbook's lies within this many bytes of the end of the file."""

_COMMENT_DELIMITERS = {
    "html": (b"\n<!-- ", b" -->\n"),
    "md": (b"\n<!-- ", b" -->\n"),
    "svg": (b"<!-- ", b" -->\n"),
    "tex": (b"% ", b"\n"),
}
_PNG_MAGIC = b"\x89PNG"
_PNG_TEXT_CHUNK = b"tEXtComment\0"
_PNG_END_LENGTH = 12
_CRC_LENGTH = 4
_WORKBOOK_MEMBER = "docProps/deciban.xml"

# Version 0.1.0 wrote no signature. Its SVG is known by the identifier of a tick mark, which
# Matplotlib derives from the hash salt "deciban".
_UNSIGNED_PATTERNS = {
    ".svg": rb'<\?xml version="1.0" encoding="utf-8" standalone="no"\?>\s+<!DOCTYPE svg '
    rb'.*<path id="(md6f42d314b|m15a38601bf)" .*</svg>\s*',
    ".html": r"<!doctype html>.*<title>Model comparison · deciban</title>"
    r".*<footer>deciban 0\.1\.0</footer>\s+</body>\s+</html>".encode(),
}
_UNSIGNED_PATTERNS[".htm"] = _UNSIGNED_PATTERNS[".html"]


def add_signature(content: bytes, file_format: str) -> bytes:
    """Return ``content`` with its signature in a comment or in metadata."""
    if file_format == "xlsx":
        return _sign_workbook(content)
    if file_format == "parquet":
        head, _, tail = content.rpartition(PLACEHOLDER)
    elif file_format == "pdf":
        # No byte offset in a PDF points beyond its trailer dictionary.
        body, keyword, rest = content.rpartition(b"startxref")
        head, tail = body + b"% ", b"\n" + keyword + rest
    elif file_format == "png":
        chunk_length = len(_PNG_TEXT_CHUNK.removeprefix(b"tEXt") + PLACEHOLDER)
        head = content[:-_PNG_END_LENGTH] + chunk_length.to_bytes(4) + _PNG_TEXT_CHUNK
        tail = content[-_PNG_END_LENGTH:]
    else:
        opening, tail = _COMMENT_DELIMITERS[file_format]
        head = content + opening
    signature = PREFIX + _compute_digest(head, tail)
    if file_format == "png":
        signature += zlib.crc32(_PNG_TEXT_CHUNK + signature).to_bytes(_CRC_LENGTH)
    return head + signature + tail


def verify_signature(path: Path) -> bool | None:
    """Return whether the file matches its signature, or None if it has none."""
    if path.suffix.lower() == ".xlsx":
        return _verify_workbook(path)
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_LENGTH))
        if PREFIX not in file.read():
            return None
    head, _, rest = path.read_bytes().rpartition(PREFIX)
    tail_start = DIGEST_LENGTH + _CRC_LENGTH if head.startswith(_PNG_MAGIC) else DIGEST_LENGTH
    return rest[:DIGEST_LENGTH] == _compute_digest(head, rest[tail_start:])


def is_unmodified_output(path: Path) -> bool:
    """Return whether the file is a figure or a report as deciban wrote it."""
    is_valid = verify_signature(path)
    if is_valid is not None:
        return is_valid
    pattern = _UNSIGNED_PATTERNS.get(path.suffix.lower())
    return pattern is not None and re.fullmatch(pattern, path.read_bytes(), re.DOTALL) is not None


def _compute_digest(head: bytes, tail: bytes) -> bytes:
    digest = hashlib.sha256(head)
    digest.update(tail)
    return digest.hexdigest().encode()


def _sign_workbook(content: bytes) -> bytes:
    """Add a member that no relationship refers to, and that spreadsheet programs do not read."""
    buffer = io.BytesIO(content)
    with ZipFile(buffer, "a") as archive:
        archive.writestr(ZipInfo(_WORKBOOK_MEMBER), _compute_workbook_signature(archive))
    return buffer.getvalue()


def _verify_workbook(path: Path) -> bool | None:
    try:
        with ZipFile(path) as archive:
            if _WORKBOOK_MEMBER not in archive.namelist():
                return None
            expected_crc = zlib.crc32(_compute_workbook_signature(archive))
            return expected_crc == archive.getinfo(_WORKBOOK_MEMBER).CRC
    except BadZipFile:
        return False


def _compute_workbook_signature(archive: ZipFile) -> bytes:
    """The members' sizes and CRCs stand for their contents, so nothing is decompressed."""
    members = [
        f"{member.filename} {member.file_size} {member.CRC}"
        for member in archive.infolist()
        if member.filename != _WORKBOOK_MEMBER
    ]
    digest = hashlib.sha256("\n".join(members).encode()).hexdigest().encode()
    return b"<signature>" + PREFIX + digest + b"</signature>"
