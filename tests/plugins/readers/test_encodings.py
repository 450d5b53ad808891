import pytest

from tests.loading import loaded

LABELS = ["René", "Søren", "5°", "µs", "±2", "€5", "½", "“x”", "×", "É", "Łukasz", "←", "日本"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_file_with_rare_symbol_keeps_its_label(tmp_path, encoding):
    path = tmp_path / "trials.csv"
    for label in LABELS[:10] if encoding == "cp1252" else LABELS:
        text = f"subject,stimulus,response\n{label},1,1\n{label},0,0\n"
        path.write_bytes(text.encode(encoding))
        assert loaded(path, task="detection").frame()["subject"].to_list() == [label] * 2
