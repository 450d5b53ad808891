"""Read what a module imports, without running it."""

import ast
from collections.abc import Iterable, Iterator
from importlib.util import resolve_name
from typing import TypeAlias

Import: TypeAlias = tuple[str, tuple[str, ...]]
"""A module's full name, and the names taken from it."""


def imports_of(source: bytes, package: str) -> Iterator[Import]:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):
        return  # Running the module reports this, with its file and line.
    yield from find_imports(statements, package)


def find_imports(statements: Iterable[ast.stmt], package: str) -> Iterator[Import]:
    """Yield the imports in `statements`, including those inside functions."""
    nodes: list[ast.AST] = list(statements)
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, ()) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level <= len(package.split(".")) * bool(package):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield module, tuple(alias.name for alias in node.names)
        else:
            nodes += (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
