import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deciban.loading import cells, columns


def read(*text, **options):
    return cells.typed(cells.tidied(pl.Series("x", text)), **options).to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (["0,25", "1,259", "1.234,5"], [0.25, 1.259, 1234.5]),
        (["0.25", "1,259", "1 234.5"], [0.25, 1259, 1234.5]),
        (["−3", "+2", "2.5E-01", "12.5%"], [-3, 2, 0.25, 0.125]),
        (["1", "", "NA", "n/a", "None", "NULL", "undefined", ".", "none"], [1, *[None] * 8]),
        (["[0.4]", "[]", "[np.float64(0.5)]"], [0.4, None, 0.5]),
        (["TRUE", "false"], [True, False]),
        (["1.259", "2.301", "999"], [1.259, 2.301, 999]),
        (["['left']", " right "], ["left", "right"]),
    ],
)
def test_spellings(text, expected):
    assert read(*text) == expected


@pytest.mark.parametrize(
    "text",
    [
        ["001", "100"],
        ["12345678901234567890"],
        ["none", "valid"],
        ["1,250", "640"],
        ["1.250", "640", "700", "851"],
        ["0,5", "0.5"],
        ["[0.4, 0.5]"],
    ],
)
def test_codes_and_ambiguous_numbers_stay_text(text):
    assert read(*text) == text


def test_the_files_decimal_mark_settles_a_column():
    assert read("1,250", "640", mark=",") == [1.25, 640]
    assert read("1,250", "640", mark=".") == [1250, 640]


def test_identifiers_are_numbers_only_if_nothing_is_lost():
    assert read("1.1", "1.10", identifier=True) == ["1.1", "1.10"]
    assert read("1.0", "2.0", identifier=True) == [1, 2]


SPELLINGS = [
    "1",
    "-20",
    "640",
    "0.5",
    "2.0",
    "1.250",
    "0,5",
    "007",
    "1e3",
    "",
    "NA",
    "none",
    "True",
]
SPELLINGS += ["left", " 3 ", "[0.4]", "5%", "inf"]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(SPELLINGS), min_size=1, max_size=3))
def test_the_bulk_path_agrees_with_one_column_at_a_time(text):
    tidy = columns.normalize_columns([pl.Series("w", ["a"] * len(text)), pl.Series("x", text)])
    typed, _ = columns.typed(tidy, None, ())
    assert typed[1].to_list() == read(*text)
