"""Corpus downloads, against a local HTTP server."""

import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from clcl_utils.data import downloads

BODY = gzip.compress(b"a corpus\n" * 50)
CHECKSUMS = {
    "sha256": "sha256:" + hashlib.sha256(BODY).hexdigest(),
    "git-blob": "git-blob:" + hashlib.sha1(f"blob {len(BODY)}\0".encode() + BODY).hexdigest(),
    "gzip": "gzip:",
}
# The status code, Content-Length and body of each response.
RESPONSES = {
    "valid": (200, len(BODY), BODY),
    "missing": (404, 0, b""),
    "truncated": (200, len(BODY), BODY[:20]),
    "truncated without length": (200, None, BODY[:20]),
    "corrupt": (200, len(BODY), BODY[:20] + bytes([BODY[20] ^ 1]) + BODY[21:]),
}


class CorpusHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        status_code, content_length, body = RESPONSES[self.server.response_name]
        self.send_response(status_code)
        if content_length is not None:
            self.send_header("Content-Length", str(content_length))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), CorpusHandler)
    server.request_count = 0
    server.response_name = "valid"
    server.source = {"url": f"http://127.0.0.1:{server.server_port}/file"}
    monkeypatch.setenv("CLCL_DATA", str(tmp_path))
    monkeypatch.setattr(downloads, "load_sources", lambda: {"corpus/file": server.source})
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("algorithm", CHECKSUMS)
@pytest.mark.parametrize("response_name", [name for name in RESPONSES if name != "valid"])
def test_failed_download_leaves_no_file_and_a_retry_is_cached(server, tmp_path, algorithm, response_name):
    server.source["checksum"] = CHECKSUMS[algorithm]
    server.response_name = response_name
    with pytest.raises(FileNotFoundError, match=r"Get it from http://127.* and save it as .*corpus.file"):
        downloads.fetch_corpus_file("corpus/file")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]

    server.response_name = "valid"
    server.request_count = 0
    for _ in range(2):
        assert downloads.fetch_corpus_file("corpus/file").read_bytes() == BODY
    assert server.request_count == 1


def test_existing_file_is_used_without_a_request(server, write_data_file):
    write_data_file("corpus/file", "local version")
    assert downloads.fetch_corpus_file("corpus/file").read_text() == "local version"
    assert server.request_count == 0
