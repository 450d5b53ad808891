"""Describe an object, its classes and the globals that they read, as text to be hashed.

The text is the same in every process, directory and version of Python. What it leaves out, such as
the contents of a file, is covered by `deciban.core.engine.signatures`.
"""

import hashlib
import os
import random
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import polars as pl

from deciban.registry.functions import find_global_reads, find_imported_modules, get_function_source
from deciban.registry.sources import has_source, is_foreign, is_library
from deciban.registry.unpackaged import PREFIX

_SCALAR_TYPES = (type(None), str, bytes, int, float, complex, range)
_DATA_TYPES = (
    *_SCALAR_TYPES,
    *(PurePath, tuple, list, set, frozenset, Mapping, SimpleNamespace, partial),
    *(np.ndarray, np.generic, pl.DataFrame, pl.Series),
)
_PRIVATE_PACKAGE = re.compile(PREFIX + "[0-9a-f]+")  # Its name is a digest of the plugin's path.
_COMPREHENSION = re.compile(r"<(list|set|dict)comp>\.")  # From Python 3.12 on it has no scope.
_ABSOLUTE_PATH = re.compile(r"(/|[A-Za-z]:[\\/]|\\\\)\S")


class Description:
    """Code in a module counts by name, since the source of `modules` is hashed separately."""

    def __init__(self, subject: object, own_packages: Collection[str]) -> None:
        self.modules: set[str] = set()
        self.used_names: set[str] = set()
        """The names of the classes and functions that were reached."""
        self._own_packages = own_packages
        self._ancestors: set[int] = set()
        # Classes and globals are described once each, in no particular order.
        self._definitions: list[tuple[str, object]] = []
        self._queued: set[object] = set()
        root = repr(self._describe(subject))
        definitions = [repr((name, self._describe_safely(v))) for name, v in self._definitions]
        self.text = _PRIVATE_PACKAGE.sub(PREFIX, "\n".join([root, *sorted(definitions)]))

    def _queue_definition(self, key: object, name: str, value: object) -> None:
        if key not in self._queued:
            self._queued.add(key)
            self._definitions.append((name, value))

    def _describe_safely(self, value: Any) -> Any:
        try:
            return self._describe(value)
        except Exception:  # A plugin's object may raise anything, or be nested too deeply.
            return type(value).__qualname__

    def _describe(self, value: Any) -> Any:
        """Return plain data whose repr is the same in every process."""
        if isinstance(value, str | PurePath) and _ABSOLUTE_PATH.match(str(value)):
            return "absolute path"  # It changes when a study's directory moves.
        if isinstance(value, Enum):
            return type(value).__qualname__, value.name, self._describe(value.value)
        if isinstance(value, (*_SCALAR_TYPES, PurePath)):
            return repr(value)
        if id(value) in self._ancestors:
            return "cycle"
        self._ancestors.add(id(value))
        try:
            return self._describe_parts(value)
        finally:
            self._ancestors.remove(id(value))

    def _describe_parts(self, value: Any) -> Any:
        describe = self._describe
        match value:
            case np.ndarray() | np.generic() if value.dtype != object:
                return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
            case np.ndarray():
                return describe(value.tolist())
            case pl.DataFrame() | pl.Series():
                return describe(pl.DataFrame(value).to_dict(as_series=False))
            case Mapping() if value is os.environ:
                return "environment"
            case Mapping():
                # Python 3.13 removes the indentation of docstrings.
                items = (item for item in value.items() if item[0] != "__doc__")
                return [(describe(key), describe(item)) for key, item in items]
            case list() | tuple():
                return [describe(item) for item in value]
            case set() | frozenset():
                return sorted(repr(describe(item)) for item in value)
            case np.random.Generator() | np.random.RandomState() | random.Random():
                return "random"  # SciPy's distributions hold one, which differs in every process.
            case np.ufunc():
                return repr(value)
            case re.Pattern():
                return value.pattern, value.flags
            case ModuleType():
                self.modules.add(value.__name__)
                return value.__name__.rpartition(".")[2]
            case type():
                return self._describe_class(value)
            case FunctionType():
                return self._describe_function(value)
            case CodeType():
                return value.co_code, value.co_names, describe(value.co_consts)
            case MethodType():
                return describe((value.__func__, value.__self__))
            case partial():
                return describe((value.func, value.args, value.keywords))
            case property():
                return describe(value.fget)
            case cached_property():
                return describe(value.func)
        if wrapped := getattr(value, "__wrapped__", None):  # a cache, or a compiled kernel
            return describe(wrapped)
        try:
            recipe = value.__reduce_ex__(2)
        except Exception:  # A lock or an open file is not configuration.
            return describe(type(value))
        if isinstance(recipe, str):
            return describe((type(value), recipe))
        arguments = [item for item in recipe[1] if item is not type(value)]
        return describe((type(value), arguments, recipe[2:3]))

    def _register_code(self, module: str, qualified_name: str) -> bool:
        """Return whether the code is the plugin's own, as opposed to a library's."""
        self.modules.add(module)
        self.used_names.add(qualified_name.partition(".")[0])
        return not is_library(module) and not is_foreign(module, self._own_packages)

    def _describe_class(self, cls: type) -> str:
        if self._register_code(cls.__module__, cls.__qualname__):
            members = {name: item for name, item in vars(cls).items() if _is_written(cls, name)}
            self._queue_definition(cls, cls.__qualname__, (cls.__bases__, members))
        return cls.__qualname__

    def _describe_function(self, function: FunctionType) -> Any:
        module, code = function.__globals__.get("__name__", ""), function.__code__
        if not self._register_code(module, code.co_qualname):
            return function.__name__, self._describe(getattr(function, "__wrapped__", None))
        closure = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable is not assigned yet.
                closure[name] = cell.cell_contents
        bound_values = self._describe((function.__defaults__, function.__kwdefaults__, closure))
        is_in_module = has_source(module)
        for path in sorted(find_global_reads(code)):
            self._queue_global(function.__globals__, path, is_in_module)
        if is_in_module:
            return _COMPREHENSION.sub("", code.co_qualname), bound_values
        self.modules |= find_imported_modules(code)
        self.used_names.update(code.co_names)
        return get_function_source(code) or self._describe(code), bound_values

    def _queue_global(
        self, namespace: Mapping[str, Any], path: tuple[str, ...], is_in_module: bool
    ) -> None:
        name, attributes = path[0], path[1:]
        if name not in namespace:
            return
        value = namespace[name]
        # The module's source names a library's objects, whose contents vary with its version.
        if not (is_in_module and _is_library_object(value)):
            self._queue_definition((id(namespace), name), name, value)
        if isinstance(value, ModuleType) and attributes and not is_library(value.__name__):
            self._queue_global(vars(value), attributes, is_in_module=True)


def _is_written(cls: type, name: str) -> bool:
    """False for the members that Python generates, which differ between its versions."""
    member = vars(cls)[name]
    if not name.startswith("_"):
        return not (issubclass(cls, Enum) and name in cls.__members__)
    if not name.endswith("_"):
        return name not in ("_abc_impl", "_is_protocol")
    code = getattr(member, "__code__", None)
    return code is not None and code.co_qualname.endswith(f"{cls.__name__}.{name}")


def _is_library_object(value: object) -> bool:
    if isinstance(value, ModuleType):
        return is_library(value.__name__)
    if isinstance(value, _DATA_TYPES):
        return False
    module = getattr(value, "__module__", None) if callable(value) else None
    return is_library(module or type(value).__module__)
