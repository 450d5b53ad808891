import json

import pytest

from deciban import InputError
from tests.loading import loaded, written
from tests.reading import read_contents, read_table

HEADER = "*** Header Start ***\nLevelName: Session\nSubject: 007\n*** Header End ***\n"
TRIALS = [{"rt": 0.5, "correct": True}, {"rt": 0.75, "correct": False}]


def format_frame(level, attributes):
    lines = [f"Level: {level}", "*** LogFrame Start ***"]
    lines += [f"{name}: {value}" for name, value in attributes.items()] + ["*** LogFrame End ***"]
    return "".join("\t" * (level - 1) + line + "\n" for line in lines)


def format_trial(rt):
    return format_frame(3, {"Procedure": "Trial", "Dots.RT": rt})


LOG = "".join(
    [
        HEADER,
        format_frame(2, {"Procedure": "Rest"}),
        format_trial(510),
        format_trial(620),
        format_frame(2, {"Procedure": "Block", "Cue": "at 10:30"}),
        format_trial(730),
        format_frame(2, {"Procedure": "Block", "Cue": ""}),
        format_frame(1, {"Subject": "007", "Hand": "left"}),
    ]
)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_eprime_log_rows_inherit_from_enclosing_frames(tmp_path, encoding):
    table = read_table(written(tmp_path, LOG.replace("\n", "\r\n").encode(encoding), "a.txt"))
    assert table.select("Subject", "Hand", "Procedure[Block]", "Cue", "Dots.RT").rows() == [
        ("007", "left", "Rest", None, None),
        ("007", "left", "Block", "at 10:30", 510),
        ("007", "left", "Block", "at 10:30", 620),
        ("007", "left", "Block", None, 730),
    ]


def test_eprime_logs_concatenated_keep_their_subjects(tmp_path):
    aborted = HEADER + format_trial(510)
    table = read_table(written(tmp_path, aborted + aborted.replace("007", "008"), "a.txt"))
    assert table.select("Subject", "Dots.RT").rows() == [("007", 510), ("008", 510)]


@pytest.mark.parametrize(
    ("inner_name", "options"), [("Letter", {}), ("Probe.RT", {"column": "rt=Dots.RT"})]
)
def test_eprime_log_with_subtrials_does_not_repeat_responses(tmp_path, inner_name, options):
    inner_frames = format_frame(4, {inner_name: 1}) * 3
    text = HEADER + inner_frames + format_trial(510) + inner_frames + format_trial(620)
    contents = read_contents(written(tmp_path, text, "a.txt"), **options)
    assert contents.table["Dots.RT"].to_list() == [510, 620]
    assert "below level 3 are left out" in contents.notes[0]


@pytest.mark.parametrize("length", [4, 10, 20, 60])
def test_eprime_log_cut_within_frame_raises(tmp_path, length):
    text = HEADER + format_trial(510) + format_trial(620)[:length]
    with pytest.raises(InputError, match=r"a\.txt: the E-Prime frame at row 1[01] is cut short"):
        read_table(written(tmp_path, text, "a.txt"))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TRIALS) * 2,
        f"{json.dumps(TRIALS, indent=2)},\r\n\r\n" * 2,
        json.dumps([TRIALS, TRIALS]),
        f"{json.dumps({'context': {'browser': 'x'}, 'data': TRIALS})}\n" * 2,
    ],
)
def test_json_text_with_several_results_asks_before_pooling(tmp_path, text):
    path = written(tmp_path, text, "results.txt")
    rows = read_table(path).select("sequence_id", "rt").rows()
    assert rows == [(1, 0.5), (1, 0.75), (2, 0.5), (2, 0.75)]
    with pytest.raises(InputError, match="subject=sequence_id"):
        loaded(path, task="choice-rt")


def test_json_text_cut_short_names_line(tmp_path):
    text = f"{json.dumps(TRIALS)}\n{json.dumps(TRIALS)[:-9]}"
    with pytest.raises(InputError, match=r"a\.txt: line 2 is not valid JSON.*cut short"):
        read_table(written(tmp_path, text, "a.txt"))


@pytest.mark.parametrize("text", ['log,rt\n"{""a"": 1}",0.5\n', 'log\trt\n{"a": 1}\t0.5\n'])
def test_delimited_text_with_json_cells_is_not_read_as_json(tmp_path, text):
    assert read_table(written(tmp_path, text)).rows() == [('{"a": 1}', 0.5)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accented_text_is_decoded_without_option(tmp_path, encoding):
    names = ["Zoë", "São", "Jürg", "Jörg"]
    text = "subject;rt (µs)\r\n" + "".join(f"{name};0,5\r\n" for name in names)
    table = read_table(written(tmp_path, text.encode(encoding)))
    assert (table.columns, table["subject"].to_list()) == (["subject", "rt (µs)"], names)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32", "cp1251", "shift_jis"])
def test_encoding_option_reads_other_encodings(tmp_path, encoding):
    path = written(tmp_path, "subject,rt\nИван,0.5\n".encode(encoding))
    assert read_table(path, encoding=encoding).rows() == [("Иван", 0.5)]


@pytest.mark.parametrize("encoding", ["klingon", "zip"])
def test_encoding_option_with_unknown_name_raises(tmp_path, encoding):
    with pytest.raises(InputError, match="no text encoding"):
        read_table(written(tmp_path, "a,b\n1,2\n"), encoding=encoding)
