"""Checks that each role's values are possible."""

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.errors import InputError
from deciban.core.rows import may_hold_nan
from deciban.core.task import Role, Task, refuse_rows

MAX_COUNT = 10**11
_WHOLE = ("binary", "count")


def observation_roles(task: Task) -> set[str]:
    return {role for form in task.forms or [task.observed] for role in form}


def missing_roles(task: Task, columns: list[str]) -> list[str]:
    """What the task needs and these columns lack, in words."""
    missing = [name for name, role in task.roles.items() if role.required and name not in columns]
    known = {*columns, *missing}
    if task.form(known) is None:
        lacking = ([r for r in form if r not in known] for form in task.forms or [task.observed])
        missing.append(" or ".join(dict.fromkeys(" with ".join(form) for form in lacking)))
    return missing


def refuse_empty(table: pl.DataFrame, column: str, wanted_by: str, optional: bool = False) -> None:
    values = table[column]
    is_float = values.dtype.is_float()
    if not values.has_nulls() and not may_hold_nan(values):
        return
    empty = pl.col(column).is_null() | (pl.col(column).is_nan() if is_float else False)
    remedy = f"{wanted_by} needs it in every row. Fill it in, or leave such rows out with --where"
    remedy += f", or leave the role out with --column {column}=" * optional
    refuse_rows(table, empty, column, remedy)


def checked_roles(table: pl.DataFrame, task: Task) -> pl.DataFrame:
    """The table with labels as text, the other roles as floats, and a ``count``."""
    if missing := missing_roles(task, table.columns):
        raise InputError(
            f"{table['_file'][0]} has no column for {'; '.join(missing)}, which the {task.name} "
            "task needs. Name it with --column ROLE=NAME, or give a constant with --set ROLE=VALUE"
        )
    scored = task.scores_no_response(table.columns)
    may_be_empty = observation_roles(task) if scored else ()
    typed = {column.name: column for column in table}
    for name, role in task.all_roles.items():
        if name not in typed:
            continue
        given = typed[name]
        typed[name] = _typed(table, given, role)
        if name not in may_be_empty:
            optional = not role.required and name not in (task.form(typed) or ())
            refuse_empty(table, name, f"the {task.name} task", optional)
        if role.kind != "label":
            _refuse_impossible(table, given, typed[name], role)
    if "count" not in typed:
        typed["count"] = pl.Series("count", [1.0]).new_from_index(0, table.height)
    return pl.DataFrame(list(typed.values()))


def _typed(table: pl.DataFrame, given: pl.Series, role: Role) -> pl.Series:
    name = given.name
    if role.kind == "label":
        return given
    if role.kind == "vector":
        if not given.dtype.is_nested():
            refuse_rows(table, pl.lit(True), name, "it must hold a list of numbers in each row")
        lists = given.cast(pl.List(pl.Float64))
        length = lists.list.len()[0] or 0
        problem = f"the first row has {length} elements. Give every row as many"
        refuse_rows(table, pl.lit(lists.list.len() != length), name, problem)
        return lists.list.to_array(length)
    numbers = given.cast(pl.Float64, strict=False)
    if not given.dtype.is_numeric():
        problem = f"it must be a number. Recode labels with --map {name}=A:1,B:0"
        unreadable = numbers.fill_nan(None).is_null() & given.is_not_null()
        refuse_rows(table, pl.lit(unreadable), name, problem)
    return numbers


def _refuse_impossible(table: pl.DataFrame, given: pl.Series, typed: pl.Series, role: Role) -> None:
    values = typed.arr.sum() if role.kind == "vector" else typed
    is_whole = given.dtype.is_integer() or given.dtype == pl.Boolean
    if role.kind != "vector" and (is_whole or role.kind not in _WHOLE):
        # The extremes settle every rule, except whether numbers are whole.
        extremes = np.array([given.min(), given.max()] if is_whole else [typed.min(), typed.max()])
        if not any(bad.any() for bad, _ in _impossible(extremes.astype(float), role)):
            return
    for bad, problem in _impossible(values.to_numpy(), role):
        if bad.any():
            where = pl.lit(pl.Series(bad) & values.is_not_null())
            remedy = "Correct it, or leave such rows out with --where"
            if bad.sum() > max(1, len(bad) / 2):
                remedy = "Most rows are like it, so check which column is mapped, and its unit"
            refuse_rows(table.with_columns(typed), where, typed.name, f"{problem}. {remedy}")


def _impossible(value: Array, role: Role) -> list[tuple[Array, str]]:
    if role.kind == "vector":
        return [(~np.isfinite(value), "its elements must be finite")]
    rules = [(np.isinf(value), "it must be finite")]
    if role.kind == "binary":
        rules.append(((value != 0) & (value != 1), "it must be 0 or 1 (--map recodes labels)"))
    elif role.kind == "probability":
        rules.append(((value < 0) | (value > 1), "a probability lies between 0 and 1"))
    elif role.kind == "count":
        rules.append((value < 0, "a count cannot be negative"))
        rules.append((value > MAX_COUNT, f"the limit on a count is {MAX_COUNT:,}"))
        rules.append((value != value.round(), "a count must be a whole number"))
    elif role.kind == "seconds":
        rules.append((value <= 0, "a time must be above 0 (--missing declares codes)"))
    if role.minimum is not None:
        rules.append((value < role.minimum, f"it cannot be below {role.minimum:g}"))
    return rules
