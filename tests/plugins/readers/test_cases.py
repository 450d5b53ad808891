"""Made-up files of the kinds that labs share, each with its right result."""

import numpy as np
import pytest
from scipy.io import loadmat

import deciban
from deciban import InputError
from tests.loading import loaded, prepared, values
from tests.reading import CASE_DIRECTORY, read_contents


def count_trials(name, **options):
    trials = prepared(loaded(CASE_DIRECTORY / name, **options))
    return dict(zip(trials.units, trials.n_obs, strict=True))


@pytest.mark.parametrize("name", ["eprime-export-header/export.txt", "eprime-run-log/Dots-4-1.txt"])
def test_eprime_file_loads_14_trials(name):
    options = {"task": "choice-rt", "rt_unit": "ms"}
    assert count_trials(name, **options) == {"4": 14}
    rows = values(loaded(CASE_DIRECTORY / name, **options), "correct", "rt")
    assert rows[:3] == [(1, 1.029), (1, 0.437), (0, 0.445)]


@pytest.mark.parametrize(
    ("name", "model", "settings", "trial_count", "expected"),
    [
        ("levels.csv", "logit[guess=0,lapse=0]", {}, 12, (0.230, 0.142)),
        ("counts.csv", "probit", {"alternatives": 2}, 200, (3.215, 1.279)),
    ],
)
def test_headerless_numbers_give_scipy_estimates(name, model, settings, trial_count, expected):
    column = {"intensity": "column_1", "successes": "column_2", "trials": "column_3"}
    name, options = f"headerless-numbers/{name}", {"column": column, "set": settings}
    assert count_trials(name, task="psychometric", **options) == {"all": trial_count}
    result = deciban.fit(CASE_DIRECTORY / name, "psychometric", [model], **options)
    estimates = dict(result.estimates.select("parameter", "value").rows())
    assert (estimates["threshold"], estimates["width"]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "expected"), [("data.txt", {"a": 14}), ("results.txt", {"a": 14, "b": 14})]
)
def test_jatos_text_is_read_as_json(name, expected):
    assert count_trials(f"jatos-json-in-txt/{name}", task="choice-rt", rt_unit="ms") == expected


@pytest.mark.parametrize("name", ["cells.mat", "session.mat"])
def test_matlab_blocks_give_40_trials_in_two_blocks(name):
    path = CASE_DIRECTORY / "mat-blocks" / name
    column = {"stimulus": "Test.blocks.stimulus", "response": "Test.blocks.response"}
    blocks = loadmat(path, simplify_cells=True)["Test"]["blocks"]
    expected = [
        pair
        for block in blocks
        for pair in zip(block["stimulus"].flat, block["response"].flat, strict=True)
    ]
    assert values(loaded(path, task="detection", column=column), "stimulus", "response") == expected
    assert read_contents(path).table["block_number"].to_list() == [1] * 20 + [2] * 20


def test_matlab_workspace_gives_rows_of_the_matrix():
    path = CASE_DIRECTORY / "mat-workspace/workspace.mat"
    dataset = loaded(path, task="detection", column=["stimulus=data_1", "response=data_2"])
    assert np.array_equal(values(dataset, "stimulus", "response"), loadmat(path)["data"][:, :2])
    contents = read_contents(path)
    assert contents.table.height == 400
    assert "left out: rect (4), fixRect (4)" in contents.notes[0]


def test_psydat_file_is_named_and_not_loaded():
    with pytest.raises(InputError, match=r"PsychoPy \.psydat file.*Use the \.csv"):
        loaded(CASE_DIRECTORY / "psychopy-pickle/run.psydat")


def test_zip_of_counts_gives_two_subjects():
    assert count_trials("unread-formats/study.zip", task="detection") == {"a": 80, "b": 80}


@pytest.mark.parametrize("name", ["study.rds", "study.RData"])
def test_r_file_gives_80_trials(name):
    pytest.importorskip("rdata")
    assert count_trials(f"unread-formats/{name}", task="detection") == {"all": 80}


def test_windows_1252_names_are_decoded_without_option():
    assert set(count_trials("windows-1252/excel.csv", task="detection")) == {"René", "Søren"}
