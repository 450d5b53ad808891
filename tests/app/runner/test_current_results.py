# ruff: noqa: F811
import pytest

from deciban.storage.database import open_database
from deciban.storage.reading import stored_dataset
from tests.lab import CONFIG, HANDED, HEADS, MIXING, Lab, any_lab, lab  # noqa: F401

SECOND = '\n[datasets.more]\nfile = "more.csv"\ntask = "coin"\n'


def models(lab):
    return [model for (model,) in lab.sql("SELECT DISTINCT model FROM fits ORDER BY 1")]


def test_a_name_belongs_to_one_source(lab):
    lab.run("tosses.csv")
    first = lab.views()
    lab.toss({"zed": (5, 6)}, "other/tosses.csv")
    for intruder in (["other/tosses.csv"], ["tosses.csv", "--where", "subject != 'ann'"]):
        result = lab("run", *intruder)
        assert result.code == 2
        assert "--replace" in result.err
    assert lab.views() == first
    assert lab.sql("SELECT freshness FROM datasets") == [("current",)]
    lab.run("other/tosses.csv", "--name", "theirs")
    lab.run("other/tosses.csv", "--replace")
    units = "SELECT DISTINCT dataset, unit FROM fits ORDER BY 1"
    assert lab.sql(units) == [("theirs", "zed"), ("tosses", "zed")]


@pytest.mark.parametrize("arguments", [(), ("tosses.csv",)])
def test_a_folder_may_move_with_its_database(lab, tmp_path, arguments):
    lab.run(*arguments)
    moved = Lab(lab.folder.rename(tmp_path / "moved"))
    moved.toss({**HEADS, "di": (10, 20)})
    assert moved.run(*arguments) == (2, 6, 0)


def test_a_config_may_change_its_own_mapping_but_not_anothers(lab):
    lab.run()
    lab.configure(CONFIG + "where = \"subject != 'ann'\"")
    assert lab.run() == (0, 4, 0)
    lab.write("rival.toml", CONFIG)
    assert lab("run", "--config", "rival.toml").code == 2


def test_model_only_adds(lab):
    lab.run("--model", "handed")
    assert lab.run("--model", "biased") == (3, 0, 0)
    assert models(lab) == ["biased", "handed"]
    assert lab.sql("SELECT COUNT(*) FROM lr_tests WHERE alt_model = 'handed'") == [(4,)]
    lab.toss({**HEADS, "bob": (1, 2)})
    assert "handed has no fit for 1 of the units" in lab("run", "--model", "biased").out
    assert lab.sql("SELECT model FROM fits WHERE unit = 'bob'") == [("biased",)]
    assert lab.run() == (1, 5, 0)


def test_only_a_full_run_retires_what_left_the_config(any_lab):
    any_lab.toss(HEADS, "more.csv")
    any_lab.toss(HEADS, "aside.csv")
    any_lab.configure(CONFIG + SECOND)
    any_lab.run()
    any_lab.run("aside.csv", "--model", "biased")
    any_lab.run("--name", "tosses", "--model", "biased[heads=0.5]")
    everything = "SELECT DISTINCT dataset, model FROM fits"
    before = set(any_lab.sql(everything))

    any_lab.configure(CONFIG + 'model = "biased"')
    any_lab.run("--name", "tosses")
    assert set(any_lab.sql(everything)) == before
    any_lab.run()
    kept = {("aside", "biased"), ("tosses", "biased"), ("tosses", "biased[heads=0.5]")}
    assert set(any_lab.sql(everything)) == kept
    assert set(any_lab.sql("SELECT dataset, model FROM rankings")) == kept

    any_lab.configure(CONFIG + SECOND)
    assert any_lab.run() == (0, 15, 0)
    assert set(any_lab.sql(everything)) == before


def test_a_model_that_was_never_in_the_config_does_not_leave_it(lab):
    lab.configure(CONFIG.replace(', "handed.py"', ""))
    lab.run("--plugin", "handed.py")
    lab.run()
    assert models(lab) == ["biased", "handed"]
    lab.configure(CONFIG)
    lab.run()
    lab.configure(CONFIG.replace(', "handed.py"', ""))
    lab.run()
    assert models(lab) == ["biased"]


def test_a_plugin_that_was_uninstalled_retires_nothing(lab, monkeypatch):
    lab.write(
        "site/extra_coins.py", HANDED.replace("from mixing import mix", MIXING.format(fault=""))
    )
    lab.write("site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1")
    lab.write("site/extra-1.dist-info/entry_points.txt", "[deciban]\nextra = extra_coins")
    lab.configure(CONFIG.replace(', "handed.py"', ""))
    with monkeypatch.context() as patch:
        patch.syspath_prepend(lab.folder / "site")
        assert lab.run() == (6, 0, 0)
    assert lab.run() == (0, 3, 0)
    assert models(lab) == ["biased", "handed"]


def test_a_bad_file_retires_nothing_and_the_others_still_run(lab):
    lab.toss(HEADS, "more.csv")
    lab.configure(CONFIG + SECOND)
    lab.run()
    stored = "SELECT * FROM fits WHERE dataset = 'tosses'"
    before = lab.sql(stored)
    lab.toss({**HEADS, "bob": (-4, 2)})
    lab.toss({**HEADS, "di": (4, 2)}, "more.csv")
    result = lab("run")
    assert result.code == 1
    assert "tosses.csv, row" in result.err
    assert lab.sql(stored) == before
    assert lab.sql("SELECT n_units FROM datasets WHERE dataset = 'more'") == [(4,)]
    (lab.folder / "tosses.csv").unlink()
    (lab.folder / "more.csv").unlink()
    assert lab("run").code == 2
    assert lab.sql(stored) == before


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["absent.csv"], "absent.csv"),
        (["--model", "biassed"], "Did you mean 'biased'"),
        (["--model", "biased[heads~nothing]"], "no column 'nothing'"),
        (["--vary", "tails~hand"], "no model has a parameter 'tails'"),
        (["--name", "toses"], "Did you mean 'tosses'"),
        (["--where", "hand = 1"], "Name its FILE"),
        (["--bootstrap", "-1"], "bootstrap"),
        (["--jobs", "0"], "jobs"),
        (["--timeout", "nan"], "timeout"),
        (["--prior", "biased"], "MODEL=WEIGHT"),
        (["--prior", "biassed=2"], "Did you mean 'biased'"),
        (["--db", "absent/results.db"], "no folder"),
        (["--db", "mysql://me:secret@host/db"], "cannot store results in mysql"),
    ],
)
def test_bad_usage_writes_nothing(lab, arguments, complaint):
    result = lab("run", *arguments)
    assert result.code == 2
    assert complaint in result.err
    assert "secret" not in result.err
    assert not list(lab.folder.glob("*.db*"))


def test_the_data_are_stored_without_columns_that_no_model_uses(lab):
    lab.run()
    with open_database(lab.db).engine.connect() as connection:
        table = stored_dataset(connection, "tosses").frame()
    assert set(table.columns) == {"subject", "hand", "response", "count"}
    assert table["count"].sum() == 600


def test_the_output_names_the_winner_and_the_mapping_and_keeps_text_as_text(lab):
    result = lab("run", "tosses.csv", "--name", "[bold]x", "--where", "subject != 'cy'")
    assert "[bold]x" in result.out
    assert "handed is best by BIC" in result.out
    assert "4 excluded by the filter" in result.out
    assert "\x1b" not in result.out + result.err
    quiet = lab("run", "--quiet")
    assert (quiet.code, quiet.out, quiet.err) == (0, "", "")


def test_without_a_config_the_registered_datasets_run(lab):
    (lab.folder / "deciban.toml").unlink()
    lab.run("--model", "equal-variance", "--bootstrap", 0)
    assert lab.sql("SELECT DISTINCT task, model FROM fits") == [("rating", "equal-variance")]
