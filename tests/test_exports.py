"""The lazy exports, their stubs, and the names that the notebooks take from the package."""

import ast
import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import clcl_utils as cu

PROJECT_DIRECTORY = Path(__file__).parents[1]
PUBLIC_MODULES = ["clcl_utils", "clcl_utils.experiments", "clcl_utils.plots", "clcl_utils.senses", "clcl_utils.usage"]
MODULES_BY_ALIAS = {"cu": "clcl_utils", "cu.plots": "clcl_utils.plots"}


def read_documented_names():
    """Return the identifiers that occur as code in docs/."""
    text = "\n".join(path.read_text("utf-8") for path in PROJECT_DIRECTORY.glob("docs/*.md"))
    code = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code)))


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_every_export_resolves_and_is_documented(module_name):
    module = importlib.import_module(module_name)
    assert [name for name in module.__all__ if not hasattr(module, name)] == []
    assert set(module.__all__) - read_documented_names() == set()


@pytest.mark.parametrize("path", sorted(PROJECT_DIRECTORY.glob("notebooks/0*.ipynb")), ids=lambda path: path.name[:2])
def test_notebook_uses_only_public_names(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code")
    used_names = set()
    context_attributes = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("clcl_utils.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("clcl_utils"):
            used_names.update((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute):
            assert node.attr not in ("network", "details")
            parent = ast.unparse(node.value)
            if parent in MODULES_BY_ALIAS:
                used_names.add((MODULES_BY_ALIAS[parent], node.attr))
            elif parent == "context":
                context_attributes.add(node.attr)

    assert ("clcl_utils", "setup") in used_names
    for module_name, name in used_names:
        assert module_name in PUBLIC_MODULES
        assert name in importlib.import_module(module_name).__all__
    assert context_attributes <= read_documented_names()


def test_reading_a_table_does_not_import_torch(tmp_path):
    code = (
        "import sys, clcl_utils as cu, clcl_utils.usage, clcl_utils.senses;"
        "cu.setup('notebook', output=sys.argv[1]).load_usages(); cu.recorded('usage'); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "False\n"


def test_mypy_reads_the_types_of_exports(tmp_path):
    # Only the stub and one module are copied, so that mypy does not analyze torch and pandas.
    package_directory = tmp_path / "clcl_utils"
    (package_directory / "io").mkdir(parents=True)
    (package_directory / "io/__init__.py").touch()
    for name in ("__init__.py", "__init__.pyi", "io/export.py"):
        shutil.copy(Path(cu.__file__).parent / name, package_directory / name)
    (tmp_path / "program.py").write_text("import clcl_utils as cu\ncu.no_such_name()\ncu.export(None, 1)\n")
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]

    command = [sys.executable, "-m", "mypy", *options, "program.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert re.findall(r"program.py:(\d): error: .*\[([\w-]+)\]", report) == [("2", "attr-defined"), ("3", "arg-type")]
