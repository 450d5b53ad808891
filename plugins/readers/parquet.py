"""Parquet."""

import io
from collections.abc import Iterator
from typing import Any

import polars as pl

from deciban import Reader, ReadOptions, refuse_oversize
from deciban.plugins.readers.tables import make_unpacked_size_error


class Parquet(Reader):
    name = "parquet"
    suffixes = (".parquet", ".pq")

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        scan = pl.scan_parquet(io.BytesIO(data))
        schema = scan.collect_schema()
        refuse_oversize(scan.select(pl.len()).collect().item(), schema.len())
        # A file holds a repeated text only once, so its own size says little.
        sizes = [size for i, kind in enumerate(schema.dtypes()) for size in _bytes(pl.nth(i), kind)]
        total = scan.select(pl.sum_horizontal(0, *sizes)).collect(engine="streaming").item()
        if total > self.max_bytes:
            raise make_unpacked_size_error(
                self.max_bytes, "Leave out the columns that are not needed"
            )
        return scan.collect()


def _bytes(column: pl.Expr, kind: Any) -> Iterator[pl.Expr]:
    """Those of the texts and lists. The limit on cells covers the rest."""
    if kind in (pl.String, pl.Binary, pl.Categorical, pl.Enum):
        text = column if kind == pl.Binary else column.cast(pl.String).cast(pl.Binary)
        yield text.bin.size().cast(pl.Int64).sum()
    elif isinstance(kind, pl.List | pl.Array):
        yield 8 * column.explode().len().cast(pl.Int64)
        yield from _bytes(column.explode(), kind.inner)
    elif isinstance(kind, pl.Struct):
        for index, field in enumerate(kind.fields):
            yield from _bytes(column.struct[index], field.dtype)
