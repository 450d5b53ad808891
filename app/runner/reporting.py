"""What a run prints: results on standard output, progress and errors on standard error."""

import os
import time
from collections import deque
from typing import Self

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from deciban.core.dataset import Dataset
from deciban.display import print_dataset
from deciban.runner.ledger import Ledger
from deciban.runner.run import Plan, Run, RunListener
from deciban.runner.stored import NOT_APPLICABLE, StoredLedger
from deciban.serialising import printable
from deciban.storage.losses import DataLoss
from deciban.tables import counted, format_data_loss, number
from deciban.terminal import plain

LOG_SECONDS = 30
PIPED_WIDTH = 100
LEFT_OUT = {
    "not_a_trial": "not trials",
    "no_response": "without a response",
    "excluded": "excluded by the filter",
    "filter_null": "empty in the filter",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """`deciban run | head` must still finish its work."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Reporter(RunListener):
    """A terminal gets a progress bar. Anything else gets plain, dated lines."""

    def __init__(self, plan: Plan, quiet: bool) -> None:
        self._plan, self._quiet = plan, quiet
        self._out, self._err = _Console(highlight=False), _Console(stderr=True, highlight=False)
        if not self._out.is_terminal:
            self._out.width = max(self._out.width, PIPED_WIDTH)
        self._began = self._logged = time.monotonic()
        self._order = deque(request.name for request in plan.requests)
        self._waiting: dict[str, StoredLedger | None] = {}
        self._done: dict[str, list[int]] = {}
        self._leaders: list[tuple[str, pl.DataFrame]] = []
        self._bar = None
        if self._err.is_terminal and not self._err.is_dumb_terminal and not quiet:
            from rich.progress import Progress

            self._bar = Progress(console=self._err, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("Starting", total=len(plan.requests))

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def note(self, text: str) -> None:
        text = printable(text)
        if self._bar:
            self._err.print(plain(text), soft_wrap=True)
        elif not self._quiet:
            self._logged = time.monotonic()
            self._err.print(plain(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}"), soft_wrap=True)

    def error(self, text: str) -> None:
        self._err.print(plain(f"Error: {printable(text)}", "red"), soft_wrap=True)

    def report_data_loss(self, name: str, loss: DataLoss) -> None:
        warning = printable(f"Warning: {name}: {format_data_loss(loss)}")
        self._err.print(plain(warning, "yellow"), soft_wrap=True)

    def started(self, ledger: Ledger, size: int) -> None:
        name = ledger.contest.dataset.name
        self._done[name] = [0, size]
        if size and not self._bar:
            units = counted(len(ledger.contest.trials.units), "unit")
            self.note(f"{name}: started, {counted(len(ledger.wanted), 'model')} on {units}")
        self.advanced(ledger, 0)

    def advanced(self, ledger: Ledger, size: int) -> None:
        self._done[ledger.contest.dataset.name][0] += size
        self.waiting()

    def waiting(self) -> None:
        shares = {name: done / size for name, (done, size) in self._done.items() if size}
        if self._bar:
            from rich.markup import escape

            n_over = len(self._plan.requests) - len(self._order) + len(self._waiting)
            label = escape(plain(next(iter(shares), "")).plain)
            self._bar.update(self._task, completed=n_over + sum(shares.values()), description=label)
        elif shares and time.monotonic() > self._logged + LOG_SECONDS:
            self.note(", ".join(f"{name}: {share:.0%}" for name, share in shares.items()))

    def skipped(self, name: str, problem: str | None) -> None:
        if problem and len(self._plan.requests) > 1:
            self.error(f"{name} was not run: {problem}")
        self._in_turn(name, None)

    def finished(self, ledger: Ledger) -> None:
        assert isinstance(ledger, StoredLedger)
        if not self._quiet:
            ledger.load_summary()
        name = ledger.contest.dataset.name
        if self._done.pop(name)[1] and not self._bar:
            self.note(f"{name}: {_counts(ledger.counts)}")
        for problem in ledger.problems:
            self.error(f"{name}: {problem}")
        self._in_turn(name, ledger)

    def name_broken_plugins(self) -> None:
        for plugin in self._plan.registry.plugins:
            if plugin.error:
                self.error(f"the plugin {plugin} is broken: {plugin.error}")

    def conclude(self, run: Run) -> None:
        self.__exit__()
        for ledger in filter(None, self._waiting.values()):
            self._print(ledger)
        if len(self._leaders) > 1:
            self._out.print(_overview(self._leaders), "")
        self.name_broken_plugins()
        if run.run_id is None:
            tried = run.refusals or run.status == "interrupted"
            self.error("nothing was run" if tried else "no dataset takes the chosen models")
            return
        seconds = f"{time.monotonic() - self._began:.1f} s"
        line = f"Run {run.run_id}: {_counts(run.counts)} in {seconds}"
        if run.status == "interrupted":
            self.error(f"{line}, then it was interrupted. Run it again to carry on")
        elif not self._quiet:
            self._out.print(plain(f"{line}. Results are in {run.location.label}"), soft_wrap=True)
        elif run.counts["failed"]:
            self.error(f"{line}. 'deciban show' gives the reasons")

    def _in_turn(self, name: str, ledger: StoredLedger | None) -> None:
        """Datasets are printed in the order in which they were asked for."""
        self._waiting[name] = ledger
        if self._order[0] not in self._waiting:
            return
        self.__exit__()
        while self._order and self._order[0] in self._waiting:
            if ready := self._waiting.pop(self._order.popleft()):
                self._print(ready)
        if self._order:
            self.__enter__()

    def _print(self, ledger: StoredLedger) -> None:
        if self._quiet:
            return
        dataset, rankings = ledger.contest.dataset, ledger.rankings
        self._leaders.append((dataset.name, rankings))
        with self._out.capture() as captured:
            print_dataset(
                self._out, dataset.name, rankings, ledger.scores, pl.DataFrame(), task=dataset.task
            )
        self._out.print(Text.from_ansi(captured.get().rstrip()), soft_wrap=True)
        for line in (*_provenance(dataset), *ledger.notes):
            self._out.print(plain(f"  {printable(line)}", "dim"), soft_wrap=True)
        self._out.print()


def _counts(counts: dict[str, int]) -> str:
    parts = [f"{counts[kind]:,} {kind}" for kind in ("fitted", "reused", "failed")]
    if counts[NOT_APPLICABLE]:
        parts.append(f"{counts[NOT_APPLICABLE]:,} not applicable")
    return ", ".join(parts)


def _provenance(dataset: Dataset) -> list[str]:
    lines = []
    if dataset.mapping:
        pairs = (r if r == source else f"{r} = {source}" for r, source in dataset.mapping.items())
        lines.append(f"Columns: {'; '.join(pairs)}")
    if left := [f"{n:,} {LEFT_OUT.get(kind, kind)}" for kind, n in dataset.rows if n]:
        lines.append(f"Rows set apart: {', '.join(left)}")
    return [*lines, *dataset.notes]


def _overview(leaders: list[tuple[str, pl.DataFrame]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in ("dataset", "best by BIC", "lead", "its fit"):
        table.add_column(header, justify="right" if header == "lead" else "left", overflow="fold")
    for name, rankings in leaders:
        best = rankings.filter(rank=1)
        lead = rankings.filter(pl.col("rank") > 1)["delta_bic"].sort().head(1).to_list()
        checks = set(best["adequate"])
        fit = "rejected" if False in checks else "adequate" if checks == {True} else ""
        cells = (
            name,
            ", ".join(best["model"].sort()) or "none",
            number(next(iter(lead), None)),
            fit,
        )
        table.add_row(*(plain(cell, "yellow" * (cell == "rejected")) for cell in cells))
    return table
