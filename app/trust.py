"""Record which plugin files this user has executed through ``deciban run``.

Commands that only show results load a config's plugin files only if the record matches them. It is
kept in the user's state directory, because others may write to the project and the database.
"""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from deciban.core.errors import InputError
from deciban.files import OutputFile
from deciban.loading.config import Config
from deciban.registry.unpackaged import PREFIX, Bundle


def find_unnamed_plugin_files(config: Config, named_files: Iterable[Path]) -> list[Path]:
    """Return the enabled plugin files of ``config`` that are not among ``named_files``."""
    named_paths = {file.resolve() for file in named_files}
    return [file for file in _get_enabled_plugin_files(config) if file.resolve() not in named_paths]


def is_trusted(config: Config, plugin_files: Iterable[Path]) -> bool:
    """Return whether this user last ran ``config`` with ``plugin_files`` exactly as they are."""
    try:
        record = json.loads(_get_record_path(config).read_bytes())
        digests = _digest_plugins(plugin_files)
        if any(record["plugins"][path] != digest for path, digest in digests.items()):
            return False
        return bool(record["modules"] == _digest_files(record["modules"]))
    except (OSError, RuntimeError, ValueError, KeyError, TypeError):
        return False


@contextmanager
def record_trust(config: Config | None) -> Iterator[None]:
    """Record the plugin files of ``config``, which the block executes.

    A record that cannot be written is no error: `is_trusted` is then false.
    """
    plugin_digests = None
    if config and config.plugins:
        with suppress(OSError):  # The block reports a missing file.
            plugin_digests = _digest_plugins(_get_enabled_plugin_files(config))
    known_modules, search_path = set(sys.modules), list(sys.path)
    yield
    if config is None or plugin_digests is None:
        return
    module_files = _find_module_files(sys.modules.keys() - known_modules, search_path)
    # A user with no home directory gives RuntimeError.
    with suppress(OSError, RuntimeError, InputError):
        record = {"plugins": plugin_digests, "modules": _digest_files(module_files)}
        path = _get_record_path(config)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        OutputFile(path, overwrite=True).write_bytes(json.dumps(record).encode())


def _get_enabled_plugin_files(config: Config) -> list[Path]:
    return [file for file in config.plugins if file.resolve().stem not in config.disable]


def _get_record_path(config: Config) -> Path:
    name = hashlib.sha256(bytes(config.path.resolve())).hexdigest()
    return user_state_path("deciban", appauthor=False) / "trusted-configs" / f"{name}.json"


def _digest_plugins(plugin_files: Iterable[Path]) -> dict[str, dict[str, str]]:
    """Return, for each plugin file, the digests of its source and its helper modules."""
    return {
        str(path): {
            str(source.path): hashlib.sha256(source.text).hexdigest()
            for source in Bundle.read(path).sources.values()
        }
        for path in map(Path.resolve, plugin_files)
    }


def _find_module_files(module_names: Iterable[str], search_path: list[str]) -> list[str]:
    """Return the files of modules outside ``search_path``, as after a plugin extends sys.path."""
    directories = [Path(entry).absolute() for entry in search_path]
    specs = [
        getattr(sys.modules[name], "__spec__", None)
        for name in module_names
        if not name.startswith((PREFIX, "deciban."))
    ]
    files = [Path(spec.origin).absolute() for spec in specs if spec and spec.has_location]
    return [str(file) for file in files if not any(map(file.is_relative_to, directories))]


def _digest_files(files: Iterable[str]) -> dict[str, str]:
    return {file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files}
