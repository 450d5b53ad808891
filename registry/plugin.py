"""Load one plugin and call its hooks. Whatever goes wrong becomes its ``error``."""

import importlib
import re
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pluggy

from deciban.core.errors import InputError, ModelError
from deciban.core.hooks import API_VERSION
from deciban.core.parameters import Fixed, Parameter
from deciban.core.spec import suggestion
from deciban.registry import hookspecs

KINDS = {
    "tasks": ("deciban.core.task", "Task", ("name", "roles", "observed")),
    "models": ("deciban.core.model", "Model", ("name", "task")),
    "datasets": ("deciban.core.dataset", "Dataset", ()),
    "readers": ("deciban.core.reader", "Reader", ("name", "suffixes")),
    "programs": ("deciban.core.program", "Program", ()),
    "figures": ("deciban.core.figure", "Figure", ("name",)),
}
"""For each hook, the base class of what it returns, and the attributes that must be set."""
AT_LOAD = ("tasks", "models", "readers", "programs")
HOOKS = [f"deciban_{kind}" for kind in KINDS]


@dataclass
class PluginInfo:
    name: str
    source: str
    """The entry point's module, or the file's path."""
    version: str | None = None
    error: str | None = None
    """Datasets and figures are collected on first use, and may set this only then."""
    disabled: bool = False
    _hooks: Any = field(default=None, repr=False)
    _items: dict[str, list[Any]] = field(default_factory=dict, repr=False)

    def load(self, importer: Callable[[], object]) -> "PluginInfo":
        try:
            self._hooks = _hooks_of(importer())
            self._items = {kind: self._call(kind) for kind in AT_LOAD}
        except (Exception, SystemExit) as error:  # A plugin may raise anything.
            self._hooks, self.error = None, explain(error)
        return self

    def items(self, kind: str) -> list[Any]:
        """What the hook ``deciban_<kind>`` returned."""
        if kind not in self._items:
            self._items[kind] = []
            try:
                self._items[kind] = self._call(kind) if self._hooks else []
            except (Exception, SystemExit) as error:
                self.error = f"deciban_{kind}: {explain(error)}"
        return self._items[kind]

    @property
    def provides(self) -> dict[str, list[str]]:
        """The names of its tasks, models and so on. Kinds that it has none of are left out."""
        return {
            kind: [item.name for item in items] for kind in KINDS if (items := self.items(kind))
        }

    def __str__(self) -> str:
        return f"{self.name} ({self.source})"

    def _call(self, kind: str) -> list[Any]:
        items: list[Any] = []
        for result in getattr(self._hooks, f"deciban_{kind}")():
            if not isinstance(result, Iterable):
                raise ModelError(f"deciban_{kind} must return a list. Put [ ] round the result")
            items += result
        for item in items:
            validate(kind, item)
        return items


def validate(kind: str, item: Any) -> None:
    """Refuse a declaration that could only fail later, and less clearly."""
    module, base, required = KINDS[kind]
    if isinstance(item, type):
        raise ModelError(f"deciban_{kind} must return instances. Write {item.__name__}()")
    owner = type(item).__name__
    if not isinstance(item, getattr(importlib.import_module(module), base)):
        raise ModelError(f"deciban_{kind} returned a {owner}, which is not a deciban.{base}")
    for attribute in required:
        if not hasattr(item, attribute):
            raise ModelError(f"{owner} has no '{attribute}'. Set it in the class")
    if kind != "models":
        return
    if not isinstance(item.name, str) or not re.fullmatch(r"[^\s\[\],=~]+", item.name):
        raise ModelError(f"{owner}.name must be text without spaces or any of [],=~")
    if not isinstance(item.task, str):
        raise ModelError(f"{owner}.task must be the task's name, as text")
    for name, parameter in item.parameters.items():
        if not isinstance(parameter, Parameter | Fixed):
            raise ModelError(
                f"{owner}'s parameter '{name}' is {parameter!r}. Declare it like Real(-10, 10)"
            )


def explain(error: BaseException) -> str:
    """One line, with the last place in the plugin's own code that the error passed through."""
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg} ({error.filename}, line {error.lineno})"
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    not_theirs = {"deciban", "pluggy", "importlib", "numpy", "scipy", "polars", "pydantic"}
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        in_stdlib = Path(file).parent == Path(sysconfig.get_path("stdlib"))
        if not in_stdlib and (module.partition(".")[0] not in not_theirs or ".plugins." in module):
            return f"{text} ({file}, line {line})"
    return text


def _hooks_of(plugin: object) -> Any:
    wanted = getattr(plugin, "DECIBAN_API", API_VERSION)
    if wanted != API_VERSION:
        raise ModelError(
            f"it needs version {wanted!r} of the plugin API, and this deciban has version "
            f"{API_VERSION}. Install versions of the two that match"
        )
    manager = pluggy.PluginManager("deciban")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin, "plugin")
    implemented = [caller.name for caller in manager.get_hookcallers(plugin) or ()]
    for name in implemented:
        if name not in HOOKS:
            raise ModelError(f"there is no hook '{name}'. {suggestion(name, HOOKS)}")
    for name in HOOKS:
        if hasattr(plugin, name) and name not in implemented:
            raise ModelError(f"{name} is not marked as a hook. Put @hookimpl above it")
    return manager.hook
