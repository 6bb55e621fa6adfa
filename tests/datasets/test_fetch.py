import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fewword.datasets.fetch import DataFile, DataSet, catalogue, fetch_set
from fewword.errors import InputError

CONTENT = b"".join(b"Line %d of the text.\n" % number for number in range(20_000))
DIGEST = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.ranges else 0
        self.server.starts.append(start)
        if self.path == "/gone":
            self.send_error(404)
            return
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        self.wfile.write(CONTENT[start:][: self.server.limit])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts = []
        server.limit = None
        server.ranges = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch(server, folder, paths=("/text",), digest=DIGEST, name="a.txt", mirror=None):
    urls = tuple(f"http://127.0.0.1:{server.server_port}{path}" for path in paths)
    dataset = DataSet("demo", "text", "", "", (DataFile(name, f"corpora/{name}", len(CONTENT), digest, urls),))
    return fetch_set(dataset, folder / "data", folder / "downloads", mirror) / name


def test_a_download_happens_once(server, tmp_path):
    assert fetch(server, tmp_path).read_bytes() == CONTENT
    assert fetch(server, tmp_path).read_bytes() == CONTENT
    assert server.starts == [0]
    assert not list((tmp_path / "downloads").iterdir())


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_is_resumed_or_begun_again(server, tmp_path, ranges):
    server.limit = 50_000
    with pytest.raises(InputError, match="again to resume"):
        fetch(server, tmp_path)
    assert not (tmp_path / "data").exists()
    server.limit = None
    server.ranges = ranges
    assert fetch(server, tmp_path).read_bytes() == CONTENT
    assert server.starts == [0, 50_000, 100_000, 150_000 if ranges else 0]


def test_a_wrong_digest_adds_nothing(server, tmp_path):
    with pytest.raises(InputError, match="/text: wrong SHA-256"):
        fetch(server, tmp_path, digest="0" * 64)
    assert [path.name for path in tmp_path.rglob("*")] == ["downloads"]


def test_the_next_address_is_tried_and_the_name_decides_compression(server, tmp_path):
    assert gzip.decompress(fetch(server, tmp_path, ("/gone", "/text"), name="a.txt.gz").read_bytes()) == CONTENT


def test_a_mirror_is_checked_too(server, tmp_path):
    copy = tmp_path / "corpora" / "a.txt.gz"
    copy.parent.mkdir()
    copy.write_bytes(gzip.compress(b"something else"))
    with pytest.raises(InputError, match="wrong SHA-256"):
        fetch(server, tmp_path, name="a.txt.gz", mirror=tmp_path)
    copy.write_bytes(gzip.compress(CONTENT))
    assert fetch(server, tmp_path, name="a.txt.gz", mirror=tmp_path).read_bytes() == copy.read_bytes()
    assert not server.starts


def test_a_set_with_no_address_asks_for_a_mirror(server, tmp_path):
    with pytest.raises(InputError, match="Give --mirror"):
        fetch(server, tmp_path, paths=())


def test_the_list_and_a_mistyped_name(cli):
    listed = {row["name"]: row for row in json.loads(cli("fetch", "--list", "--json").out)}
    assert listed["wikitext-103"]["from"] == "untested address"
    assert listed["novels"]["from"] == "--mirror only"
    cli("fetch", "chimaera").refused("Did you mean chimera?")


def test_every_listed_set_has_files():
    assert [name for name, dataset in catalogue().items() if not dataset.files] == []
