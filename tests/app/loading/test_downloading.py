import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest

from deciban import InputError
from tests.reading import read_table

TABLE = pl.DataFrame({"correct": [1, 0], "rt": [0.5, 0.6]})
BUFFER = io.BytesIO()
TABLE.write_parquet(BUFFER)
DATA = BUFFER.getvalue()
CHECKSUM = hashlib.sha256(DATA).hexdigest()
RESPONSES = {
    "/download.php": (302, {"Location": "/files/trials.parquet?key=1"}, b""),
    "/files/trials.parquet?key=1": (200, {}, DATA),
    "/trials.parquet": (302, {"Location": "/blob.bin"}, b""),
    "/blob.bin": (200, {}, DATA),
    "/stated.csv": (200, {"Content-Disposition": 'attachment; filename="../../a.parquet"'}, DATA),
    "/encoded": (200, {"Content-Disposition": "attachment; filename*=UTF-8''%C3%A9.parquet"}, DATA),
    "/short": (200, {"Content-Length": len(DATA)}, DATA[:100]),
    "/short-chunks": (200, {"Transfer-Encoding": "chunked"}, b"64\r\n" + DATA[:100] + b"\r\n"),
    "/login": (200, {}, b"<!doctype html><p>Log in</p>"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = RESPONSES[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server_url(tmp_path, monkeypatch):
    monkeypatch.setenv("DECIBAN_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("route", ["/download.php", "/trials.parquet", "/stated.csv", "/encoded"])
def test_download_takes_format_from_response_and_is_cached(
    tmp_path, monkeypatch, server_url, route
):
    assert read_table(server_url + route, sha256=CHECKSUM).equals(TABLE)
    assert [path.parent.name for path in tmp_path.rglob("*.parquet")] == [CHECKSUM]
    monkeypatch.delitem(RESPONSES, route)
    assert read_table(server_url + route, sha256=CHECKSUM).equals(TABLE)


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("/short", f"cut short after 100 of {len(DATA):,} bytes"),
        ("/short-chunks", "cut short after 100 bytes"),
        ("/login", "HTML page"),
    ],
)
def test_failed_download_is_not_reported_as_changed_checksum(tmp_path, server_url, route, expected):
    with pytest.raises(InputError, match=expected):
        read_table(server_url + route, sha256=CHECKSUM)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
