"""Cell values: blanks, lists, numbers and dates that a text file stores as strings, and formula escaping."""

import ast
import datetime
import json
import re
from typing import Any

import pandas as pd

MAX_EXACT_INTEGER = 10**15 - 1  # A spreadsheet keeps 15 digits.

# Leading apostrophes are matched too, so that escaping is reversible.
_FORMULA = re.compile(r"['\s]*[=+@-](?![\d.,]+$)")
# Case-sensitive where the lower-case form is a word, as "null" and "na" are in German.
_MISSING_MARKER = re.compile(r"[-–—?./_]*|NA|NULL|NaN|nan|\\N|(?i:#?n/a|n\.a\.|k\. ?a\.)")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,14}", re.ASCII)
_THOUSANDS_GROUP = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def is_blank(value: Any) -> bool:
    """Return whether `value` is None, NaN, or a string of white space."""
    if isinstance(value, str):
        return not value.strip()
    return not isinstance(value, list) and pd.api.types.is_scalar(value) and bool(pd.isna(value))


def is_missing_marker(value: Any) -> bool:
    """Return whether `value` is blank or a placeholder for a missing value, such as "-" or "n/a"."""
    return bool(_MISSING_MARKER.fullmatch(value.strip())) if isinstance(value, str) else is_blank(value)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def parse_literal(value: Any) -> Any:
    """Return the list or tuple that a cell holds in JSON or Python notation, and any other `value` unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(value.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError):
                continue
    return value


def _parse_scalar(text: str) -> object:
    """Return the number or date whose canonical string is `text`, or else `text`."""
    if _INTEGER.fullmatch(text):
        return int(text)
    for parse in (float, datetime.date.fromisoformat, datetime.datetime.fromisoformat):
        try:
            value = parse(text)
        except ValueError:
            continue
        if str(value) == text and text[-1].isdigit():  # "nan" and "inf" stay text
            return value
    return text


def infer_column_type(column: pd.Series, parse_strings: bool) -> pd.Series:
    """Give a column of cells the dtype that all its non-blank values share.

    Args:
        column: Cells, in which "" is blank.
        parse_strings: Whether strings may be numbers and ISO dates, as in a CSV file. They are converted only
            if every one converts back to the same string, so "007" and "1.10" keep their column as text. So
            does "1.234", which may be an integer with a thousands separator.

    Returns:
        A numeric, boolean or datetime column in which blanks are missing values, or else `column`.
    """
    values = [value for value in column if not is_blank(value)]
    if parse_strings and values and all(isinstance(value, str) for value in values):
        if not all(value[-1].isdigit() for value in values):
            return column
        decimals = [value for value in values if "." in value]
        if decimals and all(_THOUSANDS_GROUP.fullmatch(value) for value in decimals):
            return column
        values = [_parse_scalar(value) for value in values]

    types = set(map(type, values))
    if int in types and any(type(value) is int and abs(value) >= 2**53 for value in values):
        return column
    if types == {int}:
        dtype = "int64" if len(values) == len(column) else "Int64"
    elif types == {bool}:
        dtype = "bool" if len(values) == len(column) else "boolean"
    elif types and types <= {int, float}:
        dtype = "float64"
    elif types and types <= {datetime.date, datetime.datetime, pd.Timestamp}:
        has_time_zone = any(getattr(value, "tzinfo", None) for value in values)
        dtype = "object" if has_time_zone else "datetime64[us]"
    else:
        return column
    remaining = iter(values)
    return pd.Series([None if is_blank(cell) else next(remaining) for cell in column], column.index, dtype)
