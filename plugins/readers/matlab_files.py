"""A MATLAB file's variables: structs as dicts, cell arrays as lists, and the rest as arrays."""

import io
import struct
import warnings
import zlib
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from deciban.plugins.readers.tables import import_library, make_unpacked_size_error

_HEADER_BYTES = 128
_HDF5_VERSIONS = (b"\x00\x02IM", b"\x02\x00MI")
_COMPRESSED = 15
_CHUNK_BYTES = 2**14
_SIZE_REMEDY = "Save only the variables that describe the trials"


class MatlabObject:
    """A table, string, function handle or other object whose encoding is not documented."""


def load_variables(data: bytes, max_bytes: int) -> dict[str, Any]:
    if data[_HEADER_BYTES - 4 : _HEADER_BYTES] in _HDF5_VERSIONS:
        h5py = import_library("h5py", "MATLAB 7.3 files")
        with h5py.File(io.BytesIO(data)) as file:
            decoder = _Hdf5Decoder(file, max_bytes)
            return {name: decoder.decode(file[name]) for name in file if not name.startswith("#")}

    from scipy.io import loadmat

    if any(size > max_bytes for size in accumulate(_iterate_unpacked_sizes(data))):
        raise make_unpacked_size_error(max_bytes, _SIZE_REMEDY)
    stream: Any = io.BytesIO(data)
    with warnings.catch_warnings():
        # SciPy gives all objects one name, and warns of the duplicates.
        warnings.simplefilter("ignore")
        content = loadmat(stream, simplify_cells=True)
    return {name: _normalize(value) for name, value in content.items() if name[:2] != "__"}


def _iterate_unpacked_sizes(data: bytes) -> Iterator[int]:
    """Of the compressed variables, chunk by chunk. A struct's shape does not tell its size."""
    order = {b"IM": "<", b"MI": ">"}.get(data[_HEADER_BYTES - 2 : _HEADER_BYTES])
    end = _HEADER_BYTES
    while order and end + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, end)
        start, end = end + 8, min(end + 8 + size, len(data))
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            for first in range(start, end, _CHUNK_BYTES):
                yield len(stream.decompress(data[first : min(first + _CHUNK_BYTES, end)]))


def _normalize(value: Any) -> Any:
    """SciPy leaves some cell arrays and structs unconverted, such as those below an empty cell."""
    from scipy.io.matlab import MatlabFunction, MatlabOpaque, mat_struct

    if isinstance(value, mat_struct):
        value = {name: item for name, item in vars(value).items() if not name.startswith("_")}
    if isinstance(value, dict):
        return {name: _normalize(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_normalize(item) for item in value]
    if isinstance(value, MatlabOpaque | MatlabFunction) or hasattr(value, "nnz"):
        return MatlabObject()
    array = np.asarray(value)
    if array.dtype.names:
        return MatlabObject()
    if array.dtype == object:
        return _make_cell_array([_normalize(item) for item in array.flat], array.shape)
    return array


def _make_cell_array(items: list[Any], shape: tuple[int, ...]) -> Any:
    """The one item, a list, or for a matrix of single values an array of objects."""
    if len(items) == 1:
        return items[0]
    shape = tuple(length for length in shape if length != 1)
    if len(shape) > 1 and all(isinstance(item, np.ndarray) and item.size <= 1 for item in items):
        cells = (item.item() if item.size else None for item in items)
        return np.fromiter(cells, object).reshape(shape)
    return items


class _Hdf5Decoder:
    """MATLAB 7.3 is HDF5 with reversed axes, and with each class named in ``MATLAB_class``."""

    def __init__(self, file: Any, max_bytes: int) -> None:
        self.file, self.max_bytes, self.byte_count = file, max_bytes, 0

    def decode(self, node: Any) -> Any:
        attributes = node.attrs
        if "MATLAB_object_decode" in attributes or "MATLAB_sparse" in attributes:
            return MatlabObject()
        if not hasattr(node, "dtype"):
            # In a struct array, each field is an array of references, as a cell array is.
            return {name: self.decode(node[name]) for name in node}
        if attributes.get("MATLAB_empty"):
            return np.empty(0)
        self.byte_count += node.nbytes
        if self.byte_count > self.max_bytes:
            raise make_unpacked_size_error(self.max_bytes, _SIZE_REMEDY)
        array = node[()].T
        if array.dtype == object:
            items = [self.decode(self.file[reference]) for reference in array.flat]
            return _make_cell_array(items, array.shape)
        if array.dtype.names:
            return MatlabObject()
        if attributes.get("MATLAB_class") in (b"char", "char"):
            rows = array.astype("<u2").reshape(len(array), -1)
            array = np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
        return array.squeeze()
