# ruff: noqa: F811
import io
import zipfile

import polars as pl
import pytest

from deciban.export.formats import write_text
from tests.odd_lab import DATASET, MODEL, UNITS, odd  # noqa: F401


def test_parquet_and_csv_hold_the_views(odd, tmp_path):
    assert odd("export", tmp_path / "all", "--format", "parquet").code == 0
    assert len(list((tmp_path / "all").iterdir())) == 5
    stored = sorted(odd.sql("SELECT dataset, unit, model, loglik FROM fits"))
    exact = pl.read_parquet(tmp_path / "all" / "fits.parquet")
    assert exact["dataset", "unit", "model", "loglik"].rows() == stored

    assert odd("export", tmp_path / "fits.csv", "--view", "fits").code == 0
    text = pl.read_csv(tmp_path / "fits.csv")
    assert text["loglik"].equals(exact["loglik"])
    assert {f"'{DATASET}", "'=2+3"} <= {*text["dataset"], *text["unit"]}


def test_a_workbook_holds_names_as_text(odd, tmp_path):
    assert odd("export", tmp_path / "all.xlsx", "--dataset", DATASET).code == 0
    sheets = pl.read_excel(tmp_path / "all.xlsx", sheet_id=0, infer_schema_length=0)
    assert list(sheets) == ["rankings", "fits", "estimates", "lr_tests", "runs"]
    assert set(sheets["fits"]["dataset"]) == {DATASET}
    assert set(sheets["fits"]["unit"]) == set(UNITS)
    assert "inf" in sheets["estimates"]["value"]
    with zipfile.ZipFile(tmp_path / "all.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())


def test_latex_and_markdown_escape_names(odd):
    chosen = ["--dataset", DATASET, "--columns", "model,rank"]
    latex = odd("export", "--format", "latex", *chosen).out
    assert r"\begin{tabular}{lr}" in latex
    assert r"\_\textless{}script\textgreater{}alert('m')" in latex
    assert r"/\$\textbackslash{}x\$ & 1 \\" in latex
    lines = odd("export", "--format", "md", *chosen).out.splitlines()
    assert lines[:2] == ["| model | rank |", "| --- | ---: |"]
    assert lines[2] == r"| \_\<script\>alert('m')\</script\>/\$\\x\$ | 1 |"
    assert MODEL not in latex


def test_latex_spells_out_what_pdflatex_cannot_read_or_would_join():
    out = io.StringIO()
    write_text(out, "tex", pl.DataFrame({"unit": ["σ ≥ d′", "a--b?`"]}))
    assert r"$\sigma$ $\geq$ d$'$ \\" in out.getvalue()
    assert r"a-{}-b?\textasciigrave{} \\" in out.getvalue()


def test_a_printed_ranking_says_that_its_winner_is_rejected(odd):
    header, _, winner = odd("export", "--format", "md", "--dataset", "tosses").out.splitlines()
    assert header.endswith("| adequate |")
    assert winner.endswith("| no |")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["tosses.csv"], "--overwrite"),
        (["deciban.db"], "must end in"),
        (["a.csv", "--view", "fits", "--view", "runs"], "holds one view"),
        (["a.csv", "--view", "fit"], "Did you mean 'fits'"),
        (["a.csv", "--columns", "rnak"], "Did you mean 'rank'"),
        (["a.csv", "--dataset", "toses"], "Did you mean 'tosses'"),
        (["absent/a.csv"], "no directory"),
        (["--format", "xlsx"], "cannot be printed"),
    ],
)
def test_bad_requests_write_nothing(odd, arguments, complaint):
    data = (odd.folder / "tosses.csv").read_bytes()
    result = odd("export", *arguments)
    assert result.code == 2
    assert complaint in result.err
    assert not (odd.folder / "a.csv").exists()
    assert (odd.folder / "tosses.csv").read_bytes() == data
