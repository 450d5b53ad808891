import pickle

import pytest

from deciban import InputError
from tests.loading import written
from tests.reading import read_table

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00ff\nsize 12\n"
ERROR_PAGE = "\n<!DOCTYPE html>\n<html><title>404, not found</title></html>\n"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        *((f"a.{end}", LFS_POINTER, "Git LFS") for end in ("csv", "csv.gz", "mat", "zip", "xlsx")),
        *((f"a.{end}", ERROR_PAGE, "HTML page") for end in ("csv", "json", "parquet")),
        ("a.edat2", b"\xd0\xcf\x11\xe0", "E-Prime data file"),
        ("a.csv", "%PDF-1.7\n", "PDF"),
        ("a.log", "1.2345 \tEXP \tCreated window\n", "PsychoPy event log"),
        ("a.csv", b"PK\x03\x04\0\0", r"zip archive .* ending \.zip or \.xlsx"),
    ],
)
def test_unreadable_file_is_named_for_what_it_is(tmp_path, name, content, expected):
    with pytest.raises(InputError, match=f"{name}: it is .*{expected}"):
        read_table(written(tmp_path, content, name))


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_pickle_under_any_name_is_named_and_never_loaded(tmp_path, monkeypatch, protocol):
    path = written(tmp_path, pickle.dumps({"rt": [0.5]}, protocol), "a.dat")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    with pytest.raises(InputError, match="Python pickle"):
        read_table(path)
