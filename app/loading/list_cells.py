"""Cells that hold a list, either as such or as text like "[0.41, 0.81]" or "['f', 'j']"."""

import polars as pl

from deciban.loading import cells

_ITEM = r"""'[^']*'|"[^"]*"|[^\s,\[\]]+"""
_NUMPY_SCALAR = r"np\.\w+\(([^()]*)\)"


def _split_items(column: pl.Series) -> pl.Series:
    """Return lists. A cell with a single value gives a list of one item."""
    if column.dtype in (pl.List, pl.Array):
        return column.arr.to_list() if column.dtype == pl.Array else column
    cell = pl.col("cell")
    if not cells.is_text(column):
        singletons = pl.when(cell.is_not_null()).then(pl.concat_list(cell))
        return column.to_frame("cell").select(singletons).to_series()
    items = cell.str.replace_all(_NUMPY_SCALAR, "${1}").str.extract_all(_ITEM)
    lists = (
        pl.when(cell.str.starts_with("[") & cell.str.ends_with("]"))
        .then(items.list.eval(pl.element().str.strip_chars("'\"")))
        .when(cell.is_not_null())
        .then(pl.concat_list(cell))
    )
    return column.cast(pl.String).to_frame("cell").select(lists).to_series()


def count_items(column: pl.Series) -> pl.Series:
    return _split_items(column).list.len().fill_null(0)


def select_item(column: pl.Series, index: int) -> pl.Series:
    """Return each cell's item number ``index``: 1 is the first, and -1 the last."""
    offset = index - 1 if index > 0 else index
    items = _split_items(column).list.get(offset, null_on_oob=True)
    return cells.typed(cells.tidied(items))
