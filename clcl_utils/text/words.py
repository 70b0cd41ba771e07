"""Split a text into words, whatever its script and typesetting."""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex
import simplemma

type Span = tuple[int, int]

# These scripts are written without spaces, so each of their characters counts as a word.
_UNSEGMENTED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
UNSEGMENTED_LANGUAGES = frozenset({"ja", "km", "lo", "my", "th", "zh"})
_ALPHANUMERIC = rf"[[\p{{L}}\p{{N}}]--{_UNSEGMENTED}]"
_INVISIBLE = "\u00ad\u200c\u200d\u2060"  # soft hyphen and joiners
_WORD_PATTERN = rf"(?:{_ALPHANUMERIC}+\p{{M}}*(?:[{_INVISIBLE}]+(?={_ALPHANUMERIC}))?)+|{_UNSEGMENTED}\p{{M}}*"
WORD = regex.compile(_WORD_PATTERN, regex.V1)
APOSTROPHES = ("'", "’")

_TOKEN = regex.compile(f"{_WORD_PATTERN}|&", regex.V1)
_LINE_END_HYPHEN = regex.compile(r"[-\u2010\u00ad][^\S\n]*\n[^\S\n]*")
_LAYOUT = regex.compile(r"[\ufb00-\ufb06]|\u00ad|\s{2,}|[^\S ]")  # ligatures, soft hyphens, irregular white space
_AMPERSAND_WORDS = {"de": "und", "es": "y", "fr": "et", "it": "e", "nl": "en"}
_NEGATED_STEMS = {"ca": "can", "sha": "shall", "wo": "will"}
_SIMPLEMMA_CODES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}


class Word(NamedTuple):
    """A word of a text: its character offsets, and its lowercase form without the typesetting."""

    start: int
    end: int
    form: str


def normalize_text(text: str) -> str:
    """Return `text` in NFC with single spaces and straight apostrophes, so that texts that look equal are equal."""
    return " ".join(unicodedata.normalize("NFC", text).replace("’", "'").split())


def get_dictionary_code(language: str) -> str:
    """Return simplemma's code for the ISO 639-1 code `language`."""
    return _SIMPLEMMA_CODES.get(language, language)


@lru_cache(maxsize=200_000)
def is_known_word(word: str, language: str) -> bool:
    """Return whether simplemma's dictionary of `language` has `word`. False for a language without one."""
    try:
        return simplemma.is_known(word, get_dictionary_code(language))
    except ValueError:
        return False


@lru_cache(maxsize=200_000)
def _normalize_word(word: str, language: str) -> str:
    if word == "&":
        return _AMPERSAND_WORDS.get(language, "and")
    form = unicodedata.normalize("NFKC", word).lower().translate(dict.fromkeys(map(ord, _INVISIBLE)))
    return form.replace("œ", "oe").replace("æ", "ae") if language == "en" else form


def _is_hyphenated_word(first: str, separator: str, second: str, language: str) -> bool:
    """Return whether a line break divides one word ("bro-ken"), as opposed to a compound ("red-handed")."""
    if not _LINE_END_HYPHEN.fullmatch(separator) or not (first[-1].isalpha() and second[0].isalpha()):
        return False
    if separator.startswith("\u00ad") or is_known_word(first + second, language):
        return True
    return not (is_known_word(first, language) and is_known_word(second, language))


def split_words(text: str, language: str = "en") -> list[Word]:
    """Split a text into words.

    `&` is the language's word for "and". Ligatures are expanded, soft hyphens are removed, and a word that is
    hyphenated across lines is one word. English "don't" is "do" and "not".

    Args:
        text: Any text.
        language: ISO 639-1 code.

    Returns:
        The words in order, with offsets into `text`.
    """
    words: list[Word] = []
    for match in _TOKEN.finditer(text):
        start, end = match.span()
        form = _normalize_word(match[0], language)
        separator = text[words[-1].end : start] if words else " "
        if separator != " ":
            previous = words[-1]
            if language == "en" and form == "t" and separator in APOSTROPHES and previous.form.endswith("n"):
                words.pop()
                if stem := previous.form[:-1]:
                    words.append(Word(previous.start, previous.end - 1, _NEGATED_STEMS.get(stem, stem)))
                start = previous.end - 1
                form = "not"
            elif "\n" in separator and _is_hyphenated_word(previous.form, separator, form, language):
                start = words.pop().start
                form = previous.form + form
        words.append(Word(start, end, form))
    return words


@lru_cache(maxsize=16)
def _find_layout_edits(text: str, language: str) -> dict[Span, str]:
    """Map each span of `text` that is due to typesetting to its replacement."""
    edits = {}
    if hyphens := list(_LINE_END_HYPHEN.finditer(text)):
        words = split_words(text, language)
        for hyphen in hyphens:
            if any(word.start < hyphen.start() < word.end for word in words):
                edits[hyphen.span()] = ""
            elif text[hyphen.start() - 1 : hyphen.start()].isalnum():
                edits[hyphen.span()] = "-"
    for match in _LAYOUT.finditer(text):
        if not any(start <= match.start() < end for start, end in edits):
            expansion = unicodedata.normalize("NFKC", match[0]).replace("\u00ad", "")
            edits[match.span()] = " " if match[0].isspace() else expansion
    return edits


def remove_layout(text: str, spans: list[Span], language: str) -> tuple[str, list[Span]]:
    """Undo the typesetting of a sentence, which a model has not seen in training.

    Args:
        text: A sentence with line breaks, indentation, hyphenation or ligatures.
        spans: Spans of whole words in `text`.
        language: ISO 639-1 code.

    Returns:
        The sentence as it would be typed on one line, and `spans` as offsets into it.
    """
    edits = _find_layout_edits(text, language)

    def shift_offset(offset: int) -> int:
        return offset + sum(len(new) - (end - start) for (start, end), new in edits.items() if end <= offset)

    for (start, end), replacement in sorted(edits.items(), reverse=True):
        text = text[:start] + replacement + text[end:]
    return text, [(shift_offset(start), shift_offset(end)) for start, end in spans]
