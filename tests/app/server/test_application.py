# ruff: noqa: F811
import json
import socket

import pytest
from fastapi.testclient import TestClient

from deciban.registry.discovery import discover
from deciban.server.application import create_app
from deciban.storage.database import open_database, writing
from deciban.storage.runs import start_run
from tests.lab import postgres_database
from tests.odd_lab import DATASET, MODEL, PLUGIN, UNITS, make_odd_lab, odd, own_odd  # noqa: F401

FIT = {"dataset": DATASET, "unit": UNITS[3], "model": MODEL}
PAGES = ["/", "/dataset", "/units", "/unit", "/fit", "/runs", "/diff", "/api"]


def client_of(lab):
    registry = discover([lab.folder / name for name in ("coins.py", "handed.py", "odd.py")])
    return TestClient(create_app(open_database(lab.db), registry), "http://127.0.0.1:8000")


@pytest.fixture(scope="module")
def client(odd):
    return client_of(odd)


@pytest.mark.parametrize("path", PAGES)
def test_pages_escape_names_and_allow_no_scripts(client, path):
    response = client.get(path, params=FIT)
    assert response.status_code == 200
    assert not [tag for tag in ("<script", "<img src=x", '<b>"d"', "<em>") if tag in response.text]
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_a_fits_page_shows_its_provenance(client, odd):
    text = client.get("/fit", params=FIT).text
    (origin,) = client.get("/api/provenance", params=FIT).json()["rows"]
    for name in ("data_hash", "model_fingerprint", "engine_fingerprint", "seed"):
        assert str(origin[name]) in text
    assert f"numpy = {origin['libraries']['numpy']}" in text
    assert "odd.csv" in text


def test_units_can_be_searched(client):
    def found(search):
        text = client.get("/units", params={"dataset": "tosses", "search": search}).text
        return [name for name in ("ann", "bob", "cy") if f">{name}</a>" in text]

    assert (found(""), found("B"), found(".")) == (["ann", "bob", "cy"], ["bob"], [])


def test_following_next_gives_every_row_as_strict_json(client, odd):
    rows, address = [], "/api/estimates?limit=4"
    while address:
        page = json.loads(client.get(address).text, parse_constant=pytest.fail)
        rows, address = rows + page["rows"], page["next"]
    assert len(rows) == odd.sql("SELECT COUNT(*) FROM estimates")[0][0]
    assert [row["value"] for row in rows if FIT.items() <= row.items()] == ["Infinity"]
    assert {type(row["at_bound"]) for row in rows} == {bool}


def test_filters_match_text_exactly(client):
    def found(view, **filters):
        return client.get(f"/api/{view}", params=filters).json()["rows"]

    assert [row["unit"] for row in found("fits", status="unbounded")] == [UNITS[3]]
    assert found("fits", unit="' OR '1'='1") == found("fits", unit="%") == []
    assert {row["unit"] for row in found("lr_tests", group="true")} == {None}
    assert [row["adequate"] for row in found("rankings", dataset="tosses", rank=1)] == [False]


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/api/fits?limit=1001", 422),
        ("/api/fits?sql=SELECT+1", 422),
        ("/api/fits?status=good", 422),
        (f"/api/runs?run_id={10**30}", 422),
        ("/api/fits?cursor=nonsense", 400),
        ("/api/fits?unit=%00", 400),
        ("/diff?before=1&after=9", 404),
        ("/dataset?dataset=<script>", 404),
        ("/fit?dataset=tosses&unit=ann&model=absent", 404),
        ("/figure?dataset=tosses&name=absent", 404),
        ("/docs", 404),
    ],
)
def test_bad_requests_are_explained(client, address, status):
    response = client.get(address)
    assert response.status_code == status
    assert "<script>" not in response.text


def test_it_only_reads_and_answers_only_its_own_host(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {method for operations in paths.values() for method in operations} == {"get"}
    assert client.delete("/api/fits").status_code == 405
    for host, status in (("localhost:1", 200), ("[::1]:1", 200), ("127.0.0.1.example", 400)):
        assert client.get("/api/runs", headers={"Host": host}).status_code == status


def test_it_keeps_working_during_a_run_and_then_shows_its_results(own_odd):
    client, figure = client_of(own_odd), "/figure?dataset=tosses&name=hands"
    before = client.get(figure).content
    with writing(own_odd.db) as connection:
        with connection.begin():
            start_run(connection, "run", {}, {})
        with connection.begin():
            connection.exec_driver_sql("DELETE FROM fit_spans")
            assert client.get("/").status_code == 200
            assert client.get(figure).content == before
            connection.rollback()
    own_odd.toss({"ann": (10, 20)})
    own_odd.run()
    assert client.get(figure).content != before
    assert "2 units removed" in client.get("/diff").text


def test_a_figure_that_raises_shows_why(own_odd):
    own_odd.write("odd.py", PLUGIN.replace("seen = data", "seen = 1 / 0, data"))
    response = client_of(own_odd).get("/figure?dataset=tosses&name=hands")
    assert (response.status_code, response.headers["content-type"]) == (500, "image/svg+xml")
    assert "ZeroDivisionError" in response.text


def test_a_busy_port_is_an_error(odd):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = odd("serve", "--port", busy.getsockname()[1])
    assert result.code == 2
    assert "--port" in result.err


def test_it_serves_postgres(tmp_path):
    with postgres_database() as url:
        client = client_of(make_odd_lab(tmp_path / "lab", url))
        for path in (*PAGES, "/figure"):
            assert client.get(path, params=FIT).status_code == 200, path
        (row,) = client.get("/api/estimates", params=FIT).json()["rows"]
        assert (row["value"], row["derived"]) == ("Infinity", False)


def test_figures_of_a_huge_dataset_say_that_they_show_a_sample(odd, monkeypatch):
    monkeypatch.setattr("deciban.figures.gallery.MOST_UNITS_ON_PAGES", 2)
    client, wanted = client_of(odd), {"dataset": DATASET}
    page = client.get("/dataset", params=wanted).text
    assert f"The figures show 2 of {len(UNITS)} units" in page
    assert f"in {len(UNITS)} units" in page
    assert f"2 of {len(UNITS)} units" in client.get("/figure", params=wanted).text
    assert "The figures show" not in client.get("/unit", params=FIT).text
