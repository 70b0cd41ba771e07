"""Reading a usages table from a user's file."""

import re
import unicodedata
import warnings
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ..io.anchors import ANCHOR_COLUMN
from ..io.annotations import expand_annotations, flatten_label_studio_tasks
from ..io.cells import is_blank, is_missing_marker, parse_literal
from ..io.files import (
    OVERFLOW_CAUSE,
    ColumnMapping,
    FileTable,
    check_column_names,
    drop_unused_columns,
    map_column_names,
    read_table,
    read_text,
)
from ..io.tagged import decode_tag_columns, merge_token_spans, parse_bio, parse_cupt
from ..io.validation import RowErrors, check_choice, name_file_in_errors
from ..text.languages import normalize_language
from .tables import describe_unknown_labels, get_column_values, normalize_label, normalize_split_names, resolve_targets

_ROLES = ("text", "expression", "spans", "label", "split", "language", "word_index")
_ALIASES = {role: role for role in _ROLES} | {
    "sentence": "text",
    "satz": "text",
    "idiom": "expression",
    "redewendung": "expression",
    "w_index": "word_index",
}
_HEADER_HINT = (
    "It needs a `text` column. For other names, pass columns={'text': 'Beleg', 'label': 'Lesart'}, and for a file "
    "without a header, zero-based positions, as in columns={'text': 3, 'label': 2}."
)
_BIO_SUFFIXES = (".bio", ".iob", ".iob2", ".conll", ".tsv", ".txt")
_LITERAL_CODES = ("0", "no", "n", "l", "o")
_BOOLEAN_CODES = {"true": "1", "false": "0", "wahr": "1", "falsch": "0"}


def _read_file(path: Path, columns: ColumnMapping, sheet: str | None) -> FileTable:
    """Read a file of any supported format, and give its columns their standard names."""

    def score_header(cells: list[str]) -> int:
        names = map_column_names(cells, {role: name for role, name in columns.items() if type(name) is str}, _ALIASES)
        if "tokens" in names and "tags" in names:
            return 2
        roles = set(names) & set(_ROLES)
        return len(roles) if "text" in roles or isinstance(columns.get("text"), int) else 0

    records = None
    if not columns and sheet is None:
        if path.suffix.lower() == ".cupt":
            records = parse_cupt(read_text(path))
        elif path.suffix.lower() in _BIO_SUFFIXES:
            records = parse_bio(read_text(path))
    if records is not None:
        return FileTable.from_records(records)

    file_table = read_table(path, columns, score_header, _HEADER_HINT, sheet)
    records = flatten_label_studio_tasks(file_table.cells)
    if records is None and "text" not in columns:
        records = decode_tag_columns(file_table.cells)
    if records is not None:
        file_table.cells = FileTable.from_records(records).cells

    cells = drop_unused_columns(
        file_table.cells.set_axis(map_column_names(file_table.cells, columns, _ALIASES), axis=1)
    )
    check_column_names(list(cells), columns)
    if "text" not in cells:
        raise ValueError(f"its columns are {', '.join(cells)}. {_HEADER_HINT}")
    file_table.cells = cells
    return file_table


def _clean_cell(value: Any) -> Any:
    """Return a stripped cell, the only element of a list of labels, or "" for a marker such as "n/a"."""
    if isinstance(value, list) and len(value) <= 1 and all(isinstance(item, str) for item in value):
        value = "".join(value)
    if is_missing_marker(value):
        return ""
    return value.strip() if isinstance(value, str) else value


def _clean_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Normalize the standard columns, except for a text whose `spans` count its characters as they are."""
    table = table.copy()
    for column in ("spans", "label", "split", "language", "word_index"):
        if column in table:
            table[column] = pd.Series(list(map(_clean_cell, table[column])), table.index, object).array

    texts = []
    expressions = []
    rows = zip(table["text"], get_column_values(table, "expression"), get_column_values(table, "spans"), strict=True)
    for text, expression, spans in rows:
        text = str(text) if isinstance(text, int | float) else text
        if spans is None:
            expression = _clean_cell(expression)
            if isinstance(text, str):
                text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.strip())).replace("\xa0", " ")
        texts.append(text)
        expression = "" if is_blank(expression) else " ".join(str(expression).split())
        expressions.append(unicodedata.normalize("NFC", expression))
    table["text"] = pd.Series(texts, table.index, object).array
    if "expression" in table:
        table["expression"] = expressions
    return table


def _parse_word_indices(cell: Any, is_range: bool) -> list[int]:
    """Return the indices in a `word_index` cell or, if `is_range`, in a `spans` cell that counts words."""
    value = parse_literal(cell)
    if isinstance(value, str):
        value = re.split(r"[\s,;]+", value)
    items = list(value) if isinstance(value, list | tuple) else [value]
    if is_range:
        pairs = items if items and isinstance(items[0], list | tuple) else [items]
        bounds = [_parse_word_indices(pair, is_range=False) for pair in pairs]
        if any(len(pair) != 2 or pair[0] >= pair[1] for pair in bounds):
            raise ValueError("with span_unit='words', `spans` needs (start, end) pairs with start < end.")
        return [index for start, end in bounds for index in range(start, end)]
    if not items or not all(re.fullmatch(r"\d{1,6}(\.0+)?", str(item)) for item in items):
        raise ValueError("a word index is not an integer from 0.")
    return [int(float(item)) for item in items]


def _convert_word_indices(table: pd.DataFrame, span_unit: str, errors: RowErrors) -> list[Any]:
    """Return each row's character spans, computed from `word_index` or from `spans` that count words."""
    all_spans = get_column_values(table, "spans")
    word_indices = get_column_values(table, "word_index")
    for position, (text, spans, word_index) in enumerate(zip(table["text"], all_spans, word_indices, strict=True)):
        counts_words = word_index is not None if spans is None else span_unit == "words"
        if not counts_words or not isinstance(text, str):
            continue
        try:
            indices = _parse_word_indices(word_index if spans is None else spans, is_range=spans is not None)
        except ValueError as error:
            errors.add(position, str(error))
            continue
        word_spans = [word.span() for word in re.finditer(r"\S+", text)]
        if max(indices) >= len(word_spans):
            errors.add(position, "a word index is beyond the text. Words are separated by spaces and counted from 0.")
        else:
            all_spans[position] = merge_token_spans(word_spans, indices)
    return all_spans


def _normalize_code(value: object) -> str:
    """Return one string for 1, 1.0, "1,0", " 1" and True."""
    code = re.sub(r"[.,]0+$", "", str(value).strip().casefold())
    return _BOOLEAN_CODES.get(code, code)


def _decode_labels(values: list[Any], figurative: object, errors: RowErrors) -> list[str | None]:
    """Return "figurative", "literal" or None for each of the label cells `values`."""
    if figurative is None:
        labels = [normalize_label(value) for value in values]
        is_unknown = [value is not None and label is None for value, label in zip(values, labels, strict=True)]
        errors.add_where(is_unknown, describe_unknown_labels(compress(values, is_unknown)))
        return labels

    figurative_code = _normalize_code(figurative)
    codes = [None if value is None else _normalize_code(value) for value in values]
    other_codes = [code for code in dict.fromkeys(codes) if code not in (None, figurative_code)]
    literal_codes = ("1",) if figurative_code == "0" else _LITERAL_CODES
    known_literal_codes = [code for code in other_codes if code in literal_codes or normalize_label(code) == "literal"]
    if other_codes and figurative_code not in codes and (len(other_codes) > 1 or not known_literal_codes):
        raise ValueError(f"no row has the label {figurative!r}, which you gave as `figurative`.")

    labels_by_code: dict[str | None, str] = {figurative_code: "figurative"}
    candidates = known_literal_codes or [code for code in other_codes if normalize_label(code) is None]
    if len(candidates) == 1:
        labels_by_code[candidates[0]] = "literal"
        cause = f"`label` is neither {figurative!r} nor {candidates[0]!r}."
    else:
        cause = f"`label` needs one code for literal besides {figurative!r}, but it has {other_codes[:5]}."
    errors.add_where((code is not None and code not in labels_by_code for code in codes), cause)
    return [labels_by_code.get(code) for code in codes]


def _build_usages(
    cells: pd.DataFrame, figurative: object, language: str | None, span_unit: str, errors: RowErrors
) -> pd.DataFrame:
    """Convert cells with standard column names to a usages table, and record its invalid rows in `errors`."""
    if span_unit == "words" and "spans" not in cells:
        raise ValueError("`span_unit` is 'words', but it has no `spans` column. Name that column in `columns`.")
    if figurative is not None and "label" not in cells:
        raise ValueError("`figurative` is given, but it has no `label` column. Name that column in `columns`.")
    table = _clean_cells(cells)
    if span_unit == "words" or "word_index" in table:
        table["spans"] = _convert_word_indices(table, span_unit, errors)
    if language is not None and "language" not in table:
        table["language"] = language
    table = resolve_targets(table, language, errors)
    if "label" in table:
        labels = _decode_labels(get_column_values(table, "label"), figurative, errors)
        table["label"] = pd.Series(labels, table.index, object)
    if "split" in table:
        table["split"] = normalize_split_names(table)
    return table


def read_usages(
    path: str | Path,
    columns: ColumnMapping | None = None,
    *,
    figurative: object = None,
    language: str | None = None,
    span_unit: Literal["characters", "words"] = "characters",
    errors: Literal["raise", "drop"] = "raise",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a file as a usages table. Labels and splits may be missing.

    Args:
        path: A CSV, TSV, workbook, JSON, JSON Lines, Parquet, BIO or .cupt file, or an export of doccano, Prodigy
            or Label Studio.
        columns: The file's column for each of `text`, `expression`, `spans`, `word_index`, `label`, `split` and
            `language`, as a name or a zero-based position. If all are positions, the file has no header.
        figurative: The label that means figurative, for codes such as 0 and 1.
        language: Language of the rows that have no `language` value. If None, it is detected.
        span_unit: What `spans` counts: "characters", or "words" that are separated by white space.
        errors: "raise" refuses a file with invalid rows. "drop" returns the valid rows, warns once, and stores
            the others in `attrs["rejected_rows"]` as records with `row`, `cause` and `cells`.
        sheet: Sheet to read, if several sheets of a workbook hold a table.

    Returns:
        One row for each target, with the file's other columns. For formats that list the annotations of each
        text, `attrs["unmarked_text_count"]` is the number of texts that have none.

    Raises:
        FileNotFoundError: `path` does not exist.
        ValueError: An argument or the file is invalid, or no row is valid. The message lists every cause with
            its row numbers.
    """
    path = Path(path).expanduser()
    columns = columns or {}
    for role in columns:
        check_choice("key of `columns`", role, _ROLES)
    check_choice("span_unit", span_unit, ("characters", "words"))
    check_choice("errors", errors, ("raise", "drop"))
    language = None if language is None else normalize_language(language)

    with name_file_in_errors(path):
        file_table = _read_file(path, columns, sheet)
        cells, unmarked_text_count = expand_annotations(file_table.cells)
        row_errors = RowErrors(cells.index)
        row_errors.add_where(cells.index.isin(file_table.overflow_rows), OVERFLOW_CAUSE)
        usages = _build_usages(cells.reset_index(drop=True), figurative, language, span_unit, row_errors)
        invalid_positions = sorted(row_errors.causes_by_position)
        if errors == "raise" or len(invalid_positions) == len(usages):
            row_errors.raise_if_any()

    usages = usages.drop(index=invalid_positions).reset_index(drop=True)
    usages = file_table.infer_types(usages, set(_ROLES) - {"word_index"})
    if unmarked_text_count:
        usages.attrs["unmarked_text_count"] = unmarked_text_count
    if errors == "drop":
        usages.attrs["rejected_rows"] = _list_rejected_rows(cells, row_errors)
    if invalid_positions:
        warnings.warn(
            f"Dropped {len(invalid_positions):,} of {len(cells):,} rows of {path.name}; they are in "
            f"attrs['rejected_rows']. {row_errors.format_report()}",
            stacklevel=2,
        )
    return usages


class _RejectedRows(list):
    """A list that is shared between tables, because pandas deep-copies `attrs` in every operation."""

    def __deepcopy__(self, memo: dict) -> "_RejectedRows":
        return self


def _list_rejected_rows(cells: pd.DataFrame, errors: RowErrors) -> list[dict[str, Any]]:
    """Return JSON-serializable records, because `to_parquet` stores `attrs` as JSON."""
    positions = sorted(errors.causes_by_position)
    rejected_cells = cells.iloc[positions].drop(columns=ANCHOR_COLUMN, errors="ignore").map(str).to_dict("records")
    return _RejectedRows(
        {"row": errors.row_labels[position], "cause": " ".join(errors.causes_by_position[position]), "cells": record}
        for position, record in zip(positions, rejected_cells, strict=True)
    )
