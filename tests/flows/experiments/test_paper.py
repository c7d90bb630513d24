"""The `paper` experiment, and its downloads from a server on this machine."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from iblearn.flows.experiments.downloads import UnavailableError, content_hash, fetch

pytestmark = pytest.mark.slow


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `server.folder`, and lists what was asked for in `server.requests`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            httpd.requests.append(self.path)

        def log_error(self, *_):
            pass

    monkeypatch.delenv("IBL_DATA_DIR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache" / name)
    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as httpd:
        httpd.folder, httpd.requests = folder, []
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_a_file_is_downloaded_once_whatever_its_separators(ibl, pets, server, query, tmp_path):
    (server.folder / "pets.data").write_bytes(pets.read_bytes().replace(b"\n", b"\r\n") + b"\n")
    (tmp_path / "web.toml").write_text(
        f'trials = 1\n[[datasets]]\ntarget = "kind"\ndownload.url = "{server.url}/pets.data"\n'
        f'download.content_hash = "{content_hash(pets)}"'
    )
    ibl("run", "web.toml", "--direct")
    ibl("run", "web.toml", "--direct")
    assert server.requests == ["/pets.data"]
    assert query("select name, rows from datasets") == [{"name": "pets", "rows": 120}]


def test_a_missing_or_wrong_download_is_refused_and_not_kept(pets, server):
    url, expected = f"{server.url}/pets.data", content_hash(pets)
    with pytest.raises(UnavailableError, match="404"):
        fetch(url, expected)
    (server.folder / "pets.data").write_text(pets.read_text().replace("pony", "mule", 1))
    with pytest.raises(UnavailableError, match="not what was expected"):
        fetch(url, expected)
    (server.folder / "pets.data").write_text(pets.read_text().replace(",", " "))
    assert fetch(url, expected).read_text().startswith("weight coat kind")


def test_without_its_files_paper_runs_the_rest_and_says_what_to_do(ibl, query):
    result = ibl("run", "paper", "--trials", 1, "--direct", succeeds=False)
    for wanted in ("primary-tumor", "processed.cleveland", "processed.hungarian", "IBL_DATA_DIR"):
        assert wanted in result.stderr
    assert "published" in result.stdout
    assert {row["dataset"] for row in query("from summary")} == {"voting", "led", "waveform"}
    assert "tree (C4)" in result.stdout
    theirs = "select published_accuracy from published where learner = 'tree' order by dataset"
    assert [100 * row["published_accuracy"] for row in query(theirs)] == pytest.approx(
        [68.3, 95.5, 70.7]
    )
    assert query("select status from runs") == [{"status": "failed"}]


def test_the_published_table_is_reproduced(ibl, query, shared_data, monkeypatch):
    monkeypatch.setenv("IBL_DATA_DIR", str(shared_data / "paper"))
    ibl("run", "paper", "--trials", 300, "--direct", *(f"--learner=ib{n}" for n in "123"))
    summary = query("from published")
    assert len(summary) == 18
    for row in summary:
        assert row["accuracy"] == pytest.approx(row["published_accuracy"], abs=0.04), row
        assert row["storage"] == pytest.approx(row["published_storage"] or 1, abs=0.03), row


def test_the_tree_is_near_the_published_c4(ibl, query, shared_data, monkeypatch):
    monkeypatch.setenv("IBL_DATA_DIR", str(shared_data / "paper"))
    ibl("run", "paper", "--trials", 8, "--learner", "tree", "--direct")
    found = query("from published join summary using (dataset, learner)")
    assert len(found) == 6
    for row in found:  # The tree is slow, so the trials are few and their own error is allowed for.
        assert abs(row["accuracy"] - row["published_accuracy"]) < 0.04 + 2 * row["accuracy_se"], row
