"""Language codes, and language detection for sentences."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex
import simplemma
from babel import Locale
from babel.core import get_global
from babel.localedata import locale_identifiers

from .function_words import LANGUAGES, get_function_words

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

MAX_SAMPLE_LENGTH = 1000  # characters of a text that detection reads
MAX_FOREIGN_FRACTION = 0.3  # of an English text's letters that are in unknown words
MAX_QUOTED_FRACTION = 0.6  # the same, for a text with several long English function words
MIN_PROBABILITY = 0.5
MAX_DOCUMENT_PROBABILITY = 0.05  # above it, a sentence keeps the language of its document

_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_NON_LATIN_WORD = regex.compile(r"[^\p{Latin}\p{Greek}]{3}")  # English formulas contain Greek letters
# On single sentences the detector confuses these with their much more frequent neighbours.
_UNDETECTED_LANGUAGES = frozenset({"an", "bs", "fy", "gl", "lb", "nn", "oc", "vo", "wa"})
_ENGLISH_FUNCTION_WORDS = get_function_words("en")
# Short function words, and a few longer ones, are common words of other languages too.
_HOMOGRAPHS = frozenset(
    {"all", "are", "been", "but", "for", "had", "has", "have", "her", "over", "under", "was", "will"}
)
_ENGLISH_MARKERS = frozenset(word for word in _ENGLISH_FUNCTION_WORDS if len(word) > 2) - _HOMOGRAPHS
_FOREIGN_FUNCTION_WORDS = frozenset().union(*map(get_function_words, LANGUAGES)) - _ENGLISH_FUNCTION_WORDS


@cache
def _load_language_codes() -> dict[str, str]:
    """Map two-letter codes, and casefolded English, German and native language names, to codes."""
    locale_codes = sorted(code for code in locale_identifiers() if len(code) == 2)
    codes: dict[str, str] = {}
    for names in (Locale("en").languages, Locale("de").languages):
        codes |= {name.casefold(): code for code, name in names.items() if "_" not in code}
    for code in locale_codes:
        codes.setdefault(Locale(code).languages.get(code, code).casefold(), code)
    # A code takes precedence over a name: "ga" is Irish, not the language Ga.
    codes |= {code: code for code in map(str, Locale("en").languages) if len(code) == 2}
    return codes | {"eng": "en", "ger": "de", "deu": "de"}


def normalize_language(value: object) -> str:
    """Return the ISO 639-1 code of a language. A language without one gets its ISO 639-3 code.

    Args:
        value: A code ("DE", "deu"), a locale ("de-AT"), or an English, German or native name ("Deutsch").

    Raises:
        ValueError: `value` names no language. The message suggests the most similar name.
    """
    return _normalize_language_name(str(value))


@lru_cache(maxsize=1024)
def _normalize_language_name(value: str) -> str:
    codes = _load_language_codes()
    name = unicodedata.normalize("NFKC", value).strip().casefold()
    primary_subtag = re.sub(r"(?<=^\w\w)(?:[-_]\w{2,4})+$|\s*\(.*\)$", "", name)
    for candidate in (name, primary_subtag):
        if candidate in codes:
            return codes[candidate]
    code = get_global("language_aliases").get(name, name)
    if name != "nan" and code in codes.values():  # "nan" is a missing value far more often than Min Nan
        return str(code)
    suggestions = get_close_matches(name, [known for known in codes if len(known) > 3], n=1, cutoff=0.75)
    hint = f"Did you mean {suggestions[0].title()!r}?" if suggestions else "Use a code or name, as 'de' or 'German'."
    raise ValueError(f"`language` is {value!r}, which is not a known language. {hint}")


def get_language_code(name: str) -> str | None:
    """Return the code of the language that a column header names.

    Args:
        name: A header such as "DE", "Deutsch", "de-AT" or "German idiom".

    Returns:
        The code, or None for any other header.
    """
    name = unicodedata.normalize("NFKC", name).strip(" .:*").casefold()
    if name in ("id", "no", "nr"):  # row numbers far more often than Indonesian or Norwegian
        return None
    name = re.sub(r"(?<=^\w\w)[-_][a-z]{2}$|\s*\(.*\)$", "", name)
    name = re.sub(r"[\s_-]*\b(?:idiom|phrase|text|expression|translation)s?\b[\s_-]*", "", name.replace("_", " "))
    return _load_language_codes().get(name)


@cache
def _load_detector() -> "LanguageIdentifier":
    """Load py3langid's model, which takes 0.6 s and 100 MB. Most English input never needs it."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    detector.set_languages([code for code in detector.labels if len(code) == 2 and code not in _UNDETECTED_LANGUAGES])
    return detector


@lru_cache(maxsize=200_000)
def _is_foreign_word(word: str) -> bool:
    """Return whether the lowercase `word` is evidence against English."""
    if word in _ENGLISH_FUNCTION_WORDS:
        return False
    return word in _FOREIGN_FUNCTION_WORDS or not simplemma.is_known(word, "en")


def _is_english(words: set[str], foreign_words: set[str]) -> bool:
    """Return whether the dictionary and the function words settle that a text is English."""
    if len(words) < 3:
        return False
    foreign_fraction = sum(map(len, foreign_words)) / sum(map(len, words))
    marker_count = len(words & _ENGLISH_MARKERS)
    if marker_count and marker_count + len(words & _HOMOGRAPHS) >= 2:  # the text may quote another language
        return foreign_fraction <= MAX_QUOTED_FRACTION
    has_more_english_words = len(words & _ENGLISH_FUNCTION_WORDS) > len(words & _FOREIGN_FUNCTION_WORDS)
    if has_more_english_words and (marker_count or len(foreign_words) == 1):
        return foreign_fraction <= MAX_FOREIGN_FRACTION
    return not foreign_words


def _may_be_foreign(text: str, foreign_words: set[str]) -> bool:
    """Return whether `text` has evidence against English. Names are none, and neither is a single unknown word."""
    if any(map(_NON_LATIN_WORD.match, foreign_words)):
        return True
    if len(foreign_words) < 2:
        return False
    # A capitalized word is not in `foreign_words`, which are lowercase.
    common_words = _FOREIGN_FUNCTION_WORDS.union(_LETTERS.findall(text))
    return text.isupper() or not foreign_words.isdisjoint(common_words)


def _is_german(words: set[str], foreign_words: set[str]) -> bool:
    """Return whether a sentence has only German words, including a function word and one that English lacks."""
    return (
        len(words) >= 3
        and not foreign_words.isdisjoint(get_function_words("de"))
        and not all(simplemma.is_known(word, "en") for word in foreign_words)
        and all(simplemma.is_known(word, "de") for word in words)
        and words.isdisjoint(_ENGLISH_MARKERS)
    )


def _estimate_probabilities(text: str) -> dict[str, float]:
    """Return the probability of each language, the highest first, or an empty mapping if `text` is unclear."""
    sample = text[:MAX_SAMPLE_LENGTH]
    words = set(_LETTERS.findall(sample.lower()))
    foreign_words = set(filter(_is_foreign_word, words))
    if _is_english(words, foreign_words):
        return {"en": 1.0}
    # The detector is unreliable on a few short words, such as "Er sah rot."
    fallback = {"de": 1.0} if _is_german(words, foreign_words) else {}
    if not _may_be_foreign(sample, foreign_words):
        return fallback

    probabilities = dict(_load_detector().rank(sample))
    language = next(iter(probabilities))
    function_word_count = len(words & get_function_words(language))
    english_count = len(words & _ENGLISH_FUNCTION_WORDS)
    has_loanwords = len(foreign_words) == 2 and english_count and not function_word_count  # "We ate crème brûlée."
    if language == "en" or (has_loanwords and language in LANGUAGES):
        return fallback
    # Closely related languages share the probability, so the words may confirm a less probable result.
    is_confirmed = function_word_count > max(1, english_count) or len(foreign_words) > max(3, len(words) / 2)
    if not is_confirmed and probabilities[language] < MIN_PROBABILITY:
        return fallback
    del probabilities["en"]
    return probabilities


def detect_languages(texts: Iterable[str]) -> list[str]:
    """Detect the language of each sentence of a document, or of each row of a table.

    A text whose words are in the English dictionary is English. py3langid decides the others. A short or unclear
    text takes the document's language, which is that of most clear texts, or English if none is clear.

    Args:
        texts: The texts of one document.

    Returns:
        One ISO 639-1 code for each text.
    """
    texts = list(texts)
    estimates = {text: _estimate_probabilities(text) for text in dict.fromkeys(texts)}
    votes = Counter(next(iter(probabilities)) for probabilities in estimates.values() if probabilities)
    document_language = max(votes, key=lambda code: (votes[code], code == "en"), default="en")

    languages = {}
    for text, probabilities in estimates.items():
        if not probabilities or probabilities.get(document_language, 0) > MAX_DOCUMENT_PROBABILITY:
            languages[text] = document_language
        else:
            languages[text] = next(iter(probabilities))
    return [languages[text] for text in texts]
