"""The parameter values that a simulation takes as true: stated, or else fitted to the design."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deciban.core.arrays import Array
from deciban.core.engine.blocks import Block, as_vector
from deciban.core.engine.fitting import optima
from deciban.core.engine.problem import Problem
from deciban.core.errors import InputError
from deciban.core.parameters import Criteria, Edge, Integer, Parameter, Shares
from deciban.core.results import Fitted
from deciban.core.simulation import Sampler
from deciban.core.spec import Candidate, Spec, Vary, suggestion
from deciban.core.trials import Trials

Value = Array | str | dict[str, Array]
"""A number or a vector, the name of a column, or a number or vector for each level."""
_KEY = re.compile(r"\s*(?:(.+?)\s*:)??\s*(\w+)\s*(?:\[([^\[\]]*)\])?\s*")


def estimated(candidate: Candidate, trials: Trials) -> dict[str, Parameter]:
    return {
        name: parameter
        for name, (parameter, clause) in candidate.rules(trials.columns).items()
        if isinstance(parameter, Parameter) and isinstance(clause, Vary)
    }


def stated_values(
    given: Mapping[str, Any], candidates: Sequence[Candidate], trials: Trials
) -> dict[str, dict[str, Value]]:
    """For each candidate, its values. Keys read ``[MODEL:]PARAMETER[[LEVEL]]``."""
    general: dict[str, dict[str, Value]] = {candidate.name: {} for candidate in candidates}
    particular: dict[str, dict[str, Value]] = {name: {} for name in general}
    for key, raw in given.items():
        match = _KEY.fullmatch(str(key))
        if not match:
            raise InputError(f"cannot read '{key}'. Write NAME, NAME[LEVEL] or MODEL:NAME")
        model, name, level = match.groups()
        meant = _meant(model, candidates)
        owners = [candidate for candidate in meant if name in estimated(candidate, trials)]
        if not owners:
            known = dict.fromkeys(n for candidate in meant for n in estimated(candidate, trials))
            raise InputError(
                f"'{name}' is not a free parameter of {' or '.join(c.name for c in meant)} on "
                f"this design. {suggestion(name, known)}"
            )
        value = _value(raw if level is None else {level.strip(): raw}, key)
        for candidate in owners:
            own = (particular if model else general)[candidate.name]
            before = own.get(name, {})
            if name in own and not (isinstance(before, dict) and isinstance(value, dict)):
                raise InputError(f"{name} is given twice. Keep one")
            both = isinstance(before, dict) and isinstance(value, dict)
            own[name] = before | value if both else value  # type: ignore[operator]
    return {name: general[name] | particular[name] for name in general}


def _meant(model: str | None, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
    if not model:
        return candidates
    spec = str(Spec.parse(model))
    if meant := [c for c in candidates if c.name == spec] or [
        c for c in candidates if c.model.name == spec
    ]:
        return meant
    names = [candidate.name for candidate in candidates]
    raise InputError(f"'{model}' is not one of the true models. {suggestion(model, names)}")


def _value(raw: Any, key: str) -> Value:
    if isinstance(raw, Mapping):
        labels = (str(k).removesuffix(".0") if isinstance(k, float) else str(k) for k in raw)
        return {label: _numbers(v, key) for label, v in zip(labels, raw.values(), strict=True)}
    if isinstance(raw, str) and raw.strip() and not re.match(r"\s*[-+.\d]", raw):
        return raw.strip()
    return _numbers(raw, key)


def _numbers(raw: Any, key: str) -> Array:
    try:
        numbers = np.array(raw.split(",") if isinstance(raw, str) else raw, float, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim > 1 or not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"{key} is {raw!r}. Give a finite number, or several for a vector")
    return numbers


@dataclass(frozen=True)
class TrueModel:
    """Stated values take the place of fitted ones."""

    candidate: Candidate
    stated: Mapping[str, Value] = field(default_factory=dict)
    fitted: Fitted | None = None

    def sampler(self, trials: Trials, keep: Sequence[str] = ()) -> Sampler:
        """``trials`` is the design or a resized one, in units that all have values."""
        columns = [value for value in self.stated.values() if isinstance(value, str)]
        for column in columns:
            trials.require(column, "a parameter's values")
            if not trials.table.schema[column].is_numeric():
                raise InputError(f"the column '{column}' must hold numbers to give a parameter")
        kinds = estimated(self.candidate, trials)
        by_outcome = any(isinstance(kinds[name], Criteria | Shares) for name in self.stated)
        return Sampler(
            trials,
            self.candidate,
            lambda problem: self._coefficients(problem, trials),
            columns,
            drop_unused=self.fitted is not None and not by_outcome,
            keep=keep,
        )

    def _coefficients(self, problem: Problem, trials: Trials) -> Array:
        stated = [block for block in problem.blocks if block.name in self.stated]
        named = {block.name: self._in_rows(problem, block) for block in stated}
        values = problem.coefficients(named)
        if self.fitted is not None:
            known, fitted = optima(self.fitted, trials, problem)
            if not known.all():
                raise InputError(f"the fit of {self.candidate.name} does not suit this design")
            for block, span in zip(problem.blocks, problem.spans, strict=True):
                if block not in stated:
                    values[:, span] = fitted[:, span]
        p, _ = problem.arguments(values, problem.everyone)
        for block in stated:
            if not np.allclose(as_vector(p[block.name], block.name), named[block.name]):
                raise InputError(f"{self._where(block)} {_why_unrepresentable(block)}")
        return values

    def _where(self, block: Block) -> str:
        return f"{block.name} in {self.candidate.name}"

    def _in_rows(self, problem: Problem, block: Block) -> Array:
        """(elements, 1, units, rows), where units and rows may be 1."""
        value, where = self.stated[block.name], self._where(block)
        vectors = value.values() if isinstance(value, dict) else [value]
        for vector in vectors:
            size = 1 if isinstance(vector, str) else len(vector)
            if size != block.n_slots:
                remedy = ", which follow from the responses that it lists" * block.is_vector
                raise InputError(
                    f"{where} takes {block.n_slots} number{'s' * (block.n_slots != 1)} on this "
                    f"design{remedy}, not {size}"
                )
        if isinstance(value, dict):
            rows = _by_level(problem, block, value, where)
        else:
            rows = as_vector(problem.x[value] if isinstance(value, str) else value, where)
        _refuse_impossible(block, rows, where)
        return rows / rows.sum(axis=0) if isinstance(block.parameter, Shares) else rows


def _by_level(problem: Problem, block: Block, given: Mapping[str, Array], where: str) -> Array:
    """Levels are named as in the estimates table."""
    batch, vary = problem.batch, block.vary
    if not vary.columns:
        raise InputError(f"{where} has no levels. Vary it, as in {block.name}~COLUMN")
    shape = batch.cell_index.shape
    prefixes, code = [""], np.zeros(shape, np.intp)
    if vary.factors:
        unit, row = (index.ravel() for index in np.indices(shape))
        labels = batch.labels(vary.factors, unit, row)
        prefixes = [f"{label}/" for label in labels.unique().sort()]
        code = labels.rank("dense").to_numpy().reshape(shape) - 1
    terms = ["intercept", vary.covariate] if vary.covariate else [""]
    wanted = [[prefix + term if term else prefix[:-1] for prefix in prefixes] for term in terms]
    if absent := [name for names in wanted for name in names if name not in given]:
        levels = ", ".join([name for names in wanted for name in names][:20])
        raise InputError(f"{where} needs a value for the level {absent[0]}. Its levels: {levels}")
    rows, *slope = (np.stack([given[name] for name in names], axis=1)[:, code] for names in wanted)
    if vary.covariate:
        rows = rows + slope[0] * problem.x[vary.covariate]
    return rows[:, np.newaxis]


def _refuse_impossible(block: Block, rows: Array, where: str) -> None:
    parameter = block.parameter
    bad = (parameter.logarithmic & (rows <= 0)) | (isinstance(parameter, Integer) & (rows % 1 != 0))
    if parameter.low_edge is not Edge.SEARCH:
        bad |= rows < block.low.min()
    if parameter.high_edge is Edge.NATURAL:
        bad |= rows > block.high.max()
    if parameter.low > 0 or parameter.high < 0:
        bad |= rows * parameter.low <= 0
    if bad.any():
        raise InputError(f"{where} cannot be {rows[bad][0]:g}, as it is {parameter!r}")
    if isinstance(parameter, Criteria) and (np.diff(rows, axis=0) < 0).any():
        raise InputError(f"{where} must rise from first to last")


def _why_unrepresentable(block: Block) -> str:
    if block.parameter.first is not None:
        return f"must start with {block.parameter.first:g}, where the model holds it"
    return f"differs within a unit. Say by what, as in {block.name}~COLUMN"
