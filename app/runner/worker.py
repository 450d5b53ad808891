"""A worker process: it reads jobs from its standard input, until that closes."""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import BinaryIO

from deciban.runner.process import LOADING_SECONDS, PID_BYTES
from deciban.startup import defer_numpy_tools, long_lived

GRACE_SECONDS = LOADING_SECONDS + 10


def main() -> None:
    try:
        _serve()
    except SystemExit as stop:  # A normal exit would wait for the listener's pipe.
        os._exit(stop.code if isinstance(stop.code, int) else 1)


def _serve() -> None:
    # A plugin that prints, or reads its input, must not touch the channel.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # A service manager signals the whole group. That is an interruption, not the plugin's crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    inbox: SimpleQueue[tuple[bytes, float]] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    with long_lived():
        defer_numpy_tools()
        from deciban.runner.jobs import answer

    def send_bytes(message: bytes) -> None:
        answers.write(message)
        answers.flush()

    with suppress(BrokenPipeError):
        send_bytes(os.getpid().to_bytes(PID_BYTES))
        while True:
            payload, seconds = inbox.get()
            _alarm(seconds + GRACE_SECONDS)
            pickle.dump(answer(payload, lambda: send_bytes(b".")), answers)
            _alarm(0)
            sys.stdout.flush()
            answers.flush()
    os._exit(0)


def _listen(requests: BinaryIO, inbox: "SimpleQueue[tuple[bytes, float]]") -> None:
    """End with the parent, even in the middle of a job."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _alarm(seconds: float) -> None:
    """The last resort, for an orphan whose plugin hangs in compiled code."""
    if sys.platform != "win32":
        signal.alarm(int(min(seconds, 2**31 - 1)))


if __name__ == "__main__":
    main()
