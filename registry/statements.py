"""Split a module's source into top-level statements, and mark those that may only draw figures."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from deciban.registry.imports import Import, find_imports

FIGURE_HOOK = "deciban_figures"


@dataclass(frozen=True)
class Statement:
    text: bytes
    """The source, with the comments above it. It is the same for every version of Python."""
    defined_names: frozenset[str] = frozenset()
    used_names: frozenset[str] = frozenset()
    """Variables, attributes and imported names alike."""
    imports: tuple[Import, ...] = ()
    is_for_figures: bool = False
    """It defines a figure, or a name that a figure uses. Other code may use that name too."""


def split_statements(source: bytes, package: str) -> list[Statement]:
    """Each name of an import statement counts as one statement."""
    try:
        nodes = ast.parse(source).body
    except (SyntaxError, ValueError):
        return [Statement(source)]
    lines, start, statements = source.splitlines(), 0, []
    for node in nodes:
        end = node.end_lineno or node.lineno
        if isinstance(node, ast.Import | ast.ImportFrom):
            statements.append(Statement(_join_lines(lines[start : node.lineno - 1])))
            for single in _split_import(node):
                statements.append(_describe_node(single, ast.unparse(single).encode(), package))
        elif not _is_for_type_checkers(node):
            text = _join_lines(lines[min(start, node.lineno - 1) : end])
            statements.append(_describe_node(node, text, package))
        start = end
    statements.append(Statement(_join_lines(lines[start:])))
    return _mark_figure_statements([s for s in statements if s.text], _find_figure_names(nodes))


def _join_lines(lines: list[bytes]) -> bytes:
    return b"\n".join(lines).strip()


def _split_import(node: ast.Import | ast.ImportFrom) -> Iterator[ast.stmt]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield ast.Import([alias])
        else:
            yield ast.ImportFrom(node.module, [alias], node.level)


def _is_for_type_checkers(node: ast.stmt) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return _get_last_name(node.test) == "TYPE_CHECKING"


def _describe_node(node: ast.stmt, text: bytes, package: str) -> Statement:
    used_names = frozenset(filter(None, map(_get_last_name, ast.walk(node))))
    imports = tuple(find_imports([node], package))
    return Statement(text, frozenset(_get_defined_names(node)), used_names, imports)


def _get_last_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name
    return None


def _get_defined_names(node: ast.stmt) -> list[str]:
    """Empty for any statement other than a plain definition, which therefore always counts."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return [alias.asname or alias.name.partition(".")[0]]
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return [name]
        case ast.Assign(targets=[ast.Tuple(elts=targets)]):
            names = [target.id for target in targets if isinstance(target, ast.Name)]
            return names if len(names) == len(targets) else []
    return []


def _find_figure_names(nodes: list[ast.stmt]) -> set[str]:
    """Return the figure hook, the classes that define `draw`, and the subclasses of figures."""
    names = {FIGURE_HOOK, "Figure"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").endswith("_plot"):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.ClassDef):
            methods = {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
            if "draw" in methods or names.intersection(map(_get_last_name, node.bases)):
                names.add(node.name)
    return names


def _mark_figure_statements(statements: list[Statement], figure_names: set[str]) -> list[Statement]:
    names: set[str] = set()
    while not figure_names <= names:
        names |= figure_names
        figure_names = {
            name for s in statements if s.defined_names & names for name in s.used_names
        }
    return [replace(s, is_for_figures=bool(s.defined_names & names)) for s in statements]
