import polars as pl
import pytest
from fastapi.testclient import TestClient
from matplotlib.figure import Figure

import deciban
from deciban.registry.discovery import discover
from deciban.runner.reporting import Reporter
from deciban.server.application import create_app
from deciban.storage.database import open_database
from tests.lab import HEADS, Lab

FIT = {"dataset": "tosses", "unit": "ann", "model": "biased"}
PAGES = ["/", "/dataset", "/units", "/unit", "/fit"]


def make_client(project):
    return TestClient(create_app(open_database(project.db), discover()), "http://127.0.0.1")


def interrupt_run(project):
    """Add a subject, and interrupt the run after its first job."""

    def interrupt(reporter, ledger, size):
        if size:
            raise KeyboardInterrupt

    project.toss(HEADS | {"di": (10, 20)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reporter, "advanced", interrupt)
        assert project("run").code == 130


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    project = Lab(tmp_path_factory.mktemp("interrupted"))
    project.run()
    interrupt_run(project)
    return project


@pytest.mark.parametrize(
    ("command", "read_file"),
    [
        (["export"], None),
        (["export", "a.csv"], None),
        (["export", "a.md"], lambda path: path.read_text(encoding="utf-8")),
        (["export", "a.tex"], lambda path: path.read_text(encoding="utf-8")),
        (["export", "a.parquet"], lambda path: pl.read_parquet_metadata(path)["deciban.warnings"]),
        (["export", "a.xlsx"], lambda path: pl.read_excel(path, sheet_name="warnings").item()),
        (["report", "a.html", "--no-figures"], lambda path: path.read_text(encoding="utf-8")),
        (["plot", "tosses"], None),
    ],
)
def test_output_after_interrupted_run_says_partial(interrupted, command, read_file):
    result = interrupted(*command)
    assert result.code == 0, result.err
    assert "Warning: tosses: " in result.err
    assert "partial" in result.err
    assert "partial" not in result.out
    if read_file:
        assert "partial" in read_file(interrupted.folder / command[1])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_plot_function_after_interrupted_run_warns(interrupted):
    results = deciban.open(interrupted.db, "tosses")
    with pytest.warns(UserWarning, match="partial"):
        deciban.plot(results, "estimates", dataset="tosses", ax=Figure().add_subplot())


def test_server_with_cached_pages_warns_only_while_results_are_partial_or_old(tmp_path):
    project = Lab(tmp_path)
    project.run()
    client = make_client(project)

    def find_warnings():
        texts = [client.get(path, params=FIT).text for path in PAGES]
        texts += [str(client.get("/api/fits", params=p).json()["warnings"]) for p in ({}, FIT)]
        return {"partial" in text for text in texts}

    assert find_warnings() == {False}
    interrupt_run(project)
    assert find_warnings() == {True}
    project.run()
    assert find_warnings() == {False}
    project.toss(HEADS)  # No run follows, so the cached page's run is still the latest.
    assert "older than the data" in client.get("/dataset", params=FIT).text
