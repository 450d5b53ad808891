# ruff: noqa: F811
import io
import os
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pyarrow.parquet
import pytest
from matplotlib.figure import Figure
from PIL import Image

import deciban
from deciban import signatures
from deciban.core.errors import InputError
from deciban.export import formats
from deciban.files import OutputFile
from tests.lab import HEADS, Lab, lab  # noqa: F401
from tests.odd_lab import odd  # noqa: F401

CASES = Path(__file__).parents[1] / "cases" / "nightly"
PLOT = ["plot", "tosses", "--figure", "estimates"]
RECOVER = ["recover", "tosses", "--model", "biased", "--replicates", "2", "--quiet"]
COMMANDS = {
    **{suffix: ["export"] for suffix in formats.FORMATS},
    **dict.fromkeys(("svg", "pdf", "png"), PLOT),
    "html": ["report", "--no-figures"],
}


@pytest.fixture(scope="module")
def outputs(odd, tmp_path_factory):
    """One unmodified output of each format, as bytes."""
    directory = tmp_path_factory.mktemp("outputs")
    for suffix, command in COMMANDS.items():
        assert odd(*command, directory / f"out.{suffix}").code == 0
    return {suffix: (directory / f"out.{suffix}").read_bytes() for suffix in COMMANDS}


def assert_refused(project, path, *command):
    content = path.read_bytes()
    result = project(*command, path)
    assert (result.code, path.read_bytes()) == (2, content)
    assert "--overwrite" in result.err


def save_foreign_figure(path):
    figure = Figure(figsize=(1, 1))
    figure.add_subplot().plot([0, 1])
    figure.savefig(path)


def test_export_onto_trials_after_moving_project_is_refused(tmp_path):
    project = Lab(tmp_path / "before")
    shutil.copy(CASES / "trials.csv", project.folder / "lab.csv")
    project.configure('[datasets.lab]\nfile = "lab.csv"\ntask = "detection"\nmodel = "sdt"')
    project.run()
    assert project("export", "rankings.csv").code == 0
    project.folder = project.folder.rename(tmp_path / "after")
    assert_refused(project, project.folder / "lab.csv", "export")
    assert_refused(project, project.folder / "tosses.csv", "export")  # Data not yet run.
    assert project("export", "rankings.csv").code == 0


@pytest.mark.parametrize("suffix", COMMANDS)
def test_command_with_own_output_replaces_it(odd, outputs, tmp_path, suffix):
    path = tmp_path / f"renamed.{suffix}"
    path.write_bytes(outputs[suffix])
    inode = path.stat().st_ino
    assert odd(*COMMANDS[suffix], path).code == 0
    assert path.stat().st_ino != inode


@pytest.mark.parametrize("suffix", COMMANDS)
def test_command_with_database_or_config_under_output_name_is_refused(odd, tmp_path, suffix):
    for source in (odd.db, odd.folder / "deciban.toml"):
        assert_refused(odd, Path(shutil.copy(source, tmp_path / f"a.{suffix}")), *COMMANDS[suffix])


@pytest.mark.parametrize("command", [["export"], ["report", "--no-figures"], PLOT])
def test_command_with_overwrite_replaces_foreign_file(odd, outputs, tmp_path, command):
    suffix = next(suffix for suffix in COMMANDS if COMMANDS[suffix] == command)
    path = tmp_path / f"a.{suffix}"
    path.write_text("notes")
    assert odd(*command, path, "--overwrite").code == 0
    assert path.read_bytes() == outputs[suffix]


@pytest.mark.parametrize("suffix", ["svg", "pdf", "png"])
def test_plot_onto_other_matplotlib_figure_is_refused(odd, tmp_path, suffix):
    save_foreign_figure(tmp_path / f"a.{suffix}")
    assert_refused(odd, tmp_path / f"a.{suffix}", *PLOT)


@pytest.mark.parametrize("suffix", ["svg", "pdf", "png", "html", "md", "tex", "parquet"])
def test_signature_after_any_byte_changes_is_invalid(odd, outputs, tmp_path, suffix):
    path, content = tmp_path / f"a.{suffix}", outputs[suffix]
    for index in (20, len(content) // 2, len(content) - 2):
        path.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        assert not signatures.verify_signature(path)
    path.write_bytes(content + b"a note\n")
    assert_refused(odd, path, *COMMANDS[suffix])


def test_signed_files_remain_valid_in_their_formats(outputs):
    Image.open(io.BytesIO(outputs["png"])).verify()  # This checks the CRC of every chunk.
    assert ElementTree.fromstring(outputs["svg"]).tag.endswith("svg")
    assert pyarrow.parquet.read_table(io.BytesIO(outputs["parquet"])).num_rows == 4
    *_, keyword, offset, end = outputs["pdf"].split()
    assert (keyword, end) == (b"startxref", b"%%EOF")
    assert outputs["pdf"][int(offset) :].startswith(b"xref")
    assert len(outputs["csv"].splitlines()) == 1 + 4


@pytest.mark.parametrize("keeps_signature", [True, False])
def test_export_onto_edited_workbook_is_refused(odd, outputs, tmp_path, keeps_signature):
    path = tmp_path / "a.xlsx"
    with zipfile.ZipFile(io.BytesIO(outputs["xlsx"])) as old, zipfile.ZipFile(path, "w") as new:
        for member in old.infolist():
            content = old.read(member).replace(b"<t>biased</t>", b"<t>my note</t>")
            if keeps_signature:
                new.writestr(member, content)
            elif "deciban" not in member.filename:
                new.writestr(member.filename, content)
    assert_refused(odd, path, "export")


def test_export_onto_users_workbook_with_view_names_is_refused(odd, tmp_path):
    frame = pl.DataFrame({"dataset": ["tosses"], "model": ["biased"]})
    frame.write_excel(tmp_path / "a.xlsx", worksheet="rankings")
    assert_refused(odd, tmp_path / "a.xlsx", "export")


@pytest.mark.parametrize(
    "content",
    [
        "dataset,unit,model\npilot,s01,Dell U2412\n",
        "dataset,unit,model\ntosses,ann,biased\n",
        "dataset,unit,model\ntosses,ann,biased\ntosses,bob,my choice\ntosses,cy,biased\n",
        "unit,value\nann,1.5\nbob,2.25\ncy,3.0\n",
        "model,bic\nbiased,12.5\n",
        "model,bic\nmine,12.123456789012345\n",
        "model,model\nbiased,biased\n",
    ],
)
def test_export_onto_data_with_view_headers_is_refused(odd, tmp_path, content):
    path, header = tmp_path / "a.csv", content.partition("\n")[0]
    path.write_text(content)
    view = "estimates" if "value" in header else "fits"
    assert_refused(odd, path, "export")
    assert_refused(odd, path, "export", "--view", view, "--columns", header)
    if header != "model,model":
        pl.read_csv(path).write_parquet(tmp_path / "a.parquet")
        assert_refused(odd, tmp_path / "a.parquet", "export", "--view", view, "--columns", header)


@pytest.mark.parametrize(
    "edit",
    [
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: content.replace(b"\n", b",note\n"),
        lambda content: content.replace(b"FALSE", b"False"),
        lambda content: content.replace(b",0.0,", b",0,"),
        lambda content: content + b"checked on Monday\n",
    ],
)
def test_export_onto_csv_saved_by_another_program_is_refused(odd, outputs, tmp_path, edit):
    (tmp_path / "a.csv").write_bytes(edit(outputs["csv"]))
    assert_refused(odd, tmp_path / "a.csv", "export")


def test_export_after_results_change_replaces_unsigned_exports(lab, monkeypatch):
    names = ["--view", "fits", "--columns", "dataset,unit,model"]
    commands = [
        ["export", "all"],
        ["export", "ranks.csv", "--columns", "model,rank"],
        ["export", "values.csv", "--view", "estimates", "--columns", "unit,parameter,value"],
        *(["export", f"default.{suffix}"] for suffix in formats.FORMATS),
        *(["export", f"names.{suffix}", *names] for suffix in formats.FORMATS),
    ]
    lab.run()
    with monkeypatch.context() as patch:  # Version 0.1.0 wrote no signatures.
        patch.setattr(formats, "add_signature", lambda content, _: content)
        patch.setattr(formats, "PLACEHOLDER", b"")
        assert [command for command in commands if lab(*command).code] == []
    lab.toss({"ann": HEADS["ann"], "bob": (50, 50), "di": (50, 51), "ed": (49, 50)})
    lab.run()
    assert [command for command in commands if lab(*command).code] == []
    assert set(pl.read_csv(lab.folder / "names.csv")["unit"]) == {"ann", "bob", "di", "ed"}


@pytest.mark.parametrize("file_format", ["csv", "md", "tex"])
def test_export_onto_redirected_rows_with_escaped_names_replaces_them(odd, tmp_path, file_format):
    options = ["--view", "fits", "--columns", "dataset,unit,model,bic", "--format", file_format]
    lines = odd("export", *options).out.splitlines(keepends=True)
    del lines[-3]  # An earlier export, which lacked one fit.
    (tmp_path / f"a.{file_format}").write_text("".join(lines), encoding="utf-8")
    assert odd("export", tmp_path / f"a.{file_format}", *options).code == 0


def test_export_with_other_columns_replaces_current_export(odd, tmp_path):
    for options in (["--columns", "dataset,model"], ["--columns", "model,aic"], ["--view", "runs"]):
        assert odd("export", tmp_path / "a.csv", *options).code == 0


@pytest.mark.parametrize("suffix", ["svg", "html"])
def test_unsigned_output_of_first_release_is_recognised(outputs, tmp_path, suffix):
    content = outputs[suffix].rpartition(b"<!--")[0]
    (tmp_path / f"a.{suffix}").write_bytes(content if suffix == "svg" else content.rstrip())
    assert signatures.is_unmodified_output(tmp_path / f"a.{suffix}")


def test_export_to_directory_with_one_foreign_file_writes_nothing(odd, tmp_path):
    (tmp_path / "runs.csv").write_text("run,date\n1,Monday\n")
    assert odd("export", tmp_path).code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["runs.csv"]


def test_export_onto_symlink_never_changes_its_target(odd, tmp_path):
    target, link = tmp_path / "data.csv", tmp_path / "link.csv"
    link.symlink_to(target)
    assert odd("export", link).code == 2  # The target may be on a drive that is not mounted.
    target.write_text("subject,response\n")
    assert_refused(odd, link, "export")
    assert odd("export", link, "--overwrite").code == 0
    assert target.read_text() == "subject,response\n"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_export_onto_simulated_data_is_refused(odd, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    simulate = ["simulate", "tosses", "--model", "biased", "--db", tmp_path / "a.db", "--out"]
    assert odd(*simulate, path).code == 0
    assert_refused(odd, path, "export")
    assert_refused(odd, path, *simulate)


def test_simulate_function_replaces_a_file_only_with_overwrite(odd, tmp_path):
    path, design = tmp_path / "a.csv", pl.DataFrame({"hand": [0, 1], "count": [5, 5]})
    arguments = design, "coin", "biased", {"heads": 0.3}
    options = {"out": path, "plugins": [odd.folder / "coins.py"]}
    path.write_text("mine")
    with pytest.raises(InputError, match="overwrite"):
        deciban.simulate(*arguments, **options)
    assert path.read_text() == "mine"
    deciban.simulate(*arguments, **options, overwrite=True)
    assert pl.read_csv(path)["count"].sum() == 10


def test_figure_options_with_foreign_file_are_refused_before_simulating(odd, tmp_path):
    path, database = tmp_path / "mine.svg", ["--db", tmp_path / "a.db"]
    save_foreign_figure(path)
    power = ["power", "tosses", "--model", "handed", "--model", "biased", *database]
    assert_refused(odd, path, *power, "--figure")
    assert_refused(odd, path, *RECOVER, *database, "--figure")
    assert_refused(odd, path, *RECOVER, *database, "--figure", tmp_path / "new.svg", "--matrix")
    assert "same file" in odd(*RECOVER, *database, "--figure", path, "--matrix", path).err
    assert list(tmp_path.iterdir()) == [path]
    assert odd(*RECOVER, *database, "--figure", path, "--overwrite").code == 0
    assert signatures.verify_signature(path)


def test_output_file_that_appears_during_the_work_survives(tmp_path):
    output = OutputFile(tmp_path / "a.svg")
    output.path.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        output.write_bytes(b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_output_file_that_is_empty_is_replaced_with_its_permissions(tmp_path):
    path = tmp_path / f"{'a' * 250}.svg"
    path.touch(0o600)
    OutputFile(path).write_bytes(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_output_file_that_is_a_pipe_is_refused_even_with_overwrite(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    with pytest.raises(InputError, match="not a regular file"):
        OutputFile(tmp_path / "a.csv", overwrite=True)
