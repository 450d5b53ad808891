"""Where jobs run: in this process, or in worker processes on this machine."""

import os
import pickle
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Self, TypeAlias

from deciban.runner.process import Limits, Lost, Worker

if TYPE_CHECKING:
    from deciban.runner.jobs import Job, Outcome

Answer: TypeAlias = "list[Outcome] | Lost"
Reply: TypeAlias = Callable[[Callable[[], Answer]], None]
"""Takes a function that gives the answer, or raises, once the main thread calls it."""

PATIENCE_SECONDS = 0.15
JOBS_PER_WORKER = 4


def all_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Pool:
    """The base class runs each job at once, in this process."""

    n_workers = 1

    @property
    def capacity(self) -> int:
        """How many jobs to have submitted at a time."""
        return 1

    def submit(self, job: "Job", limits: Limits, reply: Reply) -> None:
        reply(job.run)

    def check_workers(self) -> None:
        """Called while jobs are waiting. Raises if no worker will run them."""

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def pack(job: "Job") -> "bytes | list[Outcome]":
    """The job as bytes, or else the outcome of one that cannot be sent."""
    from deciban.registry.transport import dumps

    try:
        return dumps(job)
    except Exception as error:  # Pickling runs the plugin's own code.
        return [job.failure(Lost("failed", f"the model cannot be sent to a worker: {error}"))]


def unpack(job: "Job", answer: bytes | Lost) -> Answer:
    if isinstance(answer, Lost):
        return answer
    outcomes: Answer = pickle.loads(answer)
    return [job.failure(outcomes)] if isinstance(outcomes, Lost) else outcomes


class ProcessPool(Pool):
    """The first worker starts at once. The others start only if jobs are kept waiting."""

    def __init__(self, n_workers: int, fork: bool = False) -> None:
        self.n_workers = n_workers
        self._waiting: SimpleQueue[tuple[Job, bytes, Limits, Reply] | None] = SimpleQueue()
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._workers: set[Worker] = set()
        self._threads: list[threading.Thread] = []
        self._n_busy = 0
        self._recruit(fork)
        threading.Thread(target=self._grow, daemon=True).start()

    def adapted(self, jobs: int | None, scheduler: str | None) -> Pool:
        """The pool that these options ask for, with the workers of this one if they will serve."""
        if scheduler:
            self.close()
            return open_pool(jobs, scheduler)
        self.n_workers = jobs or all_cores()
        return self

    @property
    def capacity(self) -> int:
        return JOBS_PER_WORKER * self.n_workers

    def submit(self, job: "Job", limits: Limits, reply: Reply) -> None:
        payload = pack(job)
        if isinstance(payload, bytes):
            self._waiting.put((job, payload, limits, reply))
        else:
            reply(lambda: payload)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for worker in self._workers:
                worker.kill()
                self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _grow(self) -> None:
        earlier = 0
        while not self._closed.wait(PATIENCE_SECONDS):
            backlog = self._waiting.qsize() - (len(self._threads) - self._n_busy)
            for _ in range(min(backlog, earlier, self.n_workers - len(self._threads))):
                self._recruit()
            earlier = backlog

    def _recruit(self, fork: bool = False) -> None:
        with self._lock:
            if not self._closed.is_set():
                self._workers.add(worker := Worker(fork))
                self._threads.append(
                    threading.Thread(target=self._serve, args=[worker], daemon=True)
                )
                self._threads[-1].start()

    def _serve(self, worker: Worker) -> None:
        worker.wait_until_ready()
        while (request := self._waiting.get()) and not self._closed.is_set():
            job, payload, limits, reply = request
            try:
                worker = self._replaced(worker) if not worker.alive else worker
            except OSError as error:
                answer: bytes | Lost = Lost("failed", f"cannot start a worker: {error}")
            else:
                answer = self._run(worker, payload, limits)
            reply(partial(unpack, job, answer))
        worker.close()

    def _run(self, worker: Worker, payload: bytes, limits: Limits) -> bytes | Lost:
        with self._lock:
            self._n_busy += 1
        answer = worker.run(payload, limits)
        with self._lock:
            self._n_busy -= 1
        return answer

    def _replaced(self, dead: Worker) -> Worker:
        dead.close()
        with self._lock:
            if self._closed.is_set():
                return dead
            self._workers.add(worker := Worker())
            self._workers.remove(dead)
            return worker


def open_pool(jobs: int | None, scheduler: str | None) -> Pool:
    if scheduler:
        from deciban.runner.cluster import DaskPool

        return DaskPool(scheduler)
    return ProcessPool(jobs or all_cores())
