"""Copy colab_setup.py into the notebooks, and save them with the outputs of the quick profile.

Notebook 07 also produces the README's figure.

./run_all.sh python scripts/refresh_notebooks.py [NN ...]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from clcl_utils.notebook.parameters import select_notebooks
from clcl_utils.notebook.runner import remove_progress_outputs

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent


def refresh_notebook(path: Path) -> None:
    """Execute a notebook and save it in place.

    The working directory is temporary, so that the saved outputs hold no message about earlier outputs.

    Args:
        path: Path of the notebook.
    """
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if "colab" in cell.metadata.get("tags", []):
            cell.source = (PROJECT_DIRECTORY / "scripts" / "colab_setup.py").read_text("utf-8").strip()
    with tempfile.TemporaryDirectory() as working_directory:
        client = NotebookClient(notebook, timeout=None, record_timing=False, store_widget_state=False)
        client.execute(cwd=working_directory)
        if path.name.startswith("07"):
            figure_path = Path(working_directory, "outputs", path.stem, "versus_published.png")
            shutil.copy(figure_path, PROJECT_DIRECTORY / "docs")
    remove_progress_outputs(notebook)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    os.environ["CLCL_CACHE"] = str(Path(os.environ.get("CLCL_CACHE") or PROJECT_DIRECTORY / "outputs/cache").resolve())
    for notebook_path in select_notebooks(PROJECT_DIRECTORY / "notebooks", sys.argv[1:]):
        refresh_notebook(notebook_path)
