# ruff: noqa: F811
import shutil
import sys

import pytest

from deciban.server import application
from tests.lab import COINS, CONFIG, Lab, lab  # noqa: F401

MARK = 'import pathlib; pathlib.Path("executed").touch()\n'
VIEWING_COMMANDS = [
    ["plot", "tosses", "--db", "deciban.db", "--config", "deciban.toml"],
    ["report", "r.html"],
    ["serve"],
    ["models"],
    ["datasets"],
    ["plugins"],
]


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    project = Lab(tmp_path_factory.mktemp("author"))
    project.write("coins.py", MARK + COINS)
    project.run()
    return project


@pytest.fixture(autouse=True)
def skip_serving_and_drawing(monkeypatch):
    monkeypatch.setattr(application, "run_server", lambda *_: None)
    monkeypatch.setattr("deciban.figures.gallery.Gallery.image", lambda *_: b"")


@pytest.fixture
def other_user(tmp_path, monkeypatch):
    for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "state"))
    return tmp_path / "state"


def executes_code(project, *command):
    (project.folder / "executed").unlink(missing_ok=True)
    result = project(*command)
    assert result.code == 0, result.err
    return (project.folder / "executed").exists()


@pytest.mark.parametrize("command", VIEWING_COMMANDS, ids=" ".join)
def test_viewing_by_other_user_executes_only_named_plugins(author, other_user, command):
    assert not executes_code(author, *command)
    flags = author(*command).err.partition("If you trust their code, add ")[2].splitlines()[0]
    assert flags == "--plugin coins.py --plugin handed.py"
    assert executes_code(author, *command, *flags.split())
    assert not other_user.exists()


def test_plot_after_own_run_loads_plugins(author):
    assert executes_code(author, "plot", "tosses")


@pytest.mark.parametrize("command", [["show"], ["export"], ["query", "SELECT 1"]])
def test_commands_without_models_never_execute_plugins(author, command):
    assert not executes_code(author, *command)


def test_viewing_without_trust_shows_what_needs_no_code(author, other_user):
    assert {"evidence", "estimates"} <= set(author("plot", "tosses").out.split())
    assert "tosses" in author("datasets").out
    assert "coins,,not loaded" in author("plugins", "--format", "csv").out


def test_copy_of_trusted_project_is_not_trusted(author, tmp_path):
    copy = Lab(tmp_path / "copy")
    shutil.copytree(author.folder, copy.folder, dirs_exist_ok=True)
    assert not executes_code(copy, "models")


def test_changed_code_is_not_trusted_until_the_next_run(lab, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    lab.write("lib/trust_test_helper.py", "")
    extension = f"import sys; sys.path.append({str(lab.folder / 'lib')!r})\n"
    lab.write("coins.py", f"{MARK}{extension}import trust_test_helper, json\n{COINS}")
    lab.write("extra.py", MARK)
    lab.run()
    for name, content in {
        "handed.py": "",
        "mixing.py": "mix = None",
        "lib/trust_test_helper.py": "changed = True",
        "deciban.toml": CONFIG.replace('"handed.py"', '"handed.py", "extra.py"'),
    }.items():
        original = (lab.folder / name).read_text()
        lab.write(name, content)
        assert not executes_code(lab, "models"), name
        lab.write(name, original)
        assert executes_code(lab, "models")
    lab.write("mixing.py", (lab.folder / "mixing.py").read_text() + "# edited")
    assert executes_code(lab, "models", "--plugin", "handed.py")
    lab.run()
    assert executes_code(lab, "models")


def test_plugin_disabled_during_the_run_is_not_trusted_when_enabled(lab):
    lab.write("handed.py", MARK)
    lab.configure('disable = ["handed"]' + CONFIG)
    lab.run()
    lab.configure()
    assert not executes_code(lab, "models")


def test_run_with_unwritable_state_directory_succeeds_without_trust(author, other_user):
    other_user.write_text("a file in place of the directory")
    assert executes_code(author, "run")
    assert not executes_code(author, "models")


def test_python_dash_m_ignores_modules_in_the_working_directory(lab):
    lab.write("typer.py", MARK)
    with lab.start("--help") as process:
        assert "Usage" in process.communicate()[0]
    assert not (lab.folder / "executed").exists()
