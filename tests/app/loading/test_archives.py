import gzip
import zipfile

import pytest

from deciban import InputError
from tests.loading import loaded, values, written
from tests.reading import read_contents, read_table


def make_trials(first_rt):
    return "correct,rt\n" + "".join(f"{i % 2},{first_rt + i / 8}\n" for i in range(6))


def write_archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_zip_members_are_subjects_and_other_files_are_skipped(tmp_path):
    members = {
        "study/": "",
        "study/s10.csv.gz": gzip.compress(make_trials(0.3).encode()),
        "study/s9.csv": make_trials(0.4),
        "study/s9.psydat": "(dp0\n",
        "study/README.txt": "Two observers",
        "study/analysis.R": "x <- 1",
        "study/.DS_Store": "\0",
        "__MACOSX/study/._s9.csv": "\0",
    }
    path = write_archive(tmp_path / "a.zip", members)
    assert values(loaded(path, task="choice-rt"), "subject", "rt")[::6] == [
        ("s9", 0.4),
        ("s10", 0.3),
    ]
    assert "README.txt" in read_contents(path).notes[0]


def test_zip_pattern_selects_members_and_names_columns(tmp_path):
    members = {"raw\\007_day1.csv": make_trials(0.3), "raw/8_day2.csv": make_trials(0.4)}
    path = write_archive(tmp_path / "a.zip", members | {"ages.xlsx": ""})
    with pytest.raises(InputError, match=r"several formats.*a\.zip/\*\*/\*\.csv"):
        read_table(path)
    assert read_table(f"{path}/**/*.csv").height == 12
    assert read_table(f"{path}/raw/8_day2.csv").height == 6
    assert read_table(f"{path}/raw/[!8]*.csv")["rt"][0] == 0.3
    table = read_table(f"{path}/raw/{{subject}}_day{{session}}.csv")
    assert table.select("subject", "session").rows()[::6] == [("007", 1), ("8", 2)]
    with pytest.raises(InputError, match=r"no member matches '\*\.tsv'"):
        read_table(f"{path}/*.tsv")


def test_zip_for_each_subject_takes_subject_from_pattern(tmp_path):
    for subject, first_rt in (("ann", 0.3), ("bob", 0.4)):
        write_archive(tmp_path / f"{subject}.zip", {"data.csv": make_trials(first_rt)})
    assert read_table(f"{tmp_path}/{{subject}}.zip")["subject"].to_list()[::6] == ["ann", "bob"]


def test_zip_over_unpacked_limit_raises_before_unpacking(tmp_path, monkeypatch):
    path = write_archive(tmp_path / "a.zip", {f"{i}.csv": "0" * 4000 for i in range(3)})
    monkeypatch.setattr("deciban.loading.archives.MAX_BYTES", 10_000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(InputError, match=r"a\.zip: it unpacks to .* over the limit"):
        read_table(path)


def test_zip_with_damage_names_archive_and_member(tmp_path):
    path = write_archive(tmp_path / "a.zip", {"s1.csv": make_trials(0.3) + "1"})
    with pytest.raises(InputError, match=r"a\.zip.s1\.csv: row 8 is cut short"):
        read_table(path)
    data = path.read_bytes()
    with pytest.raises(InputError, match=r"a\.zip.s1\.csv: it is damaged"):
        read_table(written(tmp_path, data[:45] + b"xx" + data[47:], "a.zip"))
    with pytest.raises(InputError, match="not a whole zip"):
        read_table(written(tmp_path, data[:-30], "a.zip"))
    with pytest.raises(InputError, match=r"no data file.*s1\.edat2"):
        read_table(write_archive(path, {"s1.edat2": ""}))


@pytest.mark.parametrize(
    ("name", "convert"),
    [
        ("b.csv", str.encode),
        ("b.csv", lambda text: text.replace("\n", "\r\n").strip().encode("utf-16")),
        ("b.csv.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_files_with_same_content_raise_on_disk_and_in_zip(tmp_path, name, convert):
    text = make_trials(0.3)
    members = {"a.csv": text.encode(), "a2.csv": make_trials(0.4).encode(), name: convert(text)}
    files = [written(tmp_path, content, member) for member, content in members.items()]
    for source in (files, write_archive(tmp_path / "a.zip", members)):
        with pytest.raises(InputError, match=rf"{name}: rows 2 to 7 .* same content as a\.csv"):
            read_table(source)


def test_equal_tables_of_four_counts_are_noted_not_refused(tmp_path):
    text = "stimulus,response,count\n1,1,20\n1,0,0\n0,1,0\n0,0,20\n"
    contents = read_contents([written(tmp_path, text, name) for name in ("a.csv", "b.csv")])
    assert contents.table.height == 8
    assert "b.csv holds the same table as a.csv" in contents.notes[0]
