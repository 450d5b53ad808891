"""Decide which files an export writes, and write all of them or none."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from deciban.core.errors import InputError
from deciban.export.formats import FORMATS, write_file, write_text
from deciban.export.recognition import is_earlier_export
from deciban.export.selection import VIEWS, Selection
from deciban.files import OutputFile, get_file_format, translate_write_errors


def export_views(
    connection: Connection,
    out: Path | None,
    file_format: str | None,
    views: Sequence[str],
    datasets: Sequence[str],
    columns: Sequence[str],
    warnings: Sequence[str],
    overwrite: bool,
) -> list[Path]:
    """Write to a file, to a file for each view in a directory, or to stdout. Return the files."""
    is_directory = out is not None and (out.is_dir() or not out.suffix)
    if out is not None and not is_directory:
        file_format = get_file_format(out, (file_format,) if file_format else FORMATS)
    file_format = file_format or "csv"
    holds_many_views = is_directory or file_format == "xlsx"
    views = list(dict.fromkeys(views)) or (VIEWS if holds_many_views else ["rankings"])
    if len(views) > 1 and not holds_many_views:
        raise InputError(f"a {file_format} file holds one view. Name a directory or a .xlsx file")
    selections = [
        Selection.from_options(connection, view, columns, datasets, file_format) for view in views
    ]
    if out is None:
        if file_format in ("parquet", "xlsx"):
            raise InputError(
                f"{file_format} cannot be printed. Name a file: deciban export out.{file_format}"
            )
        write_text(sys.stdout, file_format, selections[0].read_frame(connection), warnings)
        return []

    if is_directory:
        with translate_write_errors(out):
            out.mkdir(parents=True, exist_ok=True)
        contents = {out / f"{one.view}.{file_format}": [one] for one in selections}
    else:
        contents = {out: selections}
    outputs = [
        OutputFile(path, overwrite, partial(is_earlier_export, connection, content[0]))
        for path, content in contents.items()
    ]
    with ExitStack() as stack:  # No file is replaced until all have been written.
        for output in outputs:
            frames = {one.view: one.read_frame(connection) for one in contents[output.path]}
            temporary_path = stack.enter_context(output.write_atomically())
            write_file(temporary_path, file_format, frames, warnings)
    return list(contents)
