"""Decide which expression names are variants of one expression, such as `burn bridge` and `burning bridges`."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from .function_words import (
    ADDITIONAL_PRONOUNS,
    CONTRACTED_PREPOSITIONS,
    OPTIONAL_WORDS,
    TENSE_AUXILIARIES,
    get_function_words,
)
from .grammar import PARTICLES, get_headword, lemmatize
from .words import WORD, is_known_word

MAX_INSERTED_WORDS = 4
_SLOT = "*"  # any pronoun, placeholder or possessor
# Verbs that are spelled as another verb's past tense. A single-word name is a lemma, so it means the former.
_HOMOGRAPH_VERBS = frozenset({"bore", "bound", "fell", "found", "ground", "saw", "wound"})


class _Token(NamedTuple):
    stem: str
    is_content: bool


type _Key = tuple[_Token, ...]


@lru_cache(maxsize=100_000)
def _stem_english_word(word: str, in_phrase: bool) -> str:
    """Return one form for all inflections, including those that the lemmatizer leaves alone or gets wrong."""
    if not in_phrase and word in _HOMOGRAPH_VERBS:
        return word
    stem = get_headword(get_headword(word, "en"), "en")  # twice, because "laid" gives "lay", and "lay" gives "lie"
    stem = re.sub(r"(?<=[aeiou]y)e$", "", stem)  # "playing" gives "playe"
    if in_phrase:  # the other words tell phrases apart, so "hate" and "hat" may have one stem
        stem = re.sub(r"^(.*[aeiouy].*[^e])(?:ing|ed|er|s)$", r"\1", stem)
        return re.sub(r"(?<=..)e$|(?<=..(.))\1$", "", stem)
    if participle := re.fullmatch(r"(.*[aeiouy].*[^e])(?:ing|ed)", stem):  # a single word needs a real verb
        verbs = [re.sub(r"([^ls])\1$", r"\1", participle[1]), participle[1] + "e"]
        if re.search(r"[^aeiou][aeiou][^aeiou]$", participle[1]):  # "writing" is from "write", not from "writ"
            verbs.reverse()
        return next((verb for verb in verbs if lemmatize(verb + "s") == verb), stem)
    return stem


@lru_cache(maxsize=100_000)
def _split_german_verb(word: str) -> tuple[str, str] | None:
    """Return the longest separable prefix of `word` and its base verb: "zu" and "drücken" for "zugedrückt"."""
    for index in range(len(word) - 3, 1, -1):
        prefix = word[:index]
        # Inseparable prefixes have at most three letters, and a final "ge" belongs to the participle.
        is_word = len(prefix) > 3 and not prefix.endswith("ge") and is_known_word(prefix, "de")
        if not is_word and not PARTICLES.fullmatch(prefix):
            continue
        verb = get_headword(re.sub(r"^zu(?=.{2,}n$)", "", word[index:]), "de")
        finite_forms = [re.sub(r"e?n$", suffix, verb) for suffix in ("t", "et")]  # "augen" in "einsaugen" has none
        if verb.endswith("n") and any(lemmatize(form, "de").casefold() == verb for form in finite_forms):
            return prefix, verb
    return None


def _split_words(name: str, language: str) -> list[str]:
    """Return the lowercase words of `name`, with `_SLOT` for an English possessor such as "Peter's"."""
    words = WORD.findall(unicodedata.normalize("NFKC", name).lower().replace("&", " and "))
    if language == "en" and len(words) > 3:  # "devil's advocate" needs its possessor, "pull Peter's leg" does not
        return re.sub(r"\S+ s(?= )", _SLOT, " ".join(words)).split()
    return words


def _tokenize_word(word: str, language: str, in_phrase: bool) -> list[_Token]:
    """Return the tokens of one word: none for an article, and two for a German separable verb."""
    if word in get_function_words(language, "article", "clitic") or word in OPTIONAL_WORDS.get(language, ()):
        return []
    pronouns = get_function_words(language, "placeholder", "pronoun")
    if word == _SLOT or word in pronouns or word in ADDITIONAL_PRONOUNS.get(language, ()):
        return [_Token(_SLOT, False)]
    word = CONTRACTED_PREPOSITIONS.get(language, {}).get(word, word)
    stem = get_headword(word, language)
    if stem in TENSE_AUXILIARIES.get(language, ()):
        return [_Token(stem, False)]
    is_particle = language == "de" and PARTICLES.fullmatch(word)
    if is_particle or (word in get_function_words(language) and stem != "do"):  # "do" is the verb of many idioms
        return [_Token(word, False)]
    if language == "en":
        return [_Token(_stem_english_word(word, in_phrase), True)]
    if language == "de":
        verb_parts = _split_german_verb(stem)
        if verb_parts and max(map(len, verb_parts)) < len(word):  # shorter parts guarantee that the recursion ends
            prefix, verb = verb_parts
            prefix_tokens = _tokenize_word(prefix, language, in_phrase=True)
            if not prefix_tokens and not in_phrase:  # "ein" is also an article, but "einbrechen" is not "brechen"
                prefix_tokens = [_Token(prefix, False)]
            return prefix_tokens + _tokenize_word(verb, language, in_phrase=True)
        if in_phrase:  # names are lowercase, so the lemmatizer misses the inflections of nouns and adjectives
            stem = re.sub(r"(?<=...)(?:e[mnrs]?|(?<=[lr])n)$", "", get_headword(stem, language))
    return [_Token(stem, True)]


def _count_content_tokens(tokens: Sequence[_Token]) -> int:
    return sum(token.is_content for token in tokens)


def _make_key(tokens: Sequence[_Token]) -> _Key:
    """Return `tokens` in an order-independent form, except where order is all that separates two expressions."""
    if len(tokens) == 2 and _count_content_tokens(tokens) < 2:  # "in hand" and "hand in"
        return tuple(tokens)
    return tuple(sorted(tokens))


@dataclass(frozen=True)
class _Variant:
    """One expression name, reduced to the tokens that every variant of the expression has."""

    tokens: tuple[_Token, ...]

    @classmethod
    def parse(cls, name: str, language: str) -> "_Variant":
        words = _split_words(name, language)
        if language == "en" and words[:1] == ["to"] and get_function_words("en", "article").isdisjoint(words[1:2]):
            words = words[1:]
        in_phrase = sum(word not in get_function_words(language, "article") for word in words) > 1
        tokens = [token for word in words for token in _tokenize_word(word, language, in_phrase)]
        content_count = _count_content_tokens(tokens)
        if not content_count:
            return cls((_Token(" ".join(name.casefold().split()), False),))
        optional_stems = {"be"} if len(tokens) > 2 else set()
        if content_count > 1:  # otherwise they separate "make it" from "make", and "have a go" from "go"
            optional_stems = {_SLOT, *TENSE_AUXILIARIES.get(language, ())}
        return cls(tuple(token for token in tokens if token.stem not in optional_stems))

    @property
    def key(self) -> _Key:
        return _make_key(self.tokens)

    def iterate_parent_keys(self) -> Iterator[_Key]:
        """Yield the key without each run of tokens that may be an insertion, shortest run first.

        The first and last content tokens remain: "break the proverbial ice" gives the key of "break the ice", but
        "hold head above water" does not give that of "hold head". With one content token, only a slot is removed.
        """
        content_indices = [index for index, token in enumerate(self.tokens) if token.is_content]
        if len(content_indices) < 2:
            if len(self.tokens) > 2:
                yield _make_key([token for token in self.tokens if token.stem != _SLOT])
            return
        for run_length in range(1, MAX_INSERTED_WORDS + 1):
            for start in range(len(self.tokens) - run_length + 1):
                run = range(start, start + run_length)
                if content_indices[0] not in run and content_indices[-1] not in run:
                    yield _make_key(self.tokens[:start] + self.tokens[run.stop :])


def _parse_variants(names: Sequence[str], languages: Iterable[str]) -> dict[str, _Variant]:
    """Parse each distinct name once, in the language that most of its rows have."""
    variants: dict[str, _Variant] = {}
    for (name, language), _ in Counter(zip(names, languages, strict=True)).most_common():
        if name not in variants:
            variants[name] = _Variant.parse(name, language)
    return variants


def _find_root_keys(variants: Iterable[_Variant]) -> dict[_Key, _Key]:
    """Map each key to that of the variant without its inserted words, if one exists, and otherwise to itself.

    A key has at most one parent, so a long name never joins two shorter expressions into one group.
    """
    variants_by_key = defaultdict(list)
    for variant in dict.fromkeys(variants):
        variants_by_key[variant.key].append(variant)
    root_keys: dict[_Key, _Key] = {}
    for key in sorted(variants_by_key, key=len):
        parents = (parent for variant in variants_by_key[key] for parent in variant.iterate_parent_keys())
        root_keys[key] = next((root_keys[parent] for parent in parents if parent in root_keys), key)
    return root_keys


def group_expressions(names: Iterable[str], languages: Iterable[str]) -> list[str]:
    """Give all variants of an expression one canonical name.

    Variants differ in case, inflection, word order, articles, pronouns, possessors, auxiliaries or a leading "to".
    A name with up to `MAX_INSERTED_WORDS` inserted words joins the name without them, if that is among `names`.

    Args:
        names: One expression name per row, as a citation form or as the marked words.
        languages: ISO 639-1 code of each row.

    Returns:
        The canonical name of each row, which is the least inflected and then most frequent name of its group.

    Raises:
        ValueError: If `names` and `languages` differ in length.
    """
    names = list(names)
    variants = _parse_variants(names, languages)
    root_keys = _find_root_keys(variants.values())
    row_counts = Counter(names)

    def get_name_rank(name: str) -> tuple[int, int]:
        suffix_count = len(re.findall(r"(?:ing|ed|[aeiou]ye)\b", name))
        return suffix_count, -row_counts[name]

    canonical_names: dict[_Key, str] = {}
    for name in sorted(row_counts, key=get_name_rank):
        canonical_names.setdefault(variants[name].key, name)
    renamed = {name: canonical_names[root_keys[variant.key]] for name, variant in variants.items()}
    return [renamed[name] for name in names]


def get_expression_stems(name: str, language: str) -> frozenset[str]:
    """Return the stems of the words of `name`, without articles, pronouns and placeholders unless it has no other."""
    words = WORD.findall(unicodedata.normalize("NFKC", name).lower())
    in_phrase = len(words) > 1 or _HOMOGRAPH_VERBS.isdisjoint(words)
    stems = {token.stem for word in words for token in _tokenize_word(word, language, in_phrase)} - {_SLOT}
    return frozenset(stems or words or [name])
