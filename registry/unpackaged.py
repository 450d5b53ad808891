"""Import a plugin file, and the helper modules beside it, as one private package.

Two plugins may then each have their own ``helpers.py``. The package runs from a copy of the sources
in memory, so what is fingerprinted, and what a worker gets, is exactly what ran.
"""

import builtins
import hashlib
import importlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from deciban.registry.imports import imports_of

PREFIX = "_deciban_file_"


@dataclass(frozen=True)
class SourceFile:
    path: Path
    text: bytes

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py" or self.path.suffix != ".py"


@dataclass(frozen=True)
class Bundle:
    """The sources, by module name. It is also their finder and loader, for `sys.meta_path`."""

    package: str
    main: str
    sources: Mapping[str, SourceFile]

    @classmethod
    def read(cls, path: Path) -> "Bundle":
        package = PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
        main = f"{package}.{path.stem.replace('.', '_')}"
        main = package if path.stem == "__init__" else main
        sources = {package: SourceFile(path.parent, b""), main: SourceFile(path, path.read_bytes())}
        unread = [main]
        for name in unread:
            parent = name if sources[name].is_package else name.rpartition(".")[0]
            for module, taken in imports_of(sources[name].text, parent):
                for full in (module, *(f"{module}.{member}" for member in taken)):
                    parts = full.removeprefix(package + ".").split(".")
                    for helper, source in _beside(path.parent, parts).items():
                        if sources.setdefault(f"{package}.{helper}", source) is source:
                            unread.append(f"{package}.{helper}")
        return cls(package, main, sources)

    def install(self) -> None:
        """Make the modules importable, in place of any other version of them."""
        previous = installed().get(self.package)
        if previous == self:
            return
        if previous:
            previous.uninstall()
        sys.meta_path.insert(0, self)

    def uninstall(self) -> None:
        sys.meta_path.remove(self)
        for name in self.sources:
            sys.modules.pop(name, None)

    def run(self) -> ModuleType:
        """Execute the modules again, since they may read data files or environment variables."""
        if previous := installed().get(self.package):
            previous.uninstall()
        self.install()
        try:
            return importlib.import_module(self.main)
        except BaseException:
            self.uninstall()
            raise

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        source = self.sources[name]
        loader: Any = self
        spec = ModuleSpec(name, loader, origin=str(source.path), is_package=source.is_package)
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))

    def private_name(self, name: str, importer: str) -> str:
        """What ``import name`` means in one of these modules."""
        top = f"{self.package}.{name.partition('.')[0]}"
        # A plugin called random.py that imports random does not mean itself.
        is_local = top in self.sources and not importer == top == self.main
        return f"{self.package}.{name}" if is_local else name

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        private = name if level else self.private_name(name, (globals or {}).get("__name__", ""))
        module = builtins.__import__(private, globals, locals, fromlist, level)
        if private == name or fromlist:
            return module
        return sys.modules[f"{self.package}.{name.partition('.')[0]}"]


def installed() -> dict[str, Bundle]:
    return {finder.package: finder for finder in sys.meta_path if isinstance(finder, Bundle)}


def _beside(folder: Path, parts: Sequence[str]) -> dict[str, SourceFile]:
    """The local modules along one dotted name. A folder counts only on the way to a file."""
    if parts[0] == "deciban" or parts[0] in sys.stdlib_module_names:
        return {}
    found: dict[str, SourceFile] = {}
    passed: dict[str, SourceFile] = {}
    for depth, part in enumerate(parts, 1):
        name, folder = ".".join(parts[:depth]), folder / part
        files = (folder / "__init__.py", folder.with_name(f"{part}.py"))
        if file := next(filter(Path.is_file, files), None):
            found |= passed | {name: SourceFile(file, file.read_bytes())}
        else:
            passed[name] = SourceFile(folder, b"")
    return found
