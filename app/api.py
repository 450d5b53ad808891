"""The Python functions. `fit` with one job loads no database, worker or fingerprint code."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from deciban.arguments import File, Models, is_pandas, request_of
from deciban.core.dataset import Dataset
from deciban.core.engine import fitting
from deciban.core.engine.nesting import waves
from deciban.core.errors import InputError
from deciban.core.results import TESTS, Fitted
from deciban.core.settings import Settings
from deciban.results import Results
from deciban.runner.contest import Contest, contest_of
from deciban.runner.options import Resources, settings_of

if TYPE_CHECKING:
    from deciban.runner.pools import Pool

VIEWS = ("fits", "estimates", "lr_tests", "rankings")


def fit(
    data: Any,
    task: str | None = None,
    models: Models = (),
    *,
    by: str | Sequence[str] | None = None,
    plugins: File | Sequence[File] = (),
    seed: int = 0,
    effort: int = 1,
    priors: Mapping[str, float] | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    memory: float | None = None,
    **mapping: Any,
) -> Results:
    """Fit models to each unit: estimates, standard errors, diagnostics and a ranking.

    ``data`` is a data frame, a path or several, a `Dataset`, or a registered dataset's name.
    ``models`` holds specs or `Model` instances, and is by default all of the task's models.
    ``mapping`` takes the other options of ``deciban run``, such as ``column`` and ``where``.
    ``jobs=None`` uses every core.
    """
    if later := mapping.keys() & {*Settings.model_fields, "db"}:
        raise InputError(f"fit makes no tests and stores nothing. Give {min(later)} to compare")
    given = {"seed": seed, "effort": effort, "priors": priors}
    resources = Resources(jobs=jobs, scheduler=scheduler, timeout=timeout, memory=memory)
    request, registry = request_of(data, models, plugins, {**mapping, "task": task, "by": by})
    settings = settings_of(given, registry, [model.name for model in request.instances])
    contest = contest_of(request, registry, settings)
    if not _is_in_process(resources):
        return _in_memory(contest, resources, with_checks=False)
    fitted: dict[str, Fitted] = {}
    for wave in waves([contest.candidates[name] for name in sorted(contest.candidates)]):
        for name, below in wave.items():
            nested = [fitted[small] for small in below if small in fitted]
            fitted[name] = fitting.fit(contest.trials, contest.candidates[name], settings, nested)
    return _results(contest, [fitted[name] for name in contest.candidates], None)


def compare(
    data: Any,
    task: str | None = None,
    models: Models = (),
    *,
    by: str | Sequence[str] | None = None,
    plugins: File | Sequence[File] = (),
    seed: int = 0,
    effort: int = 1,
    bootstrap: int | None = None,
    non_nested: Literal["vuong", "cross-fitting", "paired"] = "vuong",
    adequacy: Literal["auto", "simulated"] = "auto",
    intervals: Literal["auto", "wald", "profile", "bootstrap"] = "auto",
    folds: int | None = None,
    priors: Mapping[str, float] | None = None,
    db: File | None = None,
    force: bool = False,
    replace: bool = False,
    jobs: int | None = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    memory: float | None = None,
    **mapping: Any,
) -> Results:
    """What ``deciban run`` does: `fit`, then profile intervals, adequacy checks and tests.

    With ``db`` the results are stored, and stored ones are reused.
    """
    given = {name: value for name, value in locals().items() if name in Settings.model_fields}
    resources = Resources(jobs=jobs, scheduler=scheduler, timeout=timeout, memory=memory)
    request, registry = request_of(data, models, plugins, {**mapping, "task": task, "by": by})
    settings = settings_of(given, registry, [model.name for model in request.instances])
    if db is None:
        return _in_memory(contest_of(request, registry, settings), resources, with_checks=True)
    if not (request.source.name or request.source.file or isinstance(request.data, Dataset)):
        raise InputError('a data frame needs a name to be stored under. Add name="..."')

    from deciban.python_warnings import warn_caller
    from deciban.runner.reconciling import Policy
    from deciban.runner.run import Plan, Run, RunListener
    from deciban.storage.losses import DataLoss
    from deciban.tables import format_data_loss

    class WarningListener(RunListener):
        def report_data_loss(self, name: str, loss: DataLoss) -> None:
            warn_caller(f"{name}: {format_data_loss(loss)}")

    run = Run(Plan([request], registry, settings, db, Policy(force, replace)), WarningListener())
    with _pool(resources) as pool:
        run.execute(pool, resources.limits(settings, pool.n_workers))
    results = open(db, request.name, pandas=is_pandas(data))
    for view in VIEWS:
        results.polars(view)  # Read now, before a later run changes them.
    return results


def open(db: File | None = None, dataset: str | None = None, *, pandas: bool = False) -> Results:
    """The results in a database (by default deciban.db), or those of one dataset.

    It issues a `UserWarning` for each dataset whose results are old or partial.
    """
    from deciban.storage.database import open_database
    from deciban.stored_reader import ViewReader

    database = open_database(db)
    reader = ViewReader(database, dataset)
    return Results(reader.read, pandas=pandas, database=database, warnings=reader.warnings)


def _is_in_process(resources: Resources) -> bool:
    """Limits can only be enforced on another process."""
    return resources.jobs == 1 and not (
        resources.scheduler or resources.timeout or resources.memory
    )


def _pool(resources: Resources) -> "Pool":
    from deciban.runner.pools import Pool, open_pool

    return Pool() if _is_in_process(resources) else open_pool(resources.jobs, resources.scheduler)


def _in_memory(contest: Contest, resources: Resources, with_checks: bool) -> Results:
    from deciban.core.stats.group import with_group_rows
    from deciban.runner.memory import MemoryLedger
    from deciban.runner.scheduling import Listener, Scheduler

    ledger = MemoryLedger(contest, with_checks)
    with _pool(resources) as pool:
        Scheduler(pool, resources.limits(contest.settings, pool.n_workers), Listener()).run(
            [ledger]
        )
    fitted = [ledger.fitted(name) for name in contest.candidates]
    return _results(contest, fitted, with_group_rows(ledger.tests()) if with_checks else None)


def _results(contest: Contest, fitted: Sequence[Fitted], tests: pl.DataFrame | None) -> Results:
    def read(view: str) -> pl.DataFrame:
        if view == "estimates":
            frame = pl.concat([part.estimates for part in fitted])
        elif view == "fits":
            frame = pl.concat([part.fits for part in fitted])
        else:
            frame = TESTS.to_frame() if tests is None else tests
        if view == "rankings":
            from deciban.core.stats.ranking import rank

            frame = rank(pl.concat([part.fits for part in fitted]), frame, contest.settings)

        def constant(name: str, value: str | None, kind: type[pl.DataType]) -> pl.Series:
            return pl.Series(name, [value], kind).new_from_index(0, frame.height)

        columns = [constant("dataset", contest.dataset.name, pl.String), *frame.get_columns()]
        if view == "fits":
            columns.insert(1, constant("task", contest.dataset.task, pl.String))
            columns.append(constant("run_id", None, pl.Int64))
        return pl.DataFrame(columns)

    pandas = is_pandas(contest.request.data)
    return Results(read, pandas=pandas, trials=contest.trials, fitted=fitted)
