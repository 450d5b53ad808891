"""MATLAB files: choosing the variables that make the table of trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from deciban import Array, InputError, Reader, ReadOptions, refuse_oversize
from deciban.plugins.readers.matlab_files import MatlabObject, load_variables
from deciban.plugins.readers.tables import SEQUENCE_COLUMN, format_names, is_requested

_MIN_TRIALS = 20
"""A shorter array may hold settings or blocks, where the file also has a longer one."""
_MAX_SETTING_LENGTH = 4
"""Screen rectangles and colours."""
_BLOCK_NAME = re.compile(r"(?i)block|blk|run|sess")
_SUBJECT_NAME = re.compile(r"(?i)sub|particip|obs")
_EMPTY = np.empty(0)


@dataclass(frozen=True)
class _Variable:
    name: str
    values: Array
    block_sizes: tuple[int, ...] = ()
    """The rows from each element of a struct or cell array, if its elements were joined."""


class Matlab(Reader):
    """Vectors of one length are columns, single values are constants, and structs are opened."""

    name = "matlab"
    suffixes = (".mat",)
    max_bytes = 2**29

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        fields = dict(_flatten_structs(load_variables(data, self.max_bytes)))
        objects = [name for name, value in fields.items() if isinstance(value, MatlabObject)]
        variables = _make_variables({n: v for n, v in fields.items() if n not in objects}, options)
        object_remedy = "Convert a table with table2struct or writetable, and a string with cellstr"
        arrays = [v for v in variables if v.values.ndim in (1, 2) and v.values.size]
        if not arrays and objects:
            raise InputError(f"it holds MATLAB objects, which cannot be read. {object_remedy}")
        if not arrays:
            raise InputError(
                "it holds no vectors. Save one for each column, with a value per trial"
            )
        if objects:
            options.add_note(
                f"its MATLAB objects cannot be read, and are left out. {object_remedy}"
            )
        return _make_table(variables, _choose_reference(arrays, options), options)


def _flatten_structs(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field under its dotted name. A struct array gives a list for each of its fields."""
    for name, value in fields.items():
        value = _transpose_structs(value)
        if isinstance(value, dict):
            yield from _flatten_structs(
                value, f"{prefix}{name}." if prefix or len(fields) > 1 else ""
            )
        else:
            yield prefix + name, value


def _transpose_structs(value: Any) -> Any:
    """A list of structs as a struct of lists. Unused preallocated elements may be empty."""
    if not isinstance(value, list):
        return value
    items = [_transpose_structs(item) for item in value]
    structs = [item for item in items if isinstance(item, dict)]
    if not structs or not all(isinstance(item, dict) or _is_empty(item) for item in items):
        return value
    names = dict.fromkeys(name for item in structs for name in item)
    return {
        n: [item.get(n, _EMPTY) if isinstance(item, dict) else _EMPTY for item in items]
        for n in names
    }


def _is_empty(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.size


def _is_single(value: Any) -> bool:
    return not isinstance(value, list) and (not isinstance(value, np.ndarray) or value.size <= 1)


def _is_chosen(name: str, options: ReadOptions) -> bool:
    """Whether ``--sheet`` names the variable or a struct that holds it."""
    return f"{name}.".startswith(f"{options.sheet}.")


def _make_variables(fields: dict[str, Any], options: ReadOptions) -> list[_Variable]:
    """A list has a row for each element, or, if its elements are blocks, their rows end to end."""
    siblings: dict[tuple[str, int], dict[str, list[Any]]] = defaultdict(dict)
    for name, value in fields.items():
        if isinstance(value, list):
            siblings[name.rpartition(".")[0], len(value)][name] = value
    vector_lengths = {len(v) for v in fields.values() if isinstance(v, np.ndarray) and v.ndim == 1}
    joined = {}
    for (_, length), lists in siblings.items():
        for variable in _join_blocks(lists, length in vector_lengths, options):
            joined[variable.name] = variable
    return [joined.get(name) or _Variable(name, _to_array(v)) for name, v in fields.items()]


def _to_array(value: Any) -> Array:
    if not isinstance(value, list):
        return np.atleast_1d(value) if _is_empty(value) else np.asarray(value)
    return np.fromiter(map(_to_cell, value), object)


def _to_cell(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_cell(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) and value.size else None


def _join_blocks(
    lists: dict[str, list[Any]], has_parallel_vector: bool, options: ReadOptions
) -> list[_Variable]:
    """One struct array's fields with a row for each trial. Empty if its elements are trials."""
    blocks = {
        name: [_get_block_rows(item) for item in items]
        for name, items in lists.items()
        if not all(map(_is_single, items))
    }
    # Matrices of one shape, with no vector beside them, hold a trial in each cell.
    shapes = Counter(tuple(block.shape for block in items) for items in blocks.values())
    for name, items in blocks.items():
        shape = tuple(block.shape for block in items)
        has_vector = tuple(dimensions[:1] for dimensions in shape) in shapes
        if shapes[shape] > 1 and not has_vector:
            blocks[name] = [block.T.ravel() if block.ndim == 2 else block for block in items]
    sizes = {name: tuple(map(len, items)) for name, items in blocks.items()}
    blocks = {
        name: items
        for name, items in blocks.items()
        if len({block.shape[1:] for block in items if block.size}) == 1
        and max(sizes[name]) > _MAX_SETTING_LENGTH
    }
    if not blocks:
        return []
    singles = {name: _to_array(items) for name, items in lists.items() if name not in sizes}
    requested = [name for name in blocks if is_requested(name, options)]
    size_counts = Counter(sizes[name] for name in requested or blocks)
    block_sizes = max(size_counts, key=lambda size: (size_counts[size] > 1, sum(size)))
    blocks = {name: items for name, items in blocks.items() if sizes[name] == block_sizes}

    # Trials may also hold vectors, such as noise samples or gaze, beside a single response.
    has_trial_values = has_parallel_vector or any(
        len(set(map(str, values))) > 1 for values in singles.values()
    )
    is_table = len(blocks) > 1 or any(block.ndim > 1 for block in next(iter(blocks.values())))
    are_blocks = is_table and (len(block_sizes) < _MIN_TRIALS or not has_trial_values)
    if not are_blocks and not any(_is_chosen(name, options) for name in blocks):
        if is_table:
            options.add_note(
                f"each row of {format_names(blocks)} holds a vector. If a vector is a block of "
                f"trials, join them with --sheet {next(iter(blocks))}"
            )
        return []
    values = {name: np.repeat(items, block_sizes) for name, items in singles.items()}
    for name, items in blocks.items():
        values[name] = np.concatenate([block for block in items if block.size])
    return [_Variable(name, array, block_sizes) for name, array in values.items()]


def _get_block_rows(item: Any) -> Array:
    """One element's values, with its longer axis first. Blocks within it are joined."""
    if isinstance(item, list) and not all(map(_is_single, item)):
        parts = [part for part in map(_get_block_rows, item) if part.size]
        is_nested_block = all(len(part) > _MAX_SETTING_LENGTH for part in parts)
        if is_nested_block and len(item) < _MIN_TRIALS and len({p.shape[1:] for p in parts}) == 1:
            return np.concatenate(parts)
    array = np.atleast_1d(_to_array(item))
    return array.T if array.ndim == 2 and len(array) < array.shape[1] else array


def _choose_reference(arrays: Sequence[_Variable], options: ReadOptions) -> _Variable:
    """A variable whose first axis runs over the trials."""
    chosen = [array for array in arrays if _is_chosen(array.name, options)]
    if options.sheet and not chosen:
        names = format_names([array.name for array in arrays])
        raise InputError(f"it has no vector or matrix '{options.sheet}'. Choose from: {names}")
    named = chosen or [array for array in arrays if is_requested(array.name, options)]
    candidates = named or arrays
    longest = max(candidates, key=lambda array: max(array.values.shape))
    counts = Counter(len(array.values) for array in arrays)
    reference = max(candidates, key=lambda a: (counts[len(a.values)] > 1, len(a.values)))
    row_count = len(reference.values)
    if row_count <= _MAX_SETTING_LENGTH and max(longest.values.shape) >= _MIN_TRIALS:
        is_transposed = len(longest.values) < max(longest.values.shape)
        return _Variable(longest.name, longest.values.T) if is_transposed else longest
    # Short vectors do not transpose a long matrix: they more likely describe its columns.
    tall = [
        a for a in candidates if a.values.shape[1:] == (row_count,) and len(a.values) >= _MIN_TRIALS
    ]
    return tall[0] if tall and row_count < _MIN_TRIALS else reference


def _make_table(
    variables: Sequence[_Variable], reference: _Variable, options: ReadOptions
) -> pl.DataFrame:
    row_count = len(reference.values)
    refuse_oversize(
        row_count, sum(max(1, variable.values.size // row_count) for variable in variables)
    )
    columns, omitted = [], []
    for variable in variables:
        name, array = variable.name, variable.values
        sizes = {variable.block_sizes, reference.block_sizes} - {()}
        if array.ndim == 0:
            columns.append(_make_column(name, np.repeat(array, row_count)))
        elif array.shape == (row_count,) and len(sizes) < 2:
            columns.append(_make_column(name, array))
        elif array.ndim == 2 and row_count in array.shape and len(sizes) < 2:
            matrix = array.T if len(array) == row_count else array
            columns += [_make_column(f"{name}_{i}", row) for i, row in enumerate(matrix, start=1)]
        elif array.size:
            omitted.append(variable)
    if omitted:
        omitted.sort(key=lambda variable: -variable.values.size)
        shapes = [f"{v.name} ({' x '.join(map(str, v.values.shape))})" for v in omitted]
        options.add_note(
            f"the table has the {row_count:,} rows of {reference.name}, so these variables are "
            f"left out: {format_names(shapes, 8)}. --sheet VARIABLE takes the rows from another"
        )
    if reference.block_sizes:
        # The elements of data(1:20) may be people, unlike those of blocks(1:20).
        struct_name = reference.name.rpartition(".")[0]
        is_block = _BLOCK_NAME.search(struct_name) and not _SUBJECT_NAME.search(struct_name)
        name = "block_number" if is_block else SEQUENCE_COLUMN
        numbers = np.repeat(np.arange(len(reference.block_sizes)) + 1, reference.block_sizes)
        if all(column.name != name for column in columns):
            columns.append(pl.Series(name, numbers))
    return pl.DataFrame(columns)


def _make_column(name: str, values: Array) -> pl.Series:
    if values.dtype.kind in "biuf":
        return pl.Series(name, values.astype(values.dtype.newbyteorder("=")))
    return pl.Series(name, [None if v is None else str(v) for v in values.tolist()], pl.String)
