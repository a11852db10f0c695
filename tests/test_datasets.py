"""The manual's data sets: parsing of the upstream files, and downloads over loopback."""

import hashlib
import http.server
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from statlssvm_fast import datasets

CONTENT = b"rownames,time,value\n1,1871,5\n2,1872,7.5\n"


@pytest.mark.parametrize("name", datasets.NAMES)
def test_each_dataset_matches_its_csv(name, read_table, upstream_data):
    data, expected = datasets.load(name.upper()), read_table(name)
    assert data.names == tuple(expected.columns)
    np.testing.assert_allclose(np.column_stack([data.X, data.y]), expected.to_numpy(), rtol=1e-14)
    assert "(19" in data.source


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Serve ``body`` as the Nile data set, with a Content-Length of ``length``."""
    state = SimpleNamespace(body=CONTENT, length=len(CONTENT), paths=[], cache=tmp_path / "cache")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(state.length))
            self.end_headers()
            self.wfile.write(state.body)

    original = datasets._ORIGINALS["nile"]._replace(sha256=hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setitem(datasets._ORIGINALS, "nile", original)
    monkeypatch.setattr(datasets.pooch, "os_cache", lambda _: state.cache)
    monkeypatch.delenv("STATLSSVM_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as state.http:
        monkeypatch.setattr(datasets, "_ADDRESS", f"http://127.0.0.1:{state.http.server_port}/")
        threading.Thread(target=state.http.serve_forever, args=(0.01,)).start()
        yield state
        state.http.shutdown()


def test_dataset_is_downloaded_once(server):
    assert datasets.load("nile").y.tolist() == datasets.load("nile").y.tolist() == [5, 7.5]
    assert server.paths == ["/" + datasets._ORIGINALS["nile"].path]


def test_corrupted_cache_is_downloaded_again(server):
    datasets.load("nile")
    next(server.cache.iterdir()).write_bytes(b"damaged")
    assert datasets.load("nile").y.tolist() == [5, 7.5]


@pytest.mark.parametrize("failure", ["wrong hash", "truncated", "no network"])
def test_failed_download_leaves_no_file(server, failure):
    server.body = CONTENT.replace(b"5", b"6") if failure == "wrong hash" else CONTENT[:25]
    if failure == "no network":
        server.http.shutdown()
        server.http.server_close()
    with pytest.raises(OSError, match=r"(?s)Cannot download http.*Nile\.csv.*STATLSSVM_DATA"):
        datasets.load("nile")
    assert not list(server.cache.glob("*"))


def test_local_directory_is_hash_checked(monkeypatch, tmp_path):
    monkeypatch.setenv("STATLSSVM_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"Nile\.csv does not exist"):
        datasets.load("nile")
    path = tmp_path / datasets._ORIGINALS["nile"].path
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT)
    with pytest.raises(OSError, match="hash differs"):
        datasets.load("nile")
    with pytest.raises(ValueError, match="'lidar', 'mcycle'"):
        datasets.load("iris")
