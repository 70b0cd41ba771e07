"""The lemmas of a word, and the terms of an expression in dictionary form."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple, cast

import simplemma

from .function_words import get_function_words
from .words import get_dictionary_code, is_known_word, split_words

type Slot = Literal["object", "possessive", "reflexive"]

# The separable prefixes of German verbs.
PARTICLES = re.compile("ab|an|auf|aus|bei|durch|ein|fest|her|hin|los|mit|nach|über|um|vor|weg|zurück|zusammen|zu")

# What stands for other words in the dictionary form of an idiom. The group's name is the `Slot`.
_BRACKETED_SLOT = r"\[[^\[\]]*\]"  # "lose [pron] temper"
_SLOT_PATTERNS = {
    "en": r"(?P<possessive>\b(?:(?:some(?:one|body|thing)|sb\.?|sth\.?|one)['’]s|your)\b)"
    r"|(?P<reflexive>\b(?:one|your)self\b)"
    rf"|(?P<object>\b(?:some(?:one|body|thing)|sb|sth)\b|{_BRACKETED_SLOT})",
    "de": r"(?P<possessive>\b(?:jemandes|jds|seine[mnr]?)\b)"
    r"|(?P<reflexive>\bsich\b)"
    rf"|(?P<object>\b(?:jemand(?:e[mn])?|jd[mn]?|etwas|etw)\b|{_BRACKETED_SLOT})",
}
_OPTIONAL_PART = re.compile(r"\([^()]*\)")  # "run amok (amuck)"
_INFINITIVE_MARKER = re.compile(r"^to (?!an? |the )", re.IGNORECASE)

# Forms that are also other words, so that a lemmatiser without context goes wrong.
_HOMOGRAPHS = {
    "bit": "bite", "bore": "bear", "born": "bear", "bound": "bind", "broke": "break", "dove": "dive",
    "felt": "feel", "ground": "grind", "left": "leave", "rose": "rise", "shot": "shoot", "spoke": "speak",
    "stole": "steal", "stuck": "stick", "thought": "think", "wound": "wind", "bent": "bend", "drunk": "drink",
    "gone": "go", "rung": "ring", "shook": "shake", "swore": "swear", "trod": "tread", "won": "win",
    "smelt": "smell", "shelves": "shelf", "leaves": "leaf", "lives": "life",
}  # fmt: skip
_DOUBLING_STEM = re.compile(r"(?:qu|[^aeiou])*[aeiou][^aeiouwxy]")  # "hop" gives "hopping", so "hoping" is "hope"


class Term(NamedTuple):
    """A word that every occurrence of an expression has.

    Attributes:
        form: The normalized lowercase word.
        is_capitalized: Whether the expression capitalizes it, as German does its nouns.
        article: The article directly before it in the expression, if any.
        slot_before: The kind of placeholder between the previous term and this one, if any.
        slot_after: The kind of placeholder between this term and the next one, if any.
    """

    form: str
    is_capitalized: bool = False
    article: str | None = None
    slot_before: Slot | None = None
    slot_after: Slot | None = None


@lru_cache(maxsize=200_000)
def lemmatize(word: str, language: str = "en") -> str:
    """Return the lowercase dictionary form of `word`, or `word` itself in a language that simplemma lacks."""
    word = unicodedata.normalize("NFC", word.lower())
    try:
        return simplemma.lemmatize(word, lang=get_dictionary_code(language)).lower()
    except ValueError:
        return word


def _get_english_stems(word: str) -> set[str]:
    """Undo the regular suffixes. The lemmatiser returns one reading only, such as "singe" for "singing"."""
    match = re.fullmatch(r"(.*[aeiouy].+)(ing|ed|(?<!s)s)", word)  # "building" and "means", but not "thing"
    if not match or len(word) <= 4:
        return set()
    stem, suffix = match.groups()
    undoubled_stem = re.sub(r"(.)\1$", r"\1", stem)
    if lemmatize(word) == word or stem.endswith("y"):
        return {stem, stem + "e", undoubled_stem}
    if suffix == "s":
        stems = {stem, re.sub(r"(?<=[osxz])e$|(?<=[cs]h)e$", "", stem)}
    elif _DOUBLING_STEM.fullmatch(stem):
        stems = {stem + "e"}
    else:
        stems = {stem, undoubled_stem}
    return {stem for stem in stems if len(stem) > 2 and is_known_word(stem, "en")}


@lru_cache(maxsize=200_000)
def get_candidate_lemmas(word: str, language: str = "en") -> frozenset[str]:
    """Return every dictionary form that `word` may stand for. Two words match if their candidates intersect.

    Args:
        word: One word, in any letter case.
        language: ISO 639-1 code.
    """
    word = unicodedata.normalize("NFC", word.lower())
    lemmas = {word, lemmatize(word, language)}
    if language == "en":
        lemmas.add(_HOMOGRAPHS.get(word, word))
        lemmas |= _get_english_stems(word)
    elif language == "de":
        if len(word) > 3:  # "gebrochen" is read as an adjective and "biss" as a noun, but their plurals as verbs
            stem = word.removeprefix("ge")
            plurals = {stem, word + "en", word + "n", re.sub("t$", "en", stem)}
            lemmas |= {lemmatize(plural, "de") for plural in plurals}
        lemmas = {lemma.casefold() for lemma in lemmas}  # ß equals ss
    elif len(word) > 4:  # approximate stems, for participles that are read as adjectives
        lemmas |= {word[:-1], word[:-2]}
    return frozenset(lemmas)


def get_all_candidate_lemmas(words: Iterable[str], language: str) -> set[str]:
    """Return the union of `get_candidate_lemmas` over `words`."""
    return {lemma for word in words for lemma in get_candidate_lemmas(word, language)}


def get_headword(word: str, language: str) -> str:
    """Return the one lowercase form under which all inflections of `word` are grouped."""
    if language == "en":
        return _HOMOGRAPHS.get(word.lower(), lemmatize(word))
    if language != "de":
        return lemmatize(word, language)
    lemma = lemmatize(word, "de")
    if word.islower() and lemma.endswith("n") and (lemma != word or len(word) <= 5):  # "geben" is no participle
        return lemma.casefold()
    verbs = [lemma for lemma in get_candidate_lemmas(word, "de") if lemma.endswith("n") and is_known_word(lemma, "de")]
    if verbs and word.islower():
        return min(verbs, key=lambda verb: (len(verb), verb))
    return word.casefold()


@lru_cache(maxsize=50_000)
def parse_expression(expression: str, language: str = "en") -> tuple[Term, ...]:
    """Parse the dictionary form of an expression.

    Articles, placeholders ("someone's", "jemandem", "[pron]"), parts in parentheses and an English infinitive's "to"
    are not terms, unless the expression has no other words.

    Args:
        expression: Such as "to pull someone's leg".
        language: ISO 639-1 code.

    Returns:
        The terms in order. Empty if `expression` has no word.
    """
    text = _OPTIONAL_PART.sub(" ", expression).strip()
    if language == "en":
        text = _INFINITIVE_MARKER.sub("", text)
    slot_pattern = _SLOT_PATTERNS.get(language, f"(?P<object>{_BRACKETED_SLOT})")
    slot_matches = list(re.finditer(slot_pattern, text, re.IGNORECASE))

    terms: list[Term] = []
    article = None
    slot: Slot | None = None
    for word in split_words(text, language):
        slot_match = next((match for match in slot_matches if match.start() <= word.start < match.end()), None)
        if slot_match:
            slot = cast(Slot, slot_match.lastgroup)
            if terms:
                terms[-1] = terms[-1]._replace(slot_after=slot)
        elif word.form in get_function_words(language, "article"):
            article = word.form
        else:
            terms.append(Term(word.form, text[word.start].isupper(), article, slot))
            article = None
            slot = None
    return tuple(terms or (Term(word.form) for word in split_words(expression, language)))


def get_required_words(expression: str, language: str = "en") -> list[str]:
    """Return the words that every occurrence of `expression` has: "pull" and "leg" for "to pull someone's leg"."""
    return [term.form for term in parse_expression(expression, language)]
