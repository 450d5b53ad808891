"""``deciban init``."""

from pathlib import Path
from typing import Annotated

import typer

from deciban.cli import source_options
from deciban.core.errors import InputError

commands = typer.Typer()


@commands.command()
def init(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Data files or patterns.")],
    task: source_options.Task = None,
    config: Annotated[Path, typer.Option(help="The file to write.")] = Path("deciban.toml"),
    plugin: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="An unpackaged plugin.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the config file.")] = False,
    sheet: source_options.Sheet = None,
    header_row: source_options.HeaderRow = None,
    encoding: source_options.Encoding = None,
    decimal: source_options.Decimal = None,
) -> None:
    """Look at data files and write a commented deciban.toml with proposals."""
    from deciban.files import OutputFile
    from deciban.loading.proposal import as_toml, propose
    from deciban.registry.discovery import discover
    from deciban.serialising import printable

    if config.exists() and not force:
        raise InputError(f"{config} exists. Name another with --config, or overwrite with --force")
    output = OutputFile(config, overwrite=force)
    stated = {
        "task": task,
        "sheet": sheet,
        "header-row": header_row,
        "encoding": encoding,
        "decimal": decimal,
    }
    proposals = propose(files, discover(plugin or ()), stated)
    output.write_bytes(as_toml(proposals, config.parent, plugin or ()).encode())
    for proposal in proposals:
        outcome = f"to do: {proposal.to_do}" if proposal.to_do else proposal.checked
        summary = f"{proposal.name} ({proposal.options['task'] or 'no task yet'}): {outcome}"
        for line in (*summary.splitlines(), *proposal.notes):
            typer.echo(printable(line))
    typer.echo(f"Wrote {config}. Check its proposals, then run `deciban run`.")
