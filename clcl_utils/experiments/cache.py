"""The cache of runs, so that nothing is trained twice and a stopped run resumes."""

import json
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from safetensors import SafetensorError

from ..data.tables import Rows
from ..encoding.hub import ModelSource
from ..io.atomic import write_bytes_atomically
from ..training.distributed import broadcast_from_main, get_distributed_state, lock_in_main_process
from ..training.estimator import BaseEstimator, FitInputs
from ..training.hardware import get_device, get_dtype
from ..training.settings import FitOptions, Settings
from .hashing import hash_callable, hash_tables, hash_value, is_library_module

type Tables = tuple[pd.DataFrame | None, ...]


def _get_keyed_settings(settings: Settings) -> dict[str, Any]:
    keyed_settings = {}
    for name, value in settings:
        if name in settings.always_keyed or value != type(settings).model_fields[name].default:
            keyed_settings[name] = hash_callable(value) if callable(value) else value
    return keyed_settings


def get_run_directory(model: BaseEstimator, inputs: FitInputs, cache_directory: str | Path | None) -> Path:
    """Return the directory of a run's model. Its name is a hash of everything that changes the result.

    Args:
        model: The model, trained or not.
        inputs: The result of its `validate_fit_inputs`.
        cache_directory: The cache. `$CLCL_CACHE` takes precedence, and the default is outputs/cache.

    Returns:
        The path, which may not exist.
    """
    tables = [inputs.train, inputs.dev, inputs.extra]
    key = [
        model.recipe_version,
        model.recipe,
        _get_keyed_settings(model.settings),
        model.seed,
        hash_tables(*(table for table in tables if table is not None)),
        [index for index, table in enumerate(tables) if table is not None],
        inputs.encoder_name,
        ModelSource(inputs.encoder_name, model.settings.revision).get_version(),
        get_device().type,
        get_dtype(model.settings.precision, get_device()),
    ]
    if not is_library_module(type(model).__module__):
        key.append(hash_callable(type(model)))
    cache_directory = Path(os.environ.get("CLCL_CACHE") or cache_directory or "outputs/cache").expanduser()
    return cache_directory / f"{type(model).__name__}-{hash_value(key)}"


def _remove_directory(directory: Path) -> None:
    if get_distributed_state().is_main_process:
        shutil.rmtree(directory, ignore_errors=True)


def _warn_corrupt_entry(path: Path, error: Exception) -> None:
    warnings.warn(f"The cache entry {path} is corrupt, and is trained again. The cause: {error}", stacklevel=1)


def _try_loading(model: BaseEstimator, inputs: FitInputs, run_directory: Path) -> bool:
    """Load a finished run into `model`, and return whether there was one. A corrupt one is removed."""
    if not broadcast_from_main(run_directory.exists()):
        return False
    is_loaded = True
    try:
        model.load_fitted_state(run_directory, inputs)
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        _warn_corrupt_entry(run_directory, error)
        _remove_directory(run_directory)
        is_loaded = False
    return broadcast_from_main(is_loaded)


@contextmanager
def _load_or_fit(
    model: Any, inputs: FitInputs, run_directory: Path, keep_model: bool, **options: Any
) -> Iterator[None]:
    """Make `model` trained. Its last checkpoint is deleted only after the `with` block has succeeded."""
    checkpoint_directory = run_directory.with_suffix(".unfinished")
    if not _try_loading(model, inputs, run_directory):
        model.fit(inputs.train, inputs.dev, inputs.extra, checkpoints=checkpoint_directory, **options)
        if keep_model:
            model.save_pretrained(run_directory)
    yield
    _remove_directory(checkpoint_directory)


def _fit_and_save(
    model: BaseEstimator, tables: tuple[Rows | None, ...], cache_directory: str | Path | None, /, **options: Any
) -> Path:
    """Make `model` trained and cached, and return its directory in the cache."""
    named_tables = {name: options.pop(name) for name in ("train", "dev", "extra") if name in options}
    model.require_encoder_path()
    FitOptions().with_overrides(**options)  # A cache hit would hide an invalid option.
    inputs = model.validate_fit_inputs(*tables, **named_tables)
    run_directory = get_run_directory(model, inputs, cache_directory)
    with lock_in_main_process(run_directory), _load_or_fit(model, inputs, run_directory, True, **options):
        return run_directory


def fit_cached[Model: BaseEstimator](
    model: Model, *tables: Rows | None, folder: str | Path | None = None, **options: Any
) -> Model:
    """Train `model` with checkpoints, or load the result of the same run into it.

    If the same run is in progress elsewhere, this call waits for it.

    Args:
        model: A `UsageClassifier` or `SenseEncoder`. It is modified in place in either case.
        *tables: The `train`, `dev` and `extra` arguments of its `fit`.
        folder: The cache directory. `$CLCL_CACHE` takes precedence, and the default is outputs/cache.
        **options: The options of `fit`, and optionally `dev` and `extra` by name.

    Returns:
        `model`.

    Raises:
        ValueError: A table or an option is invalid.
        KeyboardInterrupt: The user interrupted training. The same call resumes it.
    """
    _fit_and_save(model, tables, folder, **options)
    return model


def get_fitted_directory(
    model: BaseEstimator, tables: Tables, cache_directory: str | Path | None, processes: int = 1
) -> Path:
    """Do what `fit_cached` does, and return the absolute directory of the saved model."""
    return _fit_and_save(model, tables, cache_directory, processes=processes).resolve()


def _read_metrics(path: Path) -> Any:
    """Return the content of a cached JSON file, or None if it is missing or corrupt."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError as error:
        _warn_corrupt_entry(path, error)
        return None


def get_or_compute_metrics[Model: BaseEstimator](
    model: Model,
    tables: Tables,
    name: str,
    measure: Callable[[Model], Any],
    cache_directory: str | Path | None,
    processes: int = 1,
    keep_model: bool = False,
) -> Any:
    """Return a cached measurement of a run, and train the model only if it is not cached.

    Args:
        model: The untrained model.
        tables: The arguments of its `fit`.
        name: Identifies the measurement among those of this run.
        measure: Computes a JSON value other than None from the trained model.
        cache_directory: The cache.
        processes: The option of `fit`.
        keep_model: Whether the trained model is cached too.

    Returns:
        The measurement, after a round trip through JSON.
    """
    inputs = model.validate_fit_inputs(*tables)
    run_directory = get_run_directory(model, inputs, cache_directory)
    metrics_path = run_directory.with_suffix(f".{name}.json")
    is_main_process = get_distributed_state().is_main_process
    with lock_in_main_process(run_directory):
        metrics = broadcast_from_main(_read_metrics(metrics_path) if is_main_process else None)
        if metrics is None:
            with _load_or_fit(model, inputs, run_directory, keep_model, processes=processes):
                content = broadcast_from_main(json.dumps(measure(model)))
                if is_main_process:
                    write_bytes_atomically(metrics_path, content.encode())
            metrics = json.loads(content)
    return metrics
