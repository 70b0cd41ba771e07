"""Notebook 08's widget, in Chromium against JupyterLab. It needs `pip install playwright`, and chromium on the PATH."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest

NOTEBOOK_PATH = Path(__file__).parents[1] / "notebooks" / "08_your_own_text.ipynb"


def write_tiny_notebook(path):
    """Write notebook 08's code cells, without the solutions, in the tiny profile."""
    notebook = nbformat.read(NOTEBOOK_PATH, as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [cell for cell in code_cells if "solution" not in cell.metadata.get("tags", [])]
    notebook.cells[0].source += '\nprofile = "tiny"'
    nbformat.write(notebook, path)


def wait_until_listening(server, port):
    while server.poll() is None:
        with socket.socket() as connection:
            if connection.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail(f"JupyterLab exited with status {server.returncode}.")


@pytest.fixture
def notebook_url(tmp_path):
    """Start JupyterLab on a free local port, and yield the URL of the notebook."""
    write_tiny_notebook(tmp_path / "08.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    token = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    command += ["--expose-app-in-browser", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = {"JUPYTER_TOKEN": token, "JUPYTER_CONFIG_DIR": str(tmp_path), "JUPYTER_PREFER_ENV_PATH": "1"}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment) as server:
        try:
            wait_until_listening(server, port)
            yield f"http://127.0.0.1:{port}/lab/tree/08.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.mark.slow
def test_widget_annotates_typed_text_and_escapes_html(notebook_url, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(180_000)
        page.goto(notebook_url)
        page.get_by_text("| Idle").wait_for()
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
        page.locator(".jp-Notebook .jp-Cell").last.scroll_into_view_if_needed()
        page.locator(".widget-textarea textarea").fill("<i>Ben</i> was pulling my leg.")
        page.get_by_role("button", name="Annotate").click()
        result = page.locator(".widget-html-content")
        assert result.locator("mark").first.inner_text().startswith("pulling")
        assert "<i>Ben</i>" in result.inner_text()
        page.screenshot(path=tmp_path / "widget.png")
