"""From the planning commands' flags to their studies, printed and stored."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import typer
from rich.console import Console

from deciban.cli.places import config_path, database_of, warn_of_broken
from deciban.core.errors import InputError
from deciban.core.settings import Settings
from deciban.core.stats.experiments import Advance
from deciban.files import OutputFile, get_file_format
from deciban.loading.config import read_config
from deciban.loading.files import find_files
from deciban.loading.source import Options, Source
from deciban.planning import joining, work, writing
from deciban.planning.design import Design
from deciban.planning.display import print_study
from deciban.planning.options import Recovering, Simulating, Sizing
from deciban.planning.progress import progress_bar
from deciban.planning.studies import Study, check_database
from deciban.registry.discovery import discover
from deciban.runner.command import requests_of
from deciban.runner.contest import Request
from deciban.runner.options import settings_of
from deciban.runner.reporting import PIPED_WIDTH
from deciban.serialising import printable

Chosen = TypeVar("Chosen", bound=Options)


class Command:
    def __init__(self, flags: Mapping[str, Any]) -> None:
        self.flags, path = flags, config_path(flags["config"])
        self.config = read_config(path) if path else None
        self.db = database_of(flags["db"], flags["config"])
        plugins = [*(self.config.plugins if self.config else ()), *(flags["plugin"] or ())]
        self.registry = discover(plugins, self.config.disable if self.config else ())
        self.broken = warn_of_broken(self.registry)
        stored = self.config.settings if self.config else {}
        given = {name: flags.get(name) for name in Settings.model_fields}
        settings = {name: stored.get(name) for name in ("seed", "effort")}
        settings |= {name: value for name, value in given.items() if value is not None}
        self.settings = settings_of(settings, self.registry)

    def simulate(self) -> int:
        out, options = self.flags["out"], self._options(Simulating)
        writing.check_target(out, self.flags["overwrite"])
        design = self._design()
        simulation = work.simulate(design, self._parameters(), options)
        check_database(self.db, _notify)
        writing.write(simulation, out)
        simulation.settings["file"] = str(out)
        simulation.save(self.db, _notify)
        for note in simulation.notes:
            _notify(note)
        task, plugins = design.contest.trials.task, self.flags["plugin"] or []
        rows, model = simulation.polars("data").height, simulation.settings["model"]
        typer.echo(printable(f"Wrote {rows:,} rows, simulated from {model}. To fit them:"))
        typer.echo(printable(f"  {writing.run_command(simulation, out, task, plugins)}"))
        return int(self.broken)

    def recover(self) -> int:
        options, design = self._options(Recovering), self._design()
        return self._conduct(lambda step: work.recover(design, self._parameters(), options, step))

    def power(self) -> int:
        options, design = self._options(Sizing), self._design()
        return self._conduct(
            lambda step: work.size_study(design, self._parameters(), options, step)
        )

    def joint(self) -> int:
        flags, files = self.flags, self.flags["datasets"]
        if len(files) == 1:  # A pattern that the shell did not expand, as on Windows.
            files = [str(found.path) for found in find_files(files)] or files
        each = [
            joining.one_each(flags[name] or [], len(files), f"--{name}")
            for name in ("task", "model", "where")
        ]
        requests = [
            self._request(file=file, task=task, model=model, where=where, name=None)
            for file, task, model, where in zip(files, *each, strict=True)
        ]
        given = requests, self.registry, flags["share"] or [], self.settings, flags["name"]
        return self._conduct(lambda step: joining.fit_jointly(*given, step))

    def _options(self, kind: type[Chosen]) -> Chosen:
        return kind(**{name: self.flags[name] for name in kind.model_fields})

    def _request(self, **changes: Any) -> Request:
        source = Source(**{name: self.flags.get(name) for name in Source.model_fields} | changes)
        if not source.file:
            raise InputError("name the design: a file, a dataset of the config or a registered one")
        return requests_of(source, self.config, self.registry)[0]

    def _design(self) -> Design:
        return Design.of(self._request(), self.registry, self.settings)

    def _parameters(self) -> dict[str, str]:
        parameters: dict[str, str] = {}
        for text in self.flags["param"] or ():
            key, _, value = text.rpartition("=")
            if not key or key in parameters:
                raise InputError(f"--param takes NAME=VALUE, once for each name, not '{text}'")
            parameters[key] = value
        return parameters

    def _make_figure_outputs(self) -> dict[str | None, OutputFile]:
        """Return the files of --figure and --matrix, keyed by figure name (None: the default)."""
        flag_names: dict[str | None, str] = {None: "figure"}
        if "matrix" in self.flags:
            flag_names = {"recovery": "figure", "confusion": "matrix"}
        paths = {name: path for name, flag in flag_names.items() if (path := self.flags.get(flag))}
        if len({path.resolve() for path in paths.values()}) < len(paths):
            raise InputError("--figure and --matrix name the same file. Give each its own")
        for path in paths.values():
            get_file_format(path, ("svg", "pdf", "png"))
        return {name: OutputFile(path, self.flags["overwrite"]) for name, path in paths.items()}

    def _conduct(self, run: Callable[[Advance], Study]) -> int:
        figure_outputs = self._make_figure_outputs()
        check_database(self.db, _notify)
        with progress_bar(not self.flags["quiet"]) as advance:
            study = run(advance)
        if not self.flags["quiet"]:
            console = Console(highlight=False)
            if not console.is_terminal:
                console.width = max(console.width, PIPED_WIDTH)
            print_study(console, study)
        study.save(self.db, _notify)
        for name, output in figure_outputs.items():
            from deciban.planning.figures import save_figure

            save_figure(study, name, output)
        return int(self.broken)


def _notify(text: str) -> None:
    typer.echo(printable(text), err=True)
