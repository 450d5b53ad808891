"""One run: every dataset that was asked for, into one database."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from deciban.core.errors import InputError
from deciban.core.settings import Settings
from deciban.registry.discovery import Registry
from deciban.registry.fingerprints import library_versions
from deciban.registry.plugin import explain
from deciban.runner.contest import Contest, NotMeant, Request, contest_of, refuse_unstorable_labels
from deciban.runner.ledger import Ledger
from deciban.runner.pools import Pool
from deciban.runner.process import Limits
from deciban.runner.reconciling import Policy, open_ledger
from deciban.runner.run_record import RunRecord, list_source_files
from deciban.runner.scheduling import Listener, Scheduler
from deciban.runner.stored import StoredLedger
from deciban.serialising import printable
from deciban.storage import runs
from deciban.storage.database import Db, database_exists, writing
from deciban.storage.location import Location
from deciban.storage.losses import DataLoss, find_data_loss
from deciban.storage.source_files import SourceFiles


class RunListener(Listener):
    def note(self, text: str) -> None:
        pass

    def report_data_loss(self, name: str, loss: DataLoss) -> None:
        """The dataset has fewer units or trials than were stored."""

    def skipped(self, name: str, problem: str | None) -> None:
        """A dataset that will not be fitted, with the reason if that is a fault."""


@dataclass(frozen=True)
class Plan:
    requests: Sequence[Request]
    registry: Registry
    settings: Settings
    db: Db = None
    policy: Policy = Policy()  # noqa: RUF009
    whole_config: Path | None = None
    """The config, if this is a run of all that it lists."""


class Run:
    """A database is created only once a dataset has been read and accepted."""

    def __init__(self, plan: Plan, listener: RunListener) -> None:
        self.plan, self._listener = plan, listener
        self.location = Location.of(plan.db)
        self.run_id: int | None = None
        """None until a dataset has been accepted, although the run may already be recorded."""
        self.status = "running"
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []
        self.refusals: list[str] = []
        """Why datasets could not be run."""
        self._record: RunRecord | None = None
        self._unrecorded_skips: list[tuple[Request, InputError | None]] = []
        self._unfinished: list[StoredLedger] = []

    def execute(self, pool: Pool, limits: Limits) -> None:
        with ExitStack() as self._resources:
            try:
                if database_exists(self.location):
                    self._start_record()
                scheduler = Scheduler(pool, limits, self._listener, len(self.plan.requests))
                scheduler.run(self._ledgers())
                self._retire_datasets()
            except BaseException:
                # With a full disk this fails too. Readers then see that the lock is free.
                with suppress(Exception):
                    self._end("interrupted")
                raise
            self._end("completed")
        if self.run_id is None and len(self.plan.requests) == 1 and self.refusals:
            raise InputError(self.refusals[0])

    def _start_record(self) -> RunRecord:
        plan = self.plan
        connection = self._resources.enter_context(writing(plan.db, self._listener.note))
        with connection.begin():
            settings = plan.settings.model_dump()
            run_id = runs.start_run(connection, "run", settings, library_versions())
            record = RunRecord(connection, self.location.path, run_id)
            record.mark_queued(plan.requests)
        self._record = record
        self._record_skips()
        return record

    def _ledgers(self) -> Iterator[Ledger]:
        for request in self.plan.requests:
            self._tally(finished_only=True)
            files = list_source_files(request, self.location.path)
            try:
                contest = self._contest(request)
            except NotMeant:
                self._skip(request, None)
                continue
            except InputError as error:
                self._skip(request, error)
                continue
            record = self._record or self._start_record()
            try:
                ledger = self._open_ledger(record, contest, files)
            except InputError as error:
                self._skip(request, error)
            else:
                yield ledger

    def _contest(self, request: Request) -> Contest:
        try:
            contest = contest_of(request, self.plan.registry, self.plan.settings)
        except (InputError, NotMeant):
            raise
        except (Exception, SystemExit) as error:  # A plugin's task, reader or dataset has a fault.
            raise InputError(f"cannot prepare {request.name}: {explain(error)}") from error
        refuse_unstorable_labels(contest)
        return contest

    def _open_ledger(self, record: RunRecord, contest: Contest, files: SourceFiles) -> StoredLedger:
        connection, name = record.connection, contest.dataset.name
        policy = replace(self.plan.policy, retire=self.plan.whole_config is not None)
        with connection.begin():
            old_version_id = record.get_version_id(name)
            ledger = open_ledger(connection, self.location.path, record.run_id, contest, policy)
            ledger.count_reused_fits()
            record.mark_started(contest.request, files)
            loss = find_data_loss(connection, old_version_id, record.get_version_id(name))
            if loss:  # Before the commit, after which no later run would report it.
                self._listener.report_data_loss(name, loss)
        self.run_id = record.run_id
        self._unfinished.append(ledger)
        return ledger

    def _skip(self, request: Request, error: InputError | None) -> None:
        """`error` is None if the chosen models are for other datasets."""
        if error:
            self.refusals.append(str(error))
            self.problems.append(f"{request.name}: {error}")
        self._listener.skipped(request.name, str(error) if error else None)
        self._unrecorded_skips.append((request, error))
        self._record_skips()

    def _record_skips(self) -> None:
        if self._record is None:
            return
        with self._record.connection.begin():
            for request, error in self._unrecorded_skips:
                if error:
                    self._record.mark_refused(request, error)
                else:
                    self._record.mark_skipped(request)
        self._unrecorded_skips.clear()

    def _retire_datasets(self) -> None:
        config = self.plan.whole_config
        if self._record is None or self.run_id is None or config is None:
            return
        listed = {request.name for request in self.plan.requests}
        with self._record.connection.begin():
            for name, loss in self._record.retire_unlisted(config, listed).items():
                self._listener.note(f"Retired {name}, which has left the config")
                if loss:
                    self._listener.report_data_loss(name, loss)

    def _tally(self, finished_only: bool = False) -> None:
        """Take what the run's record needs from ledgers, so that their data can be freed."""
        for ledger in [x for x in self._unfinished if x.finished or not finished_only]:
            self._unfinished.remove(ledger)
            self.counts.update(ledger.counts)
            self.problems += [f"{ledger.contest.dataset.name}: {text}" for text in ledger.problems]

    def _end(self, status: str) -> None:
        self._tally()
        self.problems += [f"plugin {p}: {p.error}" for p in self.plan.registry.plugins if p.error]
        troubled = status == "completed" and (self.problems or self.counts["failed"])
        final_status = "completed_with_errors" if troubled else status
        self.status = "interrupted"  # It stays so if the final status cannot be stored.
        if self._record is not None:
            connection, run_id = self._record.connection, self._record.run_id
            connection.rollback()
            with connection.begin():
                # An interrupt can come between a commit and the ledger's own count.
                for kind, count in runs.get_counts(connection, run_id).items():
                    self.counts[kind] = count
                runs.end_run(connection, run_id, final_status, list(map(printable, self.problems)))
        self.status = final_status
