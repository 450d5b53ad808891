"""Windows is simulated: Typer and deciban see ``os.name == "nt"``, and there is no shell."""

# ruff: noqa: F811
import os
import tomllib
from types import SimpleNamespace

import pytest

from tests.lab import HEADS, lab  # noqa: F401


@pytest.fixture(autouse=True)
def simulate_windows(monkeypatch):
    windows_os = SimpleNamespace(**{**vars(os), "name": "nt"})
    monkeypatch.setattr("typer.core.os", windows_os)
    monkeypatch.setattr("deciban.cli.main.os", windows_os)


def test_init_with_pattern_keeps_it_so_later_files_are_run(lab):
    for subject in ("ann", "bob"):
        lab.toss({subject: HEADS[subject]}, f"data/{subject}.csv")
    result = lab("init", "data/*.csv", "--task", "coin", "--plugin", "coins.py", "--force")
    assert result.code == 0, result.err
    config = tomllib.loads((lab.folder / "deciban.toml").read_text())
    assert config["datasets"]["data"]["file"] in ("data/*.csv", ["data/*.csv"])
    lab.toss({"cy": HEADS["cy"]}, "data/cy.csv")
    assert lab.run() == (3, 0, 0)


def test_run_and_joint_with_unexpanded_pattern_read_every_file(lab):
    lab.toss({"ann": (30, 70)}, "data/a.csv")
    lab.toss({"ann": (35, 60)}, "data/b.csv")
    options = ["data/*.csv", "--task", "coin", "--model", "biased"]
    lab.run(*options, "--subjects", "same")
    assert lab.sql("SELECT n_obs FROM fits") == [(400,)]
    result = lab("joint", *options, "--share", "heads", "--bootstrap", "0")
    assert result.code == 0, result.err


def test_path_with_tilde_is_expanded(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    assert "tosses" in lab("datasets", "--config", "~/deciban.toml").out
