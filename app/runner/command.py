"""``deciban run``: from flags and the config to a plan, and from the outcome to an exit code."""

import logging
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from deciban.cli.places import config_path
from deciban.core.errors import InputError
from deciban.core.settings import Settings
from deciban.core.spec import Spec, suggestion
from deciban.loading.config import Config, read_config
from deciban.loading.roles import named_task
from deciban.loading.source import Source
from deciban.registry.discovery import Registry, discover
from deciban.runner.contest import Request
from deciban.runner.options import Resources, refuse_unknown_models, settings_of
from deciban.runner.pools import ProcessPool
from deciban.runner.reconciling import Policy
from deciban.runner.reporting import Reporter
from deciban.runner.run import Plan, Run
from deciban.trust import record_trust


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which are handled as Ctrl-C is."""


def run_command(flags: Mapping[str, Any], started: ProcessPool) -> int:
    """``started`` holds the worker that was started before any data were touched."""
    path = config_path(flags["config"])
    config = read_config(path) if path else None
    given = {name: value for name, value in flags.items() if value is not None}
    stored = {name: getattr(config, name, None) for name in (*Resources.model_fields, "db")}
    if "jobs" in given:
        stored["scheduler"] = None
    options = {**stored, **(config.settings if config else {}), **given}
    if "prior" in given:
        options["priors"] = {**options.get("priors", {}), **_priors(given["prior"])}
    resources = Resources(**{name: options[name] for name in Resources.model_fields})
    source = Source(**{name: flags.get(name) for name in Source.model_fields})
    plugins = [*(config.plugins if config else ()), *(flags["plugin"] or ())]
    with record_trust(config):
        registry = discover(plugins, config.disable if config else ())
    settings = settings_of({name: options.get(name) for name in Settings.model_fields}, registry)

    requests = requests_of(source, config, registry)
    whole = config.path if config and config.datasets and source == Source() else None
    guests = (
        {file.resolve() for file in plugins} - {p.resolve() for p in config.plugins}
        if config
        else set()
    )
    policy = Policy(flags["force"], flags["replace"], guests=frozenset(map(str, guests)))
    plan = Plan(requests, registry, settings, options["db"], policy, whole)
    with (
        started.adapted(resources.jobs, resources.scheduler) as pool,
        Reporter(plan, flags["quiet"]) as reporter,
    ):
        if resources.scheduler:
            # The run reports a lost cluster in one line. Dask would add pages of tracebacks.
            logging.getLogger("distributed.client").disabled = True
        # SQLAlchemy would log a traceback for a Ctrl-C that comes while it closes a connection.
        logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
        run = Run(plan, reporter)
        try:
            with _stopping_on_signals():
                run.execute(pool, resources.limits(settings, pool.n_workers))
        except KeyboardInterrupt as stop:
            reporter.conclude(run)
            return 128 + int(stop.args[0] if isinstance(stop, Terminated) else signal.SIGINT)
        except InputError as error:
            if run.run_id is None:
                reporter.name_broken_plugins()
                raise
            reporter.error(str(error))
        reporter.conclude(run)
    return 2 if run.run_id is None else int(run.status != "completed")


def _priors(texts: list[str]) -> dict[str, str]:
    priors = {}
    for text in texts:
        spec, _, weight = text.rpartition("=")
        if not spec:
            raise InputError(f"--prior takes MODEL=WEIGHT, not '{text}'")
        priors[spec] = weight
    return priors


def requests_of(source: Source, config: Config | None, registry: Registry) -> list[Request]:
    ad_hoc = bool(source.model or source.vary)
    listed = config.datasets if config else {}
    if source.file:
        first, *others = source.file
        if others or os.path.lexists(first) or first not in {**listed, **registry.datasets}:
            return [Request(source, ad_hoc=ad_hoc)]
        if first not in listed:
            unfiled = source.model_copy(update={"file": ()})
            return [Request(unfiled, registry.datasets[first], ad_hoc=ad_hoc)]
        if source.name not in (None, first):
            raise InputError(f"{first} has its name from the config. Leave out --name")
        source = source.model_copy(update={"file": (), "name": first})
    for option in source.mapping_options().keys() | ({"sha256"} if source.sha256 else set()):
        raise InputError(f"--{option.replace('_', '-')} applies to one dataset. Name its FILE")

    if config and listed and (source.name is None or source.name in listed):
        requests = [Request(one, config=config.path) for one in listed.values()]
    else:
        requests = [Request(Source(name=n, task=d.task), d) for n, d in registry.datasets.items()]
    requests = _chosen(requests, source, [*listed, *(r.name for r in requests)], registry)
    if len(requests) > 1:
        refuse_unknown_models(map(Spec.parse, source.model), registry)

    def narrowed(request: Request) -> Request:
        chosen = {"model": source.model or request.source.model}
        chosen["vary"] = (*request.source.vary, *source.vary)
        changed = request.source.model_copy(update=chosen)
        return replace(request, source=changed, ad_hoc=True, one_of_many=len(requests) > 1)

    return [narrowed(request) for request in requests] if ad_hoc else requests


def _chosen(
    requests: list[Request], source: Source, names: list[str], registry: Registry
) -> list[Request]:
    """Without a FILE, --name and --task select among the datasets."""
    if source.name and source.name not in names:
        raise InputError(f"there is no dataset '{source.name}'. {suggestion(source.name, names)}")
    if source.task:
        named_task(source.task, registry.tasks)
    chosen = [
        request
        for request in requests
        if source.name in (None, request.name) and source.task in (None, request.source.task)
    ]
    if not chosen:
        of_task = f" of the {source.task} task" if source.task else ""
        raise InputError(f"there is no dataset{of_task} to run. Name a FILE")
    return chosen


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        raise Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup a hang-up is ignored, and must stay so.
    previous = {n: signal.signal(n, stop) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
