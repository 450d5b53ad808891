"""Excel and OpenDocument spreadsheets."""

import io
import re
import zipfile
from functools import reduce

import polars as pl

from deciban import InputError, Reader, ReadOptions
from deciban.plugins.readers.layout import find_layout, get_sample_row_count, make_column_names

_MAX_UNPACKED = 2**30
_MAX_CELLS = 100_000_000
_FAR_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


class Workbook(Reader):
    name = "workbook"
    suffixes = (".xlsx", ".xlsm", ".xls", ".ods")
    max_bytes = 2**28

    def read(self, data: bytes, options: ReadOptions) -> pl.DataFrame:
        import fastexcel

        if zipfile.is_zipfile(io.BytesIO(data)):
            _refuse_oversize(data)
        book = fastexcel.read_excel(data)
        if options.sheet and options.sheet not in book.sheet_names:
            known = ", ".join(book.sheet_names)
            raise InputError(f"it has no sheet '{options.sheet}'. Choose from: {known}")
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in ([options.sheet] if options.sheet else book.sheet_names)
        }
        tables = [name for name, sheet in sheets.items() if sheet.width > 1 and sheet.height > 1]
        if len(tables) > 1:
            raise InputError(f"its sheets {', '.join(tables)} all hold data. Choose with --sheet")
        name = (tables or list(sheets))[0]
        text = sheets[name].to_polars()
        exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
        cells = pl.DataFrame(map(_in_full, text, exact))

        layout = find_layout(cells.head(get_sample_row_count(options)).rows(), options)
        cells.columns = make_column_names(layout.header, cells.width)
        return cells.with_row_index("_row", offset=1).slice(layout.data_index)


def _refuse_oversize(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED:
            raise InputError("it unpacks beyond the limit of 1 GiB. Export it as CSV")
        # A sheet is read as a whole rectangle, so one stray cell far away can fill the memory.
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = _FAR_CORNER.search(member.read(4096))
            if corner:
                width = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0)
                if width * int(corner[2]) > _MAX_CELLS:
                    raise InputError(
                        f"a sheet reaches cell {(corner[1] + corner[2]).decode()}, beyond the "
                        f"limit of {_MAX_CELLS:,} cells. Delete stray cells, or export it as CSV"
                    )


def _in_full(text: pl.Series, exact: pl.Series) -> pl.Series:
    """fastexcel rounds a number that it turns into text."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return text.zip_with(~rounded, exact.cast(pl.String))
