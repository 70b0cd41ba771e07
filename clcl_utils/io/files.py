"""Users' files as tables of cells: CSV, TSV, workbooks, JSON and Parquet."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .cells import MAX_EXACT_INTEGER, infer_column_type, is_blank
from .delimited import HEADER_SEARCH_ROWS, HeaderScorer, find_header, get_modal_width, parse_delimited
from .frames import convert_arrays_to_lists, get_backup_name

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
PARQUET_SUFFIXES = (".parquet", ".pq")
OVERFLOW_CAUSE = (
    "it has more cells than the header. Name every column, and put quotation marks around a cell that contains "
    "the separator."
)
_NON_SPACE = re.compile(r"\S")

type ColumnMapping = Mapping[str, str | int]


@dataclass
class FileTable:
    """The content of a file before its columns have roles.

    Attributes:
        cells: Unstripped cell values, with "" for a blank. The index is the row, line or record number.
        is_delimited: Whether the file has no types, so that its numbers and dates are strings.
        overflow_rows: Numbers of the rows that have more cells than the header.
    """

    cells: pd.DataFrame
    is_delimited: bool = False
    overflow_rows: list[int] = field(default_factory=list)

    @classmethod
    def from_records(cls, numbered_records: Iterable[tuple[int, dict[str, Any]]]) -> "FileTable":
        """Build a table from pairs of a row number and a record. Row numbers may repeat."""
        numbered_records = list(numbered_records)
        if not numbered_records:
            raise ValueError("it is empty.")
        numbers, records = zip(*numbered_records, strict=True)
        cells = pd.DataFrame(list(records), index=list(numbers), dtype=object)
        return cls(cells.where(cells.notna(), ""))

    def infer_types(self, table: pd.DataFrame, excluded_columns: Collection[str]) -> pd.DataFrame:
        """Return `table`, which was built from `cells`, with its other columns stripped and given their dtypes."""
        table = table.copy()
        for name in table.columns.difference(list(excluded_columns)):
            stripped = [cell.strip() if isinstance(cell, str) else cell for cell in table[name]]
            table[name] = infer_column_type(pd.Series(stripped, table.index, object), self.is_delimited).array
        return table


def read_text(path: Path) -> str:
    """Read a text file in any encoding, without changing its line endings.

    Args:
        path: File to read.

    Returns:
        The text, without a byte order mark.

    Raises:
        ValueError: The file is binary.
    """
    import chardet

    content = path.read_bytes()
    # UTF-7 and HZ are excluded because ordinary ASCII text can be valid in them.
    detected = chardet.detect(
        content, max_bytes=len(content) + 1, prefer_superset=True, exclude_encodings=["utf-7", "hz"]
    )
    if detected["encoding"] is None:
        raise ValueError("it is not a text file. Save it as UTF-8 text, as CSV or as xlsx.")
    return content.decode(detected["encoding"])


def _normalize_header(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).replace("’", "'")
    name = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return " ".join(name.split()).casefold()


def map_column_names(header: Iterable[object], columns: ColumnMapping, aliases: Mapping[str, str]) -> list[str]:
    """Give the columns of a file their standard names.

    Args:
        header: The file's column names.
        columns: The caller's choice of column for a role, by name in any case or by zero-based position.
        aliases: The role of each lower-case name that is recognised without `columns`. A role's own name
            takes precedence over its other aliases.

    Returns:
        One name for each column. A column that has the name of a role which `columns` gives to another column
        gets the suffix `_original`. Columns without a role keep their names.
    """
    names = [str(name).strip() for name in header]
    keys = [_normalize_header(name) for name in names]
    short_keys = [re.sub(r"[ -]", "_", key.strip(" :*.#")) for key in keys]
    chosen_roles = {_normalize_header(name) if isinstance(name, str) else name: role for role, name in columns.items()}

    mapped_names: list[str] = []
    for position, (name, key, short_key) in enumerate(zip(names, keys, short_keys, strict=True)):
        role = aliases.get(short_key)
        if chosen_role := chosen_roles.get(position) or chosen_roles.get(key) or chosen_roles.get(short_key):
            name = chosen_role
        elif name in columns:
            name = get_backup_name(name, names)
        elif role and role not in columns and (short_key == role or role not in [*short_keys, *mapped_names]):
            name = role
        mapped_names.append(name)
    return mapped_names


def check_column_names(names: list[str], columns: ColumnMapping, repeatable: Collection[str] = ()) -> None:
    """Check the result of `map_column_names`.

    Args:
        names: The mapped names.
        columns: The caller's choice of column for a role.
        repeatable: Names that several columns may have.

    Raises:
        ValueError: A column in `columns` does not exist, or two columns have the same name.
    """
    for role, name in columns.items():
        if role not in names:
            raise ValueError(f"it has no column {name!r} to use as `{role}`. It has: {', '.join(names)}.")
    for position, name in enumerate(names):
        if name in names[:position] and name not in repeatable:
            raise ValueError(f"two columns are named {name!r}. Rename one.")


def _read_sheet(path: Path, score_header: HeaderScorer | None, sheet: str | None) -> list[list[Any]]:
    """Return the rows of `sheet`, or of the only sheet that has a header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        has_ranges = path.suffix.lower() != ".ods"  # calamine reads no merged ranges from ODS.
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=has_ranges) for name in workbook.sheet_names}
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error}). Save it as xlsx or as CSV.") from None
    grids = {name: sheets[name].to_python(skip_empty_area=False) for name in sheets}

    if sheet is None:
        candidates = [name for name, grid in grids.items() if find_header(grid, score_header or len)[0]]
        if len(candidates) > 1:
            raise ValueError(
                f"the sheets {', '.join(candidates)} each hold a table. Choose one, as in "
                f"sheet={candidates[-1]!r}, or keep only one table in the file."
            )
        sheet = (candidates or list(grids))[0]
    elif sheet not in grids:
        raise ValueError(f"it has no sheet {sheet!r}. It has: {', '.join(grids)}.")

    grid: list[list[Any]] = grids[sheet]
    header_index = find_header(grid, score_header)[1] if score_header else -1
    # A cell that is merged over several rows applies to each of them.
    for (first_row, column), (last_row, _) in sheets[sheet].merged_cell_ranges or []:
        for row in grid[first_row + 1 : last_row + 1]:
            if first_row > header_index and column < len(row):
                row[column] = grid[first_row][column]
    for row in grid:
        for column, cell in enumerate(row):
            if isinstance(cell, float) and cell.is_integer() and abs(cell) <= MAX_EXACT_INTEGER:
                row[column] = int(cell)
    return grid


def _parse_json(text: str, score_header: HeaderScorer) -> list[tuple[int, dict[str, Any]]]:
    """Return the records of JSON Lines with their line numbers, or of a JSON array with their positions from 1."""
    text = re.sub(r"\r\n?", "\n", text)
    decoder = json.JSONDecoder(strict=False)
    numbered_values = []
    line_number = 1
    start = end = 0
    while match := _NON_SPACE.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
        numbered_values.append((line_number, value))

    if len(numbered_values) == 1:
        document = numbered_values[0][1]
        if isinstance(document, dict) and not score_header(list(document)):  # as in {"version": 1, "data": [...]}
            arrays = [item for item in document.values() if isinstance(item, list) and item and type(item[0]) is dict]
            document = arrays[0] if len(arrays) == 1 else document
        if isinstance(document, list):
            numbered_values = list(enumerate(document, start=1))
    for number, value in numbered_values:
        if not isinstance(value, dict):
            raise ValueError(f"record {number} is not a JSON object. Use an array of objects, or one on each line.")
    return numbered_values


def _read_parquet(path: Path) -> FileTable:
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    records = map(convert_arrays_to_lists, frame.astype(object).to_dict("records"))
    return FileTable.from_records(enumerate(records, start=1))  # type: ignore[arg-type]


def _build_table(grid: list[list[Any]], score_header: HeaderScorer | None, hint: str, is_delimited: bool) -> FileTable:
    """Drop the title, blank rows and repeated headers of `grid`, and name its columns."""
    if all(is_blank(cell) for row in grid for cell in row):
        raise ValueError("it is empty.")
    if score_header:
        score, header_index = find_header(grid, score_header)
        if not score:
            raise ValueError(f"no header was found in its first {HEADER_SEARCH_ROWS} rows. {hint}")
        header = [str(cell).strip() for cell in grid[header_index]]
        header_width = max(position for position, name in enumerate(header) if name) + 1
    else:
        header_index = -1
        header = []
        header_width = get_modal_width(grid)

    width = max(map(len, grid)) if not is_delimited else header_width
    header = (header + [""] * width)[:width]
    rows = {}
    overflow_rows = []
    for number, row in enumerate(grid[header_index + 1 :], start=header_index + 2):
        cells = row[:width] + [""] * (width - len(row))
        if not all(map(is_blank, row)) and [str(cell).strip() for cell in cells] != header:
            rows[number] = cells
            if not all(map(is_blank, row[width:])):
                overflow_rows.append(number)
    if not rows:
        raise ValueError("it is empty below the header.")

    names = [name or f"column {position + 1}" for position, name in enumerate(header)]
    return FileTable(pd.DataFrame(list(rows.values()), list(rows), names, object), is_delimited, overflow_rows)


def drop_unused_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns that have neither a name in the file nor any value."""
    is_unused = [
        bool(re.fullmatch(r"column \d+", name)) and all(map(is_blank, column)) for name, column in table.items()
    ]
    return table.loc[:, [not flag for flag in is_unused]]


def read_table(
    path: Path, columns: ColumnMapping, score_header: HeaderScorer, hint: str, sheet: str | None = None
) -> FileTable:
    """Read a file of any tabular format.

    Args:
        path: File to read. A suffix that is not of a workbook, JSON or Parquet file means delimited text.
        columns: The caller's choice of columns. If all are positions, a delimited file or sheet has no header.
        score_header: Scores how much a row looks like the header, with 0 for not at all.
        hint: Describes the expected header, for the error message.
        sheet: Name of the sheet to read from a workbook.

    Returns:
        The rows below the header. A column without a name is called `column 1`, `column 2` and so on.

    Raises:
        ValueError: The file is empty or malformed, has no header, or has tables on several sheets.
    """
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise ValueError(f"`sheet` is {sheet!r}, but only a workbook has sheets.")
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(path)
    if suffix in JSON_SUFFIXES:
        return FileTable.from_records(_parse_json(read_text(path), score_header))

    has_header = not columns or any(isinstance(name, str) for name in columns.values())
    scorer = score_header if has_header else None
    if suffix in WORKBOOK_SUFFIXES:
        return _build_table(_read_sheet(path, scorer, sheet), scorer, hint, is_delimited=False)
    return _build_table(parse_delimited(read_text(path), scorer, suffix == ".csv"), scorer, hint, is_delimited=True)
