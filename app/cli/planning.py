"""The commands simulate, recover and power, for before an experiment, and joint."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from deciban.cli import source_options as flags
from deciban.cli.places import Config, Db, Overwrite, Plugins, argument, flag

commands = typer.Typer()

Many = list[str] | None
Params = Annotated[
    Many,
    flag(
        "[MODEL:]NAME[[LEVEL]]=VALUE",
        "A true value: a number, a list like 1,2,3, or a column. Those left out are fitted.",
    ),
]
Trials = Annotated[int | None, flag("N", "Resize each unit to N trials.")]
Replicates = Annotated[int | None, flag("N", "Simulated experiments. Default: 200.")]
Bootstrap = Annotated[int | None, flag("N", "Replicates for each test. Default: if cheap.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print only errors.")]


def _design(
    file: Annotated[Many, argument("DESIGN...", "Files, with or without responses, or a dataset.")],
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
    vary: flags.Vary = None,
) -> None:
    """The flags that say where a design is, and how it maps onto a task."""


def _common(
    seed: Annotated[int | None, flag("N", "The seed of every random draw. Default: 0.")] = None,
    effort: Annotated[int | None, flag("N", "Multiplies the number of starts.")] = None,
    plugin: Plugins = None,
    config: Config = None,
    db: Db = None,
) -> None:
    """The flags of all four commands."""


def _command(*shared: Callable[..., None]) -> Callable[[Callable[..., None]], None]:
    """Register a function's flags, and the shared ones, for the `Command` method of its name."""

    def register(own: Callable[..., None]) -> None:
        def run(**given: Any) -> None:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            from deciban.planning.command import Command

            raise typer.Exit(getattr(Command(given), own.__name__)())

        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for function in (own, *shared)
            for parameter in inspect.signature(function).parameters.values()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        commands.command(own.__name__, help=inspect.getdoc(own))(run)

    return register


@_command(_design, _common)
def simulate(
    out: Annotated[Path, flag("FILE", "A .csv, .tsv or .parquet file to write.")],
    model: Annotated[Many, flag("SPEC", "The model to draw from.")] = None,
    param: Params = None,
    trials: Trials = None,
    copies: Annotated[int | None, flag("N", "Repeat the design as N sets of subjects.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Draw data from a model on a design, and write a file that 'run' reads."""


@_command(_design, _common)
def recover(
    model: flags.Model = None,
    true: Annotated[Many, flag("SPEC", "Simulate only from this model. Repeatable.")] = None,
    param: Params = None,
    trials: Trials = None,
    replicates: Replicates = None,
    intervals: Annotated[
        str | None, flag("auto|wald|profile|bootstrap", "The intervals whose coverage is found.")
    ] = None,
    figure: Annotated[Path | None, flag("OUT", "Draw the recovery: .svg, .pdf or .png.")] = None,
    matrix: Annotated[Path | None, flag("OUT", "Draw the confusion matrix.")] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Find whether a design recovers each model's parameters, and tells the models apart."""


@_command(_design, _common)
def power(
    model: Annotated[Many, flag("SPEC", "Twice: the true model, and then its rival.")] = None,
    param: Params = None,
    probability: Annotated[float | None, flag("P", "The chance wanted. Default: 0.8.")] = None,
    over: Annotated[str | None, flag("trials|subjects", "What grows. Default: trials.")] = None,
    criterion: Annotated[str | None, flag("bic|aic|test", "What decides. Default: bic.")] = None,
    margin: Annotated[float | None, flag("X", "The lead in BIC or AIC that counts.")] = None,
    trials: Trials = None,
    sizes: Annotated[str | None, flag("N,N,...", "Try these sizes, in place of a search.")] = None,
    most: Annotated[int | None, flag("N", "The largest size that the search tries.")] = None,
    replicates: Replicates = None,
    bootstrap: Bootstrap = None,
    figure: Annotated[Path | None, flag("OUT", "Draw the curve: .svg, .pdf or .png.")] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Find the trials or subjects needed to tell the true model from a rival."""


@_command(_common)
def joint(
    datasets: Annotated[
        list[str], argument("DATASET...", "Two or more: files, or datasets of the config.")
    ],
    share: Annotated[Many, flag("NAME[=NAME]", "A parameter to share. Repeatable.")] = None,
    model: Annotated[Many, flag("SPEC", "Once, or once for each dataset.")] = None,
    task: Annotated[Many, flag("TASK", "Once, or once for each dataset.", "--task")] = None,
    where: Annotated[Many, flag("SQL", "Once, or once for each dataset.")] = None,
    column: flags.Column = None,
    map: flags.Map = None,
    set: flags.Set = None,
    rt_unit: flags.RtUnit = None,
    by: flags.By = None,
    name: Annotated[str | None, flag("NAME", "The name to store it under.", "--name")] = None,
    bootstrap: Bootstrap = None,
    quiet: Quiet = False,
) -> None:
    """Test whether one value of a parameter serves several datasets."""
