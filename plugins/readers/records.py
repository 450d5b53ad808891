"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from deciban import InputError, Reader, ReadOptions
from deciban.plugins.readers.tables import (
    SEQUENCE_COLUMN,
    make_text_table,
    make_unpacked_size_error,
)
from deciban.plugins.readers.text import EncodedText, decode_text

# Scripts that append to a JATOS result often put a comma after each document.
_CONTENT = re.compile(r"[^\s,]")
# An object's first key, on one of the first lines. In a quoted CSV cell its quote is doubled.
_JSON_START = re.compile(r'\A(?:[^\n\t,;"]*\n){0,5}?[\s\[\]]*\{\s*"[^"\n]+"\s*:')
_TRIAL_LIST_KEYS = ("data", "trials")


class Json(Reader):
    """Records or columns, bare or inside an object, in one document or one to a line."""

    name = "json"
    suffixes = (".json", ".jsonl", ".ndjson")
    max_bytes = 2**29

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        return read_json(decode_text(data, options), options)


def is_json(sample: str) -> bool:
    return bool(_JSON_START.match(sample))


def read_json(text: EncodedText, options: ReadOptions) -> pl.DataFrame:
    if len(text.data) > Json.max_bytes:
        raise make_unpacked_size_error(Json.max_bytes, "Split the JSON into several files")
    documents = list(_documents(text.open().read()))
    if len(documents) == 1 and not _is_list_of_lists(documents[0][1]):
        records = _records(documents[0][1], options.sheet)
        return make_text_table([(n, dict(_cells(r))) for n, r in enumerate(records, start=1)])
    if len(documents) == 1:
        documents = list(enumerate(documents[0][1], start=1))
    sequences = [(line, _get_sequence(document, options.sheet)) for line, document in documents]
    # JATOS writes one list of trials for each participant or component, without naming either.
    has_sequences = sum(len(records) > 1 for _, records in sequences) > 1
    rows = []
    for number, (line, records) in enumerate(sequences, start=1):
        identifier = {SEQUENCE_COLUMN: str(number)} if has_sequences else {}
        rows += [(line, dict(_cells(record | identifier))) for record in records]
    return make_text_table(rows)


def _is_list_of_lists(document: Any) -> bool:
    return isinstance(document, list) and any(isinstance(item, list) for item in document)


def _get_sequence(document: Any, chosen_key: str | None) -> list[dict[str, Any]]:
    """The records in one of several documents. An object is one record, unless it wraps trials."""
    if isinstance(document, dict):
        for key in [chosen_key] if chosen_key else _TRIAL_LIST_KEYS:
            items = document.get(key)
            if isinstance(items, list) and items and isinstance(items[0], dict):
                return _records(document, key)
    return _listed(document)


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts."""
    decoder, line, previous, end = json.JSONDecoder(), 1, 0, 0
    try:
        while start := _CONTENT.search(text, end):
            line, previous = line + text.count("\n", previous, start.start()), start.start()
            document, end = decoder.raw_decode(text, previous)
            yield line, document
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno} is not valid JSON ({error.msg.removesuffix(' at')} at column "
            f"{error.colno}). If the file is cut short, copy it again. Otherwise correct that line"
        ) from None


def _listed(document: Any) -> list[dict[str, Any]]:
    records = document if isinstance(document, list) else [document]
    if not all(isinstance(record, dict) for record in records):
        raise InputError('it must hold one object for each row, like [{"rt": 0.5}, {"rt": 0.7}]')
    return records


def _records(document: Any, chosen: str | None) -> list[dict[str, Any]]:
    if not isinstance(document, dict):
        return _listed(document)
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    constants = {key: value for key, value in document.items() if not isinstance(value, list)}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict)]
    if len(tables) > 1 and chosen not in tables:
        raise InputError(f"its lists {', '.join(tables)} all hold records. Choose with --sheet")
    if tables:
        return [
            constants | row for row in _listed(lists[chosen if chosen in tables else tables[0]])
        ]
    if len({len(column) for column in lists.values()}) > 1:
        lengths = ", ".join(f"{key} {len(column)}" for key, column in lists.items())
        raise InputError(
            f"its lists differ in length ({lengths}). Give each one value for each row"
        )
    rows = zip(*lists.values(), strict=True)
    return [constants | dict(zip(lists, row, strict=True)) for row in rows] or [constants]


def _cells(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        else:
            is_plain = value is None or isinstance(value, str)
            yield prefix + key, value if is_plain else json.dumps(value)
