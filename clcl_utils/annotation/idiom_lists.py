"""The lists of idioms that `annotate` searches for."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..data.corpora import CORPORA, load_corpus_expressions
from ..data.senses import load_senses
from ..data.tables import get_column_values
from ..io.files import read_table, read_text
from ..io.frames import Rows, to_dataframe
from ..text.grammar import get_required_words
from ..text.languages import get_language_code, normalize_language
from ..text.words import normalize_text

type IdiomSource = Rows | os.PathLike[str]

_IDIOM_COLUMNS = ("expression", "idiom", "idioms", "mwe", "phrase", "redewendung", "text")  # by priority
_COLUMN_HINT = "It needs an `expression`, `idiom` or `text` column, or one column for each language."


class ListedIdiom(NamedTuple):
    """The dictionary form of an idiom, and its language code. None stands for any language."""

    expression: str
    language: str | None


def _score_header(cells: list[str]) -> int:
    return sum(cell.strip().casefold() in _IDIOM_COLUMNS or get_language_code(cell) is not None for cell in cells)


def _extract_idioms(table: pd.DataFrame) -> list[ListedIdiom]:
    """Return the idioms of a table with a column of idioms, or with one column for each language."""
    columns = {str(column).strip().casefold(): column for column in table}
    idiom_column = next((columns[name] for name in _IDIOM_COLUMNS if name in columns), None)
    entries: list[tuple[object, object]] = []
    if idiom_column is not None:
        languages = get_column_values(table, columns.get("language", "language"))
        entries += zip(get_column_values(table, idiom_column), languages, strict=True)
    elif language_columns := [column for column in table if get_language_code(str(column))]:
        for column in language_columns:
            for cell in filter(None, get_column_values(table, column)):
                entries += [(synonym, get_language_code(column)) for synonym in str(cell).split(";")]
    elif len(table):
        raise ValueError(f"`idioms` has the columns {', '.join(map(str, table))}. {_COLUMN_HINT}")
    return [
        ListedIdiom(normalize_text(str(expression)), None if language is None else normalize_language(language))
        for expression, language in entries
        if expression is not None
    ]


def _load_corpus_idioms(corpus: str) -> list[ListedIdiom]:
    return [ListedIdiom(expression, "en") for expression in load_corpus_expressions(corpus)]


@cache
def _load_bundled_idioms() -> list[ListedIdiom]:
    return _load_corpus_idioms("starter_idioms") + _extract_idioms(load_senses("starter")[["text", "language"]])


def load_idioms(source: IdiomSource) -> list[ListedIdiom]:
    """Load a user's list of idioms.

    Args:
        source: A list of strings, a table, the path of a table or of a .txt file with one idiom on each line, or the
            name of a corpus.

    Raises:
        ValueError: `source` is none of these, has no column of idioms, has an unknown language, or is an empty file.
        FileNotFoundError: The file does not exist.
    """
    if not isinstance(source, str | os.PathLike):
        return _extract_idioms(to_dataframe(source))
    if isinstance(source, str) and source in CORPORA:
        return _load_corpus_idioms(source)
    path = Path(source).expanduser()
    if not path.suffix[1:].isalnum():
        raise ValueError(
            f"`idioms` is {str(source)!r}. It must be a list, a table, a .txt file with one idiom on each line, "
            f"a table's file, or one of {CORPORA}."
        )
    try:
        if path.suffix.lower() == ".txt":
            idioms = _extract_idioms(pd.DataFrame({"expression": read_text(path).splitlines()}))
        else:
            idioms = _extract_idioms(read_table(path, {}, _score_header, _COLUMN_HINT).cells)
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    if not idioms:
        raise ValueError(f"`idioms` is {path}, which lists no idiom.")
    return idioms


def get_default_idioms(trained_idioms: Iterable[str], senses: pd.DataFrame | None) -> list[ListedIdiom]:
    """Return the bundled idioms, those of the table `senses` and `trained_idioms`, if they have two terms or more."""
    idioms = list(_load_bundled_idioms())
    if senses is not None:
        idioms += _extract_idioms(senses[["text", "language"]])
    idioms += [ListedIdiom(expression, None) for expression in trained_idioms]
    return [idiom for idiom in idioms if len(get_required_words(idiom.expression, idiom.language or "en")) > 1]
