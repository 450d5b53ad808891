"""SPSS data files."""

import io
from collections.abc import Mapping
from typing import Any

import polars as pl

from deciban import Reader, ReadOptions, refuse_oversize
from deciban.plugins.readers.tables import import_library, make_unpacked_size_error

_LABELS_OF_ONE = {"yes", "true", "correct"}
_LABELS_OF_ZERO = {"no", "false", "incorrect", "error", "wrong"}


class Spss(Reader):
    """Codes as they are stored, value labels in ``NAME_label``, and user-missing codes as nulls."""

    name = "spss"
    suffixes = (".sav", ".zsav")

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        pyreadstat = import_library("pyreadstat", "SPSS files")
        arguments = {"encoding": options.encoding, "output_format": "polars"}
        _, metadata = pyreadstat.read_sav(io.BytesIO(data), metadataonly=True, **arguments)
        row_count = metadata.number_rows or 0
        refuse_oversize(row_count, metadata.number_columns)
        if row_count * sum(metadata.variable_storage_width.values()) > self.max_bytes:
            raise make_unpacked_size_error(
                self.max_bytes, "Save only the variables that are needed"
            )
        table, metadata = pyreadstat.read_sav(io.BytesIO(data), user_missing=False, **arguments)

        columns = {}
        for codes in table:
            columns[codes.name] = codes
            labels = metadata.variable_value_labels.get(codes.name, {})
            if not codes.count() or labels.keys().isdisjoint(codes.unique()):
                continue
            labelled = codes.replace_strict(labels, default=None, return_dtype=pl.String)
            if _contradicts_binary_coding(labels) and labelled.count() == codes.count():
                columns[codes.name] = labelled
                extra_name, extra_column = f"{codes.name}_code", codes
                options.add_note(
                    f"'{codes.name}' is read as its value labels, since its code 1 does not mean "
                    f"yes or correct. The codes are in '{extra_name}'"
                )
            else:
                extra_name, extra_column = f"{codes.name}_label", labelled
            if extra_name not in table:
                columns[extra_name] = extra_column
        return pl.DataFrame(columns)


def _contradicts_binary_coding(labels: Mapping[Any, str]) -> bool:
    """Whether reading 1 as true and 0 as false would invert the variable, as with 1 = error."""
    zero, one = (labels.get(code, "").strip().lower() for code in (0, 1))
    return zero in _LABELS_OF_ONE or one in _LABELS_OF_ZERO
