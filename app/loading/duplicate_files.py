"""Refusing a file that is a copy of another in the same dataset."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from deciban.core.errors import InputError

MAX_COINCIDENT_ROWS = 4
"""Two observers can have the same 2 x 2 table of counts."""


def check_duplicate_files(tables: Mapping[str, pl.DataFrame]) -> list[str]:
    """Raise if two files hold the same table. Return a note for each that may be a coincidence.

    The cells are compared, so a copy is found in any encoding, compression or line ending.
    """
    names_by_shape = defaultdict(list)
    for name, table in tables.items():
        names_by_shape[table.shape].append(name)
    notes = []
    for names in (names for names in names_by_shape.values() if len(names) > 1):
        name_by_hash: dict[bytes, str] = {}
        for name in names:
            cells = _get_cells(tables[name])
            first_name = name_by_hash.setdefault(_hash_cells(cells), name)
            if first_name == name or not cells.equals(_get_cells(tables[first_name])):
                continue
            if cells.height <= MAX_COINCIDENT_ROWS:
                notes.append(
                    f"{name} holds the same table as {first_name}. Check that it is not a copy."
                )
                continue
            rows = tables[name]["_row"]
            raise InputError(
                f"{name}: rows {rows[0]} to {rows[-1]} have the same content as {first_name}, so "
                "its trials would count twice. Remove the copy, or leave it out of the file list"
            )
    return notes


def _get_cells(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(sorted(set(table.columns) - {"_row"}))


def _hash_cells(cells: pl.DataFrame) -> bytes:
    return hashlib.sha256(cells.hash_rows().to_numpy().tobytes()).digest()
