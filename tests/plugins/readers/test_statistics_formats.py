import gzip
import sys
from pathlib import Path

import polars as pl
import pytest

from deciban import InputError, ReadOptions
from deciban.plugins.readers import RData, Spss
from tests.loading import loaded, values, written
from tests.reading import read_table

DIRECTORY = Path(__file__).parent
R_TRIALS = {
    "subject": ["René", "René", "007", None],
    "level": [10, 2, 2, 10],
    "correct": [True, None, False, True],
    "block": [1, None, 2, 2],
    "rt": [0.5, None, None, 0.1234567890123],
    "key": ["f", None, "j", "f"],
    "day": ["2024-03-01"] * 4,
    "wait": [60, 120, 180, 240],
    "rating": [1, None, 2, None],
    "noise_1": [1, 2, 3, 4],
    "noise_2": [5, 6, 7, 8],
    "presses": ["0.5", "[0.25, 0.75]", None, "1.0"],
}


def test_rds_written_by_r_keeps_factor_labels_and_missing_values():
    """write_r_files.R wrote the file."""
    pytest.importorskip("rdata")
    assert read_table(DIRECTORY / "trials.rds").to_dict(as_series=False) == R_TRIALS


def test_rdata_with_several_tables_requires_sheet():
    pytest.importorskip("rdata")
    path = DIRECTORY / "workspace.RData"
    with pytest.raises(InputError, match=r"trials, confusions, study\$practice .* --sheet"):
        read_table(path)
    with pytest.raises(InputError, match="no table 'double'"):
        read_table(path, sheet="double")
    assert read_table(path, sheet="trials").to_dict(as_series=False) == R_TRIALS
    assert read_table(path, sheet="study$practice").shape == (2, 3)
    assert read_table(path, sheet="confusions").rows() == [("a", 9, 1), ("b", 2, 8)]


def test_rds_over_unpacked_limit_raises(tmp_path, monkeypatch):
    pytest.importorskip("rdata")
    monkeypatch.setattr(RData, "max_bytes", 1000)
    with pytest.raises(InputError, match="unpacks beyond"):
        read_table(written(tmp_path, gzip.compress(bytes(1001)), "a.rds"))


@pytest.mark.parametrize("compress", [False, True])
def test_sav_keeps_codes_adds_labels_and_blanks_user_missing(tmp_path, monkeypatch, compress):
    pyreadstat = pytest.importorskip("pyreadstat")
    path = tmp_path / "a.sav"
    columns = {"subject": ["007", "Zoë", "Zoë"], "rating": [1.0, 2, 9], "rt": [0.5, -1, 0.75]}
    pyreadstat.write_sav(
        pl.DataFrame(columns),
        path,
        compress=compress,
        variable_value_labels={"rating": {1: "sure", 9: "no answer"}, "rt": {-1: "timeout"}},
        missing_ranges={"rating": [9], "rt": [{"lo": -9, "hi": 0}]},
    )
    assert read_table(path).to_dict(as_series=False) == {
        "subject": ["007", "Zoë", "Zoë"],
        "rating": [1, 2, None],
        "rating_label": ["sure", None, None],
        "rt": [0.5, None, 0.75],
    }
    monkeypatch.setattr("deciban.core.reader.MAX_ROWS", 2)
    with pytest.raises(InputError, match="over the limit"):
        Spss().read(path.read_bytes(), ReadOptions())


@pytest.mark.parametrize(
    ("labels", "expected"),
    [({0: "Error", 1: "Correct"}, [0, 1, 1]), ({0: "Correct", 1: "Error"}, [1, 0, 0])],
)
def test_sav_accuracy_follows_its_value_labels(tmp_path, labels, expected):
    pyreadstat = pytest.importorskip("pyreadstat")
    table = pl.DataFrame({"correct": [0.0, 1, 1], "rt": [0.5, 0.6, 0.7]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels={"correct": labels})
    assert values(loaded(tmp_path / "a.sav", task="choice-rt"), "correct") == expected


@pytest.mark.parametrize(
    ("name", "data", "library"),
    [
        ("a.rds", b"X\n", "rdata"),
        ("a.sav", b"$FL2", "pyreadstat"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\x00\x02IM", "h5py"),
    ],
)
def test_optional_format_names_damage_or_missing_library(
    tmp_path, monkeypatch, name, data, library
):
    path = written(tmp_path, data, name)
    with pytest.raises(InputError, match=f"{name}: "):
        read_table(path)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"pip install {library}$"):
        read_table(path)
