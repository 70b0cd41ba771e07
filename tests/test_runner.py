"""The headless runner, on small notebooks that train nothing."""

import math
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from clcl_utils.notebook.estimate import estimate_minutes
from clcl_utils.notebook.parameters import read_default_parameters, select_notebooks
from clcl_utils.notebook.runner import main

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"


def write_notebook(path, parameters, code):
    parameter_cell = new_code_cell(f"profile = 'quick'\noutput = ''\n{parameters}", metadata={"tags": ["parameters"]})
    kernelspec = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(new_notebook(cells=[parameter_cell, new_code_cell(code)], metadata={"kernelspec": kernelspec}), path)


def read_last_output(path):
    return nbformat.read(path, as_version=4).cells[-1].outputs[0].text.strip()


@pytest.fixture
def project_directory(tmp_path):
    directory = tmp_path / "a {project}"
    (directory / "notebooks").mkdir(parents=True)
    parameters = "flag = True\nrate = None\nname = ''"
    write_notebook(directory / "notebooks/01_valid.ipynb", parameters, "print(repr((flag, rate, name)))")
    write_notebook(directory / "notebooks/02_failing.ipynb", "", "raise KeyError('missing')")
    return directory


def test_parameters_are_typed_and_a_failure_names_its_cell(project_directory, capsys):
    source_path = project_directory / "notebooks/01_valid.ipynb"
    source = source_path.read_bytes()

    assert main(project_directory, ["-p", "flag", "false", "-p", "rate", "1e-4", "-p", "name", "007"]) == 1

    output_directory = project_directory / "outputs"
    assert "02_failing.ipynb failed in cell [3]" in capsys.readouterr().err
    assert "KeyError" in (output_directory / "02_failing.ipynb").read_text("utf-8")
    assert read_last_output(output_directory / "01_valid.ipynb") == "(False, 0.0001, '007')"
    assert "01_valid.html" in (output_directory / "index.html").read_text("utf-8")
    assert source_path.read_bytes() == source


def test_rerun_keeps_an_edited_notebook_in_a_path_with_tilde_spaces_and_braces(
    project_directory, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("HOME", str(tmp_path))
    output_directory = tmp_path / "my {results} {0"
    arguments = ["1", "--output", "~/my {results} {0", "-p", "name"]
    assert main(project_directory, [*arguments, "{first} run"]) == 0
    edited_path = output_directory / "01_valid.ipynb"
    edited_content = edited_path.read_bytes() + b"\n"
    edited_path.write_bytes(edited_content)

    assert main(project_directory, [*arguments, "second"]) == 0

    new_path = output_directory / "01_valid-2.ipynb"
    assert edited_path.read_bytes() == edited_content
    assert read_last_output(edited_path) == "(True, None, '{first} run')"
    assert read_last_output(new_path) == "(True, None, 'second')"
    assert str(new_path) in capsys.readouterr().err
    assert sorted(path.name for path in output_directory.glob("*.html")) == ["01_valid.html", "index.html"]


def test_interrupt_reaches_the_kernel_and_saves_no_notebook(project_directory):
    code = """
import pathlib, sys, time
try:
    print("training", file=sys.stderr, flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    time.sleep(3)  # longer than jupyter_client waits by default before it terminates a kernel
    pathlib.Path(output, "checkpoint").touch()
    raise
"""
    write_notebook(project_directory / "notebooks/03_slow.ipynb", "", code)
    command = [sys.executable, "-m", "clcl_utils.notebook.runner", project_directory, "03"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "training\n" in process.stderr  # reads up to that line
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()

    assert process.returncode == 130, message
    assert "Interrupted" in message
    assert "Traceback" not in message
    assert (project_directory / "outputs/checkpoint").exists()
    assert not (project_directory / "outputs/03_slow.ipynb").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "flg", "true"], "Did you mean 'flag'"),
        (["2", "-p", "flag", "true"], "Unknown parameter"),
        (["-p", "flag", "maybe"], "a value like True"),
        (["09"], "Unknown notebook"),
        (["--processes", "0"], "--processes must be 1 or more"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_notebook_runs(project_directory, capsys, arguments, message):
    with pytest.raises(SystemExit):
        main(project_directory, arguments)
    assert message in capsys.readouterr().err
    assert not (project_directory / "outputs").exists()


def estimate_notebook(number, **overrides):
    (path,) = select_notebooks(NOTEBOOK_DIRECTORY, [number])
    return estimate_minutes(number, read_default_parameters(path) | overrides)


@pytest.mark.parametrize("number", ["02", "03", "04", "05", "06", "07", "08"])
def test_default_parameters_have_a_time_estimate(number):
    assert estimate_notebook(number) > estimate_notebook("01") == 1


def test_time_estimate_follows_the_parameters():
    training_minutes = estimate_notebook("02") - 1
    assert estimate_notebook("03", seeds=2, everything=False) - 1 == pytest.approx(2 * 5 * training_minutes)
    assert math.isnan(estimate_notebook("02", corpus="mine.xlsx"))
