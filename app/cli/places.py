"""Where a command finds the database and the plugins: in its flags, else in the config file."""

import shlex
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deciban.core.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from deciban.registry.discovery import Registry

DEFAULT_CONFIG = Path("deciban.toml")


def flag(metavar: str, about: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=about, show_default=False)


def argument(metavar: str, about: str) -> Any:
    return typer.Argument(metavar=metavar, help=about, show_default=False)


Db = Annotated[str | None, flag("PATH|URL", "The database. Default: the config's, or deciban.db.")]
Config = Annotated[Path | None, flag("FILE", "Default: deciban.toml, if it exists.")]
Plugins = Annotated[list[Path] | None, flag("FILE.py", "An unpackaged plugin. Repeatable.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file even if deciban did not write it.")
]


def config_path(config: Path | None) -> Path | None:
    return config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None)


def database_of(db: str | None, config: Path | None = None) -> str | None:
    """Only the config's ``db`` is read, since checking the rest would take most of a second."""
    path = config_path(config)
    if db or path is None:
        return db
    try:
        named = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("db")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}. Correct it, or give --db") from None
    if named is None or "://" in str(named):
        return named and str(named)
    return str(path.parent / Path(str(named)).expanduser())


@contextmanager
def reading(db: str | None, config: Path | None) -> Iterator["Connection"]:
    from deciban.storage.database import open_database
    from deciban.storage.queries import connected

    with connected(open_database(database_of(db, config))) as connection:
        yield connection


def load_trusted_plugins(plugins: list[Path] | None, config: Path | None) -> "Registry":
    """Load the installed plugins and ``plugins``, and the config's if this user has run them."""
    from deciban.loading.config import read_config
    from deciban.registry.discovery import discover
    from deciban.trust import find_unnamed_plugin_files, is_trusted

    path, named_files = config_path(config), plugins or []
    if path is None:
        return discover(named_files)
    project = read_config(path)
    skipped_files = find_unnamed_plugin_files(project, named_files)
    if not skipped_files or is_trusted(project, skipped_files):
        return discover([*project.plugins, *named_files], project.disable)
    flags = shlex.join(word for file in skipped_files for word in ("--plugin", str(file)))
    warn(
        f"the plugin files of {path} were not loaded, because you have not run this config with "
        f"them as they are now. If you trust their code, add {flags}"
    )
    config_files = [file for file in project.plugins if file not in skipped_files]
    return discover([*config_files, *named_files], project.disable)


def warn(text: str) -> None:
    from deciban.serialising import printable

    typer.echo(f"Warning: {printable(text)}", err=True)


def warn_of_broken(registry: "Registry") -> bool:
    broken = [plugin for plugin in registry.plugins if plugin.error]
    for plugin in broken:
        warn(f"the plugin {plugin} is broken: {plugin.error}")
    return bool(broken)
