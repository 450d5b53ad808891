"""Serialise frames as CSV, Parquet, a workbook, or a LaTeX or Markdown table."""

import io
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import polars as pl

from deciban import tables
from deciban.core.errors import InputError
from deciban.serialising import printable, write_csv
from deciban.signatures import PLACEHOLDER, add_signature

FORMATS = ("csv", "parquet", "xlsx", "tex", "md")
MAX_SHEET_ROWS = 1_048_575
WARNING_PREFIXES = {"md": "**Warning:** ", "tex": "% Warning: "}
LATEX_PREAMBLE = r"% Needs \usepackage{booktabs}"

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
# pdfLaTeX stops at these characters, which are common in the names of conditions.
_MATHS = dict(zip("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True)) | {
    "∞": "infty",
    "≤": "leq",
    "≥": "geq",
    "≠": "neq",
    "≈": "approx",
}
LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    # A row that starts with [ or * would be read as an option of the line break before it.
    | {letter: f"{{{letter}}}" for letter in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"`": r"\textasciigrave{}", "−": "$-$", "′": "$'$"}
    | {letter: f"$\\{name}$" for letter, name in _MATHS.items()}
)


def write_file(
    path: Path, file_format: str, frames: Mapping[str, pl.DataFrame], warnings: Sequence[str]
) -> None:
    """Write ``frames``, keyed by view. Only a workbook holds several, and CSV has no warnings."""
    frame = next(iter(frames.values()))
    if file_format == "csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            write_text(file, file_format, frame)
        return
    if file_format == "xlsx":
        content = _serialise_workbook(frames, warnings, path.parent)
    elif file_format == "parquet":
        content = _serialise_parquet(frame, warnings)
    else:
        text = io.StringIO()
        write_text(text, file_format, frame, warnings)
        content = text.getvalue().encode()
    path.write_bytes(add_signature(content, file_format))


def write_text(
    out: TextIO, file_format: str, frame: pl.DataFrame, warnings: Sequence[str] = ()
) -> None:
    if file_format == "csv":
        # R and pandas both read TRUE and FALSE as truth values.
        frame = frame.with_columns(pl.col(pl.Boolean).cast(pl.String).str.to_uppercase())
        write_csv(out, frame.columns, (part.rows() for part in frame.iter_slices()))
        return
    is_numeric = [dtype.is_numeric() for dtype in frame.dtypes]
    header, *body = (
        [escape_text(cell, file_format) for cell in row]
        for row in (frame.columns, *map(_format_row, frame.iter_rows(named=True)))
    )
    warning_lines = [
        WARNING_PREFIXES[file_format] + escape_text(warning, file_format) for warning in warnings
    ]
    if file_format == "md":
        rule = ["---:" if numeric else "---" for numeric in is_numeric]
        out.writelines(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
        out.writelines(f"\n{line}\n" for line in warning_lines)
        return
    alignment = "".join("r" if numeric else "l" for numeric in is_numeric)
    first, *others = (" & ".join(row) + r" \\" for row in (header, *body))
    lines = [*warning_lines, LATEX_PREAMBLE, rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"]
    lines += [first, r"\midrule", *others, r"\bottomrule", r"\end{tabular}"]
    out.writelines(f"{line}\n" for line in lines)


def escape_text(text: str, file_format: str) -> str:
    """Return ``text`` as a cell of a table in ``file_format``, which is "md" or "tex"."""
    escape = _escape_markdown if file_format == "md" else _escape_latex
    return escape(printable(text))


def _escape_latex(text: str) -> str:
    # Two hyphens in a row would be set as a dash.
    return re.sub("-(?=-)", "-{}", text.translate(LATEX))


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", text)


def _format_row(row: dict[str, Any]) -> list[str]:
    def format_value(name: str, value: Any) -> str:
        if value is None:
            return ""
        if isinstance(value, bool):
            return "yes" if value else "no"
        if not isinstance(value, float):
            return str(value)
        if name in ("p_value", "p_holm"):
            return tables.p_value(value)
        if name in ("value", "se", "lower", "upper"):
            return tables.significant(value)
        return tables.number(value, 3 if name.endswith("weight") else 2)

    return [format_value(name, value) for name, value in row.items()]


def _serialise_parquet(frame: pl.DataFrame, warnings: Sequence[str]) -> bytes:
    metadata = {"deciban.warnings": "\n".join(map(printable, warnings))} if warnings else {}
    buffer = io.BytesIO()
    frame.write_parquet(buffer, metadata=metadata | {"deciban.signature": PLACEHOLDER.decode()})
    return buffer.getvalue()


def _serialise_workbook(
    frames: Mapping[str, pl.DataFrame], warnings: Sequence[str], output_directory: Path
) -> bytes:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]
    from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

    for view, frame in frames.items():
        if frame.height > MAX_SHEET_ROWS:
            raise InputError(
                f"{view} has {frame.height:,} rows, and a sheet holds {MAX_SHEET_ROWS:,}. "
                "Choose fewer with --dataset or --view, or export Parquet"
            )
    buffer = io.BytesIO()
    # XlsxWriter leaves its temporary files behind if a write fails.
    with TemporaryDirectory(".part", ".deciban-", output_directory) as temporary_directory:
        book = Workbook(buffer, {"constant_memory": True, "tmpdir": temporary_directory})
        try:
            for view, frame in frames.items():
                _add_sheet(book, view, frame)
            if warnings:
                _add_sheet(book, "warnings", pl.DataFrame({"warning": warnings})).activate()
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # The OSError that XlsxWriter wrapped.
        finally:
            for sheet in book.worksheets():
                with suppress(OSError):  # Windows cannot delete an open file.
                    sheet.row_data_fh.close()
    return buffer.getvalue()


def _add_sheet(book: Any, name: str, frame: pl.DataFrame) -> Any:
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, frame.width - 1, 16)
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
    for row, values in enumerate(frame.iter_rows(), 1):
        for column, value in enumerate(values):
            # The general write() would turn some text into formulas and links.
            if isinstance(value, str) or (value is not None and not math.isfinite(value)):
                sheet.write_string(row, column, str(value))
            elif value is not None:
                sheet.write(row, column, value)
    return sheet
