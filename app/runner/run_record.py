"""A run's row in `runs`, and the state that it leaves for each requested dataset."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path

from sqlalchemy import Connection

from deciban.core.errors import InputError
from deciban.loading.files import is_url
from deciban.runner.contest import ModelSelectionError, Request
from deciban.runner.origins import Origin, spellings
from deciban.serialising import printable
from deciban.storage import dataset_states, spans
from deciban.storage.catalogue import current_datasets, find_dataset
from deciban.storage.losses import DataLoss, find_data_loss
from deciban.storage.runs import as_json
from deciban.storage.source_files import SourceFiles


def list_source_files(request: Request, database: Path | None) -> SourceFiles:
    """A URL's content is fixed by its checksum, so only local files are listed."""
    source = request.source
    files = [*source.file, *([source.lookup.file] if source.lookup else [])]
    return SourceFiles([file for file in files if not is_url(file)], database)


class RunRecord:
    """Call each method within a transaction."""

    def __init__(self, connection: Connection, database: Path | None, run_id: int) -> None:
        self.connection, self.run_id = connection, run_id
        self._database = database
        self._earlier_queued_runs = dataset_states.get_queued_runs(connection)

    def mark_queued(self, requests: Iterable[Request]) -> None:
        """If the run is killed, this is the only trace of the datasets that it did not reach."""
        for request in requests:
            values: dict[str, object] = {"queued_run": self.run_id}
            if request.config:
                values["config"] = as_json(spellings([request.config], self._database))
            dataset_states.update_state(self.connection, request.name, **values)

    def mark_skipped(self, request: Request) -> None:
        """Restore the state that the dataset had before this run."""
        queued_run = self._earlier_queued_runs.get(request.name)
        dataset_states.update_state(self.connection, request.name, queued_run=queued_run)

    def mark_refused(self, request: Request, error: InputError) -> None:
        """A mistyped `--model`, or other data with the same name, leaves the results current."""
        stored = find_dataset(self.connection, request.name)
        is_unrelated = request.ad_hoc and isinstance(error, ModelSelectionError)
        if stored is not None and stored.version_id is not None and not is_unrelated:
            origin = Origin.of(request, self._database)
            is_other_task = not request.config and request.source.task not in (None, stored.task)
            is_unrelated = is_other_task or bool(origin.conflict(Origin.parse(stored.origin)))
        if is_unrelated:
            self.mark_skipped(request)
            return
        values = {"queued_run": None, "refused_run": self.run_id, "refusal": printable(error)}
        dataset_states.update_state(self.connection, request.name, **values)

    def mark_started(self, request: Request, files: SourceFiles) -> None:
        dataset_states.update_state(
            self.connection,
            request.name,
            queued_run=None,
            refused_run=None,
            refusal=None,
            unfinished_run=self.run_id,
            files=files.to_json(),
        )

    def get_version_id(self, name: str) -> int | None:
        stored = find_dataset(self.connection, name)
        return None if stored is None else stored.version_id

    def retire_unlisted(self, config: Path, listed: Collection[str]) -> dict[str, DataLoss | None]:
        """Retire the datasets that have left `config`, and return what each has lost."""
        config_paths, losses = set(spellings([config], self._database)), {}
        for row in current_datasets(self.connection):
            if row.name not in listed and config_paths & set(Origin.parse(row.origin).config):
                losses[row.name] = find_data_loss(self.connection, row.version_id, None)
                spans.retire_dataset(self.connection, self.run_id, row.dataset_id)
                dataset_states.delete_state(self.connection, row.name)
        for name, paths in dataset_states.get_configs(self.connection).items():
            has_left = name not in listed and config_paths & set(json.loads(paths))
            if has_left and self.get_version_id(name) is None:
                dataset_states.delete_state(self.connection, name)
        return losses
