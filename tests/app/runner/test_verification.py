# ruff: noqa: F811
"""A stored fit is reused only while its model behaves as it did."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.lab import COINS, CONFIG, HEADS, Lab, any_lab, lab  # noqa: F401

PLUGIN = """
import functools, os, time
from pathlib import Path
import numpy as np
from deciban import *

def read_value():
    return float((Path(__file__).parent / "value.txt").read_text())

{top}

class Lapsing(BinaryModel):
    name, task = "lapsing", "coin"
    parameters = {{"heads": Probability()}}
    {members}

    def probability(self, p, x):
        {statement}
        lapse = {lapse}
        return lapse / 2 + (1 - lapse) * p.heads + 0 * x.hand

@hookimpl
def deciban_models():
    return [Lapsing()]
"""
REFITTED, REUSED = (3, 3, 0), (0, 6, 0)


def write_plugin(lab, lapse="0", top="", members="", statement="pass"):
    source = PLUGIN.format(lapse=lapse, top=top, members=members, statement=statement)
    lab.write("handed.py", source)
    lab.write("value.txt", "0.1")


def get_heads_estimate(lab):
    query = "SELECT value FROM estimates WHERE model = 'lapsing' AND parameter = 'heads'"
    return lab.sql(f"{query} AND unit = 'cy'")[0][0]


def compute_expected_heads(lapse):
    return pytest.approx((sum(HEADS["cy"]) / 200 - lapse / 2) / (1 - lapse), abs=1e-4)


def get_diff_causes(lab):
    (dataset,) = json.loads(lab("diff", "--format", "json").out)["datasets"]
    return {refits["model"]: refits["causes"] for refits in dataset["models"]}


LAPSE_SOURCES = {
    "module constant": {"top": "LAPSE = read_value()", "lapse": "LAPSE"},
    "method": {"lapse": "read_value()"},
    "cache": {"top": "get_lapse = functools.cache(read_value)", "lapse": "get_lapse()"},
    "environment": {"lapse": "float(os.environ['LAB_LAPSE'])"},
    "lazy helper": {"statement": "import helper", "lapse": "helper.LAPSE"},
    "slots": {
        "members": "__slots__ = ['lapse']\n    def __init__(self): self.lapse = read_value()",
        "lapse": "self.lapse",
    },
}


@pytest.mark.parametrize("source", LAPSE_SOURCES)
def test_run_with_changed_external_input_refits_the_model(lab, monkeypatch, source):
    write_plugin(lab, **LAPSE_SOURCES[source])
    lab.write("helper.py", "LAPSE = float(open('value.txt').read())")
    monkeypatch.setenv("LAB_LAPSE", "0.1")
    lab.run()
    assert lab.run() == REUSED
    lab.write("value.txt", "0.2")
    monkeypatch.setenv("LAB_LAPSE", "0.2")
    assert lab.run() == REFITTED
    assert get_heads_estimate(lab) == compute_expected_heads(0.2)
    assert get_diff_causes(lab) == {"lapsing": ["model"]}


def test_run_after_change_of_behaviour_matches_a_fresh_run(any_lab, tmp_path):
    fresh = Lab(tmp_path / "fresh")
    for project in (any_lab, fresh):
        write_plugin(project, "read_value()")
    any_lab.run()
    for project in (any_lab, fresh):
        project.write("value.txt", "0.9")
        project.run()
    assert any_lab.views() == fresh.views()
    assert any_lab.run() == REUSED
    any_lab.write("value.txt", "0.1")
    assert any_lab.run() == REFITTED
    assert get_heads_estimate(any_lab) == compute_expected_heads(0.1)


METHODS_THAT_KEEP_THE_LOGLIK = {
    "derived quantities": "def quantities(self, p, x): return {'gain': p.heads * read_value()}",
    "limits": "def limits(self, x): return {'heads': (read_value(), 1)}",
    "starting values": "def guess(self, x): return {'heads': read_value()}",
    "applies to": "def declines(self, x): return {'no': (x.counts == 55) & (read_value() > 0.15)}",
    "units that it": "def declines(self, x): return {'no': (x.count > 0) & (read_value() < 0.15)}",
    "nesting maps": "nests = {'biased': lambda p, x: {'heads': p.heads * 10 * read_value()}}",
}


@pytest.mark.parametrize("reason", METHODS_THAT_KEEP_THE_LOGLIK)
def test_run_with_equal_loglik_and_changed_method_refits_the_model(lab, reason):
    write_plugin(lab, members=METHODS_THAT_KEEP_THE_LOGLIK[reason])
    lab.run()
    assert "Retired" not in lab("run").out
    lab.write("value.txt", "0.2")
    assert reason in lab("run").out
    assert lab.sql("SELECT model, COUNT(*) FROM fits WHERE run_id = 3 GROUP BY 1") == [
        ("lapsing", 3)
    ]


def test_run_with_change_that_vanishes_at_the_optimum_refits_the_model(lab):
    lab.toss({"ann": (0, 0)})
    write_plugin(lab, statement="return p.heads * read_value() + 0 * x.hand")
    lab.run()
    assert lab.sql("SELECT loglik FROM fits WHERE model = 'lapsing'") == [(0,)]
    lab.write("value.txt", "0.2")
    assert lab.run() == (1, 1, 0)


def test_run_with_change_in_one_unit_of_many_refits_the_model(lab, monkeypatch):
    monkeypatch.setattr("deciban.runner.verification.ROWS_PER_JOB", 400)
    lab.toss({f"s{index}": (10, 20 + (index == 277)) for index in range(300)})
    write_plugin(lab, "np.where((x.counts == 21).any(axis=0), read_value(), 0)")
    lab.run()
    assert lab.run() == (0, 600, 0)
    lab.write("value.txt", "0.1001")
    assert lab.run() == (300, 300, 0)


def test_run_with_revived_fit_from_earlier_behaviour_refits_it(lab):
    write_plugin(lab, "read_value()")
    lab.toss({"cy": HEADS["cy"]})
    lab.run()
    lab.toss({"cy": (1, 2)})
    lab.write("value.txt", "0.2")
    lab.run()
    lab.toss({"cy": HEADS["cy"]})
    assert lab.run() == (1, 1, 0)
    assert get_heads_estimate(lab) == compute_expected_heads(0.2)


def test_run_with_other_models_chosen_retires_the_changed_model(lab):
    write_plugin(lab, "read_value()")
    lab.run()
    lab.write("value.txt", "0.2")
    assert "lapsing has no fit for 3 of the units" in lab("run", "--model", "biased").out
    assert lab.sql("SELECT DISTINCT model FROM fits") == [("biased",)]
    assert lab.run() == REFITTED
    assert get_heads_estimate(lab) == compute_expected_heads(0.2)


def test_run_with_altered_stored_loglik_refits_the_model(lab):
    lab.run()
    with closing(sqlite3.connect(lab.db)) as connection, connection:
        connection.execute("UPDATE fit_records SET loglik = loglik + 0.01 WHERE fit_id = 1")
    assert lab.run() == REFITTED


def test_run_with_task_that_reads_a_changed_file_uses_the_new_trials(lab):
    prepare = (
        "    def prepare(self, table):\n"
        "        return table.filter(table['subject'] != open('excluded.txt').read())\n\n"
    )
    lab.write("coins.py", COINS.replace("\nclass Biased", f"\n{prepare}class Biased"))
    lab.write("excluded.txt", "nobody")
    lab.run()
    lab.write("excluded.txt", "bob")
    assert lab.run() == (0, 4, 0)
    assert lab.sql("SELECT DISTINCT unit FROM fits ORDER BY 1") == [("ann",), ("cy",)]


DENSITY_AND_SIMULATOR = """
class Timing(DensityTask):
    name, observed = "timing", ["count_of_heads"]
    roles = {"count_of_heads": Role("number", "the observation", required=True)}

class Exponential(DensityModel):
    name, task = "exponential", "timing"
    parameters = {"mean": Positive(1, 100)}

    def log_density(self, p, x):
        return -x.count_of_heads / p.mean - np.log(p.mean)

    def sample(self, p, x, rng):
        return {"count_of_heads": rng.exponential(p.mean * 10 * read_value())}

class Tossing(SimulatorModel):
    name, task, simulations = "tossing", "coin", 2000
    parameters = {"heads": Probability()}

    def sample(self, p, x, rng):
        return {"response": rng.random(x.count.shape) < p.heads * (1 - read_value())}

@hookimpl
def deciban_tasks():
    return [Timing()]
"""


@pytest.mark.parametrize(
    "arguments",
    [["tosses.csv", "--task=coin", "--model=tossing"], ["times.csv", "--task=timing"]],
)
def test_run_with_changed_sampler_refits_the_model(lab, arguments):
    source = PLUGIN.format(lapse=0, top=DENSITY_AND_SIMULATOR, members="", statement="pass")
    lab.write("handed.py", source.replace("[Lapsing()]", "[Exponential(), Tossing()]"))
    lab.write("value.txt", "0.1")
    lab.toss({"ann": HEADS["ann"]})
    lab.write("times.csv", "count_of_heads\n3\n8\n12\n30\n5\n")
    assert lab.run(*arguments) == (1, 0, 0)
    assert lab.run(*arguments) == (0, 1, 0)
    lab.write("value.txt", "0.2")
    assert lab.run(*arguments) == (1, 0, 0)


def test_run_with_unbounded_optimum_in_moved_directory_refits_nothing(lab, tmp_path):
    lab.toss({**HEADS, "ann": (0, 100)})
    write_plugin(
        lab,
        top="import logging\nHERE, LOG = Path(__file__).parent, logging.getLogger(__name__)",
        members="parameters = {'slope': Real(-5, 5)}",
        statement="LOG.debug(HERE); return 1 / (1 + np.exp(-p.slope * (x.hand - 0.5)))",
    )
    lab.run()
    assert lab.sql("SELECT unit FROM fits WHERE status = 'unbounded'") == [("ann",)]
    moved = Lab(tmp_path / "moved")
    shutil.copytree(lab.folder, moved.folder, dirs_exist_ok=True)
    assert moved.run() == REUSED


@pytest.mark.parametrize(
    ("fault", "timeout", "reason"),
    [("time.sleep(600)", 2, "more than 2 s"), ("os._exit(3)", 600, "code 3")],
)
def test_run_with_worker_lost_during_verification_keeps_and_flags_the_fits(
    lab, fault, timeout, reason
):
    lab.toss({"ann": HEADS["ann"]})
    write_plugin(lab, statement=f"if read_value() > 0.15: {fault}")
    lab.run()
    expected = lab.views()
    lab.write("value.txt", "0.2")
    result = lab("run", "--jobs=1", "--timeout", timeout, workers=True)
    assert result.code == 1
    assert "verifying lapsing failed" in result.err
    assert reason in result.err
    assert lab.views() == expected


def test_run_with_model_that_raises_during_verification_flags_the_fits_until_it_recovers(lab):
    write_plugin(lab, "read_value()")
    lab.run()
    expected = lab.views()
    (lab.folder / "value.txt").unlink()
    assert "verifying lapsing failed: FileNotFoundError" in lab("run").err
    assert lab.views() == expected
    assert lab("diff", "--alert", "conclusions").code == 1
    assert "could not check" in lab("show").err
    lab.write("value.txt", "0.1")
    assert lab.run() == REUSED
    assert not lab("show").err


def test_run_with_absent_plugin_flags_that_plugins_fits(lab):
    lab.configure(CONFIG.replace(', "handed.py"', ""))
    lab.run("--plugin", "handed.py")
    assert lab.run() == (0, 3, 0)
    assert "could not check the fits of handed" in lab("show").err
