# ruff: noqa: F811
import json
import os
import shutil
import warnings
from pathlib import Path

import pytest

import deciban
from deciban.runner.run import Run
from deciban.storage import queries
from deciban.storage.database import open_database, writing
from deciban.storage.dataset_states import update_state
from deciban.storage.freshness import get_freshness_warnings
from deciban.storage.runs import start_run
from deciban.storage.source_files import SourceFiles, find_file_change
from tests.lab import CONFIG, HEADS, any_lab, lab  # noqa: F401

SECOND_DATASET = '\n[datasets.second]\nfile = "second.csv"\ntask = "coin"\n'


def get_freshness(lab):
    return dict(lab.sql("SELECT dataset, freshness FROM datasets"))


def get_warnings(db, datasets=()):
    with queries.connected(open_database(db)) as connection:
        return get_freshness_warnings(connection, datasets)


def assert_every_reader_warns(lab, expected):
    assert lab("show").err.count(expected) == 1
    query = lab("query", "SELECT 1 AS one", "--format", "csv")
    assert (query.code, query.out) == (0, "one\n1\n")
    assert expected in query.err
    with pytest.warns(UserWarning) as caught:
        results = deciban.open(lab.db)
    assert any(expected in str(warning.message) for warning in caught)
    assert caught[0].filename == __file__
    assert expected in repr(results)
    assert expected in results._repr_html_()


def raise_interrupt(*_, **__):
    raise KeyboardInterrupt


def test_interrupted_run_marks_each_dataset_until_its_own_rerun(any_lab, monkeypatch):
    any_lab.toss(HEADS, "second.csv")
    any_lab.configure(CONFIG + SECOND_DATASET)
    any_lab.run()
    assert get_warnings(any_lab.db) == []
    any_lab.toss({**HEADS, "dee": (10, 20)})
    any_lab.configure(CONFIG + SECOND_DATASET + SECOND_DATASET.replace(".second", ".third"))
    with monkeypatch.context() as patch:
        patch.setattr("deciban.runner.jobs.fit", raise_interrupt)
        assert any_lab("run").code == 130
    assert get_freshness(any_lab) == {"tosses": "partial", "second": "not_reached"}
    assert "third: there are no results" in get_warnings(any_lab.db)[1]

    any_lab.run("second")
    assert get_freshness(any_lab) == {"tosses": "partial", "second": "current"}
    assert get_warnings(any_lab.db, ["second"]) == []
    assert_every_reader_warns(any_lab, "tosses: the results are partial, because run 2 was interr")
    any_lab.configure(CONFIG + SECOND_DATASET)
    any_lab.run()
    assert get_warnings(any_lab.db) == []


def test_killed_run_is_reported_without_being_marked(any_lab):
    any_lab.run()
    with writing(any_lab.db) as connection:
        with connection.begin():
            update_state(connection, "tosses", unfinished_run=start_run(connection, "run", {}, {}))
        assert "run 2 is still running" in any_lab("query", "SELECT 1").err
        assert any_lab.sql("SELECT status FROM runs WHERE run_id = 2") == [("running",)]
    assert_every_reader_warns(any_lab, "run 2 was interrupted")
    assert "interrupted" in any_lab("query", "SELECT status FROM runs").out
    assert "its status is interrupted" in any_lab("diff").out
    assert any_lab.sql("SELECT status FROM run_records WHERE run_id = 2") == [("running",)]


def test_unreadable_only_dataset_is_recorded_and_alerts_until_repaired(any_lab):
    any_lab.run()
    fits = any_lab.sql("SELECT unit, model, loglik FROM fits ORDER BY 1, 2")
    any_lab.write("tosses.csv", "")
    for _ in range(2):
        assert any_lab.run("--quiet", code=2) == (0, 0, 0)
        assert any_lab("diff", "--alert", "conclusions").code == 1
    assert any_lab.sql("SELECT status FROM runs WHERE run_id = 3") == [("completed_with_errors",)]
    assert any_lab.sql("SELECT unit, model, loglik FROM fits ORDER BY 1, 2") == fits
    assert get_freshness(any_lab) == {"tosses": "refused"}
    assert_every_reader_warns(any_lab, "tosses: the results are older than the data")
    assert len(any_lab("show").err.splitlines()) == 1
    any_lab.toss(HEADS)
    assert any_lab.run() == (0, 6, 0)
    assert get_warnings(any_lab.db) == []


def test_unreadable_dataset_without_database_creates_nothing(lab):
    assert lab("run", "absent.csv").code == 2
    assert list(lab.folder.glob("deciban.db*")) == []


def test_dataset_refused_before_database_creation_is_reported_until_forgotten(lab):
    lab.configure(CONFIG.replace("[datasets", f"{SECOND_DATASET}[datasets"))
    lab.run(code=1)
    lab.run("tosses")
    (warning,) = get_warnings(lab.db)
    assert warning.startswith("second: there are no results, because run 1 could not run")
    assert lab("forget", "second").code == 0
    assert get_warnings(lab.db) == []


def test_mistyped_commands_leave_results_current(lab):
    lab.run()
    lab.write("other/tosses.csv", "")
    for arguments in (["tosses", "--model", "baised"], ["other/tosses.csv"], ["absent*.csv"]):
        assert lab("run", *arguments).code == 2
        assert get_freshness(lab) == {"tosses": "current"}
    lab.run("tosses")
    assert get_warnings(lab.db) == []


def test_run_of_one_model_on_changed_data_is_partial(any_lab):
    any_lab.run()
    any_lab.toss({**HEADS, "bob": (1, 2)})
    any_lab.run("--model", "biased")
    assert get_warnings(any_lab.db) == [
        "tosses: the results are partial, because handed has no fit for 1 of 3 units"
    ]
    any_lab("forget", "tosses", "--model", "handed")
    assert get_freshness(any_lab) == {"tosses": "current"}


def test_fits_of_broken_plugin_are_unverified(lab):
    lab.run()
    lab.write("handed.py", "1 / 0")
    lab.run(code=1)
    assert get_freshness(lab) == {"tosses": "unverified"}
    assert "could not check the fits of handed" in get_warnings(lab.db)[0]


def test_changed_file_is_reported_and_touched_file_is_not(any_lab):
    any_lab.run()
    path = any_lab.folder / "tosses.csv"
    content, status = path.read_text(), path.stat()
    os.utime(path, (0, 0))
    assert get_warnings(any_lab.db) == []
    path.write_text(content.replace("ann", "amy"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # Equal in size and mtime.
    assert get_freshness(any_lab) == {"tosses": "data_changed"}
    assert "data_changed" in any_lab("query", "SELECT freshness FROM datasets").out
    assert_every_reader_warns(any_lab, "the data file tosses.csv has changed")
    path.unlink()
    assert "tosses.csv has been removed" in get_warnings(any_lab.db)[0]


def test_moved_project_is_checked_at_its_new_path(any_lab, tmp_path, monkeypatch):
    any_lab.run()
    moved = any_lab.folder.rename(tmp_path / "moved")
    db = any_lab.db if isinstance(any_lab.db, str) else moved / "deciban.db"
    monkeypatch.chdir(moved)
    assert get_warnings(db) == []
    (moved / "tosses.csv").write_text("changed")
    assert "tosses.csv has changed" in get_warnings(db)[0]


def test_database_copied_without_data_is_unverified_not_outdated(lab, tmp_path):
    lab.run()
    copy = shutil.copy(lab.db, tmp_path / "copy.db")
    assert get_warnings(copy) == []  # The original files can still be compared.
    shutil.rmtree(lab.folder)
    assert get_warnings(copy) == [
        "tosses: the results cannot be verified, because the data file tosses.csv was not found "
        "at its recorded path"
    ]


@pytest.mark.parametrize("pattern", ["[a]/*.csv", "[a]/{subject}.csv", "**/s?.csv"])
def test_file_pattern_detects_added_and_removed_files(tmp_path, pattern):
    directory, db = tmp_path / "[a]", tmp_path / "deciban.db"
    directory.mkdir()
    for name in ("s1.csv", "s2.csv"):
        (directory / name).write_text(name)
    record = SourceFiles([str(tmp_path / pattern)], db).to_json()
    (directory / "notes.txt").write_text("")
    assert find_file_change(record, db) is None
    (directory / "s3.csv").write_text("")
    assert find_file_change(record, db).description.endswith("s3.csv has been added")
    (directory / "s1.csv").unlink()
    assert find_file_change(record, db).description.endswith("s1.csv has been removed")


def test_file_descriptor_path_is_not_compared(lab):
    with (lab.folder / "tosses.csv").open() as file:
        record = SourceFiles([f"/dev/fd/{file.fileno()}"], lab.db).to_json()
    assert find_file_change(record, lab.db) is None


def test_file_changed_while_being_read_is_reported(lab, monkeypatch):
    read_contest = Run._contest

    def read_then_change(run, request):
        contest = read_contest(run, request)
        lab.toss({**HEADS, "ann": (31, 69)})
        return contest

    monkeypatch.setattr(Run, "_contest", read_then_change)
    lab.run()
    assert get_freshness(lab) == {"tosses": "data_changed"}


def test_open_warns_if_run_comes_between_two_tables(lab):
    lab.run()
    with warnings.catch_warnings(action="error"):
        results = deciban.open(lab.db)
        assert results.fits.height == 6
    lab.run()
    with pytest.warns(UserWarning, match="the tables may disagree"):
        assert results.rankings.height == 2


def test_file_cut_at_row_end_is_printed_when_quiet_and_alerts(any_lab):
    lines = (Path(__file__).parents[1] / "cases/nightly/trials.csv").read_text().splitlines(True)
    arguments = ["lab.csv", "--task", "detection", "--model", "sdt", "--quiet"]
    any_lab.write("lab.csv", "".join(lines))
    assert any_lab("run", *arguments).err == ""
    any_lab.write("lab.csv", "".join(lines[:262]))
    expected = (
        "lost 739 of 1,000 trials; 7 of 10 units removed (s04, s05, s06, s07, s08, s09, s10); "
        "1 unit with fewer trials (s03)"
    )
    assert any_lab("run", *arguments).err == f"Warning: lab: {expected}\n"
    for name in ("text", "markdown"):
        result = any_lab("diff", "--alert", "conclusions", "--format", name)
        assert (result.code, expected in result.out) == (1, True)
    result = any_lab("diff", "--alert", "conclusions", "--format", "json")
    assert result.code == 1
    assert json.loads(result.out)["datasets"][0]["data_loss"]["n_trials_lost"] == 739
    any_lab.write("lab.csv", "".join(lines))
    assert any_lab("run", *arguments).err == ""
    assert any_lab("diff", "--alert", "conclusions").code == 0


def test_loss_offset_by_gain_is_python_warning(lab):
    options = {"db": lab.db, "plugins": lab.folder / "coins.py", "task": "coin"}
    deciban.compare(lab.folder / "tosses.csv", **options)
    lab.toss({"ann": HEADS["ann"], "bob": HEADS["bob"], "dee": (1, 2), "eve": (3, 4)})
    with pytest.warns(UserWarning, match=r"lost 200 of 600 trials; 1 of 3 units removed \(cy\)"):
        deciban.compare(lab.folder / "tosses.csv", **options)


def test_dataset_leaving_config_is_printed_when_quiet_and_alerts_once(lab):
    lab.toss(HEADS, "second.csv")
    lab.configure(CONFIG + SECOND_DATASET)
    lab.run()
    lab.configure(CONFIG)
    assert "second: lost 600 of 600 trials" in lab("run", "--quiet").err
    assert "lost 600 of 600 trials" in lab("diff").out
    lab.run()
    assert lab("diff").code == 0
