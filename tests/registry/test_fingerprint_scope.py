"""What changes a fingerprint, and what must not."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import deciban.core
from deciban.registry.descriptions import Description
from deciban.registry.discovery import discover
from deciban.registry.fingerprints import engine_fingerprint, list_engine_files, model_fingerprint
from deciban.registry.imports import imports_of
from tests.authoring import model_source, write


def compute_fingerprint(directory, source):
    file = write(directory / "mine.py", source)
    return model_fingerprint(discover([file]).models["detection"]["mine"])


READ = "float(os.environ['LAB_BIAS'])"


@pytest.mark.parametrize(
    ("top", "bias"),
    [
        (f"BIAS = {READ}", "BIAS"),
        (f"TABLE = {{'bias': [{READ}]}}\ndef get_bias(): return TABLE['bias'][0]", "get_bias()"),
        (f"class Config:\n    bias = {READ}", "Config.bias"),
        (f"def one(): pass\ndef two(): pass\nchosen = one if {READ} == 1 else two", "chosen()"),
        ("import helper", "helper.BIAS"),
        ("from helper import get_bias", "get_bias()"),
    ],
)
def test_fingerprint_with_changed_global_differs(tmp_path, monkeypatch, top, bias):
    write(tmp_path / "helper.py", f"import os\nBIAS = {READ}\ndef get_bias(): return BIAS")
    source, fingerprints = model_source(top=f"import os\n{top}", bias=bias), []
    for value in "121":
        monkeypatch.setenv("LAB_BIAS", value)
        fingerprints.append(compute_fingerprint(tmp_path, source))
    assert fingerprints[0] == fingerprints[2] != fingerprints[1]


def test_fingerprint_with_unread_global_or_other_environment_is_equal(tmp_path, monkeypatch):
    top = "import time\nfrom os import environ\nLOADED_AT = time.time_ns()"
    source = model_source(top=top, bias="float(environ.get('LAB_BIAS', 0))")
    expected = compute_fingerprint(tmp_path, source)
    monkeypatch.setenv("UNRELATED", "1")
    assert compute_fingerprint(tmp_path, source) == expected


SHARED = "def get_bias():\n    return 0.25\n"
FIGURE = """
from deciban import Figure
import drawing
COLOUR = "red"

def draw_line(ax):
    ax.axhline(get_bias(), color=COLOUR, lw=drawing.WIDTH)

# The bias as a line.
class Line(Figure):
    name, task = "line", "detection"

    def draw(self, ax, data):
        draw_line(ax)
        ax.set_title(Mine.name)

@hookimpl
def deciban_figures():
    return [Line()]
"""


def test_fingerprint_with_figure_in_model_file_covers_only_the_model(tmp_path):
    write(tmp_path / "drawing.py", "WIDTH = 1")
    model = model_source(top=SHARED, bias="get_bias()")
    expected = compute_fingerprint(tmp_path, model)
    assert compute_fingerprint(tmp_path, model + FIGURE) == expected
    write(tmp_path / "drawing.py", "WIDTH = 2")
    restyled = FIGURE.replace("red", "blue").replace("axhline", "axvline")
    assert compute_fingerprint(tmp_path, model + restyled) == expected
    assert compute_fingerprint(tmp_path, model.replace("0.25", "0.5") + FIGURE) != expected
    assert compute_fingerprint(tmp_path, model.replace("p.d *", "p.d +") + FIGURE) != expected


def test_fingerprint_with_function_imported_from_figure_module_covers_it(tmp_path):
    source = model_source(inside="from plots import get_bias", bias="get_bias()")
    plots, fingerprints = "from deciban import hookimpl\n" + SHARED + FIGURE, []
    for text in (plots, plots.replace("red", "blue"), plots.replace("0.25", "0.5")):
        write(tmp_path / "plots.py", text)
        fingerprints.append(compute_fingerprint(tmp_path, source))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_engine_fingerprint_with_edited_plotting_code_is_equal(tmp_path, monkeypatch):
    core = tmp_path / "core"
    shutil.copytree(Path(deciban.core.__file__).parent, core, ignore=lambda *_: ["__pycache__"])
    expected = engine_fingerprint()
    monkeypatch.setattr(deciban.core, "__file__", str(core / "__init__.py"))
    for name in ("styling.py", "figure.py", "maths/gains_plot.py", "maths/means_plot.py"):
        (core / name).write_text((core / name).read_text() + "# edited")
    assert engine_fingerprint.__wrapped__() == expected
    (core / "maths/normal.py").write_text("# edited")
    assert engine_fingerprint.__wrapped__() != expected


def test_engine_files_import_no_uncovered_module():
    directory, covered = Path(deciban.core.__file__).parent, list_engine_files()
    uncovered = {
        ".".join(["deciban.core", *file.relative_to(directory).with_suffix("").parts])
        for file in directory.rglob("*.py")
        if file not in covered
    }
    for file in covered:
        for module, members in imports_of(file.read_bytes(), "deciban.core"):
            assert not {module, *(f"{module}.{member}" for member in members)} & uncovered, file


# Python generates other members and other bytecode for each of these in each minor version.
VERSION_SENSITIVE = '''
import dataclasses, enum, fractions, functools, typing
from scipy.stats import norm

class Side(enum.Enum):
    LEFT = 1

class Pair(typing.NamedTuple):
    first: float = 0.5

@dataclasses.dataclass(frozen=True, slots=True)
class Config:
    """Indented
    text."""
    side: Side = Side.LEFT
    pair: Pair = Pair(0.1)
    noise: object = norm(0, 2)
    links = [lambda z: z for _ in "a"]

    def __call__(self):
        return sum(value for value in self.pair) + [f"{self.side}" for _ in "a"].count("")

CONFIG = Config()

@functools.cache
def get_bias():
    return CONFIG() + norm.cdf(0)
'''
SCRIPT = model_source(top=VERSION_SENSITIVE, bias="get_bias()")
PRINT_FINGERPRINTS = """
from deciban.registry.discovery import discover
from deciban.registry.fingerprints import *
registry = discover(["mine.py"])
models = [model for family in registry.models.values() for model in family.values()]
print(*map(model_fingerprint, [Mine(), *models]), *map(task_fingerprint, registry.tasks.values()))
print(engine_fingerprint())
"""


@pytest.mark.parametrize("is_script", [False, True])
def test_description_of_model_with_source_holds_nothing_version_specific(tmp_path, is_script):
    file = write(tmp_path / "mine.py", SCRIPT)
    if is_script:
        model = runpy.run_path(str(file), run_name="a_script")["Mine"]()
    else:
        model = discover([file]).models["detection"]["mine"]
    text = Description(model, ()).text
    assert "Config" in text
    assert repr(type(model).probability.__code__.co_code) not in text
    for generated in ("__dataclass_params__", "_member_map_", "__eq__", "Indented", "<listcomp>"):
        assert generated not in text


def test_fingerprints_under_other_python_version_are_equal(tmp_path):
    if not (other_python := os.environ.get("DECIBAN_TEST_OTHER_PYTHON")):
        pytest.skip("needs DECIBAN_TEST_OTHER_PYTHON: another minor version with this deciban")
    write(tmp_path / "mine.py", SCRIPT)
    write(tmp_path / "script.py", SCRIPT + PRINT_FINGERPRINTS)
    expected, actual = (
        subprocess.check_output([python, "script.py"], cwd=tmp_path).split()
        for python in (sys.executable, other_python)
    )
    assert actual == expected
