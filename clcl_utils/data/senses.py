"""Reading a senses table from a built-in corpus or from a user's file."""

import html
import io
import re
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.cells import is_missing_marker
from ..io.files import (
    OVERFLOW_CAUSE,
    ColumnMapping,
    check_column_names,
    drop_unused_columns,
    map_column_names,
    read_table,
    read_text,
)
from ..io.frames import assign_without_overwriting
from ..io.validation import RowErrors, name_file_in_errors, reject_rows
from ..text.languages import get_language_code, normalize_language
from ..text.phrases import get_citation_form, strip_notes
from ..text.words import normalize_text
from .corpora import load_sense_corpus
from .duplicates import find_connected_components
from .tables import as_senses, normalize_senses

_REQUIRED_COLUMNS = ("text", "language", "sense")
_ALIASES = {role: role for role in (*_REQUIRED_COLUMNS, "split", "theme", "line")}
_HEADER_HINT = (
    "It needs a column for each of two or more languages, such as `de` and `English`, or the columns `text`, "
    "`language` and `sense`. One language only is not enough. For other names, pass columns={'de': 'Redewendung', ...}."
)
_GLOSS_HEADER = re.compile(
    r"\(.*(?:note|gloss|meaning|literal|comment|example|register|defin|bedeutung|wörtlich|beispiel|anmerk)", re.I
)
_DICT_CC_HEADER = re.compile(r"#\s*(\w\w)-(\w\w) vocabulary database")
_DICT_CC_IDIOM = re.compile(r"\[[^\]]*\b(?:idiom|Redewendung|fig\.)", re.IGNORECASE)
_NO_FULL_STOP = re.compile(r"(?:[^.]|\.\.|\b(?:sb|sth|so|s\.o|etc|etw|jd[mns]?|jmd[mns]?|usw|qc|qn)\.)$")
_OUTSIDE_BRACKETS = r"(?![^(\[]*[)\]])"


def load_senses(corpus: str) -> pd.DataFrame:
    """Load a built-in senses table with its splits.

    Args:
        corpus: "starter", "lexicon", "ding", or "ding_plain", which is extra training data for "ding".

    Returns:
        A senses table, with the corpus's name and licence in `attrs`.

    Raises:
        ValueError: `corpus` is unknown.
    """
    return load_sense_corpus(corpus)


def _parse_dict_cc(text: str, languages: list[str]) -> pd.DataFrame:
    """Return the entries that are tagged as idioms. Pairs that share a phrase form one sense."""
    pairs = []
    invalid_lines = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.startswith("#") or not _DICT_CC_IDIOM.search(line):
            continue
        terms = [get_citation_form(strip_notes(html.unescape(term))) for term in line.split("\t")[:2]]
        if len(terms) == 2 and all(terms):
            pairs.append(list(zip(terms, languages, strict=True)))
        else:
            invalid_lines.append(number)
    reject_rows(invalid_lines, "a dict.cc entry needs two terms with a tab between them.")
    if not pairs:
        raise ValueError("none of its dict.cc entries is tagged [idiom], [Redewendung] or [fig.].")
    rows = []
    for pair, sense_id in zip(pairs, find_connected_components(pairs), strict=True):
        rows += [(phrase, language, sense_id + 1) for phrase, language in pair]
    return pd.DataFrame(rows, columns=list(_REQUIRED_COLUMNS)).drop_duplicates()


def _split_synonyms(cell: Any) -> list[str]:
    """Return the phrases of a cell, which line breaks and semicolons separate.

    A semicolon is punctuation inside brackets, and inside a sentence: a line that starts with a capital letter
    and ends with a full stop. There it separates only where a sentence ends before it.
    """
    if isinstance(cell, list):
        return [str(item) for item in cell if not is_missing_marker(item)]
    phrases = []
    for line in re.split(r"[\r\n]", str(cell)):
        line = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), line).strip()
        is_sentence = line[:1].isupper() and not _NO_FULL_STOP.search(line)
        separator = r"(?<=[.!?])\s*[;；]" if is_sentence else "[;；]"
        phrases += re.split(separator + _OUTSIDE_BRACKETS, line)
    return [phrase for phrase in phrases if not is_missing_marker(phrase)]


def _get_column_languages(names: list[str], columns: ColumnMapping) -> list[str | None]:
    """Return the language of each column, or None. A choice in `columns` excludes the language's other columns."""
    chosen_languages = {name: normalize_language(name) for name in columns if name not in _ALIASES}
    languages: list[str | None] = []
    for name in names:
        language = None if _GLOSS_HEADER.search(name) else get_language_code(name)
        if name in chosen_languages or language in chosen_languages.values():
            language = chosen_languages.get(name)
        languages.append(language)
    return languages


def _check_language_columns(names: list[str], languages: list[str | None]) -> None:
    first_names: dict[str, str] = {}
    for name, language in zip(names, languages, strict=True):
        if language and first_names.setdefault(language, name).casefold() != name.casefold():
            raise ValueError(
                f"the columns {first_names[language]!r} and {name!r} both name the language {language!r}. Choose the "
                f"one with the idioms, as in columns={{{language!r}: {first_names[language]!r}}}, or give both the "
                "same name if they hold synonyms."
            )


def _convert_to_long_layout(
    cells: pd.DataFrame, languages: list[str | None], other_columns: pd.DataFrame
) -> tuple[pd.DataFrame, list[bool]]:
    """Return one row for each phrase, and for each of them whether it lacks a translation.

    A row without any phrase is returned with a blank `text`, so that it is reported.
    """
    language_columns = sorted((language, position) for position, language in enumerate(languages) if language)
    row_positions: list[int] = []
    phrases = []
    for row_position, row in enumerate(cells.to_numpy()):
        row_phrases = []
        for language, column_position in language_columns:
            row_phrases += [(phrase, language) for phrase in _split_synonyms(row[column_position])]
        phrases += row_phrases or [("", language_columns[0][0])]
        row_positions += [row_position] * (len(phrases) - len(row_positions))

    if "sense" not in other_columns:
        other_columns = other_columns.assign(sense=range(1, len(cells) + 1))
    texts, phrase_languages = zip(*phrases, strict=True)
    table = assign_without_overwriting(other_columns.iloc[row_positions], text=texts, language=phrase_languages)
    # A single phrase may be a subheading or a total. A table in one language has its own error.
    is_single = ~table["sense"].duplicated(keep=False) & (table["text"] != "") & (table["language"].nunique() > 1)
    return table, is_single.tolist()


def _read_senses_table(path: Path, columns: ColumnMapping, sheet: str | None) -> pd.DataFrame:
    def score_header(cells: list[str]) -> int:
        names = map_column_names(cells, {role: name for role, name in columns.items() if type(name) is str}, _ALIASES)
        if set(_REQUIRED_COLUMNS) <= set(names):
            return len(names) + 1000
        chosen_positions = {name for name, column in columns.items() if type(column) is int}
        language_count = len({*_get_column_languages(names, columns), *chosen_positions} - {None})
        return max(0, language_count - 1)

    file_table = read_table(path, columns, score_header, _HEADER_HINT, sheet)
    cells = drop_unused_columns(
        file_table.cells.set_axis(map_column_names(file_table.cells, columns, _ALIASES), axis=1)
    )
    names = list(cells)
    is_long_layout = set(_REQUIRED_COLUMNS) <= set(names)
    languages = _get_column_languages(names, columns)
    if is_long_layout:
        languages = [None for _ in names]
    check_column_names(names, columns, repeatable=list(compress(names, languages)))
    _check_language_columns(names, languages)
    if not is_long_layout and not any(languages):
        raise ValueError(f"its columns are {', '.join(names)}. {_HEADER_HINT}")

    first_row_languages = [
        language and get_language_code(str(cell)) for cell, language in zip(cells.iloc[0], languages, strict=True)
    ]
    if any(languages) and first_row_languages == languages:  # a header, although `columns` has only positions
        raise ValueError(f"row {cells.index[0]} is a header. Give `columns` names instead of positions.")

    table = cells.loc[:, [language is None for language in languages]]
    table = file_table.infer_types(table, _REQUIRED_COLUMNS)
    if "sense" in table:
        table["sense"] = [normalize_text(str(sense)) for sense in table["sense"]]
    is_single: list[bool] = []
    if is_long_layout:
        table["text"] = ["" if is_missing_marker(text) else text for text in table["text"]]
    else:
        table, is_single = _convert_to_long_layout(cells, languages, table)
    errors = RowErrors(table.index)
    is_overflow = table.index.isin(file_table.overflow_rows)
    errors.add_where(is_overflow, OVERFLOW_CAUSE)
    errors.add_where(is_single, "a phrase or its translation is missing. Add it, or remove the row.")
    return normalize_senses(table, errors)


def read_senses(path: str | Path, columns: ColumnMapping | None = None, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a file as a senses table.

    Args:
        path: A CSV, TSV, workbook, JSON, JSON Lines or Parquet file with one column for each language or with the
            columns `text`, `language` and `sense`, or a dict.cc export.
        columns: The file's column for a language or a standard column, as a name or a zero-based position, as in
            `{"de": "Wendung"}`. If all are positions, the file has no header.
        sheet: Sheet to read, if several sheets of a workbook hold a table.

    Returns:
        One row for each phrase, with `text`, `language`, `sense` and the file's other columns.

    Raises:
        FileNotFoundError: `path` does not exist.
        ValueError: The file is invalid. The message lists every cause with its row numbers.
    """
    path = Path(path).expanduser()
    with name_file_in_errors(path):
        text = read_text(path) if path.suffix.lower() in (".txt", ".tsv") and not columns and sheet is None else ""
        if header := _DICT_CC_HEADER.match(text):
            table = as_senses(_parse_dict_cc(text, list(header.groups())))
        else:
            table = _read_senses_table(path, columns or {}, sheet)
    table["sense"] = table["sense"].astype(str)
    return table[[*_REQUIRED_COLUMNS, *table.columns.drop(list(_REQUIRED_COLUMNS))]].reset_index(drop=True)
