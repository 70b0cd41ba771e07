"""Stable hashes of tables and of users' callables, for the keys of cached runs."""

import dis
import hashlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import pandas as pd

_HASHED_COLUMNS = ("text", "expression", "spans", "label", "language", "sense", "line", "theme", "split")
_LIBRARY_DIRECTORIES = [
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
    Path(__file__).parent.parent,
]


def hash_value(value: object) -> str:
    """Return a 64-bit hexadecimal hash of a JSON value. Other objects count as their `str`."""
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:16]


def hash_tables(*tables: pd.DataFrame | None) -> str:
    """Return a hash of the columns of `tables` that a model can learn from."""
    contents = [
        table is not None and {name: table[name].tolist() for name in _HASHED_COLUMNS if name in table}
        for table in tables
    ]
    return hash_value(contents)


def is_library_module(module_name: str | None) -> bool:
    """Return whether a module is built in or installed, and so is not code that the user edits."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name in ("__main__", "__mp_main__"):
        return False
    filename = getattr(module, "__file__", None)
    if not filename:  # built in, or a directory without an __init__.py
        filename = next(iter(getattr(module, "__path__", ())), None)
    if not filename:
        return True
    path = Path(filename)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_installed or any(path.is_relative_to(directory) for directory in _LIBRARY_DIRECTORIES)


def _iterate_code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_code_objects(constant)


def _import_user_modules(function: FunctionType) -> list[ModuleType]:
    """Return the user's modules that are imported in the body of `function`."""
    modules = []
    for code in _iterate_code_objects(function.__code__):
        for instruction in dis.get_instructions(code):
            if instruction.opname != "IMPORT_NAME":
                continue
            for level in (0, 1, 2):  # an absolute or a relative import
                with suppress(ImportError, KeyError, ValueError):
                    namespace = {"__package__": function.__globals__.get("__package__") or ""}
                    modules.append(__import__(instruction.argval, namespace, fromlist=code.co_names, level=level))
    return [module for module in modules if not is_library_module(module.__name__)]


def _collect_module_attributes(values: list[Any], names: list[str]) -> dict[str, Any]:
    """Return the attributes called `names` of the user's modules among `values`, and of their submodules."""
    attributes = {}
    pending_values = list(values)
    while pending_values:
        module = pending_values.pop()
        if not isinstance(module, ModuleType) or is_library_module(module.__name__):
            continue
        for name in names:
            qualified_name = f"{module.__name__}.{name}"
            if name in vars(module) and qualified_name not in attributes:
                attributes[qualified_name] = vars(module)[name]
                pending_values.append(vars(module)[name])
    return attributes


def _get_function_parts(function: FunctionType) -> list[Any]:
    """Return everything that a function's result depends on: its code, and the values that the code can name."""
    names = sorted({name for code in _iterate_code_objects(function.__code__) for name in code.co_names})
    closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), closure_values]
    if is_library_module(function.__globals__.get("__name__")):  # a library's decorator around the user's function
        return parts
    global_values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    reachable_values = [*global_values.values(), *closure_values, *_import_user_modules(function)]
    return [*parts, global_values, _collect_module_attributes(reachable_values, names)]


def _get_parts(value: Any) -> Any:
    """Return the objects that determine the behaviour of `value`, or a string that identifies it."""
    import torch

    if isinstance(value, torch.Tensor):
        return [str(value.dtype), value.detach().cpu().double().numpy()]
    if isinstance(value, ModuleType):
        return f"module {value.__name__}"
    if isinstance(value, CodeType):  # without the file name and the line numbers, which change with a notebook's cell
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, staticmethod | classmethod | property):
        return getattr(value, "__func__", None) or [value.fget, value.fset]  # type: ignore[union-attr]
    if isinstance(value, type | FunctionType) or inspect.isbuiltin(value):
        is_local = "<locals>" in value.__qualname__
        if inspect.isbuiltin(value) or (is_library_module(value.__module__) and not is_local):
            return f"{value.__module__}.{value.__qualname__}"
        if isinstance(value, FunctionType):
            return _get_function_parts(value)
        members = {
            name: member
            for name, member in sorted(vars(value).items())
            if inspect.isfunction(member) or not name.startswith(("__", "_abc_"))
        }
        return [value.__bases__, members]
    if hasattr(value, "__wrapped__"):  # such as the result of functools.cache
        return [value.__wrapped__]
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced
    return [list(part) if hasattr(part, "__next__") else part for part in reduced]


def _describe(value: Any, ancestors: tuple[Any, ...]) -> Any:
    """Convert `value` to a JSON value. `ancestors` are the objects that contain it, which ends a recursion."""
    if value is None or isinstance(value, bool | int | float | str):
        return repr(value)
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if any(value is ancestor for ancestor in ancestors):
        return "recursion"
    ancestors = (*ancestors, value)
    if type(value) in (list, tuple):
        return [_describe(item, ancestors) for item in value]
    if type(value) is dict:
        return [_describe(item, ancestors) for item in value.items()]
    if type(value) in (set, frozenset):
        return sorted(hash_value(_describe(item, ancestors)) for item in value)
    return _describe(_get_parts(value), ancestors)


def hash_callable(function: Any) -> str:
    """Hash a callable by its code and by the values that it refers to.

    The hash is the same in another process or kernel, and after a cell is run again. It changes with the code, the
    defaults, the closure, the globals that the code names, and the state of a callable object.

    Args:
        function: A function, a class, or another callable object.

    Returns:
        A 64-bit hexadecimal hash.

    Raises:
        ValueError: The callable refers to an object that cannot be serialized, such as an open file.
    """
    try:
        return hash_value(_describe(function, ()))
    except TypeError as error:
        raise ValueError(f"{function!r} cannot be part of a cache key: {error}. Use `fit` without a cache.") from None
