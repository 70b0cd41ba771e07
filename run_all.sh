#!/usr/bin/env bash
# Runs the notebooks, the tests or JupyterLab, and first installs the project if necessary. See --help.
set -euo pipefail
project_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv_directory="$project_directory/.venv"
required_version=$(cat "$project_directory/.python-version")
python=${PYTHON:-python3}

has_minimum_version() { # interpreter, major.minor
  "$1" -I -c "import sys; sys.exit(sys.version_info < (${2/./, }))" 2>/dev/null
}

has_project() { # interpreter
  "$1" -I -c 'import importlib.metadata; importlib.metadata.version("clcl-utils")' 2>/dev/null
}

# Installs into .venv, unless the dependencies and the project's path are those of the last install.
update_venv() {
  local checksum
  checksum=$(cat "$project_directory"/{pyproject.toml,constraints.txt} <(echo "$project_directory") | cksum)
  if [ "$(cat "$venv_directory/installed" 2>/dev/null)" = "$checksum" ]; then
    return
  fi
  if ! has_minimum_version "$python" "$required_version"; then
    echo "Python $required_version or later is needed. Set PYTHON to its path." >&2
    exit 1
  fi
  echo "Installing into $venv_directory, which takes a few minutes ..."
  if ! has_minimum_version "$venv_directory/bin/python" "$required_version"; then
    "$python" -m venv --clear --without-pip "$venv_directory"
  fi
  "$python" -m venv "$venv_directory"
  (cd "$project_directory" && .venv/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]')
  echo "$checksum" >"$venv_directory/installed"
}

# An active environment that has the project is used unchanged. Python 3.13 is Colab's.
if ! { has_minimum_version "$python" 3.13 && has_project "$python"; }; then
  update_venv
  python="$venv_directory/bin/python"
fi
export JUPYTER_PREFER_ENV_PATH=1 # so that the kernel named python3 is this environment's

case "${1:-}" in
  test) cd "$project_directory" && exec "$python" -m pytest "${@:2}" ;;
  lab) cd "$project_directory" && exec "$python" -m jupyterlab "${@:2}" ;;
  speed) cd "$project_directory" && exec "$python" -m benchmarks "${@:2}" ;;
  python) exec "$python" "${@:2}" ;;
  *) exec "$python" -m clcl_utils.notebook.runner "$project_directory" "$@" ;;
esac
