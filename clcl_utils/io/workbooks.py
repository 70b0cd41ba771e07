"""Writing a sheet without losing the user's. A checksum in the document properties identifies an unedited export."""

import hashlib
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.packaging.custom import StringProperty
from openpyxl.worksheet.worksheet import Worksheet

from .atomic import replace_file_atomically

DEFAULT_SHEET = "export"
_CHECKSUM_PROPERTY = "clcl_utils export checksum"


def _open_workbook(path: Path) -> Workbook:
    """Return the workbook at `path` or a new one without sheets. Raise ValueError if the file is unreadable."""
    if not path.exists() or not path.stat().st_size:
        workbook = Workbook()
        workbook.remove(workbook.active)
        return workbook
    try:
        return load_workbook(path, rich_text=True)
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"{path} exists and is not a readable workbook ({error}). Choose another path.") from None


def _compute_checksum(worksheet: Worksheet) -> str:
    """Hash the sheet's name, and the values, comments and highlighting of its cells."""
    checksum = hashlib.sha256(worksheet.title.encode())
    for row in worksheet.iter_rows():
        for cell in row:
            content = (cell.value, cell.comment, cell.fill.fill_type if cell.has_style else None)
            if any(item is not None for item in content):
                checksum.update(repr((cell.coordinate, content)).encode())
    return checksum.hexdigest()


def _choose_export_sheet(workbook: Workbook) -> str:
    """Return the name of the last export's sheet if it is unedited, and otherwise an unused name."""
    checksums = [item.value for item in workbook.custom_doc_props if item.name == _CHECKSUM_PROPERTY]
    for worksheet in workbook.worksheets:
        if worksheet.title.startswith(DEFAULT_SHEET) and _compute_checksum(worksheet) in checksums:
            return worksheet.title
    used_names = {name.casefold() for name in workbook.sheetnames}
    name = DEFAULT_SHEET
    suffix = 1
    while name in used_names:
        suffix += 1
        name = f"{DEFAULT_SHEET}-{suffix}"
    return name


def _write_sheet(workbook: Workbook, sheet: str, rows: list[list[Any]]) -> None:
    sheet_position = None
    for position, name in enumerate(workbook.sheetnames):
        if name.casefold() == sheet.casefold():
            sheet_position = position
            del workbook[name]
    for other_sheet in workbook:
        other_sheet.sheet_view.tabSelected = False  # Excel applies an edit to all selected sheets.
    worksheet = workbook.create_sheet(sheet, sheet_position)
    workbook.active = worksheet
    worksheet.freeze_panes = "A2"
    for row_number, row in enumerate(rows, start=1):
        for column_number, value in enumerate(row, start=1):
            cell = worksheet.cell(row_number, column_number, value)
            if isinstance(value, str):
                cell.data_type = "s"  # openpyxl takes "=1+1" for a formula and "#N/A" for an error.


def _record_checksum(workbook: Workbook, sheet: str, rows: list[list[Any]]) -> None:
    """Store the checksum that `rows` have after saving and loading, which round floats and times."""
    scratch_workbook = Workbook()
    _write_sheet(scratch_workbook, sheet, rows)
    buffer = BytesIO()
    scratch_workbook.save(buffer)
    checksum = _compute_checksum(load_workbook(buffer, rich_text=True)[sheet])
    if _CHECKSUM_PROPERTY in workbook.custom_doc_props.names:
        del workbook.custom_doc_props[_CHECKSUM_PROPERTY]
    workbook.custom_doc_props.append(StringProperty(_CHECKSUM_PROPERTY, checksum))


def write_workbook(rows: list[list[Any]], path: Path, sheet: str | None) -> None:
    """Write `rows` to one sheet of a new or existing workbook, atomically.

    Args:
        rows: Cell values, starting with the header.
        path: The xlsx file.
        sheet: Sheet to add or replace. If None, an unedited export is replaced, or a sheet is added.

    Raises:
        ValueError: `path` exists and is not a readable workbook.
    """
    workbook = _open_workbook(path)
    existing_names = workbook.sheetnames
    sheet_name = sheet or _choose_export_sheet(workbook)
    _write_sheet(workbook, sheet_name, rows)
    if not sheet or sheet == DEFAULT_SHEET:
        _record_checksum(workbook, sheet_name, rows)
    with replace_file_atomically(path) as temporary_path:
        workbook.save(temporary_path)
    if not sheet and existing_names and sheet_name not in existing_names:
        warnings.warn(
            f"The table is in the new sheet {sheet_name!r} of {path.name}, and the existing sheets "
            f"({', '.join(existing_names)}) are kept. Read it with sheet={sheet_name!r}. To replace a sheet, pass its "
            "name to `export` as `sheet`.",
            stacklevel=3,
        )
