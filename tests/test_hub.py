"""Downloads from a local mock of the Hub."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clcl_utils.encoding.hub import ModelSource

COMMIT = "a" * 40
SCRIPT = """
import clcl_utils as cu
print(cu.UsageClassifier.from_pretrained("owner/model", revision="v1").predict("It [sank].").p_figurative.item())
print(cu.SenseEncoder("owner/model", revision="v1").encode("ins Gras beißen").shape)
"""


def build_hub_handler(files, failure_statuses):
    """Serve the revision v1 of owner/model. The first downloads are answered with `failure_statuses`."""

    class HubHandler(BaseHTTPRequestHandler):
        def get_body(self, path):
            if "owner/model" not in path or not {"v1", COMMIT} & set(path.split("/")) or path.endswith("templates"):
                return None
            if "/tree/" in path:
                listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": COMMIT} for name in files]
                return json.dumps(listing).encode()
            if path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                return json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": siblings}).encode()
            return files.get(path.rpartition("/")[2])

        def do_GET(self):
            if failure_statuses and "/resolve/" in self.path:
                self.send_error(failure_statuses.pop())
                return
            body = self.get_body(self.path.partition("?")[0]) or b""
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", len(body))
            if not body:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    return HubHandler


def test_revision_downloads_despite_transient_errors_and_then_loads_offline(classifier, tmp_path):
    classifier.save_pretrained(tmp_path / "model")
    files = {path.name: path.read_bytes() for path in (tmp_path / "model").iterdir()}
    failure_statuses = [429, 503]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_ETAG_TIMEOUT": "1500000000"}

    def run_script():
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True, timeout=200)

    with ThreadingHTTPServer(("127.0.0.1", 0), build_hub_handler(files, failure_statuses)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        online_output = run_script()
        server.shutdown()
    assert not failure_statuses
    expected = classifier.predict("It [sank].").p_figurative.item()
    assert float(online_output.split()[0]) == pytest.approx(expected, abs=1e-5)
    assert run_script() == online_output


def test_download_error_names_the_underlying_cause():
    def fail_to_load(*_, **__):
        try:
            raise OverflowError("timeout is too large")
        except OverflowError as error:
            raise OSError("Can't load the configuration") from error

    with pytest.raises(FileNotFoundError, match=r"(?s)owner/model.*OverflowError: timeout is too large"):
        ModelSource("owner/model").load(fail_to_load)
