"""Digest the source of modules, and of every helper module that they import."""

import hashlib
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

from deciban.registry.imports import Import
from deciban.registry.statements import Statement, split_statements
from deciban.registry.unpackaged import Bundle, installed

# These are recorded by their versions.
LIBRARIES = {"numpy", "scipy", "polars", "numba", "pydantic", "pluggy", "matplotlib", "pandas"}


class _Source(NamedTuple):
    spec: ModuleSpec
    statements: list[Statement]
    imported_modules: dict[Statement, list[str]]

    def select_statements(self, used_names: set[str]) -> list[Statement]:
        return [s for s in self.statements if not s.is_for_figures or s.defined_names & used_names]


_read: dict[str, _Source] = {}


def is_library(module: str) -> bool:
    top = module.partition(".")[0]
    if top == "deciban":
        return not module.startswith("deciban.plugins.")
    return top in LIBRARIES or top in sys.stdlib_module_names


def has_source(module: str) -> bool:
    return is_library(module) or (module != "__main__" and _spec(module) is not None)


def is_foreign(module: str, own_packages: Collection[str]) -> bool:
    """Whether `module` is part of an installed distribution outside `own_packages`."""
    if module.partition(".")[0] in own_packages or module == "__main__":
        return False
    spec = _spec(module)
    return spec is not None and "site-packages" in Path(spec.origin or "").parts


def get_own_packages(classes: Iterable[type]) -> set[str]:
    return {base.__module__.partition(".")[0] for cls in classes for base in cls.__mro__}


def source_digests(
    modules: Iterable[str], used_names: Iterable[str], own_packages: Collection[str]
) -> set[str]:
    """Return one digest for each file. They depend on no path, so a study's directory can move.

    Code for figures is left out, unless `used_names` or the remaining code refers to it.
    """
    pending, names = set(modules), set(used_names)
    visited = {"__main__"}
    sources: list[_Source] = []
    digests: set[str] = set()
    while True:
        while pending - visited:
            visited.add(module := min(pending - visited))
            if is_library(module) or (spec := _spec(module)) is None:
                continue
            if is_foreign(module, own_packages):
                # Another distribution may be huge, so its files are hashed but not parsed.
                package = _spec(module.partition(".")[0]) or spec
                locations = package.submodule_search_locations or [package.origin or ""]
                digests.update(_digest_package(Path(location)) for location in locations)
            else:
                sources.append(_read_source(spec))
        name_count = len(names)
        for source in sources:
            for statement in source.select_statements(names):
                names |= statement.used_names
                pending.update(source.imported_modules[statement])
        if len(names) == name_count and pending <= visited:
            break
    texts = ([s.text for s in source.select_statements(names)] for source in sources)
    return digests | set(map(digest_texts, texts))


def digest_texts(texts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


@cache
def _digest_package(path: Path) -> str:
    files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return digest_texts(file.read_bytes() for file in files)


def _read_source(spec: ModuleSpec) -> _Source:
    """Read once for each import of the module: a later edit is not the code that runs."""
    known = _read.get(spec.name)
    if known and known.spec is spec:
        return known
    path = Path(spec.origin or "")
    if isinstance(spec.loader, Bundle):
        text = spec.loader.sources[spec.name].text
    else:
        text = path.read_bytes() if path.is_file() else b""
    is_python = path.suffix == ".py"
    statements = split_statements(text, spec.parent or "") if is_python else [Statement(text)]
    imported_modules = {s: list(_resolve_imports(spec, s.imports)) for s in statements}
    _read[spec.name] = _Source(spec, statements, imported_modules)
    return _read[spec.name]


def _resolve_imports(importer: ModuleSpec, imports: Iterable[Import]) -> Iterator[str]:
    for module, members in imports:
        if isinstance(importer.loader, Bundle):
            module = importer.loader.private_name(module, importer.name)
        if is_library(module + "."):
            continue
        submodules = [name for member in members if _spec(name := f"{module}.{member}")]
        yield from submodules
        # Taking a submodule from a package does not depend on the package's other contents.
        if not members or len(submodules) < len(members):
            yield module


def _spec(name: str) -> ModuleSpec | None:
    """Without importing anything."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if bundle := installed().get(name.partition(".")[0]):
        return bundle.find_spec(name)
    parent = name.rpartition(".")[0]
    if not parent:
        return next(filter(None, (f.find_spec(name, None) for f in sys.meta_path)), None)
    package = _spec(parent)
    if package is None or package.submodule_search_locations is None:
        return None
    return PathFinder.find_spec(name, list(package.submodule_search_locations))
