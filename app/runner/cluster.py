"""Send jobs to Dask distributed. Each thread of a Dask worker watches a process of ours."""

import logging
import threading
import time
import uuid
from dataclasses import replace
from functools import partial
from typing import Any

from deciban.core.errors import InputError
from deciban.runner.jobs import Job
from deciban.runner.pools import JOBS_PER_WORKER, Answer, Pool, Reply, pack, unpack
from deciban.runner.process import Limits, Lost, Worker

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 5
RESULT_TIMEOUT_SECONDS = 30
FIRST_WORKER_TIMEOUT_SECONDS = 3600  # it may be waiting in a batch system's queue
REPLACEMENT_WORKER_TIMEOUT_SECONDS = 120

log = logging.getLogger("deciban")


class ClusterError(InputError):
    """The scheduler cannot be reached or has no workers, which is no fault of any fit."""


class DaskPool(Pool):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
        self._dask: Any = distributed
        try:
            # A client whose address is malformed takes 20 s to give up, and prints a traceback.
            self._dask.comm.get_address_host_port(address)
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise ClusterError(
                f"cannot reach the Dask scheduler: {error}. Check --scheduler"
            ) from None
        self._session = uuid.uuid4().hex
        self._futures: set[Any] = set()
        self._has_had_worker = False
        self._no_workers_since: float | None = None
        self._count_workers()

    @property
    def capacity(self) -> int:
        if time.monotonic() > self._counted + RECOUNT_SECONDS:
            self._count_workers()
        return JOBS_PER_WORKER * self.n_workers

    def submit(self, job: Job, limits: Limits, reply: Reply) -> None:
        payload = pack(replace(job, code=job.code_digest()))
        if not isinstance(payload, bytes):
            reply(lambda: payload)
            return
        try:
            future = self._client.submit(run_watched, payload, limits, self._session, pure=False)
        except Exception as error:
            raise _lost_contact(error) from None
        self._futures.add(future)
        future.add_done_callback(lambda done: reply(partial(self._answer, job, done)))

    def check_workers(self) -> None:
        if self._count_workers():
            return
        if self._has_had_worker:
            problem, timeout = "The last Dask worker has left", REPLACEMENT_WORKER_TIMEOUT_SECONDS
        else:
            problem, timeout = "The Dask scheduler has no workers yet", FIRST_WORKER_TIMEOUT_SECONDS
        if self._no_workers_since is None:
            self._no_workers_since = time.monotonic()
            log.warning("%s. The run stops in %g s unless a worker joins", problem, timeout)
        elif time.monotonic() > self._no_workers_since + timeout:
            raise ClusterError(
                f"the Dask cluster had no worker for {timeout:g} s. The finished results are "
                "stored. Start a worker, and run again"
            )

    def close(self) -> None:
        self._client.close(timeout=CONNECT_SECONDS)

    def _count_workers(self) -> int:
        """A cluster may grow during the run."""
        try:
            threads: int = sum(self._client.nthreads().values())
        except Exception as error:
            raise _lost_contact(error) from None
        self.n_workers, self._counted = max(threads, 1), time.monotonic()
        if threads:
            self._has_had_worker, self._no_workers_since = True, None
        return threads

    def _answer(self, job: Job, future: Any) -> Answer:
        self._futures.discard(future)
        self._has_had_worker = True
        while True:
            try:
                return unpack(job, future.result(timeout=RESULT_TIMEOUT_SECONDS))
            except self._dask.KilledWorker:
                return Lost("failed", "each Dask worker that tried it died")
            except Exception as error:
                if not isinstance(error, TimeoutError) or future.status == "error":
                    raise _lost_contact(error) from None
            # The worker that held the result has left, and the job waits for another.
            self.check_workers()


def _lost_contact(error: Exception) -> ClusterError:
    return ClusterError(f"the Dask cluster failed: {type(error).__name__}: {error}")


_thread = threading.local()


def run_watched(payload: bytes, limits: Limits, session: str) -> bytes | Lost:
    """Runs on a Dask worker. Each run gets new processes, which import the code as it is then."""
    from distributed import get_worker

    worker: Worker | None = getattr(_thread, "worker", None)
    if worker is None or not worker.alive or _thread.session != session:
        if worker:
            worker.close()
        worker = _thread.worker = Worker()
        _thread.session = session
    host = get_worker()
    threads, memory = host.state.nthreads, host.memory_manager.memory_limit
    gigabytes = limits.gigabytes or (memory / threads / 1e9 if memory else None)
    return worker.run(payload, Limits(limits.seconds, gigabytes, threads))
