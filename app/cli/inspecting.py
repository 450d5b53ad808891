"""The commands that print stored results: show and query."""

import sys
from typing import Annotated, Literal

import typer

from deciban.cli import listing, publishing
from deciban.cli.places import Config, Db, argument, database_of, flag, reading, warn
from deciban.core.errors import InputError

commands = typer.Typer()


@commands.command()
def show(
    dataset: Annotated[str | None, argument("[DATASET]", "Adds its tests and estimates.")] = None,
    unit: Annotated[str | None, flag("UNIT", "Show every fit to one unit.", "--unit")] = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Print each dataset's ranking, or more about one dataset or unit."""
    from rich.console import Console

    from deciban.display import print_stored
    from deciban.storage import queries
    from deciban.storage.freshness import get_freshness_warnings
    from deciban.stored import Stored

    if unit is not None and dataset is None:
        raise InputError("--unit needs a dataset: deciban show DATASET --unit UNIT")
    console = Console(width=None if sys.stdout.isatty() else 120)
    with reading(db, config) as connection:
        names = queries.dataset_names(connection) if dataset is None else [dataset]
        for name in names:
            print_stored(console, Stored(connection, name, unit), detail=dataset is not None)
        if not names:
            typer.echo("There are no results yet.")
        warnings = get_freshness_warnings(connection, () if dataset is None else [dataset])
        warnings += queries.get_other_problems(connection)
    for warning in warnings:
        warn(warning)


@commands.command()
def query(
    sql: Annotated[str, argument("SQL", "One SELECT statement, or - to read it from stdin.")],
    format: Annotated[Literal["table", "csv", "json"], typer.Option()] = "table",
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.001, help="Stop the query after this long.")
    ] = 60,
    db: Db = None,
    config: Config = None,
) -> None:
    """Run read-only SQL on the views fits, estimates, lr_tests, rankings and runs."""
    from deciban.serialising import write_csv, write_json, write_table
    from deciban.storage.raw_sql import run_query

    write = {"table": write_table, "csv": write_csv, "json": write_json}[format]
    statement = sys.stdin.read() if sql == "-" else sql
    with run_query(database_of(db, config), statement, timeout) as answer:
        for warning in answer.warnings:
            warn(warning)
        write(sys.stdout, answer.columns, answer.batches)


commands.add_typer(publishing.commands)
commands.add_typer(listing.commands)
