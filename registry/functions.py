"""Read what a function's code refers to, in terms that do not depend on the version of Python."""

import dis
import inspect
import linecache
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType


@lru_cache(maxsize=4096)
def find_global_reads(code: CodeType) -> frozenset[tuple[str, ...]]:
    """Return each global that `code` reads, with the attributes read from it: ("np", "pi").

    A global that the code also assigns is a cache or a counter, and is left out.
    """
    paths: list[list[str]] = []
    assigned_names = set()
    is_in_path = False
    for instruction in _iterate_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            paths.append([instruction.argval])
            is_in_path = True
        elif is_in_path and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            paths[-1].append(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            is_in_path = False
        if instruction.opname == "STORE_GLOBAL":
            assigned_names.add(instruction.argval)
    return frozenset(tuple(path) for path in paths if path[0] not in assigned_names)


def find_imported_modules(code: CodeType) -> set[str]:
    return {i.argval for i in _iterate_instructions(code) if i.opname == "IMPORT_NAME"}


def get_function_source(code: CodeType) -> str | None:
    """Return the source in a script or notebook cell, provided that it compiles to `code`."""
    try:
        source = inspect.getsource(code)
        module = _compile_module("".join(linecache.getlines(code.co_filename)))
    except (OSError, SyntaxError, ValueError):
        return None
    return source if code in _iterate_code(module) else None


@lru_cache(maxsize=16)
def _compile_module(source: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):  # They were shown when the source was run.
        return compile(source, "<source>", "exec", dont_inherit=True)


def _iterate_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for nested in _iterate_code(code):
        yield from dis.get_instructions(nested)


def _iterate_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_code(constant)
