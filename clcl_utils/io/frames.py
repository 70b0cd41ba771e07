"""Conversion to DataFrames, and adding columns without losing any."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

_FILE_SUFFIX = re.compile(r"\.(csv|tsv|txt|xls[xmb]?|ods|jsonl?|ndjson|parquet|pq|cupt|conll|bio|iob2?)$", re.I)


@runtime_checkable
class Dataset(Protocol):
    """The part of a Hugging Face `Dataset` that is used, so that `datasets` is never imported."""

    def to_pandas(self) -> Any: ...


type Rows = pd.DataFrame | Dataset | Iterable[str] | str


def convert_arrays_to_lists(value: object) -> object:
    """Return `value` with the nested NumPy arrays that Arrow creates replaced by lists."""
    if isinstance(value, np.ndarray):
        return [convert_arrays_to_lists(item) for item in value.tolist()]
    if isinstance(value, dict):
        return {key: convert_arrays_to_lists(item) for key, item in value.items()}
    return value


def _convert_dataset(dataset: Dataset) -> pd.DataFrame:
    table = dataset.to_pandas()
    for column in table.columns[table.dtypes == "object"]:
        table[column] = table[column].map(convert_arrays_to_lists)
    for column, feature in (getattr(dataset, "features", None) or {}).items():
        if hasattr(feature, "int2str"):  # a ClassLabel, in which -1 means unlabelled
            table[column] = table[column].map(dict(enumerate(feature.names)))
    return table


def _is_file_path(value: object) -> bool:
    """Return whether `value` is a path object, or a string that names a data file and is not a sentence."""
    if isinstance(value, str) and _FILE_SUFFIX.search(value):
        return not re.search(r"[\s\[<]", value) or os.path.isfile(value)  # noqa: PTH113 (Path raises for a long text)
    return isinstance(value, os.PathLike)


def to_dataframe(rows: Rows) -> pd.DataFrame:
    """Convert any accepted kind of table to a DataFrame, without validating it.

    Args:
        rows: A DataFrame, which is returned without copying; a Hugging Face `Dataset`, whose `ClassLabel` codes
            become their names; a `DatasetDict`, whose keys become `split`; a mapping of columns; a list of
            records; or one or more texts, which become the column `text`.

    Returns:
        The table.

    Raises:
        ValueError: `rows` is the path of a file, or a list of paths.
    """
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        return rows.to_frame("text")
    if isinstance(rows, Dataset):
        return _convert_dataset(rows)
    if isinstance(rows, Mapping):
        if not rows or not all(isinstance(value, Dataset) for value in rows.values()):
            return pd.DataFrame(dict(rows))
        splits = [assign_without_overwriting(_convert_dataset(rows[name]), split=str(name)) for name in rows]
        return pd.concat(splits, ignore_index=True)
    items = [rows] if isinstance(rows, str | os.PathLike) else list(rows)
    if items and all(map(_is_file_path, items)):
        raise ValueError(
            f"{str(items[0])!r} is a file path, but a table or texts are expected. Read the file with "
            "`cu.read_usages(path)` or `cu.read_senses(path)`, and pass the result."
        )
    if items and all(isinstance(item, Mapping) for item in items):
        return pd.DataFrame(items)
    return pd.DataFrame({"text": items})


def get_backup_name(name: str, used_names: Collection[object]) -> str:
    """Return the first of `<name>_original`, `<name>_original_2`, ... that is not in `used_names`."""
    backup_name = f"{name}_original"
    suffix = 1
    while backup_name in used_names:
        suffix += 1
        backup_name = f"{name}_original_{suffix}"
    return backup_name


def assign_without_overwriting(table: pd.DataFrame, /, **columns: Any) -> pd.DataFrame:
    """Add columns as `DataFrame.assign` does, but keep each existing column of the same name.

    Args:
        table: Table to extend. It is not modified.
        **columns: Values of the new columns, by name.

    Returns:
        A copy of `table`. An existing `prediction` is renamed to `prediction_original`, or to
        `prediction_original_2` if that name is in use, and so on.
    """
    for name, values in columns.items():
        if name in table:
            table = table.rename(columns={name: get_backup_name(name, [*table.columns, *columns])})
        table = table.assign(**{name: values})
    return table if columns else table.copy()
