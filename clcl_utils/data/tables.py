"""Validation and normalization of the two tables.

usages   text | expression | spans | label | split      one row per occurrence
senses   text | language   | sense | split              one row per idiom
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..io.anchors import ANCHOR_COLUMN, restore_spans
from ..io.cells import is_blank, is_missing_marker
from ..io.frames import Rows as Rows
from ..io.frames import assign_without_overwriting as assign_without_overwriting
from ..io.frames import to_dataframe as to_dataframe
from ..io.validation import RowErrors, reject_rows
from ..text.expressions import group_expressions
from ..text.languages import detect_languages, normalize_language
from ..text.words import normalize_text
from .targets import find_target

LABELS = ("literal", "figurative")  # A label's index is its class id.
SPLITS = ("train", "dev", "test")
_LABEL_WORDS = {
    **dict.fromkeys(["literal", "literally", "lit", "nonidiomatic", "nonidiom", "nonfigurative"], "literal"),
    **dict.fromkeys(["nonmetaphor", "nonmetaphoric", "nonmetaphorical"], "literal"),
    **dict.fromkeys(["wörtlich", "woertlich", "buchstäblich", "littéral"], "literal"),
    **dict.fromkeys(["figurativ", "übertragen", "idiomatisch", "metaphorisch", "figuré", "figurado"], "figurative"),
    **dict.fromkeys(["figurative", "figuratively", "fig", "idiom", "idiomatic", "idiomatically"], "figurative"),
    **dict.fromkeys(["metaphor", "metaphoric", "metaphorical", "metaphorically", "nonliteral"], "figurative"),
}
_SPLIT_WORDS = {
    "training": "train",
    "testing": "test",
    **dict.fromkeys(["val", "valid", "validation", "development"], "dev"),
}


def get_column_values(table: pd.DataFrame, column: str) -> list[Any]:
    """Return the values of `column`, with None for each blank cell, or for every row if it does not exist."""
    if column not in table:
        return [None] * len(table)
    return [None if is_blank(value) else value for value in table[column].tolist()]


def _check_required_columns(table: pd.DataFrame, columns: tuple[str, ...], errors: RowErrors) -> None:
    for column in columns:
        if column not in table:
            raise ValueError(f"The table needs a `{column}` column. It has: {', '.join(map(str, table))}.")
        if list(table).count(column) > 1:
            raise ValueError(f"The table has two columns named `{column}`. Rename one.")
        errors.add_where(map(is_blank, table[column].tolist()), f"`{column}` is blank. Fill it in, or remove the row.")


def require_columns(table: pd.DataFrame, *columns: str) -> None:
    """Check that `table` has `columns`, with a value in every row.

    Args:
        table: Table to check.
        *columns: Names of the required columns.

    Raises:
        ValueError: A column is missing or has a blank cell.
    """
    errors = RowErrors(table.index)
    _check_required_columns(table, columns, errors)
    errors.raise_if_any()


def _check_texts(table: pd.DataFrame, errors: RowErrors) -> None:
    if not len(table):
        raise ValueError("The table is empty: it needs at least one row.")
    _check_required_columns(table, ("text",), errors)
    for position, text in enumerate(table["text"].tolist()):
        if isinstance(text, list):
            errors.add(position, "`text` is a list. It must be one string: the sentence that contains the target.")
        elif not isinstance(text, str) and not is_blank(text):
            errors.add(position, "`text` is not a string.")


def as_table(rows: Rows) -> pd.DataFrame:
    """Convert `rows` to a new DataFrame with a valid `text` column.

    Args:
        rows: Anything that `to_dataframe` accepts.

    Returns:
        A copy that the caller may modify.

    Raises:
        ValueError: The table is empty, or a `text` is missing or not a string.
    """
    table = to_dataframe(rows).copy()
    errors = RowErrors(table.index)
    _check_texts(table, errors)
    errors.raise_if_any()
    return table


def _normalize_languages(table: pd.DataFrame, errors: RowErrors) -> list[str | None]:
    """Return the code of each row's `language`, or None where it is blank or unknown."""
    codes: list[str | None] = [None] * len(table)
    for position, value in enumerate(get_column_values(table, "language")):
        if value is not None and not is_missing_marker(value):
            try:
                codes[position] = normalize_language(value)
            except ValueError as error:
                errors.add(position, str(error))
    return codes


def _merge_derived_expressions(names: list[str], is_derived: list[bool], languages: list[str]) -> list[str]:
    """Give derived variants of an expression one name, which is that of a row's own `expression` if possible."""
    group_names = group_expressions(names, languages)
    given_names: dict[str, str] = {}
    for name, group_name, derived in zip(names, group_names, is_derived, strict=True):
        if not derived:
            given_names.setdefault(group_name, name)
    return [
        given_names.get(group_name, group_name) if derived else name
        for name, group_name, derived in zip(names, group_names, is_derived, strict=True)
    ]


def resolve_targets(
    table: pd.DataFrame, language: str | None, errors: RowErrors, *, try_english_first: bool = False
) -> pd.DataFrame:
    """Do the work of `as_usages`, but record the problems of rows in `errors` instead of raising.

    Args:
        table: Table with a `text` column. It is not modified.
        language: Language of the rows that have no `language` value. If None, it is detected.
        errors: Receives the problems. A row that already has one is not examined.
        try_english_first: Whether a row with `spans` and `expression` is accepted if they agree in English. This
            skips language detection for most tables, but detects fewer contradictions in other languages.

    Returns:
        All rows. The `text`, `expression` and `spans` of invalid rows are unchanged.

    Raises:
        ValueError: The table is empty or has no `text` column, or `language` is unknown.
    """
    default_language = None if language is None else normalize_language(language)
    _check_texts(table, errors)
    positions = [position for position in range(len(table)) if position not in errors.causes_by_position]
    texts = table["text"].tolist()
    expressions = get_column_values(table, "expression")
    spans = get_column_values(table, "spans")
    anchors = get_column_values(table, ANCHOR_COLUMN)
    given_languages = [code or default_language for code in _normalize_languages(table, errors)]
    detected_languages: dict[int, str] = {}

    def get_language(position: int) -> str:
        if not given_languages[position] and not detected_languages:
            detected_languages.update(zip(positions, detect_languages(texts[row] for row in positions), strict=True))
        return given_languages[position] or detected_languages[position]

    def find_row_target(position: int) -> tuple[str, str, list[tuple[int, int]]]:
        text = texts[position]
        expression = None if expressions[position] is None else str(expressions[position])
        row_spans = spans[position]
        if row_spans is not None and anchors[position] is not None:
            row_spans = restore_spans(text, row_spans, anchors[position])
        if try_english_first and row_spans is not None and expression is not None:
            with suppress(ValueError):
                return find_target(text, expression, row_spans, given_languages[position] or "en")
        return find_target(text, expression, row_spans, get_language(position))

    is_derived = {}
    for position in positions:
        try:
            target = find_row_target(position)
        except ValueError as error:
            errors.add(position, str(error))
        else:
            is_derived[position] = expressions[position] is None
            texts[position], expressions[position], spans[position] = target

    if any(is_derived.values()):
        names = [expressions[position] for position in is_derived]
        names = _merge_derived_expressions(names, list(is_derived.values()), list(map(get_language, is_derived)))
        for position, name in zip(is_derived, names, strict=True):
            expressions[position] = name

    table = table.drop(columns=ANCHOR_COLUMN, errors="ignore").assign(text=texts, spans=spans, expression=expressions)
    if "language" in table:
        table["language"] = given_languages
    return table


def as_usages(rows: Rows, language: str | None = None) -> pd.DataFrame:
    """Convert `rows` to a usages table in which every row has its `expression` and `spans`.

    Args:
        rows: Anything that `to_dataframe` accepts. A target is given by `spans`, markup or `expression`.
        language: Language of the rows that have no `language` value. If None, it is detected.

    Returns:
        A new table with the index of `rows`, without markup in `text`, and with codes in `language` if it has
        that column.

    Raises:
        ValueError: A text, target or language is invalid. The message lists every cause with its rows.
    """
    table = to_dataframe(rows)
    errors = RowErrors(table.index)
    table = resolve_targets(table, language, errors, try_english_first=True)
    errors.raise_if_any()
    return table


def normalize_label(value: object) -> str | None:
    """Return "figurative" or "literal" for a word such as "Idiomatic" or "wörtlich", and None for anything else."""
    word = unicodedata.normalize("NFKC", str(value)).lower().strip().rstrip(".")
    return _LABEL_WORDS.get(re.sub(r"[\s_-]", "", word))


def describe_unknown_labels(values: Iterable[object], column: str = "label") -> str:
    """Return the error message for label `values` that `normalize_label` does not recognise."""
    examples = list(dict.fromkeys(repr(str(value)) for value in values))[:3]
    return (
        f"`{column}` is {' or '.join(examples)}, not 'figurative' or 'literal'. Corpora disagree on what 0 and 1 "
        "mean, so replace codes with these words, or tell `read_usages` which is figurative, as in figurative=1."
    )


def encode_labels(table: pd.DataFrame, column: str = "label") -> np.ndarray:
    """Convert label words to class ids.

    Args:
        table: Table with labels.
        column: Name of the label column.

    Returns:
        [row_count] 0 for a literal row and 1 for a figurative row.

    Raises:
        ValueError: The column is missing, or a label is blank or is not a known word.
    """
    table = to_dataframe(table)
    require_columns(table, column)
    values = table[column].astype(str)
    labels = values.map({value: normalize_label(value) for value in values.unique()})
    unknown_values = values[labels.isna()]
    reject_rows(unknown_values.index, describe_unknown_labels(unknown_values, column))
    return (labels == "figurative").to_numpy(dtype=np.int64)


def get_expression_ids(usages: pd.DataFrame) -> np.ndarray:
    """Return [row_count] ids of the rows' `expression`, ignoring case and spacing, in order of first appearance."""
    name_ids, names = pd.factorize(usages["expression"])
    expression_ids, _ = pd.factorize(pd.Series([normalize_text(name).casefold() for name in names]))
    return expression_ids[name_ids]


def normalize_senses(table: pd.DataFrame, errors: RowErrors) -> pd.DataFrame:
    """Do the work of `as_senses`, with `errors` holding the problems that the caller has already found."""
    _check_texts(table, errors)
    _check_required_columns(table, ("language", "sense"), errors)
    languages = _normalize_languages(table, errors)
    is_marker = [value is not None and is_missing_marker(value) for value in get_column_values(table, "language")]
    errors.add_where(is_marker, "`language` is blank. Fill it in, or remove the row.")
    errors.raise_if_any()
    table = table.assign(text=[normalize_text(text) for text in table["text"]], language=languages)
    if table["language"].nunique() < 2:
        raise ValueError(f"The table has one language only ({languages[0]}). It needs two or more.")
    if table.groupby("sense", observed=True)["language"].nunique().max() < 2:
        raise ValueError("No sense has phrases in two languages. Give translations the same `sense`.")
    return table


def as_senses(rows: Rows) -> pd.DataFrame:
    """Convert `rows` to a senses table.

    Args:
        rows: A DataFrame or a Hugging Face `Dataset` with `text`, `language` and `sense`.

    Returns:
        A new table with normalized phrases and language codes.

    Raises:
        ValueError: A cell is blank, a language is unknown, or no sense has phrases in two languages.
    """
    table = to_dataframe(rows)
    return normalize_senses(table, RowErrors(table.index))


def normalize_split_names(table: pd.DataFrame) -> pd.Series:
    """Return the `split` column in lower case, with synonyms such as "validation" replaced by those of `SPLITS`."""
    return table["split"].astype(str).str.strip().str.lower().replace(_SPLIT_WORDS)


def refuse_test_rows(table: pd.DataFrame) -> None:
    """Raise a ValueError if the `split` of any row of `table` is "test"."""
    if "split" in table:
        reject_rows(
            table.index[normalize_split_names(table) == "test"],
            "the split is 'test', and a model must not learn from or be chosen on test rows. "
            "Use `train, dev, test = cu.parts(table)` and `fit(train, dev)`.",
        )
