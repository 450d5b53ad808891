"""Simulated experiments, fitted as the units of one dataset, and the models' scores in each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from deciban.core.arrays import Array
from deciban.core.dataset import Dataset
from deciban.core.engine.consequences import require_simulation
from deciban.core.engine.fitting import fit
from deciban.core.engine.isolation import describe
from deciban.core.engine.nesting import waves
from deciban.core.engine.problem import bind
from deciban.core.errors import InputError, ModelError
from deciban.core.results import Fitted
from deciban.core.settings import Settings
from deciban.core.simulation import COPY, Sampler
from deciban.core.spec import Candidate
from deciban.core.trials import Trials, prepare

MAX_UNITS = 1_000_000
MAX_ROWS = 200_000_000
BATCH_UNITS = 2_000
BATCH_ROWS = 500_000

Advance = Callable[[str, float], object]
"""Is told what is being done, and the share of the whole that is finished."""


def unreported(_: str, __: float) -> None:
    pass


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # A plugin may raise anything.
        raise ModelError(f"{name} failed: {describe(error)}. Try deciban check") from error


def refuse_oversize(n_units: int, n_rows: float) -> None:
    if n_units > MAX_UNITS or n_rows > MAX_ROWS:
        raise InputError(
            f"that would simulate {n_units:,} units in {n_rows:,.0f} rows, and the limits are "
            f"{MAX_UNITS:,} and {MAX_ROWS:,}. Ask for fewer replicates, or a smaller design"
        )


@dataclass(frozen=True)
class Batch:
    """Simulated units, each named by its number, and every candidate's fits to them."""

    trials: Trials
    fitted: dict[str, Fitted]

    def grid(self, column: str) -> Array:
        """(candidates, units), with NaN where a fit is not usable."""
        names = self.trials.names
        return np.stack([one.numbers(column, one.rows_of(names)) for one in self.fitted.values()])


def batches(
    sampler: Sampler,
    candidates: Sequence[Candidate],
    total: int,
    settings: Settings,
    advance: Advance = unreported,
) -> Iterator[Batch]:
    """Simulated unit ``i`` is a copy of the design's unit ``i`` modulo their number."""
    design, name = sampler.trials, sampler.candidate.name
    n_units, by_name = len(design.units), {candidate.name: candidate for candidate in candidates}
    refuse_oversize(total, total / n_units * sampler.n_rows)
    if design.task.consequences is None:
        # A rival may learn from a column that the true model ignores.
        for rival in (candidate for candidate in candidates if candidate.model.needs_order):
            with blaming(rival.name):
                require_simulation(*(problem for (problem,) in bind(design, rival).groups))
    step = n_units * max(1, min(BATCH_UNITS // n_units, BATCH_ROWS // sampler.n_rows))
    for start in range(0, total, step):
        size = min(step, total - start)
        with blaming(f"simulating {name}"):
            table = sampler.draw(settings.seed, -(-size // n_units), f"from {start}")
        table = table.filter(pl.col(COPY) < size).with_columns(pl.col(COPY) + start)
        drawn = Dataset(name=f"data from {name}", task=design.task.name, table=table, by=[COPY])
        trials = replace(prepare(drawn, design.task), outcome_scales=design.outcome_scales)
        fitted: dict[str, Fitted] = {}
        for wave in waves([by_name[key] for key in sorted(by_name)]):
            for key, below in wave.items():
                done = start + size * len(fitted) / len(by_name)
                advance(f"Fitting {key} to data from {name}", done / total)
                nested = [fitted[small] for small in below if small in fitted]
                fitted[key] = fit(trials, by_name[key], settings, nested)
        yield Batch(trials, {key: fitted[key] for key in by_name})


def summed(scores: Array, size: int) -> Array:
    """From (models, units) to (models, experiments), each of ``size`` units in turn.

    As in a ranking, a sum covers the units that every model in it fitted. A model that fitted
    none, and all the models if they share no unit, get infinity.
    """
    scores = scores.reshape(len(scores), -1, size)
    present = np.asarray(~np.isnan(scores).all(axis=2, keepdims=True))
    common = np.asarray(~(np.isnan(scores) & present).any(axis=0))
    total = np.where(common, scores, 0).sum(axis=2)
    return np.where(present[..., 0] & common.any(axis=1), total, np.inf)
