"""The languages that a model may be trained on and may answer for."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from ..encoding.hub import ModelSource
from ..encoding.pretrained import get_declared_languages
from ..io.validation import reject_rows
from ..text.languages import detect_languages, normalize_language
from . import storage

# An encoder that declares this many languages can also learn a further one from the training rows.
MIN_MULTILINGUAL_COUNT = 10


def get_row_languages(table: pd.DataFrame) -> list[str]:
    """Return each row's language code: its `language` value if it has one, and otherwise the detected language."""
    names = table["language"] if "language" in table else pd.Series("", index=table.index)
    names = names.astype(object).fillna("").astype(str).str.strip()
    codes = {name: normalize_language(name) for name in names.unique() if name}
    detected = iter(detect_languages(table["text"][(names == "").to_numpy()]))
    return [codes[name] if name else next(detected) for name in names]


def get_encoder_languages(source: ModelSource) -> frozenset[str]:
    """Return the languages of a saved model, or those in an encoder's model card. The set is empty if unknown."""
    directory = Path(source.name)
    if (directory / storage.DESCRIPTION_FILENAME).exists():
        return frozenset(storage.read_description(directory).get("languages") or ())
    return get_declared_languages(source)


def check_languages(table: pd.DataFrame, languages: Sequence[str], supported: Collection[str], advice: str) -> None:
    """Refuse the rows of `table` whose entry in `languages` is not in `supported`.

    Raises:
        ValueError: It names the rows, their languages and the supported ones, followed by `advice`.
    """
    is_unsupported = [language not in supported for language in languages]
    unsupported_names = ", ".join(sorted(set(languages) - set(supported)))
    supported_names = ", ".join(sorted(supported))
    reject_rows(
        table.index[is_unsupported],
        f"the language is {unsupported_names}, but the model knows only {supported_names}. {advice}",
    )
