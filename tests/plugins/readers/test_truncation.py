import numpy as np
import pytest

from deciban import InputError, ReadOptions
from deciban.plugins.readers import delimited
from deciban.plugins.readers.delimited import DelimitedText
from tests.loading import written
from tests.reading import read_table

RANDOM = np.random.default_rng(0)
LAST_COLUMNS = {
    "binary": [*RANDOM.integers(0, 2, 40), 1],
    "label": [*RANDOM.choice(["left", "right"], 40), "right"],
    "fixed decimals": [f"{value:.3f}" for value in [*RANDOM.uniform(0.3, 2, 39), 0.5, 0.637]],
    "milliseconds": [*RANDOM.integers(300, 1500, 40), 637],
    "quoted": [*['"a, b"', '"c"'] * 20, '"a, b"'],
}


def make_text(last_column):
    rows = [f"s{i // 10:02},{i},{value}" for i, value in enumerate(LAST_COLUMNS[last_column])]
    return "\n".join(["subject,trial,value", *rows])


def count_rows(text):
    return DelimitedText().read(text.encode(), ReadOptions()).height


@pytest.fixture(params=["csv module", "polars"])
def each_parser(request, monkeypatch):
    if request.param == "polars":
        monkeypatch.setattr(delimited, "_SAMPLE_SIZE", 100)


@pytest.mark.parametrize("last_column", LAST_COLUMNS)
def test_read_with_cut_at_each_position_of_last_row_raises(each_parser, last_column):
    text = make_text(last_column)
    assert count_rows(text) == count_rows(text + "\n") == 41
    for end in range(text.rindex("\n") + 2, len(text)):
        with pytest.raises(InputError, match=r"row 42 .*cut short"):
            count_rows(text[:end])


def test_read_with_short_last_row_and_newline_names_file_and_row(tmp_path):
    with pytest.raises(InputError, match=r"trials\.csv: row 43 is cut short: it has 2 of 3"):
        read_table(written(tmp_path, make_text("binary") + "\ns04,41\n"))


@pytest.mark.parametrize("footer", ["END OF FILE", "Total,41", "# saved", "Rate,n/a", "  "])
def test_read_with_footer_and_no_final_newline_succeeds(each_parser, footer):
    assert count_rows(f"{make_text('milliseconds')}\n{footer}") >= 41


def test_read_with_unanswered_last_trial_and_no_final_newline_succeeds():
    rows = [f"{i},{i % 2},0.5" for i in range(40)]
    assert count_rows("\n".join(["trial,correct,rt", *rows, "40,,"])) == 41


def test_read_with_ragged_rows_throughout_succeeds(each_parser):
    rows = [f"s1,{i}" if i % 5 == 0 else f"s1,{i},0.5" for i in range(41)]
    assert count_rows("\n".join(["subject,trial,rt", *rows])) == 41


def test_read_whole_file_without_final_newline_is_rarely_refused():
    """A last value can be shorter than all others by chance. That must stay below 1 in 200."""
    random, refusal_count = np.random.default_rng(1), 0
    for decimals in (0, 2, 3, 15) * 50:
        times = (0.2 + random.lognormal(-1, 0.5, 60)) * (1000 if decimals == 0 else 1)
        rows = [f"{i % 2},{time:.15g}" for i, time in enumerate(times.round(decimals))]
        try:
            count_rows("\n".join(["correct,rt", *rows]))
        except InputError:
            refusal_count += 1
    assert refusal_count <= 1
