"""Runs the notebooks headless with papermill. `run_all.sh` calls this module."""

import argparse
import html
import math
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from traitlets.config import Config

from ..io.atomic import get_file_lock
from ..io.validation import check_choice
from .estimate import FLOAT32_SLOWDOWN, estimate_minutes
from .outputs import write_output
from .parameters import Parameters, assign_parameters, read_default_parameters, select_notebooks
from .profiles import PROFILES

_CHECKPOINT_TIMEOUT_SECONDS = 120
_INTERRUPTED_EXIT_STATUS = 130


class _CheckpointingKernelManager(AsyncKernelManager):
    """Lets a running cell write its checkpoint before shutdown. The base class terminates it after 2.5 seconds."""

    async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
        await self.interrupt_kernel()
        client = self.client()
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        try:
            with suppress(TimeoutError):  # The kernel replies once the interrupted cell has ended.
                await client.kernel_info(reply=True, timeout=_CHECKPOINT_TIMEOUT_SECONDS)
        finally:
            client.stop_channels()
            await super().shutdown_kernel(now=now, restart=restart)


def _is_progress_output(output: NotebookNode) -> bool:
    is_widget = "application/vnd.jupyter.widget-view+json" in output.get("data", {})
    return is_widget or (output.get("name") == "stderr" and "\r" in output.text)


def remove_progress_outputs(notebook: NotebookNode) -> None:
    """Remove the progress bars and widgets, which need a running kernel.

    Args:
        notebook: Executed notebook, which is changed in place.
    """
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_progress_output(output)]


def _escape_braces(path: Path) -> str:
    """Escape `path` for papermill, which treats paths as format strings."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _save_executed_notebook(executed_path: Path, output_directory: Path) -> Path:
    """Copy an executed notebook to `output_directory`, with an HTML page, and return the copy's path."""
    notebook = nbformat.read(executed_path, as_version=4)
    remove_progress_outputs(notebook)
    page, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": executed_path.stem}})
    write_output(output_directory / f"{executed_path.stem}.html", page.encode())
    return write_output(output_directory / executed_path.name, nbformat.writes(notebook).encode())


def run_notebook(source_path: Path, output_directory: Path, parameters: Parameters) -> bool:
    """Execute a notebook, and save the executed copy and its HTML page.

    Progress bars go to stderr and not into the copy. If a cell fails, its source and error go to stderr too.

    Args:
        source_path: Path of the notebook, which is not changed.
        output_directory: Directory of the copy and the page.
        parameters: Values that override the notebook's defaults.

    Returns:
        Whether every cell succeeded.

    Raises:
        KeyboardInterrupt: The run was interrupted. The copy and the page of an earlier run are unchanged.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        executed_path = Path(temporary_directory) / source_path.name
        try:
            papermill.execute_notebook(
                _escape_braces(source_path),
                _escape_braces(executed_path),
                parameters,
                kernel_name="python3",
                progress_bar=False,
                stderr_file=sys.stderr,
                config=Config({"KernelManager": {"transport_encryption": "auto"}}),
                kernel_manager_class=_CheckpointingKernelManager,
            )
        except papermill.PapermillExecutionError as error:
            saved_path = _save_executed_notebook(executed_path, output_directory)
            print(f"{source_path.name} failed in cell [{error.exec_count}]:\n\n{error.source}\n", file=sys.stderr)
            print(f"{error.ename}: {error.evalue}\n\nThe traceback is in {saved_path}", file=sys.stderr)
            return False
        _save_executed_notebook(executed_path, output_directory)
    return True


def _write_index(output_directory: Path) -> Path:
    """Write a page that links to every notebook's HTML page, and return its path."""
    page = '<!doctype html><meta charset="utf-8"><title>Notebooks</title><h1>Executed notebooks</h1><ul>'
    for path in sorted(output_directory.glob("[0-9]*.html")):
        title = html.escape(path.stem.replace("_", " "))
        page += f'<li><a href="{quote(path.name)}">{title}</a></li>'
    return write_output(output_directory / "index.html", f"{page}</ul>".encode())


def _print_time_estimate(parameters_by_path: Mapping[Path, Parameters]) -> None:
    minutes = 0.0
    for path, parameters in parameters_by_path.items():
        minutes += estimate_minutes(path.name[:2], read_default_parameters(path) | parameters)
    if math.isnan(minutes):
        print("There is no time estimate, because no CPU run of this recipe on this corpus was measured.")
    else:
        print(
            f"After the downloads, expect about {minutes:.0f} min on 2 CPU cores with native bf16, "
            f"or {FLOAT32_SLOWDOWN}x that without."
        )


def _build_parser(project_directory: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "run_all.sh",
        description="Run the notebooks, and save executed copies, HTML pages, tables, figures and models.",
        epilog="'run_all.sh lab' opens JupyterLab, 'run_all.sh test' runs the tests, 'run_all.sh speed' the "
        "benchmarks, and 'run_all.sh python' is the project's Python.",
    )
    parser.add_argument("selectors", nargs="*", metavar="NN", help="the notebooks to run (default: all)")
    parser.add_argument("--profile", choices=list(PROFILES), default="quick", help="default: quick")
    parser.add_argument(
        "-p", dest="overrides", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter"
    )
    parser.add_argument(
        "--processes", type=int, default=1, metavar="N", help="training processes, one for each GPU (default: 1)"
    )
    parser.add_argument("--output", default=str(project_directory / "outputs"), metavar="DIR", help="default: outputs/")
    return parser


def _resolve_options(options: argparse.Namespace, notebook_directory: Path) -> tuple[Path, dict[Path, Parameters]]:
    """Validate the command line, and return the output directory and each selected notebook's parameters."""
    overrides = {"profile": options.profile, "output": options.output, **dict(options.overrides)}
    check_choice("profile", overrides["profile"], PROFILES)
    if options.processes < 1:
        raise ValueError(f"--processes must be 1 or more, not {options.processes}.")
    output_directory = Path(overrides["output"] or notebook_directory.parent / "outputs").expanduser().resolve()
    if output_directory == notebook_directory.resolve():
        raise ValueError("--output must not be notebooks/, which holds the source notebooks.")
    overrides["output"] = str(output_directory)

    parameters_by_path = assign_parameters(select_notebooks(notebook_directory, options.selectors), overrides)
    for path, parameters in parameters_by_path.items():
        if "processes" in read_default_parameters(path):
            parameters.setdefault("processes", options.processes)
    if overrides["profile"] == "benchmark":
        _print_time_estimate(parameters_by_path)
    return output_directory, parameters_by_path


def main(project_directory: Path, arguments: Sequence[str]) -> int:
    """Run the notebooks that the command line selects, and stop at the first failure.

    Args:
        project_directory: Parent directory of `notebooks/`.
        arguments: Command-line arguments of `run_all.sh`.

    Returns:
        The exit status: 0 on success, 1 if a cell failed, and 130 after an interrupt.

    Raises:
        SystemExit: `arguments` are invalid. No notebook has run.
    """
    parser = _build_parser(project_directory)
    options = parser.parse_intermixed_args(arguments)
    try:
        output_directory, parameters_by_path = _resolve_options(options, project_directory / "notebooks")
    except ValueError as error:
        parser.error(str(error))

    try:
        for source_path, parameters in parameters_by_path.items():
            print(f"Running {source_path.stem} ...", flush=True)
            start_time = time.perf_counter()
            with get_file_lock(output_directory / source_path.stem):  # serializes concurrent runs of one notebook
                if not run_notebook(source_path, output_directory, parameters):
                    return 1
            print(f"  done in {time.perf_counter() - start_time:.0f} s", flush=True)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to resume from the cache and its checkpoints.", file=sys.stderr)
        return _INTERRUPTED_EXIT_STATUS
    finally:
        index_path = _write_index(output_directory)
    print(f"The results are in {output_directory}. Open {index_path} to read them.")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
