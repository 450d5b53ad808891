"""A worker process, seen from outside. It is watched, and replaced if it hangs or dies."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from deciban.runner.forking import Forked, can_fork

ONE_THREAD = dict.fromkeys(
    (
        *("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
        *("NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"),
    ),
    "1",
)
WATCH_SECONDS = 0.1
LOADING_SECONDS = 60
GB = 1e9
PID_BYTES = 8


@dataclass(frozen=True)
class Limits:
    seconds: float
    gigabytes: float | None = None
    """None: an equal part of three quarters of the machine's memory, and at least 2 GB."""
    n_workers: int = 1


@dataclass(frozen=True)
class Lost:
    """Why a job gave no answer."""

    status: str
    reason: str


def _spawned() -> "subprocess.Popen[bytes]":
    # Ctrl-C is for the parent to act on. Windows ignores `start_new_session`.
    creation_flags = 0
    if sys.platform == "win32":
        creation_flags = subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "deciban.runner.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
        creationflags=creation_flags,
    )


def _work_as_copy() -> None:
    import polars

    from deciban.runner.worker import main

    os.environ.update(ONE_THREAD)
    polars.Config.reload_env_vars()
    main()


class Worker:
    def __init__(self, fork: bool = False) -> None:
        """``fork`` is for a program that has loaded its libraries, and done nothing with them."""
        self._process = Forked(_work_as_copy) if fork and can_fork() else _spawned()
        self._ready, self._deadline = False, 0.0
        self._verdict: Lost | None = None
        self._interpreter_pid = self._process.pid
        """In a virtual environment on Windows, `_process` is a launcher that starts Python."""

    @property
    def alive(self) -> bool:
        return self._verdict is None and self._process.poll() is None

    def wait_until_ready(self) -> None:
        assert self._process.stdout
        if not self._ready:
            self._ready = True
            if reported_pid := self._process.stdout.read(PID_BYTES):
                self._interpreter_pid = int.from_bytes(reported_pid)

    def run(self, payload: bytes, limits: Limits) -> bytes | Lost:
        """The time limit starts once the worker has loaded the job, and so its plugins."""
        assert self._process.stdin and self._process.stdout
        self.wait_until_ready()
        self._deadline = time.monotonic() + LOADING_SECONDS + limits.seconds
        answered = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(limits, answered), daemon=True)
        watcher.start()
        try:
            pickle.dump((payload, limits.seconds), self._process.stdin)
            self._process.stdin.flush()
            self._process.stdout.read(1)
            self._deadline = time.monotonic() + limits.seconds
            answer: bytes = pickle.load(self._process.stdout)
            return answer
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            code = self._process.wait()
            self.close()
            return self._verdict or Lost("failed", _cause_of_death(code))
        finally:
            answered.set()
            watcher.join()

    def kill(self) -> None:
        if self._process.returncode is None:
            _kill_descendants(self._process.pid)
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()

    def _watch(self, limits: Limits, answered: threading.Event) -> None:
        while not answered.wait(min(WATCH_SECONDS, limits.seconds)):
            if time.monotonic() > self._deadline:
                reason = f"it took more than {limits.seconds:g} s. Raise --timeout to allow more"
                self._verdict = Lost("timed_out", reason)
            else:
                self._verdict = self._out_of_memory(limits)
            if self._verdict:
                self.kill()
                return

    def _out_of_memory(self, limits: Limits) -> Lost | None:
        import psutil

        share = 0.75 * psutil.virtual_memory().total / GB / limits.n_workers
        allowed = limits.gigabytes or max(share, 2)
        with suppress(psutil.Error):
            if psutil.Process(self._interpreter_pid).memory_info().rss > allowed * GB:
                reason = f"it used more than {allowed:.3g} GB of memory"
                return Lost("failed", f"{reason}. Raise --memory to allow more")
        return None


def _kill_descendants(pid: int) -> None:
    """A launcher's interpreter is among them, and so is any process that a plugin started."""
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.Error):
            for descendant in psutil.Process(pid).children(recursive=True):
                with suppress(psutil.Error):
                    descendant.kill()
    else:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"the worker process exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = ", as happens when the machine runs out of memory" * (name == "SIGKILL")
    return f"the worker process crashed ({name}){hint}"
