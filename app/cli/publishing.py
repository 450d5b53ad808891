"""The commands that turn stored results into files and pages: plot, report, export and serve."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from deciban.cli.places import (
    Config,
    Db,
    Overwrite,
    Plugins,
    argument,
    database_of,
    flag,
    load_trusted_plugins,
    reading,
    warn,
    warn_of_broken,
)
from deciban.core.errors import InputError

commands = typer.Typer()

Datasets = Annotated[list[str] | None, flag("NAME", "Only this dataset. Repeatable.")]


@commands.command()
def plot(
    dataset: Annotated[str, argument("DATASET", "A stored dataset.")],
    out: Annotated[
        Path | None, argument("[OUT]", "A .svg, .pdf or .png file. Without it, list the figures.")
    ] = None,
    figure: Annotated[str | None, flag("NAME", "Default: the task's first figure.")] = None,
    unit: Annotated[str | None, flag("UNIT", "Default: all units together.", "--unit")] = None,
    model: Annotated[list[str] | None, flag("SPEC", "Repeatable. Default: the 3 best.")] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Draw a figure of a dataset or of one of its units."""
    from deciban.figures.gallery import FORMATS, Gallery
    from deciban.files import OutputFile, get_file_format
    from deciban.serialising import write_table
    from deciban.signatures import add_signature
    from deciban.storage.freshness import get_freshness_warnings
    from deciban.stored import Stored

    file_format = get_file_format(out, FORMATS) if out else ""
    output = OutputFile(out, overwrite) if out else None
    registry = load_trusted_plugins(plugin, config)
    with reading(db, config) as connection:
        gallery = Gallery.of(Stored(connection, dataset, unit), registry)
        warnings = get_freshness_warnings(connection, [dataset])
    warn_of_broken(registry)
    if output is None:
        rows = [(one.name, one.title) for one in gallery.figures(model)]
        write_table(sys.stdout, ["figure", "title"], [rows])
    else:
        image = gallery.image(gallery.find(figure, model), file_format, model)
        output.write_bytes(add_signature(image, file_format))
        typer.echo(f"Wrote {out}")
    for note in (*gallery.notes, *warnings):
        warn(note)


@commands.command()
def report(
    out: Annotated[Path, argument("OUT.html", "The file to write.")],
    dataset: Datasets = None,
    figures: Annotated[bool, typer.Option(help="Drawing them takes most of the time.")] = True,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Write the results as one HTML file that works offline.

    The exit code is 1 if it was written but a plugin or a figure failed.
    """
    from rich.console import Console

    from deciban.files import OutputFile, get_file_format
    from deciban.report import document
    from deciban.signatures import add_signature
    from deciban.storage.freshness import get_freshness_warnings

    get_file_format(out, ("html", "htm"))
    output = OutputFile(out, overwrite)
    registry = load_trusted_plugins(plugin, config) if figures else None
    failures: list[str] = []
    with reading(db, config) as connection, Console(stderr=True).status("Writing"):
        names = dataset or ()
        warnings = get_freshness_warnings(connection, names)
        html = "".join(document.report(connection, names, registry, warnings, failures.append))
    output.write_bytes(add_signature(html.encode(), "html"))
    for warning in (*failures, *warnings):
        warn(warning)
    typer.echo(f"Wrote {out}")
    raise typer.Exit(int((registry is not None and warn_of_broken(registry)) or bool(failures)))


@commands.command()
def export(
    out: Annotated[
        Path | None,
        argument(
            "[OUT]", "A .csv, .parquet, .xlsx, .tex or .md file, or a directory. Default: print."
        ),
    ] = None,
    view: Annotated[
        list[str] | None,
        flag(
            "NAME",
            "rankings, fits, estimates, lr_tests or runs. Repeatable. Default: all for a "
            "workbook or a directory, else rankings.",
        ),
    ] = None,
    dataset: Datasets = None,
    columns: Annotated[str, flag("A,B", "Only these columns, in this order.")] = "",
    format: Annotated[
        Literal["csv", "parquet", "xlsx", "tex", "latex", "md", "markdown"] | None,
        typer.Option(help="Default: by the file's ending, else csv.", show_default=False),
    ] = None,
    overwrite: Overwrite = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Write results as CSV, Parquet, a workbook, or a LaTeX or Markdown table."""
    from deciban.export.command import export_views
    from deciban.storage.freshness import get_freshness_warnings

    file_format = format and {"latex": "tex", "markdown": "md"}.get(format, format)
    column_names = [name.strip() for name in columns.split(",") if name.strip()]
    with reading(db, config) as connection:
        views, datasets = view or (), dataset or ()
        warnings = get_freshness_warnings(connection, datasets)
        paths = export_views(
            connection, out, file_format, views, datasets, column_names, warnings, overwrite
        )
    for path in paths:
        typer.echo(f"Wrote {path}")
    for warning in warnings:
        warn(warning)


@commands.command()
def serve(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0: any.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback shares it, with no login.")
    ] = "127.0.0.1",
    plugin: Plugins = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Browse the results, and read them as JSON. Nothing can be changed from there."""
    from importlib.util import find_spec

    from deciban.storage.database import open_database

    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("the server needs FastAPI and Uvicorn: pip install fastapi uvicorn")
    from deciban.server.application import run_server

    database = open_database(database_of(db, config))
    registry = load_trusted_plugins(plugin, config)
    warn_of_broken(registry)
    run_server(database, registry, host, port, typer.echo)
