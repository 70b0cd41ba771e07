"""The code in the README and the docs, and the structure that every notebook must have."""

import functools
import re
import subprocess
import sys
import types
from pathlib import Path

import nbformat
import pytest

import clcl_utils as cu
from clcl_utils.experiments import ONE_EPOCH_ARM, select_trials

PROJECT_DIRECTORY = Path(__file__).parents[1]
PAGES = [PROJECT_DIRECTORY / "README.md", *sorted(PROJECT_DIRECTORY.glob("docs/*.md"))]
PAGES_WITH_CODE = [page for page in PAGES if "```python" in page.read_text("utf-8")]
NOTEBOOKS = sorted(PROJECT_DIRECTORY.glob("notebooks/0*.ipynb"))
COLAB_SETUP_CODE = (PROJECT_DIRECTORY / "scripts" / "colab_setup.py").read_text("utf-8").strip()


def replace_hub_encoders(monkeypatch, model_class, encoder_directory):
    """Make `model_class` use `encoder_directory` in place of its default encoder and of any Hub id."""
    original_init = model_class.__init__

    @functools.wraps(original_init)
    def initialize(self, encoder=None, *arguments, **options):
        is_local = encoder and Path(encoder).is_dir()
        original_init(self, encoder if is_local else encoder_directory, *arguments, **options)

    monkeypatch.setattr(model_class, "__init__", initialize)


def get_tagged_sources(cells, tag):
    return [cell.source for cell in cells if tag in cell.metadata.get("tags", [])]


@pytest.mark.parametrize("use_real_encoders", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("page", PAGES_WITH_CODE, ids=lambda page: page.name)
def test_page_code_runs(page, use_real_encoders, tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if not use_real_encoders:
        replace_hub_encoders(monkeypatch, cu.UsageClassifier, tiny)
        replace_hub_encoders(monkeypatch, cu.SenseEncoder, tiny)
    cu.export(cu.load_usages("starter_idioms").head(200)[["text", "expression", "label", "spans"]], "mine.xlsx")
    code_blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)

    exec("\n".join(code_blocks), {"__name__": "__main__"})

    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name[:2])
def test_notebook_has_a_header_a_setup_cell_and_solved_exercises(path):
    cells = nbformat.read(path, as_version=4).cells
    assert "**Assumes**" in cells[0].source
    assert "**Takes**" in cells[0].source
    assert get_tagged_sources(cells, "colab") == [COLAB_SETUP_CODE], "run scripts/refresh_notebooks.py"
    (exercises,) = (cell.source.partition("## Exercises")[2] for cell in cells if "## Exercises" in cell.source)
    exercise_count = len(re.findall(r"^\d\. ", exercises, re.MULTILINE))
    assert exercise_count == len(get_tagged_sources(cells, "solution")) >= 2


@pytest.mark.parametrize(
    ("is_colab", "has_wheel", "expected_archives"),
    [(False, True, []), (True, True, ["clcl_1.whl"]), (True, False, ["uploaded.zip"])],
)
def test_setup_cell_installs_only_on_colab(tmp_path, monkeypatch, is_colab, has_wheel, expected_archives):
    monkeypatch.chdir(tmp_path)
    if has_wheel:
        Path("clcl_1.whl").touch()
    commands = []
    with monkeypatch.context() as patch:
        if is_colab:
            files_module = types.SimpleNamespace(upload=lambda: {"uploaded.zip": b""})
            patch.setitem(sys.modules, "google.colab", types.SimpleNamespace())
            patch.setitem(sys.modules, "google.colab.files", files_module)
        patch.setattr("importlib.util.find_spec", lambda _: None)
        patch.setattr(subprocess, "run", lambda command, check: commands.append(command))
        exec(COLAB_SETUP_CODE, {})
    assert [command[-1] for command in commands] == [str(tmp_path / name) for name in expected_archives]


@pytest.mark.parametrize(
    ("recipe", "arm", "label_suffix"),
    [("fast", "CLCL", ""), ("best", "CLCL", ""), ("best", ONE_EPOCH_ARM, " with 1 epoch of its 3")],
)
def test_readme_headline_matches_the_recorded_results(recipe, arm, label_suffix):
    runs = cu.recorded("usage").query("share == 1 and split == 'test'")
    mean_scores = runs[(runs.recipe == recipe) & (runs.arm == arm)].groupby(["corpus", "scheme"]).f1_fig.mean()
    benchmarks = dict.fromkeys((trial.corpus, trial.scheme) for trial in select_trials(recipe=[recipe], arm=[arm]))
    cells = [f"{mean_scores[benchmark]:.1f}" if benchmark in mean_scores else "not run" for benchmark in benchmarks]
    expected_row = f"| ours, `{recipe}`{label_suffix} | {' | '.join(cells)} |"
    assert expected_row in (PROJECT_DIRECTORY / "README.md").read_text("utf-8")
