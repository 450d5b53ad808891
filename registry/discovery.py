"""Find the plugins, installed and unpackaged, and gather what they provide."""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deciban.core.dataset import Dataset
from deciban.core.errors import InputError
from deciban.core.model import Model
from deciban.core.program import Program
from deciban.core.reader import Reader
from deciban.core.spec import suggestion
from deciban.core.task import Task
from deciban.registry.plugin import AT_LOAD, KINDS, PluginInfo
from deciban.registry.unpackaged import Bundle

if TYPE_CHECKING:
    from deciban.core.figure import Figure


class Registry:
    """Treat it as read-only: `discover` reuses the one that has no plugin files."""

    def __init__(self, plugins: Sequence[PluginInfo]) -> None:
        self.plugins = list(plugins)
        self.tasks: dict[str, Task] = {task.name: task for task in self._gather("tasks")}
        self.models: dict[str, dict[str, Model]] = {name: {} for name in self.tasks}
        """By task, then by name."""
        for model in self._gather("models"):
            self.models[model.task][model.name] = model
        self.readers: list[Reader] = list(self._gather("readers"))
        self.programs: list[Program] = list(self._gather("programs"))

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        return {dataset.name: dataset for dataset in self._gather("datasets")}

    @cached_property
    def figures(self) -> "list[Figure]":
        return list(self._gather("figures"))

    def plugin_of(self, item: object) -> PluginInfo | None:
        """The plugin that provides this model, task, reader, dataset or figure."""
        for kind in AT_LOAD if isinstance(item, Model | Task | Reader) else KINDS:
            for plugin in self.plugins:
                if any(item is other for other in plugin.items(kind)):
                    return plugin
        return None

    def _gather(self, kind: str) -> Iterator[Any]:
        owners: dict[tuple[str | None, str], PluginInfo] = {}
        for plugin in self.plugins:
            for item in plugin.items(kind):
                task = getattr(item, "task", None) if kind not in ("tasks", "readers") else None
                if task and task not in self.tasks:
                    if not any(other.disabled for other in self.plugins):
                        plugin.error = (
                            f"{item.name} is for the task '{task}', which no working plugin "
                            f"provides. {suggestion(task, self.tasks)}"
                        )
                    continue
                scope = None if kind == "datasets" else task
                if first := owners.get((scope, item.name)):
                    raise InputError(
                        f"two {kind}{f' of the {scope} task' if scope else ''} are named "
                        f"'{item.name}': one from {first} and one from {plugin}. Rename one, or "
                        f'put disable = ["{plugin.name}"] in deciban.toml'
                    )
                owners[scope, item.name] = plugin
                yield item


def discover(files: Sequence[Path] = (), disabled: Sequence[str] = ()) -> Registry:
    """Every installed plugin and these files, except those that ``disabled`` names.

    A file's name as a plugin is its stem. It is executed on every call, because its constants may
    come from a data file or an environment variable that has changed.
    """
    points = _entry_points(tuple(sys.path))
    paths = list(dict.fromkeys(Path(file).resolve() for file in files))
    names = [*(point.name for point, _ in points), *(path.stem for path in paths)]
    for name in disabled:
        if name not in names:
            raise InputError(f"there is no plugin '{name}' to disable. {suggestion(name, names)}")
    if not paths:
        return _get_installed_registry(tuple(sys.path), frozenset(disabled))
    file_plugins = [
        PluginInfo(path.stem, str(path), disabled=True)
        if path.stem in disabled
        else _load_file(path)
        for path in paths
    ]
    return Registry([*_load_installed_plugins(tuple(sys.path), disabled), *file_plugins])


def _load_file(path: Path) -> PluginInfo:
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"the plugin {path} must be an existing .py file")
    plugin = PluginInfo(path.stem, str(path)).load(lambda: Bundle.read(path).run())
    if not plugin.error and not any(map(plugin.items, KINDS)):
        plugin.error = (
            "it provides nothing. Add a function deciban_models, marked @hookimpl, that "
            "returns a list of your models"
        )
    return plugin


@lru_cache(maxsize=16)
def _get_installed_registry(search_path: tuple[str, ...], disabled: frozenset[str]) -> Registry:
    return Registry(_load_installed_plugins(search_path, disabled))


def _load_installed_plugins(
    search_path: tuple[str, ...], disabled: Collection[str]
) -> list[PluginInfo]:
    plugins = [
        PluginInfo(point.name, point.value, version, disabled=True)
        if point.name in disabled
        else _installed(point, version)
        for point, version in _entry_points(search_path)
    ]
    # Copies, since an error may depend on which other plugins are present.
    return [replace(plugin, _items=dict(plugin._items)) for plugin in plugins]


@lru_cache(maxsize=4)
def _entry_points(search_path: tuple[str, ...]) -> list[tuple[EntryPoint, str | None]]:
    """Built-in ones first, each with its distribution's version."""
    points = sorted(
        entry_points(group="deciban"),
        key=lambda point: (not point.value.startswith("deciban.plugins."), point.name),
    )
    versions = {dist: dist.version for dist in {point.dist for point in points} if dist}
    return [(point, versions[point.dist] if point.dist else None) for point in points]


@cache
def _installed(point: EntryPoint, version: str | None) -> PluginInfo:
    return PluginInfo(point.name, point.value, version).load(point.load)
