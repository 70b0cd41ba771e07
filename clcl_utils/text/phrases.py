"""Dictionary phrases: their citation form, and when two are nearly the same."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache

from .function_words import get_function_words
from .grammar import lemmatize
from .words import WORD, normalize_text

_NOTES = re.compile(r"\{[^{}]*\}|\([^()]*\)|<[^<>]*>|\[[^\[\]]*\]|(?<!\S)/\S[^/;]*(?<=\S)/(?![^\s;])")
_PLACEHOLDERS = {
    "etw.": "etwas", "jd.": "jemand", "jdn.": "jemanden", "jdm.": "jemandem", "jds.": "jemandes",
    "js.": "jemandes", "sb.": "someone", "sth.": "something",
}  # fmt: skip
_PLACEHOLDER = re.compile(r"\b(?:" + "|".join(map(re.escape, _PLACEHOLDERS)) + ")")


def strip_notes(entry: str) -> str:
    """Remove {grammar}, (glosses), <variants>, [tags] and /abbreviations/ from a dictionary `entry`."""
    while (stripped := _NOTES.sub("", entry)) != entry:
        entry = stripped
    return entry


def get_citation_form(phrase: str) -> str:
    """Return `phrase` as a person would type it: "to pull sb.’s leg/plonker" becomes "pull someone's leg"."""
    phrase = _PLACEHOLDER.sub(lambda match: _PLACEHOLDERS[match[0]], phrase)
    phrase = normalize_text(re.sub(r"(?<=[^\s\d])/[^\s,!?]+", "", phrase))
    return re.sub(r" (?=[,!?])", "", phrase.removeprefix("to ")).rstrip(" .")


@lru_cache(maxsize=4096)
def get_phrase_lemmas(phrase: str, language: str) -> frozenset[str]:
    """Return the words of `phrase` without articles, placeholders, pronouns, auxiliaries and clitics.

    English and German words are lemmatised. Words of any other `language` are only casefolded.
    """
    words = WORD.findall(phrase)
    variable_words = get_function_words(language, "article", "placeholder", "pronoun", "auxiliary", "clitic")
    if not variable_words:
        return frozenset(word.casefold() for word in words)
    return frozenset(lemmatize(word, language) for word in words if word.lower() not in variable_words) - variable_words


def get_content_lemmas(phrase: str, language: str) -> frozenset[str]:
    """Return `get_phrase_lemmas` without prepositions and conjunctions."""
    return get_phrase_lemmas(phrase, language) - get_function_words(language, "connective")


class NearDuplicates:
    """Assigns keys to phrases, such that a phrase shares a key with each of its near-duplicates among `texts`.

    Two phrases are near-duplicates if they have the same content words, in any order and inflection; if one has all
    of the other's two or more content words; or if they have the same three or more lemmas after each drops one.

    Args:
        texts: The phrases.
        languages: The ISO 639-1 code of each phrase.
    """

    def __init__(self, texts: Iterable[str], languages: Iterable[str]) -> None:
        self._contents_by_lemma: dict[str, set[frozenset[str]]] = defaultdict(set)
        for content in map(get_content_lemmas, texts, languages):
            if len(content) >= 2:
                longest_lemma = max(content, key=lambda lemma: (len(lemma), lemma))
                self._contents_by_lemma[longest_lemma].add(content)

    def keys(self, text: str, language: str) -> set[Hashable]:
        """Return the keys of the phrase `text` in `language`."""
        lemmas = get_phrase_lemmas(text, language)
        content = get_content_lemmas(text, language)
        keys: set[Hashable] = {text.casefold(), content or lemmas or text.casefold()}
        for lemma in content:
            keys.update(other for other in self._contents_by_lemma.get(lemma, ()) if other <= content)
        if len(lemmas) >= 4:
            keys.update(lemmas - {lemma} for lemma in lemmas)
        return keys
