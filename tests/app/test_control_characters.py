import io
import re
import warnings
import zipfile
from xml.etree import ElementTree

import pytest
from fastapi.testclient import TestClient

from deciban.core import styling
from deciban.registry.discovery import discover
from deciban.server.application import create_app
from deciban.storage.database import open_database
from tests.lab import Lab

UNIT = "a\x1b[2J\x07\x9b\ufffez"
ESCAPED_UNIT = r"a\x1b[2J\x07\x9b\ufffez"
RAW_CHARACTER = re.compile("[\x1b\x07\x9b\ufffe]")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Lab(tmp_path_factory.mktemp("control"))
    project.toss({UNIT: (30, 70), "می\u200cنا": (40, 65), "<r><f</r>": (20, 55)})
    project.run()
    return project


def test_error_line_with_control_characters_spells_them_out(project):
    error = project("show", "tosses", "--unit", "absent\nError: forged").err
    assert ESCAPED_UNIT in error
    assert len(error.splitlines()) == 1


def test_run_error_with_control_characters_spells_them_out(project):
    project.write("bad.csv", f"subject,hand,response\nann,0,{UNIT}\nann,1,1\n")
    error = project("run", "bad.csv", "--task", "coin", "--db", "bad.db").err
    assert r"\x1b" in error
    assert not RAW_CHARACTER.search(error)


def test_report_with_control_characters_spells_them_out_and_keeps_joiners(project):
    assert project("report", "r.html", "--no-figures").code == 0
    html = (project.folder / "r.html").read_text(encoding="utf-8")
    assert ESCAPED_UNIT in html
    assert "می\u200cنا" in html
    assert not RAW_CHARACTER.search(html)


@pytest.mark.parametrize("path", ["/dataset", "/units", "/unit", "/fit"])
def test_page_with_control_characters_spells_them_out(project, path):
    client = TestClient(create_app(open_database(project.db), discover()), "http://127.0.0.1")
    html = client.get(path, params={"dataset": "tosses", "unit": UNIT, "model": "biased"}).text
    assert ESCAPED_UNIT in html
    assert not RAW_CHARACTER.search(html)


def test_workbook_with_control_characters_is_well_formed_xml(project):
    assert project("export", "a.xlsx").code == 0
    with zipfile.ZipFile(project.folder / "a.xlsx") as book:
        texts = ["".join(ElementTree.fromstring(book.read(n)).itertext()) for n in book.namelist()]
    assert "a_x001B_[2J_x0007_" in "".join(texts)  # The format's own escape, which readers undo.


def test_svg_with_control_characters_in_every_label_is_well_formed_xml():
    svg = io.BytesIO()
    with styling.house_style(), warnings.catch_warnings(action="error"):
        ax = styling.new_axes((6, 6))
        ax.plot([UNIT, "b"], [0, 1], label=UNIT)
        ax.set_yticks([0], [UNIT])
        ax.set_yticks([0.5], [UNIT], minor=True)
        ax.set(title=UNIT, xlabel=f"--{UNIT}--")
        ax.annotate(UNIT, (0, 0))
        styling.finish(ax, UNIT).savefig(svg, format="svg")
    ElementTree.fromstring(svg.getvalue())
    assert svg.getvalue().decode().count(ESCAPED_UNIT) == 8
