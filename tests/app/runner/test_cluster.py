# ruff: noqa: F811
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from tests.lab import Lab, eventually, lab  # noqa: F401

pytest.importorskip("distributed")


@contextmanager
def dask(folder, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def test_dask_gives_the_same_results_even_when_a_worker_is_killed(lab, tmp_path):
    local = Lab(tmp_path / "local")
    local.run("--bootstrap", 19)
    lab.hang_while("gate")
    listing = tmp_path / "scheduler.json"

    def kill_the_busy_worker():
        try:
            busy = psutil.Process(lab.hung_worker()).parent()
            assert busy.pid in [worker.pid for worker in workers]
            busy.kill()
        finally:
            (lab.folder / "gate").unlink()

    with ExitStack() as stack:
        stack.enter_context(dask(tmp_path, "scheduler", "--port", "0"))
        one = ("worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
        workers = [stack.enter_context(dask(tmp_path, *one)) for _ in range(2)]
        address = json.loads(eventually(lambda: listing.exists() and listing.read_text()))[
            "address"
        ]
        killing = stack.enter_context(ThreadPoolExecutor(1)).submit(kill_the_busy_worker)
        # The cluster has no copy of the plugin files on its path.
        assert lab.run("--bootstrap", 19, "--scheduler", address, workers=True) == (6, 0, 0)
        killing.result()
    assert lab.views() == local.views()


def test_run_after_last_dask_worker_leaves_stops_with_results_stored(
    lab, monkeypatch, caplog, tmp_path
):
    monkeypatch.setattr("deciban.runner.cluster.REPLACEMENT_WORKER_TIMEOUT_SECONDS", 0.5)
    lab.hang_while("gate")
    scheduler_file = tmp_path / "scheduler.json"

    def kill_worker():
        try:
            lab.hung_worker()
        finally:
            worker.kill()

    with ExitStack() as stack:
        stack.enter_context(dask(tmp_path, "scheduler", "--port", "0"))
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
        worker = stack.enter_context(dask(tmp_path, "worker", *options))
        text = eventually(lambda: scheduler_file.exists() and scheduler_file.read_text())
        stack.enter_context(ThreadPoolExecutor(1)).submit(kill_worker)
        result = lab("run", "--scheduler", json.loads(text)["address"], workers=True)
    assert "The last Dask worker has left. The run stops in 0.5 s" in caplog.text
    assert result.code == 1
    assert "had no worker for 0.5 s" in result.err
    assert lab.sql("SELECT status FROM runs") == [("interrupted",)]
    (lab.folder / "gate").unlink()
    assert lab.run() == (3, 3, 0)


def test_a_malformed_address_is_refused_before_dask_tries_it(lab, monkeypatch):
    monkeypatch.delattr("distributed.Client")
    result = lab("run", "--scheduler", "no-port", workers=True)
    assert result.code == 2
    assert "missing port" in result.err
