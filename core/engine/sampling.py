"""Draw new observations from a model, on the rows of a batch."""

from collections.abc import Mapping, Sequence

import numpy as np

from deciban.core.arrays import Array, Values
from deciban.core.engine.calling import predict
from deciban.core.engine.consequences import sample_consequences
from deciban.core.engine.design import Batch
from deciban.core.engine.likelihood import predictions
from deciban.core.engine.problem import Problem
from deciban.core.engine.scan import scan, with_states
from deciban.core.errors import ModelError
from deciban.core.model import DensityModel, Learner


def replicate(
    problem: Problem,
    units: Array,
    values: Array,
    seeds: Array,
    n: int = 1,
    *,
    is_conditional: bool = False,
) -> Batch:
    """``n`` simulated copies of each unit in turn, each unit's from its own seed.

    A density needs a batch that is not pooled, since each row gets one draw. Consequences
    that the task cannot draw keep their recorded values: see `require_simulation`. With
    ``is_conditional``, a density's trials each follow the observed past, not the simulated one.
    """
    members = np.repeat(units, n)
    generators = [np.random.default_rng(seed) for seed in seeds.tolist()]
    if not problem.is_choice:
        draws = [
            _draw_continuous(problem, np.full(n, unit), np.tile(row, (n, 1)), rng, is_conditional)
            for unit, row, rng in zip(units, values, generators, strict=True)
        ]
        arrays = {name: np.concatenate([draw[name] for draw in draws], axis=1) for name in draws[0]}
    elif isinstance(problem.model, Learner):
        luck = np.concatenate([rng.random((1, n, problem.batch.n_rows)) for rng in generators], 1)
        potential = _sample_potential_consequences(problem, units, n, generators)
        repeated = np.repeat(values, n, axis=0)
        arrays = _learn_choices(problem, problem.model, members, repeated, luck, potential)
    else:
        chances = predictions(problem, units, values).transpose(1, 2, 0).clip(0, 1)
        chances /= chances.sum(axis=-1, keepdims=True)
        trials = problem.x.count[0, units].astype(np.int64)
        drawn = [
            rng.multinomial(count, chance, (n, len(count)))
            for rng, count, chance in zip(generators, trials, chances, strict=True)
        ]
        counts = np.ascontiguousarray(np.concatenate(drawn).transpose(2, 0, 1), np.float64)
        arrays = {"counts": counts[:, np.newaxis]}
        (observed,) = problem.batch.task.observed
        if observed in problem.x:
            outcomes = problem.x.outcomes[:, :, members]
            arrays[observed] = np.take_along_axis(outcomes, arrays["counts"].argmax(0)[None], 0)[0]
        for name, potential_values in _sample_potential_consequences(
            problem, units, n, generators
        ).items():
            arrays[name] = np.where(arrays["counts"] > 0, potential_values, 0).sum(axis=0)
    return problem.source.take(members).with_arrays(arrays)


def _sample_potential_consequences(
    problem: Problem, units: Array, n: int, generators: Sequence[np.random.Generator]
) -> dict[str, Array]:
    """(outcomes, 1, members, rows): what would follow each possible choice in each trial.

    Drawing them ahead lets all units share one scan while each keeps its own random numbers.
    """
    task = problem.batch.task
    if not task.consequences:
        return {}
    draws = []
    for unit, rng in zip(units.tolist(), generators, strict=True):
        x = Values(problem.source.take(np.full(n, unit)).arrays)
        for outcome in x.outcomes:
            response = np.where(np.isfinite(outcome), outcome, x.outcomes[0])
            draws.append(sample_consequences(task, x.replace(**{task.observed[0]: response}), rng))
    shape = (len(units), -1, n, problem.batch.n_rows)
    by_unit = {name: np.reshape([draw[name] for draw in draws], shape) for name in draws[0]}
    return {name: np.concatenate(array, axis=1)[:, np.newaxis] for name, array in by_unit.items()}


def _draw_continuous(
    problem: Problem, members: Array, values: Array, rng: np.random.Generator, is_conditional: bool
) -> Mapping[str, Array]:
    model, observed = problem.model, problem.batch.task.observed
    if not isinstance(model, DensityModel):
        raise ModelError(f"{model.name} must subclass DensityModel")

    def respond(p: Values, x: Values) -> dict[str, Array]:
        shape = np.broadcast_shapes(x.count.shape, *(p[name].shape[-3:] for name in p))

        def full(array: Array) -> Array:
            return np.broadcast_to(array, (*array.shape[:-3], *shape))

        drawn = model.sample(p.view(full), x.view(full), rng)
        trial = {name: np.broadcast_to(np.asarray(drawn[name], float), shape) for name in observed}
        return trial | sample_consequences(problem.batch.task, x.replace(**trial), rng)

    p, x = problem.arguments(values, members)
    if isinstance(model, Learner) and not is_conditional:
        drawn = scan(model, p, x, respond)
    else:
        drawn = respond(p, with_states(model, p, x))
    return {
        name: np.broadcast_to(drawn[name], (1, len(members), x.count.shape[-1]))
        for name in drawn
        if name != "state"
    }


def _learn_choices(
    problem: Problem,
    model: Learner,
    members: Array,
    values: Array,
    luck: Array,
    potential: Mapping[str, Array],
) -> dict[str, Array]:
    (observed,) = problem.batch.task.observed

    def respond(p: Values, x: Values) -> dict[str, Array]:
        below = np.cumsum(predict(model, p, x), axis=0)[:-1]
        chosen = np.arange(len(x.outcomes))[:, None, None, None] == (x.luck >= below).sum(axis=0)
        by_outcome = {observed: x.outcomes} | {name: x[f"{name} by outcome"] for name in potential}
        trial = {name: np.where(chosen, each, 0).sum(axis=0) for name, each in by_outcome.items()}
        return trial | {"counts": chosen * x.count}

    p, x = problem.arguments(values, members)
    x = x.view(
        lambda array: np.broadcast_to(array, (*array.shape[:-2], len(members), array.shape[-1]))
    )
    x = x.replace(luck=luck, **{f"{name} by outcome": each for name, each in potential.items()})
    drawn = scan(model, p, x, respond)
    return {name: drawn[name] for name in (observed, "counts", *potential)}
