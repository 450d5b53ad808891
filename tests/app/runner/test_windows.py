"""Windows is simulated: its launcher, and its lack of sessions and of `os.killpg`."""

import os
import pickle
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from deciban.runner import process
from tests.lab import eventually

CREATE_NEW_PROCESS_GROUP = 0x200

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it simulates Windows")


class Statement:
    """A payload that runs `source` in the worker."""

    def __init__(self, source):
        self.source = source

    def __reduce__(self):
        return exec, (self.source,)


def is_running(child):
    try:
        return child.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_worker_behind_launcher_ignores_ctrl_c_and_is_killed_at_memory_limit(
    tmp_path, monkeypatch, capfd
):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    launches = []

    def start_process(command, start_new_session, creationflags, **options):
        launches.append((creationflags, subprocess.Popen(command, **options)))
        return launches[-1][1]

    windows_subprocess = SimpleNamespace(
        Popen=start_process, PIPE=subprocess.PIPE, CREATE_NEW_PROCESS_GROUP=CREATE_NEW_PROCESS_GROUP
    )
    windows_sys = SimpleNamespace(platform="win32", executable=str(launcher), path=sys.path)
    monkeypatch.setattr(process, "subprocess", windows_subprocess)
    monkeypatch.setattr(process, "sys", windows_sys)
    monkeypatch.delattr(os, "killpg")

    worker = process.Worker()
    try:
        worker.wait_until_ready()
        ((creation_flags, launched),) = launches
        (interpreter,) = psutil.Process(launched.pid).children()
        interpreter.send_signal(signal.SIGINT)
        payload = pickle.dumps(Statement("import time; data = b'x' * 400_000_000; time.sleep(60)"))
        lost = worker.run(payload, process.Limits(seconds=30, gigabytes=0.4))
        eventually(lambda: not is_running(interpreter), seconds=20)
    finally:
        worker.close()
    assert creation_flags == CREATE_NEW_PROCESS_GROUP
    assert "more than 0.4 GB" in lost.reason
    assert "Traceback" not in capfd.readouterr().err
