# ruff: noqa: F811
from html.parser import HTMLParser

from tests.odd_lab import DATASET, MODEL, PLUGIN, UNITS, odd, own_odd  # noqa: F401


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_complete_and_self_contained(odd, tmp_path):
    assert odd("report", tmp_path / "r.html").code == 0
    page = Parsed(tmp_path / "r.html")
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert not {"script", "b", "em", "u"} & set(page.tags)
    assert page.tags.count("img") == page.tags.count("figure") == 4 + 3
    for expected in (
        *(DATASET, *UNITS, f"{MODEL} is best by BIC", "itself rejected", "Does each model fit?"),
        *("Tests between models", "no finite maximum", "1,000 trials", "Vuong's test"),
        *("<em>Tosses</em> (simulated)", "Bernoulli (1713)"),
    ):
        assert expected in page.text


def test_the_methods_claim_only_what_was_done(odd, tmp_path):
    assert odd("report", tmp_path / "r.html", "--dataset", "tosses", "--no-figures").code == 0
    page = Parsed(tmp_path / "r.html")
    assert "We fitted biased by maximum likelihood" in page.text
    assert "img" not in page.tags
    assert not [word for word in ("Vuong", "bootstrap", "Holm", DATASET) if word in page.text]


def test_a_figure_that_raises_costs_only_itself(own_odd):
    own_odd.write("odd.py", PLUGIN.replace("seen = data", "seen = 1 / 0, data"))
    result = own_odd("report", "r.html", "--dataset", "tosses", "--plugin", "odd.py")
    page = Parsed(own_odd.folder / "r.html")
    assert result.code == 1
    assert "the figure 'hands' failed: ZeroDivisionError" in page.text
    assert page.tags.count("figure") == 2


def test_a_refused_report_leaves_the_old_one(odd, tmp_path):
    (tmp_path / "r.html").write_text("old")
    assert odd("report", tmp_path / "r.html", "--dataset", "absent", "--overwrite").code == 2
    assert odd("report", "deciban.db").code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
