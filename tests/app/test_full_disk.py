# ruff: noqa: F811
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from deciban.files import OutputFile
from tests.lab import lab  # noqa: F401
from tests.odd_lab import odd  # noqa: F401

resource = pytest.importorskip("resource")
needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@contextmanager
def limit_file_size(byte_count):
    """Python ignores SIGXFSZ, so a longer write raises OSError, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("name", "command", "byte_count"),
    [
        *((f"a.{suffix}", ["export"], 100) for suffix in ("csv", "parquet", "xlsx", "md", "tex")),
        ("a.xlsx", ["export"], 9000),
        ("a.html", ["report", "--no-figures"], 100),
        ("a.svg", ["plot", "tosses", "--figure", "estimates"], 100),
    ],
)
def test_output_on_full_disk_keeps_earlier_file_and_leaves_no_other(
    odd, tmp_path, monkeypatch, name, command, byte_count
):
    write_atomically = OutputFile.write_atomically

    @contextmanager
    def write_with_limit(output):  # The limit must not reach the database.
        with limit_file_size(byte_count), write_atomically(output) as path:
            yield path

    monkeypatch.setattr(OutputFile, "write_atomically", write_with_limit)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / name).write_text("earlier")
    result = odd(*command, tmp_path / name, "--overwrite")
    assert (result.code, result.err) == (
        2,
        f"Error: cannot write {tmp_path / name}: File too large\n",
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_export_to_directory_with_one_failing_file_replaces_none(odd, tmp_path, monkeypatch):
    def write_file(path, file_format, frames, warnings):
        path.write_text("new")
        if "runs" in frames:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("deciban.export.command.write_file", write_file)
    (tmp_path / "rankings.csv").write_text("earlier")
    assert "runs.csv: No space left" in odd("export", tmp_path, "--overwrite").err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@needs_dev_full
def test_query_with_full_stdout_prints_one_error(odd):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "deciban", "query", "SELECT * FROM fits"]
        result = subprocess.run(command, cwd=odd.folder, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert result.stderr == b"Error: cannot write to standard output: No space left on device\n"


@needs_dev_full
def test_run_with_full_log_still_stores_its_results(lab):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "deciban", "run", "--jobs", "1"]
        assert subprocess.run(command, cwd=lab.folder, stdout=full, stderr=full).returncode == 1
    assert lab.sql("SELECT status, n_fitted FROM runs") == [("completed", 6)]
