"""Find listed idioms in running text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

from ..text.grammar import get_candidate_lemmas, get_required_words
from ..text.locate import LemmaIndex, WordOrder, get_word_orders
from ..text.words import WORD, Span, split_words
from .rules import MAX_GAP, is_valid_match

MAX_ALTERNATIVE_COUNT = 3  # of words with "/" that are expanded in one idiom

_SENTENCE_END = re.compile(
    r"""(?<!\b[A-Z])(?<!\b[MD]r)(?<!\bMrs)(?<!\bSt)[.!?…।]["'”’“«»)]*\s+(?=["'“‘„«»(]?[^\W\da-zß-ÿ])"""
    r"""|[。！？][」』”]*\s*|\n[^\S\n]*\n\s*"""
)
_CHUNK = re.compile(r"\S(?:.{0,2000}\S(?=\s|$)|\S{0,2000})", re.DOTALL)  # keeps text without full stops linear
_ALTERNATIVES = re.compile(r"((?:[^\W\d]+/)+[^\W\d]+)")


class IdiomMatch(NamedTuple):
    """An occurrence of an idiom: its dictionary form, and its character spans in the sentence."""

    expression: str
    spans: list[Span]


def split_sentences(text: str) -> Iterator[Span]:
    """Yield the span of each sentence of `text`. A sentence of over 2,000 characters is split between words."""
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        for chunk in _CHUNK.finditer(text, start, end):
            yield chunk.span()
        start = end


def _expand_alternatives(idiom: str) -> list[str]:
    """Return "hit the roof" and "hit the ceiling" for "hit the roof/ceiling"."""
    parts = _ALTERNATIVES.split(idiom, maxsplit=MAX_ALTERNATIVE_COUNT)
    choices = [part.split("/") if index % 2 else [part] for index, part in enumerate(parts)]
    return ["".join(choice) for choice in product(*choices)]


class IdiomFinder:
    """Finds the idioms of a list. Each is indexed by its rarest word, so a sentence is tested against a few only.

    Args:
        idioms: Dictionary forms, such as "pull someone's leg", "lose [pron] temper" or "hit the roof/ceiling".
        language: ISO 639-1 code of the idioms and the sentences.
    """

    def __init__(self, idioms: Iterable[str], language: str) -> None:
        self.language = language
        variants = dict.fromkeys(variant for idiom in dict.fromkeys(idioms) for variant in _expand_alternatives(idiom))
        word_counts = Counter(word for idiom in variants for word in get_required_words(idiom, language))
        self._orders_by_lemma: dict[str, list[tuple[str, WordOrder]]] = defaultdict(list)
        for idiom in variants:
            for order in get_word_orders(idiom, language):
                rarest_term = min(order, key=lambda term: (word_counts[term.form], -len(term.form)))
                for lemma in get_candidate_lemmas(rarest_term.form, language):
                    self._orders_by_lemma[lemma].append((idiom, order))

    def _select_idioms(self, index: LemmaIndex) -> list[str]:
        """Return the idioms that have all their terms in the sentence."""
        lemmas = index.indices_by_lemma.keys()
        idioms = set()
        for lemma in lemmas & self._orders_by_lemma.keys():
            for idiom, order in self._orders_by_lemma[lemma]:
                if not any(lemmas.isdisjoint(get_candidate_lemmas(term.form, self.language)) for term in order):
                    idioms.add(idiom)
        return sorted(idioms)

    def find(self, sentence: str) -> list[IdiomMatch]:
        """Find the idioms in one sentence.

        Args:
            sentence: The text to search.

        Returns:
            The matches in text order. Of two that share most of their words, only the longer one is kept.
        """
        index = LemmaIndex(sentence, self.language)
        matches = []
        for idiom in self._select_idioms(index):
            for match in index.find_matches(idiom, MAX_GAP, partial(is_valid_match, index, idiom)):
                matches.append(IdiomMatch(idiom, index.get_spans(match)))

        def get_word_offsets(match: IdiomMatch) -> set[int]:
            return {word.start() for span in match.spans for word in WORD.finditer(sentence, *span)}

        def get_priority(match: IdiomMatch) -> tuple[int, int]:
            words = split_words(sentence[match.spans[0][0] : match.spans[-1][1]], self.language)
            idiom_forms = {word.form for word in split_words(match.expression, self.language)}
            return len(get_word_offsets(match)), len(idiom_forms.intersection(word.form for word in words))

        kept_matches = []
        kept_offsets: list[set[int]] = []
        for idiom_match in sorted(matches, key=get_priority, reverse=True):
            offsets = get_word_offsets(idiom_match)
            if all(2 * len(offsets & other) <= len(offsets) for other in kept_offsets):
                kept_matches.append(idiom_match)
                kept_offsets.append(offsets)
        return sorted(kept_matches, key=lambda match: match.spans)
