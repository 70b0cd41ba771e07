"""The installation: run_all.sh, environment.yml and the version lock."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

PROJECT_DIRECTORY = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text("utf-8"))
DEPENDENCIES = [Requirement(line) for line in PYPROJECT["project"]["dependencies"]]
DEV_DEPENDENCIES = [Requirement(line) for line in PYPROJECT["project"]["optional-dependencies"]["dev"]]


def read_pins(relative_path):
    """Return the version after `==` by package name, and fail on any other kind of line."""
    pins = {}
    for line in (PROJECT_DIRECTORY / relative_path).read_text("utf-8").splitlines():
        if not line.startswith("#"):
            requirement = Requirement(line)
            (specifier,) = requirement.specifier
            assert specifier.operator == "=="
            pins[canonicalize_name(requirement.name)] = specifier.version
    return pins


LOCK = read_pins("constraints.txt")


def assert_locked(requirement):
    name = canonicalize_name(requirement.name)
    assert name in LOCK, f"{requirement} is not locked: run scripts/lock_versions.sh"
    assert LOCK[name] in requirement.specifier, f"{requirement} excludes {LOCK[name]}: run scripts/lock_versions.sh"


def test_lock_satisfies_every_declared_dependency():
    for requirement in DEPENDENCIES + DEV_DEPENDENCIES:
        assert_locked(requirement)


def test_lock_includes_transitive_dependencies():
    checked_count = 0
    for distribution in metadata.distributions():
        if LOCK.get(canonicalize_name(distribution.name)) != distribution.version:
            continue  # another version, as on Colab, has other requirements
        for requirement in map(Requirement, distribution.requires or []):
            if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
                assert_locked(requirement)
                checked_count += 1
    assert checked_count > 0


def test_lock_includes_every_imported_library():
    module_names = set()
    for path in (PROJECT_DIRECTORY / "clcl_utils").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                module_names.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                module_names.add(node.module.partition(".")[0])
    distribution_names = metadata.packages_distributions()
    for module_name in module_names - sys.stdlib_module_names - {"clcl_utils"}:
        providers = {canonicalize_name(name) for name in distribution_names.get(module_name, [])}
        assert providers & LOCK.keys(), f"{module_name} is imported: add its package to pyproject.toml"


def test_lock_is_portable_and_has_only_final_releases():
    assert {"appnope", "pywinpty", "triton"} <= LOCK.keys()  # macOS, Windows and Linux
    assert "/" not in (PROJECT_DIRECTORY / "constraints.txt").read_text("utf-8").replace("scripts/", "")
    assert [name for name, version in LOCK.items() if Version(version).is_prerelease] == []


def test_build_backend_is_pinned():
    assert all("==" in requirement for requirement in PYPROJECT["build-system"]["requires"])


def test_colab_versions_satisfy_the_dependencies():
    colab_pins = read_pins("scripts/colab-versions.txt")
    specifiers = {canonicalize_name(requirement.name): requirement.specifier for requirement in DEPENDENCIES}
    for name, version in colab_pins.items():
        assert version.replace("*", "0") in specifiers[name], name


def test_conda_environment_uses_the_same_python_and_lock():
    environment = (PROJECT_DIRECTORY / "environment.yml").read_text("utf-8")
    assert f"- python={(PROJECT_DIRECTORY / '.python-version').read_text()}" in environment
    assert "--constraint constraints.txt" in environment


def test_old_python_is_rejected_before_the_environment_is_changed(tmp_path):
    project_directory = tmp_path / "a {project}"
    project_directory.mkdir()
    for name in ("run_all.sh", "pyproject.toml", "constraints.txt"):
        shutil.copy(PROJECT_DIRECTORY / name, project_directory)
    (project_directory / ".python-version").write_text("3.100\n")
    venv.create(project_directory / ".venv", symlinks=True)
    user_file = project_directory / ".venv" / "notes.txt"
    user_file.write_text("unchanged")
    environment = os.environ | {"PYTHON": str(project_directory / ".venv/bin/python")}

    command = ["bash", project_directory / "run_all.sh", "test"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert result.returncode == 1
    assert result.stderr == "Python 3.100 or later is needed. Set PYTHON to its path.\n"
    assert user_file.read_text() == "unchanged"
