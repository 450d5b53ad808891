"""The commands that list what is registered: models, datasets and plugins."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from deciban.cli.places import (
    Config,
    Plugins,
    argument,
    config_path,
    flag,
    load_trusted_plugins,
    warn_of_broken,
)
from deciban.core.errors import InputError

if TYPE_CHECKING:
    from deciban.core.model import Model
    from deciban.core.task import Task

commands = typer.Typer()

Format = Annotated[Literal["table", "csv", "json"], typer.Option()]


@commands.command()
def models(
    name: Annotated[str | None, argument("[TASK|MODEL]", "Adds parameters and roles.")] = None,
    task: Annotated[str | None, flag("TASK", "Only this task's models.", "--task")] = None,
    plugin: Plugins = None,
    config: Config = None,
    format: Format = "table",
) -> None:
    """List the registered models."""
    from deciban.core.spec import suggestion
    from deciban.loading.roles import named_task

    registry = load_trusted_plugins(plugin, config)
    broken = warn_of_broken(registry)
    tasks = [named_task(task, registry.tasks).name] if task else list(registry.tasks)
    known = [model for one in tasks for model in registry.models[one].values()]
    chosen = [model for model in known if name in (None, model.name, model.task)]
    if name and not chosen and name not in tasks:
        names = dict.fromkeys([*tasks, *(model.name for model in known)])
        raise InputError(f"there is no task or model '{name}'. {suggestion(name, names)}")
    if format != "table":
        rows = [
            (m.task, m.name, " ".join(m.parameters), " ".join(m.requires), _summary(m), m.citation)
            for m in chosen
        ]
        _print(format, ["task", "model", "parameters", "requires", "description", "citation"], rows)
    for one in tasks if format == "table" else ():
        own = [model for model in chosen if model.task == one]
        if own or name in (None, one):
            _describe(registry.tasks[one], own, name == one or bool(task), bool(name or task))
    raise typer.Exit(int(broken))


@commands.command()
def datasets(plugin: Plugins = None, config: Config = None, format: Format = "table") -> None:
    """List the config file's datasets and the registered ones. For stored ones, see show."""
    from deciban.loading.config import read_config

    registry, path = load_trusted_plugins(plugin, config), config_path(config)
    rows = [
        (name, source.task or "", str(path), source.description or "")
        for name, source in (read_config(path).datasets if path else {}).items()
    ]
    rows += [(d.name, d.task, "registered", d.description) for d in registry.datasets.values()]
    _print(format, ["dataset", "task", "from", "description"], rows)
    raise typer.Exit(int(warn_of_broken(registry)))


@commands.command()
def plugins(plugin: Plugins = None, config: Config = None, format: Format = "table") -> None:
    """List the plugins and what they provide. The exit code is 1 if one is broken."""
    from deciban.loading.config import read_config
    from deciban.tables import counted

    registry, rows = load_trusted_plugins(plugin, config), []
    registry.datasets, registry.figures  # noqa: B018 (collecting them finds their faults)
    for one in registry.plugins:
        provides = [counted(len(names), kind[:-1]) for kind, names in one.provides.items()]
        status = "disabled" if one.disabled else "broken" if one.error else "ok"
        rows.append(
            (one.name, one.version or "", status, one.error or ", ".join(provides), one.source)
        )
    if path := config_path(config):
        loaded_sources = {one.source for one in registry.plugins}
        rows += [
            (file.stem, "", "not loaded", "", str(file))
            for file in map(Path.resolve, read_config(path).plugins)
            if str(file) not in loaded_sources
        ]
    shown = slice(4 if format == "table" else None)
    columns = ["plugin", "version", "status", "provides", "source"]
    _print(format, columns[shown], [row[shown] for row in rows])
    raise typer.Exit(int(any(one.error for one in registry.plugins)))


def _summary(item: object) -> str:
    """The first paragraph of its own class's docstring."""
    return " ".join((type(item).__doc__ or "").strip().partition("\n\n")[0].split())


def _describe(task: "Task", chosen: Sequence["Model"], roles: bool, detail: bool) -> None:
    from deciban.core.parameters import Fixed

    def parameter(name: str, kind: Any) -> str:
        if isinstance(kind, Fixed):
            return f"{name} = {kind.value}"
        return f"{name}: {kind!r}" + (f", by {'*'.join(kind.by)}" if kind.by else "")

    rows = []
    for model in chosen:
        lines = [_summary(model)]
        if detail:
            lines += [f"  {parameter(name, kind)}" for name, kind in model.parameters.items()]
            facts = {"needs": model.requires, "nests": model.nests, "source": [model.citation]}
            lines += [f"  {key}: {', '.join(some)}" for key, some in facts.items() if any(some)]
        rows.append((f"  {model.name}", "\n".join(filter(None, lines))))
    _print("table", [task.name, ""], rows)
    if roles:
        listed = [
            (f"  {n}", r.about + " (required)" * r.required) for n, r in task.all_roles.items()
        ]
        _print("table", ["columns", ""], listed)


def _print(format: str, columns: list[str], rows: Sequence[Sequence[str]]) -> None:
    """In a table, the last column wraps."""
    from rich.console import Console
    from rich.table import Table

    from deciban.serialising import write_csv, write_json
    from deciban.terminal import plain

    if format != "table":
        (write_csv if format == "csv" else write_json)(sys.stdout, columns, [rows])
        return
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(plain(column), no_wrap=column != columns[-1], overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(width=None if sys.stdout.isatty() else 120)
    with console.capture() as captured:
        console.print(table)
    typer.echo("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
