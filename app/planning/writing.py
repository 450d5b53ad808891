"""Simulated data as a file that ``deciban run`` reads back."""

import io
import shlex
from pathlib import Path

import polars as pl

from deciban.core.errors import InputError
from deciban.core.task import Task
from deciban.files import OutputFile, get_file_format
from deciban.planning.studies import Simulation

FORMATS = ("csv", "tsv", "parquet")


def check_target(path: Path, overwrite: bool) -> None:
    """Simulated data may have been fitted since, so only ``overwrite`` replaces them."""
    get_file_format(path, FORMATS)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite")
    OutputFile(path, overwrite)  # It refuses a missing directory, a device or a broken link.


def write(simulation: Simulation, path: Path) -> None:
    """Write the data to ``path``, which `check_target` has accepted."""
    table, file_format = simulation.polars("data"), get_file_format(path, FORMATS)
    buffer = io.BytesIO()  # Polars would report a full disk as an error of its own type.
    if file_format == "parquet":
        table.write_parquet(buffer)
    else:
        vectors = [name for name, dtype in table.schema.items() if dtype.is_nested()]
        elements = pl.col(vectors).cast(pl.List(pl.String)).list.join(" ")
        separator = "," if file_format == "csv" else "\t"
        table.with_columns(elements).write_csv(buffer, separator=separator)
    OutputFile(path, overwrite=True).write_bytes(buffer.getvalue())


def run_command(simulation: Simulation, path: Path, task: Task, plugins: list[Path]) -> str:
    """The command that fits the file."""
    columns, by = simulation.polars("data").columns, simulation.settings["by"]
    words = ["deciban", "run", str(path), "--task", task.name]
    if by != ["subject"] * ("subject" in columns):
        words += ["--by", ",".join(by)]
    for role in task.doubts(columns).keys() & set(columns):
        words += ["--column", f"{role}={role}"]
    return shlex.join([*words, *(word for file in plugins for word in ("--plugin", str(file)))])
