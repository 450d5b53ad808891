"""The ``deciban`` program. Command modules import their work lazily, so ``--help`` is quick."""

import gc
import io
import os
import sys

import typer

from deciban.cli import authoring, inspecting, planning, proposing, running
from deciban.cli.streams import defer_write_errors
from deciban.core.errors import InputError

YOUNG_OBJECTS = 50_000  # between searches for garbage, of which imports leave none

app = typer.Typer(
    help="Fit observer models to psychophysics data, compare them, and keep the results.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (running, inspecting, proposing, planning, authoring):
    app.add_typer(module.commands)


def main() -> None:
    if sys.stdout is None:  # The caller closed it.
        sys.stdout = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Rankings hold Δ, which many locales lack.
    gc.set_threshold(YOUNG_OBJECTS)
    with defer_write_errors():
        try:
            app(args=_get_arguments())
        except InputError as error:
            from deciban.serialising import printable

            typer.echo(f"Error: {printable(error)}", err=True)
            sys.exit(2)
        finally:
            gc.freeze()  # Python would otherwise search everything for garbage before it exits.


def _get_arguments() -> list[str]:
    """Given no arguments, Typer expands every pattern on Windows, even one that was quoted.

    The loader expands patterns of data files itself, so only ``~`` is left to do for the shell.
    """
    if os.name == "nt":
        return [os.path.expanduser(argument) for argument in sys.argv[1:]]  # noqa: PTH111
    return sys.argv[1:]
