"""The commands that change the database or compare its states: run, diff, forget and prune."""

import os
from typing import Annotated, Literal

import typer

from deciban.cli import source_options as flags
from deciban.cli.places import Config, Db, Plugins, database_of, flag, reading
from deciban.startup import defer_numpy_tools, long_lived

commands = typer.Typer()


@commands.command()
def run(
    file: flags.Files = None,
    name: flags.Name = None,
    task: flags.Task = None,
    sha256: flags.Sha256 = None,
    sheet: flags.Sheet = None,
    header_row: flags.HeaderRow = None,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    subjects: flags.Subjects = None,
    unpivot: flags.Unpivot = None,
    missing: flags.Missing = None,
    where: flags.Where = None,
    column: flags.Column = None,
    map: flags.Map = None,
    set: flags.Set = None,
    rt_unit: flags.RtUnit = None,
    stack: flags.Stack = None,
    by: flags.By = None,
    model: flags.Model = None,
    vary: flags.Vary = None,
    plugin: Plugins = None,
    config: Config = None,
    db: Db = None,
    seed: Annotated[int | None, flag("N", "The seed of every random draw. Default: 0.")] = None,
    effort: Annotated[int | None, flag("N", "Multiplies the number of starts.")] = None,
    bootstrap: Annotated[
        int | None, flag("N", "Replicates for every nested test; 0 for none. Default: if cheap.")
    ] = None,
    non_nested: Annotated[
        str | None, flag("vuong|cross-fitting|paired", "The test of models that are not nested.")
    ] = None,
    adequacy: Annotated[
        str | None, flag("auto|simulated", "How the absolute check finds its p-value.")
    ] = None,
    intervals: Annotated[
        str | None, flag("auto|wald|profile|bootstrap", "The kind of confidence interval.")
    ] = None,
    folds: Annotated[int | None, flag("K", "Cross-validate with this many folds.")] = None,
    prior: Annotated[
        list[str] | None, flag("MODEL=WEIGHT", "A model's prior weight. Default: 1.")
    ] = None,
    jobs: Annotated[int | None, flag("N", "Worker processes. Default: one per core.")] = None,
    scheduler: Annotated[str | None, flag("ADDRESS", "Run the jobs on a Dask cluster.")] = None,
    timeout: Annotated[
        float | None, flag("SECONDS", "The limit for one fit or test. Default: 900.")
    ] = None,
    memory: Annotated[float | None, flag("GB", "The limit for one worker.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Refit what is already stored.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take over a name that belongs to other data.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Print only errors and warnings of lost data.")
    ] = False,
) -> None:
    """Fit, test and rank models, and store the results.

    Without FILE, it runs every dataset in deciban.toml, or else every registered dataset.
    Stored results are reused where nothing has changed. Exit code 0: done. 1: done, but some fit,
    plugin or dataset failed. 2: bad usage or input, and nothing was fitted.
    """
    given = dict(locals())
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Only workers do algebra, each on one thread.
    with long_lived():
        defer_numpy_tools()
        from deciban.runner import jobs as _  # noqa: F401  The first worker inherits these imports.
        from deciban.runner.pools import ProcessPool

    with ProcessPool(1, fork=True) as started:
        with long_lived():
            from deciban.runner.command import run_command

        raise typer.Exit(run_command(given, started))


@commands.command()
def diff(
    runs: Annotated[
        list[int] | None,
        typer.Argument(metavar="[RUN RUN]", help="Default: the last two.", show_default=False),
    ] = None,
    db: Db = None,
    config: Config = None,
    format: Annotated[Literal["text", "markdown", "json"], typer.Option()] = "text",
    alert: Annotated[
        Literal["any", "conclusions"],
        typer.Option(
            help="What gives exit code 1. Conclusions: winners, verdicts, failures, lost data."
        ),
    ] = "any",
) -> None:
    """Show what changed between two runs, and why.

    Exit code 0: no result changed. 1: some did. 2: bad usage.
    """
    from deciban.runner.diff_formats import FORMATS
    from deciban.storage.differences import differences

    with reading(db, config) as connection:
        found = differences(connection, runs or ())
    typer.echo(FORMATS[format](found))
    raise typer.Exit(int(found.changed if alert == "any" else found.conclusions_changed))


@commands.command()
def forget(
    dataset: Annotated[str, typer.Argument(metavar="DATASET", show_default=False)],
    model: Annotated[list[str] | None, flag("SPEC", "Only this model. Repeatable.")] = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Delete a dataset's results, or one model's, together with their history."""
    from deciban.storage import removal
    from deciban.tables import counted

    n_fits = removal.forget(database_of(db, config), dataset, model or (), _notify)
    typer.echo(f"Deleted {counted(n_fits, 'fit')}.")


@commands.command()
def prune(
    keep: Annotated[
        int, typer.Option(metavar="N", min=1, help="Keep the results of the last N runs.")
    ] = 1,
    db: Db = None,
    config: Config = None,
) -> None:
    """Delete the results that are no longer current, and shrink the file."""
    from deciban.storage import removal
    from deciban.tables import counted

    n_fits = removal.prune(database_of(db, config), keep, _notify)
    typer.echo(f"Deleted {counted(n_fits, 'retired fit')}.")


def _notify(text: str) -> None:
    typer.echo(text, err=True)
