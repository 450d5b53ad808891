"""Bytes to text."""

import codecs
import io
from dataclasses import dataclass

from deciban import InputError, ReadOptions


@dataclass(frozen=True)
class EncodedText:
    """A file's bytes and their codec. It is decoded as a stream, to limit memory."""

    data: bytes
    encoding: str

    def open(self) -> io.TextIOWrapper:
        """Lines end in "\\n". Bytes that the encoding lacks are escaped, so two labels stay two."""
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, "backslashreplace")

    def to_utf8(self) -> bytes:
        """UTF-8 without a byte order mark, in which lines end in "\\n"."""
        if self.encoding == "utf-8-sig" and b"\r" not in self.data:
            return self.data.removeprefix(codecs.BOM_UTF8)
        text, utf8 = self.open(), io.BytesIO()
        while chunk := text.read(2**16):
            utf8.write(chunk.encode())
        return utf8.getvalue()


def decode_text(data: bytes, options: ReadOptions) -> EncodedText:
    """``data`` in ``options.encoding``, or else in the encoding that is detected."""
    encoding = options.encoding or _detect_encoding(data)
    if encoding == "cp1252" and not options.encoding:
        options.add_note(
            "it is read as Windows-1252. If accented letters look wrong, add --encoding"
        )
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"there is no text encoding '{encoding}'. Try cp1252") from None
    # utf-8-sig reads UTF-8 with or without a byte order mark.
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    return EncodedText(data, "utf-8-sig" if is_utf8 else encoding)


def _detect_encoding(data: bytes) -> str:
    import charset_normalizer

    # A sample of one character switches off the statistics, which take rare symbols for mojibake.
    # The first codec that can decode all of the data then wins.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise make_not_text_error()
    return match.encoding


def make_not_text_error() -> InputError:
    return InputError(
        "it is not text in a recognised encoding. If it is text, name the encoding, as in "
        "--encoding cp1252 or --encoding utf-16-le. Otherwise export it as CSV or xlsx"
    )
