"""Selects notebooks, and converts command-line values to the types of their parameters.

papermill only warns about an unknown parameter, and passes "false" as a truthy string. This module rejects the first
and converts the second.
"""

import ast
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat

from ..io.validation import check_choice

type Parameters = dict[str, Any]

_KEYWORD_VALUES = {"true": True, "false": False, "none": None, "null": None}


def read_default_parameters(notebook_path: Path) -> Parameters:
    """Read the assignments in a notebook's cell with the tag "parameters".

    Args:
        notebook_path: Path of the notebook.

    Returns:
        Default values by parameter name.

    Raises:
        ValueError: A default is not a literal.
    """
    defaults = {}
    for cell in nbformat.read(notebook_path, as_version=4).cells:
        if "parameters" not in cell.metadata.get("tags", []):
            continue
        for statement in ast.parse(cell.source).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    defaults[name] = ast.literal_eval(value)
    return defaults


def _parse_value(name: str, text: str, default: object) -> object:
    """Convert `text` to the type of `default`. A default of None accepts any literal, and otherwise a string."""
    if isinstance(default, str):
        return text
    value: object
    if text.lower() in _KEYWORD_VALUES:
        value = _KEYWORD_VALUES[text.lower()]
    else:
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = text
    if default is not None and type(value) is not type(default):
        raise ValueError(f"Parameter {name} needs a value like {default!r}, not {text!r}.")
    return value


def select_notebooks(notebook_directory: Path, selectors: Sequence[str]) -> list[Path]:
    """Find the notebooks to run.

    Args:
        notebook_directory: Directory of notebooks named `<number>_<title>.ipynb`.
        selectors: Numbers such as "2" or "02", or file names. An empty sequence selects all notebooks.

    Returns:
        Paths in the order of their numbers.

    Raises:
        ValueError: A selector matches no notebook.
    """
    paths_by_number = {path.name.partition("_")[0]: path for path in notebook_directory.glob("[0-9]*.ipynb")}
    selected_paths = set()
    for selector in selectors or paths_by_number:
        number = Path(selector).name.partition("_")[0].zfill(2)
        check_choice("notebook", number, sorted(paths_by_number))
        selected_paths.add(paths_by_number[number])
    return sorted(selected_paths)


def assign_parameters(notebook_paths: Sequence[Path], overrides: Mapping[str, str]) -> dict[Path, Parameters]:
    """Assign each override to the notebooks that have a parameter of its name.

    Args:
        notebook_paths: Paths of the notebooks.
        overrides: Command-line values by parameter name.

    Returns:
        Each notebook's overrides, converted to the types of its defaults.

    Raises:
        ValueError: No notebook has an override's parameter, or a value has the wrong type.
    """
    known_names: set[str] = set()
    parameters_by_path: dict[Path, Parameters] = {}
    for path in notebook_paths:
        defaults = read_default_parameters(path)
        known_names.update(defaults)
        parameters_by_path[path] = {
            name: _parse_value(name, text, defaults[name]) for name, text in overrides.items() if name in defaults
        }
    for name in overrides:
        check_choice("parameter", name, sorted(known_names))
    return parameters_by_path
