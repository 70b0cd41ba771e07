"""Writing tables as xlsx, CSV, TSV and JSON Lines, so that text stays text and numbers stay numbers."""

import csv
import datetime
import json
import math
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .anchors import ANCHOR_COLUMN, create_anchors
from .atomic import replace_file_atomically
from .cells import MAX_EXACT_INTEGER, escape_formula
from .frames import Rows, get_backup_name, to_dataframe
from .validation import check_choice, reject_rows

MAX_CELL_LENGTH = 32_767
MAX_SHEET_ROWS = 1_048_576
# Characters that XML cannot hold, and an underscore that starts what looks like the escape for one.
_XLSX_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def _convert_to_python(value: Any) -> Any:
    """Return `value` with built-in types in place of NumPy's, and with None for a missing value."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        return [_convert_to_python(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _convert_to_python(item) for key, item in value.items()}
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    return value


def _get_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Return the values to write, by unique column name. An unnamed integer index only numbers the rows."""
    named_columns = list(table.items())
    if any(table.index.names) or not pd.api.types.is_integer_dtype(table.index):
        for level, name in reversed(list(enumerate(table.index.names))):
            values = table.index.get_level_values(level)
            name = "index" if name is None else name
            if name not in table:
                named_columns.insert(0, (name, values))
            elif list(table[name]) != list(values):
                named_columns.insert(0, (get_backup_name(name, table.columns), values))

    columns: dict[str, list[Any]] = {}
    for name, values in named_columns:
        name = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
        cells = [_convert_to_python(value) for value in values.tolist()]
        if pd.api.types.is_datetime64_dtype(values) and all(cell.normalize() == cell for cell in cells if cell):
            cells = [cell and cell.date() for cell in cells]
        columns[get_backup_name(name, columns) if name in columns else name] = cells
    if "text" in columns and "spans" in columns and ANCHOR_COLUMN not in columns:
        columns[ANCHOR_COLUMN] = list(map(create_anchors, columns["text"], columns["spans"]))
    return columns


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _write_json_lines(columns: dict[str, list[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for row in zip(*columns.values(), strict=True):
            file.write(_format_json(dict(zip(columns, row, strict=True))) + "\n")


def _format_delimited_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _format_json(value)
    return escape_formula(value) if isinstance(value, str) else value


def _write_delimited(columns: dict[str, list[Any]], path: Path, separator: str) -> None:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    # A quoted header tells `parse_delimited` that the line breaks of a TSV file may be inside quoted cells.
    quote_all = separator == "\t" and any(re.search(r"[\r\n]", str(cell)) for row in rows for cell in row)
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the byte order mark.
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
        writer.writerows(map(_format_delimited_cell, row) for row in rows)


def _format_xlsx_cell(value: Any) -> Any:
    """Return `value` if a cell can hold it exactly, and otherwise its escaped string."""
    if value is None or isinstance(value, float | Decimal | datetime.time | datetime.timedelta):
        return value
    if isinstance(value, int) and abs(value) <= MAX_EXACT_INTEGER:
        return value
    if isinstance(value, datetime.date) and value.year >= 1900 and not getattr(value, "tzinfo", None):
        return value
    text = _format_json(value) if isinstance(value, list | dict) else str(value)
    return _XLSX_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _format_xlsx_rows(columns: dict[str, list[Any]], index: pd.Index) -> list[list[Any]]:
    if len(index) >= MAX_SHEET_ROWS:
        raise ValueError(f"An xlsx sheet holds {MAX_SHEET_ROWS - 1:,} rows at most. Export to CSV.")
    rows = [list(map(_format_xlsx_cell, row)) for row in [list(columns), *zip(*columns.values(), strict=True)]]
    is_too_long = [any(isinstance(cell, str) and len(cell) > MAX_CELL_LENGTH for cell in row) for row in rows[1:]]
    reject_rows(index[is_too_long], f"an xlsx cell holds {MAX_CELL_LENGTH:,} characters at most. Export to CSV.")

    return rows


def export(table: Rows, path: str | Path, *, sheet: str | None = None) -> Path:
    """Write a table to a file that `read_usages` and `read_senses` read back.

    All columns are written, and so is an index that has a name or is not of integers. A table with `text` and
    `spans` gets the column `span_anchors`, with which its targets survive edits to the text. No cell becomes a
    formula. The file is replaced atomically.

    Args:
        table: A DataFrame or a Hugging Face `Dataset`.
        path: Destination, ending in .xlsx, .csv, .tsv or .jsonl.
        sheet: Sheet to add to or replace in a workbook, whose other sheets are kept. If None, only an unedited
            earlier export is replaced. Otherwise "export", "export-2", ... is added, with a warning if the
            workbook has other sheets.

    Returns:
        `path`, with `~` expanded.

    Raises:
        ValueError: The suffix is unknown, `table` exceeds a limit of xlsx, an existing xlsx file is unreadable,
            or `sheet` is given for another format.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    check_choice("file type", suffix, (".csv", ".tsv", ".xlsx", ".jsonl"))
    if sheet is not None and suffix != ".xlsx":
        raise ValueError(f"`sheet` is {sheet!r}, but only an xlsx file has sheets.")
    table = table.to_frame() if isinstance(table, pd.Series) else to_dataframe(table)
    columns = _get_columns(table)
    if suffix == ".xlsx":
        from .workbooks import write_workbook  # imports openpyxl

        write_workbook(_format_xlsx_rows(columns, table.index), path, sheet)
        return path
    with replace_file_atomically(path) as temporary_path:
        if suffix == ".jsonl":
            _write_json_lines(columns, temporary_path)
        else:
            _write_delimited(columns, temporary_path, "\t" if suffix == ".tsv" else ",")
    return path
