import numpy as np
import pytest
import xlsxwriter

from deciban import InputError, ReadOptions
from deciban.plugins.readers.layout import find_layout
from tests.loading import written
from tests.reading import read_contents, read_table


def find_header_row(text):
    """The header's row number, 0 for none, or None where the reader asks."""
    try:
        layout = find_layout([line.split(",") for line in text.split("|")], ReadOptions())
    except InputError as error:
        assert "--header-row" in str(error)
        return None
    return layout.data_index if layout.header else 0


@pytest.mark.parametrize(
    "text",
    [
        "0.1,0,1|0.1,0,1|0.2,1,1",
        "1,0.43|0,0.51|1,0.62|1,0.47",
        "ann,22,40|bob,26,40|cy,31,40",
        "ann,left,0.5|ann,right,0.6|bob,left,0.7",
        "old,old|new,old|new,new|old,new",
        "old,old|new,new|old,old|new,new|old,old",
        "s01,face12.png,yes|s02,face7.png,no|s03,face3.png,no",
        "apple,old,old|pear,new,old|plum,old,new|fig,new,new",
        "s1,left,NA|s1,right,0.5|s1,left,0.6",
        "1,,0.5,7|2,1,0.6,7|3,0,0.4,7|4,1,0.4,7",
        "A title||1,0.43|0,0.51|1,0.62",
        ",0,1|0.1,0,1|0.2,1,1|0.2,0,1",
        "NaN,0,1|0.1,1,1|0.2,1,1",
        "True,False|False,False|True,True",
        "1,1,1,512|1,1,2,430|1,1,3,470|1,2,1,455",
    ],
)
def test_find_layout_without_header_reports_none(text):
    assert find_header_row(text) == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("stimulus,response|old,old|new,old|new,new|old,new", 1),
        ("stimulus,correct|a,correct|b,wrong|a,wrong|b,correct", 1),
        ("target,correct,rt|target,correct,0.5|lure,wrong,0.6|lure,correct,0.7", 1),
        ("stimulus,1,2,3|1,20,3,1|2,2,18,4|3,0,5,19", 1),
        ("stimulus,3,1,2|1,1,20,3|2,4,2,18|3,19,0,5", 1),
        (",26,33,41|26,20,3,1|33,2,18,4|41,0,5,19", 1),
        ("stimulus,1,2|a,20,3|b,4,19", 1),
        ("name,0.1,0.2,0.4|ann,22,30,38|bob,25,33,40|cy,20,31,39", 1),
        ("subject,10,20,40|s1,12,19,30|s2,25,18,40|s3,20,31,29", 1),
        ("1,2,3,4,5,6|0,1,1,0,1,1|1,1,0,0,1,0|0,0,1,1,0,1", 1),
        ("item,1,2,3|x,left,right,left|y,left,left,right", 1),
        ("STRING,INTEGER,STRING|EXPNAME,SUBJECT,VARIABLE|1,1,2|Name,Subject,RT|a,4,510|a,4,620", 4),
        ("subject,4,age|level,correct,rt|1,0,0.5|2,1,0.6|1,1,0.7|2,1,0.4", 2),
        ("# level,correct,rt|1,0,0.5|2,1,0.6|1,1,0.7", 1),
        ("#DIV/0!,0,1|0.1,0,1|0.2,1,1|0.2,0,1", None),
        ("1,2,3|20,3,1|2,18,4|0,5,19", None),
        ("s1,1,0.5,timeout|s1,2,0.25,0.6|s1,3,0.5,0.7|s1,4,0.25,0.4", None),
        ("1,0,0.5|2,1,0.6|level,correct,rt|1,1,0.7|2,1,0.4|2,0,0.4", None),
    ],
)
def test_find_layout_with_header_finds_it_or_asks(text, expected):
    assert find_header_row(text) == expected


def test_find_layout_on_random_tables_is_never_silently_wrong():
    random = np.random.default_rng(0)
    generators = [
        lambda n: random.integers(0, 2, n),
        lambda n: np.arange(1, n + 1),
        lambda n: random.integers(300, 1500, n),
        lambda n: random.lognormal(size=n).round(3),
        lambda n: random.choice([0.1, 0.2, 0.4], n),
        lambda n: random.choice(["left", "right"], n),
        lambda n: np.full(n, "s07"),
    ]
    question_count = 0
    for _ in range(300):
        chosen = random.integers(0, len(generators), random.integers(2, 7))
        columns = [generators[index](30) for index in chosen]
        text = "|".join(",".join(map(str, row)) for row in zip(*columns, strict=True))
        header = ",".join(["level", "cue", "answer", "time", "side", "who"][: len(columns)])
        assert find_header_row(f"{header}|{text}") == 1, text
        assert find_header_row(text) in (0, None), text
        question_count += find_header_row(text) is None
    assert question_count <= 9


@pytest.mark.parametrize(
    "text",
    [
        "1,0.5\n0,0.75\n1,0.25\n",
        "1;0,5\n0;0,75\n1;0,25",
        "   1.0000000e+00   5.0000000e-01\n   0.0e+00   7.5e-01\n   1.0e+00   2.5e-01\n",
    ],
)
def test_read_headerless_text_keeps_first_row_and_notes_it(tmp_path, text):
    contents = read_contents(written(tmp_path, text))
    rows = contents.table.select("_row", "column_1", "column_2").rows()
    assert rows == [(1, 1, 0.5), (2, 0, 0.75), (3, 1, 0.25)]
    assert contents.notes[0].startswith("'trials.csv': there is no header row")


def test_read_headerless_text_keeps_leading_trial_without_response(tmp_path):
    text = "Pilot study\n1,0.1,,,\n2,0.2,1,0.5,f\n3,0.1,0,0.6,j\n4,0.2,1,0.7,f\n"
    assert read_table(written(tmp_path, text))["column_1"].to_list() == [1, 2, 3, 4]


@pytest.mark.parametrize("mark", ["#", "%"])
def test_read_commented_header_with_spaces_aligns_names(tmp_path, mark):
    table = read_table(written(tmp_path, f"{mark} level correct\n0.5 1\n0.25 0\n0.5 0\n"))
    assert table.to_dict(as_series=False) == {"level": [0.5, 0.25, 0.5], "correct": [1, 0, 0]}


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_header_row_option_overrides_detection(tmp_path, name):
    rows = [(1, 2, 3), (20, 3, 1), (2, 18, 4), (0, 5, 19)]
    path = written(tmp_path, "\n" + "".join("{},{},{}\n".format(*row) for row in rows), name)
    if name.endswith("xlsx"):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate(rows, start=1):
                sheet.write_row(index, 0, row)
    with pytest.raises(InputError, match=r"row 2 .* Add --header-row 2"):
        read_table(path)
    assert read_table(path, header_row=0).rows() == rows
    assert read_table(path, header_row=2).columns == ["1", "2", "3"]
    assert read_contents(path, header_row=3).table["_row"].to_list() == [4, 5]
    for empty_row in (1, 9):
        with pytest.raises(InputError, match="empty or past the end"):
            read_table(path, header_row=empty_row)
