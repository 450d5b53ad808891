"""Does any parameter have a hidden cap? python -m benchmarks.ranges [TASK ...]

Every built-in model is fitted to the first unit of its task's simulated dataset. Each scalar
parameter in turn is then set beyond each of its search limits, and data are simulated and fitted.
A case fails if the fit ends below the likelihood of the generating values, or if the likelihood
does not depend on the parameter beyond its limit and yet the estimate is reported without a flag.
"""

import sys
from collections.abc import Collection, Iterator

import numpy as np

from deciban import ChoiceTask
from deciban.core.arrays import Array
from deciban.core.engine.diagnosis import diagnose
from deciban.core.engine.likelihood import loglik, predictions
from deciban.core.engine.problem import Problem, bind
from deciban.core.engine.sampling import replicate
from deciban.core.engine.search import search
from deciban.core.spec import Candidate
from deciban.core.trials import prepare
from deciban.registry.discovery import discover

EXCESS = 0.5  # how far beyond a limit, as a share of the declared range on the search's scale
LOGLIK_TOLERANCE = 0.01
SEEDS = np.ones(1, np.int64)
# Below these limits a mean response time would be negative, so nothing can be simulated.
NEGATIVE_MEANS = {("set-size", name) for name in ("intercept", "slope", "base", "rise")}


def iterate_problems(tasks: Collection[str] = ()) -> Iterator[Problem]:
    """Each model on the first unit of its task's simulated dataset, where it applies."""
    registry = discover()
    for task in tasks or registry.tasks:
        trials = prepare(registry.datasets[f"simulated-{task}"], registry.tasks[task])
        trials = trials.select(trials.names[:1])
        for name in registry.models[task]:
            candidate = Candidate.parse(name, registry.models[task])
            groups = bind(trials, candidate, pooled=isinstance(trials.task, ChoiceTask)).groups
            if not groups:
                print(f"{task} {name}: does not apply to the simulated dataset", file=sys.stderr)
            yield from (problem for (problem,) in groups)


def iterate_search_limits(problem: Problem) -> Iterator[tuple[str, slice, float, float]]:
    """A label, the parameter's coefficients, and the positions at and beyond each search limit."""
    for block, span in zip(problem.blocks, problem.spans, strict=True):
        if block.is_vector:
            continue
        is_possible = (problem.model.task, block.name) not in NEGATIVE_MEANS
        if problem.box.open_below[span.start] and is_possible:
            yield f"{block.name} below", span, 0.0, -EXCESS
        if problem.box.open_above[span.start]:
            yield f"{block.name} above", span, 1.0, 1 + EXCESS


def move(problem: Problem, z: Array, span: slice, position: float) -> Array:
    moved = z.copy()
    moved[:, span] = position
    return moved.clip(problem.box.lower, problem.box.upper)


def check_limit(problem: Problem, z: Array, span: slice, limit: float, beyond: float) -> str:
    """The fault, or an empty string."""
    units = problem.everyone
    values = problem.box.values(move(problem, z, span, beyond), units)
    simulated = Problem(replicate(problem, units, values, SEEDS), problem.candidate)
    generating = loglik(simulated, units, simulated.box.inside(values, units))[0]
    found = search(simulated, SEEDS)
    diagnosis = diagnose(simulated, found)
    if found.summit.loglik[0] < generating - LOGLIK_TOLERANCE:
        status = "converged" if diagnosis.converged[0] else "not converged"
        return f"{status}, {generating - found.summit.loglik[0]:.3g} below the generating values"
    nearer = problem.box.values(move(problem, z, span, beyond - (beyond - limit) / 10), units)
    is_constant = np.array_equal(*(predictions(simulated, units, v) for v in (values, nearer)))
    is_flagged = diagnosis.undetermined | diagnosis.on_bound | (diagnosis.runaway != 0)
    if is_constant and not is_flagged[0, span].all():
        return "the equations clip it, and the estimate has no flag"
    return ""


def check_problem(problem: Problem) -> dict[str, str]:
    """For each search limit, the fault or an empty string."""
    with np.errstate(all="ignore"):
        z = search(problem, SEEDS).summit.z
        cases = iterate_search_limits(problem)
        return {
            label: check_limit(problem, z, span, limit, beyond)
            for label, span, limit, beyond in cases
        }


def main() -> None:
    faults = []
    with np.errstate(all="ignore"):
        for problem in iterate_problems(sys.argv[1:]):
            for label, fault in check_problem(problem).items():
                faults.append(fault)
                if fault:
                    print(
                        f"{problem.model.task} {problem.model.name}, {label}: {fault}", flush=True
                    )
    print(f"{sum(map(bool, faults))} faults in {len(faults)} cases")


if __name__ == "__main__":
    main()
