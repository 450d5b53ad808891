"""R's .rds and .RData files. Their objects are parsed as data; no R code runs."""

import bz2
import gzip
import io
import lzma
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from deciban import InputError, Reader, ReadOptions, refuse_oversize
from deciban.plugins.readers.layout import make_column_names
from deciban.plugins.readers.tables import format_names, import_library, make_unpacked_size_error

_Convert = Callable[[Any], Any]
"""From a node of rdata's parse tree to its Python value."""

_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_SECONDS_PER_UNIT = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


class RData(Reader):
    """A data frame or matrix. ``--sheet`` chooses among several objects."""

    name = "r"
    suffixes = (".rds", ".rdata", ".rda")
    max_bytes = 2**29

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        rdata = import_library("rdata", "R files")
        with warnings.catch_warnings():
            # rdata warns of each class, such as tbl_df, that it reads as its base class.
            warnings.simplefilter("ignore")
            parsed = rdata.parser.parse_data(self._decompress(data))
            convert = partial(
                rdata.conversion.convert,
                constructor_dict=_CONSTRUCTORS,
                default_encoding=options.encoding or parsed.extra.encoding or "utf-8",
            )
            # Only the chosen object is converted: a workspace also holds functions and models.
            tables = dict(_find_tables(parsed.object, "", convert))
            return _convert_table(_choose_table(tables, options.sheet), convert)

    def _decompress(self, data: bytes) -> bytes:
        """rdata would decompress without a limit."""
        for signature, open_stream in _DECOMPRESSORS.items():
            if data.startswith(signature):
                with open_stream(io.BytesIO(data)) as stream:
                    if stream.seek(self.max_bytes + 1) > self.max_bytes:
                        raise make_unpacked_size_error(self.max_bytes, "Save only the trials")
                    stream.seek(0)
                    return bytes(stream.read())
        return data


def _convert_factor(codes: Any, attributes: Mapping[str, Any]) -> pl.Series:
    levels = _to_series(attributes["levels"]).cast(pl.String)
    return levels.gather(_to_series(codes).cast(pl.Int64) - 1)


def _convert_labelled(values: Any, attributes: Mapping[str, Any]) -> pl.Series:
    """A column that haven read from SPSS, with its user-missing codes as nulls."""
    column = _to_series(values)
    is_missing = column.is_in(np.asarray(attributes.get("na_values", [])).tolist())
    if "na_range" in attributes:
        is_missing |= column.is_between(*attributes["na_range"].tolist())
    return column.scatter(is_missing.arg_true(), None)


def _convert_integer64(values: Any, attributes: Mapping[str, Any]) -> pl.Series:
    """bit64 stores integers in the bits of doubles. The smallest is its NA."""
    integers = np.asarray(values, np.float64).view(np.int64)
    return _to_series(np.ma.masked_equal(integers, np.iinfo(np.int64).min))


def _convert_times(values: Any, seconds_per_unit: int) -> pl.Series:
    microseconds = _to_series(values).cast(pl.Float64) * seconds_per_unit * 1e6
    return microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


_CONSTRUCTORS: dict[str, Callable[[Any, Mapping[str, Any]], Any]] = {
    "factor": _convert_factor,
    "haven_labelled_spss": _convert_labelled,
    "integer64": _convert_integer64,
    "Date": lambda values, _: _convert_times(values, _SECONDS_PER_UNIT["days"]).dt.date(),
    "POSIXct": lambda values, _: _convert_times(values, 1),
    "difftime": lambda values, attributes: (
        _to_series(values) * _SECONDS_PER_UNIT[attributes["units"][0]]
    ),
}


def _to_series(values: Any) -> pl.Series:
    """An R vector or list, with NA as null."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, list | Mapping):
        items = values.values() if isinstance(values, Mapping) else values
        return pl.Series([_format_list_item(item) for item in items], dtype=pl.String)
    array = np.ma.asarray(values).ravel()
    if array.dtype.kind in "biuf":
        column = pl.Series(array.data.astype(array.dtype.newbyteorder("=")))
        return column.scatter(np.flatnonzero(np.ma.getmaskarray(array)), None)
    return pl.Series([None if v is None else str(v) for v in array.tolist()], dtype=pl.String)


def _format_list_item(item: Any) -> str | None:
    return str(item.tolist()) if isinstance(item, np.ndarray) else None


def _iterate_pairlist(node: Any, convert: _Convert) -> Iterator[tuple[str, Any]]:
    """The names and unconverted values of a workspace, or of an object's attributes."""
    while node is not None and node.info.type.name == "LIST":
        yield "" if node.tag is None else str(convert(node.tag)), node.value[0]
        node = node.value[1]


def _get_attribute(node: Any, name: str, convert: _Convert) -> Any:
    """The attribute's value, or an empty tuple."""
    attributes = dict(_iterate_pairlist(node.attributes, convert))
    return convert(attributes[name]) if name in attributes else ()


def _is_table(node: Any, convert: _Convert) -> bool:
    is_matrix = len(_get_attribute(node, "dim", convert)) == 2
    return is_matrix or "data.frame" in list(_get_attribute(node, "class", convert))


def _find_tables(node: Any, name: str, convert: _Convert) -> Iterator[tuple[str, Any]]:
    """Data frames and matrices, also inside plain lists, named as in R: ``study$trials``."""
    if _is_table(node, convert):
        yield name, node
        return
    children = list(_iterate_pairlist(node, convert))
    if node.info.type.name == "VEC" and not node.info.object:
        children = list(zip_longest(_get_attribute(node, "names", convert), node.value))
    for number, (key, child) in enumerate(children, start=1):
        yield from _find_tables(child, f"{name}${key or number}".removeprefix("$"), convert)


def _choose_table(tables: dict[str, Any], chosen_name: str | None) -> Any:
    if not tables:
        raise InputError("it holds no data frame or matrix. Save the trials as a data frame")
    names = format_names(tables)
    if chosen_name and list(tables) != [""]:
        if chosen_name not in tables:
            raise InputError(f"it has no table '{chosen_name}'. Choose from: {names}")
        return tables[chosen_name]
    if len(tables) > 1:
        raise InputError(f"its objects {names} all hold tables. Choose with --sheet")
    return next(iter(tables.values()))


def _convert_table(node: Any, convert: _Convert) -> pl.DataFrame:
    """Row names that are text become the column ``row_name``."""
    row_names, named_columns = _convert_columns(node, convert)
    if np.asarray(row_names).dtype.kind == "U":
        named_columns.insert(0, ("row_name", _to_series(row_names)))
    if not named_columns:
        raise InputError("its table has no columns")
    headers, columns = zip(*named_columns, strict=True)
    refuse_oversize(columns[0].len(), len(columns))
    return pl.DataFrame(dict(zip(make_column_names(headers, len(headers)), columns, strict=True)))


def _convert_columns(node: Any, convert: _Convert) -> tuple[Any, list[tuple[str, pl.Series]]]:
    """The row names, and each column with its name, of a matrix or a data frame."""
    if len(shape := _get_attribute(node, "dim", convert)):
        row_count, width = map(int, shape)
        # Without attributes, a matrix is a vector in column-major order.
        cells = _to_series(convert(replace(node, attributes=None)))
        dimnames = dict(_iterate_pairlist(node.attributes, convert)).get("dimnames")
        row_names, headers = map(convert, dimnames.value) if dimnames else (None, None)
        return row_names, [
            (
                "" if headers is None else str(headers[index]),
                cells.slice(index * row_count, row_count),
            )
            for index in range(width)
        ]
    columns = []
    for name, child in zip(_get_attribute(node, "names", convert), node.value, strict=True):
        if not _is_table(child, convert):
            columns.append((str(name), _to_series(convert(child))))
            continue
        _, inner_columns = _convert_columns(child, convert)
        for number, (header, column) in enumerate(inner_columns, start=1):
            suffix = f"_{header or number}" if len(inner_columns) > 1 else ""
            columns.append((f"{name}{suffix}", column))
    return _get_attribute(node, "row.names", convert), columns
